"""What lies over the cells of an XLSX or XLSB: threads of comments, check boxes, text boxes and charts."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element, ParseError

from forgehand.documents.formats.interface import CONTROLS, Sink
from forgehand.documents.formats.office import blocks
from forgehand.documents.formats.office.open_xml import graphics
from forgehand.documents.formats.office.open_xml.drawing_text import paragraphs
from forgehand.documents.formats.office.open_xml.parts import Part, get, is_true
from forgehand.documents.formats.office.sheets.sheet import Area, Place, Sheet, area_of

_ROW_PIXELS = 20  # of a row of the usual height
_WITH_STATE = ("Checkbox", "Radio", "Drop", "List", "Spin", "Scroll", "Edit")
_WITHOUT_STATE = ("Button", "GBox", "Label")


def add_note(sheet: Sheet, area: Area, author: str, text: str) -> None:
    if not author.startswith("tc="):  # the copy of a thread, for older programs
        sheet.comment((area.top, area.left), author, text)


class Overlays:
    def __init__(self, book: Part, sink: Sink) -> None:
        self._book = book
        self._sink = sink
        self._controls_read = 0
        self._ticked: dict[str, bool] = {}  # the controls of the current sheet, by the id of their shape
        self._people = {get(person, "id"): get(person, "displayName") for person in book.related("person").root}

    def part_of(self, sheet: Sheet, link_id: str) -> Part | None:
        part = self._book.linked(link_id)
        if part.entry:
            return part
        self._sink.note(f"The file holds no cells for the sheet {sheet.name}.", gap=True)
        return None

    def add(self, sheet: Sheet, part: Part, controls: Iterable[Element] = ()) -> None:
        """`controls` are the sheet's own entries for them, which only an XLSX since Excel 2010 has."""
        self._ticked = {
            get(control, "shapeId"): get(properties.root, "checked") == "Checked"
            for control in controls
            if (properties := part.linked(get(control, "{r}id"))).entry
        }
        for threads in part.all_related("threadedComment"):
            for comment in threads.root.iterfind("{*}threadedComment"):
                area = area_of(get(comment, "ref"))
                text = comment.findtext("{*}text", "") + (" (resolved)" if is_true(comment, "done") else "")
                sheet.comment((area.top, area.left), self._people.get(get(comment, "personId"), ""), text)
        for drawing in part.all_related("vmlDrawing"):
            self._add_controls(sheet, drawing)
        for drawing in part.all_related("drawing"):
            self._add_shapes(sheet, drawing)

    def note_unread_controls(self) -> None:
        """Call it after the last sheet."""
        names = self._book.package.entries
        if sum(name.startswith("xl/ctrlprops/") and name.endswith(".xml") for name in names) > self._controls_read:
            self._sink.note(CONTROLS)

    def _add_controls(self, sheet: Sheet, drawing: Part) -> None:
        try:
            shapes = drawing.root.findall("{*}shape")
        except ParseError:  # Excel may write HTML into these drawings
            shapes = []
            markup = drawing.read()
            if any(f'"{kind}"'.encode() in markup for kind in _WITH_STATE):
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
        name = get(shape, "{o}spid") or get(shape, "id")
        return self._ticked.get(name.removeprefix("_x0000_s"), by_order)

    def _add_shapes(self, sheet: Sheet, drawing: Part) -> None:
        for element in drawing.root.iter():
            if element.tag in graphics.DIAGRAMS:
                if text := blocks.joined(graphics.diagram(element, drawing)):
                    sheet.blocks.append(text)
            elif element.tag == "{xdr}sp":
                properties = element.find("*/{xdr}cNvPr")
                if not is_true(properties, "hidden") and get(properties, "id") not in self._ticked:
                    sheet.text_box(blocks.compact(paragraphs(element.find("{xdr}txBody"), drawing)))


def _place_of(control: Element) -> Place | None:
    """The cell at the middle of a control's left edge, since a box often juts into the row above."""
    try:
        column, _, top, below_top, _, _, bottom, below_bottom = map(int, control.findtext("{*}Anchor", "").split(","))
    except ValueError:
        return None
    offsets = sum(min(pixels / _ROW_PIXELS, 0.99) for pixels in (below_top, below_bottom))
    return int((top + bottom + offsets) / 2), column
