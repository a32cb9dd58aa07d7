"""The entries of a ZIP that a password protects, by ZipCrypto or by AES."""

import lzma
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import IO

from forgehand.documents.formats.archives.entries import UNSUPPORTED, stream_of
from forgehand.documents.formats.interface import BLOCK_BYTES, Incomplete, Source


class LockedZip:
    def __init__(self, source: Source, code_pages: Sequence[str]) -> None:
        import pyzipper

        self._source = source
        self._archive = pyzipper.AESZipFile(source.path)
        self._entries = {entry.header_offset: entry for entry in self._archive.infolist()}
        # An archive does not say how the program that made it encoded the password.
        self._keys: dict[bytes, None] = {}
        for encoding in ("utf-8", *code_pages, "cp1252", "cp1250", "cp1251"):
            with suppress(UnicodeEncodeError):
                self._keys[(source.password or "").encode(encoding)] = None

    def open(self, entry: zipfile.ZipInfo) -> IO[bytes]:
        from pyzipper import BadZipFile

        for key in self._keys:
            try:
                stream = self._archive.open(self._entries[entry.header_offset], pwd=key)
                # One wrong key in 256 passes ZipCrypto's own check, and fails only here.
                return stream_of(_blocks(stream.read(BLOCK_BYTES), stream))
            except NotImplementedError:
                raise Incomplete(UNSUPPORTED) from None
            except (RuntimeError, BadZipFile, zlib.error, lzma.LZMAError, EOFError):
                continue
        raise self._source.locked("the entry")

    def close(self) -> None:
        self._archive.close()


def _blocks(first: bytes, rest: IO[bytes]) -> Iterator[bytes]:
    with rest:
        yield first
        while block := rest.read(BLOCK_BYTES):
            yield block
