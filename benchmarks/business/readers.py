"""Each reader's text of a PDF's pages. The peers' texts are kept from run to run."""

import asyncio
import hashlib
import subprocess
import tempfile
from pathlib import Path

from benchmarks.business.printing import CACHE
from benchmarks.environments import installed
from tests.documents.samples.formats import parts_of

PLUMBER_VERSION = "0.11.7"
PLUMBER = """
import pathlib, sys, pdfplumber
for file, target in zip(sys.argv[1::2], sys.argv[2::2]):
    with pdfplumber.open(file) as pdf:
        pathlib.Path(target).write_text("\\n".join(page.extract_text() for page in pdf.pages), "utf-8", "replace")
"""


def forgehand(files: list[Path]) -> list[str]:
    async def read(file: Path) -> str:
        with tempfile.TemporaryDirectory() as scratch:
            return (await parts_of(file, Path(scratch, "parts")))["file"].text  # attachments are other parts

    return [asyncio.run(read(file)) for file in files]


def pdftotext(files: list[Path]) -> list[str]:
    version = subprocess.run(["pdftotext", "-v"], capture_output=True, text=True, check=True).stderr.split()[2]
    targets = _targets(f"pdftotext-{version}", files)
    for file, target in zip(files, targets, strict=True):
        if not target.exists():
            subprocess.run(["pdftotext", "-q", "-layout", file, target], check=True)
    return [target.read_text("utf-8") for target in targets]


def pdfplumber(files: list[Path]) -> list[str]:
    targets = _targets(f"pdfplumber-{PLUMBER_VERSION}", files)
    if new := [path for pair in zip(files, targets, strict=True) if not pair[1].exists() for path in pair]:
        subprocess.run([installed("pdfplumber", PLUMBER_VERSION) / "python", "-c", PLUMBER, *new], check=True)
    return [target.read_text("utf-8") for target in targets]


def _targets(reader: str, files: list[Path]) -> list[Path]:
    (CACHE / reader).mkdir(parents=True, exist_ok=True)
    return [CACHE / reader / f"{hashlib.sha256(file.read_bytes()).hexdigest()}.txt" for file in files]
