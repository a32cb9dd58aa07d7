"""draw.io diagrams: each page's shapes within their containers, then its edges."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from forgehand.documents.formats.html_text import to_markdown
from forgehand.documents.formats.interface import Sink, Source
from forgehand.documents.formats.structured.drawio_file import pages_of

_MOST_NAME_CHARS = 80  # of a label, where each of its edges repeats it
_MOST_INDENTS = 20
_PLAIN_HEADS = ("none", "classic", "classicThin", "open", "openThin", "block", "blockThin")
_PLACEHOLDER = re.compile(r"%([^%\s]+)%")


@dataclass(eq=False)
class _Cell:
    attributes: dict[str, str]
    style: dict[str, str]
    label: str
    place: tuple[float, float]  # top and left, within its parent

    @property
    def id(self) -> str:
        return self.attributes.get("id", "")

    @property
    def is_edge(self) -> bool:
        return self.attributes.get("edge") == "1"

    @property
    def shape(self) -> str:
        """What stands for a shape with no label, such as `[aws4.lambda]`."""
        bare = next((name for name, value in self.style.items() if name and not value), "shape")
        return f"[{(self.style.get('resIcon') or self.style.get('shape') or bare).removeprefix('mxgraph.')}]"

    @property
    def remarks(self) -> str:
        remarks = [f"{name}: {self.attributes[name]}" for name in ("tooltip", "link") if self.attributes.get(name)]
        if self.attributes.get("visible") == "0":
            remarks.append("hidden")
        return "".join(f" ({' '.join(remark.split())})" for remark in remarks)


def parse(source: Source) -> list[tuple[str, str]]:
    """Each page's name and text."""
    pages = [(name, _Page(model).text()) for name, model in pages_of(source)]
    if not pages:
        raise ValueError("it has no pages")
    return pages


def write(pages: list[tuple[str, str]], sink: Sink) -> None:
    sink.note("Colours, positions and shapes that have no label and no edge are left out.")
    for number, (name, text) in enumerate(pages, 1):
        sink.mark(f"page {number}")
        sink.write(f"[page {number}] {name}".rstrip() + f"\n{text}\n")


class _Page:
    def __init__(self, model: Element) -> None:
        self._cells = [_cell_of(element) for element in model.findall("root/*")]
        self._by_id = {cell.id: cell for cell in self._cells}
        self._edges = [cell for cell in self._cells if cell.is_edge]
        self._ends = {self._related(edge, end) for edge in self._edges for end in ("source", "target")}
        self._children: dict[_Cell | None, list[_Cell]] = defaultdict(list)
        for cell in sorted(self._cells, key=lambda cell: cell.place):
            if not cell.is_edge:
                self._children[self._related(cell, "parent")].append(cell)
        self._names: dict[_Cell, str] = {}
        self._uses: Counter[str] = Counter()
        self._done: set[_Cell] = set()

    def text(self) -> str:
        labels = [self._label_with_children(edge, ", ") for edge in self._edges]
        self._done.update(self._edges)
        # In a damaged file, cells may be one another's parents, so that no root leads to them.
        lines = [line for top in (*self._children[None], *self._cells) for line in self._outline(top)]
        edges = [line for edge, label in zip(self._edges, labels, strict=True) if (line := self._edge(edge, label))]
        if edges:
            lines += ["", *edges]
        return "".join(f"{line}\n" for line in lines)

    def _related(self, cell: _Cell, relation: str) -> _Cell | None:
        return self._by_id.get(cell.attributes[relation]) if relation in cell.attributes else None

    def _label_with_children(self, cell: _Cell, separator: str) -> str:
        """An edge's further labels are its children, and so are the cells of a table's row."""
        children = self._children[cell]
        self._done.update(children)
        self._names.update((child, child.label[:_MOST_NAME_CHARS]) for child in children if child.label)
        labels = [child.label for child in children]
        if cell.is_edge:
            return separator.join(filter(None, [cell.label, *labels]))
        return separator.join([cell.label, *labels] if cell.label else labels)

    def _outline(self, top: _Cell) -> Iterator[str]:
        waiting = [(top, 0)]
        while waiting:
            cell, depth = waiting.pop()
            if cell in self._done:
                continue
            self._done.add(cell)
            if label := self._shown(cell):
                yield f"{'  ' * min(depth, _MOST_INDENTS)}- {label}{cell.remarks}"
                depth += 1
            waiting += [(child, depth) for child in reversed(self._children[cell])]

    def _shown(self, cell: _Cell) -> str:
        """The shape's label, with a number if edges would otherwise confuse it with another."""
        label = cell.label
        is_row = cell.style.get("shape") in ("tableRow", "partialRectangle")
        if is_row and any(child.label for child in self._children[cell]):
            label = self._label_with_children(cell, " | ")
        if not label and (cell in self._ends or cell.remarks or self._is_container(cell)):
            label = cell.shape
        name = label.strip(" |")
        if len(name) > _MOST_NAME_CHARS:
            name = name[:_MOST_NAME_CHARS] + "…"
        self._uses[name] += 1
        number = f" #{self._uses[name]}" if cell in self._ends and self._uses[name] > 1 else ""
        self._names[cell] = name + number
        return label + number

    def _is_container(self, cell: _Cell) -> bool:
        is_drawn = "swimlane" in cell.style or cell.style.get("shape") == "table" or cell.style.get("container") == "1"
        return is_drawn and "group" not in cell.style and bool(self._children[cell])

    def _edge(self, edge: _Cell, label: str) -> str:
        ends = [self._related(edge, "source"), self._related(edge, "target")]
        if not label and not any(ends):
            return ""  # only a line
        names = [self._names.get(end, "[edge]") if end else "[loose end]" for end in ends]
        heads = [edge.style.get("startArrow") or "none", edge.style.get("endArrow") or "classic"]
        if heads[0] != "none" and heads[1] == "none":
            names.reverse()
            heads.reverse()
        arrow = ("<->", "->", "--")[heads.count("none")]
        line = f"{names[0]} {arrow} {names[1]}"
        if label:
            line += f": {label}"
        if any(head not in _PLAIN_HEADS for head in heads):  # they carry meaning, as in ERone and ERmany
            line += f" (ends: {heads[0]}, {heads[1]})"
        return line + edge.remarks


def _cell_of(element: Element) -> _Cell:
    """A cell with data of its own is wrapped in an element that holds the data, the id and the label."""
    inner = element.find("mxCell")
    attributes = element.attrib if inner is None else element.attrib | inner.attrib
    settings = (setting.partition("=") for setting in attributes.get("style", "").split(";"))
    style = {name: value for name, _, value in settings}
    label = attributes.get("label") or attributes.get("value", "")
    if attributes.get("placeholders") == "1":
        label = _PLACEHOLDER.sub(lambda found: attributes.get(found[1], found[0]), label)
    is_html = style.get("html") == "1" or style.get("whiteSpace") == "wrap"
    if is_html and ("<" in label or "&" in label):
        label = to_markdown(label.replace("\n", "<br>"))
    lines = (" ".join(line.split()) for line in label.splitlines())
    place = (0.0, 0.0)
    geometry = (element if inner is None else inner).find("mxGeometry")
    if geometry is not None:
        with suppress(ValueError):
            place = float(geometry.get("y", 0)), float(geometry.get("x", 0))
    return _Cell(attributes, style, "<br>".join(filter(None, lines)), place)
