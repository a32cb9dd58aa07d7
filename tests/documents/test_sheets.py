"""Spreadsheets: each value stays in its place, with what else its cell carries."""

import random
import re
import struct
from html import escape

import pytest

from forgehand.documents.formats.interface import CONTROLS
from forgehand.documents.formats.office.number_formats import NumberFormat
from forgehand.documents.formats.office.sheets.records import in_xls
from forgehand.documents.formats.office.sheets.sheet import address_of
from tests.documents.samples.formats import compound_file_of, opendocument_of, xls_of
from tests.documents.samples.xml_variants import rewritten
from tests.support.documents import xlsx_of, zip_of

OPEN_XML = "http://schemas.openxmlformats.org"
RELATIONS = f"{OPEN_XML}/officeDocument/2006/relationships"
SPACES = f'xmlns="{OPEN_XML}/spreadsheetml/2006/main" xmlns:r="{RELATIONS}"'
DRAWING = f"{OPEN_XML}/drawingml/2006"
DRAWING_SPACES = f'xmlns:a="{DRAWING}/main" xmlns:c="{DRAWING}/chart" xmlns:r="{RELATIONS}"'
STYLES = (
    f'<styleSheet {SPACES}><fonts><font/><font><strike/></font><font><name val="Wingdings"/></font></fonts>'
    '<fills><fill/><fill><patternFill patternType="solid"><fgColor rgb="FFFF0000"/></patternFill></fill></fills>'
    '<cellXfs><xf/><xf numFmtId="14"/><xf numFmtId="10"/><xf fontId="1"/><xf fillId="1"/>'
    '<xf><alignment indent="2"/></xf><xf><extLst><ext><xfComplement i="0"/></ext></extLst></xf><xf fontId="2"/>'
    "</cellXfs></styleSheet>"
)
DATE, PERCENT, STRUCK, RED, INDENTED, BOX, WINGDINGS = range(1, 8)


def relations(**targets):
    """Each relation's id is its kind."""
    links = ""
    for kind, target in targets.items():
        mode = ' TargetMode="External"' * ("://" in target)
        links += f'<Relationship Id="{kind}" Type="{RELATIONS}/{kind}" Target="{target}"{mode}/>'
    return f'<Relationships xmlns="{OPEN_XML}/package/2006/relationships">{links}</Relationships>'


def workbook(cells, after="", *, before="", book="", hidden=(), parts=None, chance=None):
    """`cells` maps a row and a column to a value, or to a value and its style. `chance` varies how they are stored."""

    def sometimes():
        return bool(chance) and chance.random() < 0.5

    rows, strings = "", []
    last_row = -1
    for row in sorted({row for row, _ in cells}):
        rows += "<row" if row == last_row + 1 and sometimes() else f'<row r="{row + 1}"'
        rows += ' hidden="true">' if row in hidden else ">"
        last_row, last_column = row, -1
        for column in sorted(column for at, column in cells if at == row):
            value, style = cells[row, column] if isinstance(cells[row, column], tuple) else (cells[row, column], 0)
            rows += "<c" if column == last_column + 1 and sometimes() else f'<c r="{address_of((row, column))}"'
            rows += f' s="{style}"' if style or sometimes() else ""
            last_column = column
            if isinstance(value, bool):
                rows += f' t="b"><v>{value:d}</v></c>'
            elif not isinstance(value, str):
                rows += f' t="n"><v>{value:.17E}</v></c>' if sometimes() else f"><v>{value}</v></c>"
            else:
                text = f'<t xml:space="preserve">{escape(value)}</t>'
                text = f"<r>{text}</r>" if sometimes() else text
                if sometimes():
                    rows += f' t="s"><v>{len(strings)}</v></c>'
                    strings.append(f'<si>{text}<rPh sb="0" eb="1"><t>sound</t></rPh></si>')
                else:
                    rows += f' t="inlineStr"><is>{text}</is></c>'
        rows += "</row>"
    entries = {
        "[Content_Types].xml": "<Types/>",
        "xl/workbook.xml": f'<workbook {SPACES}>{book}<sheets><sheet name="Costs" r:id="worksheet"/></sheets>'
        "</workbook>",
        "xl/_rels/workbook.xml.rels": relations(
            worksheet="/xl/sheet.xml" if sometimes() else "sheet.xml", person="people.xml"
        ),
        "xl/sheet.xml": f"<worksheet {SPACES}>{before}<sheetData>{rows}</sheetData>{after}</worksheet>",
        "xl/sharedStrings.xml": f"<sst {SPACES}>{''.join(strings)}</sst>",
        "xl/styles.xml": STYLES,
    }
    return zip_of(entries | (parts or {}))


def grid(*rows):
    return {(y, x): value for y, row in enumerate(rows) for x, value in enumerate(row) if value is not None}


def points(name, *values):
    cached = "".join(f'<pt idx="{at}"><v>{value}</v></pt>' for at, value in enumerate(values) if value is not None)
    return f"<{name}><numCache><formatCode>Standard</formatCode>{cached}</numCache></{name}>"


def full_workbook(chance=None):
    cells = grid(
        ["Budget"],
        ["Item", "Due", "Share", "Done", "Cost"],
        ["Rent", (0, DATE), (0.125, PERCENT), (True, BOX), 5],
        [("a|b_x000D_\nc", INDENTED), "Both", "covered", False, (7, STRUCK)],
        ["Docs", None, ("Late", RED), ("ü", WINGDINGS)],
    )
    after = (
        '<mergeCells><mergeCell ref="A1:E1"/><mergeCell ref="B4:C4"/></mergeCells>'
        '<hyperlinks><hyperlink ref="A5" r:id="hyperlink" location="top"/></hyperlinks>'
        "<headerFooter><oddFooter>&amp;LDr&amp;Baft</oddFooter><oddHeader>Page &amp;P</oddHeader></headerFooter>"
    )
    parts = {
        "xl/_rels/sheet.xml.rels": relations(
            hyperlink="https://example.org/",
            comments="notes.xml",
            threadedComment="threads.xml",
            drawing="drawing.xml",
            vmlDrawing="controls.vml",
        ),
        "xl/notes.xml": f"<comments {SPACES}><authors><author>qa</author><author>tc=1</author></authors><commentList>"
        '<comment ref="A3" authorId="0"><text><r><t>qa:\nMonthly</t></r></text></comment>'
        '<comment ref="E3" authorId="1"><text><t>A copy</t></text></comment></commentList></comments>',
        "xl/threads.xml": '<all><threadedComment ref="E3" personId="1"><text>Why?</text></threadedComment></all>',
        "xl/people.xml": '<personList><person id="1" displayName="ops"/></personList>',
        "xl/controls.vml": '<xml><shape><textbox><div>Paid</div></textbox><ClientData ObjectType="Checkbox">'
        "<Anchor>1, 2, 3, 18, 2, 0, 5, 1</Anchor><Checked>1</Checked></ClientData></shape></xml>",
        "xl/drawing.xml": f'<wsDr xmlns="{DRAWING}/spreadsheetDrawing" {DRAWING_SPACES}><sp><txBody><a:p>'
        '<a:r><a:t>One</a:t></a:r><a:br/><a:r><a:t>Two</a:t></a:r></a:p></txBody></sp><c:chart r:id="chart"/></wsDr>',
        "xl/_rels/drawing.xml.rels": relations(chart="chart.xml"),
        "xl/chart.xml": f'<chartSpace xmlns="{DRAWING}/chart" {DRAWING_SPACES}><chart><title><tx><rich>'
        "<a:p><a:r><a:t>Trend</a:t></a:r></a:p></rich></tx></title><ser><tx><v>Sum</v></tx>"
        f"{points('cat', 'May', 'June')}{points('val', None, '4.4000000000000004')}</ser></chart></chartSpace>",
    }
    before = '<cols><col min="5" max="5" hidden="1"/></cols>'
    book = '<workbookPr date1904="1"/>'
    return workbook(cells, after, before=before, book=book, hidden=[2], parts=parts, chance=chance)


FULL = r"""## Costs

Budget

| Item | Due | Share | Done | Cost |
| --- | --- | --- | --- | --- |
| Rent [Comment (qa): Monthly] | 1904-01-01 | 12.50% | ☒ | 5 [Comment (ops): Why?] |
|     a\|b<br>c | Both |  | FALSE | ~~7~~ |
| [Docs](https://example.org/#top) | ☒ Paid | Late | ✓ |  |

[Hidden rows: 3 (Rent [Comment (qa): Monthly])]

[Hidden columns: E (Cost)]

[Text box: One
Two]

[Chart: Trend]

|  | Sum |
| --- | --- |
| May |  |
| June | 4.4 |



[headers and footers]
Draft"""


async def test_what_a_sheet_carries_is_given_however_its_xml_is_written(read):
    variants = {str(seed): rewritten(full_workbook(random.Random(seed)), random.Random(seed)) for seed in range(20)}
    parts = await read(zip_of(variants | {"plain": full_workbook()}))
    assert parts["plain"].text == FULL
    assert parts["plain"].notes == [
        "Struck through in Costs: E4.",
        "Dates are given as year-month-day, whatever their format in the sheet.",
        "Hidden in Excel, but given here: rows or columns of Costs.",
        "Colours are left out, and may mean something in Costs (C5).",
    ]
    for name in variants:
        assert (parts[name].text, parts[name].notes) == (FULL, parts["plain"].notes), name


def ods_of(rows):
    def cell(value):
        return f"<table:table-cell><text:p>{value}</text:p></table:table-cell>" if value else "<table:table-cell/>"

    table = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    return opendocument_of("spreadsheet", f'<table:table table:name="Costs">{table}</table:table>')


async def test_values_stay_under_their_headings_in_any_shape(read):
    files, tables = {}, {}
    for seed in range(15):
        chance = random.Random(seed)
        width = chance.randint(2, 6)
        rows = [[f"Head {x}" for x in range(width)]]
        for y in range(chance.choice([3, 10, 600])):  # the longest are parsed in several pieces
            rows.append([f"Some words of {y} {x}" if chance.random() < 0.3 else None for x in range(width)])
        files[f"{seed}.xlsx"] = workbook(grid(*rows), chance=chance)
        files[f"{seed}.ods"] = rewritten(ods_of(rows), chance)
        tables[seed] = [[value or "" for value in row] for row in rows if any(row)]
    parts = await read(zip_of(files))
    for name in files:
        header, _, *body = (line[2:-2].split(" | ") for line in parts[name].text.splitlines() if line[:1] == "|")
        assert [header, *body] == tables[int(name.partition(".")[0])], name


async def test_cells_that_are_far_apart_make_little_text(read):
    everything = '<mergeCells><mergeCell ref="B2:XFC1048575"/></mergeCells>'
    files = {
        "corners": workbook({(0, 0): 1, (1_048_575, 16_383): 2}, everything),
        "diagonal": workbook({(at, at): at for at in range(500)}),
    }
    parts = await read(zip_of(files))
    assert parts["corners"].text == "## Costs\n\n| 1 |  |  |\n| --- | --- | --- |\n|  |  | 2 |\n\n"
    assert "\nAA27: 26\n" in parts["diagonal"].text and len(parts["diagonal"].text) < 10_000


async def test_only_what_is_lost_gets_a_note(read):
    dropdown = '<xml><shape><ClientData ObjectType="Drop"/></shape></xml>'
    files = {
        "header": workbook(grid([("a", RED), ("b", RED)], [1, (2, RED)], [3, (4, RED)])),
        "unused": workbook(grid([1]), before='<cols><col min="2" max="16384" hidden="1"/></cols>'),
        "plan": workbook(grid(["Task", "May"], ["Build", ("", RED)], ["Ship"])),
        "dropdown": workbook(
            grid([1]), parts={"xl/_rels/sheet.xml.rels": relations(vmlDrawing="a.vml"), "xl/a.vml": dropdown}
        ),
    }
    parts = await read(zip_of(files))
    assert parts["header"].notes == parts["unused"].notes == []
    assert parts["plan"].notes == ["Colours are left out, and may mean something in Costs (B2)."]
    assert parts["dropdown"].notes == [CONTROLS]


@pytest.mark.parametrize("shape", ["_x0000_s7", "shape_0"], ids=["by id", "by order"])
async def test_a_check_box_may_keep_its_state_apart_from_its_drawing(read, shape):
    parts = {
        "xl/_rels/sheet.xml.rels": relations(vmlDrawing="a.vml", ctrlProp="ctrlProps/a.xml", drawing="drawing.xml"),
        "xl/ctrlProps/a.xml": '<formControlPr objectType="CheckBox" checked="Checked"/>',
        "xl/a.vml": f'<xml><shape id="{shape}"><textbox>Paid</textbox><ClientData ObjectType="Checkbox">'
        "<Anchor>1, 4, 0, 0, 2, 0, 1, -2</Anchor></ClientData></shape></xml>",
        "xl/drawing.xml": '<wsDr><sp><nvSpPr><cNvPr id="7"/></nvSpPr><p><r><t>Paid</t></r></p></sp></wsDr>',
    }
    controls = '<controls><control shapeId="7" r:id="ctrlProp"/></controls>'
    whole = (await read(workbook(grid(["Rent"]), controls, parts=parts)))["file"]
    assert (whole.text, whole.notes) == ("## Costs\n\n| Rent | ☒ Paid |\n| --- | --- |\n\n", [])


async def test_a_list_in_one_column_has_no_title(read):
    text = (await read(xlsx_of(Hosts=[["Host"], ["db"], ["web"]])))["file"].text
    assert text == "## Hosts\n\n| Host |\n| --- |\n| db |\n| web |\n\n"


def xlsb():
    def record(kind, data=b""):
        head = bytes([kind]) if kind < 128 else bytes([kind & 127 | 128, kind >> 7])
        return head + bytes([len(data)]) + data

    def text(words):
        return struct.pack("<I", len(words)) + words.encode("utf-16-le")

    def cell(kind, column, data, style=0):
        return record(kind, struct.pack("<II", column, style) + data)

    cells = [
        record(0, struct.pack("<I13x", 0)),
        cell(7, 0, bytes(4)),
        cell(5, 2, struct.pack("<d", 0.125), style=1),
        record(0, struct.pack("<I13x", 4)),
        cell(4, 0, b"\1"),
        cell(11, 1, b"\7"),
        record(13, struct.pack("<Ii", 0, -150 << 2 | 3)),
        record(494, struct.pack("<4I", 0, 0, 0, 0) + text("hyperlink") + text("")),
        record(479, bytes(2) + text("&CDraft") + b"\xff" * 20),
    ]
    return zip_of(
        {
            "[Content_Types].xml": "<Types/>",
            "xl/workbook.bin": record(156, bytes(8) + text("worksheet") + text("Costs")),
            "xl/_rels/workbook.bin.rels": relations(worksheet="sheet.bin"),
            "xl/_rels/sheet.bin.rels": relations(hyperlink="https://example.org/"),
            "xl/sharedStrings.bin": record(19, b"\0" + text("Rent")),
            "xl/styles.bin": record(617) + record(47, bytes(16)) + record(47, struct.pack("<2xH12x", 10)),
            "xl/sheet.bin": b"".join(cells),
        }
    )


def xls():
    def record(kind, data=b""):
        return struct.pack("<HH", kind, len(data)) + data

    def text(words):
        return struct.pack("<HB", len(words), 0) + words.encode()

    start = record(0x809, struct.pack("<HH12x", 0x600, 5)) + record(0x31, bytes(16))
    start += record(0xE0, bytes(20)) + record(0xE0, struct.pack("<2xH16x", 10))
    name = b"\0\0\5\0Costs"
    book = start + record(0x85, struct.pack("<I", len(start) + len(name) + 12) + name) + record(0x0A)
    cells = [
        record(0x809, struct.pack("<HH12x", 0x600, 0x10)),
        record(0x14, text("&CDraft")),
        record(0x204, bytes(6) + text("Rent")),
        record(0x203, struct.pack("<3Hd", 0, 2, 1, 0.125)),
        record(0x205, struct.pack("<3HBB", 4, 0, 0, 1, 0)),
        record(0x205, struct.pack("<3HBB", 4, 1, 0, 7, 1)),
        record(0x203, struct.pack("<3Hd", 4, 2, 0, -1.5)),
        record(0x0A),
    ]
    return compound_file_of({"Workbook": book + b"".join(cells)})


async def test_the_binary_formats_give_the_same_table(read):
    parts = await read(zip_of({"xlsb": xlsb(), "xls": xls()}))
    table = "|  | 12.50% |\n| --- | --- | --- |\n| TRUE | #DIV/0! | -1.5 |"
    for kind, first in {"xls": "Rent", "xlsb": "[Rent](https://example.org/)"}.items():
        assert (parts[kind].kind, parts[kind].notes) == (kind, [])
        assert re.split("\n\n+", parts[kind].text) == ["## Costs", f"| {first} {table}", "[headers and footers]\nDraft"]


def test_a_text_of_an_xls_may_change_its_width_where_its_record_is_cut():
    pieces = [b"ab", b"\1" + "c€".encode("utf-16-le"), b"\0\xe9", b"\7"]
    stream = b"".join(struct.pack("<HH", 0x3C if at else 0xFC, len(piece)) + piece for at, piece in enumerate(pieces))
    ((_, record),) = in_xls(stream, 0)
    assert (record.characters(5, is_wide=False), record.number("B")) == ("abc€é", 7)


async def test_an_xls_marks_raised_text(read):
    assert "| ² |" in (await read(xls_of("Costs", 2, font=bytes(8) + b"\1" + bytes(7))))["file"].text


@pytest.mark.parametrize(
    ("code", "number", "seen"),
    [
        ("General", 0.1 + 0.2, "0.3"),
        ("General", 0.00001, "0.00001"),
        ('General" kg"', -2.5, "-2.5 kg"),
        ("0.00", 2.675, "2.68"),
        ("0.00", -0.001, "0.00"),
        ("00000", 501, "00501"),
        ("#,##0.00;[Red](#,##0.00)", -1234.5, "(1,234.50)"),
        ('_("$"* #,##0_);_("$"* \\(#,##0\\);_("$"* "-"??_);_(@_)', 0, "$-"),
        ("#,##0.00\\ [$€-407]", 1234.5, "1,234.50 €"),
        ('0.0,,"M"', 1_250_000, "1.3M"),
        ("0.00E+00", 99_999, "1.00E+05"),
        ("##0.0E+0", 0.0123, "12.3E-3"),
        ("# ?/?", 1.75, "1 3/4"),
        ("?/8", 1.5, "12/8"),
        ("[<=9999999]###-####;(###) ###-####", 5_551_234_567, "(555) 123-4567"),
        ('"Yes";"Yes";"No"', 0, "No"),
        (";;;", 5, ""),
        ("d/m/yy", 59, "1900-02-28"),
        ("d/m/yy h:mm", 45_000.999_999_9, "2023-03-16 0:00"),
        ("d/m/yy", 1e9, "1000000000"),
        ("dddd", 45_000, "Wednesday"),
        ("h:mm AM/PM", 0.75, "18:00"),
        ("[h]:mm", -1.5, "-36:00"),
        ("mm:ss.0", 61.25 / 86400, "0:01:01.3"),
    ],
)
def test_a_number_is_formatted(code, number, seen):
    assert NumberFormat(code).number(float(number)) == seen


def test_no_format_fails_on_any_number():
    chance = random.Random(0)
    pieces = [*'0#?.,%/;@ "\\_*[]-8ymdhs', "E+", "[h]", "[<5]", "General", "AM/PM"]
    for _ in range(3000):
        number_format = NumberFormat("".join(chance.choices(pieces, k=chance.randint(1, 8))))
        for number in (0.0, -0.5, 1234.5678, 1e308, 1e-300):
            assert isinstance(number_format.number(number), str)
