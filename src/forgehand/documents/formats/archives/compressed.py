"""One file packed by gzip, bzip2 or xz."""

import io
import re
from functools import partial
from pathlib import PurePosixPath

from forgehand.documents.formats.archives.entries import stream_of
from forgehand.documents.formats.interface import BLOCK_BYTES, Sink, Source

_SIGNATURES = re.compile(rb"(?P<gz>\x1f\x8b\x08)|(?P<bz2>BZh[1-9](?:1AY&SY|\x17rE8P))|(?P<xz>\xfd7zXZ\x00)")


def kind_of(source: Source) -> str | None:
    found = _SIGNATURES.match(source.head)
    return found.lastgroup if found else None


def unpacking(source: Source, kind: str) -> io.BufferedIOBase:
    # Imported on use, because a Python may be built without one of them.
    if kind == "gz":
        import gzip

        return gzip.open(source.path)
    if kind == "bz2":
        import bz2

        return bz2.open(source.path)
    import lzma

    return lzma.open(source.path)


def read(source: Source, kind: str, sink: Sink) -> None:
    name = PurePosixPath(source.name).name
    with unpacking(source, kind) as stream:
        blocks = iter(partial(stream.read1, BLOCK_BYTES), b"")
        sink.child(re.sub(rf"(?i)(?<=.)\.{kind}\Z", "", name), 0, partial(stream_of, blocks))
