"""The `GIT binary patch` of `git diff --binary`: a file's new bytes, whole or as a delta from the old ones."""

import base64
import io
import re
import string
import zlib
from dataclasses import dataclass

from forgehand.core.errors import InvalidInput
from forgehand.snapshot.limits import MEGABYTE

LARGEST_MB = 100

_BLOCK = re.compile(rb"(literal|delta) (\d{1,12})\r?")
_LENGTHS = (string.ascii_uppercase + string.ascii_lowercase).encode()  # the letter that starts a line: 1 to 52 bytes


@dataclass(frozen=True)
class BinaryChange:
    is_delta: bool
    size: int
    compressed: bytes

    def applied(self, old: bytes) -> bytes:
        _check_size(self.size)
        inflater = zlib.decompressobj()
        try:
            data = inflater.decompress(self.compressed, self.size + 1)
            if len(data) != self.size or not inflater.eof:
                raise _damaged()
            if self.is_delta:
                return _from_delta(old, data)
            return data
        except (zlib.error, IndexError):
            raise _damaged() from None


def read_binary(lines: list[bytes], at: int) -> tuple[BinaryChange, int]:
    """The change that starts at that index, and the index after it and after its reverse."""
    change, at = _read_block(lines, at)
    if at < len(lines) and _BLOCK.fullmatch(lines[at]):
        _, at = _read_block(lines, at)
    return change, at


def _read_block(lines: list[bytes], at: int) -> tuple[BinaryChange, int]:
    if at >= len(lines):
        raise _damaged()
    header = _BLOCK.fullmatch(lines[at])
    if not header:
        raise _damaged()
    pieces = []
    at += 1
    while at < len(lines) and (line := lines[at].strip()):
        try:
            length = _LENGTHS.index(line[0]) + 1
            pieces.append(base64.b85decode(line[1:])[:length])
        except ValueError:
            raise _damaged() from None
        at += 1
    change = BinaryChange(is_delta=header[1] == b"delta", size=int(header[2]), compressed=b"".join(pieces))
    return change, min(at + 1, len(lines))


def _from_delta(old: bytes, delta: bytes) -> bytes:
    stream = io.BytesIO(delta)
    old_size = _read_size(stream)
    size = _read_size(stream)
    _check_size(size)
    result = bytearray()
    while command := stream.read(1):
        if command[0] & 0x80:
            offset, length = _read_copy(command[0], stream)
            result += old[offset : offset + length]
        else:
            result += stream.read(command[0])
        if len(result) > size:
            break
    if (old_size, size) != (len(old), len(result)):
        raise _damaged()
    return bytes(result)


def _read_copy(command: int, stream: io.BytesIO) -> tuple[int, int]:
    """The offset and the length to copy. The command's bits say which of their bytes follow."""
    fields = bytearray(7)
    for bit in range(7):
        if command & (1 << bit):
            fields[bit] = stream.read(1)[0]
    offset = int.from_bytes(fields[:4], "little")
    length = int.from_bytes(fields[4:], "little") or 0x10000
    return offset, length


def _read_size(stream: io.BytesIO) -> int:
    size = 0
    for shift in range(0, 64, 7):
        byte = stream.read(1)[0]
        size |= (byte & 0x7F) << shift
        if not byte & 0x80:
            break
    return size


def _check_size(size: int) -> None:
    if size > LARGEST_MB * MEGABYTE:
        raise InvalidInput(f"A binary file in patch is over the limit of {LARGEST_MB} MB", "Push it from a clone")


def _damaged() -> InvalidInput:
    return InvalidInput("The data of a binary file in patch is damaged", "Give it as git diff --binary prints it")
