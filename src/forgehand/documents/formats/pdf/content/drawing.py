"""What a page draws, in the page's own coordinates: boxes here are left, bottom, right and top."""

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from pypdfium2 import PdfMatrix, raw

from forgehand.documents.formats.pdf.geometry import Box, contains, grown, union

MOST_OBJECTS = 50_000
THIN = 3.0  # points: a shape that is narrower is a line
_MOST_SEGMENTS = 20_000  # of all paths. A map or a plan has more.
_MOST_DEPTH = 15
_FEW_OBJECTS = 20
_FAINT = 40  # of 255
_UNPAINTED = (raw.FPDF_TEXTRENDERMODE_INVISIBLE, raw.FPDF_TEXTRENDERMODE_CLIP)

Point = tuple[float, float]
Colour = tuple[int, int, int]


@dataclass(slots=True)
class Writing:
    """One text object."""

    handle: Any
    order: int
    box: Box
    colour: Colour
    is_painted: bool
    is_doubtful: bool  # it is faint, clipped or on a layer, so only a rendering tells if it shows

    @property
    def address(self) -> int | None:
        return ctypes.cast(self.handle, ctypes.c_void_p).value


@dataclass(slots=True)
class Shape:
    """A path, or with no `fill` and no `is_stroked` a picture or a gradient."""

    order: int
    box: Box
    fill: Colour | None = None
    is_stroked: bool = False
    strokes: list[tuple[Point, Point]] = field(default_factory=list)  # its straight parts
    pieces: list[Box] = field(default_factory=list)  # around each of its subpaths
    has_curves: bool = False


@dataclass
class Drawing:
    writings: list[Writing] = field(default_factory=list)
    paths: list[Shape] = field(default_factory=list)
    pictures: list[Shape] = field(default_factory=list)
    gradients: list[Shape] = field(default_factory=list)
    is_complete: bool = True


def drawing_of(page: Any) -> Drawing:
    reader = _Reader()
    count = raw.FPDFPage_CountObjects(page)
    reader.read((raw.FPDFPage_GetObject(page, index) for index in range(count)), None, 0, is_doubtful=False)
    return reader.drawing


class _Reader:
    def __init__(self) -> None:
        self.drawing = Drawing()
        self._order = self._segments = 0
        self._floats = [ctypes.c_float() for _ in range(4)]
        self._channels = [ctypes.c_uint() for _ in range(4)]

    def read(self, objects: Iterator[Any], outer: PdfMatrix | None, depth: int, *, is_doubtful: bool) -> None:
        for handle in objects:
            self._order += 1
            if self._order > MOST_OBJECTS or depth > _MOST_DEPTH:
                self.drawing.is_complete = False
                return
            if not raw.FPDFPageObj_GetBounds(handle, *self._floats):
                continue
            left, bottom, right, top = self._floats
            own = left.value, bottom.value, right.value, top.value
            box = outer.on_rect(*own) if outer else own
            match raw.FPDFPageObj_GetType(handle):
                case raw.FPDF_PAGEOBJ_TEXT:
                    self._read_text(handle, box, is_doubtful=is_doubtful or self._may_not_show(handle, own))
                case raw.FPDF_PAGEOBJ_PATH:
                    self._read_path(handle, box, outer)
                case raw.FPDF_PAGEOBJ_IMAGE:
                    self.drawing.pictures.append(Shape(self._order, box))
                case raw.FPDF_PAGEOBJ_SHADING:
                    self.drawing.gradients.append(Shape(self._order, box))
                case raw.FPDF_PAGEOBJ_FORM:
                    count = raw.FPDFFormObj_CountObjects(handle)
                    inner = (raw.FPDFFormObj_GetObject(handle, index) for index in range(count))
                    # PDFium does not tell a form's own layer, on which a stamp or a watermark may be.
                    may_not_show = is_doubtful or count < _FEW_OBJECTS or self._may_not_show(handle, own)
                    self.read(inner, _matrix_of(handle, outer), depth + 1, is_doubtful=may_not_show)

    def _read_text(self, handle: Any, box: Box, *, is_doubtful: bool) -> None:
        mode = raw.FPDFTextObj_GetTextRenderMode(handle)
        colour, _ = self._colour(raw.FPDFPageObj_GetFillColor, handle)
        is_doubtful = is_doubtful or mode != raw.FPDF_TEXTRENDERMODE_FILL
        self.drawing.writings.append(Writing(handle, self._order, box, colour, mode not in _UNPAINTED, is_doubtful))

    def _may_not_show(self, handle: Any, box: Box) -> bool:
        _, alpha = self._colour(raw.FPDFPageObj_GetFillColor, handle)
        return alpha < _FAINT or self._is_clipped(handle, box) or _is_on_layer(handle)

    def _is_clipped(self, handle: Any, box: Box) -> bool:
        clip = raw.FPDFPageObj_GetClipPath(handle)
        for path in range(raw.FPDFClipPath_CountPaths(clip)):
            count = raw.FPDFClipPath_CountPathSegments(clip, path)
            if not 4 <= count <= 5:
                return True
            corners = (self._point(raw.FPDFClipPath_GetPathSegment(clip, path, index)) for index in (0, 2))
            if not contains(grown(union((x, y, x, y) for x, y in corners), 1), box):
                return True
        return False

    def _read_path(self, handle: Any, box: Box, outer: PdfMatrix | None) -> None:
        is_filled, is_stroked = ctypes.c_int(), ctypes.c_int()
        raw.FPDFPath_GetDrawMode(handle, is_filled, is_stroked)
        shape = Shape(self._order, box, is_stroked=bool(is_stroked.value))
        if is_filled.value:
            colour, alpha = self._colour(raw.FPDFPageObj_GetFillColor, handle)
            shape.fill = colour if alpha else None
        if not (shape.fill or shape.is_stroked):
            return
        self.drawing.paths.append(shape)
        count = raw.FPDFPath_CountSegments(handle)
        if min(box[2] - box[0], box[3] - box[1]) < THIN and count <= 5:
            shape.pieces.append(box)
        elif self._segments + count <= _MOST_SEGMENTS:
            self._segments += count
            self._trace(shape, handle, count, _matrix_of(handle, outer))

    def _trace(self, shape: Shape, handle: Any, count: int, matrix: PdfMatrix) -> None:
        subpaths: list[list[tuple[Point, int]]] = []
        for index in range(count):
            segment = raw.FPDFPath_GetPathSegment(handle, index)
            kind = raw.FPDFPathSegment_GetType(segment)
            if kind == raw.FPDF_SEGMENT_MOVETO or not subpaths:
                subpaths.append([])
            subpaths[-1].append((matrix.on_point(*self._point(segment)), kind))
        for points in subpaths:
            shape.pieces.append(union((x, y, x, y) for (x, y), _ in points))
            for (start, _), (end, kind) in pairwise(points):
                if kind == raw.FPDF_SEGMENT_BEZIERTO:
                    shape.has_curves = True
                elif start != end:
                    shape.strokes.append((start, end))

    def _point(self, segment: Any) -> Point:
        x, y, _, _ = self._floats
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        return x.value, y.value

    def _colour(self, getter: Any, handle: Any) -> tuple[Colour, int]:
        red, green, blue, alpha = self._channels
        if not getter(handle, red, green, blue, alpha):
            return (0, 0, 0), 255
        return (red.value, green.value, blue.value), alpha.value


def _matrix_of(handle: Any, outer: PdfMatrix | None) -> PdfMatrix:
    found = raw.FS_MATRIX()
    raw.FPDFPageObj_GetMatrix(handle, found)
    matrix = PdfMatrix.from_raw(found)
    return matrix.multiply(outer) if outer else matrix


def _is_on_layer(handle: Any) -> bool:
    for index in range(raw.FPDFPageObj_CountMarks(handle)):
        name, size = (raw.FPDF_WCHAR * 3)(), ctypes.c_ulong()
        raw.FPDFPageObjMark_GetName(raw.FPDFPageObj_GetMark(handle, index), name, ctypes.sizeof(name), size)
        if bytes(name) == "OC\0".encode("utf-16-le"):
            return True
    return False
