"""What the paragraphs, runs and cells of a DOCX, PPTX or RTF carry, however the file spells it."""

import io
import random
import zipfile

import pytest

from forgehand.documents.formats.interface import DELETIONS
from tests.documents.samples.formats import edited
from tests.documents.samples.xml_variants import rewritten
from tests.support.documents import PNG, docx_of, zip_of

OPEN_XML = "http://schemas.openxmlformats.org"
STANDARD = {
    "w": "wordprocessingml/2006/main",
    "p": "presentationml/2006/main",
    "a": "drawingml/2006/main",
    "c": "drawingml/2006/chart",
    "dgm": "drawingml/2006/diagram",
    "pic": "drawingml/2006/picture",
    "wp": "drawingml/2006/wordprocessingDrawing",
    "m": "officeDocument/2006/math",
    "r": "officeDocument/2006/relationships",
}
SPACES = " ".join(f'xmlns:{prefix}="{OPEN_XML}/{path}"' for prefix, path in STANDARD.items())
SPACES += f' xmlns:mc="{OPEN_XML}/markup-compatibility/2006" xmlns:new="urn:a-later-version"'


def xml(root, content, attributes=""):
    return f"<{root} {SPACES} {attributes}>{content}</{root}>"


def links(**targets):
    """A link's id is its kind, which may be followed by digits."""
    content = "".join(
        f'<Relationship Id="{name}" Type="{OPEN_XML}/{STANDARD["r"]}/{name.rstrip("0123456789")}" Target="{target}"'
        + (' TargetMode="External"/>' if "://" in target else "/>")
        for name, target in targets.items()
    )
    return f'<Relationships xmlns="{OPEN_XML}/package/2006/relationships">{content}</Relationships>'


def setting(name, value):
    return f'<w:{name} w:val="{value}"/>'


def run(text, look=""):
    return f'<w:r><w:rPr>{look}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(content, look=""):
    return f"<w:p><w:pPr>{look}</w:pPr>{content if content.startswith('<') else run(content)}</w:p>"


def item(text, number, level=0, look=""):
    return paragraph(text, f"<w:numPr>{setting('ilvl', level)}{setting('numId', number)}</w:numPr>{look}")


def cell(content, look=""):
    return f"<w:tc><w:tcPr>{look}</w:tcPr>{content if content.startswith('<') else paragraph(content)}</w:tc>"


def table(*rows):
    return "<w:tbl>" + "".join(f"<w:tr>{row}</w:tr>" for row in rows) + "</w:tbl>"


def control(content):
    return f"<w:sdt><w:sdtPr>{setting('alias', 'unseen')}</w:sdtPr><w:sdtContent>{content}</w:sdtContent></w:sdt>"


def field(code, result=""):
    mark = '<w:r><w:fldChar w:fldCharType="{}"/></w:r>'.format
    code = code if code.startswith("<") else f"<w:r><w:instrText>{code}</w:instrText></w:r>"
    return mark("begin") + code + mark("separate") + result + mark("end")


def definition(number, *levels):
    rules = "".join(
        f'<w:lvl w:ilvl="{at}">{setting("start", 1)}{setting("numFmt", series)}{setting("lvlText", text)}'
        f'<w:rPr><w:rFonts w:ascii="{font}"/></w:rPr></w:lvl>'
        for at, (series, text, font) in enumerate(levels)
    )
    instance = f'<w:num w:numId="{number}">{setting("abstractNumId", number)}</w:num>'
    return f'<w:abstractNum w:abstractNumId="{number}">{rules}</w:abstractNum>{instance}'


def drawing(content):
    return f'<w:r><w:drawing><wp:inline><wp:docPr descr="The error"/>{content}</wp:inline></w:drawing></w:r>'


def typed(text, look=""):
    return f"<a:p>{look}<a:r><a:t>{text}</a:t></a:r></a:p>"


def points(name, cache, code, *values):
    stored = "".join(f'<c:pt idx="{at}"><c:v>{value}</c:v></c:pt>' for at, value in enumerate(values) if value)
    return f"<c:{name}><c:{cache}><c:formatCode>{code}</c:formatCode>{stored}</c:{cache}></c:{name}>"


CHART = xml(
    "c:chartSpace",
    f"<c:chart><c:title><c:tx><c:rich>{typed('Load')}</c:rich></c:tx></c:title><c:plotArea><c:barChart><c:ser>"
    f"<c:tx><c:v>CPU</c:v></c:tx>{points('cat', 'numLit', 'd/m/yy', 45292, 45293)}"
    f"{points('val', 'numLit', '0%', None, '0.44000000000000004')}</c:ser></c:barChart></c:plotArea></c:chart>",
)
CHART_TEXT = "[Chart: Load]\n\n|  | CPU |\n| --- | --- |\n| 2024-01-01 |  |\n| 2024-01-02 | 44% |"
SMART_ART = xml(
    "dgm:dataModel",
    '<dgm:pt modelId="top" type="doc"/>'
    + "".join(f'<dgm:pt modelId="{name}"><dgm:t>{typed(name)}</dgm:t></dgm:pt>' for name in ("Ops", "Dev", "Lead"))
    + '<dgm:cxn srcId="Lead" destId="Ops" srcOrd="1"/><dgm:cxn srcId="Lead" destId="Dev" srcOrd="0"/>'
    '<dgm:cxn srcId="top" destId="Lead"/>',
)
WORD_PARTS = {
    "word/_rels/document.xml.rels": links(
        hyperlink="https://example.org/a",
        image="media/image1.png",
        chart="charts/chart1.xml",
        diagramData="/word/diagrams/data1.xml",
        header1="header1.xml",
        header2="header2.xml",
    ),
    "word/media/image1.png": PNG,
    "word/charts/chart1.xml": CHART,
    "word/diagrams/data1.xml": SMART_ART,
    "word/header1.xml": xml("w:hdr", paragraph("Draft")),
    "word/header2.xml": xml("w:hdr", paragraph("Switched off")),
    "word/comments.xml": xml("w:comments", f'<w:comment w:id="3" w:author="qa">{paragraph("Too low")}</w:comment>'),
    "word/styles.xml": xml(
        "w:styles",
        '<w:style w:styleId="Hint"><w:rPr><w:vanish/></w:rPr></w:style>'
        f'<w:style w:styleId="Aside">{setting("basedOn", "Hint")}</w:style>'
        f'<w:style w:styleId="berschrift2">{setting("name", "heading 2")}</w:style>',
    ),
    "word/numbering.xml": xml(
        "w:numbering",
        definition(1, ("bullet", "☒", ""), ("bullet", "\uf0a8", "Wingdings"), ("bullet", "\uf0b7", "Symbol"))
        + definition(2, ("decimal", "%1.", "")),
    ),
}
DELETED_MARK = "<w:rPr><w:del/></w:rPr>"
# Each kind of content, with its text
WORD = {
    "ticked bullets": (
        item("Backup", 1) + item("Deploy", 1, 1) + item("Soon", 1, 2),
        "- ☒ Backup\n  - ☐ Deploy\n    - Soon",
    ),
    "drop cap": (paragraph("O", '<w:framePr w:dropCap="drop"/>') + paragraph("nce more"), "Once more"),
    "heading": (paragraph("Scope", setting("pStyle", "berschrift2")), "## Scope"),
    "bold": (
        paragraph(run("Terms", "<w:b/>")) + paragraph(run("Due:", "<w:b/>") + run(" now")),
        "**Terms**\n\nDue: now",
    ),
    "capitals": (paragraph(run("max 5 µg", "<w:caps/>")), "MAX 5 µG"),
    "highlight": (paragraph(run("Pay ") + run("by May", setting("highlight", "yellow"))), "Pay ==by May=="),
    "breaks": (
        paragraph("<w:r><w:t>a</w:t><w:br/><w:t>b</w:t><w:tab/><w:t>c</w:t><w:noBreakHyphen/></w:r>"),
        "a\nb\tc-",
    ),
    "hidden by a style": (
        paragraph("unseen", setting("pStyle", "Aside"))
        + paragraph(
            run("unseen", setting("rStyle", "Aside")) + run("seen", setting("rStyle", "Hint") + setting("vanish", 0))
        ),
        "seen",
    ),
    "links": (
        paragraph(f'<w:hyperlink r:id="hyperlink" w:anchor="b">{run("one")}</w:hyperlink>')
        + paragraph(field(r'HYPERLINK \o "tip" "https://example.org/c"', run("two"))),
        "[one](https://example.org/a#b)\n\n[two](https://example.org/c)",
    ),
    "fields": (
        paragraph(field(field("REF a", run("unseen")), run("Dear ")) + field("MACROBUTTON No Name")),
        "Dear Name",
    ),
    "deleted paragraph mark": (
        item("Joined ", 2, look=DELETED_MARK) + item("up", 2) + item("Next", 2),
        "1. Joined up\n2. Next",
    ),
    "controls": (control(table(control(cell("a")) + cell(paragraph(control(run("☒")))))), "| a | ☒ |\n| --- | --- |"),
    "merged and nested cells": (
        table(
            cell("Item", setting("vMerge", "restart")) + cell("Count") + cell("Price"),
            cell("", "<w:vMerge/>") + cell(table(cell("a") + cell("1"), cell("b") + cell("2"))) + cell("5"),
            "<w:trPr><w:del/></w:trPr>" + cell("unseen"),
            cell("Sum", setting("gridSpan", 2)) + cell(paragraph("5") + paragraph("net")),
        ),
        "| Item | Count | Price |\n| --- | --- | --- |\n|  | a ¦ 1<br>b ¦ 2 | 5 |\n| Sum |  | 5<br>net |",
    ),
    "alternatives": (
        paragraph(
            '<w:r><mc:AlternateContent><mc:Choice Requires="new"><new:smile/></mc:Choice>'
            "<mc:Fallback><w:t>🙂</w:t></mc:Fallback></mc:AlternateContent></w:r>"
        ),
        "🙂",
    ),
    "picture": (
        paragraph(run("See ") + drawing('<pic:pic><a:blip r:embed="image"/></pic:pic>')),
        "See [image: The error (image1.png)]",
    ),
    "chart": (paragraph(drawing('<c:chart r:id="chart"/>')), CHART_TEXT),
    "SmartArt": (paragraph(drawing('<dgm:relIds r:dm="diagramData"/>')), "- Lead\n  - Dev\n  - Ops"),
    "equation": (
        paragraph(
            '<m:oMath><m:nary><m:naryPr><m:chr m:val="∑"/></m:naryPr><m:sub><m:r><m:t>i=1</m:t></m:r></m:sub>'
            "<m:e><m:d><m:e><m:r><m:t>5%</m:t></m:r></m:e></m:d></m:e></m:nary></m:oMath>"
        ),
        r"$\sum_{i=1} (5\%)$",
    ),
    "comment": (
        paragraph(
            f'{run("We pay ")}<w:commentRangeStart w:id="3"/>{run("10 EUR")}<w:commentRangeEnd w:id="3"/>'
            '<w:r><w:commentReference w:id="3"/></w:r>'
        ),
        'We pay 10 EUR\n\nComment (qa) on "10 EUR": Too low',
    ),
    "headers": (
        '<w:sectPr><w:headerReference w:type="default" r:id="header1"/>'
        '<w:headerReference w:type="first" r:id="header2"/></w:sectPr>',
        "[headers and footers]\nDraft",
    ),
}
BODY = "".join(content for content, _ in WORD.values())
DOCX = edited(docx_of(), add=WORD_PARTS | {"word/document.xml": xml("w:document", f"<w:body>{BODY}</w:body>")})


def shape(text, top=None, holder="", attributes=""):
    place = "" if top is None else f'<p:spPr><a:xfrm><a:off x="0" y="{top}000000"/></a:xfrm></p:spPr>'
    about = f"<p:nvSpPr><p:cNvPr {attributes}/><p:nvPr>{holder and f'<p:ph {holder}/>'}</p:nvPr></p:nvSpPr>"
    return f"<p:sp>{about}{place}<p:txBody>{text}</p:txBody></p:sp>"


def page(root, shapes, rest="", attributes=""):
    return xml(root, f"<p:cSld><p:spTree>{shapes}</p:spTree></p:cSld>{rest}", attributes)


def slide_cell(text, attributes=""):
    return f"<a:tc {attributes}><a:txBody>{typed(text)}</a:txBody></a:tc>"


NUMBERED = '<a:pPr lvl="1"><a:buAutoNum type="alphaLcParenR" startAt="2"/></a:pPr>'
PPTX = zip_of(
    {
        "[Content_Types].xml": "<Types/>",
        "ppt/presentation.xml": xml(
            "p:presentation", '<p:sldIdLst><p:sldId id="1" r:id="slide2"/><p:sldId id="2" r:id="slide1"/></p:sldIdLst>'
        ),
        "ppt/_rels/presentation.xml.rels": links(slide1="slides/slide1.xml", slide2="slides/slide2.xml"),
        "ppt/slides/slide2.xml": page(
            "p:sld",
            shape(typed("Ship"), 4, attributes='id="8"')
            + shape(typed("Plan") + typed("Ask", NUMBERED) + typed("Wait", NUMBERED), holder='idx="1"')
            + shape(typed("Test"), 1, attributes='id="7"')
            + shape(typed("unseen"), 1, attributes='hidden="1"')
            + shape(typed("Goals"), holder='type="title"')
            + '<p:cxnSp><a:stCxn id="7"/><a:endCxn id="8"/><a:tailEnd type="arrow"/></p:cxnSp>',
        ),
        "ppt/slides/_rels/slide2.xml.rels": links(slideLayout="../layout.xml", notesSlide="../notes.xml"),
        "ppt/notes.xml": page("p:notes", shape(typed("Slowly"), holder='type="body"')),
        "ppt/layout.xml": page("p:sldLayout", shape(typed("Click to add"), 2, 'idx="1"')),
        "ppt/_rels/layout.xml.rels": links(slideMaster="master.xml"),
        "ppt/master.xml": page(
            "p:sldMaster",
            shape(typed("Internal")),
            '<p:txStyles><p:bodyStyle><a:lvl1pPr><a:buChar char="•"/></a:lvl1pPr></p:bodyStyle></p:txStyles>',
        ),
        "ppt/slides/slide1.xml": page(
            "p:sld",
            "<p:graphicFrame><a:tbl><a:tr>"
            + slide_cell("Sum", 'gridSpan="2"')
            + slide_cell("unseen", 'hMerge="1"')
            + slide_cell("7")
            + '</a:tr></a:tbl></p:graphicFrame><p:graphicFrame><c:chart r:id="chart"/></p:graphicFrame>'
            '<p:pic><p:cNvPr descr="The error"/><p:blipFill><a:blip r:embed="image"/></p:blipFill></p:pic>',
            attributes='show="0"',
        ),
        "ppt/slides/_rels/slide1.xml.rels": links(chart="../charts/chart1.xml", image="../media/image1.png"),
        "ppt/charts/chart1.xml": CHART,
        "ppt/media/image1.png": PNG,
    }
)
PICTURES = "Pictures left out: 1. Set `ocr` to get each as a part."


async def test_a_docx_gives_what_word_shows(read):
    whole = (await read(DOCX))["file"]
    assert whole.text == "\n\n".join(text for _, text in WORD.values())
    assert whole.notes == [DELETIONS, PICTURES]


async def test_a_pptx_gives_what_its_slides_show(read):
    whole = (await read(PPTX))["file"]
    assert whole.text == (
        "## Slide 1: Goals\n\nTest\n\n- Plan\n  b) Ask\n  c) Wait\n\nShip\n\nTest → Ship\n\nNotes: Slowly\n\n"
        f"## Slide 2\n\n| Sum |  | 7 |\n| --- | --- | --- |\n\n{CHART_TEXT}\n\n[image: The error (image1.png)]\n\n"
        "[headers and footers]\nInternal"
    )
    assert whole.notes == ["Hidden in the show, but given here: slide 2.", PICTURES]


def strict(package):
    with zipfile.ZipFile(io.BytesIO(package)) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    for path in STANDARD.values():
        old, new = f"{OPEN_XML}/{path}", f"http://purl.oclc.org/ooxml/{path.replace('2006/', '')}"
        entries = {name: data.replace(old.encode(), new.encode()) for name, data in entries.items()}
    return zip_of(entries)


@pytest.mark.parametrize("data", [DOCX, PPTX], ids=["docx", "pptx"])
async def test_the_text_is_the_same_however_the_xml_is_written(read, data):
    variants = {
        f"seed {seed}": rewritten(strict(data) if seed % 2 else data, random.Random(seed)) for seed in range(20)
    }
    parts = await read(zip_of({"original": data} | variants))
    for name in variants:
        assert (parts[name].text, parts[name].notes) == (parts["original"].text, parts["original"].notes), name


async def test_a_long_docx_is_whole_and_a_cut_one_keeps_its_start(read):
    lines = [f"Line {number} {'word ' * 40}end" for number in range(3000)]
    long = docx_of(*lines)
    parts = await read(zip_of({"long": long, "cut": edited(long, ("word/document.xml", "Line 2999", "<"))}))
    assert parts["long"].text.split("\n\n") == lines
    assert parts["cut"].text.split("\n\n") == lines[:-1] and "damaged" in parts["cut"].notes[0]


async def test_markers_of_pictures_are_not_the_text_of_a_docx(read):
    body = f"<w:body>{paragraph(drawing('<pic:pic/>'))}</w:body>"
    parts = await read(edited(docx_of(), add={"word/document.xml": xml("w:document", body), "word/media/a.png": PNG}))
    assert parts["file"].text == "[image: The error]" and "a.png" in parts


RTF_HEADER = (
    r"{\rtf1\ansi\ansicpg1251{\fonttbl{\f0 Arial;}{\f1\fcharset128 Gothic;}{\f2\fcharset2 Wingdings;}}"
    r"{\colortbl;\red255\green255\blue0;\red255\green255\blue255;}{\stylesheet{\s1 heading 1;}}"
)
RTF = {
    "outlook": (
        r"\fromhtml1{\*\htmltag <table><tr><td>}Room\htmlrtf\par\htmlrtf0{\*\htmltag </td><td>}\'c4\'e0"
        r"\htmlrtf{\b unseen}\htmlrtf0{\*\mhtmltag <img alt=unseen>}{\*\htmltag </td></tr></table>}",
        "| Room | Да |\n| --- | --- |",
    ),
    "encodings": (r"\'c4{\f1\'93\'8c}\u8364\'88{\uc2\u26481\'93\'8c}\u-10179?\u-8638?\{\\", "Д東€東🙂{\\"),
    "heading": (r"\s1 Scope\par\pard Text", "# Scope\n\nText"),
    "drop cap": (r"\dropcapli3\dropcapt1 O\par\pard nce", "Once"),
    "looks": (r"{\caps pay} {\highlight1 now}{\highlight2  please}", "PAY ==now== please"),
    "lists": (r"{\listtext\f2\'fe\tab}\ls1 Backup\par{\listtext b)\tab}\ilvl1 Ask\par", "- ☑ Backup\n  b) Ask"),
    "link": (r'{\field{\*\fldinst HYPERLINK "https://example.org/"}{\fldrslt here}}', "[here](https://example.org/)"),
    "footnote": (r"Due{\super\chftn}{\footnote\pard\chftn  Soon} now", "Due[^1] now\n\n[^1]: Soon"),
    "text box": (r"See{\shp{\*\shpinst{\shptxt Box\par}}{\shprslt Box}}", "See\n\nBox"),
    "picture": (r"See {\*\shppict{\pict\pngblip\bin3 }{\}}{\nonshppict{\pict 00}} it", "See [image: image1.png] it"),
    "merged and nested cells": (
        r"\trowd\cellx1000\cellx2000\cellx3000\intbl Item\cell Count\cell Price\cell\row "
        r"\itap2 a\nestcell 1\nestcell{\*\nesttableprops\trowd\cellx400\cellx800\nestrow}{\nonesttables\par}"
        r"\itap1\cell 2\cell 5\cell\row\trowd\cellx2000\cellx3000 Sum\cell 5\par net\cell\row\pard End",
        "| Item | Count | Price |\n| --- | --- | --- |\n| a ¦ 1 | 2 | 5 |\n| Sum |  | 5<br>net |\n\nEnd",
    ),
}


async def test_an_rtf_gives_what_word_shows(read):
    parts = await read(zip_of({name: f"{RTF_HEADER}{content}}}" for name, (content, _) in RTF.items()}))
    assert {name: parts[name].text for name in RTF} == {name: text for name, (_, text) in RTF.items()}


async def test_an_equation_with_unclosed_tags_does_not_spoil_its_page(read):
    assert (await read(b"<html><p>Let <math><mi>x<mo>&lt;</mo></math> be"))["file"].text == "Let $x <$ be"
