"""What the records of a PPT say about each slide besides its text."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from forgehand.documents.formats.interface import Source

_DOCUMENT, _SLIDE, _NOTES, _SLIDE_ENTRY, _SHOW = 1000, 1007, 1008, 1011, 1017
_OBJECT, _TEXT_HEADER, _WIDE_TEXT, _NARROW_TEXT = 3009, 3999, 4000, 4008
_LIST, _DIRECTORY = 4080, 6002
_OF_SLIDES, _OF_NOTES = 0, 2  # which list it is
_NOTES_BODY = 2  # a type of text
_HIDDEN = 4
_CONTAINER = 15


class Slide(NamedTuple):
    notes: str
    is_hidden: bool
    has_object: bool


class _Record(NamedTuple):
    kind: int
    instance: int
    body: memoryview


def slides_of(source: Source) -> list[Slide]:
    from olefile import OleFileIO

    with OleFileIO(str(source.path)) as container:
        stream = memoryview(container.openstream("PowerPoint Document").read())
    stored = _stored(stream)
    slides, notes = [], {}
    documents = [record for record in stored.values() if record.kind == _DOCUMENT]
    for listing in _records(documents[-1].body) if documents else ():
        if listing.kind != _LIST:
            continue
        for entry in _records(listing.body):
            if entry.kind != _SLIDE_ENTRY:
                continue
            page = stored.get(_number(entry.body), _Record(0, 0, stream[:0]))
            if listing.instance == _OF_SLIDES:
                slides.append(page)
            elif listing.instance == _OF_NOTES and page.kind == _NOTES:
                notes[_number(entry.body, 12)] = _text_of_notes(page)
    return [_slide(page, notes) for page in slides]


def _slide(page: _Record, notes: dict[int, str]) -> Slide:
    atoms = {record.kind: record.body for record in _records(page.body, deep=True)}
    text = notes.get(_number(atoms.get(_SLIDE, b""), 16), "")
    return Slide(text, bool(_number(atoms.get(_SHOW, b""), 10) & _HIDDEN), _OBJECT in atoms)


def _text_of_notes(page: _Record) -> str:
    texts, is_body = [], False
    for record in _records(page.body, deep=True):
        if record.kind == _TEXT_HEADER:
            is_body = _number(record.body) == _NOTES_BODY
        elif is_body and record.kind == _WIDE_TEXT:
            texts.append(str(record.body, "utf-16-le", "replace"))
        elif is_body and record.kind == _NARROW_TEXT:
            texts.append(str(record.body, "latin-1"))
    return "\n".join("\n".join(texts).splitlines()).strip()


def _stored(stream: memoryview) -> dict[int, _Record]:
    """The records by their numbers. Each save appends a directory, which overrides the earlier ones."""
    stored = {}
    for directory in _records(stream):
        at = 0
        while directory.kind == _DIRECTORY and at < len(directory.body):
            count, first = divmod(_number(directory.body, at), 1 << 20)
            for index in range(min(count, (len(directory.body) - at) // 4 - 1)):
                offset = _number(directory.body, at + 4 + 4 * index)
                if record := next(_records(stream[offset:]), None):
                    stored[first + index] = record
            at += 4 + 4 * count
    return stored


def _records(data: memoryview, *, deep: bool = False) -> Iterator[_Record]:
    at = 0
    while at + 8 <= len(data):
        flags, kind, length = struct.unpack_from("<HHI", data, at)
        at += 8
        yield _Record(kind, flags >> 4, data[at : at + length])
        if not deep or flags & _CONTAINER != _CONTAINER:
            at += length


def _number(data: bytes | memoryview, at: int = 0) -> int:
    return int.from_bytes(data[at : at + 4], "little")
