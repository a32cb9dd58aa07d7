"""Tables whose cells are drawn with lines. A frame, a chart or a page's layout has lines too, and is left alone."""

import re
from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress, pairwise

from forgehand.documents.formats import markdown
from forgehand.documents.formats.pdf.directions import EAST_ASIAN, runs_from_right
from forgehand.documents.formats.pdf.geometry import SNAP, Block, Box, Line, Phrase, Rule, contains, middle
from forgehand.documents.formats.pdf.layout.phrases import level_lines, lines_of
from forgehand.documents.formats.pdf.layout.prose import is_prose, rejoined

_MOST_RULES = 2_000
_MOST_CELLS = 20_000
_LEAST_FILLED = 0.25

Place = tuple[int, int]  # a row and a column


@dataclass
class _Cell:
    lines: list[Line]
    left: float
    right: float

    def wraps_after(self, number: int) -> bool:
        """Whether the next line's first word had no room on this one."""
        line, following = self.lines[number], self.lines[number + 1]
        if line[-1].is_number and following[0].is_number:
            return False
        if following[0].base - line[0].base > 1.8 * line[0].size:
            return False
        word = following[0].words[0]
        needed = line[0].size if EAST_ASIAN.match(word.text) else word.right - word.left
        padding = min(min(one[0].left - self.left, self.right - one[-1].right) for one in self.lines)
        room = self.right - self.left - 2 * max(padding, 0) - (line[-1].right - line[0].left)
        return needed + line[0].size > room or following[0].text[0].islower()

    @property
    def is_cut(self) -> bool:
        """Whether a rule runs through its words, as in a chart."""
        return any(line[0].left < self.left - 4 or line[-1].right > self.right + 4 for line in self.lines)

    @property
    def text(self) -> str:
        pieces: list[str] = []
        for number, line in enumerate(self.lines):
            if number:
                is_joined = self.wraps_after(number - 1) and not re.search(r"\w-$", pieces[-1])
                pieces.append(" " if is_joined else "\n")
            pieces.append(" ".join(phrase.text for phrase in line))
        return "".join(pieces)


class _Grid:
    def __init__(self, horizontal: list[Rule], vertical: list[Rule]) -> None:
        """A table need not have a line around it."""
        self._across, self._down = _by_place(horizontal), _by_place(vertical)
        self.xs = _edges(self._down, min(rule.start for rule in horizontal), max(rule.end for rule in horizontal))
        self.ys = _edges(self._across, min(rule.start for rule in vertical), max(rule.end for rule in vertical))
        self.box: Box = self.xs[0], self.ys[0], self.xs[-1], self.ys[-1]

    def part_at_gutters(self, phrases: list[Phrase]) -> None:
        """Two columns of numbers may have no line between them, where the others do."""
        for left, right in pairwise(self.xs.copy()):
            own = [phrase for phrase in phrases if left <= (phrase.left + phrase.right) / 2 < right]
            pairs = (pair for line in level_lines(own) for pair in pairwise(line))
            ends = {one.right for one, other in pairs if one.is_number and other.is_number}
            for x in {max(phrase.right for phrase in own if phrase.left < end) + 1 for end in ends}:
                is_clear = not any(phrase.left < x < phrase.right for phrase in own)
                if is_clear and sum(phrase.left > x for phrase in own) > 1:
                    self._down[x] = [Rule(x, self.ys[0], self.ys[-1])]
                    insort(self.xs, x)

    def place_of(self, phrase: Phrase) -> Place:
        x, y, _, _ = middle(phrase)
        row, column = bisect_right(self.ys, y) - 1, bisect_right(self.xs, x) - 1
        return min(row, len(self.ys) - 2), min(column, len(self.xs) - 2)

    def span_of(self, row: int, column: int) -> tuple[int, int, int]:
        """The first row, the first column and the last column of the cell that takes in that place."""
        y = (self.ys[row] + self.ys[row + 1]) / 2
        first = last = column
        while first > 0 and not _is_drawn(self._down[self.xs[first]], y):
            first -= 1
        while last < len(self.xs) - 2 and not _is_drawn(self._down[self.xs[last + 1]], y):
            last += 1
        x = (self.xs[column] + self.xs[column + 1]) / 2
        while row > 0 and not _is_drawn(self._across[self.ys[row]], x):
            row -= 1
        return row, first, last


def ruled_tables(
    phrases: list[Phrase], horizontal: Sequence[Rule], vertical: Sequence[Rule]
) -> tuple[list[Block], list[Phrase]]:
    """The tables, and the phrases that are in none. One inside a frame is tried before the frame."""
    if len(horizontal) + len(vertical) > _MOST_RULES:
        return [], phrases
    tables: list[Block] = []
    grids = [_Grid(*rules) for rules in _connected(horizontal, vertical)]
    grids = [grid for grid in grids if len(grid.xs) > 2 and len(grid.xs) * len(grid.ys) <= _MOST_CELLS]
    loose = [phrase for phrase in phrases if not any(contains(grid.box, middle(phrase)) for grid in grids)]
    for grid in sorted(grids, key=lambda grid: grid.box[3] - grid.box[1]):
        inside = [phrase for phrase in phrases if contains(grid.box, middle(phrase))]
        if not inside or any(contains(grid.box, middle(table)) for table in tables):
            continue
        grid.part_at_gutters(inside)
        if not _lines_go_on_outside(inside, loose) and (rows := _rows(grid, inside)):
            tables.append(Block(markdown.table(rows), *grid.box))
            phrases = [phrase for phrase in phrases if not contains(grid.box, middle(phrase))]
    return tables, phrases


def _connected(horizontal: Sequence[Rule], vertical: Sequence[Rule]) -> Iterator[tuple[list[Rule], list[Rule]]]:
    """The groups of rules that meet one another."""
    groups = list(range(len(horizontal) + len(vertical)))

    def root(number: int) -> int:
        while groups[number] != number:
            groups[number] = number = groups[groups[number]]
        return number

    places = [rule.at for rule in horizontal]
    for number, down in enumerate(vertical, len(horizontal)):
        for other in range(bisect_left(places, down.start - SNAP), bisect_right(places, down.end + SNAP)):
            if horizontal[other].start - SNAP <= down.at <= horizontal[other].end + SNAP:
                groups[root(other)] = root(number)
    members: dict[int, tuple[list[Rule], list[Rule]]] = defaultdict(lambda: ([], []))
    for number, rule in enumerate([*horizontal, *vertical]):
        members[root(number)][number >= len(horizontal)].append(rule)
    return (group for group in members.values() if all(group))


def _by_place(rules: list[Rule]) -> dict[float, list[Rule]]:
    found = defaultdict(list)
    for rule in rules:
        found[rule.at].append(rule)
    return found


def _edges(rules: dict[float, list[Rule]], first: float, last: float) -> list[float]:
    edges = sorted(rules)
    return [first] * (first < edges[0] - 2 * SNAP) + edges + [last] * (last > edges[-1] + 2 * SNAP)


def _is_drawn(rules: list[Rule], at: float) -> bool:
    return any(rule.start <= at <= rule.end for rule in rules)


def _lines_go_on_outside(inside: list[Phrase], rest: list[Phrase]) -> bool:
    """As where only the values are boxed, and their labels stand beside the boxes."""
    bases = sorted(phrase.base for phrase in rest if not is_prose(phrase))
    lines = level_lines(inside)
    shared = sum(bisect_left(bases, line[0].base - 1.5) < bisect_right(bases, line[0].base + 1.5) for line in lines)
    return shared > 0.6 * len(lines)


def _rows(grid: _Grid, phrases: list[Phrase]) -> list[list[str]] | None:
    cells = _cells(grid, phrases)
    lines = [line for cell in cells.values() for line in cell.lines]
    cut = sum(cell.is_cut for cell in cells.values())
    with_columns = [line for line in lines if len(line) > 1 and (line[-1].is_number or len(line[0].text) > 3)]
    if cut > 0.1 * len(lines) or len(with_columns) > 0.12 * len(lines):
        return None
    bands = [[cells.get((row, column)) for column in range(len(grid.xs) - 1)] for row in range(len(grid.ys) - 1)]
    bands = [band for band in bands if any(band)]
    rows = list(chain.from_iterable(_rows_of(band, is_header=band is bands[0] and len(bands) > 1) for band in bands))
    used = [any(column) for column in zip(*rows, strict=True)]
    rows = [list(compress(row, used)) for row in rows]
    filled = [sum(map(bool, row)) for row in rows]
    if sum(count > 1 for count in filled) < 2 or sum(filled) < _LEAST_FILLED * len(rows) * len(rows[0]):
        return None
    if runs_from_right("".join(chain.from_iterable(rows))):
        return [row[::-1] for row in rows]
    return rows


def _cells(grid: _Grid, phrases: list[Phrase]) -> dict[Place, _Cell]:
    """A cell that spans several is in the first, unless its text keeps to the rows or columns that it spans."""
    spans: dict[tuple[int, int, int], list[Phrase]] = defaultdict(list)
    for phrase in phrases:
        spans[grid.span_of(*grid.place_of(phrase))].append(phrase)
    placed: dict[Place, list[Phrase]] = defaultdict(list)
    widths: dict[Place, int] = {}
    for (top, first, last), own in spans.items():
        cell = _Cell([rejoined(line) for line in level_lines(own)], grid.xs[first], grid.xs[last + 1])
        has_columns = first < last and any(len(line) > 1 for line in cell.lines)
        for row, line in zip(_row_of_each_line(grid, cell, top), cell.lines, strict=True):
            for phrase in line:
                column = max(bisect_right(grid.xs, phrase.left + 1) - 1, first) if has_columns else first
                placed[row, column].append(phrase)
                widths[row, column] = last
    return {
        place: _Cell(level_lines(own), grid.xs[place[1]], grid.xs[widths[place] + 1]) for place, own in placed.items()
    }


def _row_of_each_line(grid: _Grid, cell: _Cell, top: int) -> Iterator[int]:
    rows = [grid.place_of(line[0])[0] for line in cell.lines]
    starts = {number + 1 for number in range(len(rows) - 1) if not cell.wraps_after(number)}
    row = rows[0] if starts and len(set(rows)) > 1 else top
    for number in range(len(rows)):
        if number in starts and rows[number] != rows[number - 1]:
            row = rows[number]
        yield row


def _rows_of(band: list[_Cell | None], *, is_header: bool) -> Iterator[list[str]]:
    """Many tables have no line between their rows. Such a band gives a row for each line of text."""
    cells = [cell for cell in band if cell]
    if len(cells) < 2 or not _holds_several_rows(cells, is_header=is_header):
        yield [cell.text if cell else "" for cell in band]
        return
    columns = {phrase: column for column, cell in enumerate(band) if cell for line in cell.lines for phrase in line}
    for line in lines_of(columns):
        row = [""] * len(band)
        for phrase in line:
            row[columns[phrase]] = f"{row[columns[phrase]]} {phrase.text}".lstrip()
        yield row


def _holds_several_rows(cells: list[_Cell], *, is_header: bool) -> bool:
    if any(sum(line[-1].is_number for line in cell.lines) > 1 for cell in cells):
        return True
    # Or a new line begins in several cells at once, though there was room on the one before.
    starts = [
        line[0].base
        for cell in cells
        for number, line in enumerate(cell.lines[1:])
        if not cell.wraps_after(number) and line[0].text[0].isalnum()
    ]
    return not is_header and any(below - above < 1 for above, below in pairwise(sorted(starts)))
