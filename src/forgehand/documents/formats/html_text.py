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
    around: Pieces  # where the text went before the table began
    rows: list[list[Pieces]] = field(default_factory=list)
    taken: dict[int, int] = field(default_factory=dict)  # for a column, the last row that a cell above reaches into

    def add_cell(self, columns: int, rows: int) -> Pieces:
        row, cell = self.rows[-1], Pieces()
        while self.taken.get(len(row), 0) >= len(self.rows):
            row.append([])
        self.taken |= dict.fromkeys(range(len(row), len(row) + columns), len(self.rows) + rows - 1)
        row += [cell, *([] for _ in range(columns - 1))]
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
        self._spans: dict[str, list[tuple[Pieces, int, str]]] = {}  # by tag: where each open one began, and its look
        self._math: Pieces = []
        self._link: tuple[Pieces, int, str] | None = None
        self._unseen: str | None = None
        self._preformatted = False
        self._breaks = 0  # line breaks and a prefix are owed only once text follows
        self._prefix = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self._unseen:
            return
        given = {name: value or "" for name, value in attrs}
        if tag == "math" or self._math:
            space = ' xmlns="http://www.w3.org/1998/Math/MathML"' * (tag == "math")
            kept = "".join(
                f' {name}="{escape(value)}"' for name, value in given.items() if name.isalpha() and name != "xmlns"
            )
            self._math.append(f"<{tag}{space}{kept}>")
            return
        if not self._prefix:  # an item's first paragraph stays with its bullet
            self._break_at(tag)
        if tag in _UNSEEN:
            self._unseen = tag
        elif _HEADING.fullmatch(tag):
            self._prefix = "#" * int(tag[1]) + " "
        elif tag == "br":
            self._breaks = min(self._breaks + 1, 2)
        elif tag == "pre":
            self._preformatted = True
        elif tag in ("ul", "ol"):
            series = given["type"] if given.get("type") in ("a", "A", "i", "I") else "1"
            self._lists.append(_List(series * (tag == "ol"), _number(given.get("start", ""))))
        elif tag == "li":
            self._begin_item(given.get("value", ""))
        elif tag == "option" and "selected" in given:
            self.handle_data("[x] ")
        elif tag == "a":
            self.handle_endtag("a")
            self._link = (self.pieces, len(self.pieces), given.get("href", ""))
        elif tag == "img" and given.get("alt"):
            self.handle_data(f"[image: {given['alt']}]")
        elif tag == "input" and given.get("type", "").lower() in ("checkbox", "radio"):
            self.handle_data("[x] " if "checked" in given else "[ ] ")
        elif tag == "input" and given.get("type", "").lower() not in ("hidden", "password"):
            self.handle_data(f" {given.get('value', '')} ")
        elif tag == "table":
            self.tables.append(_Table(self.pieces))
        elif tag in ("tr", "td", "th") and self.tables:
            rows = self.tables[-1].rows
            if tag == "tr" or not rows:
                rows.append([])
            if tag != "tr":
                spans = (max(_number(given.get(way, "")), 1) for way in ("colspan", "rowspan"))
                self.pieces = self.tables[-1].add_cell(*spans)
        styled = _STYLED.search(given.get("style", ""))
        look = _LOOKS.get(tag) or (styled[styled.lastindex or 0].lower() if styled else "")
        if look or self._spans.get(tag):
            self._spans.setdefault(tag, []).append((self.pieces, len(self.pieces), look))

    def handle_endtag(self, tag: str) -> None:
        if self._unseen:
            self._unseen = None if tag == self._unseen else self._unseen
            return
        if self._math:
            self._math.append(f"</{tag}>")
            if tag == "math":
                equation, self._math = "".join(self._math), []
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
            pieces, start, target = self._link
            self._link = None
            if text := "".join(pieces[start:]):
                around = re.fullmatch(r"(\s*(?:(?:#+|-|\d+\.) )?)(.*?)( ?)", text, re.DOTALL)
                pieces[start:] = [around[1] + markdown.link(around[2], target) + around[3] if around else text]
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
            self._breaks, self._prefix = 0, ""

    def _break_at(self, tag: str) -> None:
        self._breaks = max(self._breaks, 2 if _PARAGRAPH.fullmatch(tag) else 1 if _LINE.fullmatch(tag) else 0)

    def _begin_item(self, value: str) -> None:
        members = self._lists[-1] if self._lists else _List("", 1)
        number = _number(value) if value else members.number
        label = f"{numeral(number, members.series)}. " if members.series else "- "
        self._prefix, members.number = "  " * (len(self._lists) - 1) + label, number + 1

    def _end_table(self, table: _Table) -> None:
        rows = [["".join(cell).strip() for cell in row] for row in table.rows]
        cells = [cell for row in rows for cell in row if cell]
        # Mail is laid out in tables of one column, and in tables within tables.
        is_layout = all(len(row) < 2 for row in rows) or any("\n| --- |" in cell for cell in cells)
        self.pieces, self._breaks = table.around, 2
        self._add("\n\n".join(cells) if is_layout else markdown.table(rows))
        self._breaks = 2


def _restyle(pieces: Pieces, start: int, look: str) -> None:
    if look and (text := "".join(pieces[start:])):
        pieces[start:] = [f"({text})" if look == "ruby" else struck(text) if look == "through" else shifted(text, look)]


def _number(attribute: str) -> int:
    return int(attribute) if re.fullmatch(r"[0-9]{1,3}", attribute) else 1
