"""HTML as Markdown, in one pass. End tags may be missing, as browsers allow.

markdownify and html2text merge the rows of such tables, and html-to-markdown reorders nested ones. All three drop a
form's values.
"""

import re
from dataclasses import dataclass, field
from html.parser import HTMLParser

from forgehand.documents.formats import markdown

_UNSEEN = ("script", "style", "template")
_HEADING = re.compile(r"h[1-6]")
_PARAGRAPH = re.compile(r"h[1-6]|p|title|blockquote|pre|dl|hr|section|article|header|footer|nav|main|aside|form")
_LINE = re.compile(r"div|ul|ol|li|dt|dd|caption|figcaption|summary|details|address|option|fieldset|center")

Pieces = list[str]


@dataclass
class _Table:
    around: Pieces  # where the text went before the table began
    rows: list[list[Pieces]] = field(default_factory=list)


def to_markdown(page: str) -> str:
    parser = _Parser()
    parser.feed(page.replace("\r\n", "\n"))
    parser.close()
    while parser.tables:
        parser.handle_endtag("table")
    return "".join(parser.pieces).strip()


class _Parser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: Pieces = []
        self.tables: list[_Table] = []
        self._lists: list[int | None] = []  # the next number of each open list, if it has numbers
        self._link: tuple[Pieces, int, str] | None = None
        self._unseen: str | None = None
        self._preformatted = False
        self._breaks = 0  # line breaks and a prefix are owed only once text follows
        self._prefix = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self._unseen:
            return
        given = {name: value or "" for name, value in attrs}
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
            self._lists.append(_number(given.get("start", "")) if tag == "ol" else None)
        elif tag == "li":
            self._begin_item()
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
                self.pieces = []
                rows[-1] += [self.pieces, *([] for _ in range(_number(given.get("colspan", "")) - 1))]

    def handle_endtag(self, tag: str) -> None:
        if self._unseen:
            self._unseen = None if tag == self._unseen else self._unseen
            return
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
        if not self._preformatted:
            data = re.sub(r"\s+", " ", data)
            if self._breaks or not self.pieces or self.pieces[-1].endswith(" "):
                data = data.lstrip()
        self._add(data)

    def _add(self, text: str) -> None:
        if text:
            self.pieces.append("\n" * self._breaks + self._prefix + text)
            self._breaks, self._prefix = 0, ""

    def _break_at(self, tag: str) -> None:
        self._breaks = max(self._breaks, 2 if _PARAGRAPH.fullmatch(tag) else 1 if _LINE.fullmatch(tag) else 0)

    def _begin_item(self) -> None:
        number = self._lists[-1] if self._lists else None
        self._prefix = "  " * (len(self._lists) - 1) + ("- " if number is None else f"{number}. ")
        if number is not None:
            self._lists[-1] = number + 1

    def _end_table(self, table: _Table) -> None:
        rows = [["".join(cell).strip() for cell in row] for row in table.rows]
        cells = [cell for row in rows for cell in row if cell]
        # Mail is laid out in tables of one column, and in tables within tables.
        is_layout = all(len(row) < 2 for row in rows) or any("\n| --- |" in cell for cell in cells)
        self.pieces, self._breaks = table.around, 2
        self._add("\n\n".join(cells) if is_layout else markdown.table(rows))
        self._breaks = 2


def _number(attribute: str) -> int:
    return int(attribute) if re.fullmatch(r"[0-9]{1,3}", attribute) else 1
