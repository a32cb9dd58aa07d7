"""The XML parts of a package, and the links between them.

A tag has the short name of its namespace, as in `{w}p`, whatever its prefix was and whether the file is strict or not.
"""

import posixpath
import zipfile
from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser, fromstring

TRUE = ("1", "true", "on")
_CHUNK_BYTES = 1 << 15  # its elements fit in the processor's cache
_STANDARD = {
    "w": "wordprocessingml/2006/main",
    "x": "spreadsheetml/2006/main",
    "xdr": "drawingml/2006/spreadsheetDrawing",
    "p": "presentationml/2006/main",
    "a": "drawingml/2006/main",
    "c": "drawingml/2006/chart",
    "dgm": "drawingml/2006/diagram",
    "pic": "drawingml/2006/picture",
    "wp": "drawingml/2006/wordprocessingDrawing",
    "m": "officeDocument/2006/math",
    "r": "officeDocument/2006/relationships",
}
_MICROSOFT = "http://schemas.microsoft.com/office"
_SPACES = {
    short: [f"http://schemas.openxmlformats.org/{path}", f"http://purl.oclc.org/ooxml/{path.replace('2006/', '')}"]
    for short, path in _STANDARD.items()
} | {
    "mc": ["http://schemas.openxmlformats.org/markup-compatibility/2006"],
    "v": ["urn:schemas-microsoft-com:vml"],
    "o": ["urn:schemas-microsoft-com:office:office"],
    "a14": [f"{_MICROSOFT}/drawing/2010/main"],
    "cx": [f"{_MICROSOFT}/drawing/2014/chartex"],
    "w14": [f"{_MICROSOFT}/word/2010/wordml"],
    "w15": [f"{_MICROSOFT}/word/2012/wordml"],
    "wps": [f"{_MICROSOFT}/word/2010/wordprocessingShape"],
    "p188": [f"{_MICROSOFT}/powerpoint/2018/8/main"],
}
_SHORT = {space: short for short, spaces in _SPACES.items() for space in spaces}
_OFF = ("0", "false", "off", "none")


def get(element: Element | None, name: str = "{w}val") -> str:
    """An attribute, or nothing if it or the element is missing."""
    if element is not None:
        for full in _full_names(name):
            if value := element.get(full):
                return value
    return ""


def name_of(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def integer(text: str, default: int = 0) -> int:
    try:
        return int(text)
    except ValueError:
        return default


def is_on(element: Element | None, name: str = "{w}val") -> bool:
    """Word's switches are on unless their value says otherwise."""
    return element is not None and get(element, name) not in _OFF


def is_true(element: Element | None, name: str) -> bool:
    return get(element, name) in TRUE


def is_false(element: Element | None, name: str) -> bool:
    return get(element, name) in _OFF


@cache
def _full_names(name: str) -> list[str]:
    short, _, local = name[1:].partition("}")
    return [f"{{{space}}}{local}" for space in _SPACES[short]] if local else [name]


@cache
def _short_name(tag: str) -> str:
    space, _, local = tag[1:].partition("}")
    return f"{{{_SHORT[space]}}}{local}" if space in _SHORT else tag


def normalized(root: Element) -> Element:
    """Shortens the tags, and keeps one of each set of alternatives."""
    for element in root.iter():
        element.tag = _short_name(element.tag)
    for alternatives in root.iter("{mc}AlternateContent"):
        alternatives[:] = _first_known(alternatives)
    return root


def _first_known(alternatives: Element) -> list[Element]:
    """Each alternative shows the same thing, for ever older programs."""
    for alternative in alternatives:
        if all(child.tag[1:].partition("}")[0] in _SPACES for child in alternative):
            return list(alternative)
    return []


class Link(NamedTuple):
    kind: str  # the last word of its type, such as `footnotes`
    target: str
    is_external: bool


class Package:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self.entries = {unquote(entry.filename).replace("\\", "/").lower(): entry for entry in archive.infolist()}

    def main_part(self, usual_name: str) -> "Part":
        return Part(self, "").related("officeDocument", usual_name)


class Part:
    """A part that is missing reads as an empty one."""

    def __init__(self, package: Package, name: str) -> None:
        self.package = package
        self.name = name
        self.entry = package.entries.get(unquote(name).lower())

    @property
    def file_name(self) -> str:
        return posixpath.basename(self.entry.filename) if self.entry else ""

    @property
    def is_empty(self) -> bool:
        return not self.entry or not self.entry.file_size

    def read(self) -> bytes:
        return self.package.archive.read(self.entry) if self.entry else b""

    @cached_property
    def root(self) -> Element:
        return normalized(fromstring(self.read() or b"<missing/>"))

    def streamed(self, path: str = ".") -> Iterator[Element]:
        """The children of the element at `path`, one at a time, since a whole tree takes much memory.

        They are not yet `normalized`. Afterwards `root` holds the rest. This costs half as much as `iterparse`.
        """
        builder = TreeBuilder()
        holder = builder.start("holder", {})  # gives access to the tree while it grows
        parser = XMLParser(target=builder)

        def take(end: int | None) -> Iterator[Element]:
            for parent in holder.findall(f"*/{path}"):
                yield from parent[:end]
                del parent[:end]

        with self.package.archive.open(self.entry or self.name) as file:
            try:
                while chunk := file.read(_CHUNK_BYTES):
                    parser.feed(chunk)
                    yield from take(-1)
                parser.close()
            except ParseError:
                yield from take(None)
                raise
        yield from take(None)
        self.root = normalized(holder[0])

    @cached_property
    def links(self) -> dict[str, Link]:
        folder, name = posixpath.split(self.name)
        links = {}
        for link in Part(self.package, posixpath.join(folder, "_rels", f"{name}.rels")).root:
            target = get(link, "Target")
            is_external = get(link, "TargetMode") == "External" or target.startswith("#")
            if not is_external:
                target = posixpath.normpath(posixpath.join("/", folder, target.replace("\\", "/"))).lstrip("/")
            links[get(link, "Id")] = Link(get(link, "Type").rpartition("/")[2], target, is_external)
        return links

    def linked(self, link_id: str) -> "Part":
        link = self.links.get(link_id)
        return Part(self.package, link.target if link and not link.is_external else "")

    def address(self, link_id: str) -> str:
        """Where a link leads, if that is outside the package."""
        link = self.links.get(link_id)
        return link.target if link and link.is_external else ""

    def all_related(self, kind: str) -> list["Part"]:
        return [self.linked(link_id) for link_id, link in self.links.items() if link.kind == kind]

    def related(self, kind: str, usual_name: str = "") -> "Part":
        return next(iter(self.all_related(kind)), Part(self.package, usual_name))
