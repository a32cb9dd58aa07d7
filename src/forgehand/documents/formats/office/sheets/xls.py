"""An XLS. xlrd gives the cells; headers, text boxes and the titles of charts come from the records that it skips."""

import io
import struct
from collections.abc import Iterator
from typing import Any

import xlrd
from olefile import OleFileIO

from forgehand.documents.formats.interface import Source
from forgehand.documents.formats.office.sheets.sheet import Area, Sheet
from forgehand.documents.formats.office.sheets.styles import (
    ERRORS,
    PLAIN,
    RIGHT_ALIGNED,
    SHIFTS,
    Font,
    Formats,
    Style,
    Value,
    palette_colour,
    runs_of,
)

_BEGIN, _END, _PASSWORD, _SHEET = 0x809, 0x0A, 0x2F, 0x85
_HEADER, _FOOTER, _OBJECT, _OBJECT_TEXT, _CONTINUED, _CHART, _CHART_TEXT = 0x14, 0x15, 0x5D, 0x1B6, 0x3C, 0x1002, 0x100D
_WORKSHEET = 0
_NOT_TEXT_BOXES = (b"\x0b", b"\x0c", b"\x19")  # a check box, an option button and a comment
_EXCEL_97 = 80


def sheets(source: Source) -> Iterator[Sheet]:
    with OleFileIO(str(source.path)) as container:
        stream = container.openstream("Workbook" if container.exists("Workbook") else "Book").read()
    entries = []
    for kind, record in _records(stream, 0):
        if kind == _PASSWORD:
            raise source.locked("the workbook")
        if kind == _SHEET:
            entries.append(record)
    book = xlrd.open_workbook(
        file_contents=stream, logfile=io.StringIO(), formatting_info=True, on_demand=True, ragged_rows=True
    )
    fonts = dict(enumerate(map(_font, book.font_list)))
    styles = dict(enumerate(_styles(book, fonts)))
    number = 0
    for entry in entries:
        start, state, kind = struct.unpack_from("<IBB", entry)
        sheet = Sheet(_text(book, entry[7:], entry[6]), bool(state & 3))
        if kind == _WORKSHEET:
            cells = book.sheet_by_index(number)
            _add_cells(sheet, cells, styles, fonts)
            _add_rest(sheet, cells)
            book.unload_sheet(number)
            number += 1
        _add_skipped(sheet, book, _records(stream, start))
        yield sheet


def _font(font: Any) -> Font:
    return Font(font.name, bool(font.struck_out), SHIFTS.get(font.escapement, ""), palette_colour(font.colour_index))


def _styles(book: Any, fonts: dict[int, Font]) -> Iterator[Style]:
    codes = {one.format_key: one.format_str for one in book.format_list}
    formats = Formats(codes, bool(book.datemode))
    for style in book.xf_list:
        fill = palette_colour(style.background.pattern_colour_index) if style.background.fill_pattern else ""
        indent = 0 if style.alignment.hor_align == RIGHT_ALIGNED else style.alignment.indent_level
        yield Style(formats[style.format_key], fonts.get(style.font_index, Font()), fill, indent)


def _add_cells(sheet: Sheet, cells: Any, styles: dict[int, Style], fonts: dict[int, Font]) -> None:
    for row in range(cells.nrows):
        for column, (kind, stored) in enumerate(zip(cells.row_types(row), cells.row_values(row), strict=True)):
            if kind == xlrd.XL_CELL_EMPTY:
                continue
            value: Value = stored
            if kind == xlrd.XL_CELL_BOOLEAN:
                value = bool(stored)
            elif kind == xlrd.XL_CELL_ERROR:
                value = ERRORS.get(stored, "#N/A")
            elif starts := cells.rich_text_runlist_map.get((row, column)):
                value = runs_of(stored, [(start, fonts.get(font)) for start, font in starts])
            sheet.put(row, column, value, styles.get(cells.cell_xf_index(row, column), PLAIN))


def _add_rest(sheet: Sheet, cells: Any) -> None:
    sheet.merged = [Area(top, bottom - 1, left, right - 1) for top, bottom, left, right in cells.merged_cells]
    sheet.hidden_rows = {row for row, look in cells.rowinfo_map.items() if look.hidden}
    sheet.hidden_columns = [range(column, column + 1) for column, look in cells.colinfo_map.items() if look.hidden]
    for link in cells.hyperlink_list:
        target = link.url_or_path or ""
        if isinstance(target, bytes):
            target = target.decode("cp1252", "replace")
        sheet.link(Area(link.frowx, link.lrowx, link.fcolx, link.lcolx), target, link.textmark or "")
    for place, note in cells.cell_note_map.items():
        sheet.comment(place, note.author, note.text)


def _add_skipped(sheet: Sheet, book: Any, records: Iterator[tuple[int, bytes]]) -> None:
    charts: list[list[str]] = []
    is_text_box = False
    text, length = "", 0
    for kind, record in records:
        if kind in (_HEADER, _FOOTER) and record:
            sheet.margins.append(_text(book, record[2 if book.biff_version >= _EXCEL_97 else 1 :]))
        elif kind == _CHART:
            charts.append([])
        elif kind == _CHART_TEXT and charts:
            charts[-1].append(" ".join(_text(book, record[3:]).split()))
        elif kind == _OBJECT:
            is_text_box = record[4:5] not in _NOT_TEXT_BOXES
        elif kind == _OBJECT_TEXT and is_text_box:
            text, length = "", int.from_bytes(record[10:12], "little")
        elif kind == _CONTINUED and length:
            text += _text(book, record)
            if len(text.encode("utf-16-le")) >= 2 * length:
                sheet.text_box(text)
                length = 0
    sheet.blocks += [f"[Chart: {'; '.join(texts)}]" if texts else "[Chart]" for texts in charts]


def _records(stream: bytes, at: int) -> Iterator[tuple[int, bytes]]:
    """The records of the workbook or the sheet that begins there, with those of the charts in it."""
    depth = 0
    while at + 4 <= len(stream):
        kind, size = struct.unpack_from("<HH", stream, at)
        at += 4 + size
        yield kind, stream[at - size : at]
        depth += (kind == _BEGIN) - (kind == _END)
        if depth <= 0:
            return


def _text(book: Any, data: bytes, length: int | None = None) -> str:
    if book.biff_version < _EXCEL_97:
        return data[:length].decode(book.encoding, "replace")
    is_wide = data[:1] == b"\1"
    return data[1:].decode("utf-16-le" if is_wide else "latin-1", "replace")[:length]
