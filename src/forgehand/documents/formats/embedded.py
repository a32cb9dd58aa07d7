"""Files inside a document, handed back as parts."""

import io
import re
import zipfile
from functools import lru_cache, partial
from pathlib import PurePosixPath

from forgehand.documents.formats.interface import Sink, Source

COMPOUND_FILE = bytes.fromhex("d0cf11e0a1b11ae1")  # the container of Office 97, Outlook and embedded objects
_PICTURE = re.compile(r"(\w+/media|Pictures)/.*\.(png|jpe?g|gif|bmp|tiff?|webp)", re.IGNORECASE)
# A label, the original path, flags and a temporary path come before the size and the bytes.
_PACKAGED_FILE = re.compile(rb".{6}([^\0]*)\0[^\0]*\0.{8}[^\0]*\0(.{4})", re.DOTALL)


def attach(name: str, data: bytes, sink: Sink) -> None:
    sink.child(name, len(data), partial(io.BytesIO, data))


@lru_cache(maxsize=1)  # several formats ask about the same file
def package_names(source: Source) -> frozenset[str]:
    """The entries, if the file is a sound ZIP."""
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


def attach_pictures(package: zipfile.ZipFile, sink: Sink, *, ocr: bool, has_text: bool) -> None:
    """Most pictures are decoration, so they become parts only on request, or when they are all that there is."""
    pictures = [entry for entry in package.infolist() if _PICTURE.fullmatch(entry.filename)]
    if not has_text:
        sink.note("The document has no text.")
    if ocr or not has_text:
        for entry in pictures:
            attach_entry(package, entry, sink)
    elif pictures:
        sink.note(f"Pictures left out: {len(pictures)}. Set `ocr` to get each as a part.")


def kind_of(source: Source) -> str | None:
    """Office wraps a foreign file that is embedded in a document in a compound file of its own."""
    return "object" if stream_names(source) & {"\x01ole10native", "package", "contents"} else None


def read(source: Source, kind: str, sink: Sink) -> None:
    from olefile import OleFileIO

    with OleFileIO(str(source.path)) as container:
        name = next(filter(container.exists, ("\x01Ole10Native", "Package", "Contents")))
        data = container.openstream(name).read()
    if name.startswith("\x01") and (header := _PACKAGED_FILE.match(data)):
        size = int.from_bytes(header[2], "little")
        if 0 < size <= len(data) - header.end():
            name, data = header[1].decode("cp1252", "replace"), data[header.end() : header.end() + size]
    attach(name.lstrip("\x01") or "file", data, sink)
