"""One file packed by gzip, bzip2, xz or Zstandard."""

import io
import re
import sys
from functools import partial
from pathlib import PurePosixPath

from forgehand.documents.formats.archives.entries import stream_of
from forgehand.documents.formats.interface import BLOCK_BYTES, Sink, Source

_SIGNATURES = re.compile(
    rb"(?P<gz>\x1f\x8b\x08)|(?P<bz2>BZh[1-9](?:1AY&SY|\x17rE8P))|(?P<xz>\xfd7zXZ\x00)"
    rb"|(?P<zst>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"  # a frame, or one to skip, with which pzstd begins
)
_LONGEST_WINDOW = 31  # as a power of two, for `zstd --long`. The worker's memory is the limit.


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
    if kind == "zst":
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd

        return zstd.ZstdFile(source.path, options={zstd.DecompressionParameter.window_log_max: _LONGEST_WINDOW})
    import lzma

    return lzma.open(source.path)


def read(source: Source, kind: str, sink: Sink) -> None:
    name = PurePosixPath(source.name).name
    with unpacking(source, kind) as stream:
        blocks = iter(partial(stream.read1, BLOCK_BYTES), b"")
        sink.child(re.sub(rf"(?i)(?<=.)\.{kind}\Z", "", name), 0, partial(stream_of, blocks))
