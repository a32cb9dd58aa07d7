"""The text in a picture, through the `tesseract` program."""

import io
import os
import re
from typing import TYPE_CHECKING

from forgehand.documents.formats.interface import Passing

if TYPE_CHECKING:
    from PIL.Image import Image

NOT_INSTALLED = "OCR needs the `tesseract` program, which is not installed where forgehand runs."
CAVEAT = "Read by OCR, which may misread characters"


def is_installed() -> bool:
    import shutil

    return shutil.which("tesseract") is not None


def recognise(picture: "Image", languages: str) -> str:
    import subprocess

    from PIL import Image

    paper = Image.new("L", picture.size, "white")  # what is transparent would otherwise turn black
    mask = picture.convert("LA") if picture.has_transparency_data else None
    paper.paste(picture.convert("L"), mask=mask)
    pixels = io.BytesIO()
    paper.save(pixels, "PPM")
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}  # tesseract's threads cost more than they save
    command = ("tesseract", "-", "-", "-l", languages)
    done = subprocess.run(command, input=pixels.getvalue(), capture_output=True, env=environment)
    # Otherwise tesseract would continue with the other languages.
    if missing := re.search(rb"Failed loading language '([^']*)'", done.stderr):
        raise Passing(f"OCR needs `tesseract`'s data for {missing[1].decode()}. Install it, or change --ocr-languages.")
    if done.returncode:
        cause = " ".join(done.stderr.decode(errors="replace").split())[:200]
        raise Passing(f"OCR failed: `tesseract` ended with status {done.returncode} ({cause}).")
    return done.stdout.decode(errors="replace").strip()
