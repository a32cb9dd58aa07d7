"""What the library would alter in an XLS.

A number's record has no room for text, so a time is replaced by a placeholder number.
"""

import io
import math
import re
import struct
from collections.abc import Iterator, Sequence

from forgehand.documents.formats.interface import Sink
from forgehand.documents.formats.office import times

_FONT, _FORMAT, _STYLE, _END, _PASSWORD = 0x31, 0x41E, 0xE0, 0x0A, 0x2F
_NUMBER, _FORMULA, _PACKED, _PACKED_ROW = 0x203, 0x06, 0x27E, 0xBD
_FIRST_STAND_IN = -536_712_349  # unlikely to be a real value, and fits the 30 bits of a packed number
_IN_HUNDREDTHS, _IS_INTEGER = 1, 2  # the lowest bits of a packed number


def mended(data: bytes, sink: Sink) -> tuple[bytes, dict[str, str]]:
    """The file for the library, and the text for each placeholder."""
    from olefile import OleFileIO

    copy = io.BytesIO(data)
    with OleFileIO(copy, write_mode=True) as container:
        if not container.exists("Workbook"):
            return data, {}
        book = bytearray(container.openstream("Workbook").read())
        styles = _styles_of_times(book, sink)
        texts = _replace_times(book, styles) if styles else {}
        if texts:
            container.write_stream("Workbook", bytes(book))
        return copy.getvalue(), texts


def finished(markdown: str, texts: dict[str, str], sink: Sink) -> str:
    if re.search(r"\| \D{0,4}[\d,]+\.\d", markdown):
        sink.note("In an XLS, a number exactly halfway may be shown rounded down, where Excel rounds up.")
    if not texts:
        return markdown
    return re.sub(r"\\?(-53\d{7})\b", lambda found: texts.get(found[1], found[0]), markdown)


def _records(book: bytearray) -> Iterator[tuple[int, int, int]]:
    """Each record's kind, and where its content starts and ends."""
    end = 0
    while end + 4 <= len(book):
        kind, size = struct.unpack_from("<HH", book, end)
        end += 4 + size
        yield kind, end - size, min(end, len(book))


def _styles_of_times(book: bytearray, sink: Sink) -> dict[int, str]:
    codes = dict(times.BUILT_IN)
    formats = []
    for kind, start, end in _records(book):
        record = book[start:end].ljust(10, b"\0")
        if kind in (_END, _PASSWORD):
            break
        if kind == _FONT and (record[2] & 8 or record[8]):
            sink.note("Some text may be raised, lowered or struck through, unmarked. Ask for a copy as XLSX.")
        elif kind == _FORMAT:
            encoding = "utf-16-le" if record[4] & 1 else "latin-1"
            code = record[5:].decode(encoding, "replace")
            codes[int.from_bytes(record[:2], "little")] = code.rstrip("\0")
        elif kind == _STYLE:
            formats.append(int.from_bytes(record[2:4], "little"))
    return times.time_formats(codes.get(number, "") for number in formats)


def _replace_times(book: bytearray, styles: dict[int, str]) -> dict[str, str]:
    texts: dict[str, str] = {}
    for kind, start, end in _records(book):
        is_packed = kind in (_PACKED, _PACKED_ROW)
        if is_packed:
            cells: Sequence[int] = range(start + 4, end - 5, 6)
        elif kind in (_NUMBER, _FORMULA) and end - start > 13:
            cells = [start + 4]
        else:
            continue
        for at in cells:
            style = book[at] | (book[at + 1] << 8)
            bare = styles.get(style)
            if not bare:
                continue
            days = _read_number(book, at, is_packed)
            if math.isfinite(days):  # a formula's result of another type is stored as NaN
                stand_in = _FIRST_STAND_IN + len(texts)
                _write_number(book, at, is_packed, stand_in)
                texts[str(stand_in)] = times.shown(days, bare)
    return texts


def _read_number(book: bytearray, cell: int, is_packed: bool) -> float:
    if is_packed:
        return _unpacked(book[cell + 2 : cell + 6])
    number: float = struct.unpack_from("<d", book, cell + 2)[0]
    return number


def _write_number(book: bytearray, cell: int, is_packed: bool, number: int) -> None:
    """Also resets the cell's style."""
    if is_packed:
        struct.pack_into("<Hi", book, cell, 0, (number << 2) | _IS_INTEGER)
    else:
        struct.pack_into("<Hd", book, cell, 0, number)


def _unpacked(packed: bytearray) -> float:
    """Above its two flags, a packed number holds an integer or the top of a float."""
    bits = int.from_bytes(packed, "little", signed=True)
    number: float
    if bits & _IS_INTEGER:
        number = bits >> 2
    else:
        (number,) = struct.unpack("<d", struct.pack("<4xi", bits & ~3))
    if bits & _IN_HUNDREDTHS:
        return number / 100
    return number
