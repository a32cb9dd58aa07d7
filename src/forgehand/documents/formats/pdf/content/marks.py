"""What a page's shapes mean: rules, tick boxes and pictures."""

from collections.abc import Iterable, Iterator, Sequence

from forgehand.documents.formats.pdf.content.drawing import THIN, Shape
from forgehand.documents.formats.pdf.geometry import (
    SNAP,
    Box,
    Index,
    Phrase,
    Rule,
    area,
    common,
    grown,
    overlap,
    turned,
    union,
)

TICKED, UNTICKED, FILLED = "☒", "☐", "■"
_SHORTEST_RULE = 4
_SMALLEST_BOX, _LARGEST_BOX = 5.5, 22
_LEAST_PICTURE_SIDE, _LEAST_PICTURE_AREA = 24, 5_000  # a smaller one is an icon or a logo
_MOST_PICTURES = 500


def rules_of(paths: Iterable[Shape], turn: int) -> tuple[list[Rule], list[Rule]]:
    """The horizontal and the vertical ones, sorted, with their pieces joined."""
    horizontal, vertical = [], []
    for shape in paths:
        for line in _lines_in(shape):
            left, top, right, bottom = turned(turn, *line)
            if right - left > bottom - top:
                horizontal.append(Rule((top + bottom) / 2, left, right))
            else:
                vertical.append(Rule((left + right) / 2, top, bottom))
    return _joined(horizontal), _joined(vertical)


def _lines_in(shape: Shape) -> Iterator[Box]:
    if shape.is_stroked and shape.strokes:
        for (x0, y0), (x1, y1) in shape.strokes:
            if min(abs(x1 - x0), abs(y1 - y0)) < 1:
                yield min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)
    elif not shape.has_curves:
        yield from (piece for piece in shape.pieces if min(piece[2] - piece[0], piece[3] - piece[1]) < THIN)


def _joined(pieces: list[Rule]) -> list[Rule]:
    tracks: list[list[Rule]] = []
    for piece in sorted(pieces):
        if tracks and piece.at - tracks[-1][0].at < SNAP:
            tracks[-1].append(piece)
        else:
            tracks.append([piece])
    rules: list[Rule] = []
    for track in tracks:
        at, first = track[0].at, len(rules)
        for piece in sorted(track, key=lambda piece: piece.start):
            if len(rules) > first and piece.start - rules[-1].end < SNAP:
                rules[-1] = Rule(at, rules[-1].start, max(rules[-1].end, piece.end))
            else:
                rules.append(Rule(at, piece.start, piece.end))
    return [rule for rule in rules if rule.end - rule.start >= _SHORTEST_RULE]


def ticks_of(paths: Iterable[Shape], turn: int, runs: Sequence[Phrase], page: Box) -> list[Phrase]:
    """Small empty frames, frames with a mark in them, and ticks that stand by themselves."""
    small = [shape for shape in paths if _short_side(shape.box) > 1.5 and _long_side(shape.box) < _LARGEST_BOX]
    if not small or not runs:
        return []
    shapes: Index[Shape] = Index(page)
    for shape in small:
        shapes.add(turned(turn, *shape.box), shape)
    texts: Index[Phrase] = Index(page)
    for run in runs:
        texts.add((run.left, run.top, run.right, run.bottom), run)
    ticks = []
    used: set[int] = set()
    for shape in sorted(small, key=lambda shape: (-area(shape.box), shape.box)):
        box = turned(turn, *shape.box)
        core = grown(box, -0.3 * _short_side(box))
        beside = list(texts.at((page[0], core[1], page[2], core[3])))
        if id(shape) in used or not beside or next(texts.at(core), None):
            continue
        parts = [other for other in shapes.at(grown(box, 0.5)) if other is not shape]
        group = [shape, *(other for other in parts if overlap(core, turned(turn, *other.box)))]
        used.update(map(id, group))
        is_one_of_a_row = any(_is_frame(other) for other in parts if id(other) not in used)
        if not is_one_of_a_row and (sign := _sign_of(group)):
            ticks.append(Phrase.of(sign, box, min(run.size for run in beside)))
    # A filled box is a bullet or a chart's key, unless the page has empty ones like it.
    widths = {round(tick.right - tick.left) + play for tick in ticks if tick.text == UNTICKED for play in range(-2, 3)}
    return [tick for tick in ticks if tick.text != FILLED or round(tick.right - tick.left) in widths]


def _sign_of(group: list[Shape]) -> str | None:
    frames = [shape for shape in group if _is_frame(shape)]
    if not frames:
        return "✓" if len(group) == 1 and _is_tick(group[0]) else None
    frame = max(frames, key=lambda shape: area(shape.box))
    for shape in group:
        is_dot = shape.fill and not _is_light(shape) and _long_side(shape.box) < 0.75 * _long_side(frame.box)
        if is_dot or _slanted(shape):
            return TICKED
    is_hollow = all(shape.fill is None or _is_light(shape) or len(shape.pieces) == 2 for shape in frames[-1:])
    is_drawn = any(shape.is_stroked or not _is_light(shape) for shape in frames)
    if not is_hollow:
        return FILLED
    return UNTICKED if is_drawn else None


def _is_frame(shape: Shape) -> bool:
    is_square = _short_side(shape.box) >= max(_SMALLEST_BOX, 0.85 * _long_side(shape.box))
    is_round = shape.has_curves and not _slanted(shape) and len(shape.strokes) <= 8
    return is_square and (is_round or len(shape.strokes) - _slanted(shape) >= 4) and len(shape.pieces) <= 3


def _is_tick(shape: Shape) -> bool:
    """A short stroke and a longer one."""
    if not shape.is_stroked or shape.fill or len(shape.strokes) != 2 or _slanted(shape) != 2:
        return False
    (start, corner), (_, end) = shape.strokes
    return start[0] < corner[0] < end[0] and corner[1] < start[1] < end[1] - 1


def _slanted(shape: Shape) -> int:
    return sum(min(abs(x1 - x0), abs(y1 - y0)) > 1 for (x0, y0), (x1, y1) in shape.strokes)


def _is_light(shape: Shape) -> bool:
    return shape.fill is not None and min(shape.fill) > 215


def _short_side(box: Box) -> float:
    return min(box[2] - box[0], box[3] - box[1])


def _long_side(box: Box) -> float:
    return max(box[2] - box[0], box[3] - box[1])


def pictures_of(pictures: Sequence[Shape], page: Box) -> list[Box]:
    """Those that may hold something to read, in the page's own coordinates. A large one is often drawn in strips."""
    joined: list[Box] = []
    for box in sorted(picture.box for picture in pictures[:_MOST_PICTURES] if overlap(picture.box, page)):
        touching = [other for other in joined if overlap(grown(box, 1), other)]
        joined = [other for other in joined if other not in touching] + [union([box, *touching])]
    large = [box for box in joined if _short_side(box) >= _LEAST_PICTURE_SIDE and area(box) >= _LEAST_PICTURE_AREA]
    return [common(page, box) for box in large]
