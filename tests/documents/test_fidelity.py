"""What a person sees in a document's own application is in the text, or is named in a note. One test for each kind."""

import io
import struct
import zipfile
from email.message import EmailMessage

import pytest
from compressed_rtf import compress

from forgehand.documents.formats.interface import CONTROLS, DELETIONS, NO_RESULT
from forgehand.documents.formats.office.microsoft import _without_list_numbers
from forgehand.documents.formats.office.sheets.sheet import Sheet
from tests.documents.samples.formats import (
    compound_file_of,
    doc_of,
    doc_streams,
    doc_with_runs,
    edited,
    msg_storage,
    opendocument_of,
    pdf_of_drawing,
    pdf_of_objects,
    ppt_of,
    xls_of,
)
from tests.support.documents import docx_of, pptx_of, xlsx_of, zip_of

OPEN_XML = "http://schemas.openxmlformats.org"
RELATIONS = f"{OPEN_XML}/officeDocument/2006/relationships"
RELATED = f'<Relationships xmlns="{OPEN_XML}/package/2006/relationships">{{}}</Relationships>'


def each(**documents):
    return pytest.mark.parametrize("data", documents.values(), ids=documents)


def docx(body, add=None):
    spaces = f'<w:document xmlns:m="{OPEN_XML}/officeDocument/2006/math" xmlns:r="{RELATIONS}" '
    changes = [("word/document.xml", "<w:body>", f"<w:body>{body}"), ("word/document.xml", "<w:document ", spaces)]
    return edited(docx_of(), *changes, add=add)


def run(text, look=""):
    return f'<w:r><w:rPr>{look}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def pptx(runs):
    return edited(pptx_of((None, "@")), ("ppt/slides/slide1.xml", "@</a:t></a:r>", f"</a:t></a:r>{runs}"))


def xlsx(cells, formats="", styles="", fonts="", book="", row=""):
    """One row. The first of `styles` is number 1."""
    space = f'xmlns="{OPEN_XML}/spreadsheetml/2006/main"'
    parts = {
        "xl/worksheets/sheet1.xml": f'<worksheet {space}><sheetData><row r="1"{row}>{cells}</row></sheetData>'
        "</worksheet>",
        "xl/styles.xml": f"<styleSheet {space}><numFmts>{formats}</numFmts><fonts><font/>{fonts}</fonts>"
        f'<cellXfs><xf numFmtId="0"/>{styles}</cellXfs></styleSheet>',
    }
    return edited(xlsx_of(Costs=[[1]]), ("xl/workbook.xml", "</workbook>", f"{book}</workbook>"), add=parts)


def odt(body, **looks):
    styles = "".join(
        f'<style:style style:name="{name}"><style:text-properties {look}/></style:style>'
        for name, look in looks.items()
    )
    return opendocument_of("text", body, styles=styles)


def ods(cells):
    table = f'<table:table table:name="Costs"><table:table-row>{cells}</table:table-row></table:table>'
    return opendocument_of("spreadsheet", table)


def html(body):
    return f"<html><body>{body}</body></html>".encode()


def rtf(body):
    return rb"{\rtf1\ansi{\fonttbl{\f0 Arial;}{\f1\fcharset2 Symbol;}}\f0 %b\par}" % body.encode()


def mail(page="<p>See attached</p>", **files):
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = "a@example.org", "b@example.org", "Note"
    message.set_content(page, subtype="html")
    for name, data in files.items():
        message.add_attachment(data, "application", "octet-stream", filename=name)
    return message.as_bytes()


def msg(properties):
    return compound_file_of(msg_storage(32, {0x37: "Note", 0x1000: "A plain twin"} | properties))


def at(x, y, text, size=12):
    return f"BT /F {size} Tf {x} {y} Td ({text}) Tj ET "


@pytest.fixture
async def whole(read, data):
    return (await read(data))["file"]


MARKED = "10<sup>5</sup> of H<sub>2</sub>O at <del>100</del> 80"
MARKED_RTF = rtf(r"10{\super 5} of H\sub 2\nosupersub O at {\strike 100} 80{\v secret}")
PIECES = [("10", 0), ("5", 1), (" of H", 0), ("2", 2), ("O at ", 0), ("100", 3), (" 80", 0)]


def marked(template, *looks):
    return "".join(template.format(text=text, look=("", *looks)[look]) for text, look in PIECES)


@each(
    docx=docx(
        "<w:p>"
        + marked(
            run("{text}", "{look}"), *(f'<w:vertAlign w:val="{w}script"/>' for w in ("super", "sub")), "<w:strike/>"
        )
        + "</w:p>"
    ),
    pptx=pptx(
        marked(
            "<a:r><a:rPr {look}/><a:t>{text}</a:t></a:r>", 'baseline="30000"', 'baseline="-25000"', 'strike="sngStrike"'
        )
    ),
    xlsx=xlsx(
        '<c r="A1" t="inlineStr"><is>'
        + marked(
            '<r><rPr>{look}</rPr><t xml:space="preserve">{text}</t></r>',
            *(f'<vertAlign val="{way}script"/>' for way in ("super", "sub")),
            "<strike/>",
        )
        + "</is></c>"
    ),
    odt=odt(
        "<text:p>"
        + marked('<text:span text:style-name="{look}">{text}</text:span>', "up", "down", "out")
        + "</text:p>",
        up='style:text-position="super 58%"',
        down='style:text-position="-33% 58%"',
        out='style:text-line-through-style="solid"',
    ),
    rtf=MARKED_RTF,
    html=html(MARKED),
    css=html(
        marked(
            '<span style="{look}">{text}</span>',
            "vertical-align:super",
            "vertical-align: sub",
            "text-decoration:line-through",
        )
    ),
    eml=mail(MARKED),
    msg=msg({0x1013: MARKED}),
    msg_rtf=msg({0x1009: compress(MARKED_RTF)}),
    pdf=pdf_of_drawing(
        "BT /F 12 Tf 72 700 Td (10) Tj /F 7 Tf 5 Ts (5) Tj /F 12 Tf 0 Ts ( of H) Tj /F 7 Tf -3 Ts (2) Tj "
        f"/F 12 Tf 0 Ts (O at) Tj ET {at(144, 700, '100 80')} 144 703.5 m 164 703.5 l S"
    ),
)
async def test_raised_lowered_and_struck_text(whole):
    assert "10⁵ of H₂O at ~~100~~ 80" in whole.text and "secret" not in whole.text


@each(ppt=ppt_of("105"))
async def test_where_such_text_is_not_marked_a_note_says_so(whole):
    assert "raised, lowered or struck" in whole.notes[0]


_N = "<m:{0}><m:r><m:t>{1}</m:t></m:r></m:{0}>".format
_PLUS = "<m:r><m:t>+</m:t></m:r>"
OFFICE_MATH = (
    f'<m:oMath xmlns:m="{OPEN_XML}/officeDocument/2006/math"><m:f>{_N("num", 3)}{_N("den", 4)}</m:f>{_PLUS}'
    f"<m:sSup>{_N('e', 2)}{_N('sup', 8)}</m:sSup>{_PLUS}<m:rad><m:deg/>{_N('e', 9)}</m:rad></m:oMath>"
)
MATHML = (
    '<math xmlns="http://www.w3.org/1998/Math/MathML"><mfrac><mn>3</mn><mn>4</mn></mfrac><mo>+</mo>'
    "<msup><mn>2</mn><mn>8</mn></msup><mo>+</mo><msqrt><mn>9</mn></msqrt></math>"
)
LINK = 'xmlns:x="http://www.w3.org/1999/xlink" x:href="./Object 1"'
OBJECT = f"<text:p><draw:frame><draw:object {LINK}/></draw:frame></text:p>"


@each(
    docx=docx(f"<w:p><m:oMathPara>{OFFICE_MATH}</m:oMathPara></w:p>"),
    pptx=pptx(f'<a14:m xmlns:a14="http://schemas.microsoft.com/office/drawing/2010/main">{OFFICE_MATH}</a14:m>'),
    odt=edited(odt(OBJECT), add={"Object 1/content.xml": MATHML}),
    html=html(MATHML),
    rtf=rtf(
        r"{\mmath{\*\moMath{\mf{\mnum{\mr 3}}{\mden{\mr 4}}}{\mr +}{\msSup{\me{\mr 2}}{\msup{\mr 8}}}{\mr +}"
        r"{\mrad{\mdeg}{\me{\mr 9}}}}}"
    ),
)
async def test_equations_keep_their_structure(whole):
    assert r"$\frac{3}{4}+2^{8}+\sqrt{9}$" in whole.text


@each(
    docx=docx(
        '<w:p><w:r><w:sym w:font="Symbol" w:char="F0B3"/></w:r>'
        + run("5 ")
        + run("m", '<w:rFonts w:ascii="Symbol"/>')
        + run("g")
        + "</w:p>"
    ),
    pptx=pptx('<a:r><a:rPr><a:sym typeface="Symbol"/></a:rPr><a:t>\uf0b35 \uf06dg</a:t></a:r>'),
    rtf=rtf(r'{\field{\*\fldinst SYMBOL 179 \\f "Symbol" \\s 12}{\fldrslt\f1\fs24}}5 {\f1 m}g'),
)
async def test_a_font_of_symbols_gives_what_it_draws(whole):
    assert "≥5 μg" in whole.text


def word_cell(text, look=""):
    return f"<w:tc><w:tcPr>{look}</w:tcPr><w:p>{run(text)}</w:p></w:tc>"


GRID = [["Team", "Day", "Hours"], ["Ops", "Mon", "3"], ["", "Tue", "4"], ["Sum", "", "7"]]
WORDS = "".join(
    at(80 + 100 * x, 686 - 20 * y, text) for y, row in enumerate(GRID) for x, text in enumerate(row) if text
)
RULES = "".join(f"{72 + 100 * x} {680 - 20 * y} 100 20 re S " for y in range(4) for x in range(3))


@each(
    html=html(
        "<table><tr><th>Team<th>Day<th>Hours<tr><td rowspan=2>Ops<td>Mon<td>3<tr><td>Tue<td>4<tr><td colspan=2>Sum<td>7"
    ),
    docx=docx(
        "<w:tbl>"
        + "".join(f"<w:tr>{''.join(map(word_cell, row))}</w:tr>" for row in GRID[:2])
        + f'<w:tr><w:trPr><w:gridBefore w:val="1"/></w:trPr>{word_cell("Tue")}{word_cell(4)}</w:tr><w:tr>'
        + word_cell("Sum", '<w:gridSpan w:val="2"/>')
        + f"{word_cell(7)}</w:tr></w:tbl>"
    ),
    xlsx=xlsx_of(Costs=GRID),
    pdf=pdf_of_drawing(RULES + WORDS),
)
async def test_each_value_stays_under_its_heading(whole):
    assert "\n".join(f"| {' | '.join(row)} |" for row in GRID[1:]) in whole.text


async def test_a_hyphen_at_the_end_of_a_line_survives(read):
    lines = at(72, 700, "Restart the host db-") + at(72, 686, "primary and order part AX-") + at(72, 672, "200 today.")
    assert "db-\nprimary and order part AX-\n200" in (await read(pdf_of_drawing(lines)))["file"].text


@pytest.mark.parametrize(
    ("angle", "matrix"), [(180, "-1 0 0 -1 612 792"), (90, "0 1 -1 0 792 0"), (270, "0 -1 1 0 0 612")]
)
async def test_a_turned_page_is_read_in_order(read, angle, matrix):
    typed = ["one", "two", "three", "four", "five"]
    words = "".join(at(300 + 40 * (n % 3), 500 - 14 * (n // 3), word) for n, word in enumerate(typed))
    text = (await read(pdf_of_drawing(f"{matrix} cm {words}", f"/Rotate {angle}")))["file"].text
    assert text.split()[2:] == typed


async def test_columns_are_read_one_after_the_other(read):
    lines = [
        f"The {side} column goes on with its line number {n} here" for side in ("left", "right") for n in range(12)
    ]
    drawing = "".join(at(50 + 270 * side, 700 - 12 * n, lines[12 * side + n], 10) for n in range(12) for side in (0, 1))
    assert list(filter(None, (await read(pdf_of_drawing(drawing)))["file"].text.split("\n")))[1:] == lines


async def test_a_form_gives_what_it_shows(read):
    box = "/Type/Annot/Rect[9 9 99 99]/Subtype/Widget/FT/Ch/P 3 0 R"
    pdf = pdf_of_objects(
        "<</Type/Catalog/Pages 2 0 R/AcroForm<</Fields[4 0 R 5 0 R]>>>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Annots[4 0 R 5 0 R]>>",
        f"<<{box}/Ff 131072/T(Plan)/Opt[[(1)(Basic)][(2)(Premium)]]/V(2)>>",
        f"<<{box}/Ff 2097152/T(Days)/Opt[(Mon)(Tue)(Wed)]/V[(Mon)(Wed)]>>",
    )
    page = html("<select><option value=1>Basic<option value=2 selected>Premium</select>")
    parts = await read(zip_of({"pdf": pdf, "html": page}))
    assert (
        "Field Plan: Premium\nField Days: Mon, Wed" in parts["pdf"].text and parts["html"].text == "Basic\n[x] Premium"
    )


@each(
    none=xlsx('<c r="A1"><f>B2*2</f></c>'),
    empty=xlsx('<c r="A1"><f>B2*2</f><v></v></c>'),
    zero=xlsx('<c r="A1"><f>B2*2</f><v>0</v></c>', book='<calcPr fullCalcOnLoad="1"/>'),
    ods=ods('<table:table-cell table:formula="of:=B2*2"/>'),
)
async def test_a_formula_without_a_result_is_given(whole):
    assert "| =B2*2 |" in whole.text and whole.notes == [NO_RESULT]


@pytest.mark.parametrize(
    ("data", "seen"),
    [
        (xlsx('<c r="A1"><f>B2*2</f><v>0</v></c>'), "0"),
        (xlsx('<c r="A1" s="1"><v>0.125</v></c>', styles='<xf numFmtId="2"/>'), "0.13"),
        (xlsx('<c r="A1" s="1"><v>1.005</v></c>', styles='<xf numFmtId="2"/>'), "1.01"),
        (xlsx('<c r="A1"><v>0.125</v></c>', styles='<xf numFmtId="2"/>'), "0.125"),
        (xlsx('<c r="A1" s="1"><v>0.354166666666667</v></c>', styles='<xf numFmtId="20"/>'), "8:30"),
        (
            xlsx(
                '<c r="A1" s="1"><v>1.5</v></c>',
                '<numFmt numFmtId="164" formatCode="[HH]:MM;@"/>',
                '<xf numFmtId="164"/>',
            ),
            "36:00",
        ),
        (xls_of("Costs", 0.5 + 5 / 86400, number_format=21), "12:00:05"),
        (ods('<table:table-cell office:value-type="float" office:value="7"/>'), "7"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_cell_gives_what_it_shows(whole, seen):
    assert f"| {seen} |" in whole.text


async def test_struck_and_hidden_cells_are_named(read):
    data = xlsx('<c r="B1" s="1"><v>9</v></c>', "", '<xf fontId="1"/>', "<font><strike/></font>", row=' hidden="1"')
    notes = (await read(data))["file"].notes
    assert notes == ["Struck through in Costs: B1.", "Hidden in Excel, but given here: rows or columns of Costs."]


@each(
    docx=docx("<w:p><w:del><w:r><w:delText>gone</w:delText></w:r></w:del></w:p>"),
    odt=odt("<text:tracked-changes><text:deletion><text:p>gone</text:p></text:deletion></text:tracked-changes>"),
    rtf=rtf(r"{\deleted gone}"),
    doc=doc_with_runs("Kept.\r", {4: b"\x00\x08\x01"}),
)
async def test_deleted_text_is_named(whole):
    assert "gone" not in whole.text and DELETIONS in whole.notes


def docx_field(code, state):
    start = f'<w:fldChar w:fldCharType="begin"><w:ffData><w:name w:val="a"/>{state}</w:ffData></w:fldChar>'
    return f'<w:r>{start}</w:r><w:r><w:instrText>{code}</w:instrText></w:r><w:r><w:fldChar w:fldCharType="end"/></w:r>'


def rtf_field(code, state, result=""):
    return rf"{{\field{{\*\fldinst {{{code}}}{{\*\formfield{{{state}}}}}}}{{\fldrslt {result}}}}}"


@each(
    docx=docx(
        "<w:p>"
        + docx_field("FORMCHECKBOX", '<w:checkBox><w:default w:val="1"/><w:checked w:val="0"/></w:checkBox>')
        + run("Yes ")
        + docx_field("FORMCHECKBOX", '<w:checkBox><w:default w:val="0"/><w:checked/></w:checkBox>')
        + run("No ")
        + docx_field("FORMCHECKBOX", '<w:checkBox><w:default w:val="1"/></w:checkBox>')
        + run("Soon ")
        + docx_field(
            "FORMDROPDOWN",
            '<w:ddList><w:result w:val="1"/><w:listEntry w:val="a"/><w:listEntry w:val="grün &amp; blau"/></w:ddList>',
        )
        + "</w:p>"
    ),
    rtf=rtf(
        rtf_field("FORMCHECKBOX", r"\fftype1\ffres0\ffdefres1{\*\ffname a}")
        + "Yes "
        + rtf_field("FORMCHECKBOX", r"\fftype1\ffres1\ffdefres0")
        + "No "
        + rtf_field("FORMCHECKBOX", r"\fftype1\ffres25\ffdefres1")
        + "Soon "
        + rtf_field("FORMDROPDOWN", r"\fftype2\ffres1{\*\ffl red}{\*\ffl gr\'fcn & blau}")
    ),
)
async def test_a_form_shows_what_is_ticked_and_chosen(whole):
    assert "☐Yes ☒No ☒Soon grün & blau" in whole.text and "FORM" not in whole.text


CHOICE = r"\fftype2\ffres0{\*\ffl red}"


@each(
    deleted=rtf(rtf_field(r"\deleted FORMCHECKBOX", r"\fftype1\ffres1") + "red"),
    with_its_own_result=rtf(rtf_field("FORMDROPDOWN", CHOICE, "red")),
    with_long_data=rtf(rtf_field(r"FORMDROPDOWN{\*\datafield " + "00" * 5000 + "}", CHOICE, r"{\b }")),
)
async def test_a_field_is_shown_once_and_only_if_it_is_seen(whole):
    assert whole.text.strip("# \n") == "red"


async def test_a_doc_keeps_typed_numbers_and_names_the_loss_of_the_others(read):
    whole = (await read(doc_of("Steps\r1. Open the valve.\r")))["file"]
    assert "1. Open the valve." in whole.text and "numbers of lists are left out" in whole.notes[0]


def test_the_numbers_that_the_library_counts_become_bullets():
    paragraphs = [{"content": [{"type": "text", "text": text}]} for text in ("Scope", "Fee", "7. Typed")]
    assert _without_list_numbers("1. Scope\n  1. Fee\n\n7. Typed", paragraphs) == "- Scope\n  - Fee\n\n7. Typed"


async def test_a_ppt_gives_its_notes_and_names_hidden_slides_and_charts(read):
    def record(kind, data, flags=0):
        return struct.pack("<HHI", flags, kind, len(data)) + data

    def text(kind, words):
        return record(3999, struct.pack("<I", kind)) + record(4000, words.encode("utf-16-le"))

    def entry(number, name):
        return record(1011, struct.pack("<5I", number, 0, 1, name, 0))

    slides = record(4080, entry(2, 256) + text(0, "Goals") + entry(3, 257) + text(0, "Risks"), 15)
    stored = [
        record(1000, slides + record(4080, entry(4, 300), 0x2F), 15),
        record(1006, record(1007, struct.pack("<16xI4x", 300)), 15),
        record(1006, record(1017, struct.pack("<10xH4x", 4)) + record(3009, bytes(4)), 15),
        record(1008, text(2, "Slowly") + text(4, "*"), 15),
    ]
    offsets = [len(b"".join(stored[:count])) for count in range(4)]
    stream = b"".join(stored) + record(6002, struct.pack("<5I", 4 << 20 | 1, *offsets))
    whole = (await read(compound_file_of({"PowerPoint Document": stream})))["file"]
    assert "Notes: Slowly\n\n## Slide 2" in whole.text and whole.text.count("Slowly") == 1
    assert "Hidden in the show, but given here: slide 2." in whole.notes
    assert any("chart or other embedded object is left out of: slide 2." in note for note in whole.notes)


@pytest.mark.parametrize("link", ['text:continue-numbering="true"', 'text:continue-list="first"'])
async def test_clauses_of_an_odt_count_on_after_a_table(read, link):
    def item(text, inner=""):
        own = text and f"<text:p>{text}</text:p>"
        return f"<text:list-item>{own}{inner and f'<text:list>{inner}</text:list>'}</text:list-item>"

    cell = "<table:table-cell><text:p>x</text:p></table:table-cell>"
    rows = "".join(f"<table:table-row>{cell}{last}</table:table-row>" for last in (cell, "<table:table-cell/>"))
    level = '<text:list-level-style-number text:level="{0}" text:display-levels="{0}" style:num-format="1"/>'.format
    body = (
        f'<text:list xml:id="first" text:style-name="L">{item("Pay", item("Due"))}</text:list>'
        f"<table:table>{rows}</table:table>"
        f'<text:list {link} text:style-name="L">{item("", item("Late"))}{item("Term", item("End"))}</text:list>'
    )
    styles = f'<text:list-style style:name="L">{level(1)}{level(2)}</text:list-style>'
    assert (await read(opendocument_of("text", body, styles=styles)))["file"].text.split("\n\n") == [
        "1. Pay\n  1.1 Due",
        "| x | x |\n| --- | --- |\n| x |  |",
        "  1.2 Late\n2. Term\n  2.1 End",
    ]


async def test_an_odp_names_its_hidden_slide_and_gives_no_prompt(read):
    notes = "<text:p>Slowly</text:p><text:p><text:page-number>&lt;number&gt;</text:page-number></text:p>"
    body = f'<draw:page/><draw:page draw:style-name="H"><presentation:notes>{notes}</presentation:notes></draw:page>'
    look = '<style:drawing-page-properties presentation:visibility="hidden"/>'
    styles = f'<style:style style:name="H">{look}</style:style>'
    whole = (await read(opendocument_of("presentation", body, styles=styles)))["file"]
    assert whole.text.endswith("Notes: Slowly\n\n") and whole.notes == ["Hidden in the show, but given here: slide 2."]


async def test_a_comment_follows_its_value_and_has_no_blank_author(read):
    comment = "<office:annotation><text:p>Why?</text:p></office:annotation>"
    whole = (await read(ods(f"<table:table-cell>{comment}<text:p>7</text:p></table:table-cell>")))["file"]
    assert "7 [Comment: Why?]" in whole.text
    sheet = Sheet("Costs")
    sheet.comment((0, 0), " ", "Why?")
    assert sheet.remarks == [((0, 0), "[Comment: Why?]")]


async def test_a_box_in_a_doc_is_named(read):
    whole = (await read(doc_of("\x13 FORMCHECKBOX \x01\x15I agree\r")))["file"]
    assert (whole.text.strip("# \n"), whole.notes) == ("I agree", [CONTROLS])


WORD_ART = struct.pack("<HHI", 2 << 4 | 3, 0xF00B, 26) + struct.pack("<HIHI", 0x4, 7, 0xC0C0, 14)
WORD_ART += "A & B?\0".encode("utf-16-le")


@each(
    docx=docx('<w:p><w:r><w:pict><v:textpath xmlns:v="urn:v" on="t" string="A &amp; B?"/></w:pict></w:r></w:p>'),
    rtf=rtf(r"Text{\shp{\*\shpinst{\sp{\sn gtextUNICODE}{\sv A & B?}}}}"),
    doc=doc_with_runs("Text\r", {}, b"before" + WORD_ART),
)
async def test_word_art_and_watermarks_are_read(whole):
    assert whole.text.count("A & B?") == 1


@each(
    docx=docx("", {"word/activeX/activeX1.xml": "<ocx/>"}),
    xlsx=edited(xlsx_of(Costs=[[1]]), add={"xl/ctrlProps/ctrlProp1.xml": "<formControlPr/>"}),
    xls=xls_of("Costs", 1.0, storages={"Ctls": b"x"}),
    odt=odt('<text:p>Yes<draw:control draw:control="c1"/></text:p>'),
)
async def test_controls_that_are_not_read_are_named(whole):
    assert CONTROLS in whole.notes


async def test_the_pictures_of_a_doc_are_named(read):
    plain, illustrated = (doc_with_runs("Text\r", {}, data) for data in (b"", b"\x00\x6e\x1e\xf0" + bytes(21)))
    assert (await read(plain))["file"].notes == []
    assert (await read(illustrated))["file"].notes == ["Pictures are left out. Ask for a copy as PDF."]


def importing(name, content):
    link = f'<Relationship Id="c" Type="{RELATIONS}/aFChunk" Target="{name}"/>'
    return docx(
        '<w:altChunk r:id="c"/>', {"word/_rels/document.xml.rels": RELATED.format(link), f"word/{name}": content}
    )


def rtf_holding(kind, content):
    fields = b"".join(struct.pack("<I", len(field)) + field for field in (kind, b"", b"", content))
    return rtf(r"See{\object\objemb{\*\objdata 01050000 02000000 " + fields.hex() + "}}")


def winmail(name, content):
    def attribute(number, data):
        return struct.pack("<BII", 2, number, len(data)) + data + struct.pack("<H", sum(data) % 65536)

    entry = attribute(0x69002, bytes(14)) + attribute(0x18010, name + b"\0") + attribute(0x6800F, content)
    return b"\x78\x9f\x3e\x22\1\0" + entry


INSIDE = "The inner text."
DRAGGED = b"\2\0run.log\0C:\\run.log\0\0\0\3\0\2\0\0\0t\0" + struct.pack("<I", len(INSIDE)) + INSIDE.encode()
CHART = zipfile.ZipFile(io.BytesIO(odt(f"<text:p>{INSIDE}</text:p>"))).read("content.xml").decode()
SAVED_PAGE = f"MIME-Version: 1.0\nContent-Type: multipart/related; boundary=b\n\n--b\n\n{INSIDE}\n--b--"


@each(
    docx_page=importing("page.html", f"<p>{INSIDE}</p>"),
    docx_saved_page=importing("page.mht", SAVED_PAGE),
    mail_zip=mail(logs=zip_of({"run.log": INSIDE})),
    mail_winmail=mail(winmail=winmail(b"run.log", INSIDE.encode())),
    doc_file=doc_of("See\r", storages={"ObjectPool": {"_1": {"\x01Ole10Native": bytes(4) + DRAGGED}}}),
    xls_docx=xls_of("Costs", 1, storages={"MBD01": {"Package": docx_of(INSIDE)}}),
    xls_doc=xls_of("Costs", 1, storages={"MBD01": doc_streams(f"{INSIDE}\r")}),
    ppt_doc=ppt_of("See", embedded=doc_of(f"{INSIDE}\r")),
    rtf_file=rtf_holding(b"Package\0", DRAGGED),
    rtf_doc=rtf_holding(b"Word.Document.8\0", doc_of(f"{INSIDE}\r")),
    rtf_stray_star=rtf(rf"{{\b0\*\cs7 {INSIDE}}}"),
    odt_object=edited(odt(OBJECT), add={"Object 1/content.xml": CHART}),
    flat_odt=b'<?xml version="1.0"?>'
    + CHART.replace("-content", "")
    .replace(">", ' office:mimetype="application/vnd.oasis.opendocument.text">', 1)
    .encode(),
    utf16_le=f"{INSIDE}\r\n".encode("utf-16-le"),
    utf16_be=f"{INSIDE}\r\n".encode("utf-16-be"),
)
async def test_what_a_wrapper_holds_is_read(read, data):
    parts = (await read(data)).values()
    assert [part for part in parts if part.text.strip() == INSIDE] and not any(part.incomplete for part in parts)


async def test_footnotes_and_ruby_stay_with_their_words(read):
    notes = f'<w:footnotes xmlns:w="{OPEN_XML}/wordprocessingml/2006/main"><w:footnote w:id="7"><w:p>'
    link = f'<Relationship Id="f" Type="{RELATIONS}/footnotes" Target="footnotes.xml"/>'
    parts = {
        "word/footnotes.xml": f"{notes}<w:r><w:footnoteRef/></w:r>{run(' Aside')}</w:p></w:footnote></w:footnotes>",
        "word/_rels/document.xml.rels": RELATED.format(link),
    }
    ruby = f"<w:ruby><w:rt>{run('とうきょう')}</w:rt><w:rubyBase>{run('東京')}</w:rubyBase></w:ruby>"
    text = (await read(docx(f'<w:p><w:r>{ruby}<w:footnoteReference w:id="7"/></w:r></w:p>', parts)))["file"].text
    assert text.split() == ["東京(とうきょう)[^1]", "[^1]:", "Aside"]
