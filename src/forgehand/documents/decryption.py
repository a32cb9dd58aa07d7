"""Office files that a password protects. They are read from a decrypted copy, so no format needs to know."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from forgehand.documents.formats.embedded import stream_names
from forgehand.documents.formats.interface import Incomplete, Source
from forgehand.snapshot.limits import is_not_about_the_file

# Excel and PowerPoint encrypt with these what is only protected against changes, and open it without asking.
_BUILT_IN = ("VelvetSweatshop", "/01Hannes Ruescher/01")
_WRITE_PROTECT, _FILE_PASS = b"\x86\0\0\0", b"\x2f\0"  # records of Excel's
_ENCRYPTED_SLIDES = bytes.fromhex("dfc4d1f3")


def is_locked(source: Source) -> bool:
    """The library can tell too, but it is slow to load, and fails on some files that are not locked."""
    streams = stream_names(source)
    if "encryptedpackage" in streams:  # it may come with a document that only says so
        return True
    if "worddocument" in streams:
        return int.from_bytes(_start_of(source, "WordDocument")[11:12]) & 1 == 1
    if "workbook" in streams:
        records = _start_of(source, "Workbook")
        after_first = 4 + int.from_bytes(records[2:4], "little")
        return records[after_first:].removeprefix(_WRITE_PROTECT).startswith(_FILE_PASS)
    return "current user" in streams and _start_of(source, "Current User")[12:16] == _ENCRYPTED_SLIDES


@contextmanager
def opened(source: Source, copy: Path) -> Iterator[Source]:
    """The decrypted file, which is at `copy` until the block ends."""
    try:
        copy.write_bytes(_decrypted(source))
    except Exception as error:
        if isinstance(error, Incomplete | MemoryError) or is_not_about_the_file(error):
            raise
        cause = "A password protects the document, and it is damaged or its encryption is of a rare kind."
        raise Incomplete(f"{cause} Ask for a copy without one.") from None
    try:
        yield replace(source, path=copy)
    finally:
        copy.unlink()


def _decrypted(source: Source) -> bytes:
    from msoffcrypto import OfficeFile
    from msoffcrypto.exceptions import InvalidKeyError

    for password in filter(None, (source.password, *_BUILT_IN)):
        with source.path.open("rb") as file, suppress(InvalidKeyError):
            document = OfficeFile(file)
            document.load_key(password=password)
            plain = io.BytesIO()
            document.decrypt(plain)
            return plain.getvalue()
    raise source.locked("the document")


def _start_of(source: Source, stream: str) -> bytes:
    from olefile import STGTY_STREAM, OleFileIO

    with OleFileIO(str(source.path)) as container:
        if container.get_type(stream) != STGTY_STREAM:
            return b""
        start: bytes = container.openstream(stream).read(64)
    return start
