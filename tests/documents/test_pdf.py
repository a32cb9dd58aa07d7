"""A PDF is read as its page shows it."""

import os
import random
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forgehand.core.config.settings import Settings
from forgehand.documents.formats.interface import Incomplete, Source
from forgehand.documents.formats.pdf import pages
from forgehand.documents.runner import limits_of
from tests.documents.samples.formats import pdf_of_objects
from tests.documents.samples.locked import locked_pdf_of

RESOURCES = (
    "/Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>/C<</Type/Font/Subtype/Type1/BaseFont/Courier>>"
    "/G<</Type/Font/Subtype/Type0/BaseFont/ArialMT/Encoding/Identity-H/DescendantFonts[<</Type/Font"
    "/Subtype/CIDFontType2/BaseFont/ArialMT/CIDSystemInfo<</Registry(Adobe)/Ordering(Identity)/Supplement 0>>"
    "/FontDescriptor<</Type/FontDescriptor/FontName/ArialMT/Flags 32>>/DW 600>>]>>>>"
    "/XObject<</I 5 0 R>>/ExtGState<</Clear<</ca 0>>>>/Properties<</Off 6 0 R>>"
)
PICTURE = "q 500 0 0 300 50 400 cm /I Do Q "
WORDS = ["account", "balance", "carriage", "delivery", "export", "freight", "goods", "handling", "invoice", "journal"]


def pdf(drawing, annotations=""):
    picture = "/Type/XObject/Subtype/Image/Width 1/Height 1/ColorSpace/DeviceGray/BitsPerComponent 8/Length 1"
    return pdf_of_objects(
        "<</Type/Catalog/Pages 2 0 R/AcroForm<</Fields[]>>/OCProperties<</OCGs[6 0 R]/D<</OFF[6 0 R]>>>>>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<<{RESOURCES}>>/Contents 4 0 R"
        f"/Annots[{annotations}]>>",
        f"<</Length {len(drawing)}>>\nstream\n{drawing}\nendstream",
        f"<<{picture}>>\nstream\n~\nendstream",
        "<</Type/OCG/Name(Draft)>>",
    )


def at(x, y, text, size=10, font="F"):
    return f"BT /{font} {size} Tf {x} {y} Td ({text}) Tj ET "


def line(x0, y0, x1, y1):
    return f"{x0} {y0} m {x1} {y1} l S "


def cells(rows, xs=(50, 150, 250, 350, 450), top=700):
    return [at(x, top - 14 * y, text) for y, row in enumerate(rows) for x, text in zip(xs, row, strict=False) if text]


class Read:
    """In this process, since the property tests read hundreds of files."""

    def __init__(self, file):
        self.file = file

    def __call__(self, data, password=None):
        self.text, self.notes = "", []
        self.file.write_bytes(data)
        pages.read(Source(self.file, "file", limits_of(Settings()), password=password), "pdf", self)
        return self.text.removeprefix("[page 1]\n").rstrip()

    def write(self, text):
        self.text += text

    def note(self, text, **kind):
        self.notes.append(text)

    def mark(self, location):
        assert location.startswith("page ")


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    return Read(tmp_path_factory.mktemp("pdf") / "file.pdf")


def generated_page(pick):
    """Its drawing in pieces, the pairs that must share a line, and the lines that must follow one another."""
    pieces, pairs, flows = [], [], []
    top = 760
    for block in range(4):
        kind, count = pick.choice(["pairs", "table", "grid", "columns"]), pick.randint(4, 8)
        if kind == "columns":
            texts = [
                f"the {' '.join(pick.sample(WORDS[:3] * 2, 4))} of part {block}{n:02} and" for n in range(2 * count)
            ]
            for number, text in enumerate(texts):
                x, y = 50 + 270 * (number // count), top - 12 * (number % count)
                pieces.append(at(x, y, text, 9, "F"))
            flows.append(texts)
        else:
            names = [f"{pick.choice(WORDS)} {chr(65 + block)}{chr(97 + row)}" for row in range(count)]
            amounts = [f"{block + 1}{row}{pick.randint(0, 999)}.50" for row in range(count)]
            middles = [[] if kind == "pairs" else [str(pick.randint(1, 9))] for _ in names]
            rows = [[name, *between, amount] for name, between, amount in zip(names, middles, amounts, strict=True)]
            pieces += cells(rows, (50, pick.randint(150, 200), pick.randint(300, 500)), top)
            pairs += zip(names, amounts, strict=True)
        if kind == "grid":
            bottom = top + 11 - 14 * count
            ruled = [0, *(row for row in range(1, count) if pick.random() < 0.5), count]
            pieces += [line(45, top + 11 - 14 * row, 570, top + 11 - 14 * row) for row in ruled]
            pieces += [line(x, bottom, x, top + 11) for x in (45, 140, 290, 570)]
        top -= 14 * count + 30
        pieces.append(
            at(50, top + 10, f"A heading that runs right across the page, whatever stands above or below it, {block}")
        )
        top -= 20
    return pieces, pairs, flows


@settings(max_examples=60)
@given(st.integers())
def test_the_text_is_the_same_in_any_drawing_order(shown, seed):
    pick = random.Random(seed)
    pieces, pairs, flows = generated_page(pick)
    text = shown(pdf("".join(pieces)))
    pick.shuffle(pieces)
    assert shown(pdf("".join(pieces))) == text
    for name, amount in pairs:
        (own,) = [one for one in text.splitlines() if name in one]
        assert [other for _, other in pairs if other in own.replace("|", " ").split()] == [amount]
    for flow in flows:
        assert " ".join(flow) in " ".join(text.split())


@settings(max_examples=30)
@given(st.randoms(use_true_random=False))
def test_letters_that_are_drawn_one_by_one_make_the_same_words(shown, pick):
    lines = ["total: 1,250.00", "  due 2026-01-31", "pay to account 77"]
    letters = [
        at(50 + 6 * x, 700 - 14 * y, one, font="C") for y, text in enumerate(lines) for x, one in enumerate(text)
    ]
    pick.shuffle(letters)
    assert shown(pdf("".join(letters))) == "\n".join(lines)


def test_labels_stay_beside_their_values(shown):
    drawing = at(50, 700, "Invoice no.") + at(50, 686, "Customer no.") + at(150, 686, "222") + at(150, 700, "111")
    assert shown(pdf(drawing)) == "Invoice no.   111\nCustomer no.  222"


def test_rows_without_a_line_between_them_stay_apart(shown):
    rows = [["Year", "Seats", "Load"], ["2013", "77", "76"], ["2014", "78", "75"], ["Total", "155", "75"]]
    rules = [line(45, y, 345, y) for y in (711, 697, 669, 655)] + [line(x, 655, x, 711) for x in (45, 145, 245, 345)]
    assert "| 2013 | 77 | 76 |\n| 2014 | 78 | 75 |" in shown(pdf("".join(cells(rows) + rules)))


def test_a_value_stays_under_its_heading_beside_an_empty_cell(shown):
    rows = [["Day", "Debit", "Credit"], ["Mon", "10.00", ""], ["Tue", "", "20.00"], ["Wed", "5.00", "1.00"]]
    assert "| Mon | 10.00 |  |\n| Tue |  | 20.00 |" in shown(pdf("".join(cells(rows))))


def test_two_lists_with_a_line_between_them_are_read_one_after_the_other(shown):
    rows = [["North", "247", "Yes", "90"], ["South", "169", "No", "142"], ["East", "164", "Void", "3"]]
    text = shown(pdf("".join(cells(rows, (50, 181, 204, 330))) + line(201, 660, 201, 712)))
    assert text.split() == [word for half in (slice(2), slice(2, 4)) for row in rows for word in row[half]]


def test_a_justified_line_is_not_cut_into_cells(shown):
    lines = ["we will pay the sum of", "ten pounds within two weeks", "of the day it is due"]
    assert shown(pdf("14 Tw " + "".join(cells([[one] for one in lines])))) == "\n".join(lines)


@pytest.mark.parametrize(
    "mark", [line(50, 699, 59, 708) + line(50, 708, 59, 699), "52 703 m 54 700 l 58 707 l S ", "52 701 5 5 re f "]
)
def test_a_drawn_tick_is_given(shown, mark):
    drawing = f"50 699 9 9 re S 90 699 9 9 re S {mark}{at(62, 700, 'Yes')}{at(102, 700, 'No')}"
    assert shown(pdf(drawing)).split() == ["☒", "Yes", "☐", "No"]


def test_a_forms_values_stand_beside_their_labels(shown):
    field = "/Type/Annot/Subtype/Widget/P 3 0 R"
    fields = f"<<{field}/FT/Tx/T(f1)/V(42 EUR)/Rect[120 696 220 710]>>"
    fields += f"<<{field}/FT/Btn/T(f2)/V/On/AS/On/AP<</N<</On 5 0 R>>>>/Rect[120 684 130 694]>>"
    assert shown(pdf(at(50, 700, "Amount") + at(50, 686, "Urgent"), fields)) == "Amount  42 EUR\nUrgent  ☒"


def test_a_font_without_a_map_gives_a_note_and_no_false_letters(shown):
    glyphs = "".join(f"{ord(letter) - 29:04x}" for letter in "Total due is 120 euros")
    assert set(shown(pdf(f"BT /G 10 Tf 50 700 Td <{glyphs}> Tj ET")).replace(" ", "")) == {"\ufffd"}
    assert "`page`" in shown.notes[0]


def test_a_picture_has_a_marker_in_its_place(shown):
    text = shown(pdf(at(50, 380, "Please look into it.") + PICTURE + at(50, 740, "The error is this:")))
    assert text == "The error is this:\n\n[picture: page=1 shows it]\n\nPlease look into it."


SECRET = at(100, 700, "100")


@pytest.mark.parametrize(
    ("drawing", "annotation"),
    [
        (f"{SECRET} 1 g 98 696 40 14 re f 0 g ", ""),
        (f"98 696 22 14 re f {SECRET} 1 g 98 696 22 14 re f 0 g ", ""),
        (f"{SECRET} q 40 0 0 14 98 696 cm /I Do Q ", ""),
        (f"{SECRET} q 1 G 14 w {line(98, 703, 138, 703)} Q ", ""),
        (f"1 g {SECRET} 0 g ", ""),
        (f"q 3 Tr {SECRET} Q ", ""),
        (f"q /Clear gs {SECRET} Q ", ""),
        (f"q 0 0 10 10 re W n {SECRET} Q ", ""),
        (f"/OC /Off BDC {SECRET} EMC ", ""),
        (at(700, 700, "100"), ""),
        (f"200 696 40 14 re f {at(202, 700, '100')}", ""),
        (at(202, 700, "100"), "<</Type/Annot/Subtype/Square/IC[0 0 0]/Rect[198 694 240 712]>>"),
    ],
)
def test_what_the_page_does_not_show_is_left_out(shown, drawing, annotation):
    assert shown(pdf(at(50, 700, "Total") + drawing + at(100, 700, "80"), annotation)).split() == ["Total", "80"]
    assert "not shown" in shown.notes[0]


def test_only_the_covered_part_of_a_line_is_left_out(shown):
    drawing = at(50, 700, "Total 100.50 due", font="C") + "1 g 85 696 38 14 re f 0 g " + at(86, 700, "80.50", font="C")
    assert shown(pdf(drawing)).split() == ["Total", "80.50", "due"]


@pytest.mark.parametrize(
    "drawing", ["45 695 200 16 re f 1 g ", f"{PICTURE} 1 g ", "0.8 g ", "1 Tr ", "q 60 0 900 900 re Q "]
)
def test_pale_text_that_shows_is_kept(shown, drawing):
    assert "Sum: 1,250.05 (net)" in shown(
        pdf(drawing + at(55, 690 + 10 * ("Do" not in drawing), "Sum: 1,250.05 \\(net\\)", 7))
    )
    assert not shown.notes


def test_a_password_opens_a_locked_file_and_does_no_harm_to_another(shown):
    for own in ("zwölf Äpfel", ""):
        assert shown(locked_pdf_of("Leak", own), "zwölf Äpfel") == "Leak"
    with pytest.raises(Incomplete, match="does not open"):
        shown(locked_pdf_of("Leak", "zwölf Äpfel"), "elf")


def test_the_text_layer_of_a_scan_is_kept_and_named(shown):
    assert shown(pdf(f"{PICTURE} 3 Tr {at(60, 600, 'Received with thanks')}")) == "Received with thanks"
    assert "unseen layer" in shown.notes[0]


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
@pytest.mark.parametrize("font", ["serif", "DejaVu Sans", "DejaVu Sans Mono"])
def test_scripts_that_run_from_the_right_or_downwards(shown, tmp_path, font):
    lines = ["السلام عليكم رقم الفاتورة 12345 (مدفوعة)", "שלום עולם Acme Ltd מספר 3.50"]
    column = "請求書をお送りします。お支払いは来月の末日までにお願いします。"
    page = "<meta charset=utf-8>" + "".join(f"<p dir=rtl style='font-family:{font}'>{text}</p>" for text in lines)
    page += f"<div style='writing-mode:vertical-rl;height:200px'>{column}</div>"
    (tmp_path / "page.html").write_text(page)
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0) + [f"--user-data-dir={tmp_path}", "--no-pdf-header-footer"]
    command = ["chromium", *flags, f"--print-to-pdf={tmp_path / 'page.pdf'}", tmp_path / "page.html"]
    subprocess.run(command, check=True, capture_output=True, timeout=120)
    text = shown((tmp_path / "page.pdf").read_bytes())
    assert list(filter(None, text.splitlines()))[:2] == lines and column in "".join(text.split())


def flush_right(right, y, number):
    width = sum(2.78 if sign in ",." else 5.56 for sign in number)
    return at(right - width, y, number)


def test_a_long_amount_stays_in_its_column_below_prose(shown):
    prose = at(50, 714, "Sidebar") + at(150, 714, "Some words about the work that end within the longest amount, here")
    rows = [("Survey", "300.00"), ("Shelving", "1,021,020.00")]
    drawing = [
        at(150, 700 - 14 * y, name) + flush_right(480, 700 - 14 * y, sum_) for y, (name, sum_) in enumerate(rows)
    ]
    _, short, long = shown(pdf(prose + "".join(drawing))).splitlines()
    assert short.index("300.00") == long.index("1,021,020.00")


def test_remarks_between_items_do_not_end_their_columns(shown):
    items = [["1", "Bolts of stainless steel", "20", "4.00"], ["2", "Glue", "10", "9.00"]]
    remarks = [at(50, 670 - 12 * line, "A remark on the first item") for line in range(3)]
    drawing = [*cells(items[:1], (50, 150, 350, 450)), *remarks, *cells(items[1:], (50, 150, 350, 450), top=610)]
    first, *_, second = shown(pdf("".join(drawing))).splitlines()
    assert first.index("4.00") == second.index("9.00")


def test_an_address_above_a_table_is_not_its_header(shown):
    address = cells([["Bill to", "Ship to"], ["North Road", "Gate Three"], ["Leeds", "York"]], top=760)
    rows = [["Item", "Kind", "Count"], ["Bolt", "steel", "10"], ["Hinge", "brass", "40"], ["Glue", "wood", "6"]]
    text = shown(pdf("".join(address + cells(rows, top=707))))
    assert text.startswith("Bill to") and "\n\n| Item | Kind | Count |\n| ---" in text


def test_a_short_headline_ends_both_columns(shown):
    def story(name, top):
        texts = [f"the words of the {name} story in line {number} and" for number in range(8)]
        return texts, [at(50 + 270 * (n // 4), top - 12 * (n % 4), text) for n, text in enumerate(texts)]

    (first, above), (second, below) = story("first", 700), story("second", 600)
    text = shown(pdf("".join([*above, at(50, 630, "Other news", 16), *below])))
    assert [line for line in text.splitlines() if line] == [*first, "Other news", *second]


def test_two_columns_of_numbers_need_no_line_between_them(shown):
    rows = [["Item", "Price", "Off", "Sum"], *([name, "4.50", "10%", "4.05"] for name in ("Oil", "Tea"))]
    rules = [line(45, 711 - 14 * row, 400, 711 - 14 * row) for row in range(4)]
    rules += [line(x, 669, x, 711) for x in (45, 140, 340, 400)]
    assert "| Oil | 4.50 | 10% | 4.05 |" in shown(pdf("".join(cells(rows) + rules)))


def test_a_filled_box_shows_only_beside_empty_ones(shown):
    filled = "50 699 8 8 re f " + at(62, 700, "Arranged")
    assert shown(pdf(filled)) == "Arranged"
    assert shown(pdf(filled + "150 699 8 8 re S " + at(162, 700, "Not needed"))).split()[:3] == ["■", "Arranged", "☐"]
