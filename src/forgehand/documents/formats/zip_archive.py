"""ZIP archives."""

import zipfile
from functools import partial
from typing import IO

from forgehand.documents.formats.interface import Incomplete, Sink, Source

_ENCRYPTED = 0x1


def kind_of(source: Source) -> str | None:
    return "zip" if source.head.startswith((b"PK\x03\x04", b"PK\x05\x06")) else None


def read(source: Source, kind: str, sink: Sink) -> None:
    with zipfile.ZipFile(source.path) as archive:
        entries = [entry for entry in archive.infolist() if not entry.filename.endswith("/")]
        if not entries:
            sink.note("The archive holds no files.")
        for entry in entries:
            sink.child(entry.filename, entry.file_size, partial(_open, archive, entry))


def _open(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    if entry.flag_bits & _ENCRYPTED:
        raise Incomplete("The entry is protected by a password. Ask for a copy without one.")
    try:
        return archive.open(entry)
    except NotImplementedError:
        raise Incomplete("The entry is packed by an unsupported method. Unpack the archive yourself.") from None
