"""Pictures."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from forgehand.documents.formats import ocr
from forgehand.documents.formats.binary import media_type
from forgehand.documents.formats.interface import Incomplete, Sink, Source

if TYPE_CHECKING:
    from PIL.Image import Image

_LONGEST_STRIP = 8000  # pixels. tesseract refuses over 32,767, and a timeout keeps the strips that were read
_SEARCHED = 400  # rows at the end of a strip, for one that runs through no text


def kind_of(source: Source) -> str | None:
    if source.head[4:8] == b"ftyp" and _is_heic(source.head):
        return "heic"
    media = media_type(source) or ""
    return "image" if media.startswith("image/") else None


def _is_heic(head: bytes) -> bool:
    """Its first box lists the brands that it conforms to."""
    brands = {head[start : start + 4] for start in range(8, min(int.from_bytes(head[:4]), len(head)), 4)}
    return bool(brands & {b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx"})


def read(source: Source, kind: str, sink: Sink) -> None:
    if kind == "heic":
        sink.note("A HEIC image, as iPhones take them, cannot be shown or read. Ask for a copy as JPEG or PNG.")
    elif not source.ocr:
        sink.note(f"An image ({media_type(source)}) has no text layer. Set `ocr` to read the text in it.")
    elif not ocr.is_installed():
        sink.note(ocr.NOT_INSTALLED)
    elif _recognise(source, sink):
        sink.note(f"{ocr.CAVEAT}.")
    else:
        sink.note("OCR found no text in the image.")


def _recognise(source: Source, sink: Sink) -> bool:
    from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

    try:
        picture = Image.open(source.path)
    except UnidentifiedImageError:
        raise Incomplete(f"The image is damaged, or OCR cannot read its format ({media_type(source)}).") from None
    except Image.DecompressionBombError:
        raise Incomplete("The image has too many pixels for OCR. Ask for a smaller copy.") from None
    found = False
    with picture:
        if picture.format != "TIFF" or not getattr(picture, "is_animated", False):
            for strip in _strips(ImageOps.exif_transpose(picture)):
                if text := ocr.recognise(strip, source.ocr_languages):
                    sink.write(f"\n{text}" if found else text)
                    found = True
            return found
        for number, page in enumerate(ImageSequence.Iterator(picture), 1):  # as a scanner or a fax saves them
            if text := ocr.recognise(page, source.ocr_languages):
                sink.mark(f"page {number}")
                sink.write(f"[page {number}]\n{text}\n\n")
                found = True
        return found


def _strips(picture: "Image") -> Iterator["Image"]:
    """Cuts a long picture where it is plainest, so that no line is cut or read twice."""
    short, long = sorted(picture.size)

    def section(start: int, end: int) -> "Image":
        return picture.crop((0, start, short, end) if picture.height == long else (start, 0, end, short))

    def plainest(start: int, end: int) -> int:
        # The gap between two lines or words is wider than that between two letters.
        return min(range(start, end, 2), key=lambda row: section(row - 4, row + 4).entropy())

    start = 0
    while long - start > max(_LONGEST_STRIP, 2 * short):
        end = plainest(start + _LONGEST_STRIP - _SEARCHED, start + _LONGEST_STRIP)
        yield section(start, end)
        start = end
    yield section(start, long)
