"""The headers and footers of slides, which the library leaves out."""

import re
import zipfile
from collections.abc import Iterable, Iterator
from typing import IO

from forgehand.documents.formats.interface import Sink

_SLIDE_MARGIN = re.compile(rb'type="(?:ftr|hdr)"')


def write(texts: Iterable[str], sink: Sink, title: str = "headers and footers") -> None:
    """Writes the texts that are outside the body as a last section, without duplicates."""
    distinct = dict.fromkeys(text for text in texts if text)
    if distinct:
        sink.mark(title)
        sink.write(f"\n\n[{title}]\n" + "\n".join(distinct))


def missing_from(markdown: str, package: zipfile.ZipFile) -> Iterator[str]:
    for name in package.namelist():
        if re.fullmatch(r"ppt/(slides|notesSlides)/[^/]+\.xml", name):
            with package.open(name) as part:
                yield from (text for text in _of_slide(part) if text not in markdown)


def _of_slide(part: IO[bytes]) -> Iterator[str]:
    from xml.etree import ElementTree

    xml = part.read()
    if not _SLIDE_MARGIN.search(xml):
        return
    for shape in ElementTree.fromstring(xml).iterfind(".//{*}sp"):
        if any(holder.get("type") in ("ftr", "hdr") for holder in shape.iterfind(".//{*}ph")):
            for paragraph in shape.iterfind(".//{*}p"):
                yield "".join(run.text or "" for run in paragraph.iterfind(".//{*}t"))
