"""Notebooks, HAR files and draw.io diagrams through the real worker."""

import json
import random
import re
from urllib.parse import quote
from xml.sax.saxutils import quoteattr

from forgehand.documents.formats.structured.masking import Masker
from tests.documents.samples.structured import (
    b64,
    cell,
    code,
    drawio_of,
    har_of,
    model_of,
    notebook_of,
    packed,
    pairs,
    png_with,
    request,
    shown,
)
from tests.support.documents import zip_of

PLOT = png_with()
MODEL = model_of(cell("a", "Größe"), cell("b", "B"), cell("e", "calls", source="a", target="b"))
DRAWN = "- Größe\n- B\n\nGröße -> B: calls\n"


def stream(text):
    return {"output_type": "stream", "name": "stdout", "text": text}


async def test_a_notebook_is_its_cells_and_outputs(read):
    error = {
        "output_type": "error",
        "ename": "KeyError",
        "evalue": "'x'",
        "traceback": ["\x1b[0;31mKeyError\x1b[0m: 'x'"],
    }
    attached = {"a.png": {"image/png": b64(PLOT)}}
    data = notebook_of(
        {"cell_type": "markdown", "source": ["# Title\n", "![](attachment:a.png)"], "attachments": attached},
        code("run()", stream(["10%\r", "50"]), stream("%\r100%\ndone\n"), error, count=7),
        code("df", shown({"text/html": ["<style>p{}</style><table><tr><th>a<th>b<tr><td>1<td>2</table>"]})),
        code("plot()", shown({"image/png": b64(PLOT) + "\n", "text/plain": ["<Figure size 8x8>"]})),
        code("w", shown({"application/vnd.jupyter.widget-view+json": {}, "text/plain": "Slider()"})),
        {"cell_type": "markdown", "source": f"![x](data:image/png;base64,{b64(PLOT)})"},
        code("j", shown({"application/json": {"a": None}}), shown({"image/svg+xml": ["<svg>", "</svg>"]})),
    )
    parts = await read(data)
    assert parts["file"].kind == "ipynb"
    assert parts["file"].text.split("\n\n") == [
        "[cell 1, markdown]\n# Title\n![](attachment:a.png)\nattachment:a.png is [image: cell-1-image-1.png]",
        "[cell 2, code, In [7]]\nrun()\n[stdout]\n100%\ndone\n[error]\nKeyError: 'x'",
        "[cell 3, code]\ndf\n[output]\n| a | b |\n| --- | --- |\n| 1 | 2 |",
        "[cell 4, code]\nplot()\n[output]\n[image: cell-4-image-1.png]",
        "[cell 5, code]\nw\n[output]\n[not shown: application/vnd.jupyter.widget-view+json]\nSlider()",
        "[cell 6, markdown]\n![x](cell-6-image-1.png)",
        '[cell 7, code]\nj\n[output]\n{"a": null}\n[output]\n[image: cell-7-image-1.svg]',
        "",
    ]
    assert parts["file"].marks["cell 3"] == "[cell 3, code]" and "widgets" in parts["file"].notes[0]
    pictures = {name: part.size for name, part in parts.items() if part.kind == "image"}
    assert pictures == {f"cell-{number}-image-1.png": len(PLOT) for number in (1, 4, 6)}
    assert parts["cell-7-image-1.svg"].text == "<svg></svg>" and parts["source"].text == data.decode()


async def test_too_many_plots_cost_no_cell(extract):
    parts = await extract(notebook_of(*[code("plot()", shown({"image/png": b64(PLOT)}))] * 9), entries=3)
    assert "[cell 9, code]" in parts["file"].text and "--extract-entries" in parts["file"].notes[0]


async def test_a_har_is_a_row_for_each_request_and_its_bodies_are_decoded(read):
    latin = {"mimeType": "text/plain; charset=cp1252", "size": 5, "encoding": "base64", "text": b64(b"Gr\xf6\xdfe")}
    form = {"mimeType": "application/x-www-form-urlencoded", "text": "city=K%C3%B6ln+Nord"}
    data = har_of(
        request("https://shop.test/a|b", content=latin),
        request("https://shop.test/b", 500, post=form, content={"mimeType": "text/json", "text": json.dumps("é😀")}),
        request("https://shop.test/" + "c" * 300, 0, _error="net::ERR_FAILED"),
        request("https://shop.test/d", content={"encoding": "base64", "text": b64(PLOT)}),
        request("https://shop.test/e", content={"text": "half \ud83d"}),
    )
    parts = await read(b"\xef\xbb\xbf" + data)
    rows, details = parts["file"].marks, parts["details"].text
    assert parts["file"].kind == "har" and "Failed: 2 (request 2, 3)" in parts["file"].text
    assert rows["request 1"] == r"| 1 | 07:08:09.123 | GET | 200 | https://shop.test/a\|b | text/plain | 5 | 12 |  |"
    assert rows["request 3"].endswith("c… |  |  | 12 | net::ERR_FAILED |")
    for text in ("Größe", "city=Köln Nord", '"é😀"', "c" * 300, f"[{len(PLOT)} bytes that are not text]", "half ?"):
        assert text in details
    assert parts["details"].marks["request 2"] == "[request 2] POST https://shop.test/b"


async def test_thousands_of_requests_take_two_entries(extract):
    entries = [request(f"https://shop.test/{number}", content={"text": f"body {number}"}) for number in range(2000)]
    parts = await extract(har_of(*entries), entries=2)
    assert not any(part.incomplete for part in parts.values())
    assert len(parts["file"].marks) == 2000 and "body 1999" in parts["details"].text


def traffic_with_secrets(indent=None):
    secrets = (f"zq{number}{'x' * 16}" for number in range(99))
    session = next(secrets)
    sent = {"cookie": f"a={session}; b=zq", "Authorization": f"Bearer {next(secrets)}", "X-Api-Key": "zq/+="}
    received = {"Set-Cookie": f'c="{next(secrets)}"; Expires=Wed, 21 Oct 2026; HttpOnly\nd=zq1, e=zq2'}
    first = request(f"https://me:zq@shop.test/{session}?access_token=zq3&page=2", sent=sent, received=received)
    first["request"] |= {"cookies": [{"value": "zq", "name": "b"}], "queryString": pairs({"access_token": "zq3"})}
    form = {"text": "password=zq4&user%5Bpassword%5D=zq5&next=/a?token=zq", "params": pairs({"password": "zq4"})}
    answer = {"text": json.dumps({"id_token": 'zq"zq', "user": "ann"})}
    multipart = {"text": '--b\r\nContent-Disposition: form-data; name="password"\r\n\r\nzq6 zq\r\n--b--'}
    second = request(f"https://shop.test/?key={next(secrets)}", sent=sent, post=form, content=answer)
    return har_of(first, second, request("https://shop.test/", post=multipart), indent=indent)


async def test_no_part_of_a_har_holds_a_credential(read):
    data = traffic_with_secrets()
    parts = await read(zip_of({"whole": data, "cut": data[:-9]}))
    for name in ("whole", "whole/details", "whole/source", "cut"):
        assert "page=2" in parts[name].text and "masked" in " ".join(parts[name].notes)
        assert not re.findall(".{0,40}zq", parts[name].text)
    details = parts["whole/details"].text
    assert details.count("cookie: a=[masked 1]; b=[masked 2]\nAuthorization: Bearer [masked 3]") == 2
    assert "; Expires=Wed, 21 Oct 2026; HttpOnly" in details and '"user": "ann"' in details
    assert len(json.loads(parts["whole/source"].text)["log"]["entries"]) == 3


def test_a_har_that_is_cut_anywhere_shows_no_header_s_secret():
    sent = {"Cookie": "a=zq; b=zq", "Authorization": "Basic zq=="}
    for indent in (None, 2):
        text = har_of(request("https://shop.test/?token=zq", sent=sent), indent=indent).decode()
        assert not [end for end in range(len(text)) if "zq" in Masker().source(text[:end])]


async def test_a_diagram_reads_the_same_however_it_is_stored(read):
    plain, compressed = drawio_of(One=MODEL), drawio_of(One=packed(MODEL))
    files = {
        "plain": f'<?xml version="1.0"?>\n{plain}',
        "compressed": compressed,
        "svg": f'<!-- a -->\n<!DOCTYPE svg>\n<svg xmlns="http://www.w3.org/2000/svg" content={quoteattr(compressed)}/>',
        "png": png_with(mxfile=quote(plain)),
        "old png": png_with(mxGraphModel=quote(compressed), compressed=True),
    }
    parts = await read(zip_of(files | {"bare": MODEL, "two": drawio_of(Empty="", Two=MODEL)}))
    for name in files:
        assert parts[name].text == f"[page 1] One\n{DRAWN}\n"
        assert parts[name].kind == ("image" if "png" in name else "drawio")
    assert DRAWN in parts["bare"].text and parts["two"].marks["page 2"] == "[page 2] Two"
    assert parts["compressed/source"].text == compressed


async def test_a_diagram_keeps_containers_directions_and_which_shape_is_meant(read):
    model = model_of(
        cell("e1", "", source="a", target="b", style="startArrow=classic;endArrow=none"),
        cell("l", "reads", parent="e1"),
        cell("lane", "Shop", style="swimlane"),
        cell("b", "DB", parent="lane", inside='<mxGeometry y="90"/>'),
        cell("a", "<b>Web</b><br>a &amp; b", parent="lane", style="html=1", inside='<mxGeometry y="10"/>'),
        cell("c", "DB"),
        cell("f", style="shape=mxgraph.aws4.lambda"),
        '<object id="o" label="%n% &lt;T&gt;" n="List" placeholders="1" link="https://a.test">',
        '<mxCell parent="1"/></object>',
        cell("t", "Orders", style="shape=table"),
        cell("r", parent="t", style="shape=tableRow"),
        cell("r1", "PK", parent="r"),
        cell("r2", "id", parent="r"),
        cell("x", "Loop", parent="x"),
        cell("e2", source="c", target="f", style="endArrow=none"),
        cell("e3", source="r", target="o", style="startArrow=ERone;endArrow=ERmany"),
        cell("e4", "out", source="c"),
    )
    assert (await read(model.encode()))["file"].text.strip().split("\n") == [
        "[page 1]",
        "- Shop",
        "  - Web<br>a & b",
        "  - DB",
        "- DB #2",
        "- [aws4.lambda]",
        "- List <T> (link: https://a.test)",
        "- Orders",
        "  - PK | id",
        "- Loop",
        "",
        "DB -> Web<br>a & b: reads",
        "DB #2 -- [aws4.lambda]",
        "PK | id <-> List <T> (ends: ERone, ERmany)",
        "DB #2 -> [loose end]: out",
    ]


async def test_no_label_is_lost_whatever_its_parent_is(read):
    chance = random.Random(1)
    pages = {}
    for page in range(40):
        ids = [str(number) for number in range(2, 14)]
        kinds = [{}, {}, {"style": "shape=tableRow"}, {"source": chance.choice(ids)}]
        cells = [cell(id, f"L{page}-{id}.", chance.choice(["1", "gone", *ids]), **chance.choice(kinds)) for id in ids]
        pages[f"p{page}"] = model_of(*cells)
    diagram = drawio_of(**pages)
    text = (await read(diagram.encode()))["file"].text
    assert set(re.findall(r"L\d+-\d+\.", text)) == set(re.findall(r"L\d+-\d+\.", diagram))


async def test_the_pages_of_a_diagram_inflate_only_to_the_limit(extract):
    page = packed(model_of(cell("a", "a" * 600_000)))
    diagram = drawio_of(One=page, Two=page)
    whole = (await extract(diagram.encode(), unpacked_mb=1))["file"]
    assert whole.text == diagram and "--extract-unpacked-mb" in whole.notes[0]


async def test_what_is_damaged_or_only_similar_is_the_text_it_is(read):
    files = {
        "cut notebook": notebook_of(code("a"))[:-9].decode(),
        "biology": '{"cells": [{"cell_type": "neuron"}]}',
        "old notebook": '{"metadata": {}, "nbformat": 3, "worksheets": []}',
        "deep": '{"cells": [{"cell_type": ' + "[" * 100_000,
        "cut har": har_of(request("https://shop.test/"))[:-9].decode(),
        "journal": '{"log": {"entries": [{"token": "word"}]}}',
        "empty journal": '{"log": {"entries": []}}',
        "cut diagram": drawio_of(One=MODEL)[:-9],
        "bad page": drawio_of(One="not deflated"),
        "no page": "<mxfile><other>words</other></mxfile>",
        "svg": '<svg xmlns="http://www.w3.org/2000/svg"><text>words</text></svg>',
    }
    parts = await read(zip_of(files | {"png": png_with(mxfile="%3Cmxfile")}))
    assert {name: (parts[name].kind, parts[name].text) for name in files} == {
        name: ("text", text) for name, text in files.items()
    }
    assert "resembles a Jupyter notebook" in parts["cut notebook"].notes[0] and not parts["svg"].notes
    assert parts["png"].kind == "image" and "left out" in parts["png"].notes[0]


async def test_heic_is_named_with_what_to_ask_for(read):
    whole = (await read(b"\0\0\0\x18ftypmif1\0\0\0\0mif1heix" + bytes(99)))["file"]
    assert whole.kind == "heic" and "HEIC" in whole.notes[0] and "JPEG" in whole.notes[0]
