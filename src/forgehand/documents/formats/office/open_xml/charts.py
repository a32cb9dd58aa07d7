"""A chart as its titles and a table of the values that it last showed."""

from functools import lru_cache
from xml.etree.ElementTree import Element

from forgehand.documents.formats.office import blocks
from forgehand.documents.formats.office.blocks import Block
from forgehand.documents.formats.office.number_formats import NumberFormat
from forgehand.documents.formats.office.open_xml.drawing_text import one_line, paragraphs
from forgehand.documents.formats.office.open_xml.parts import Part, get, integer, is_on

_number_format = lru_cache(NumberFormat)
_Points = dict[int, str]
_Column = tuple[str, _Points]


def chart(part: Part) -> list[Block]:
    root = part.root
    title = _title(root.find("{c}chart/{c}title"), part) or _title(root.find("{cx}chart/{cx}title"), part)
    found = blocks.plain(blocks.chart(title))
    axes = [*root.iterfind(".//{c}plotArea/*/{c}title"), *root.iterfind(".//{cx}axis/{cx}title")]
    if names := [name for axis in axes if (name := _title(axis, part))]:
        found += blocks.plain(f"Axes: {'; '.join(names)}")
    from_1904 = is_on(root.find("{c}date1904"), "val")
    series = [_series(each, from_1904) for each in root.iter("{c}ser")] + _newer_series(root, from_1904)
    tables: dict[tuple[tuple[int, str], ...], list[_Column]] = {}  # series share a table if they share categories
    for categories, columns in series:
        tables.setdefault(tuple(categories.items()), []).extend(columns)
    for labels, columns in tables.items():
        found += _table([("", dict(labels)), *columns] if labels else columns)
    for label in root.iterfind(".//{c}dLbl/{c}tx/{c}rich"):
        if label.find(".//{a}fld") is None:  # a field repeats a value
            found += paragraphs(label, part)
    for drawing in part.all_related("chartUserShapes"):
        for body in drawing.root.iterfind(".//{*}txBody"):
            found += paragraphs(body, drawing)
    return found


def _title(title: Element | None, part: Part) -> str:
    if title is None:
        return ""
    return one_line(title.find(".//{*}rich"), part) or title.findtext(".//{*}v", "")


def _series(series: Element, from_1904: bool) -> tuple[_Points, list[_Column]]:
    def points(name: str) -> _Points:
        levels = series.findall(f"{{c}}{name}//{{c}}lvl") or series.findall(f"{{c}}{name}//{{c}}pt/..")
        return _points(levels, from_1904)

    name = " ".join(value.text or "" for value in series.iterfind("{c}tx//{c}v"))
    columns = [(name, points("val") or points("yVal"))]
    if sizes := points("bubbleSize"):
        columns.append(("Size", sizes))
    return points("cat") or points("xVal"), columns


def _newer_series(root: Element, from_1904: bool) -> list[tuple[_Points, list[_Column]]]:
    """Waterfalls, funnels and the other kinds since Office 2016 keep their data apart from their series."""
    names = {get(each.find("{cx}dataId"), "val"): each.findtext(".//{cx}v", "") for each in root.iter("{cx}series")}
    found = []
    for data in root.iter("{cx}data"):
        values = _points(data.findall("{cx}numDim/{cx}lvl"), from_1904)
        categories = _points(data.findall("{cx}strDim/{cx}lvl"), from_1904)
        found.append((categories, [(names.get(get(data, "id"), ""), values)]))
    return found


def _points(levels: list[Element], from_1904: bool) -> _Points:
    """Categories may have several levels, the innermost first."""
    points: _Points = {}
    for level in levels:
        code = level.findtext("{c}formatCode") or get(level, "formatCode")
        is_numeric = bool(code) or level.tag in ("{c}numCache", "{c}numLit")
        for point in level.iterfind("{*}pt"):
            text = point.findtext("{c}v", point.text or "")
            if is_numeric:
                text = _number(text, get(point, "formatCode") or code, from_1904)
            at = integer(get(point, "idx"))
            points[at] = f"{text} / {points[at]}" if at in points else text
    return points


def _number(stored: str, code: str, from_1904: bool) -> str:
    try:
        return _number_format(code, from_1904).number(float(stored))
    except ValueError:
        return stored


def _table(columns: list[_Column]) -> list[Block]:
    rows = [[name for name, _ in columns]]
    for at in sorted({at for _, points in columns for at in points}):
        rows.append([points.get(at, "") for _, points in columns])
    return blocks.table([[blocks.plain(text) for text in row] for row in rows])
