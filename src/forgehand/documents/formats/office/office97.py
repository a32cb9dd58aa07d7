"""The files embedded in a DOC, XLS or PPT, and notes on what the library does not read in them."""

import io
import re
import struct
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any

from forgehand.documents.formats import embedded
from forgehand.documents.formats.interface import CONTROLS, DELETIONS, Incomplete, Sink, Source
from forgehand.documents.formats.office import headers_and_footers, word_art
from forgehand.documents.formats.office.word.runs import runs_of

_EMBEDDED_OBJECT = 4113  # a record of PowerPoint's
_CHILD_OF_ROOT = 76  # where the directory's first entry names its children
_DELETED_TEXT = (b"\x00\x08\x81", b"\x00\x08\x01")  # Word's sprmCFRMarkDel, switched on
_WITH_DRAWINGS = ("0Table", "1Table", "Data", "WordDocument", "Workbook", "PowerPoint Document", "Pictures")
_FORM_FIELDS = [code.encode(way) for code in ("FORMCHECKBOX", "FORMDROPDOWN") for way in ("ascii", "utf-16-le")]
_CONTROL = re.compile(rb"\x5d\0..\x15\0\x12\0[\x0b\x0c\x12]\0", re.DOTALL)  # Excel's check box, option button or list
# The header of a JPEG, PNG, EMF or WMF among the drawings
_PICTURE = re.compile(rb"[\xa0\xb0]\x46\x1d\xf0|[\0\x10]\x6e\x1e\xf0|[\x40\x50]\x3d\x1a\xf0|[\x60\x70]\x21\x1b\xf0")


def add_rest(source: Source, kind: str, sink: Sink, *, has_text: bool) -> None:
    from olefile import OleFileIO

    if not has_text:
        sink.note("The document has no text. If it holds pictures, ask for a copy as PDF.")
    with OleFileIO(str(source.path)) as container:
        _add_drawings(container, sink)
        if kind == "ppt":
            sink.note(
                "In a PPT, tables come as loose cells, and automatic numbers and raised, lowered or struck text are "
                "not marked. Where that matters, ask for a copy as PPTX."
            )
            for number, opener in enumerate(_objects_of_slides(container, sink), 1):
                sink.child(f"object{number}", 0, opener)
        elif kind == "doc" and _has_deletions(container):
            sink.note(DELETIONS)
        _attach_storages(source, container, sink)


def _add_drawings(container: Any, sink: Sink) -> None:
    streams = {name: container.openstream(name).read() for name in _WITH_DRAWINGS if container.exists(name)}
    texts: list[str] = []
    for stream in streams.values():
        texts += word_art.in_stream(stream)
    headers_and_footers.write(filter(str.strip, texts), sink, "WordArt and watermarks")
    has_form = any(code in streams.get("WordDocument", b"") for code in _FORM_FIELDS)
    if has_form or container.exists("Ctls") or _CONTROL.search(streams.get("Workbook", b"")):
        sink.note(CONTROLS)
    if any(map(_PICTURE.search, streams.values())):
        sink.note("Pictures are left out. Ask for a copy as PDF.", gap=True)


def _storages_of_objects(container: Any) -> Iterator[tuple[list[str], Any]]:
    """The storages of embedded objects, with their paths. Word keeps them in a pool, and Excel in the root."""
    for pool in container.root.kids:
        if pool.name.lower() == "objectpool":
            for storage in pool.kids:
                yield [pool.name, storage.name], storage
    for storage in container.root.kids:
        if storage.name.startswith("MBD"):
            yield [storage.name], storage


def _attach_storages(source: Source, container: Any, sink: Sink) -> None:
    for number, (path, storage) in enumerate(_storages_of_objects(container), 1):
        streams = {entry.name.lower() for entry in storage.kids}
        if streams & embedded.WRAPPED:
            embedded.attach_wrapped(container, path, sink)
        elif embedded.EQUATION in streams:
            sink.note(embedded.OLD_EQUATIONS)
        elif any(name[:1].isprintable() for name in streams):  # the others only describe the object
            sink.child(f"object{number}", 0, partial(_as_own_file, source, container, storage))


def _as_own_file(source: Source, container: Any, storage: Any) -> IO[bytes]:
    """A copy of the whole file whose root holds just what that storage holds."""
    data = bytearray(source.path.read_bytes())
    root = (container.first_dir_sector + 1) * container.sectorsize
    struct.pack_into("<I", data, root + _CHILD_OF_ROOT, storage.sid_child)
    return io.BytesIO(data)


def _objects_of_slides(container: Any, sink: Sink) -> Iterator[Callable[[], IO[bytes]]]:
    def inflated(packed: bytes) -> IO[bytes]:
        size = int.from_bytes(packed[:4], "little")
        if not size or not sink.has_room_for(size):
            raise Incomplete("The object is empty or too large.")
        return io.BytesIO(zlib.decompressobj().decompress(packed[4:], size))

    records = container.openstream("PowerPoint Document")
    while len(head := records.read(8)) == 8:
        flags, kind, length = struct.unpack("<HHI", head)
        is_compressed = flags >> 4
        if kind != _EMBEDDED_OBJECT:
            records.seek(length, io.SEEK_CUR)
        elif is_compressed:
            yield partial(inflated, records.read(length))
        else:
            yield partial(io.BytesIO, records.read(length))


def _has_deletions(container: Any) -> bool:
    return any(_is_deleted(formats) for _, formats in runs_of(container))


def _is_deleted(formats: bytes) -> bool:
    return any(mark in formats for mark in _DELETED_TEXT)
