"""The process that turns an image or a PDF's page into a picture that models accept."""

import io
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from forgehand.snapshot.limits import Limits, confine, is_not_about_the_file

if TYPE_CHECKING:
    from PIL.Image import Image

PICTURE, FACTS = "picture", "facts.json"
LONGEST_EDGE = 1568  # models scale anything larger down themselves
MOST_BYTES = 3_700_000  # 5 MB as base64
_ACCEPTED = ("PNG", "JPEG", "GIF", "WEBP")
# Pillow would hand others, such as PostScript, to outside programs.
_OPENED = (*_ACCEPTED, "BMP", "TIFF", "ICO", "AVIF", "JPEG2000", "PSD")


class NoSuchPage(Exception):
    """Carries the number of pages."""


def paint_page(file: Path, page: int) -> tuple[bytes, str, str]:
    """The picture, its media type and a note."""
    import pypdfium2

    document = pypdfium2.PdfDocument(file)
    if page > len(document):
        raise NoSuchPage(len(document))
    document.init_forms()
    sheet = document[page - 1]
    rendered = sheet.render(scale=(LONGEST_EDGE - 1) / max(sheet.get_size())).to_pil()
    data, mime_type = _encoded(rendered)
    return data, mime_type, f"The image is page {page} of {len(document)}."


def paint_image(file: Path, page: int) -> tuple[bytes, str, str]:
    from PIL import ExifTags, Image, ImageOps

    supported = Image.registered_extensions().values()
    image = Image.open(file, formats=[name for name in _OPENED if name in supported])
    frames = getattr(image, "n_frames", 1)
    width, height = image.size
    if page > frames:
        raise NoSuchPage(frames)
    image.seek(page - 1)
    image.load()
    notes = []
    if frames > 1:
        notes.append(f"The image is page {page} of {frames}.")
    upright = image.getexif().get(ExifTags.Base.Orientation, 1) == 1
    if max(width, height) > LONGEST_EDGE:
        notes.append(f"The image is scaled down from {width}x{height} pixels.")
    if not notes and upright and image.format in _ACCEPTED and file.stat().st_size <= MOST_BYTES:
        return file.read_bytes(), Image.MIME[image.format], ""
    scaled = ImageOps.exif_transpose(image).convert("RGBA")
    scaled.thumbnail((LONGEST_EDGE, LONGEST_EDGE))
    on_white = Image.alpha_composite(Image.new("RGBA", scaled.size, "white"), scaled)
    data, mime_type = _encoded(on_white, photograph=image.format == "JPEG")
    return data, mime_type, " ".join(notes)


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
    paint = paint_page if job["kind"] == "pdf" else paint_image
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
    main(sys.argv[1])
