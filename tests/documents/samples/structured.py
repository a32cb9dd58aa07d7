"""Notebooks, HAR files and draw.io diagrams, as their programs write them."""

import base64
import io
import json
import zlib
from urllib.parse import quote
from xml.sax.saxutils import quoteattr

from PIL import Image, PngImagePlugin


def b64(data):
    return base64.b64encode(data).decode()


def png_with(**texts):
    chunks = PngImagePlugin.PngInfo()
    compressed = texts.pop("compressed", False)
    for keyword, text in texts.items():
        chunks.add_text(keyword, text, zip=compressed)
    saved = io.BytesIO()
    Image.new("RGB", (8, 8), "red").save(saved, "PNG", pnginfo=chunks)
    return saved.getvalue()


def code(source, *outputs, count=None):
    return {"cell_type": "code", "execution_count": count, "metadata": {}, "outputs": outputs, "source": source}


def shown(data):
    return {"output_type": "display_data", "data": data, "metadata": {}}


def notebook_of(*cells):
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}, indent=1).encode()


def pairs(values):
    return [{"name": name, "value": value} for name, value in values.items()]


def request(url, status=200, *, sent=None, received=None, post=None, content=None, **response):
    return {
        "startedDateTime": "2024-05-06T07:08:09.123Z",
        "time": 12.4,
        "request": {"method": "POST" if post else "GET", "url": url, "headers": pairs(sent or {}), "postData": post},
        "response": {"status": status, "headers": pairs(received or {}), "content": content, **response},
    }


def har_of(*entries, indent=None):
    log = {"version": "1.2", "creator": {"name": "Browser", "version": "1"}, "entries": entries}
    return json.dumps({"log": log}, indent=indent).encode()


def cell(id, value="", parent="1", inside="", **attributes):
    kind = {"edge": "1"} if {"source", "target"} & attributes.keys() else {"vertex": "1"}
    given = {"id": id, "value": value, "parent": parent, **kind, **attributes}
    return f"<mxCell {' '.join(f'{name}={quoteattr(text)}' for name, text in given.items())}>{inside}</mxCell>"


def model_of(*cells):
    return f'<mxGraphModel><root><mxCell id="0"/><mxCell id="1" parent="0"/>{"".join(cells)}</root></mxGraphModel>'


def packed(model):
    return b64(zlib.compress(quote(model).encode(), wbits=-15))


def drawio_of(**pages):
    return (
        "<mxfile>" + "".join(f'<diagram name="{name}">{page}</diagram>' for name, page in pages.items()) + "</mxfile>"
    )
