"""What CommonMark with tables and footnotes hides.

The parser gives only the lines of each block. So its inline rules are wrapped, to note where each one matches.
"""

import html
import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import accumulate, pairwise
from types import SimpleNamespace
from typing import Any

from markdown_it import MarkdownIt, rules_inline
from markdown_it.common.utils import normalizeReference
from markdown_it.helpers import parseLinkDestination, parseLinkLabel, parseLinkTitle
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.footnote.index import footnote_def

from forgehand.core.invisible import Span, marked, spliced
from forgehand.core.privacy.markup.parts import Part, Source
from forgehand.core.privacy.markup.tags import END, hidden_in_html, is_address

_MOST_NESTING = 20
_FOOTNOTE = re.compile(r"\[\^[^\]\n]{1,1000}\]")
_DELIMITER_ROW = re.compile(r"\|?(?:[ \t]*+:?-++:?[ \t]*+(?:\||$))++")
_LATE_ITEM = re.compile(r"[ \t]*+\n[ \t>]*+-[ \t]*+\n")  # underlines a heading here, and starts a list on the page
_OPEN_ADDRESS = re.compile(r"[^<\s]\S{0,500}+(?=\s)")
_PIPE = re.compile(r"(?<!\\)\|")
_ENTITIES = re.compile(r"(?:&#?\w{2,32};[^&]?)+")
_DRAWN = {"mermaid": re.compile(r"%%.*"), "math": re.compile(r"(?<!\\)%.*|\\[hv]?phantom\b(?s:.*)")}

Rule = Callable[[StateInline, bool], bool]


@dataclass(frozen=True)
class Dialect:
    dropped: Collection[str]  # the elements whose content is not shown
    pads_header: bool  # whether a table's header may have fewer cells than the table


@dataclass
class Page:
    """What a parse has found, by places in the text."""

    hidden: list[Part] = field(default_factory=list)
    code: list[Span] = field(default_factory=list)
    html: list[Span] = field(default_factory=list)
    headings: list[Span] = field(default_factory=list)
    links: dict[str, bool] = field(default_factory=dict)  # the labels in use, and whether a link's text shows each
    footnotes: set[str] = field(default_factory=set)


def parsed(text: str, dialect: Dialect) -> Page:
    return _Document(text, dialect).read()


class _Document:
    def __init__(self, text: str, dialect: Dialect) -> None:
        # The forge allows spaces in a footnote's label, and the parser does not.
        self.text = _FOOTNOTE.sub(lambda label: label[0].replace(" ", "_"), text)
        self.dialect = dialect
        self.lines = list(accumulate((len(line) + 1 for line in text.split("\n")), initial=0))
        self.environment: dict[str, object] = {}
        self.page = Page()

    def read(self) -> Page:
        tokens = _parser().parse(self.text, self.environment)
        blocks = [(token, *self._span(token.map)) for token in tokens if token.map]
        for token, start, end in blocks:
            self._block(token, start, end)
        for part in hidden_in_html(self._html_alone() + END, self.dialect.dropped):
            self.page.hidden.append(replace(part, end=min(part.end, len(self.text))))
            if part.end > len(self.text):  # it is left open, and so takes in the footnotes, which come last
                self.page.footnotes.clear()
        defined: set[str] = set()
        for token, start, end in blocks:
            if token.type == "definition":
                self._definition(token, start, end, is_first=token.meta["id"] not in defined)
                defined.add(token.meta["id"])
            elif token.type == "footnote_reference_open":
                self._footnote(f"[^{token.meta['label']}]", start, end)
        return self.page

    def _span(self, lines: list[int]) -> Span:
        start, end = self.lines[lines[0]], self.lines[lines[1]] - 1
        return start, start + len(self.text[start:end].rstrip())

    def _block(self, token: Token, start: int, end: int) -> None:
        if token.level >= _MOST_NESTING - 1:  # the parser skips what is deeper
            self.page.hidden.append(Part(start, len(self.text), "all after too deep a nesting"))
        elif token.type == "inline":
            self._paragraph(self._lines_of(token, start, end))
        elif token.type == "html_block":
            lines = self._lines_of(token, start, end)
            self.page.html += lines
            self._entities(start, end)
        elif token.type == "heading_open":
            self.page.headings.append((start, end))
        elif token.type in ("code_block", "fence"):
            self.page.code.append((start, end))
            if info := token.info.strip():
                self._fence(info, self.text.index(token.markup, start) + len(token.markup), end)

    def _lines_of(self, token: Token, start: int, end: int) -> list[Span]:
        """Where a block's lines are, without the marks of the quotes and lists around it."""
        spans = []
        for line in filter(None, (line.strip(" \t") for line in token.content.split("\n"))):
            start = self.text.index(line, start)
            spans.append((start, start + len(line)))
            start += len(line)
        return spans

    def _fence(self, info: str, after_marks: int, end: int) -> None:
        language = info.split()[0]
        start = self.text.index(info, after_marks)
        self.page.hidden.append(Part(start, start + len(language), "a fence's label", may_be_name=True))
        if rest := info[len(language) :].lstrip():
            self.page.hidden.append(Part(start + len(info) - len(rest), start + len(info), "a fence's label"))
        if comments := _DRAWN.get(language):
            self.page.hidden += [Part(*found.span(), "a comment") for found in comments.finditer(self.text, start, end)]

    def _paragraph(self, lines: list[Span]) -> None:
        """Tables are split here, since the parser keeps nothing of a surplus cell."""
        for number in range(1, len(lines)):
            if _DELIMITER_ROW.fullmatch(self.text, *lines[number]):
                width = len(self._cells(*lines[number]))
                header = len(self._cells(*lines[number - 1]))
                if header == width or (header < width and self.dialect.pads_header):
                    for row in [lines[number - 1], *lines[number + 1 :]]:
                        self._row(self._cells(*row), width)
                    if item := _LATE_ITEM.match(self.text, lines[-1][1]):
                        self.page.hidden.append(Part(item.start(), len(self.text), "all after a broken table"))
                    lines = lines[: number - 1]
                    break
        self._inline(lines)

    def _cells(self, start: int, end: int) -> list[Span]:
        borders = [pipe.start() for pipe in _PIPE.finditer(self.text, start, end)]
        if start not in borders:
            borders.insert(0, start - 1)
        if end - 1 not in borders:
            borders.append(end)
        return [(left + 1, right) for left, right in pairwise(borders)]

    def _row(self, cells: list[Span], width: int) -> None:
        for cell in cells[:width]:
            self._inline([cell])
        if cells[width:]:
            self.page.hidden.append(Part(cells[width][0], cells[-1][1], "surplus cells"))

    def _inline(self, lines: list[Span]) -> None:
        if not lines:
            return
        start, end = lines[0][0], lines[-1][1]
        gaps = [(self.text.index("\n", one[1]) + 1 - start, other[0] - start) for one, other in pairwise(lines)]
        source = Source.without(self.text[start:end], gaps)
        if not re.search(r"[<\[`&]", source.text):
            return
        found = _Inline(source.text, self.page).read(self.environment)
        for part in source.placed(found):
            span = (start + part.start, start + part.end)
            if part.what == "html":
                self.page.html += _within(lines, span, self.text)
            elif part.what == "code":
                self.page.code.append(span)
            elif part.what == "entities":
                self._entities(*span)
            else:
                self.page.hidden.append(Part(*span, part.what, part.may_be_name))

    def _entities(self, start: int, end: int) -> None:
        for run in _ENTITIES.finditer(self.text, start, end):
            characters = html.unescape(run[0])
            if marked(characters) != characters:
                self.page.hidden.append(Part(run.start(), run.start() + run[0].rindex(";") + 1, "invisible characters"))

    def _definition(self, token: Token, start: int, end: int, *, is_first: bool) -> None:
        start = self.text.index("[", start)
        is_label_shown = self.page.links.get(token.meta["id"])
        label = re.compile(r"\[((?:\\.|[^\\\]])*+)\]:[\s>]*+", re.DOTALL).match(self.text, start)
        if is_label_shown is None or not is_first or label is None:
            self.page.hidden.append(Part(start, end, "an unused link"))
            return
        if not is_label_shown:
            self.page.hidden.append(Part(*label.span(1), "a label", may_be_name=True))
        self.page.hidden += _in_target(self.text, label.end(), end, has_text=True)

    def _footnote(self, label: str, start: int, end: int) -> None:
        start = self.text.index("[^", start)
        if label in self.page.footnotes:
            self.page.footnotes.remove(label)  # a second of that name is not shown
            self.page.hidden.append(Part(start + 2, start + len(label) - 1, "a label", may_be_name=True))
        else:
            self.page.hidden.append(Part(start, end, "an unused footnote"))

    def _html_alone(self) -> str:
        """A text of the same length, with only the raw HTML."""
        pieces = [(0, 0), *sorted(set(self.page.html)), (len(self.text), len(self.text))]
        gaps = []
        position = 0
        for start, end in pieces:
            if start > position:
                is_next_line = re.fullmatch(r"[ \t]*\n[ \t>]*", self.text[position:start])
                gaps.append((position, start, (" " if is_next_line else END) * (start - position)))
            position = max(position, end)
        return spliced(self.text, gaps)


def _within(lines: list[Span], span: Span, text: str) -> list[Span]:
    """The span without the marks at the starts of its lines."""
    if "\n" not in text[span[0] : span[1]]:
        return [span]
    first = bisect_right(lines, (span[0], len(text))) - 1
    last = bisect_right(lines, (span[1], 0))
    return [(max(start, span[0]), min(end, span[1])) for start, end in lines[first:last]]


class _Inline:
    """Reads a paragraph or a cell. Beside what is hidden, its parts are "html", "code" and "entities"."""

    def __init__(self, text: str, page: Page) -> None:
        self.text = text
        self.page = page
        self.parts: list[Part] = []
        self.is_too_deep = False
        self.prose_from = 0
        self.doubts_code = False
        self.ignores_code = False

    def read(self, environment: dict[str, object]) -> list[Part]:
        parser = _parser()
        parser.inline.parse(self.text, parser, environment | {"inline": self}, [])
        if self.doubts_code:
            self.ignores_code = True
            parser.inline.parse(self.text, parser, environment | {"inline": self}, [])
        if self.is_too_deep and (link := re.search(r"\][(\[]", self.text)):
            self.parts.append(Part(link.end(), len(self.text), "all after too deep a nesting"))
        return self.parts

    def code(self, state: StateInline, start: int) -> None:
        # To some renderers a backtick in a formula or a bare address opens no code.
        before = self.text[self.prose_from : start]
        last_word = before.rpartition(" ")[2].rpartition("\n")[2]
        if "://" in last_word or "www." in last_word or ("$" in before and "$" in self.text[start : state.pos]):
            self.doubts_code = True
        self.prose_from = state.pos
        if self.text[start : state.pos].strip("`"):
            self.parts.append(Part(start, state.pos, "code"))

    def html(self, state: StateInline, start: int) -> None:
        self.parts.append(Part(start, state.pos, "html"))

    def entities(self, state: StateInline, start: int) -> None:
        last = self.parts[-1] if self.parts else None
        if last and last.what == "entities" and start - last.end <= 1:
            start = self.parts.pop().start
        self.parts.append(Part(start, state.pos, "entities"))

    def footnote(self, state: StateInline, start: int) -> None:
        self.page.footnotes.add(self.text[start : state.pos])
        self.parts.append(Part(start + 2, state.pos - 1, "a label", may_be_name=True))

    def image(self, state: StateInline, start: int) -> None:
        text_end = parseLinkLabel(state, start + 1)
        self.parts.append(Part(start + 2, text_end, "alt text", may_be_name=True))
        self._target(start + 1, text_end, state.pos, is_image=True)

    def link(self, state: StateInline, start: int) -> None:
        self._target(start, parseLinkLabel(state, start), state.pos, is_image=False)

    def _target(self, start: int, text_end: int, end: int, *, is_image: bool) -> None:
        text = self.text[start + 1 : text_end]
        if self.text.startswith("(", text_end + 1, end):
            self.parts += _in_target(self.text, text_end + 2, end - 1, has_text=is_image or bool(text.strip()))
            return
        label = self.text[text_end + 2 : end - 1]
        if label:
            self.parts.append(Part(text_end + 2, end - 1, "a label", may_be_name=True))
        if is_image or text.strip():
            name = normalizeReference(label or text)
            self.page.links[name] = self.page.links.get(name) or not (label or is_image)


def _in_target(text: str, start: int, end: int, *, has_text: bool) -> Iterator[Part]:
    """What a link's address and title hide."""
    start = end - len(text[start:end].lstrip())
    address = _address(text, start, end)
    if has_text and address.ok and is_address(address.str):
        yield Part(end - len(text[address.pos : end].lstrip()), end, "a link's title")
    else:
        yield Part(start, end, "a link's address")


def _address(text: str, start: int, end: int) -> Any:
    """Unlike CommonMark, the servers accept an address that leaves a bracket open."""
    address = parseLinkDestination(text, start, end)
    if not address.ok and (word := _OPEN_ADDRESS.match(text, start, end)):
        address.ok, address.pos, address.str = True, word.end(), word[0]
    return address


def _footnote_reference(state: StateInline, silent: bool) -> bool:
    label = _FOOTNOTE.match(state.src, state.pos, state.posMax)
    if label is None or f":{label[0][2:-1]}" not in state.env.get("footnotes", {}).get("refs", ()):
        return False
    state.pos = label.end()
    return True


def _backticks(state: StateInline, silent: bool) -> bool:
    return not state.env["inline"].ignores_code and rules_inline.backtick(state, silent)


def _noting(rule: Rule, note: Callable[[_Inline, StateInline, int], None]) -> Rule:
    def noting(state: StateInline, silent: bool) -> bool:
        inline = state.env["inline"]
        inline.is_too_deep |= state.level >= _MOST_NESTING
        start = state.pos
        has_matched = rule(state, silent)
        if has_matched and not silent and state.src is inline.text:  # alt text is parsed as a text of its own
            note(inline, state, start)
        return has_matched

    return noting


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:  # noqa: N802
        """The servers parse a link to any address, and drop the address afterwards."""
        return True

    def normalizeLink(self, url: str) -> str:  # noqa: N802
        return url


@cache
def _parser() -> MarkdownIt:
    parser = _Parser("commonmark", {"inline_definitions": True, "maxNesting": _MOST_NESTING})
    helpers = {"parseLinkDestination": _address, "parseLinkLabel": parseLinkLabel, "parseLinkTitle": parseLinkTitle}
    vars(parser)["helpers"] = SimpleNamespace(**helpers)
    parser.core.ruler.enableOnly(["block"])
    parser.disable("emphasis")
    parser.block.ruler.before("reference", "footnote", footnote_def, {"alt": ["paragraph", "reference"]})
    rules = parser.inline.ruler
    rules.before("link", "footnote", _noting(_footnote_reference, _Inline.footnote))
    rules.at("backticks", _noting(_backticks, _Inline.code))
    rules.at("link", _noting(rules_inline.link, _Inline.link))
    rules.at("image", _noting(rules_inline.image, _Inline.image))
    rules.at("html_inline", _noting(rules_inline.html_inline, _Inline.html))
    rules.at("entity", _noting(rules_inline.entity, _Inline.entities))
    return parser
