"""Files inside a document, handed back as parts."""

import io
import re
import zipfile
from functools import lru_cache, partial
from pathlib import PurePosixPath
from typing import Any

from forgehand.documents.formats.interface import Sink, Source

COMPOUND_FILE = bytes.fromhex("d0cf11e0a1b11ae1")  # the container of Office 97, Outlook and embedded objects
_PICTURE = re.compile(r"(\w+/media|Pictures)/.*\.(png|jpe?g|gif|bmp|tiff?|webp)", re.IGNORECASE)
_FILE = re.compile(r".*/embeddings/.*[^/]|Object \d+")  # in Office, and in OpenDocument
# A label, the original path, flags and a temporary path come before the size and the bytes.
_PACKAGED_FILE = re.compile(rb".{2}([^\0]*)\0[^\0]*\0.{8}[^\0]*\0(.{4})", re.DOTALL)
WRAPPED = {"\x01ole10native", "package", "contents"}  # the streams in which Office keeps a foreign file
EQUATION = "equation native"
OLD_EQUATIONS = "Equations of the old Equation Editor or of MathType are left out. Ask for a copy as PDF."


def attach(name: str, data: bytes, sink: Sink) -> None:
    sink.child(name, len(data), partial(io.BytesIO, data))


@lru_cache(maxsize=1)  # several formats ask about the same file
def package_names(source: Source) -> frozenset[str]:
    """The entries, if the file is a valid ZIP."""
    if not source.head.startswith(b"PK\x03\x04"):
        return frozenset()
    try:
        with zipfile.ZipFile(source.path) as package:
            return frozenset(package.namelist())
    except (zipfile.BadZipFile, UnicodeDecodeError, NotImplementedError):
        return frozenset()


@lru_cache(maxsize=1)
def stream_names(source: Source) -> frozenset[str]:
    """The top-level streams, in lower case, if the file is a compound file."""
    if not source.head.startswith(COMPOUND_FILE):
        return frozenset()
    from olefile import OleFileIO

    with OleFileIO(str(source.path)) as container:
        return frozenset(path[0].lower() for path in container.listdir())


def attach_entry(package: zipfile.ZipFile, entry: zipfile.ZipInfo, sink: Sink) -> None:
    sink.child(PurePosixPath(entry.filename).name, entry.file_size, partial(package.open, entry))


def attach_contents(package: zipfile.ZipFile, sink: Sink, *, ocr: bool, has_text: bool) -> None:
    """The pictures of a document that is a ZIP, and the files embedded in it."""
    pictures = [entry for entry in package.infolist() if _PICTURE.fullmatch(entry.filename)]
    if wants_pictures(len(pictures), sink, ocr=ocr, has_text=has_text):
        for entry in pictures:
            attach_entry(package, entry, sink)
    for entry in package.infolist():
        if _FILE.fullmatch(entry.filename):
            attach_entry(package, entry, sink)


def wants_pictures(count: int, sink: Sink, *, ocr: bool, has_text: bool) -> bool:
    """Most pictures are decoration, so they become parts only on request, or when they are the only content."""
    if not has_text:
        sink.note("The document has no text.")
    elif count and not ocr:
        sink.note(f"Pictures left out: {count}. Set `ocr` to get each as a part.", gap=True)
    return ocr or not has_text


def attach_wrapped(container: Any, storage: list[str], sink: Sink) -> None:
    names = ("\x01Ole10Native", "Package", "Contents")
    name = next(name for name in names if container.exists("/".join([*storage, name])))
    data = container.openstream([*storage, name]).read()
    if name.startswith("\x01"):
        name, data = unpackaged(data[4:], "file")
    attach(name, data, sink)


def unpackaged(data: bytes, fallback: str) -> tuple[str, bytes]:
    """The name and the bytes of a file that was dragged into a document."""
    header = _PACKAGED_FILE.match(data)
    if not header:
        return fallback, data
    start = header.end()
    size = int.from_bytes(header[2], "little")
    if not 0 < size <= len(data) - start:
        return fallback, data
    name = header[1].decode("cp1252", "replace")
    return name or fallback, data[start : start + size]


def kind_of(source: Source) -> str | None:
    """Office wraps a foreign file that is embedded in a document in a compound file of its own."""
    return "object" if stream_names(source) & {*WRAPPED, EQUATION} else None


def read(source: Source, kind: str, sink: Sink) -> None:
    from olefile import OleFileIO

    if not stream_names(source) & WRAPPED:
        sink.note(OLD_EQUATIONS)
        return
    with OleFileIO(str(source.path)) as container:
        attach_wrapped(container, [], sink)
