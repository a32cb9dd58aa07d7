"""SmartArt as a nested list."""

from xml.etree.ElementTree import Element

from forgehand.documents.formats.office import blocks
from forgehand.documents.formats.office.blocks import BULLET, PLAIN, Block
from forgehand.documents.formats.office.open_xml.drawing_text import one_line
from forgehand.documents.formats.office.open_xml.parts import Part, get, integer


def smart_art(data: Part) -> list[Block]:
    texts = {get(point, "modelId"): one_line(point.find("{dgm}t"), data) for point in data.root.iter("{dgm}pt")}
    below: dict[str, list[Element]] = {}
    for connection in sorted(data.root.iter("{dgm}cxn"), key=lambda each: integer(get(each, "srcOrd"))):
        if get(connection, "type") in ("", "parOf"):
            below.setdefault(get(connection, "srcId"), []).append(connection)
    found = []

    def add(point: str, depth: int) -> None:
        if point not in texts:
            return
        text = texts.pop(point)
        found.extend(blocks.paragraph([(text, PLAIN)], label=BULLET, depth=depth))
        for connection in below.get(point, []):
            for end in ("parTransId", "destId", "sibTransId"):  # the arrows can have text too
                add(get(connection, end), depth + bool(text))

    tops = [get(point, "modelId") for point in data.root.iter("{dgm}pt") if get(point, "type") == "doc"]
    for point in [*tops, *texts]:
        add(point, 0)
    return found
