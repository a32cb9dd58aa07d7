"""The cells of an XLSB. It has the parts of an XLSX, with records in place of XML, as [MS-XLSB] describes them."""

from collections.abc import Iterator
from enum import IntEnum

from forgehand.documents.formats.interface import Incomplete, Sink
from forgehand.documents.formats.office.open_xml.parts import Package, Part
from forgehand.documents.formats.office.sheets import overlays
from forgehand.documents.formats.office.sheets.records import Record, in_xlsb, unpacked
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
    rgb_colour,
    runs_of,
    theme_colour,
)


class Kind(IntEnum):
    ROW = 0
    BLANK = 1
    PACKED = 2
    ERROR = 3
    BOOLEAN = 4
    NUMBER = 5
    TEXT = 6
    SHARED = 7
    STRING = 19
    FONT = 43
    FORMAT = 44
    FILL = 45
    STYLE = 47
    COLUMNS = 60
    RICH_TEXT = 62
    BOOK_PROPERTIES = 153
    SHEET = 156
    MERGED = 176
    MARGINS = 479
    LINK = 494
    CELL_STYLES = 617
    AUTHOR = 632
    COMMENT = 635
    COMMENT_TEXT = 637


_IN_FULL = {kind.value: kind for kind in (*map(Kind, range(1, 8)), Kind.RICH_TEXT)}
_RESULTS = {8: Kind.TEXT, 9: Kind.NUMBER, 10: Kind.BOOLEAN, 11: Kind.ERROR}  # of formulas
_IN_NEXT_COLUMN = {number + 11: Kind(number) for number in range(1, 8)}
_CELLS = _IN_FULL | _RESULTS | _IN_NEXT_COLUMN


class Workbook:
    def __init__(self, package: Package, sink: Sink) -> None:
        self._book = Part(package, "xl/workbook.bin")
        self._sink = sink
        self._fonts: dict[int, Font] = {}
        from_1904 = any(record.number("I") & 1 for record in self._all(self._book, Kind.BOOK_PROPERTIES))
        self._styles = dict(enumerate(self._read_styles(from_1904)))
        strings = self._book.related("sharedStrings", "xl/sharedStrings.bin")
        self._strings = list(map(self._rich_text, self._all(strings, Kind.STRING)))

    def sheets(self) -> Iterator[Sheet]:
        around = overlays.Overlays(self._book, self._sink)
        for record in self._all(self._book, Kind.SHEET):
            (state,) = record.take("<I4x")
            link_id = record.text()
            if link_id not in self._book.links:  # early builds of Excel 2007 laid out their records otherwise
                raise Incomplete("This variant of XLSB cannot be read. Ask for a copy as XLSX.")
            sheet = Sheet(record.text(), bool(state))
            if part := around.part_of(sheet, link_id):
                self._add_cells(sheet, part)
                for comments in part.all_related("comments"):
                    self._add_comments(sheet, comments)
                around.add(sheet, part)
            yield sheet
        around.note_unread_controls()

    def _all(self, part: Part, wanted: Kind) -> Iterator[Record]:
        return (record for kind, record in in_xlsb(part.read()) if kind == wanted)

    def _read_styles(self, from_1904: bool) -> Iterator[Style]:
        codes: dict[int, str] = {}
        fills: dict[int, str] = {}
        formats = None
        for kind, record in in_xlsb(self._book.related("styles", "xl/styles.bin").read()):
            if kind == Kind.FORMAT:
                (number,) = record.take("<H")
                codes[number] = record.text()
            elif kind == Kind.FONT:
                flags, shift = record.take("<2xH2xH4x")
                colour = _colour(record)
                record.take("x")
                self._fonts[len(self._fonts)] = Font(record.text(), bool(flags & 8), SHIFTS.get(shift, ""), colour)
            elif kind == Kind.FILL:
                (pattern,) = record.take("<I")
                fills[len(fills)] = _colour(record) if pattern else ""
            elif kind == Kind.CELL_STYLES:  # the styles before these are only templates
                formats = Formats(codes, from_1904)
            elif kind == Kind.STYLE and formats:
                number, font, fill, indent, alignment = record.take("<2xHHH3xBB")
                if alignment & 7 == RIGHT_ALIGNED:
                    indent = 0
                yield Style(formats[number], self._fonts.get(font, Font()), fills.get(fill, ""), indent)

    def _rich_text(self, record: Record) -> str | Runs:
        (flags,) = record.take("B")
        text = record.text()
        if not flags & 1:
            return text
        starts = [record.take("<HH") for _ in range(record.number("I"))]
        return runs_of(text, [(start, self._fonts.get(font)) for start, font in starts])

    def _add_cells(self, sheet: Sheet, part: Part) -> None:
        row, column = 0, -1
        for kind, record in in_xlsb(part.read()):
            if kind in _CELLS:
                column = column + 1 if kind in _IN_NEXT_COLUMN else record.number("I")
                style = self._styles.get(record.number("I") & 0xFFFFFF, PLAIN)
                sheet.put(row, column, self._value(_CELLS[kind], record), style)
            elif kind == Kind.ROW:
                row, flags = record.take("<I7xB")
                column = -1
                if flags & 0x10:
                    sheet.hidden_rows.add(row)
            elif kind == Kind.COLUMNS:
                first, last, flags = record.take("<II8xB")
                if flags & 1:
                    sheet.hidden_columns.append(range(first, last + 1))
            elif kind == Kind.MERGED:
                sheet.merged.append(Area(*record.take("<4I")))
            elif kind == Kind.LINK:
                area = Area(*record.take("<4I"))
                if address := part.address(record.text()):
                    sheet.link(area, address, record.text())
            elif kind == Kind.MARGINS:
                record.take("2x")
                sheet.margins = [record.text() for _ in range(6)]

    def _value(self, kind: Kind, record: Record) -> Value:
        match kind:
            case Kind.SHARED:
                return self._strings[record.number("I")]
            case Kind.PACKED:
                return unpacked(record.number("i"))
            case Kind.NUMBER:
                return float(record.take("<d")[0])
            case Kind.TEXT:
                return record.text()
            case Kind.RICH_TEXT:
                return self._rich_text(record)
            case Kind.BOOLEAN:
                return bool(record.number("B"))
            case Kind.ERROR:
                return ERRORS.get(record.number("B"), "#N/A")
        return ""

    def _add_comments(self, sheet: Sheet, part: Part) -> None:
        authors: dict[int, str] = {}
        author, area = 0, Area(0, 0, 0, 0)
        for kind, record in in_xlsb(part.read()):
            if kind == Kind.AUTHOR:
                authors[len(authors)] = record.text()
            elif kind == Kind.COMMENT:
                (author,) = record.take("<I")
                area = Area(*record.take("<4I"))
            elif kind == Kind.COMMENT_TEXT:
                overlays.add_note(sheet, area, authors.get(author, ""), PLAIN.shown(self._rich_text(record)))


def _colour(record: Record) -> str:
    flags, index, rgb = record.take("<BB2x3sx")
    return {1: palette_colour(index), 2: rgb_colour(rgb.hex()), 3: theme_colour(index)}.get(flags >> 1, "")
