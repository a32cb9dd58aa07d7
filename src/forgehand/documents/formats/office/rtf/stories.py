"""The paragraphs of an RTF's body, or of a header, footnote, comment or text box."""

from xml.etree.ElementTree import Element, SubElement

from forgehand.documents.formats import equations
from forgehand.documents.formats.interface import DELETIONS, Sink
from forgehand.documents.formats.office import blocks
from forgehand.documents.formats.office.blocks import PLAIN, Block, Look, Span
from forgehand.documents.formats.office.numerals import numeral
from forgehand.documents.formats.office.rtf.fonts import Fonts
from forgehand.documents.formats.office.rtf.groups import Group
from forgehand.documents.formats.office.rtf.tables import Flow
from forgehand.documents.formats.office.word import fields
from forgehand.documents.formats.office.word.styles import heading_level

_OF_TEXT = {"f", "v", "deleted", "caps", "strike", "striked", "highlight", "b", "super", "sub"}
_OF_PARAGRAPH = {"s", "intbl", "itap", "outlinelevel", "ls", "ilvl", "dropcapt"}
_FORMATS = _OF_TEXT | _OF_PARAGRAPH
_BREAKS = {"par", "sect", "page", "column"}
_NOT_TEXT = {"fonttbl", "colortbl", "stylesheet", "info", "listtable", "listoverridetable", "revtbl", "pn", "xe", "tc"}
_NOT_TEXT |= {"nonshppict", "nonesttables", "mmathPict", "ftnsep", "ftnsepc", "aftnsep", "aftnsepc", "template"}
_OPTIONAL_TEXT = {"shppict", "nesttableprops", "moMathPara", "do"}
_MARGINS = {margin + pages for margin in ("header", "footer") for pages in ("", "l", "r", "f")}
_PICTURES = {"pngblip": "png", "jpegblip": "jpeg"}
_BOX, _LIST = 1, 2  # the kinds of form field
_UNTOUCHED = 25  # means the field's default

Formats = dict[str, int]  # the control words in force, which end with their group


class Document:
    """What the stories of one file share."""

    def __init__(self, root: Group, fonts: Fonts, sink: Sink) -> None:
        self.fonts = fonts
        self.sink = sink
        self.has_text = False
        self.headings = {
            style.words().get("s", 0): heading_level(fonts.text_of(style).strip("; "))
            for style in root.first("stylesheet").groups()
            if not style.is_optional
        }
        self.highlights = _colours(root.first("colortbl"))
        self.notes: dict[str, list[Block]] = {"1": [], "i": []}  # by how their labels begin
        self.margins: list[str] = []
        self.pictures: list[tuple[str, Group]] = []
        self.objects: list[tuple[str, Group]] = []

    def story(self, group: Group) -> list[Block]:
        return _Story(self).read(group)


class _Story:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._fonts = document.fonts
        self._flow = Flow()
        self._spans: list[Span] = []
        self._after: list[Block] = []  # text boxes and comments follow their paragraph
        self._label = ""
        self._link = ""
        self._author = ""
        self._count = 0  # of all spans so far
        self._edges = [0]  # of the cells in the current row

    def read(self, group: Group) -> list[Block]:
        formats: Formats = {}
        self._walk(group, formats)
        self._end_paragraph(formats, 0, is_last=True)
        return self._flow.finished()

    def _walk(self, group: Group, formats: Formats) -> None:
        for item in group:
            if isinstance(item, tuple):
                word, value = item
                if word in _FORMATS:
                    formats[word] = value
                    if word == "sub":
                        formats.pop("super", None)
                else:
                    self._word(word, value, formats)
            elif isinstance(item, Group):
                self._group(item, formats.copy())
            else:
                font = formats.get("f")
                text = self._fonts.decoded(item, font)
                self._add(blocks.seen(text, self._fonts.symbol_font(font), capitals=bool(formats.get("caps"))), formats)

    def _word(self, word: str, value: int, formats: Formats) -> None:
        if word == "plain":
            _reset(formats, _OF_TEXT)
        elif word == "pard":
            _reset(formats, _OF_PARAGRAPH)
        elif word == "nosupersub":
            _reset(formats, {"super", "sub"})
        elif word in _BREAKS:
            if self._is_seen(formats) and not formats.get("dropcapt"):
                self._end_paragraph(formats, formats.get("itap") or formats.get("intbl", 0))
            elif not self._spans:
                self._label = ""
        elif word in ("cell", "nestcell"):
            depth = _depth(word, formats)
            self._end_paragraph(formats, depth)
            self._flow.end_cell(depth)
        elif word in ("row", "nestrow"):
            self._flow.end_row(_depth(word, formats), self._edges)
        elif word == "trowd":
            self._edges = [0]
        elif word == "trleft":
            self._edges[0] = value
        elif word == "cellx":
            self._edges.append(value)

    def _group(self, group: Group, formats: Formats) -> None:
        name = group.name
        document = self._document
        if name in _NOT_TEXT:
            return
        if name in _MARGINS:
            document.margins.append(blocks.compact(document.story(group)))
        elif name in ("listtext", "pntext"):
            self._label = _label(blocks.compact(document.story(group)))
        elif name == "field":
            self._field(group, formats)
        elif name == "upr":  # the same text twice, the second time in Unicode
            self._walk(group.first("ud"), formats)
        elif name == "atnauthor":
            self._author = self._fonts.text_of(group).strip()
        elif name == "annotation":
            self._after += blocks.comment(self._author, document.story(group))
            self._author = ""
        elif name == "moMath":
            self._add(equations.from_office_math(self._math(group)), formats)
        elif name in ("footnote", "pict", "object", "shp", "shpgrp", "dptxbxtext"):
            if self._is_seen(formats):
                self._anchored(group, formats)
        elif name == "nesttableprops":
            outer_edges = self._edges
            self._walk(group, formats)
            self._edges = outer_edges
        elif not group.is_optional or name in _OPTIONAL_TEXT:
            self._walk(group, formats)

    def _anchored(self, group: Group, formats: Formats) -> None:
        document = self._document
        if group.name == "footnote":
            series = "i" if "ftnalt" in group.words() else "1"
            notes = document.notes[series]
            label = f"[^{numeral(len(notes) + 1, series)}]"
            notes += blocks.plain(f"{label}: {blocks.compact(document.story(group))}")
            self._spans.append((label, PLAIN))
        elif group.name == "pict":
            self._picture(group, self._properties(group.first("picprop")).get("wzDescription", Group()))
        elif group.name == "object":
            self._object(group, formats)
        elif group.name == "dptxbxtext":
            self._after += document.story(group)
        else:
            self._shape(group.first("shpinst"))

    def _object(self, group: Group, formats: Formats) -> None:
        objects = self._document.objects
        content = group.first("objdata")
        if content:
            objects.append((f"object{len(objects) + 1}", content))
        if content and not group.words().keys() & {"objlink", "objautlink"}:
            self._spans.append(("[embedded file]", PLAIN))
        else:
            self._walk(group.first("result"), formats)

    def _shape(self, shape: Group) -> None:
        properties = self._properties(shape)
        if picture := properties.get("pib", Group()).first("pict"):
            self._picture(picture, properties.get("wzDescription", Group()))
        self._after += self._document.story(properties.get("gtextUNICODE", Group()))  # WordArt
        for inner in shape.groups():
            if inner.name == "shptxt":
                self._after += self._document.story(inner)
            elif inner.name in ("shp", "shpgrp"):
                self._shape(inner.first("shpinst"))

    def _properties(self, shape: Group) -> dict[str, Group]:
        pairs = (pair for pair in shape.groups() if pair.name == "sp")
        return {self._fonts.text_of(pair.first("sn")).strip(): pair.first("sv") for pair in pairs}

    def _picture(self, picture: Group, description: Group) -> None:
        pictures = self._document.pictures
        name = ""
        if suffix := next((_PICTURES[word] for word in picture.words() if word in _PICTURES), ""):
            name = f"image{len(pictures) + 1}.{suffix}"
            pictures.append((name, picture))
        self._spans.append((blocks.picture(name, self._fonts.text_of(description)), Look(link=self._link)))

    def _field(self, field: Group, formats: Formats) -> None:
        code = self._fonts.text_of(field.first("fldinst"), formats.get("f"))
        form = field.first("formfield")
        state = form.words()
        for inner in form.groups():
            state |= inner.words()
        chosen = state.get("ffres", _UNTOUCHED)
        if chosen == _UNTOUCHED:
            chosen = state.get("ffdefres", 0)
        kind = state.get("fftype") if code.strip() else None
        if kind == _BOX:
            self._add(fields.entry(fields.BOXES, chosen), formats)
        outer_link, count = self._link, self._count
        self._link = fields.link_of(code) or outer_link
        self._walk(Group(item for item in field if not isinstance(item, Group) or item.name != "fldinst"), formats)
        self._link = outer_link
        if self._count == count:
            entries = [self._fonts.text_of(entry) for entry in form.named("ffl")]
            self._add(fields.entry(entries, chosen) if kind == _LIST else fields.shown(code), formats)

    def _math(self, group: Group) -> Element:
        """RTF spells the elements of Office's equations as groups, with an `m` before each name."""
        element = Element(group.name.removeprefix("m") if group.name.startswith("m") else "group")
        for item in group:
            if isinstance(item, Group):
                inner = self._math(item)
                element.extend(inner if inner.tag == "group" else [inner])
            elif not isinstance(item, tuple):
                SubElement(element, "t").text = self._fonts.decoded(item, None)
        if element.tag.endswith("Pr"):
            for setting in element:
                setting.set("val", "".join(setting.itertext()).strip())
        return element

    def _is_seen(self, formats: Formats) -> bool:
        if formats.get("deleted"):
            self._document.sink.note(DELETIONS)
            return False
        return not formats.get("v")

    def _add(self, text: str, formats: Formats) -> None:
        if not text or not self._is_seen(formats):
            return
        shift = ""
        if formats.get("super") or formats.get("sub"):
            shift = "sup" if formats.get("super") else "sub"
        is_struck = bool(formats.get("strike") or formats.get("striked"))
        is_highlighted = formats.get("highlight", 0) in self._document.highlights
        self._spans.append((text, Look(self._link, is_highlighted, is_struck, shift, bool(formats.get("b")))))
        self._count += 1
        self._document.has_text = self._document.has_text or not text.isspace()

    def _end_paragraph(self, formats: Formats, depth: int, *, is_last: bool = False) -> None:
        heading = self._document.headings.get(formats.get("s", 0), 0)
        if "outlinelevel" in formats:
            heading = (formats["outlinelevel"] + 1) % 10
        label = self._label
        if not label and formats.get("ls") and self._spans and not heading and not is_last:
            label = blocks.BULLET
            self._document.sink.note(
                "Some list items are given with a dash, since the file does not store their labels."
            )
        found = blocks.paragraph(self._spans, heading=heading, label=label, depth=formats.get("ilvl", 0))
        self._flow.add(found + self._after, depth)
        self._spans, self._after, self._label = [], [], ""


def _colours(table: Group) -> set[int]:
    """The numbers of the colours but white. Some programs "highlight" all text in white."""
    colours = set()
    number = 0
    for item in table:
        if isinstance(item, bytes):
            number += item.count(b";")
        elif isinstance(item, tuple) and item[0] in ("red", "green", "blue") and item[1] != 255:
            colours.add(number)
    return colours - {0}


def _reset(formats: Formats, words: set[str]) -> None:
    for word in words & formats.keys():
        del formats[word]


def _depth(word: str, formats: Formats) -> int:
    return max(formats.get("itap", 2), 2) if word.startswith("nest") else 1


def _label(stored: str) -> str:
    """Word's bullet for a second level is the letter o. Any other lone letter or digit counts the items."""
    is_count = stored.isascii() and stored.isalnum() and stored != "o"
    return blocks.bullet(stored) if len(stored) == 1 and not is_count else stored
