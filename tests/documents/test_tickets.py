"""What people attach to tickets: raw logs, long screenshots, locked files, and mail with a wrong charset label."""

import base64
import io
import random
import shutil
import struct
from itertools import pairwise
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageDraw

from forgehand.core.replies import Continuation, marker
from forgehand.documents.formats.interface import BLOCK_BYTES
from forgehand.documents.painter import LONGEST_EDGE, NoSuchPage, paint_image, paint_page, tile_of
from tests.documents.samples.formats import compound_file_of, msg_storage, pdf_of_drawing
from tests.documents.samples.locked import aes_zip_of, locked_office, locked_pdf_of, zip_crypto_of
from tests.support.documents import docx_of, pdf_of, xlsx_of, zip_of

LOG = "Größe der Äpfel geprüft\nERROR: disk full\n"
MISLABELLED = [
    ("gb2312", 936, "gbk", "朱镕基的報告"),
    ("ks_c_5601-1987", 949, "cp949", "똠방각하"),
    ("iso-8859-1", 28591, "cp1252", "“5 €” – café"),
    ("shift_jis", 932, "cp932", "①髙橋㈱"),
    ("us-ascii", 20127, "utf-8", "Größe"),
]


async def test_terminal_codes_are_taken_out_wherever_they_fall(read):
    codes = ["\x1b[1;31m", "\x1b[0m", "\x1b[38;2;1;2;3m", "\x1b[2K", "\x1b(B", "\x1b]0;title\a", "\x1b[m\x0f", "xy\b\b"]
    chance = random.Random(1)
    plain = LOG * (BLOCK_BYTES // 40)
    coloured = "".join(chance.choice(codes) + character for character in plain)
    parts = await read(zip_of({"coloured": coloured, "plain": LOG, "jis": "障害報告\n".encode("iso2022_jp")}))
    assert parts["coloured"].text.splitlines() == plain.splitlines()
    assert "colour" in parts["coloured"].notes[0] and not parts["plain"].notes
    assert parts["jis"].text == "障害報告\n"


async def test_runs_of_zeros_are_taken_out_of_a_text(read):
    logs = {}
    for encoding in ("utf-8", "cp1252", "utf-16-le", "utf-32-be"):
        half = (LOG * 5).encode(encoding)
        for length in (64, 100_000):
            gap = bytes(length)
            for place, pieces in enumerate([(gap, half, half), (half, gap, half), (half, half, gap)]):
                logs[f"{encoding} {length} {place}"] = b"".join(pieces)
    logs["marked"] = (LOG * 5 + "\0" * 500 + LOG * 5).encode("utf-16")
    others = {"zeros": bytes(9000), "numbers": struct.pack("<d", 8.0) * 900, "noise": bytes(99) + bytes(range(256))}
    parts = await read(zip_of(logs | others | {"short": b"cut o" + bytes(513) + b"ERROR"}))
    assert [name for name in logs if parts[name].text != LOG * 10 or "zero bytes" not in parts[name].notes[0]] == []
    assert parts["short"].text == "cut o\nERROR"
    assert {parts[name].kind for name in others} == {"binary"}


async def test_a_charset_label_stands_for_what_programs_write_under_it(read):
    files = {}
    for label, code_page, encoding, text in MISLABELLED:
        data = text.encode(encoding)
        word = f"=?{label}?B?{base64.b64encode(data).decode()}?="
        head = f"From: {word} <a@example.org>\nTo: b@example.org\nSubject: {word}\n"
        head += f"Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: text/plain; charset={label}\n\n"
        tail = f'\n--b\nContent-Disposition: attachment; filename="{word}.a"\n\nx'
        tail += f"\n--b\nContent-Disposition: attachment; filename*0*={label}''{quote(data)}; filename*1=.b\n\nx\n--b--"
        files[f"{label}.eml"] = head.encode() + data + tail.encode()

        def narrow(header_bytes, properties):
            streams = {f"__substg1.0_{number:04X}001E": value for number, value in properties.items()}
            return msg_storage(header_bytes, {0x3701: b"x"}) | streams

        message = narrow(32, {0x37: data, 0xC1A: data, 0x1000: data})
        message["__properties_version1.0"] += struct.pack("<HHIQ", 3, 0x3FFD, 6, code_page)
        message["__attach_version1.0_#00000000"] = narrow(8, {0x3707: data + b".a"})
        message["__attach_version1.0_#00000001"] = narrow(8, {0x3707: data + b".b"})
        files[f"{label}.msg"] = compound_file_of(message)
    parts = await read(zip_of(files))
    for label, _, _, text in MISLABELLED:
        for name in (f"{label}.eml", f"{label}.msg"):
            assert parts[name].text.startswith(f"From: {text}"), name
            assert parts[name].text.endswith(f"Subject: {text}\nAttachments: {text}.a, {text}.b\n\n{text}\n"), name


async def test_a_mail_with_bare_carriage_returns_and_one_that_names_only_its_language(read):
    message = msg_storage(32, {0x3701: b"x"}) | {"__substg1.0_0037001E": "Сбой".encode("cp1251")}
    message["__properties_version1.0"] += struct.pack("<HHIQ", 3, 0x3FF1, 6, 1049)
    mail = "From: a@example.org\rTo: b@example.org\rSubject: =?koi8-r?Q?=F3=C2=CF=CA?=\r\rText\r"
    parts = await read(zip_of({"msg": compound_file_of(message), "eml": mail}))
    assert "Subject: Сбой\n" in parts["msg"].text and "Subject: Сбой\n" in parts["eml"].text


@given(st.integers(1, 5000), st.integers(10_001, 200_000))
def test_tiles_overlap_and_cover_the_picture(width, height):
    boxes = []
    with pytest.raises(NoSuchPage):
        while True:
            boxes.append(tile_of(width, height, len(boxes) + 1).box)
    assert boxes[0][:3] == (0, 0, width) and boxes[-1][3] == height
    assert all(upper[3] - lower[1] >= 90 for upper, lower in pairwise(boxes))
    assert tile_of(height, width, len(boxes)).box == (boxes[-1][1], 0, height, width)


def test_a_long_picture_or_page_comes_in_tiles(tmp_path):
    tall = Image.new("RGB", (128, 14_000), "white")
    tall.paste("red", (0, 13_900, 128, 14_000))
    tall.save(tmp_path / "tall.png")
    turned = Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    tall.rotate(90, expand=True).save(tmp_path / "turned.png", exif=turned)
    (tmp_path / "tall.pdf").write_bytes(pdf_of_drawing("1 0 0 rg 0 0 64 50 re f", "/MediaBox[0 0 64 7000]"))
    for name, paint in (("tall.png", paint_image), ("turned.png", paint_image), ("tall.pdf", paint_page)):
        for page, colour in ((1, (255, 255, 255)), (10, (255, 0, 0))):
            data, _, note = paint(tmp_path / name, page)
            tile = Image.open(io.BytesIO(data))
            assert tile.width == 128 and LONGEST_EDGE - 4 <= tile.height <= LONGEST_EDGE
            assert tile.getpixel((60, 1500)) == colour
            assert f"tile {page} of 10" in note and ("page=" in note) == (page == 1)
        with pytest.raises(NoSuchPage):
            paint(tmp_path / name, 11)


@pytest.mark.skipif(not shutil.which("tesseract"), reason="tesseract is not installed")
async def test_ocr_reads_each_line_of_a_very_tall_picture_once(read):
    picture, saved = Image.new("L", (300, 34_000), "white"), io.BytesIO()
    tops = [10, *range(7500, 8100, 45), 33_900]
    for top in tops:
        ImageDraw.Draw(picture).text((10, top), f"Order {top}", font_size=28)
    picture.save(saved, "PNG")
    parts = await read(saved.getvalue(), ocr=True)
    assert " ".join(parts["file"].text.split()) == " ".join(f"Order {top}" for top in tops)


@pytest.mark.parametrize("password", [" zwölf  Äpfel ", "0042"])
async def test_a_password_opens_archives_and_what_is_locked_inside_them(read, password):
    files = {
        "aes": aes_zip_of({"a": "The pump leaks."}, password.encode()),
        "old": zip_crypto_of(b"The pump leaks.", password.encode()),
        "windows": zip_crypto_of(b"The pump leaks.", password.encode("cp850")),
    }
    if not password.isdigit():  # which takes a second
        files["nested"] = aes_zip_of({"a": locked_office(docx_of("The pump leaks."), password)}, password.encode())
    for tried, says in ((password, None), (None, "Pass it as `password`"), ("wrong", "does not open")):
        parts = await read(zip_of(files), password=tried)
        for part in (parts[f"{name}/a"] for name in files):
            assert (says in part.notes[0] and not part.text) if says else part.text.strip() == "The pump leaks."


async def test_excels_own_password_is_not_asked_for(read, tmp_path):
    parts = await read(locked_office(xlsx_of(Faults=[["The pump leaks."]]), "VelvetSweatshop"))
    assert parts["file"].kind == "xlsx" and "The pump leaks." in parts["file"].text
    assert not list(tmp_path.rglob("*opened"))


def test_a_locked_page_is_painted_and_an_open_one_ignores_the_password(tmp_path):
    for data in (locked_pdf_of("Leak", "zwölf Äpfel"), locked_pdf_of("Leak", ""), pdf_of("Leak")):
        (tmp_path / "file").write_bytes(data)
        picture, _, _ = paint_page(tmp_path / "file", 1, "zwölf Äpfel")
        assert Image.open(io.BytesIO(picture)).convert("L").getextrema() == (0, 255)


def test_a_marker_repeats_no_password_of_a_call_within_a_call():
    rest = Continuation("read_withheld", {"name": "getAttachment", "arguments": {"Password": "0042", "issueId": 1}})
    assert marker("some", rest) == (
        "[truncated: showing some; pass the password again; "
        'next: read_withheld({"name":"getAttachment","arguments":{"issueId":1}})]'
    )
