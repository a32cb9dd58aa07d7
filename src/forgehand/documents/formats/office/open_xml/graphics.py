"""What both a page and a slide can hold besides text: pictures, charts, SmartArt and embedded files."""

from xml.etree.ElementTree import Element

from forgehand.documents.formats.office import blocks
from forgehand.documents.formats.office.blocks import Block
from forgehand.documents.formats.office.open_xml.charts import chart
from forgehand.documents.formats.office.open_xml.parts import Part, get
from forgehand.documents.formats.office.open_xml.smart_art import smart_art

DIAGRAMS = ("{c}chart", "{cx}chart", "{dgm}relIds")


def diagram(element: Element, part: Part) -> list[Block]:
    """The element's tag is one of `DIAGRAMS`."""
    if element.tag == "{dgm}relIds":
        return smart_art(part.linked(get(element, "{r}dm")))
    return chart(part.linked(get(element, "{r}id")))


def description(properties: Element | None) -> str:
    return get(properties, "descr") or get(properties, "title")


def picture(element: Element, part: Part, text: str) -> str:
    image = element.find(".//{a}blip")
    return blocks.picture(part.linked(get(image, "{r}embed")).file_name or part.address(get(image, "{r}link")), text)


def embedded_object(element: Element, part: Part) -> str:
    link_id = get(element, "{r}id")
    if name := part.linked(link_id).file_name:
        return blocks.place_of(name)
    return f"[linked object: {part.address(link_id)}]"
