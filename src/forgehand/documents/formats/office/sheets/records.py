"""The records that an XLS or XLSB consists of."""

import struct
from collections.abc import Iterator
from typing import Any

BEGIN, END = 0x809, 0x0A  # of a workbook, a sheet or a chart in an XLS
_CONTINUED = b"\x3c\0"
_NO_STRING = 0xFFFFFFFF
_HEADER = struct.Struct("<HH")


class Record:
    """Gives its fields one after the other."""

    def __init__(self, data: bytes, seams: tuple[int, ...] = ()) -> None:
        self.data = data
        self.at = 0
        self._seams = list(reversed(seams))  # where a long record of an XLS was cut; the next one is last

    @property
    def has_more(self) -> bool:
        return self.at < len(self.data)

    def take(self, layout: str) -> tuple[Any, ...]:
        fields = struct.unpack_from(layout, self.data, self.at)
        self.at += struct.calcsize(layout)
        return fields

    def number(self, layout: str) -> int:
        return int(self.take(f"<{layout}")[0])

    def decoded(self, size: int, encoding: str = "utf-16-le") -> str:
        self.at += size
        return self.data[self.at - size : self.at].decode(encoding, "replace")

    def text(self) -> str:
        """UTF-16 that follows its length."""
        length = self.number("I")
        return "" if length == _NO_STRING else self.decoded(2 * length)

    def skip_to_seam(self) -> None:
        self.at = self._seams[-1] if self._seams else len(self.data)

    def characters(self, count: int, is_wide: bool) -> str:
        """After each seam, a byte says anew whether a character takes one byte or two."""
        units = b""
        while len(units) < 2 * count and self.has_more:
            while self._seams and self._seams[-1] < self.at:
                self._seams.pop()
            if self._seams and self._seams[-1] == self.at:
                is_wide = bool(self.number("B") & 1)
                continue
            left = count - len(units) // 2
            end = min(self.at + left * (1 + is_wide), self._seams[-1] if self._seams else len(self.data))
            piece, self.at = self.data[self.at : end], end
            units += piece if is_wide else piece.decode("latin-1").encode("utf-16-le")
        return units.decode("utf-16-le", "replace")


def in_xls(stream: bytes, at: int) -> Iterator[tuple[int, Record]]:
    """The records of the workbook or the sheet that begins there, with those of the charts in it."""
    depth = 0
    while at + 4 <= len(stream):
        kind, size = _HEADER.unpack_from(stream, at)
        at += 4 + size
        if stream.startswith(_CONTINUED, at):
            record, at = _joined(stream, at - size, at)
        else:
            record = Record(stream[at - size : at])
        yield kind, record
        depth += (kind == BEGIN) - (kind == END)
        if depth <= 0:
            return
    raise EOFError("its records end early")


def _joined(stream: bytes, start: int, at: int) -> tuple[Record, int]:
    data = bytearray(stream[start:at])
    seams = []
    while stream.startswith(_CONTINUED, at):
        _, size = _HEADER.unpack_from(stream, at)
        seams.append(len(data))
        at += 4 + size
        data += stream[at - size : at]
    return Record(bytes(data), tuple(seams)), at


def in_xlsb(part: bytes) -> Iterator[tuple[int, Record]]:
    at = 0
    while at < len(part):
        kind, at = _varying_number(part, at)
        size, at = _varying_number(part, at)
        yield kind, Record(part[at : at + size])
        at += size


def _varying_number(data: bytes, at: int) -> tuple[int, int]:
    """A number of seven bits a byte, and where it ends."""
    number = 0
    for shift in (0, 7, 14, 21):
        byte = data[at]
        at += 1
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return number, at


def unpacked(bits: int) -> float:
    """Above its two flags, a packed number holds an integer or the top of a float."""
    is_in_hundredths, is_integer = bits & 1, bits & 2
    number = float(bits >> 2 if is_integer else struct.unpack("<d", struct.pack("<4xi", bits & ~3))[0])
    return number / 100 if is_in_hundredths else number
