"""OpenDocument texts, spreadsheets and presentations."""

import re
import zipfile

from forgehand.documents.formats import embedded
from forgehand.documents.formats.interface import Incomplete, Sink, Source
from forgehand.documents.formats.office import headers_and_footers
from forgehand.documents.formats.office.microsoft import PASSWORD

_MEDIA_TYPE = re.compile(rb"application/vnd\.oasis\.opendocument\.(text|spreadsheet|presentation|graphics)")
_KINDS = {b"text": "odt", b"spreadsheet": "ods", b"presentation": "odp", b"graphics": "odg"}


def kind_of(source: Source) -> str | None:
    if not {"mimetype", "META-INF/manifest.xml"} <= embedded.package_names(source):
        return None
    with zipfile.ZipFile(source.path) as package, package.open("mimetype") as media_type:
        found = _MEDIA_TYPE.match(media_type.read(100))
    return _KINDS[found[1]] if found else None


def read(source: Source, kind: str, sink: Sink) -> None:
    from forgehand.documents.formats.office.opendocument_xml import Renderer

    with zipfile.ZipFile(source.path) as package:
        if b"encryption-data" in package.read("META-INF/manifest.xml"):
            raise Incomplete(PASSWORD)
        renderer = Renderer(package)
        has_text = False
        for location, text in renderer.sections(kind):
            if location:
                sink.mark(location)
            sink.write(text)
            has_text = has_text or bool(text)
        margins = renderer.margins(kind)
        headers_and_footers.write(margins, sink)
        embedded.attach_pictures(package, sink, ocr=source.ocr, has_text=has_text or bool(margins))
        for entry in package.infolist():
            if re.fullmatch(r"Object \d+", entry.filename):
                embedded.attach_entry(package, entry, sink)
