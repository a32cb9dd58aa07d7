"""The cells of an XLSX."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from xml.etree.ElementTree import Element

from forgehand.documents.formats.interface import NO_RESULT, Sink
from forgehand.documents.formats.office.number_formats import general
from forgehand.documents.formats.office.open_xml.parts import TRUE, Package, Part, get, is_true, name_of
from forgehand.documents.formats.office.sheets import overlays
from forgehand.documents.formats.office.sheets.sheet import Area, Sheet, area_of, column_of
from forgehand.documents.formats.office.sheets.styles import (
    PLAIN,
    Font,
    Formats,
    Runs,
    Style,
    Value,
    palette_colour,
    rgb_colour,
    theme_colour,
)

_ESCAPES = re.compile(r"(?:_x[0-9A-Fa-f]{4}_)+")
_RICH_VALUE = "A picture or linked data in a cell is left out, and reads #VALUE!. Ask for a copy as PDF."
_LINK_FORMULA = re.compile(r'HYPERLINK\(\s*"([^"]+)"\s*[,)]', re.IGNORECASE)
_SHIFTS = {"superscript": "sup", "subscript": "sub"}


class Workbook:
    def __init__(self, package: Package, sink: Sink) -> None:
        self._sink = sink
        self._book = book = Part(package, "xl/workbook.xml")
        from_1904 = is_true(book.root.find("{*}workbookPr"), "date1904")
        self._styles = _styles(book.related("styles", "xl/styles.xml").root, from_1904)
        strings = book.related("sharedStrings", "xl/sharedStrings.xml")
        self._strings = [] if strings.is_empty else list(map(_string, strings.streamed()))
        self._is_uncalculated = is_true(book.root.find("{*}calcPr"), "fullCalcOnLoad")

    def sheets(self) -> Iterator[Sheet]:
        around = overlays.Overlays(self._book, self._sink)
        for entry in self._book.root.iterfind("{*}sheets/{*}sheet"):
            sheet = Sheet(_unescaped(entry.get("name", "")), entry.get("state", "visible") != "visible")
            if part := around.part_of(sheet, get(entry, "{r}id")):
                self._add_cells(sheet, part.streamed("{*}sheetData"))
                self._add_rest(sheet, part)
                around.add(sheet, part, part.root.iterfind(".//{*}control"))
            yield sheet
        around.note_unread_controls()

    def _add_cells(self, sheet: Sheet, rows: Iterator[Element]) -> None:
        styles = self._styles
        formulas = _Formulas(sheet, self._is_uncalculated)
        row = -1
        for element in rows:
            row = int(element.get("r") or row + 2) - 1
            if element.get("hidden") in TRUE:
                sheet.hidden_rows.add(row)
            space = element.tag.removesuffix("row")
            value_tag, formula_tag, string_tag = f"{space}v", f"{space}f", f"{space}is"
            texts = sheet.rows[row]
            column = -1
            for cell in element:
                address = cell.get("r")
                column = column_of(address.rstrip("0123456789")) if address else column + 1
                style = styles.get(cell.get("s", "0"), PLAIN)
                kind = cell.get("t", "n")
                value: Value = ""
                stored = formula = None
                for child in cell:
                    tag = child.tag
                    if tag == value_tag:
                        if stored := child.text or "":
                            value = self._value(cell, kind, stored)
                    elif tag == string_tag:
                        value = _string(child)
                    elif tag == formula_tag:
                        formula = child
                # Most cells need nothing of their style, and a workbook can have millions.
                if style is PLAIN and type(value) is str:
                    if text := value.rstrip():
                        texts[column] = text
                elif style is PLAIN and type(value) is float:
                    texts[column] = general(value)
                else:
                    sheet.put(row, column, value, style)
                if formula is not None:
                    has_result = value != "" or (kind != "n" and stored is not None)
                    formulas.add(row, column, formula.text, value if has_result else None)
        if formulas.show():
            self._sink.note(NO_RESULT)

    def _value(self, cell: Element, kind: str, stored: str) -> Value:
        try:
            if kind == "n":
                return float(stored)
            if kind == "s":
                return self._strings[int(stored)]
        except ValueError:
            return stored
        except IndexError:
            self._sink.note("The file is damaged: the text of some cells is missing. Ask for a new copy.", gap=True)
            return ""
        if kind == "b":
            return stored.strip() in TRUE
        if kind == "d":
            with suppress(ValueError):
                return str(datetime.fromisoformat(stored)).removesuffix(" 00:00:00")
        if kind == "e" and cell.get("vm"):
            self._sink.note(_RICH_VALUE)
        return _unescaped(stored)

    def _add_rest(self, sheet: Sheet, part: Part) -> None:
        rest = part.root
        for columns in rest.iterfind("{*}cols/*"):
            if is_true(columns, "hidden"):
                sheet.hidden_columns.append(range(int(columns.get("min", "1")) - 1, int(columns.get("max", "0"))))
        sheet.merged = [area_of(area.get("ref", "")) for area in rest.iterfind("{*}mergeCells/*")]
        sheet.margins = [_unescaped(margin.text or "") for margin in rest.iterfind("{*}headerFooter/*")]
        for link in rest.iterfind("{*}hyperlinks/*"):
            if address := part.address(get(link, "{r}id")):
                sheet.link(area_of(link.get("ref", "")), address, link.get("location", ""))
        for related in part.all_related("comments"):
            comments = related.root
            authors = {str(at): author.text or "" for at, author in enumerate(comments.iterfind("{*}authors/*"))}
            for comment in comments.iterfind("{*}commentList/*"):
                area = area_of(comment.get("ref", ""))
                text = "".join(PLAIN.shown(_string(body)) for body in comment.iterfind("{*}text"))
                overlays.add_note(sheet, area, authors.get(comment.get("authorId", ""), ""), text)


class _Formulas:
    """Finds the formulas of a sheet that have no result."""

    def __init__(self, sheet: Sheet, is_uncalculated: bool) -> None:
        self._sheet = sheet
        self._missing: list[tuple[int, int, str | None]] = []
        # Some libraries store 0 for every result, and ask Excel to calculate on opening.
        self._zeros: list[tuple[int, int, str | None]] = []
        self._doubts_zeros = is_uncalculated

    def add(self, row: int, column: int, formula: str | None, result: Value | None) -> None:
        if result is None:
            self._missing.append((row, column, formula))
        elif self._doubts_zeros and result == 0:
            self._zeros.append((row, column, formula))
        else:
            self._doubts_zeros = self._doubts_zeros and result == ""
            if formula and (link := _LINK_FORMULA.match(formula)):
                self._sheet.link(Area(row, row, column, column), link[1])

    def show(self) -> bool:
        """Puts them in their cells, and returns whether there are any."""
        found = self._missing + self._zeros if self._doubts_zeros else self._missing
        for row, column, formula in found:
            self._sheet.rows[row][column] = f"={formula or '(the formula before, filled in)'}"
        return bool(found)


def _string(item: Element) -> str | Runs:
    if len(item) == 1 and not len(item[0]):
        return _unescaped(item[0].text or "")
    runs: Runs = []
    for child in item:
        if name_of(child) == "t":
            runs.append((_unescaped(child.text or ""), None))
        elif name_of(child) == "r":
            font = child.find("{*}rPr")
            runs.append((_unescaped(child.findtext("{*}t", "")), None if font is None else _font(font)))
    if any(font for _, font in runs):
        return runs
    return "".join(text for text, _ in runs)


def _styles(styles: Element, from_1904: bool) -> dict[str, Style]:
    codes = {int(one.get("numFmtId", "0")): one.get("formatCode", "") for one in styles.iterfind("{*}numFmts/*")}
    formats = Formats(codes, from_1904)
    fonts = {str(at): _font(font) for at, font in enumerate(styles.iterfind("{*}fonts/*"))}
    fills = {str(at): _fill(fill) for at, fill in enumerate(styles.iterfind("{*}fills/*"))}
    found = {}
    for at, entry in enumerate(styles.iterfind("{*}cellXfs/*")):
        alignment = entry.find("{*}alignment")
        is_left = get(alignment, "horizontal") != "right"
        style = Style(
            formats[int(entry.get("numFmtId", "0"))],
            fonts.get(entry.get("fontId", "0"), Font()),
            fills.get(entry.get("fillId", "0"), ""),
            indent=min(int(get(alignment, "indent") or 0), 250) if is_left else 0,
            is_check_box=entry.find(".//{*}xfComplement") is not None,
        )
        if not style.is_plain:
            found[str(at)] = style
    return found


def _font(font: Element) -> Font:
    properties = {name_of(child): child for child in font}
    values = {name: child.get("val", "1") for name, child in properties.items()}
    return Font(
        values.get("name") or values.get("rFont", ""),
        values.get("strike") in TRUE,
        _SHIFTS.get(values.get("vertAlign", ""), ""),
        _colour(properties.get("color")),
    )


def _fill(fill: Element) -> str:
    if get(fill.find("{*}patternFill"), "patternType") in ("", "none"):
        return ""
    return _colour(fill.find("*/{*}fgColor"))


def _colour(colour: Element | None) -> str:
    if colour is None:
        return ""
    if theme := colour.get("theme"):
        return theme_colour(int(theme))
    if index := colour.get("indexed"):
        return palette_colour(int(index))
    return rgb_colour(colour.get("rgb", ""))


def _unescaped(text: str) -> str:
    """Excel writes a character that XML cannot hold, such as a carriage return, as `_x000D_`."""
    if "_x" not in text:
        return text
    return _ESCAPES.sub(lambda found: bytes.fromhex(re.sub("[_x]", "", found[0])).decode("utf-16-be", "replace"), text)
