"""Gathers RTF's paragraphs into tables. RTF marks only where cells and rows end, and where each cell's edge is."""

from bisect import bisect_right
from dataclasses import dataclass, field

from forgehand.documents.formats.office import blocks
from forgehand.documents.formats.office.blocks import Block, Cell

_SAME_EDGE = 120  # twentieths of a point
_MOST_NESTED = 20


@dataclass
class _Table:
    rows: list[tuple[list[int], list[Cell]]] = field(default_factory=list)  # the left edges and the cells
    cells: list[Cell] = field(default_factory=list)  # of the open row
    content: Cell = field(default_factory=list)  # of the open cell

    def finished(self) -> list[Block]:
        rows = [*self.rows, ([], self.cells)] if self.cells else self.rows
        if len({len(cells) for _, cells in rows}) == 1:
            return blocks.table([cells for _, cells in rows]) + self.content
        columns: list[int] = []
        for edge in sorted({edge for edges, cells in rows for edge in edges[: len(cells)]}):
            if not columns or edge - columns[-1] > _SAME_EDGE:
                columns.append(edge)
        return blocks.table([_aligned(edges, cells, columns) for edges, cells in rows]) + self.content


def _aligned(edges: list[int], cells: list[Cell], columns: list[int]) -> list[Cell]:
    """With an empty cell for each column that is skipped or spanned."""
    row: list[Cell] = []
    for at, cell in enumerate(cells):
        if at < len(edges):
            row += [[] for _ in range(len(row), bisect_right(columns, edges[at]) - 1)]
        row.append(cell)
    return row


class Flow:
    """A depth of 0 is outside any table."""

    def __init__(self) -> None:
        self._open = [_Table()]  # the first only holds the result

    def add(self, content: list[Block], depth: int) -> None:
        if not depth and len(self._open) > 1 and self._open[1].cells:  # some programs do not mark each paragraph
            depth = 1
        self._at(depth).content += content

    def end_cell(self, depth: int) -> None:
        table = self._at(depth)
        table.cells.append(table.content)
        table.content = []

    def end_row(self, depth: int, edges: list[int]) -> None:
        table = self._at(depth)
        if table.cells:
            table.rows.append((list(edges), table.cells))
        table.cells = []

    def finished(self) -> list[Block]:
        return self._at(0).content

    def _at(self, depth: int) -> _Table:
        depth = max(0, min(depth, _MOST_NESTED))
        while len(self._open) - 1 > depth:
            inner = self._open.pop()
            self._open[-1].content += inner.finished()
        while len(self._open) - 1 < depth:
            self._open.append(_Table())
        return self._open[-1]
