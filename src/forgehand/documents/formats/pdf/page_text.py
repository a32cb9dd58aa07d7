"""One page's text, from where things stand on it and not from the order in which they are drawn."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from statistics import median
from typing import Any

from forgehand.documents.formats.pdf import annotations
from forgehand.documents.formats.pdf.content.drawing import Drawing, drawing_of
from forgehand.documents.formats.pdf.content.marks import pictures_of, rules_of, ticks_of
from forgehand.documents.formats.pdf.content.runs import Runs, runs_of
from forgehand.documents.formats.pdf.content.visibility import shown_on
from forgehand.documents.formats.pdf.geometry import (
    Block,
    Box,
    Item,
    Line,
    Phrase,
    Rule,
    area,
    contains,
    middle,
    turned,
)
from forgehand.documents.formats.pdf.layout.alignment import aligned
from forgehand.documents.formats.pdf.layout.columns import regions_of
from forgehand.documents.formats.pdf.layout.grids import ruled_tables
from forgehand.documents.formats.pdf.layout.phrases import lines_of, phrases_of
from forgehand.documents.formats.pdf.layout.prose import rejoined
from forgehand.documents.formats.pdf.layout.tables import with_tables


@dataclass
class PageText:
    text: str = ""
    characters: int = 0
    unreadable: int = 0  # of those
    drawn_unreadable: int = 0  # which OCR can read
    has_hidden_text: bool = False
    is_layer_of_scan: bool = False
    is_unchecked: bool = False  # it draws too much to look for hidden text
    pictured: float = 0  # the part of the page that pictures cover
    is_blank: bool = False


def page_text(page: Any, describe: Callable[[Box], str]) -> PageText:
    """`describe` gives what stands in place of the picture in that box."""
    bounds: Box = page.get_bbox()
    drawing = drawing_of(page)
    pictures = pictures_of(drawing.pictures, bounds)
    shown = shown_on(page, drawing, annotations.covers(page))
    runs = runs_of(shown.texts)
    sizes = {turn: sum(len(word.text) for run in own for word in run.words) for turn, own in runs.by_turn.items()}
    result = PageText(
        characters=sum(sizes.values()) + sum(len(text) for *_, text in runs.slanted),
        unreadable=runs.unreadable,
        drawn_unreadable=runs.drawn_unreadable,
        has_hidden_text=shown.has_hidden_text,
        is_layer_of_scan=shown.is_layer_of_scan,
        is_unchecked=not drawing.is_complete,
        pictured=sum(map(area, pictures)) / max(area(bounds), 1),
        is_blank=not (drawing.paths or drawing.pictures or drawing.gradients or drawing.writings),
    )
    if result.characters:
        turn = max(sorted(sizes), key=sizes.__getitem__, default=0)
        runs.by_turn[turn] += _filled_in(page, turn, runs.by_turn[turn])
        figures = [] if shown.is_layer_of_scan else [Block(describe(box), *turned(turn, *box)) for box in pictures]
        result.text = "\n\n".join(_parts(runs, turn, drawing, figures, turned(turn, *bounds)))
    return result


def _filled_in(page: Any, turn: int, runs: Sequence[Phrase]) -> Iterator[Phrase]:
    """A form's values, where they show."""
    size = median([run.size for run in runs] or [10])
    for value, own in annotations.form_values(page):
        left, top, right, bottom = turned(turn, *own)
        lines = value.split("\n")
        if len(lines) > 1 or bottom - top > 3 * size:
            bottom = top + 1.3 * size
        for number, line in enumerate(lines):
            if line.strip():
                shift, end = 1.2 * size * number, min(right, left + 0.5 * size * len(line))
                yield Phrase.of(line.strip(), (left, top + shift, end, bottom + shift), size)


def _parts(runs: Runs, turn: int, drawing: Drawing, figures: list[Block], page: Box) -> Iterator[str]:
    """Text that runs another way than most comes last, unless it is in a table's cell."""
    horizontal, vertical = rules_of(drawing.paths, turn)
    upright = runs.by_turn.pop(turn, [])
    phrases = phrases_of(upright + ticks_of(drawing.paths, turn, upright, page), horizontal, vertical)
    others = {other: phrases_of(own, *rules_of(drawing.paths, other)) for other, own in runs.by_turn.items() if own}
    stand_ins = {_stand_in(phrase, other, turn): phrase for other, own in others.items() for phrase in own}
    tables, rest = ruled_tables([*phrases, *stand_ins], horizontal, vertical)
    outside = {stand_ins[phrase] for phrase in rest if phrase in stand_ins}
    rest = [phrase for phrase in rest if phrase not in stand_ins]
    yield from _in_order([*rest, *tables, *(_placed(figure, phrases) for figure in figures)], vertical)
    for _, own in sorted(others.items()):
        yield from _in_order([phrase for phrase in own if phrase in outside], [])
    if runs.slanted:
        yield "\n".join(text for *_, text in sorted(runs.slanted))


def _stand_in(phrase: Phrase, own_turn: int, turn: int) -> Phrase:
    on_page = turned(own_turn, phrase.left, phrase.top, phrase.right, phrase.bottom)
    return Phrase.of(phrase.text, turned(turn, *on_page), phrase.size)


def _placed(figure: Block, phrases: Sequence[Phrase]) -> Block:
    """A picture behind the text takes no room, so that it does not hide the columns on it."""
    box = figure.left, figure.top, figure.right, figure.bottom
    if sum(contains(box, middle(phrase)) for phrase in phrases) > 3:
        return Block(figure.text, figure.left, figure.top, figure.left, figure.top)
    return figure


def _in_order(items: Sequence[Item], vertical: Sequence[Rule]) -> Iterator[str]:
    for region in regions_of(items, vertical) if items else ():
        lines = [rejoined(line) for line in lines_of(item for item in region if isinstance(item, Phrase))]
        blocks = sorted((item for item in region if isinstance(item, Block)), key=lambda block: (block.top, block.left))
        tops = [block.top for block in blocks]
        between: list[list[Line]] = [[] for _ in range(len(blocks) + 1)]
        for line in lines:
            between[bisect_left(tops, line[0].base)].append(line)
        for stretch, block in zip_longest(between, blocks):
            for part in with_tables(stretch):
                yield part if isinstance(part, str) else aligned(part)
            if block:
                yield block.text
