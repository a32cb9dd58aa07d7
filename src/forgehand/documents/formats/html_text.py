"""HTML as Markdown, in one pass. End tags may be missing, as browsers allow.

markdownify and html2text merge the rows of such tables, and html-to-markdown reorders nested ones. All three drop a
form's values.
"""

import re
from dataclasses import dataclass, field
from html import escape
from html.parser import HTMLParser

from forgehand.documents.formats import equations, markdown
from forgehand.documents.formats.office.numerals import numeral
from forgehand.documents.formats.scripts import shifted, struck

_UNSEEN = ("script", "style", "template", "rp")
_LOOKS = {"sup": "sup", "sub": "sub", "del": "through", "s": "through", "strike": "through", "rt": "ruby"}
_STYLED = re.compile(r"vertical-align\s*:\s*(su[pb])|line-(through)", re.IGNORECASE)
_HEADING = re.compile(r"h[1-6]")
_PARAGRAPH = re.compile(r"h[1-6]|p|title|blockquote|pre|dl|hr|section|article|header|footer|nav|main|aside|form")
_LINE = re.compile(r"div|ul|ol|li|dt|dd|caption|figcaption|summary|details|address|option|fieldset|center")

Pieces = list[str]


@dataclass
class _Table:
    around: Pieces  # the output buffer that was in use before the table began
    rows: list[list[Pieces]] = field(default_factory=list)
    taken: dict[int, int] = field(default_factory=dict)  # for a column, the last row that a cell above reaches into

    def add_cell(self, columns: int, rows: int) -> Pieces:
        row = self.rows[-1]
        while self.taken.get(len(row), 0) >= len(self.rows):
            row.append([])
        last_row = len(self.rows) + rows - 1
        for column in range(len(row), len(row) + columns):
            self.taken[column] = last_row
        cell: Pieces = []
        row.append(cell)
        for _ in range(columns - 1):
            row.append([])
        return cell


@dataclass
class _List:
    series: str  # its first numeral, or nothing for bullets
    number: int


def to_markdown(page: str) -> str:
    parser = _Parser()
    parser.feed(page.replace("\r\n", "\n"))
    parser.close()
    parser.handle_endtag("math")
    while parser.tables:
        parser.handle_endtag("table")
    return "".join(parser.pieces).strip()


class _Parser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: Pieces = []
        self.tables: list[_Table] = []
        self._lists: list[_List] = []
        self._spans: dict[str, list[tuple[Pieces, int, str]]] = {}  # by tag: where each open span began, and its style
        self._math: Pieces = []
        self._link: tuple[Pieces, int, str] | None = None
        self._unseen: str | None = None
        self._preformatted = False
        self._breaks = 0  # line breaks and a prefix are written only once text follows
        self._prefix = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self._unseen:
            return
        given = {name: value or "" for name, value in attrs}
        if tag == "math" or self._math:
            self._math.append(_math_start_tag(tag, given))
            return
        if not self._prefix:  # an item's first paragraph stays with its bullet
            self._break_at(tag)
        self._begin_element(tag, given)
        look = _look_of(tag, given.get("style", ""))
        if look or self._spans.get(tag):
            self._spans.setdefault(tag, []).append((self.pieces, len(self.pieces), look))

    def _begin_element(self, tag: str, given: dict[str, str]) -> None:
        if tag in _UNSEEN:
            self._unseen = tag
        elif _HEADING.fullmatch(tag):
            self._prefix = "#" * int(tag[1]) + " "
        elif tag == "br":
            self._breaks = min(self._breaks + 1, 2)
        elif tag == "pre":
            self._preformatted = True
        elif tag in ("ul", "ol"):
            self._lists.append(_List(_series_of(tag, given), _number(given.get("start", ""))))
        elif tag == "li":
            self._begin_item(given.get("value", ""))
        elif tag == "option" and "selected" in given:
            self.handle_data("[x] ")
        elif tag == "a":
            self.handle_endtag("a")
            self._link = (self.pieces, len(self.pieces), given.get("href", ""))
        elif tag == "img" and given.get("alt"):
            self.handle_data(f"[image: {given['alt']}]")
        elif tag == "input":
            self._add_input(given)
        elif tag == "table":
            self.tables.append(_Table(self.pieces))
        elif tag in ("tr", "td", "th") and self.tables:
            self._begin_row_or_cell(tag, given)

    def handle_endtag(self, tag: str) -> None:
        if self._unseen:
            if tag == self._unseen:
                self._unseen = None
            return
        if self._math:
            self._math.append(f"</{tag}>")
            if tag == "math":
                equation = "".join(self._math)
                self._math = []
                self._add(equations.from_mathml(equation))
            return
        if self._spans.get(tag):
            _restyle(*self._spans[tag].pop())
        self._break_at(tag)
        if tag == "pre":
            self._preformatted = False
        elif tag == "li" or _HEADING.fullmatch(tag):
            self._prefix = ""
        elif tag in ("ul", "ol") and self._lists:
            self._lists.pop()
        elif tag == "a" and self._link:
            _make_link(*self._link)
            self._link = None
        elif tag == "table" and self.tables:
            self._end_table(self.tables.pop())

    def handle_data(self, data: str) -> None:
        if self._unseen:
            return
        if self._math:
            self._math.append(escape(data))
            return
        if not self._preformatted:
            data = re.sub(r"\s+", " ", data.replace("\xad", ""))
            if self._breaks or not self.pieces or self.pieces[-1].endswith(" "):
                data = data.lstrip()
        self._add(data)

    def _add(self, text: str) -> None:
        if text:
            self.pieces.append("\n" * self._breaks + self._prefix + text)
            self._breaks = 0
            self._prefix = ""

    def _add_input(self, given: dict[str, str]) -> None:
        kind = given.get("type", "").lower()
        if kind in ("checkbox", "radio"):
            box = "[x] " if "checked" in given else "[ ] "
            self.handle_data(box)
        elif kind not in ("hidden", "password"):
            self.handle_data(f" {given.get('value', '')} ")

    def _break_at(self, tag: str) -> None:
        if _PARAGRAPH.fullmatch(tag):
            self._breaks = max(self._breaks, 2)
        elif _LINE.fullmatch(tag):
            self._breaks = max(self._breaks, 1)

    def _begin_item(self, value: str) -> None:
        members = self._lists[-1] if self._lists else _List("", 1)
        if value:
            members.number = _number(value)
        label = "- "
        if members.series:
            label = f"{numeral(members.number, members.series)}. "
        self._prefix = "  " * (len(self._lists) - 1) + label
        members.number += 1

    def _begin_row_or_cell(self, tag: str, given: dict[str, str]) -> None:
        table = self.tables[-1]
        if tag == "tr" or not table.rows:
            table.rows.append([])
        if tag != "tr":
            columns = max(_number(given.get("colspan", "")), 1)
            rows = max(_number(given.get("rowspan", "")), 1)
            self.pieces = table.add_cell(columns, rows)

    def _end_table(self, table: _Table) -> None:
        rows = []
        cells = []
        for row in table.rows:
            texts = ["".join(cell).strip() for cell in row]
            rows.append(texts)
            cells += [text for text in texts if text]
        # Mail is laid out in tables of one column, and in tables within tables.
        is_layout = all(len(row) < 2 for row in rows) or any("\n| --- |" in cell for cell in cells)
        self.pieces = table.around
        self._breaks = 2
        if is_layout:
            self._add("\n\n".join(cells))
        else:
            self._add(markdown.table(rows))
        self._breaks = 2


def _math_start_tag(tag: str, given: dict[str, str]) -> str:
    words = [tag]
    if tag == "math":
        words.append('xmlns="http://www.w3.org/1998/Math/MathML"')
    for name, value in given.items():
        if name.isalpha() and name != "xmlns":
            words.append(f'{name}="{escape(value)}"')
    return f"<{' '.join(words)}>"


def _series_of(tag: str, given: dict[str, str]) -> str:
    if tag == "ul":
        return ""
    if given.get("type") in ("a", "A", "i", "I"):
        return given["type"]
    return "1"


def _look_of(tag: str, style: str) -> str:
    if tag in _LOOKS:
        return _LOOKS[tag]
    styled = _STYLED.search(style)
    if not styled:
        return ""
    return (styled[1] or styled[2]).lower()


def _make_link(pieces: Pieces, start: int, target: str) -> None:
    text = "".join(pieces[start:])
    if not text:
        return
    # A bullet, a number or a heading's prefix stays outside the link.
    if around := re.fullmatch(r"(\s*(?:(?:#+|-|\d+\.) )?)(.*?)( ?)", text, re.DOTALL):
        before, label, after = around.groups()
        text = before + markdown.link(label, target) + after
    pieces[start:] = [text]


def _restyle(pieces: Pieces, start: int, look: str) -> None:
    if not look:
        return
    text = "".join(pieces[start:])
    if not text:
        return
    if look == "ruby":
        text = f"({text})"
    elif look == "through":
        text = struck(text)
    else:
        text = shifted(text, look)
    pieces[start:] = [text]


def _number(attribute: str) -> int:
    return int(attribute) if re.fullmatch(r"[0-9]{1,3}", attribute) else 1
