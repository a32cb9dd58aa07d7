"""A page in reading order. Most pages are drawn in that order, so it is changed only where it is plainly not."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from forgehand.documents.formats.pdf.tables import Table
from forgehand.documents.formats.pdf.words import Box, Word, box_around, joined

LEAST_PROSE_WORDS = 3  # on each side of a gap that parts two columns, and not a label from its value
LEAST_COLUMN_LINES = 3
_OPEN_BLOCKS = 6


@dataclass
class _Block:
    lines: list[str]
    box: Box
    is_table: bool = False

    def is_above(self, box: Box) -> bool:
        height = box[3] - box[1]
        return not self.is_table and _overlap(self.box, box, 0) and -height / 2 < box[1] - self.box[3] < height


def page_text(words: list[Word], tables: Sequence[Table]) -> str:
    drawn = list(_lines(words, tables))
    if len(drawn) >= 2 * LEAST_COLUMN_LINES or any(isinstance(line, list) and _parted(line)[1:] for line in drawn):
        blocks, is_interleaved = _blocks(drawn)
        large = [block.box for block in blocks if len(block.lines) >= LEAST_COLUMN_LINES]
        if is_interleaved or any(_comes_before(later, earlier) for earlier, later in pairwise(large)):
            return "\n".join(line for block in _in_order(blocks) for line in block.lines).strip()
    return "\n".join(joined(line) if isinstance(line, list) else f"\n{line.text}\n" for line in drawn).strip()


def _lines(words: list[Word], tables: Sequence[Table]) -> Iterator[list[Word] | Table]:
    """A table stands where its first word is drawn."""
    homes, shown = {id(word): table for table in tables for word in table.words}, set()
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


def _parted(line: list[Word]) -> list[list[Word]]:
    pieces = [[line[0]]]
    for place, (before, word) in enumerate(pairwise(line), 1):
        is_wide = word.left - before.right > 1.1 * (before.bottom - before.top)
        if is_wide and min(len(pieces[-1]), len(line) - place) >= LEAST_PROSE_WORDS:
            pieces.append([])
        pieces[-1].append(word)
    return pieces


def _blocks(drawn: list[list[Word] | Table]) -> tuple[list[_Block], bool]:
    """Lines that stand one below the other, and whether columns are drawn line by line across the page."""
    blocks: list[_Block] = []
    returns = 0
    for line in drawn:
        if isinstance(line, Table):
            blocks.append(_Block([f"\n{line.text}\n"], box_around(line.words), is_table=True))
            continue
        for piece in _parted(line):
            box = box_around(piece)
            block = next((block for block in blocks[: -_OPEN_BLOCKS - 1 : -1] if block.is_above(box)), None)
            if block is None:
                blocks.append(_Block([joined(piece)], box))
                continue
            returns += block is not blocks[-1] and len(piece) >= LEAST_PROSE_WORDS
            block.lines.append(joined(piece))
            block.box = min(box[0], block.box[0]), block.box[1], max(box[2], block.box[2]), box[3]
    return blocks, returns >= LEAST_COLUMN_LINES - 1


def _overlap(one: Box, other: Box, axis: int) -> bool:
    return one[axis] < other[axis + 2] and other[axis] < one[axis + 2]


def _comes_before(one: Box, other: Box) -> bool:
    return (_overlap(one, other, 0) and one[3] <= other[1]) or (_overlap(one, other, 1) and one[2] <= other[0])


def _in_order(blocks: list[_Block]) -> list[_Block]:
    """Columns from the left. Where something spans them, what is above it comes before what is below."""
    if len(columns := _cut(blocks, 0)) > 1:
        return [block for column in columns for block in _in_order(column)]
    sections: list[list[_Block]] = []
    for band in _cut(blocks, 1):
        if sections and len(_cut(sections[-1], 0)) > 1 and len(_cut(sections[-1] + band, 0)) > 1:
            sections[-1] += band
        else:
            sections.append(band)
    return [block for section in sections for block in _in_order(section)] if sections[1:] else blocks


def _cut(blocks: list[_Block], axis: int) -> list[list[_Block]]:
    """At each gap that runs through them all."""
    groups: list[list[_Block]] = []
    reach = float("-inf")
    for block in sorted(blocks, key=lambda block: block.box[axis]):
        if block.box[axis] >= reach:
            groups.append([])
        groups[-1].append(block)
        reach = max(reach, block.box[axis + 2])
    return groups
