"""Finds a page's tables. tablers is better at tables drawn with lines, and liteparse at those without."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, compress, pairwise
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
        return list(chain.from_iterable(self.cells))

    @cached_property
    def cells(self) -> list[list[Word]]:
        return [cell for cell in chain.from_iterable(self.rows) if cell]

    @property
    def is_grid(self) -> bool:
        """Frames, charts and page layouts have lines too."""
        rows_with_several = sum(_count_filled(row) > 1 for row in self.rows)
        return rows_with_several > 1 and len(self.cells) > 0.25 * len(self.rows) * len(self.rows[0])

    @property
    def text(self) -> str:
        return markdown.table([[_cell_text(cell) for cell in row] for row in self.rows])


class TableFinder:
    def __init__(self, path: Path) -> None:
        self._path = path

    def tables(self, page: Any, number: int, text: PageText, words: list[Word], *, has_lines: bool) -> list[Table]:
        """The page's tables. No word belongs to more than one."""
        ruled = []
        if has_lines:
            ruled = list(self._ruled(page, number, text, words))
        found = [table for table in ruled if not _has_unruled_columns(table)]
        rest = _without(words, found)
        if text.rotation == text.stored_rotation and _has_columns(rest):
            found += self._unruled(number, rest)
        taken: set[int] = set()
        apart = []
        for table in found + ruled:
            own = {id(word) for word in table.words}
            if taken.isdisjoint(own):
                taken |= own
                apart.append(table)
        return apart

    @cached_property
    def _document(self) -> Any:
        import tablers

        return tablers.Document(self._path)

    @cached_property
    def _bytes(self) -> bytes:
        """The PDF as bytes. Given a path, liteparse would detect the format from its suffix."""
        return self._path.read_bytes()

    def _ruled(self, page: Any, number: int, text: PageText, words: list[Word]) -> Iterator[Table]:
        import tablers

        # tablers ignores the rotation, and counts from the top.
        width, height = page.get_size()
        if text.rotation % 180:
            height = width
        find = partial(tablers.find_tables, self._document.get_page(number - 1), extract_text=False)
        # Some programs draw a box for each cell. The edges of boxes come second, since shading has them too.
        found = find() or find(vertical_strategy="lines", horizontal_strategy="lines")
        for candidate in sorted(found, key=lambda table: len(table.cells), reverse=True):
            boxes = (cell.bbox for cell in candidate.cells)
            cells = [text.upright(x0, height - y1, x1, height - y0) for x0, y0, x1, y1 in boxes]
            grid = _grid(cells, words)
            if not grid:
                continue
            table = Table(_trimmed(_by_lines(grid)))
            if table.is_grid:
                yield table

    def _unruled(self, number: int, words: list[Word]) -> Iterator[Table]:
        from liteparse import LiteParse

        options: dict[str, Any] = {"extract_blocks": True, "keep_headers_footers": True, "image_mode": "off"}
        parser = LiteParse(ocr_enabled=False, quiet=True, num_workers=1, target_pages=str(number), **options)
        for page in parser.parse(self._bytes).pages:
            for block in page.blocks or []:
                if block.kind != "table" or not block.bbox:
                    continue
                table = _table_of(block, words)
                if table.is_grid and median(map(len, table.cells)) < 5:  # longer ones are columns of prose
                    yield table


def _table_of(block: Any, words: list[Word]) -> Table:
    """Fills a table that liteparse found with PDFium's words."""
    header = block.header or []
    body = block.rows or []
    boxes = []
    for row in [header, *body]:
        boxes.append([_box(cell.bbox) if cell.bbox else None for cell in row])
    outline = _box(block.bbox)
    inside = [word for word in words if word.lies_in(outline)]
    return Table(_trimmed(_filled(boxes, inside)))


def _count_filled(row: list[list[Word]]) -> int:
    return sum(1 for cell in row if cell)


def _box(rect: Any) -> Box:
    return rect.x, rect.y, rect.x + rect.width, rect.y + rect.height


def _without(words: list[Word], tables: Sequence[Table]) -> list[Word]:
    taken = {id(word) for table in tables for word in table.words}
    return [word for word in words if id(word) not in taken]


def _has_columns(words: list[Word]) -> bool:
    """Whether some neighbouring lines have a wide gap. This avoids the table search on most pages."""
    gapped = [_has_gap(line) for line in lines_of(words)]
    return any(sum(gapped[start : start + 4]) > 1 for start in range(len(gapped)))


def _has_gap(line: list[Word]) -> bool:
    in_order = sorted(line, key=lambda word: word.left)
    for before, after in pairwise(in_order):
        height = before.bottom - before.top
        if after.left - before.right > 0.9 * height:
            return True
    return False


def _has_unruled_columns(table: Table) -> bool:
    lines = []
    for cell in table.cells:
        lines += lines_of(cell)
    ending_in_number = [line for line in lines if _has_gap(line) and _NUMBER.fullmatch(line[-1].text)]
    return len(ending_in_number) > 0.2 * len(lines)


def _grid(cells: list[Box], words: list[Word]) -> Rows | None:
    """A merged cell's words go to its first position. None if the lines run through the words."""
    lefts = sorted({round(cell[0]) for cell in cells})
    tops = sorted({round(cell[1]) for cell in cells})
    rows: Rows = [[[] for _ in lefts] for _ in tops]
    in_band = defaultdict(list)
    for cell in cells:
        for band in range(tops.index(round(cell[1])), bisect_right(tops, cell[3])):
            in_band[band].append(cell)
    placed = crossed = 0
    for word in words:
        band = bisect_right(tops, (word.top + word.bottom) / 2) - 1
        for cell in in_band.get(band, ()):
            if word.lies_in(cell):
                left, top, right, _ = cell
                rows[tops.index(round(top))][lefts.index(round(left))].append(word)
                placed += 1
                if word.left < left - 4 or word.right > right + 4:
                    crossed += 1
                break
    if crossed > 0.1 * placed:
        return None
    return rows


def _by_lines(rows: Rows) -> Rows:
    """Many tables have no lines between their rows. Such rows are recognised by their stacked numbers."""
    split: Rows = []
    for row in rows:
        if not any(map(_is_stack_of_numbers, row)):
            split.append(row)
            continue
        columns = {}
        for column, cell in enumerate(row):
            for word in cell:
                columns[id(word)] = column
        for line in lines_of(list(chain.from_iterable(row))):
            cells: list[list[Word]] = [[] for _ in row]
            for word in line:
                cells[columns[id(word)]].append(word)
            split.append(cells)
    return split


def _is_stack_of_numbers(cell: list[Word]) -> bool:
    numbers = [line for line in lines_of(cell) if _NUMBER.fullmatch(joined(line))]
    return len(numbers) > 2


def _filled(boxes: list[list[Box | None]], words: list[Word]) -> Rows:
    """Each word goes to the cell that holds it, or else to the nearest."""
    width = max(map(len, boxes))
    rows: Rows = [[[] for _ in range(width)] for _ in boxes]
    cells: dict[Box, list[Word]] = {}
    for row, boxes_of_row in zip(rows, boxes, strict=True):
        for cell, box in zip(row, boxes_of_row, strict=False):
            if box:
                cells.setdefault(box, cell)
    if not cells:
        return rows
    for word in words:
        x = (word.left + word.right) / 2
        y = (word.top + word.bottom) / 2
        nearest = min(cells, key=partial(_distance, x, y))
        cells[nearest].append(word)
    return rows


def _distance(x: float, y: float, box: Box) -> float:
    """The vertical distance counts threefold, so that a word stays in its row."""
    left, top, right, bottom = box
    return max(left - x, 0, x - right) + 3 * max(top - y, 0, y - bottom)


def _trimmed(rows: Rows) -> Rows:
    used = [any(column) for column in zip(*rows, strict=True)]
    return [list(compress(row, used)) for row in rows if any(row)]


def _cell_text(words: list[Word]) -> str:
    text = "\n".join(joined(line) for line in lines_of(words))
    return re.sub(r"(?<!\w-)\n", " ", text)
