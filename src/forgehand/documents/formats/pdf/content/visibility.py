"""Finds the text that a viewer does not show. Whatever might be hidden is judged by rendering the page without it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import pypdfium2
from PIL import ImageChops
from PIL.Image import Image
from pypdfium2 import raw

from forgehand.documents.formats.pdf.content.characters import Characters
from forgehand.documents.formats.pdf.content.drawing import THIN, Colour, Drawing, Shape, Writing
from forgehand.documents.formats.pdf.geometry import Box, Index, area, common, contains, grown, overlap, union

_PAPER = (255, 255, 255)
_ALIKE = 60  # of 255, in every channel
_NOTICEABLE = 8
_SCALE = 1.5
_MOST_PIXELS = 6_000_000
_MOST_RENDERINGS = 3


@dataclass(frozen=True)
class Shown:
    texts: list[Characters]  # with spaces in place of what is hidden
    has_hidden_text: bool
    is_layer_of_scan: bool  # the text is kept, though only the picture shows


def shown_on(page: Any, drawing: Drawing, covers: Iterable[Box]) -> Shown:
    """`covers` are the annotations that are drawn over the page."""
    rotation = page.get_rotation()
    page.set_rotation(0)
    characters = Characters(page)
    hidden, is_layer_of_scan = _hidden(page, characters, drawing, covers)
    texts = [characters]
    if hidden:
        # PDFium drops a character that stands where an equal one does, as a correction may on what it covers.
        affected = {characters.objects[index] for index in hidden}
        with _without([writing for writing in drawing.writings if writing.address in affected]):
            texts.append(Characters(page))
        characters.keep_only(lambda index: index not in hidden and characters.objects[index] in affected)
    page.set_rotation(rotation)
    return Shown(texts, bool(hidden), is_layer_of_scan)


@contextmanager
def _without(writings: Sequence[Writing]) -> Iterator[None]:
    for writing in writings:
        raw.FPDFPageObj_SetIsActive(writing.handle, False)
    yield
    for writing in writings:
        raw.FPDFPageObj_SetIsActive(writing.handle, True)


def _hidden(page: Any, characters: Characters, drawing: Drawing, covers: Iterable[Box]) -> tuple[set[int], bool]:
    """The hidden characters but for a scan's layer of text, and whether there is such a layer."""
    bounds: Box = page.get_bbox()
    suspects = list(_suspects(drawing, covers, bounds))
    if not suspects:
        return set(), False
    owned: dict[int | None, list[int]] = defaultdict(list)
    for index, address in enumerate(characters.objects):
        if not characters.text[index].isspace():
            owned[address].append(index)
    unseen = [writing for writing in suspects if not (writing.is_painted and overlap(bounds, writing.box))]
    hidden = {index for writing in unseen for index in owned[writing.address]}
    # PDFium gives the text of a repeated object only once, so the repeats go with whatever is taken away.
    repeats = [writing for writing in drawing.writings if not owned[writing.address]]
    doubtful = [writing for writing in suspects if owned[writing.address] and owned[writing.address][0] not in hidden]
    if doubtful:
        view = _View(page, grown(union(writing.box for writing in doubtful), 2))
        for batch in _apart(doubtful, bounds):
            difference = view.difference_without([*batch, *repeats])
            for writing in batch:
                hidden.update(_unmarked(owned[writing.address], characters, view, difference))
    pictures = [grown(picture.box, 5) for picture in drawing.pictures]
    on_pictures = [writing for writing in suspects if any(overlap(picture, writing.box) for picture in pictures)]
    layer = hidden.intersection(index for writing in on_pictures for index in owned[writing.address])
    if len(layer) > sum(map(len, owned.values())) / 2:
        return hidden - layer, True
    return hidden, False


def _suspects(drawing: Drawing, covers: Iterable[Box], bounds: Box) -> Iterator[Writing]:
    areas: Index[Shape] = Index(bounds)
    for shape in (*drawing.pictures, *drawing.gradients, *(Shape(0, box) for box in covers)):
        areas.add(shape.box, shape)
    for shape in drawing.paths:
        for piece in _areas_of(shape):
            areas.add(piece, shape)
    for writing in drawing.writings:
        if writing.is_doubtful or not contains(bounds, writing.box) or _may_be_lost(writing, areas):
            yield writing


def _areas_of(shape: Shape) -> list[Box]:
    """What it paints, but for thin lines. A stroke as wide as a marker pen's reaches beyond its path."""
    if not shape.pieces:
        return [shape.box]
    is_wide = shape.is_stroked and not contains(grown(union(shape.pieces), THIN), shape.box)
    painted = [shape.box] if is_wide else shape.pieces if shape.fill else []
    return [box for box in painted if min(box[2] - box[0], box[3] - box[1]) >= THIN]


def _may_be_lost(writing: Writing, areas: Index[Shape]) -> bool:
    """Whether something is drawn over it, or it may have the colour of what is under it."""
    ground, latest = _PAPER, 0
    for shape in sorted(areas.at(grown(writing.box, -0.5)), key=lambda shape: shape.order):
        if shape.fill is None or shape.order > writing.order:
            return True
        if contains(grown(shape.box, 1), writing.box) and len(shape.pieces) == 1:
            ground, latest = shape.fill, shape.order
        elif shape.order > latest and _alike(shape.fill, writing.colour):
            return True
    return _alike(ground, writing.colour)


def _alike(one: Colour, other: Colour) -> bool:
    return all(abs(first - second) < _ALIKE for first, second in zip(one, other, strict=True))


def _apart(writings: Sequence[Writing], bounds: Box) -> list[list[Writing]]:
    """Batches in which none lies on another, since a visible one would then stand in for a covered one."""
    placed: Index[int] = Index(bounds)
    batches: dict[int, list[Writing]] = defaultdict(list)
    for writing in writings:
        core = grown(writing.box, -1)
        taken = set(placed.at(core))
        number = next((free for free in range(_MOST_RENDERINGS) if free not in taken), 0)
        placed.add(core, number)
        batches[number].append(writing)
    return list(batches.values())


class _View:
    """A part of the page, rendered."""

    def __init__(self, page: Any, box: Box) -> None:
        self._page = page
        self._bounds = page.get_bbox()
        self._box = common(box, self._bounds)
        self._scale = min(_SCALE, math.sqrt(_MOST_PIXELS / max(area(self._box), 1)))
        self._whole = self._rendered()

    def difference_without(self, writings: Sequence[Writing]) -> Image:
        with _without(writings):
            without = self._rendered()
        noticeable = [255 * (level > _NOTICEABLE) for level in range(256)]
        return ImageChops.difference(self._whole, without).point(noticeable * 3)

    def pixels_of(self, box: Box) -> tuple[int, int, int, int]:
        left, top, scale = self._box[0], self._box[3], self._scale
        x0, y0, x1, y1 = (
            (box[0] - left) * scale,
            (top - box[3]) * scale,
            (box[2] - left) * scale,
            (top - box[1]) * scale,
        )
        return math.floor(x0), math.floor(y0), math.ceil(x1), math.ceil(y1)

    def _rendered(self) -> Image:
        (left, bottom, right, top), scale = self._box, self._scale
        width, height = (max(math.ceil(side * scale), 1) for side in (right - left, top - bottom))
        bitmap = pypdfium2.PdfBitmap.new_native(width, height, raw.FPDFBitmap_BGR)
        bitmap.fill_rect((*_PAPER, 255), 0, 0, width, height)
        shift = raw.FS_MATRIX(scale, 0, 0, scale, (self._bounds[0] - left) * scale, (top - self._bounds[3]) * scale)
        raw.FPDF_RenderPageBitmapWithMatrix(
            bitmap, self._page, shift, raw.FS_RECTF(0, 0, width, height), raw.FPDF_ANNOT
        )
        picture: Image = bitmap.to_pil()
        return picture


def _unmarked(indexes: list[int], characters: Characters, view: _View, difference: Image) -> Iterator[int]:
    """Those characters of one object that leave no mark. A full stop is too small to judge by itself."""

    def shows(index: int) -> bool:
        ink = characters.ink_of(index)
        is_drawable = area(ink) > 0.01  # this machine may lack the font
        return not is_drawable or difference.crop(view.pixels_of(ink)).getbbox() is not None

    for is_shown, group in groupby(indexes, key=shows):
        run = list(group)
        if not is_shown and (len(run) == len(indexes) or any(characters.text[index].isalnum() for index in run)):
            yield from run
