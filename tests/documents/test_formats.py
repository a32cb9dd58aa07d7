"""Each format of document, built here and read by the real worker under a name that says nothing."""

import io
import shutil
import struct
from email.message import EmailMessage

import pytest
from PIL import Image, ImageDraw

from forgehand.documents.formats.interface import DELETIONS
from forgehand.documents.formats.markdown import unescaped
from tests.documents.samples.formats import (
    compound_file_of,
    doc_of,
    edited,
    msg_storage,
    opendocument_of,
    pdf_of_objects,
    ppt_of,
    xls_of,
)
from tests.support.documents import PNG, docx_of, pdf_of, pptx_of, xlsx_of, zip_of

TYPED = r"max_size [a] <b> 2*3 \\host\_share\*.log C:\new #1 a-b."


def picture_of(*texts, kind="PNG", mode="RGB", paper="white"):
    pages = [Image.new(mode, (700, 200), paper) for _ in texts]
    for page, text in zip(pages, texts, strict=True):
        ImageDraw.Draw(page).text((40, 60), text, fill="black", font_size=48)
    saved = io.BytesIO()
    pages[0].save(saved, kind, save_all=len(pages) > 1, append_images=pages[1:])
    return saved.getvalue()


async def test_pdf_comments_fields_links_and_files(read):
    box = "/Type/Annot/Rect[9 9 99 99]"
    parts = await read(
        pdf_of_objects(
            "<</Type/Catalog/Pages 2 0 R/AcroForm<</Fields[4 0 R]>>/Names<</EmbeddedFiles<</Names[(a) 5 0 R]>>>>>>",
            "<</Type/Pages/Kids[3 0 R]/Count 1>>",
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Annots[4 0 R"
            f"<<{box}/Subtype/Text/T(qa)/Contents(Too low)>>"
            f"<<{box}/Subtype/Link/A<</S/URI/URI(https://example.org/spec)>>>><<{box}/Subtype/Link/Dest[3 0 R/Fit]>>"
            f"<<{box}/Subtype/FileAttachment/FS<</Type/Filespec/F(pinned.txt)/EF<</F 6 0 R>>>>>>]>>",
            f"<<{box}/Subtype/Widget/FT/Tx/T(Amount)/V(42 EUR)/P 3 0 R>>",
            "<</Type/Filespec/F(data.csv)/EF<</F 6 0 R>>>>",
            "<</Length 3>>\nstream\na,b\nendstream",
        )
    )
    lines = ["[page 1]", "Field Amount: 42 EUR", "Comment (qa): Too low", "Link: https://example.org/spec"]
    assert parts["file"].text.strip().split("\n") == lines
    assert parts["data.csv"].text == parts["pinned.txt"].text == "a,b"


async def test_a_scan_or_an_image_names_the_options(read, monkeypatch):
    files = zip_of({"scan": picture_of("Invoice", kind="PDF"), "image": PNG, "typed": pdf_of("Short")})
    monkeypatch.setenv("PATH", "")
    parts = await read(files)
    assert all(words in parts["scan"].notes[0] for words in ("page 1", "`tesseract`", "`page`"))
    assert "`ocr`" in parts["image"].notes[0] and not parts["typed"].notes
    parts = await read(files, ocr=True)
    assert all("`tesseract` program, which is not installed" in parts[name].notes[0] for name in ("scan", "image"))


@pytest.mark.skipif(not shutil.which("tesseract"), reason="tesseract is not installed")
async def test_ocr(read):
    files = {
        "scan": picture_of("Invoice", kind="PDF"),
        "clear": picture_of("Timeout", mode="RGBA", paper=(0, 0, 0, 0)),
        "fax": picture_of("First", "Second", kind="TIFF"),
        "report": edited(docx_of("See below"), add={"word/media/image1.png": picture_of("Denied")}),
    }
    unasked = (await read(files["scan"]))["file"]
    assert unasked.text.strip() == "[page 1, by OCR]\nInvoice" and "OCR" in unasked.notes[0]
    parts = await read(zip_of(files), ocr=True)
    assert (parts["clear"].text, parts["report/image1.png"].text) == ("Timeout", "Denied")
    assert "[page 2]\nSecond" in parts["fax"].text and list(parts["fax"].marks) == ["page 1", "page 2"]


async def test_docx_text_boxes_changes_and_embedded_files(read):
    box = "<w:txbxContent><w:p><w:r><w:t>alpha</w:t></w:r></w:p></w:txbxContent>"
    paragraph = (
        '<w:p xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006" '
        'xmlns:wp="http://schemas.openxmlformats.org/drawingml/2006/wordprocessingDrawing" '
        'xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main" xmlns:v="urn:schemas-microsoft-com:vml" '
        'xmlns:wps="http://schemas.microsoft.com/office/word/2010/wordprocessingShape">'
        '<w:r><mc:AlternateContent><mc:Choice Requires="wps"><w:drawing><wp:anchor><a:graphic><a:graphicData>'
        f"<wps:wsp><wps:txbx>{box}</wps:txbx></wps:wsp></a:graphicData></a:graphic></wp:anchor></w:drawing></mc:Choice>"
        f"<mc:Fallback><w:pict><v:shape><v:textbox>{box}</v:textbox></v:shape></w:pict></mc:Fallback>"
        "</mc:AlternateContent></w:r><w:del><w:r><w:delText>withdrawn</w:delText></w:r></w:del>"
        "<w:ins><w:r><w:t>added</w:t></w:r></w:ins></w:p>"
    )
    packaged = b"\0\0\0\0\2\0run.log\0C:\\run.log\0\0\0\3\0\2\0\0\0t\0" + struct.pack("<I", 4) + b"oops\0\0"
    inside = {
        "word/embeddings/costs.xlsx": xlsx_of(Costs=[["Rent"]]),
        "word/embeddings/object.bin": compound_file_of({"\x01Ole10Native": packaged}),
        "word/media/image1.png": PNG,
    }
    parts = await read(edited(docx_of("Body"), ("word/document.xml", "</w:body>", f"{paragraph}</w:body>"), add=inside))
    assert sorted(parts["file"].text.split()) == ["Body", "added", "alpha"]
    assert parts["file"].notes == [DELETIONS, "Pictures left out: 1. Set `ocr` to get each as a part."]
    assert "Rent" in parts["costs.xlsx"].text and parts["object.bin/run.log"].text == "oops"


async def test_docx_numbers_are_those_that_word_shows(read):
    level = '<w:lvl w:ilvl="{}"><w:start w:val="1"/><w:numFmt w:val="{}"/><w:lvlText w:val="{}"/></w:lvl>'.format
    member = '<w:numPr><w:ilvl w:val="{}"/><w:numId w:val="{}"/></w:numPr>'.format
    space = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    rules = {
        "word/numbering.xml": f'<w:numbering {space}><w:abstractNum w:abstractNumId="0">'
        f"{level(0, 'upperRoman', '%1.')}{level(1, 'lowerLetter', '%1.%2)')}</w:abstractNum>"
        '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num><w:num w:numId="2"><w:abstractNumId w:val="0"/>'
        '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="9"/></w:lvlOverride></w:num></w:numbering>',
        "word/styles.xml": f'<w:styles {space}><w:style w:styleId="Clause"><w:pPr>{member(0, 1)}</w:pPr></w:style>'
        "</w:styles>",
    }
    clause = '<w:pStyle w:val="Clause"/>'
    items = (clause, member(1, 1), member(1, 1), clause, member(1, 1), member(0, 2), member(0, 2))
    body = "".join(f"<w:p><w:pPr>{item}</w:pPr><w:r><w:t>x</w:t></w:r></w:p>" for item in items)
    parts = await read(edited(docx_of(), ("word/document.xml", "<w:body>", f"<w:body>{body}"), add=rules))
    assert parts["file"].text.split()[::2] == ["I.", "I.a)", "I.b)", "II.", "II.a)", "IX.", "X."]


async def test_punctuation_stays_as_it_was_typed(read):
    in_xml = TYPED.replace("<", "&lt;")
    files = {
        "docx": docx_of(in_xml),
        "xlsx": xlsx_of(Paths=[[TYPED]]),
        "pptx": pptx_of((TYPED, "x")),
        "pptx body": pptx_of(("x", TYPED)),
        "doc": doc_of(f"{TYPED}\r"),
        "ppt": ppt_of(TYPED),
        "odt": opendocument_of("text", f"<text:p>{in_xml}</text:p>"),
        "rtf": "{\\rtf1 " + TYPED.replace("\\", "\\\\") + "}",
        "html": f"<html>{in_xml}",
    }
    parts = await read(zip_of(files))
    assert {name: parts[name].text for name in files if TYPED not in parts[name].text} == {}
    assert list(parts["pptx"].marks) == ["slide 1"]


async def test_footers_of_sheets_and_slides(read):
    printed = '<headerFooter><oddFooter>&amp;L&amp;"Arial,Bold"R&amp;&amp;D only&amp;R&amp;P</oddFooter></headerFooter>'
    shape = (
        '<p:sp><p:nvSpPr><p:cNvPr id="9" name="f"/><p:cNvSpPr/><p:nvPr><p:ph type="ftr"/></p:nvPr></p:nvSpPr>'
        "<p:txBody><a:p><a:r><a:t>Draft 7</a:t></a:r></a:p></p:txBody></p:sp>"
    )
    files = {
        "xlsx": edited(xlsx_of(A=[[1]]), ("xl/worksheets/sheet1.xml", "</worksheet>", f"{printed}</worksheet>")),
        "pptx": edited(pptx_of(("Goals", "x")), ("ppt/slides/slide1.xml", "</p:spTree>", f"{shape}</p:spTree>")),
    }
    parts = await read(zip_of(files))
    assert parts["xlsx"].text.count("R&D only") == parts["pptx"].text.count("Draft 7") == 1


async def test_office_97(read):
    parts = await read(
        zip_of({"doc": doc_of("The café is open.\r"), "xls": xls_of("Costs", 13.0), "ppt": ppt_of("Goals", "Risks")})
    )
    assert [parts[kind].kind for kind in ("doc", "xls", "ppt")] == ["doc", "xls", "ppt"]
    assert parts["doc"].text.strip() == "The café is open."
    assert "| 13 |" in parts["xls"].text and parts["xls"].marks == {"sheet Costs": "## Costs"}
    assert list(parts["ppt"].marks) == ["slide 1", "slide 2"] and "Risks" in parts["ppt"].text.split("Slide 2")[1]


async def test_opendocument(read):
    text = opendocument_of(
        "text",
        "<text:tracked-changes><text:deletion><text:p>withdrawn</text:p></text:deletion></text:tracked-changes>"
        '<text:h text:outline-level="2">Scope</text:h><text:p>One<text:s/>two<text:note><text:note-body>'
        "<text:p>Aside</text:p></text:note-body></text:note><office:annotation><text:p>Why?</text:p>"
        '</office:annotation></text:p><text:list text:style-name="L"><text:list-item><text:p>Step</text:p>'
        "<text:list><text:list-item><text:p>Detail</text:p></text:list-item></text:list></text:list-item></text:list>",
        master="<style:footer><text:p>Draft</text:p></style:footer>",
        styles='<text:list-style style:name="L"><text:list-level-style-number text:level="1" style:num-format="a" '
        'style:num-suffix=")"/></text:list-style>',
    )
    sheet = opendocument_of(
        "spreadsheet",
        '<table:table table:name="Costs"><table:table-row><table:table-cell table:number-columns-repeated="2"/>'
        '<table:table-cell office:value="0.025"><text:p>2.50%</text:p></table:table-cell></table:table-row>'
        '<table:table-row table:number-rows-repeated="1048575">'
        '<table:table-cell table:number-columns-repeated="16384"/>'
        "</table:table-row></table:table>",
    )
    box = "<draw:frame><draw:text-box><text:p>{}</text:p></draw:text-box></draw:frame>".format
    slides = opendocument_of(
        "presentation",
        f"<draw:page/><draw:page>{box('Goals')}<presentation:notes>{box('Slowly')}</presentation:notes></draw:page>",
    )
    parts = await read(zip_of({"odt": text, "ods": sheet, "odp": slides}))
    assert parts["odt"].text.split("\n\n") == [
        "## Scope",
        "One two [Note: Aside] [Comment: Why?]",
        "a) Step\n  - Detail",
        "[headers and footers]\nDraft",
    ]
    assert "|  |  | 2.50% |" in parts["ods"].text and parts["ods"].marks == {"sheet Costs": "## Costs"}
    assert parts["odp"].text == "## Slide 1\n\n## Slide 2\n\nGoals\n\nNotes: Slowly\n\n"
    assert list(parts["odp"].marks) == ["slide 1", "slide 2"]


async def test_rtf(read):
    data = rb"{\rtf1\ansi\ansicpg1252{\footer\pard Draft\par}\pard Caf\'e9{\*\annotation Why?}{\deleted gone}\par}"
    whole = (await read(data))["file"]
    assert (whole.kind, whole.text) == ("rtf", "Café\n\nComment: Why?\n\n[headers and footers]\nDraft")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "cp1252"])
async def test_html(read, encoding):
    page = (
        '<!DOCTYPE html><meta charset="windows-1252"><style>p{}</style><script>if (a<b) run()</script><h2>Café</h2>'
        '<p>See <a href="https://example.org/">the\n spec</a>.<ol><li><a href="/a">One</a><li><p>Two</ol>'
        "<pre>a\n  b</pre><table><tr><td><table><tr><th>Item<th>Cost<tr><td>a|b<td>3<br>4</table></table>"
    )
    assert (await read(page.encode(encoding)))["file"].text.split("\n\n") == [
        "## Café",
        "See [the spec](https://example.org/).\n1. [One](/a)\n2. Two",
        "a\n  b",
        "| Item | Cost |\n| --- | --- |\n| a\\|b | 3<br>4 |",
    ]


async def test_eml(read):
    message, earlier = EmailMessage(), EmailMessage()
    for mail, subject in ((message, "Größe"), (earlier, "Earlier")):
        mail["From"], mail["To"], mail["Subject"] = "a@example.org", "b@example.org", subject
        mail.set_content(f"About {subject}", charset="latin-1")
    message.add_alternative("<h1>About Größe</h1>", subtype="html")
    message.add_attachment(pdf_of("Alpha"), "application", "pdf", filename="Maße.pdf")
    message.add_attachment(earlier)
    parts = await read(bytes(message))
    assert parts["file"].text == (
        "From: a@example.org\nTo: b@example.org\nSubject: Größe\n"
        "Attachments: Maße.pdf, attachment.eml\n\n# About Größe\n"
    )
    assert "Alpha" in parts["Maße.pdf"].text and parts["attachment.eml"].text.endswith("\nAbout Earlier\n")


async def test_msg(read):
    earlier = {"__substg1.0_3701000D": msg_storage(24, {0x37: "Earlier", 0x1000: "Old news"})}
    message = msg_storage(32, {0x37: "Größe", 0xC1A: "Support", 0xC1F: "a@example.org", 0x1013: "<h1>Hello</h1>"}) | {
        "__recip_version1.0_#00000000": msg_storage(8, {0x39FE: "b@example.org"}),
        "__attach_version1.0_#00000000": msg_storage(8, {0x3707: "run.log", 0x3701: b"oops"}),
        "__attach_version1.0_#00000001": msg_storage(8, {0x3001: "Earlier"}) | earlier,
    }
    parts = await read(compound_file_of(message))
    assert parts["file"].text == (
        "From: Support <a@example.org>\nTo: <b@example.org>\nSubject: Größe\nAttachments: run.log\n\n# Hello\n"
        "\n[attached message]\nSubject: Earlier\n\nOld news\n"
    )
    assert parts["run.log"].text == "oops"


async def test_text_that_resembles_a_document_stays_text(read):
    files = {
        "readme": '<p align="center">Logo</p>\n\n# Title\n',
        "settings": "from: a\nto: b\n",
        "patch": "From 1a2b Mon Sep 17 00:00:00 2001\nFrom: a@example.org\nSubject: [PATCH]\nMIME-Version: 1.0\n",
    }
    parts = await read(zip_of(files))
    assert {name: parts[name].text for name in files} == files


async def test_a_password_or_damage_is_named(read):
    locked = {
        "docx": compound_file_of({"EncryptionInfo": b"x", "EncryptedPackage": b"x"}),
        "doc": doc_of("Secret\r", flags=0x100),
        "xls": xls_of("Secret", 1.0, locked=True),
        "odt": opendocument_of("text", "", manifest="<manifest><encryption-data/></manifest>"),
    }
    broken = {
        "cut doc": doc_of("Text\r")[:700],
        "cut rtf": rb"{\rtf1 Some te",
        "bad odt": opendocument_of("text", "<text:p>"),
        "bad docx": edited(docx_of("a"), add={"word/document.xml": "<w:document><w:body><w:p><w:r"}),
    }
    parts = await read(zip_of(locked | broken))
    assert [name for name in locked if "password" not in "".join(parts[name].notes)] == []
    assert [name for name in broken if "cut short" not in "".join(parts[name].notes)] == []


def test_backslashes_stay_where_the_library_escapes_nothing():
    literal = f"```\n{TYPED}\n```\n> **A1 (qa):** {TYPED}\n"
    assert unescaped(literal + r"a\_b") == literal + "a_b"
