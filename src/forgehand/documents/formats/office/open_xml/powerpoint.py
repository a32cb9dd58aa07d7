"""A PPTX as Markdown."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from forgehand.documents.formats.interface import Sink
from forgehand.documents.formats.office import blocks, headers_and_footers
from forgehand.documents.formats.office.blocks import Block
from forgehand.documents.formats.office.open_xml import graphics
from forgehand.documents.formats.office.open_xml.drawing_text import paragraphs
from forgehand.documents.formats.office.open_xml.parts import Package, Part, get, integer, is_false, is_true

_SHAPES = ("{p}sp", "{p}pic", "{p}graphicFrame", "{p}grpSp", "{p}cxnSp")
_MARGINS = ("ftr", "hdr", "dt")
_ON_MASTER = {"ctrTitle": "title", "title": "title", "sldNum": "sldNum"} | {kind: kind for kind in _MARGINS}
_SAME_ROW = 90_000  # 2.5 mm


def write(package: Package, sink: Sink) -> bool:
    """Returns whether there was any text."""
    return _Presentation(package.main_part("ppt/presentation.xml"), sink).write()


class _Presentation:
    def __init__(self, main: Part, sink: Sink) -> None:
        self.main = main
        self.sink = sink
        self.templates: dict[str, Part] = {}
        self.margins: list[str] = []
        self.has_text = False
        lists = [*main.all_related("commentAuthors"), *main.all_related("authors")]
        self.authors = {get(author, "id"): get(author, "name") for part in lists for author in part.root}

    def write(self) -> bool:
        hidden = []
        for number, entry in enumerate(self.main.root.iterfind("{p}sldIdLst/{p}sldId"), 1):
            part = self.main.linked(get(entry, "{r}id"))
            if not part.entry:
                self.sink.note(f"Slide {number} is missing from the file. Ask for a new copy.", gap=True)
            if is_false(part.root, "show"):
                hidden.append(f"slide {number}")
            title, content = self._slide(part)
            self.sink.write("\n\n" if number > 1 else "")
            self.sink.mark(f"slide {number}")
            heading = f"## Slide {number}: {title}" if title and title != f"Slide {number}" else f"## Slide {number}"
            self.sink.write(blocks.joined(blocks.plain(heading) + content))
        if hidden:
            self.sink.note(blocks.hidden_slides(hidden))
        headers_and_footers.write(self.margins, self.sink)
        return self.has_text

    def _slide(self, part: Part) -> tuple[str, list[Block]]:
        layout = self._template(part.related("slideLayout"))
        master = self._template(layout.related("slideMaster"))
        slide = _Page(part, layout.root, master.root)
        content = slide.content()
        notes = _Page(part.related("notesSlide"))
        if text := blocks.compact(notes.content()):
            content += blocks.plain(f"Notes: {text}")
        comments = list(self._comments(part))
        self.has_text = self.has_text or slide.has_text or notes.has_text or bool(comments)
        self.margins += slide.margins + notes.margins
        for page, template in ((part, layout), (layout, master)):
            if is_false(page.root, "showMasterSp"):
                break
            self.margins += _fixed_texts(template)
        return slide.title, content + comments

    def _template(self, part: Part) -> Part:
        """Slides share their layouts and masters, so each is parsed once."""
        return self.templates.setdefault(part.name, part)

    def _comments(self, slide: Part) -> Iterator[Block]:
        for part in slide.all_related("comments"):
            for comment in part.root.iter():
                if comment.tag in ("{p}cm", "{p188}cm", "{p188}reply"):
                    author = self.authors.get(get(comment, "authorId"), "")
                    if get(comment, "status") == "resolved":
                        author += ", resolved"
                    content = blocks.plain(comment.findtext("{p}text", ""))
                    yield from blocks.comment(author, content or paragraphs(comment.find("{p188}txBody"), part))


def _fixed_texts(template: Part) -> Iterator[str]:
    """What a layout or master puts on each of its slides. Its placeholders hold only prompts."""
    for shape in template.root.iter("{p}sp"):
        if _placeholder(shape) is None and not _is_hidden(shape):
            yield blocks.compact(paragraphs(shape.find("{p}txBody"), template))


def _properties(shape: Element) -> Element | None:
    return next(shape.iter("{p}cNvPr"), None)


def _is_hidden(shape: Element) -> bool:
    return is_true(_properties(shape), "hidden")


def _placeholder(shape: Element) -> Element | None:
    return shape.find("*/{p}nvPr/{p}ph")


def _role(shape: Element) -> str:
    """The type of the master's placeholder that the shape takes after, if it is a placeholder."""
    placeholder = _placeholder(shape)
    return "" if placeholder is None else _ON_MASTER.get(get(placeholder, "type"), "body")


def _shapes_in(group: Element) -> Iterator[Element]:
    for child in group:
        if child.tag == "{mc}AlternateContent":
            yield from _shapes_in(child)
        elif child.tag in _SHAPES and not _is_hidden(child):
            yield child


class _Page:
    """A slide, or its page of notes."""

    def __init__(self, part: Part, layout: Element | None = None, master: Element | None = None) -> None:
        self.part = part
        self.layout = Element("none") if layout is None else layout
        self.master = Element("none") if master is None else master
        self.title = ""
        self.margins: list[str] = []
        self.has_text = False
        self.texts: dict[str, str] = {}  # by the id of the shape

    def content(self) -> list[Block]:
        found = [block for tree in self.part.root.iterfind("{p}cSld/{p}spTree") for block in self._group(tree)]
        return found + blocks.plain("\n".join(self._connections()))

    def _group(self, group: Element) -> list[Block]:
        """One block for each shape, so that the lists of two shapes stay apart."""
        contents = filter(None, map(self._shape, self._in_reading_order(group)))
        return [Block(blocks.joined(content), blocks.compact(content)) for content in contents]

    def _in_reading_order(self, group: Element) -> list[Element]:
        """Row by row, but column by column in the layout that compares two sides."""
        placed = [(*self._position(shape), shape) for shape in _shapes_in(group)]
        if get(self.layout, "type") == "twoTxTwoObj":
            placed = [(left, top, shape) for top, left, shape in placed]
        ordered = []
        row = None
        for first, second, shape in sorted(placed, key=lambda each: each[0]):
            if row is None or first - row > _SAME_ROW:
                row = first
            ordered.append(((row, second), shape))
        return [shape for _, shape in sorted(ordered, key=lambda each: each[0])]

    def _position(self, shape: Element) -> tuple[int, int]:
        for each in [shape, *self._models(shape)]:
            if (corner := next(each.iter("{a}off"), None)) is not None:
                return integer(get(corner, "y")), integer(get(corner, "x"))
        return 0, 0

    def _models(self, shape: Element) -> list[Element]:
        """The placeholders of the layout and the master from which the shape inherits."""
        role = _role(shape)
        if not role:
            return []
        index = get(_placeholder(shape), "idx")
        on_layout = [each for each in self.layout.iter("{p}sp") if _role(each) == role]
        on_layout.sort(key=lambda each: get(_placeholder(each), "idx") != index)
        return on_layout[:1] + [each for each in self.master.iter("{p}sp") if _role(each) == role][:1]

    def _shape(self, shape: Element) -> list[Block]:
        description = graphics.description(_properties(shape))
        if shape.tag == "{p}grpSp":
            return self._group(shape)
        if shape.tag == "{p}graphicFrame":
            return self._frame(shape)
        found = self._text(shape)
        if shape.find("*/{a}blip") is not None or shape.find("{p}spPr/{a}blipFill") is not None:
            # The fill of a shape with text is only its background.
            found = found or blocks.plain(graphics.picture(shape, self.part, description))
        if found and (address := self.part.address(get(shape.find("*/{p}cNvPr/{a}hlinkClick"), "{r}id"))):
            found += blocks.plain(f"Link: {address}")
        return found

    def _text(self, shape: Element) -> list[Block]:
        role = _role(shape)
        styles = [style for model in self._models(shape) for style in model.iterfind("{p}txBody/{a}lstStyle")]
        if role in ("title", "body"):
            styles += self.master.findall(f"{{p}}txStyles/{{p}}{role}Style")
        found = paragraphs(shape.find("{p}txBody"), self.part, styles)
        if not found or role == "sldNum":
            return []
        text = " ".join(blocks.compact(found).split())
        if role in _MARGINS:
            self.margins.append(text)
            return []
        self.has_text = True
        self.texts[get(_properties(shape), "id")] = text
        if role == "title" and not self.title and self.part.root.tag == "{p}sld":
            self.title = text
            return []
        return found

    def _frame(self, frame: Element) -> list[Block]:
        for element in frame.iter():
            if element.tag == "{p}oleObj":
                return blocks.plain(graphics.embedded_object(element, self.part))
            if element.tag == "{a}tbl":
                self.has_text = True
                return blocks.table([list(map(self._cell, row.findall("{a}tc"))) for row in element.findall("{a}tr")])
            if element.tag in graphics.DIAGRAMS:
                self.has_text = True
                return graphics.diagram(element, self.part)
        return []

    def _cell(self, cell: Element) -> list[Block]:
        if is_true(cell, "hMerge") or is_true(cell, "vMerge"):
            return []
        return paragraphs(cell.find("{a}txBody"), self.part)

    def _connections(self) -> Iterator[str]:
        """The lines that are attached to a shape with text at both ends, as in a flow chart."""
        for line in self.part.root.iter("{p}cxnSp"):
            start, end = (self.texts.get(get(line.find(f".//{{a}}{tag}"), "id")) for tag in ("stCxn", "endCxn"))
            if start and end and not _is_hidden(line):
                back, forth = (
                    get(line.find(f".//{{a}}{tag}End"), "type") not in ("", "none") for tag in ("head", "tail")
                )
                arrow = {(True, True): "↔", (True, False): "←", (False, True): "→"}.get((back, forth), "—")
                yield f"{start[:60]} {arrow} {end[:60]}"
