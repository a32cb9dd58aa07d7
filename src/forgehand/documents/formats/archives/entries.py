"""What the readers of archives share."""

import io
from collections.abc import Iterator
from typing import IO, cast

NO_FILES = "The archive holds no files."
PASSWORD = "A password protects it, and `password` opens no archive but a whole ZIP. Ask for a copy without one."
SPECIAL_FILE = "A device or a pipe, which has no content."
UNSUPPORTED = "The entry is packed by an unsupported method. Unpack the archive yourself."


def link_note(target: str) -> str:
    return f"A link to {target[:200]}, which is not followed."


def stream_of(blocks: Iterator[bytes]) -> IO[bytes]:
    """A stream for `Sink.child`. A buffered stream would lose its buffer on damaged data; this one loses nothing."""
    return cast("IO[bytes]", _Blocks(blocks))


class _Blocks(io.RawIOBase):
    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = filter(None, blocks)
        self._rest = b""

    def read(self, size: int = -1) -> bytes:
        if size < 0:
            return self.readall()
        block = self._rest or next(self._blocks, b"")
        self._rest = block[size:]
        return block[:size]
