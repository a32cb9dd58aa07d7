"""The parts of an XLSX or XLSB, and how they refer to one another."""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser, fromstring

_CHUNK_BYTES = 1 << 15
_ESCAPES = re.compile(r"(?:_x[0-9A-Fa-f]{4}_)+")


class Relation(NamedTuple):
    kind: str
    target: str  # the name of a part, or an address outside the file


class Parts:
    def __init__(self, package: zipfile.ZipFile) -> None:
        self._package = package
        self._entries = {name.replace("\\", "/").lower(): name for name in package.namelist()}

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._entries

    def count(self, folder: str) -> int:
        return sum(name.startswith(folder.lower()) and not name.endswith("/") for name in self._entries)

    def read(self, name: str) -> bytes:
        """Nothing, if there is no such part."""
        return self._package.read(self._entries[name.lower()]) if name in self else b""

    def xml(self, name: str) -> Element:
        return fromstring(self.read(name) or b"<none/>")

    def relations(self, name: str) -> dict[str, Relation]:
        folder, file = posixpath.split(name)
        found = {}
        for link in self.xml(posixpath.join(folder, "_rels", f"{file}.rels")):
            target = link.get("Target", "")
            if link.get("TargetMode") != "External" and not target.startswith("#"):
                target = posixpath.normpath(posixpath.join("/", folder, target.replace("\\", "/"))).lstrip("/")
                if target not in self:
                    target = unquote(target)
            found[link.get("Id", "")] = Relation(link.get("Type", "").rpartition("/")[2], target)
        return found

    def related(self, name: str, kind: str) -> list[str]:
        return [link.target for link in self.relations(name).values() if link.kind == kind]

    def of_book(self, book: str, kind: str) -> str:
        """A part that a workbook has once. Some programs do not declare it."""
        return next(iter(self.related(book, kind)), f"xl/{kind}{posixpath.splitext(book)[1]}")

    def stream(self, name: str, path: str, rest: Element) -> Iterator[Element]:
        """Takes out each child of the element at `path` once it is complete. What remains is put in `rest`.

        This costs half as much as `iterparse`, which reports every element.
        """
        if name not in self:
            return
        builder = TreeBuilder()
        holder = builder.start("holder", {})
        parser = XMLParser(target=builder)
        with self._package.open(self._entries[name.lower()]) as part:
            while chunk := part.read(_CHUNK_BYTES):
                parser.feed(chunk)
                if (parent := holder.find(path)) is not None:
                    yield from parent[:-1]
                    del parent[:-1]
        parser.close()
        for parent in holder.iterfind(path):
            yield from parent
            parent.clear()
        rest.extend(holder[0])


def name_of(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def relation_id(element: Element, attribute: str = "id") -> str:
    return next((value for key, value in element.items() if key.endswith(f"relationships}}{attribute}")), "")


def is_on(value: str | None) -> bool:
    return value in ("1", "true")


def unescaped(text: str) -> str:
    """Excel writes a character that XML cannot hold, such as a carriage return, as `_x000D_`."""
    if "_x" not in text:
        return text
    return _ESCAPES.sub(lambda found: bytes.fromhex(re.sub("[_x]", "", found[0])).decode("utf-16-be", "replace"), text)
