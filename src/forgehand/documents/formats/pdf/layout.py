"""A page in reading order. Most pages are drawn in that order, so it is changed only where it is plainly not."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

from forgehand.documents.formats.pdf.tables import Table
from forgehand.documents.formats.pdf.words import Box, Word, box_around, joined

LEAST_PROSE_WORDS = 3  # on each side of a gap, for it to separate columns and not a label from its value
LEAST_COLUMN_LINES = 3
_OPEN_BLOCKS = 6


@dataclass
class _Block:
    lines: list[str]
    box: Box
    is_table: bool = False

    def is_above(self, box: Box) -> bool:
        if self.is_table or not _overlap(self.box, box, 0):
            return False
        height = box[3] - box[1]
        gap = box[1] - self.box[3]
        return -height / 2 < gap < height

    def add(self, line: str, box: Box) -> None:
        self.lines.append(line)
        left, top, right, _ = self.box
        self.box = min(box[0], left), top, max(box[2], right), box[3]


def page_text(words: list[Word], tables: Sequence[Table]) -> str:
    drawn = list(_lines(words, tables))
    if len(drawn) >= 2 * LEAST_COLUMN_LINES or any(map(_spans_columns, drawn)):
        blocks, is_interleaved = _blocks(drawn)
        large = [block.box for block in blocks if len(block.lines) >= LEAST_COLUMN_LINES]
        if is_interleaved or any(_comes_before(later, earlier) for earlier, later in pairwise(large)):
            lines = chain.from_iterable(block.lines for block in _in_order(blocks))
            return "\n".join(lines).strip()
    return "\n".join(map(_text_of, drawn)).strip()


def _text_of(line: list[Word] | Table) -> str:
    if isinstance(line, Table):
        return f"\n{line.text}\n"
    return joined(line)


def _spans_columns(line: list[Word] | Table) -> bool:
    return isinstance(line, list) and len(_split_at_gaps(line)) > 1


def _lines(words: list[Word], tables: Sequence[Table]) -> Iterator[list[Word] | Table]:
    """A table is placed where its first word is drawn."""
    homes = {}
    for home in tables:
        for word in home.words:
            homes[id(word)] = home
    shown = set()
    line: list[Word] = []
    for word in words:
        table = homes.get(id(word))
        if line and (table or word.lead == "\n"):
            yield line
            line = []
        if not table:
            line.append(word)
        elif id(table) not in shown:
            shown.add(id(table))
            yield table
    if line:
        yield line


def _split_at_gaps(line: list[Word]) -> list[list[Word]]:
    pieces = [[line[0]]]
    for place, (before, word) in enumerate(pairwise(line), 1):
        is_wide = word.left - before.right > 1.1 * (before.bottom - before.top)
        if is_wide and min(len(pieces[-1]), len(line) - place) >= LEAST_PROSE_WORDS:
            pieces.append([])
        pieces[-1].append(word)
    return pieces


def _blocks(drawn: list[list[Word] | Table]) -> tuple[list[_Block], bool]:
    """Groups vertically adjacent lines, and says whether columns are drawn line by line across the page."""
    blocks: list[_Block] = []
    returns = 0
    for line in drawn:
        if isinstance(line, Table):
            blocks.append(_Block([_text_of(line)], box_around(line.words), is_table=True))
            continue
        for piece in _split_at_gaps(line):
            box = box_around(piece)
            block = _block_above(box, blocks)
            if block is None:
                blocks.append(_Block([joined(piece)], box))
                continue
            if block is not blocks[-1] and len(piece) >= LEAST_PROSE_WORDS:
                returns += 1
            block.add(joined(piece), box)
    return blocks, returns >= LEAST_COLUMN_LINES - 1


def _block_above(box: Box, blocks: list[_Block]) -> _Block | None:
    for block in reversed(blocks[-_OPEN_BLOCKS:]):
        if block.is_above(box):
            return block
    return None


def _overlap(one: Box, other: Box, axis: int) -> bool:
    return one[axis] < other[axis + 2] and other[axis] < one[axis + 2]


def _comes_before(one: Box, other: Box) -> bool:
    is_above = _overlap(one, other, 0) and one[3] <= other[1]
    is_left = _overlap(one, other, 1) and one[2] <= other[0]
    return is_above or is_left


def _in_order(blocks: list[_Block]) -> list[_Block]:
    """Columns from the left. Where something spans them, what is above it comes before what is below."""
    groups = _cut(blocks, 0)
    if len(groups) <= 1:
        groups = _sections(blocks)
    if len(groups) <= 1:
        return blocks
    ordered = []
    for group in groups:
        ordered += _in_order(group)
    return ordered


def _sections(blocks: list[_Block]) -> list[list[_Block]]:
    """Horizontal bands from the top. Neighbours are merged while their columns continue."""
    sections: list[list[_Block]] = []
    for band in _cut(blocks, 1):
        if sections and len(_cut(sections[-1], 0)) > 1 and len(_cut(sections[-1] + band, 0)) > 1:
            sections[-1] += band
        else:
            sections.append(band)
    return sections


def _cut(blocks: list[_Block], axis: int) -> list[list[_Block]]:
    """Splits at each gap that runs through all of them."""
    groups: list[list[_Block]] = []
    reach = float("-inf")
    for block in sorted(blocks, key=lambda block: block.box[axis]):
        if block.box[axis] >= reach:
            groups.append([])
        groups[-1].append(block)
        reach = max(reach, block.box[axis + 2])
    return groups
