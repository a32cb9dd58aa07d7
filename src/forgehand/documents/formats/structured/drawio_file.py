"""Finds the pages of a draw.io diagram: in its own file, compressed or not, or in an SVG or PNG that it exported."""

import base64
import os
import zlib
from collections.abc import Iterator
from typing import IO
from urllib.parse import unquote_to_bytes
from xml.etree.ElementTree import Element, fromstring

from forgehand.documents.formats.interface import Incomplete, Source
from forgehand.snapshot.limits import MEGABYTE

_PNG = b"\x89PNG\r\n\x1a\n"
_KEYWORDS = (b"mxfile\0", b"mxGraphModel\0")
_MEMORY_PER_BYTE = 64  # undoing the percent signs takes most of it, and the tree of elements the rest


def is_in_png(source: Source) -> bool:
    if not source.head.startswith(_PNG):
        return False
    with source.path.open("rb") as file:
        return _seek_chunk(file) is not None


def pages_of(source: Source) -> Iterator[tuple[str, Element]]:
    """Each page's name and model."""
    unpacker = _Unpacker(source)
    root = unpacker.from_png() if source.head.startswith(_PNG) else fromstring(source.path.read_bytes())
    if root.tag.endswith("svg"):
        root = _parsed(root.get("content", "").encode())
    if root.tag == "mxGraphModel":
        yield "", root
    for page in root.findall("diagram"):
        model = page.find("mxGraphModel")
        if model is None and (packed := (page.text or "").strip()):
            model = _parsed(unpacker.inflated(base64.b64decode(packed)))
        yield page.get("name", ""), Element("mxGraphModel") if model is None else model


def _seek_chunk(file: IO[bytes]) -> tuple[bytes, int] | None:
    """Goes to the data of the diagram's chunk, and gives its type and length."""
    file.seek(len(_PNG))
    while (header := file.read(8))[4:].isalpha():
        kind, length = header[4:], int.from_bytes(header[:4])
        if kind in (b"tEXt", b"zTXt"):
            keyword = file.read(max(map(len, _KEYWORDS)))
            file.seek(-len(keyword), os.SEEK_CUR)
            if keyword.startswith(_KEYWORDS):
                return kind, length
        file.seek(length + 4, os.SEEK_CUR)  # and its checksum
    return None


def _parsed(xml: bytes) -> Element:
    return fromstring(unquote_to_bytes(xml) if xml.startswith(b"%") else xml)


class _Unpacker:
    """Holds all pages together to the limits, since a few kilobytes can inflate to gigabytes."""

    def __init__(self, source: Source) -> None:
        self._source = source
        limits = source.limits
        rooms = {"memory_mb": limits.memory_mb / _MEMORY_PER_BYTE, "unpacked_mb": limits.unpacked_mb}
        self._limit = min(rooms, key=rooms.__getitem__)
        self._room = int(rooms[self._limit] * MEGABYTE)

    def from_png(self) -> Element:
        with self._source.path.open("rb") as file:
            kind, length = _seek_chunk(file) or (b"", 0)
            data = file.read(length).partition(b"\0")[2]
        if kind == b"zTXt":
            packed = data[1:]  # after the byte that names the method
            has_header = packed.startswith(b"\x78")  # as PNG demands, but draw.io has also written it without
            data = self.inflated(packed[2:] if has_header else packed).replace(b"+", b" ")
        return _parsed(data)

    def inflated(self, packed: bytes) -> bytes:
        try:
            data = zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed, self._room + 1)
        except zlib.error as error:
            raise ValueError(error) from None
        self._room -= len(data)
        if self._room < 0:
            raise Incomplete(self._source.limits.reached(self._limit))
        return data
