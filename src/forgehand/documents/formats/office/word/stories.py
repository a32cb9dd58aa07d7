"""The paragraphs and tables of a DOCX. A story is Word's name for the body, a header, a footnote or a comment."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Protocol
from xml.etree.ElementTree import Element

from forgehand.documents.formats import embedded, equations
from forgehand.documents.formats.interface import DELETIONS, Sink
from forgehand.documents.formats.office import blocks
from forgehand.documents.formats.office.blocks import PLAIN, Block, Cell, Look, Span
from forgehand.documents.formats.office.open_xml import graphics
from forgehand.documents.formats.office.open_xml.parts import Part, get, integer, is_on, is_true
from forgehand.documents.formats.office.symbols import as_seen
from forgehand.documents.formats.office.word import fields
from forgehand.documents.formats.office.word.numbering import Numbering
from forgehand.documents.formats.office.word.styles import Styles

_CHARACTERS = {"{w}tab": "\t", "{w}ptab": "\t", "{w}br": "\n", "{w}cr": "\n", "{w}noBreakHyphen": "-"}
_DELETED = ("{w}del", "{w}moveFrom")
_PROPERTIES = ("{w}pPr", "{w}rPr", "{w}sdtPr", "{w}tcPr", "{w}trPr", "{w}tblPr")
_MOST_COLUMNS = 64  # Word allows 63
_MOST_QUOTED = 60  # characters of the text that a comment is about


class Document(Protocol):
    """What the stories of one file share."""

    sink: Sink
    styles: Styles
    numbering: Numbering
    sections: list[Element]
    has_text: bool

    def note_mark(self, reference: Element) -> str: ...

    def comment(self, comment_id: str, about: str) -> list[Block]: ...


@dataclass
class _Line:
    """The paragraph that is being read."""

    style: str = ""
    spans: list[Span] = field(default_factory=list)
    after: list[Block] = field(default_factory=list)  # text boxes, charts and comments follow their paragraph


@dataclass
class _Field:
    form: Element | None
    code: str = ""
    link: str = ""
    in_code: bool = True
    has_result: bool = False


class Story:
    def __init__(self, document: Document, part: Part) -> None:
        self._document = document
        self._part = part
        self._fields: list[_Field] = []  # those that are open, which may span paragraphs
        self._quoting: dict[str, str] = {}  # the text so far of each comment's range that is open
        self._quotes: dict[str, str] = {}

    def blocks(self, elements: Iterable[Element]) -> Iterator[Block]:
        line = _Line()
        for element in self._unwrapped(elements, ("{w}p", "{w}tbl", "{w}altChunk", "{w}sectPr", "{w}r", "{m}oMath")):
            if element.tag == "{w}p":
                found = self._paragraph(element, line)
                if found is None:
                    continue
                yield from found
            elif element.tag in ("{w}r", "{m}oMath"):
                self._inline([element], line, "")
                continue
            else:
                yield from blocks.paragraph(line.spans) + line.after + self._other(element)
            line = _Line()
        yield from blocks.paragraph(line.spans) + line.after

    def _unwrapped(self, elements: Iterable[Element], tags: tuple[str, ...]) -> Iterator[Element]:
        """Content controls, insertions and the like can wrap paragraphs, rows and cells."""
        for element in elements:
            if element.tag in tags:
                yield element
            elif not self._is_left_out(element):
                yield from self._unwrapped(element, tags)

    def _is_left_out(self, element: Element) -> bool:
        if element.tag in _DELETED:
            self._document.sink.note(DELETIONS)
            return True
        return element.tag in _PROPERTIES

    def _other(self, element: Element) -> list[Block]:
        if element.tag == "{w}tbl":
            return blocks.table([cells for row in self._unwrapped(element, ("{w}tr",)) if (cells := self._row(row))])
        if element.tag == "{w}sectPr":
            self._document.sections.append(element)
            return []
        imported = self._part.linked(get(element, "{r}id"))
        if not imported.entry:
            self._document.sink.note("The document imports a file that it does not hold.", gap=True)
            return []
        self._document.has_text = True
        embedded.attach_entry(imported.package.archive, imported.entry, self._document.sink)
        return blocks.plain(blocks.place_of(imported.file_name))

    def _row(self, row: Element) -> list[Cell]:
        """With an empty cell for each column that is skipped or spanned, so that values stay under their headings."""
        settings = _children(row.find("{w}trPr"))
        if "{w}del" in settings:
            self._document.sink.note(DELETIONS)
            return []
        cells = _empty_cells(integer(get(settings.get("{w}gridBefore"))))
        for cell in self._unwrapped(row, ("{w}tc",)):
            settings = _children(cell.find("{w}tcPr"))
            is_covered = "{w}vMerge" in settings and get(settings["{w}vMerge"]) != "restart"
            # Word does not show a covered cell, nor count it in a list. Some programs leave real text there.
            cells.append([] if is_covered and cell.find(".//{w}t") is None else list(self.blocks(cell)))
            cells += _empty_cells(integer(get(settings.get("{w}gridSpan"))) - 1)
        return cells

    def _paragraph(self, paragraph: Element, line: _Line) -> list[Block] | None:
        """None if the line goes on in the next paragraph."""
        styles = self._document.styles
        own = paragraph.find("{w}pPr")
        style = line.style = (own is not None and get(own.find("{w}pStyle"))) or styles.default
        settings = styles.of_paragraph(style, own)
        self._inline(paragraph, line, "")
        for comment_id in self._quoting:
            self._quoting[comment_id] += " "
        if "{w}sectPr" in settings:
            self._document.sections.append(settings["{w}sectPr"])
        mark = settings.get("{w}rPr")
        if mark is not None and any(setting.tag in _DELETED for setting in mark):
            return None
        if get(settings.get("{w}framePr"), "{w}dropCap") in ("drop", "margin"):
            return None
        if not line.spans and styles.of_run(style, mark).is_hidden:
            return line.after
        label, depth = self._document.numbering.next_label(style, settings)
        heading = styles.heading_level(style, settings)
        return blocks.paragraph(line.spans, heading=heading, label=label, depth=depth) + line.after

    def _inline(self, elements: Iterable[Element], line: _Line, link: str) -> None:
        for element in elements:
            tag = element.tag
            if tag == "{w}r":
                self._run(element, line, link)
            elif tag == "{w}hyperlink":
                anchor = get(element, "{w}anchor")
                self._inline(element, line, self._part.address(get(element, "{r}id")) + (anchor and f"#{anchor}"))
            elif tag == "{w}fldSimple":
                code, length = get(element, "{w}instr"), len(line.spans)
                self._inline(element, line, fields.link_of(code) or link)
                if len(line.spans) == length:
                    self._add(fields.shown(code), PLAIN, line)
            elif tag == "{m}oMath":
                self._add(equations.from_office_math(element), PLAIN, line)
            elif tag == "{m}oMathPara":
                self._add("\n".join(map(equations.from_office_math, element.iter("{m}oMath"))), PLAIN, line)
            elif tag == "{w}commentRangeStart":
                self._quoting[get(element, "{w}id")] = ""
            elif tag == "{w}commentRangeEnd":
                self._end_quote(get(element, "{w}id"))
            elif not self._is_left_out(element):
                self._inline(element, line, link)

    def _run(self, run: Element, line: _Line, link: str) -> None:
        look, is_hidden, capitals, font = self._document.styles.of_run(line.style, run.find("{w}rPr"))
        if link:
            look = look._replace(link=link)
        children: Iterable[Element] = run
        if run.find("{mc}AlternateContent") is not None:
            children = [inner for child in run for inner in (child if child.tag.startswith("{mc}") else [child])]
        for child in children:
            tag = child.tag
            if tag == "{w}rPr":
                continue
            if tag == "{w}fldChar":
                self._field_mark(child, look, line, is_hidden)
            elif tag == "{w}instrText":
                if self._fields:
                    self._fields[-1].code += child.text or ""
            elif is_hidden:
                continue
            elif tag == "{w}t":
                text = child.text or ""
                self._add(blocks.seen(text, font, capitals=capitals) if font or capitals else text, look, line)
            else:
                self._special(child, look, line)

    def _special(self, element: Element, look: Look, line: _Line) -> None:
        """Anything in a run but its text."""
        tag = element.tag
        if tag in _CHARACTERS:
            self._add(_CHARACTERS[tag], look, line)
        elif tag == "{w}sym":
            self._add(_symbol(element), look, line)
        elif tag in ("{w}footnoteReference", "{w}endnoteReference"):
            line.spans.append((self._document.note_mark(element), PLAIN))
        elif tag == "{w}commentReference":
            comment_id = get(element, "{w}id")
            self._end_quote(comment_id)
            line.after += self._document.comment(comment_id, self._quotes.pop(comment_id, ""))
        elif tag == "{w}ruby":
            self._inline(element.findall("{w}rubyBase"), line, look.link)
            reading = "".join(text.text or "" for text in element.iterfind("{w}rt//{w}t"))
            self._add(f"({reading})", look, line)
        elif tag in ("{w}drawing", "{w}pict", "{w}object"):
            embedded_object = element.find("{o}OLEObject")
            if embedded_object is None:
                self._drawing(element, line, "", look.link)
            else:
                line.spans.append((graphics.embedded_object(embedded_object, self._part), PLAIN))

    def _drawing(self, element: Element, line: _Line, description: str, link: str) -> None:
        tag = element.tag
        if tag in ("{wp}inline", "{wp}anchor"):
            properties = element.find("{wp}docPr")
            if is_true(properties, "hidden"):
                return
            description = graphics.description(properties)
            link = self._part.address(get(element.find("{wp}docPr/{a}hlinkClick"), "{r}id")) or link
        if tag == "{w}txbxContent":
            line.after += Story(self._document, self._part).blocks(element)
        elif tag in graphics.DIAGRAMS:
            self._document.has_text = True
            line.after += graphics.diagram(element, self._part)
        elif tag == "{pic}pic":
            description = graphics.description(element.find("*/{pic}cNvPr")) or description
            line.spans.append((graphics.picture(element, self._part, description), Look(link=link)))
        elif tag == "{v}imagedata":
            if name := self._part.linked(get(element, "{r}id")).file_name:
                line.spans.append((blocks.picture(name, description), Look(link=link)))
        elif tag.endswith("}textpath") or tag == "{a}p":  # WordArt, or text on a canvas
            text = get(element, "string") or "".join(run.text or "" for run in element.iter("{a}t"))
            self._document.has_text = self._document.has_text or bool(text)
            line.after += blocks.plain(text)
        else:
            for child in element:
                self._drawing(child, line, get(element, "alt") or description, link)

    def _field_mark(self, mark: Element, look: Look, line: _Line, is_hidden: bool) -> None:
        kind = get(mark, "{w}fldCharType")
        if kind == "begin":
            self._fields.append(_Field(mark.find("{w}ffData")))
        elif self._fields and kind == "separate":
            current = self._fields[-1]
            current.in_code = False
            current.link = fields.link_of(current.code)
            if not is_hidden:
                self._add(_box(current.form), look, line)
        elif self._fields:
            ended = self._fields.pop()
            if not ended.has_result and not is_hidden:
                self._add(_box(ended.form) or _choice(ended.form) or fields.shown(ended.code), look, line)

    def _add(self, text: str, look: Look, line: _Line) -> None:
        if not text:
            return
        if self._fields:
            if any(outer.in_code for outer in self._fields[:-1]):  # the result of a field within another's code
                return
            for each in self._fields:
                each.has_result = True
                if each.link:
                    look = look._replace(link=each.link)
        if self._quoting:
            for comment_id in list(self._quoting):
                self._quoting[comment_id] += text
                if len(self._quoting[comment_id]) > _MOST_QUOTED:
                    self._end_quote(comment_id)
        if not self._document.has_text:
            self._document.has_text = not text.isspace()
        line.spans.append((text, look))

    def _end_quote(self, comment_id: str) -> None:
        if (text := self._quoting.pop(comment_id, None)) is not None:
            cut = "…" if len(text) > _MOST_QUOTED else ""
            self._quotes[comment_id] = " ".join(text[:_MOST_QUOTED].split()) + cut


def _children(parent: Element | None) -> dict[str, Element]:
    return {} if parent is None else {child.tag: child for child in parent}


def _empty_cells(count: int) -> list[Cell]:
    return [[] for _ in range(min(count, _MOST_COLUMNS))]


def _symbol(element: Element) -> str:
    try:
        return as_seen(chr(int(get(element, "{w}char"), 16)), get(element, "{w}font"))
    except (ValueError, OverflowError):
        return "\ufffd"


def _box(form: Element | None) -> str:
    if form is None or (box := form.find("{w}checkBox")) is None:
        return ""
    state = _children(box)
    return fields.BOXES[is_on(state.get("{w}checked", state.get("{w}default")))]


def _choice(form: Element | None) -> str:
    if form is None or (dropdown := form.find("{w}ddList")) is None:
        return ""
    state = _children(dropdown)
    chosen = integer(get(state.get("{w}result", state.get("{w}default"))))
    return fields.entry([get(entry) for entry in dropdown.findall("{w}listEntry")], chosen)
