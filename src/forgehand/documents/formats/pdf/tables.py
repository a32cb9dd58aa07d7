"""Finds a page's tables. tablers is the better at those drawn with lines, and liteparse at those without."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

from forgehand.documents.formats import markdown
from forgehand.documents.formats.pdf.words import Box, PageText, Word, joined, lines_of

_NUMBER = re.compile(r"[^\w]*\d[\d\W]*")

Rows = list[list[list[Word]]]


@dataclass(frozen=True)
class Table:
    rows: Rows

    @cached_property
    def words(self) -> list[Word]:
        return [word for row in self.rows for cell in row for word in cell]

    @cached_property
    def cells(self) -> list[list[Word]]:
        return [cell for row in self.rows for cell in row if cell]

    @property
    def is_grid(self) -> bool:
        """Frames, charts and page layouts have lines too."""
        pairs = sum(sum(map(bool, row)) > 1 for row in self.rows)
        return pairs > 1 and len(self.cells) > 0.25 * len(self.rows) * len(self.rows[0])

    @property
    def text(self) -> str:
        return markdown.table([[_cell_text(cell) for cell in row] for row in self.rows])


class TableFinder:
    def __init__(self, path: Path) -> None:
        self._path = path

    def tables(self, page: Any, number: int, text: PageText, words: list[Word], *, has_lines: bool) -> list[Table]:
        """No word is in two of them."""
        ruled = list(self._ruled(page, number, text, words)) if has_lines else []
        found = [table for table in ruled if not _has_unruled_columns(table)]
        rest = _without(words, found)
        if text.rotation == text.stored_rotation and _has_columns(rest):
            found += self._unruled(number, rest)
        taken, apart = set[int](), []
        for table in (*found, *ruled):
            if taken.isdisjoint(own := set(map(id, table.words))):
                taken |= own
                apart.append(table)
        return apart

    @cached_property
    def _document(self) -> Any:
        import tablers

        return tablers.Document(self._path)

    @cached_property
    def _bytes(self) -> bytes:
        """Given a path, liteparse would go by its suffix."""
        return self._path.read_bytes()

    def _ruled(self, page: Any, number: int, text: PageText, words: list[Word]) -> Iterator[Table]:
        import tablers

        height = page.get_size()[text.rotation % 180 == 0]  # tablers ignores the rotation, and counts from the top
        find = partial(tablers.find_tables, self._document.get_page(number - 1), extract_text=False)
        # Some programs draw a box for each cell. The edges of boxes come second, since shading has them too.
        found = find() or find(vertical_strategy="lines", horizontal_strategy="lines")
        for table in sorted(found, key=lambda table: len(table.cells), reverse=True):
            boxes = (cell.bbox for cell in table.cells)
            cells = [text.upright(x0, height - y1, x1, height - y0) for x0, y0, x1, y1 in boxes]
            if (grid := _grid(cells, words)) and (table := Table(_trimmed(_by_lines(grid)))).is_grid:
                yield table

    def _unruled(self, number: int, words: list[Word]) -> Iterator[Table]:
        from liteparse import LiteParse

        options: dict[str, Any] = {"extract_blocks": True, "keep_headers_footers": True, "image_mode": "off"}
        parser = LiteParse(ocr_enabled=False, quiet=True, num_workers=1, target_pages=str(number), **options)
        for block in (block for page in parser.parse(self._bytes).pages for block in page.blocks or []):
            if block.kind == "table" and block.bbox:
                boxes = [
                    [cell.bbox and _box(cell.bbox) for cell in row] for row in [block.header or [], *(block.rows or [])]
                ]
                table = Table(_trimmed(_filled(boxes, [word for word in words if word.lies_in(_box(block.bbox))])))
                if table.is_grid and median(map(len, table.cells)) < 5:  # longer ones are columns of prose
                    yield table


def _box(rect: Any) -> Box:
    return rect.x, rect.y, rect.x + rect.width, rect.y + rect.height


def _without(words: list[Word], tables: Sequence[Table]) -> list[Word]:
    taken = {id(word) for table in tables for word in table.words}
    return [word for word in words if id(word) not in taken]


def _has_columns(words: list[Word]) -> bool:
    """Whether some neighbouring lines have a wide gap. That spares most pages the search."""
    gapped = [_gaps(line) > 0 for line in lines_of(words)]
    return any(sum(gapped[start : start + 4]) > 1 for start in range(len(gapped)))


def _gaps(line: list[Word]) -> int:
    in_order = sorted(line, key=lambda word: word.left)
    return sum(after.left - before.right > 0.9 * (before.bottom - before.top) for before, after in pairwise(in_order))


def _has_unruled_columns(table: Table) -> bool:
    lines = [line for cell in table.cells for line in lines_of(cell)]
    return sum(_gaps(line) > 0 and bool(_NUMBER.fullmatch(line[-1].text)) for line in lines) > 0.2 * len(lines)


def _grid(cells: list[Box], words: list[Word]) -> Rows | None:
    """A cell that spans several stands in the first of them. None if the lines run through the words."""
    lefts, tops = (sorted({round(cell[side]) for cell in cells}) for side in (0, 1))
    rows: Rows = [[[] for _ in lefts] for _ in tops]
    in_band = defaultdict(list)
    for cell in cells:
        for band in range(tops.index(round(cell[1])), bisect_right(tops, cell[3])):
            in_band[band].append(cell)
    crossed = 0
    for word in words:
        near = in_band.get(bisect_right(tops, (word.top + word.bottom) / 2) - 1, ())
        if home := next((cell for cell in near if word.lies_in(cell)), None):
            rows[tops.index(round(home[1]))][lefts.index(round(home[0]))].append(word)
            crossed += word.left < home[0] - 4 or word.right > home[2] + 4
    return rows if crossed <= 0.1 * sum(len(cell) for row in rows for cell in row) else None


def _by_lines(rows: Rows) -> Rows:
    """Many tables have no lines between their rows. Such a stretch shows by its stacks of numbers."""
    split: Rows = []
    for row in rows:
        stacks = (lines_of(cell) for cell in row)
        if not any(sum(bool(_NUMBER.fullmatch(joined(line))) for line in lines) > 2 for lines in stacks):
            split.append(row)
            continue
        columns = {id(word): column for column, cell in enumerate(row) for word in cell}
        for line in lines_of([word for cell in row for word in cell]):
            split.append([[word for word in line if columns[id(word)] == column] for column in range(len(row))])
    return split


def _filled(boxes: list[list[Box | None]], words: list[Word]) -> Rows:
    """Each word goes to the cell that holds it, or else to the nearest."""
    rows: Rows = [[[] for _ in range(max(map(len, boxes)))] for _ in boxes]
    cells = [(box, rows[row][column]) for row, line in enumerate(boxes) for column, box in enumerate(line) if box]
    for word in words if cells else ():
        x, y = (word.left + word.right) / 2, (word.top + word.bottom) / 2
        nearest = min(cells, key=lambda c: max(c[0][0] - x, 0, x - c[0][2]) + 3 * max(c[0][1] - y, 0, y - c[0][3]))
        nearest[1].append(word)
    return rows


def _trimmed(rows: Rows) -> Rows:
    used = [any(column) for column in zip(*rows, strict=True)]
    return [[cell for cell, is_used in zip(row, used, strict=True) if is_used] for row in rows if any(row)]


def _cell_text(words: list[Word]) -> str:
    return re.sub(r"(?<!\w-)\n", " ", "\n".join(map(joined, lines_of(words))))
