"""OpenDocument texts, spreadsheets and presentations, packed or as one XML file."""

import re
import zipfile
from typing import IO

from forgehand.documents.formats import embedded
from forgehand.documents.formats.interface import Incomplete, Sink, Source
from forgehand.documents.formats.office import headers_and_footers
from forgehand.documents.formats.office.microsoft import PASSWORD

_MEDIA_TYPE = re.compile(rb"application/vnd\.oasis\.opendocument\.(text|spreadsheet|presentation|graphics)")
_FLAT = re.compile(rb'<office:document\s[^>]*office:mimetype="' + _MEDIA_TYPE.pattern)
_KINDS = {b"text": "odt", b"spreadsheet": "ods", b"presentation": "odp", b"graphics": "odg"}


def kind_of(source: Source) -> str | None:
    found = None
    if source.head.startswith(b"<?xml"):
        found = _FLAT.search(source.head)
    if {"mimetype", "META-INF/manifest.xml"} <= embedded.package_names(source):
        with zipfile.ZipFile(source.path) as package, package.open("mimetype") as media_type:
            found = _MEDIA_TYPE.match(media_type.read(100))
    return _KINDS[found[1]] if found else None


def read(source: Source, kind: str, sink: Sink) -> None:
    if not embedded.package_names(source):
        with source.path.open("rb") as content:
            _write(content, None, kind, sink)
        return
    with zipfile.ZipFile(source.path) as package:
        if b"encryption-data" in package.read("META-INF/manifest.xml"):
            raise Incomplete(PASSWORD)
        with package.open("content.xml") as content:
            has_text = _write(content, package, kind, sink)
        embedded.attach_contents(package, sink, ocr=source.ocr, has_text=has_text)


def _write(content: IO[bytes], package: zipfile.ZipFile | None, kind: str, sink: Sink) -> bool:
    """Returns whether there was any text."""
    from forgehand.documents.formats.office.opendocument.rendering import Renderer
    from forgehand.documents.formats.office.sheets import layout

    renderer = Renderer(package, sink)
    has_text = False
    if kind == "ods":
        has_text = layout.write(renderer.sheets(content), sink, "the spreadsheet")
    else:
        for location, text in renderer.sections(content, kind):
            if location:
                sink.mark(location)
            sink.write(text.replace("\xad", ""))
            has_text = has_text or bool(text)
    margins = renderer.margins(kind)
    headers_and_footers.write(margins, sink)
    return has_text or bool(margins)
