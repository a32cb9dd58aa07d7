"""The cells of an XLS of Excel 5 or later, as [MS-XLS] describes them.

The libraries for it either drop the number formats, or refuse a whole workbook over one odd name or comment.
"""

import codecs
import struct
from collections.abc import Iterator
from contextlib import suppress

from olefile import OleFileIO

from forgehand.documents.formats.interface import Incomplete, Sink, Source, damaged
from forgehand.documents.formats.office.sheets.records import BEGIN, END, Record, in_xls, unpacked
from forgehand.documents.formats.office.sheets.sheet import Area, Sheet
from forgehand.documents.formats.office.sheets.styles import (
    ERRORS,
    PLAIN,
    RIGHT_ALIGNED,
    SHIFTS,
    Font,
    Formats,
    Runs,
    Style,
    Value,
    palette_colour,
    runs_of,
)

# The records of a workbook
_PASSWORD = 0x2F
_CODE_PAGE = 0x42
_FROM_1904 = 0x22
_FONT = 0x31
_FORMAT = 0x41E
_STYLE = 0xE0
_SHEET = 0x85
_STRINGS = 0xFC
# Of cells
_BLANK = 0x201
_NUMBER = 0x203
_TEXT = 0x204
_RICH_TEXT = 0xD6
_BOOLEAN_OR_ERROR = 0x205
_PACKED = 0x27E
_SHARED = 0xFD
_PACKED_CELLS = 0xBD
_BLANK_CELLS = 0xBE
_RESULT = 0x207
# Of the rest of a sheet
_ROW = 0x208
_COLUMNS = 0x7D
_MERGED = 0xE5
_LINK = 0x1B8
_HEADER = 0x14
_FOOTER = 0x15
_COMMENT = 0x1C
_OBJECT = 0x5D
_OBJECT_TEXT = 0x1B6
_CHART = 0x1002
_CHART_TEXT = 0x100D

_FORMULAS = (0x06, 0x206, 0x406)  # some programs still use the numbers of Excel 3 and 4
_CELLS = {_BLANK, _NUMBER, _TEXT, _RICH_TEXT, _BOOLEAN_OR_ERROR, _PACKED, _SHARED, *_FORMULAS}
_EXCEL_5 = 5
_MACRO_MODULE = 6
_NOT_TEXT_BOXES = (11, 12, 25)  # a check box, an option button and a comment
_FILE_LINK = b"\3\3\0\0"


class Workbook:
    def __init__(self, source: Source, sink: Sink) -> None:
        with OleFileIO(str(source.path)) as container:
            self._stream: bytes = container.openstream("Workbook" if container.exists("Workbook") else "Book").read()
        self._sink = sink
        self._is_old = False  # before Excel 97, text is in a code page
        self._encoding = "cp1252"
        self._entries: list[Record] = []
        self.fonts: dict[int, Font] = {}
        self.strings: list[str | Runs] = []
        self.styles: dict[int, Style] = {}
        self._read_globals(source)

    def sheets(self) -> Iterator[Sheet]:
        for entry in self._entries:
            start, state, kind = entry.take("<IBB")
            sheet = Sheet(self.text(entry, "B"), bool(state & 3))
            if kind == _MACRO_MODULE:
                continue
            try:
                _SheetReader(self, sheet, self._is_old).read(in_xls(self._stream, start))
            except (struct.error, EOFError, IndexError):
                self._sink.note(damaged(f"in the sheet {sheet.name}"), gap=True)
            if any(block.startswith("[Chart") for block in sheet.blocks):
                self._sink.note("Of the charts in an XLS, only the titles are given. Ask for a copy as XLSX.")
            yield sheet

    def _read_globals(self, source: Source) -> None:
        codes: dict[int, str] = {}
        styles = []
        from_1904 = False
        if not self._stream.startswith(struct.pack("<H", BEGIN)):
            raise Incomplete("The workbook is damaged, or older than Excel 5. Ask for a copy as XLSX.")
        for kind, record in in_xls(self._stream, 0):
            if kind == BEGIN:
                self._is_old = record.number("H") >> 8 == _EXCEL_5
            elif kind == _PASSWORD:
                raise source.locked("the workbook")
            elif kind == _CODE_PAGE:
                page = record.number("H")
                with suppress(LookupError):
                    self._encoding = codecs.lookup("mac-roman" if page in (10000, 32768) else f"cp{page}").name
            elif kind == _FROM_1904:
                from_1904 = bool(record.number("H"))
            elif kind == _FONT:
                self._add_font(record)
            elif kind == _FORMAT:
                number = record.number("H")
                codes[number] = self.text(record, "B" if self._is_old else "H")
            elif kind == _STYLE:
                styles.append(record)
            elif kind == _SHEET:
                self._entries.append(record)
            elif kind == _STRINGS:
                self._add_strings(record)
        formats = Formats(codes, from_1904)
        self.styles = {at: self._style(record, formats) for at, record in enumerate(styles)}

    def _add_font(self, record: Record) -> None:
        flags, colour, shift = record.take("<2xHH2xH4x")
        number = len(self.fonts) + (len(self.fonts) >= 4)  # there is no font 4
        self.fonts[number] = Font(
            self.text(record, "B"), bool(flags & 8), SHIFTS.get(shift, ""), palette_colour(colour)
        )

    def _style(self, record: Record, formats: Formats) -> Style:
        font, number, alignment = record.take("<HH2xBx")
        if self._is_old:
            indent, (colour, pattern) = 0, record.take("<HB")
        else:
            indent, pattern, colour = record.take("<B8xBH")
            pattern >>= 2
        fill = palette_colour(colour & 0x7F) if pattern & 0x3F else ""
        indent = 0 if alignment & 7 == RIGHT_ALIGNED else indent & 15
        return Style(formats[number], self.fonts.get(font, Font()), fill, indent)

    def _add_strings(self, record: Record) -> None:
        record.at += 8
        with suppress(struct.error):  # a sheet that needs the rest is then noted as damaged
            while record.has_more:
                length, flags = record.take("<HB")
                runs = record.number("H") if flags & 8 else 0
                phonetic_bytes = record.number("I") if flags & 4 else 0
                text = record.characters(length, bool(flags & 1))
                starts = [record.take("<HH") for _ in range(runs)]
                record.at += phonetic_bytes
                self.strings.append(
                    runs_of(text, [(at, self.fonts.get(font)) for at, font in starts]) if runs else text
                )

    def text(self, record: Record, length_layout: str = "H") -> str:
        length = record.number(length_layout) if record.has_more else 0
        if self._is_old or not length:
            return record.decoded(length, self._encoding)
        return record.characters(length, bool(record.number("B") & 1))


class _SheetReader:
    def __init__(self, book: Workbook, sheet: Sheet, is_old: bool) -> None:
        self._book = book
        self._sheet = sheet
        self._is_old = is_old
        self._formula = (0, 0, PLAIN)  # the last one, whose text follows in a record of its own
        self._object = (0, 0)  # the kind and the number of the last one
        self._object_texts: dict[int, str] = {}

    def read(self, records: Iterator[tuple[int, Record]]) -> None:
        chart: list[str] | None = None
        for kind, record in records:
            if chart is None and kind in _CELLS:
                self._add_cell(kind, record)
            elif kind == _CHART:
                chart = []
            elif kind in (_OBJECT, _OBJECT_TEXT):
                self._add_object(kind, record)
            elif chart is None:
                self._add_other(kind, record)
            elif kind == _CHART_TEXT:
                record.at += 2
                chart.append(" ".join(self._book.text(record, "B").split()))
            elif kind == END:
                self._sheet.chart(chart)
                chart = None

    def _add_cell(self, kind: int, record: Record) -> None:
        row, column, number = record.take("<3H")
        style = self._book.styles.get(number, PLAIN)
        value: Value = ""
        if kind == _SHARED:
            value = self._book.strings[record.number("I")]
        elif kind == _PACKED:
            value = unpacked(record.number("i"))
        elif kind in (_TEXT, _RICH_TEXT):
            value = self._book.text(record)
        elif kind == _BOOLEAN_OR_ERROR:
            code, is_error = record.take("BB")
            value = ERRORS.get(code, "#N/A") if is_error else bool(code)
        elif kind in _FORMULAS and record.data[12:14] == b"\xff\xff":  # a result that is not a number
            result, code = record.take("BxB")
            results: dict[int, Value] = {1: bool(code), 2: ERRORS.get(code, "#N/A")}
            value = results.get(result, "")
            self._formula = row, column, style
        elif kind != _BLANK:
            (value,) = record.take("<d")
        self._sheet.put(row, column, value, style)

    def _add_cells(self, kind: int, record: Record) -> None:
        row, first = record.take("<HH")
        cells = struct.iter_unpack("<Hi" if kind == _PACKED_CELLS else "<H", record.data[4:-2])
        for column, cell in enumerate(cells, first):
            value: Value = unpacked(cell[1]) if kind == _PACKED_CELLS else ""
            self._sheet.put(row, column, value, self._book.styles.get(cell[0], PLAIN))

    def _add_object(self, kind: int, record: Record) -> None:
        if kind == _OBJECT:
            self._object = record.take("<4xHH")
            return
        (length,) = record.take("<10xH")
        record.skip_to_seam()
        text = record.characters(length, False)
        self._object_texts[self._object[1]] = text
        if self._object[0] not in _NOT_TEXT_BOXES:
            self._sheet.text_box(text)

    def _add_other(self, kind: int, record: Record) -> None:
        sheet = self._sheet
        if kind in (_PACKED_CELLS, _BLANK_CELLS):
            self._add_cells(kind, record)
        elif kind == _ROW:
            row, flags = record.take("<H10xB")
            if flags & 0x20:
                sheet.hidden_rows.add(row)
        elif kind == _RESULT:
            row, column, style = self._formula
            sheet.put(row, column, self._book.text(record), style)
        elif kind == _COLUMNS:
            first, last, flags = record.take("<HH4xB")
            if flags & 1:
                sheet.hidden_columns.append(range(first, last + 1))
        elif kind == _MERGED:
            sheet.merged += [Area(*record.take("<4H")) for _ in range(record.number("H"))]
        elif kind in (_HEADER, _FOOTER):
            sheet.margins.append(self._book.text(record, "B" if self._is_old else "H"))
        elif kind == _LINK:
            with suppress(struct.error):  # a link to something else than a page or a file
                sheet.link(Area(*record.take("<4H")), *_target(record))
        elif kind == _COMMENT and self._is_old:
            row, column = record.take("<HH")
            sheet.comment((row, column), "", self._book.text(record))
        elif kind == _COMMENT:
            row, column, number = record.take("<HH2xH")
            sheet.comment((row, column), self._book.text(record), self._object_texts.get(number, ""))


def _target(link: Record) -> tuple[str, str]:
    """A link's address and its fragment."""
    (flags,) = link.take("<20xI")
    for label in (0x10, 0x80):
        if flags & label:
            link.text()
    address = ""
    if flags & 0x100:
        address = link.text()
    elif flags & 1 and link.take("4s12x")[0] == _FILE_LINK:
        levels_up, size = link.take("<HI")
        address = link.decoded(size, "cp1252")
        if link.take("<24xI")[0]:
            address = link.decoded(link.take("<I2x")[0])
        address = "../" * levels_up + address
    elif flags & 1:
        address = link.decoded(link.number("I"))
    fragment = link.text() if flags & 8 else ""
    return address.partition("\0")[0], fragment.rstrip("\0")
