"""What lies over the cells of an XLSX or XLSB: threads of comments, check boxes, text boxes and charts."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from xml.etree.ElementTree import Element, ParseError, fromstring

from forgehand.documents.formats import markdown
from forgehand.documents.formats.interface import CONTROLS, Sink
from forgehand.documents.formats.office.sheets.number_formats import NumberFormat
from forgehand.documents.formats.office.sheets.parts import Parts, Relation, is_on, name_of, relation_id
from forgehand.documents.formats.office.sheets.sheet import Area, Place, Sheet, area_of
from forgehand.documents.formats.office.sheets.styles import Font, marked

_ROW_PIXELS = 20  # of a row of the usual height
_WITH_STATE = ("Checkbox", "Radio", "Drop", "List", "Spin", "Scroll", "Edit")
_WITHOUT_STATE = ("Button", "GBox", "Label")


def add_note(sheet: Sheet, area: Area, author: str, text: str) -> None:
    if not author.startswith("tc="):  # the copy of a thread, for older programs
        sheet.comment((area.top, area.left), author, text)


class Overlays:
    def __init__(self, parts: Parts, book: str, sink: Sink) -> None:
        self._parts = parts
        self._sink = sink
        self._controls_read = 0
        self._ticked: dict[str, bool] = {}  # the controls of the current sheet, by the id of their shape
        self._people = {
            person.get("id"): person.get("displayName", "")
            for name in parts.related(book, "person")
            for person in parts.xml(name)
        }

    def part_of(self, sheet: Sheet, relation: Relation | None) -> str | None:
        if relation and relation.target in self._parts:
            return relation.target
        self._sink.note(f"The file holds no cells for the sheet {sheet.name}.")
        return None

    def add(self, sheet: Sheet, part: str, controls: Iterable[Element] = ()) -> None:
        """`controls` are the sheet's own entries for them, which only an XLSX since Excel 2010 has."""
        relations = self._parts.relations(part)
        self._ticked = {
            control.get("shapeId", ""): self._parts.xml(link.target).get("checked") == "Checked"
            for control in controls
            if (link := relations.get(relation_id(control)))
        }
        for name in self._parts.related(part, "threadedComment"):
            for comment in self._parts.xml(name).iterfind("{*}threadedComment"):
                area = area_of(comment.get("ref", ""))
                text = comment.findtext("{*}text", "") + (" (resolved)" if is_on(comment.get("done")) else "")
                sheet.comment((area.top, area.left), self._people.get(comment.get("personId"), ""), text)
        for name in self._parts.related(part, "vmlDrawing"):
            self._add_controls(sheet, self._parts.read(name))
        for name in self._parts.related(part, "drawing"):
            self._add_shapes(sheet, self._parts.xml(name), self._parts.relations(name))

    def note_unread_controls(self) -> None:
        """Call it after the last sheet."""
        if self._parts.count("xl/activeX/") or self._parts.count("xl/ctrlProps/") > self._controls_read:
            self._sink.note(CONTROLS)

    def _add_controls(self, sheet: Sheet, drawing: bytes) -> None:
        try:
            shapes = fromstring(drawing).findall("{*}shape")
        except ParseError:  # Excel may write HTML into these drawings
            shapes = []
            if any(f'"{kind}"'.encode() in drawing for kind in _WITH_STATE):
                self._sink.note(CONTROLS)
        controls = [
            (shape, data)
            for shape in shapes
            for data in shape.iterfind("{*}ClientData")
            if data.get("ObjectType") != "Note"
        ]
        # LibreOffice leaves the state and the id out of the drawing, but keeps the order.
        in_order = list(self._ticked.values()) if len(self._ticked) == len(controls) else []
        for position, (shape, data) in enumerate(controls):
            kind = data.get("ObjectType", "")
            label = " ".join("".join(text for box in shape.iterfind("{*}textbox") for text in box.itertext()).split())
            is_ticked = self._is_ticked(shape, data, in_order[position] if in_order else None)
            if kind in ("Checkbox", "Radio") and is_ticked is not None and (place := _place_of(data)):
                sheet.remarks.append((place, f"{'☒' if is_ticked else '☐'} {label}".strip()))
                self._controls_read += 1
            elif kind in _WITHOUT_STATE:
                sheet.text_box(label)
                self._controls_read += 1
            elif kind in _WITH_STATE:
                self._sink.note(CONTROLS)

    def _is_ticked(self, shape: Element, data: Element, by_order: bool | None) -> bool | None:
        if not self._ticked:
            return data.findtext("{*}Checked", "").strip() == "1"
        name = shape.get("{urn:schemas-microsoft-com:office:office}spid") or shape.get("id", "")
        return self._ticked.get(name.removeprefix("_x0000_s"), by_order)

    def _add_shapes(self, sheet: Sheet, parent: Element, relations: dict[str, Relation]) -> None:
        for element in parent:
            name = name_of(element)
            if name == "AlternateContent":  # the fallback has an equation as plain text, and else only an excuse
                has_equation = element.find(".//{*}oMath") is not None
                self._add_shapes(sheet, element[-1] if has_equation else element[0], relations)
            elif name == "sp":
                names = next((found.attrib for found in element.iterfind("*/{*}cNvPr")), {})
                if not is_on(names.get("hidden")) and names.get("id") not in self._ticked:
                    sheet.text_box(_paragraphs(element))
            elif name == "chart" and (chart := relations.get(relation_id(element))):
                _add_chart(sheet, self._parts.xml(chart.target))
            elif name == "relIds" and (diagram := relations.get(relation_id(element, "dm"))):
                sheet.text_box(_paragraphs(self._parts.xml(diagram.target)))
            else:
                self._add_shapes(sheet, element, relations)


def _place_of(control: Element) -> Place | None:
    """The cell at the middle of a control's left edge, since a box often juts into the row above."""
    try:
        column, _, top, below_top, _, _, bottom, below_bottom = map(int, control.findtext("{*}Anchor", "").split(","))
    except ValueError:
        return None
    offsets = sum(min(pixels / _ROW_PIXELS, 0.99) for pixels in (below_top, below_bottom))
    return int((top + bottom + offsets) / 2), column


def _paragraphs(shape: Element) -> str:
    lines = (marked(_runs(paragraph)).strip() for paragraph in shape.iterfind(".//{*}p"))
    return "\n".join(filter(None, lines))


def _runs(paragraph: Element) -> Iterator[tuple[str, Font]]:
    for run in paragraph:
        look = next((properties.attrib for properties in run.iterfind("{*}rPr")), {})
        height = look.get("baseline", "0")
        shift = "" if height.startswith("0") else "sub" if height.startswith("-") else "sup"
        text = "\n" if name_of(run) == "br" else run.findtext("{*}t", "")
        yield text, Font(is_struck=look.get("strike", "noStrike") != "noStrike", shift=shift)


def _add_chart(sheet: Sheet, chart: Element) -> None:
    """Its titles, and a table of the values that it shows."""
    titles = (_paragraphs(title) or title.findtext(".//{*}v", "") for title in chart.iterfind(".//{*}title"))
    tables: dict[tuple[tuple[int, str], ...], list[tuple[str, dict[int, str]]]] = {}
    for series in chart.iterfind(".//{*}ser"):
        labels = _points(series, "cat") or _points(series, "xVal")
        name = " ".join(part.text or "" for part in series.iterfind("{*}tx//{*}v"))
        tables.setdefault(tuple(labels.items()), []).append((name, _points(series, "val") or _points(series, "yVal")))
    blocks = []
    for categories, members in tables.items():
        names = [name or f"Series {number}" for number, (name, _) in enumerate(members, 1)]
        columns = [dict(categories), *(values for _, values in members)]
        rows = [[column.get(at, "") for column in columns] for at in sorted(set[int]().union(*columns))]
        blocks.append(markdown.table([["", *names], *rows]))
    sheet.chart([" ".join(title.split()) for title in titles], blocks)


def _points(series: Element, name: str) -> dict[int, str]:
    code = series.findtext(f"{{*}}{name}//{{*}}formatCode")
    number_format = NumberFormat(code or "")
    points: dict[int, str] = {}
    for point in series.iterfind(f"{{*}}{name}//{{*}}pt"):
        text = point.findtext("{*}v", "")
        if code is not None:
            with suppress(ValueError):
                text = number_format.number(float(text))
        at = int(point.get("idx", "0"))
        points[at] = f"{text} {points[at]}" if at in points else text  # categories can have levels
    return points
