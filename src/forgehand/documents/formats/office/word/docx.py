"""A DOCX as Markdown: its body, then its footnotes, then its headers and footers."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from forgehand.documents.formats.interface import BLOCK_BYTES, Sink
from forgehand.documents.formats.office import blocks, headers_and_footers
from forgehand.documents.formats.office.blocks import Block
from forgehand.documents.formats.office.numerals import numeral
from forgehand.documents.formats.office.open_xml.parts import Package, Part, get, is_on, is_true, normalized
from forgehand.documents.formats.office.word.numbering import Numbering
from forgehand.documents.formats.office.word.stories import Story
from forgehand.documents.formats.office.word.styles import Styles

_NOTE_SERIES = {"footnote": "1", "endnote": "i"}


def write(package: Package, sink: Sink) -> bool:
    """Returns whether there was any text."""
    document = _Document(package.main_part("word/document.xml"), sink)
    waiting: list[str] = []
    size = 0
    try:
        for piece in blocks.pieces(document.blocks()):
            waiting.append(piece)
            size += len(piece)
            if size > BLOCK_BYTES:
                text, waiting, size = "".join(waiting), [], 0
                sink.write(text)
    finally:  # what comes before a damaged place is kept
        sink.write("".join(waiting))
    headers_and_footers.write(document.margins(), sink)
    return document.has_text


class _Document:
    def __init__(self, main: Part, sink: Sink) -> None:
        self._main = main
        self.sink = sink
        self.styles = Styles(self._part("styles").root)
        self.numbering = Numbering(self._part("numbering").root, sink)
        self.sections: list[Element] = []
        self.has_text = False
        self._labels: dict[str, dict[str, str]] = {kind: {} for kind in _NOTE_SERIES}  # by the note's id
        self._comments_part = self._part("comments")
        self._comments = {get(comment, "{w}id"): comment for comment in self._comments_part.root}
        states = self._part("commentsExtended").root
        self._resolved = {get(state, "{w15}paraId") for state in states if is_true(state, "{w15}done")}

    def _part(self, kind: str) -> Part:
        return self._main.related(kind, f"word/{kind}.xml")

    def blocks(self) -> Iterator[Block]:
        yield from Story(self, self._main).blocks(map(normalized, self._main.streamed("{*}body")))
        for kind, labels in self._labels.items():
            part = self._part(f"{kind}s")
            notes = {get(note, "{w}id"): note for note in part.root}
            for note_id, label in list(labels.items()):
                yield from blocks.plain(f"{label}: {blocks.compact(Story(self, part).blocks(notes.get(note_id, [])))}")
        for comment_id in list(self._comments):  # those whose place is hidden or deleted
            yield from self.comment(comment_id, "")

    def note_mark(self, reference: Element) -> str:
        kind = "footnote" if reference.tag == "{w}footnoteReference" else "endnote"
        labels = self._labels[kind]
        return labels.setdefault(get(reference, "{w}id"), f"[^{numeral(len(labels) + 1, _NOTE_SERIES[kind])}]")

    def comment(self, comment_id: str, about: str) -> list[Block]:
        comment = self._comments.pop(comment_id, None)
        if comment is None:
            return []
        author = get(comment, "{w}author")
        if any(get(paragraph, "{w14}paraId") in self._resolved for paragraph in comment):
            author += ", resolved"
        return blocks.comment(author, Story(self, self._comments_part).blocks(comment), about)

    def margins(self) -> Iterator[str]:
        """Only those that are shown. Word keeps the header of a first or an even page after it is switched off."""
        has_even = is_on(self._part("settings").root.find("{w}evenAndOddHeaders"))
        current: dict[tuple[str, str], str] = {}  # a section inherits from the one before
        shown: dict[str, None] = {}
        for section in self.sections:
            for reference in section:
                if reference.tag in ("{w}headerReference", "{w}footerReference"):
                    current[reference.tag, get(reference, "{w}type")] = get(reference, "{r}id")
            is_used = {"first": is_on(section.find("{w}titlePg")), "even": has_even}
            shown |= {link_id: None for (_, pages), link_id in current.items() if is_used.get(pages, True)}
        for link_id in shown:
            part = self._main.linked(link_id)
            yield blocks.compact(Story(self, part).blocks(part.root))
