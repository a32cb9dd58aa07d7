"""The process that turns an image or a PDF's page into a picture that models accept."""

import io
import json
import math
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from forgehand.snapshot.limits import Limits, confine, is_not_about_the_file

if TYPE_CHECKING:
    from PIL.Image import Image

PICTURE, FACTS = "picture", "facts.json"
LONGEST_EDGE = 1568  # models scale anything larger down themselves
MOST_BYTES = 3_700_000  # 5 MB as base64
_OVERLAP = 0.06  # of a tile, so that a line which one tile cuts is whole in the next
_PIXELS_PER_POINT = 2  # at which a PDF's small print is readable
_ACCEPTED = ("PNG", "JPEG", "GIF", "WEBP")
# Pillow would hand others, such as PostScript, to outside programs.
_OPENED = (*_ACCEPTED, "BMP", "TIFF", "ICO", "AVIF", "JPEG2000", "PSD")


class NoSuchPage(Exception):
    """Carries the number of pages."""


@dataclass(frozen=True)
class Tile:
    box: tuple[int, int, int, int]  # left, top, right, bottom
    note: str


def tile_of(width: int, height: int, page: int) -> Tile | None:
    """That tile of a picture that is too tall or too wide to be read whole. None for any other picture."""
    short, long = sorted((width, height))
    length = max(short, LONGEST_EDGE)
    if long <= 2 * length:
        return None
    count = 1 + math.ceil((long - length) / (length * (1 - _OVERLAP)))
    if page > count:
        raise NoSuchPage(count)
    start = (long - length) * (page - 1) // (count - 1)
    if height > width:
        box, order = (0, start, width, start + length), "top to bottom"
    else:
        box, order = (start, 0, start + length, height), "left to right"
    note = f"It is too long for one image, so this is tile {page} of {count}, which overlap and run from {order}."
    if page < count:
        note += f" Pass page={page + 1} for the next."
    return Tile(box, note)


def paint_page(file: Path, page: int, password: str | None = None) -> tuple[bytes, str, str]:
    """The picture, its media type and a note."""
    from forgehand.documents.formats.pdf.pages import opened

    document = opened(file, password)
    document.init_forms()
    if len(document) == 1:  # otherwise `page` is needed for the pages
        width, height = (math.ceil(side * _PIXELS_PER_POINT) for side in document[0].get_size())
        if tile := tile_of(width, height, page):
            left, top, right, bottom = tile.box
            scale = _PIXELS_PER_POINT * (LONGEST_EDGE - 1) / max(right - left, bottom - top)
            margins = [pixels / _PIXELS_PER_POINT for pixels in (left, height - bottom, width - right, top)]
            return *_encoded(document[0].render(scale=scale, crop=margins).to_pil()), tile.note
    if page > len(document):
        raise NoSuchPage(len(document))
    sheet = document[page - 1]
    rendered = sheet.render(scale=(LONGEST_EDGE - 1) / max(sheet.get_size())).to_pil()
    data, mime_type = _encoded(rendered)
    return data, mime_type, f"The image is page {page} of {len(document)}."


def paint_image(file: Path, page: int) -> tuple[bytes, str, str]:
    from PIL import ExifTags, Image, ImageOps

    supported = Image.registered_extensions().values()
    image = Image.open(file, formats=[name for name in _OPENED if name in supported])
    frames = getattr(image, "n_frames", 1)
    upright = image.getexif().get(ExifTags.Base.Orientation, 1) == 1
    if frames == 1:
        whole = image if upright else ImageOps.exif_transpose(image)
        if tile := tile_of(*whole.size, page):
            return *_fitted(whole.crop(tile.box), photograph=image.format == "JPEG"), tile.note
    width, height = image.size
    if page > frames:
        raise NoSuchPage(frames)
    image.seek(page - 1)
    image.load()
    notes = []
    if frames > 1:
        notes.append(f"The image is page {page} of {frames}.")
    if max(width, height) > LONGEST_EDGE:
        notes.append(f"The image is scaled down from {width}x{height} pixels.")
    if not notes and upright and image.format in _ACCEPTED and file.stat().st_size <= MOST_BYTES:
        return file.read_bytes(), Image.MIME[image.format], ""
    return *_fitted(ImageOps.exif_transpose(image), photograph=image.format == "JPEG"), " ".join(notes)


def _fitted(image: "Image", *, photograph: bool) -> tuple[bytes, str]:
    from PIL import Image

    scaled = image.convert("RGBA")
    scaled.thumbnail((LONGEST_EDGE, LONGEST_EDGE))
    on_white = Image.alpha_composite(Image.new("RGBA", scaled.size, "white"), scaled)
    return _encoded(on_white, photograph=photograph)


def _encoded(image: "Image", *, photograph: bool = False) -> tuple[bytes, str]:
    """The bytes and their media type. A PNG that would be too large becomes a JPEG."""
    if not photograph:
        png = _saved_as(image, "PNG")
        if len(png) <= MOST_BYTES:
            return png, "image/png"
    return _saved_as(image, "JPEG"), "image/jpeg"


def _saved_as(image: "Image", file_format: str) -> bytes:
    saved = io.BytesIO()
    image.convert("RGB").save(saved, file_format, quality=85)
    return saved.getvalue()


def main(arguments: str) -> None:
    job = json.loads(arguments)
    confine(Limits(**job["limits"]))
    folder = Path(job["folder"])
    paint = partial(paint_page, password=job["password"]) if job["kind"] == "pdf" else paint_image
    facts: dict[str, object]
    try:
        data, mime_type, note = paint(Path(job["file"]), job["page"])
    except NoSuchPage as missing:
        facts = {"pages": missing.args[0]}
    except Exception as error:
        if is_not_about_the_file(error):
            raise
        facts = {"note": f"It cannot be shown: it is damaged, too large or of a rare type ({type(error).__name__})."}
    else:
        (folder / PICTURE).write_bytes(data)
        facts = {"mime_type": mime_type, "note": note}
    (folder / FACTS).write_text(json.dumps(facts), encoding="ascii")


if __name__ == "__main__":
    main(sys.stdin.read())
