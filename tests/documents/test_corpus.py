"""Public documents, each with strings that its text must hold and must not."""

import asyncio
import json
import os
import shutil
from pathlib import Path

import pytest

from tests.documents.samples.formats import parts_of

CAUSES = {"encrypted": "password", "no-text": "ocr"}

NEEDS_TESSERACT = pytest.mark.skipif(not shutil.which("tesseract"), reason="tesseract is not installed")
pytestmark = pytest.mark.skipif(not os.environ.get("FORGEHAND_TEST_DATA"), reason="FORGEHAND_TEST_DATA is not set")


@pytest.fixture
def corpus():
    folder = Path(os.environ["FORGEHAND_TEST_DATA"], "documents")
    return {folder / entry["file"]: entry for entry in json.loads((folder / "manifest.json").read_bytes())}


async def read(file, tmp_path, **options):
    """The names and texts of all parts, with whitespace collapsed, and the file's own record."""
    parts = await parts_of(file, tmp_path / file.name, **options)
    return " ".join(" ".join(f"{name} {part.text}" for name, part in parts.items()).split()), parts["file"]


@NEEDS_TESSERACT
async def test_the_strings_are_found(corpus, tmp_path):
    workers = asyncio.Semaphore(2)

    async def misses(file, entry):
        async with workers:
            text, whole = await read(file, tmp_path)
        assert not [string for string in entry["must_not"] if string in text], file.name
        if cause := CAUSES.get(entry["expect"]):
            assert (not whole.text or "by OCR]" in whole.text) and cause in whole.notes[0].lower(), file.name
        return [(file.name, string) for string in entry["must"] if " ".join(string.split()) not in text]

    missed = [miss for found in await asyncio.gather(*map(misses, corpus, corpus.values())) for miss in found]
    total = sum(len(entry["must"]) for entry in corpus.values())
    print(f"Found {total - len(missed)} of {total}; missed {missed}")  # noqa: T201
    assert missed == []


@NEEDS_TESSERACT
async def test_ocr_reads_the_scans(corpus, tmp_path):
    scans = {file: entry["must_ocr"] for file, entry in corpus.items() if "must_ocr" in entry}
    assert scans
    for file, strings in scans.items():
        text, _ = await read(file, tmp_path, ocr=True)
        assert not [string for string in strings if string not in text], file.name
