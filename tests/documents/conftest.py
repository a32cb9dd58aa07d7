"""Runs the real worker process on some bytes."""

import json
from dataclasses import replace
from itertools import count

import pytest

from forgehand.core.config.settings import Settings
from forgehand.documents.manifest import read_records
from forgehand.documents.runner import limits_of, run_worker
from tests.documents.samples.formats import parts_of


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "parts"


@pytest.fixture
def extract(tmp_path, folder):
    """Gives each part's record by name, with its `text` and `marks`."""

    async def run(data, **limits):
        (tmp_path / "file").write_bytes(data)
        await run_worker(tmp_path / "file", "file", folder, replace(limits_of(Settings()), **limits))
        records = read_records(folder)
        for record in records:
            marks = folder / record.marks_file
            record.text = (folder / record.text_file).read_bytes().decode() if record.chars else ""
            record.marks = [json.loads(line) for line in marks.read_text().splitlines()] if marks.exists() else []
            assert record.finished and record.chars == len(record.text)
        return {record.name: record for record in records}

    return run


@pytest.fixture
def read(tmp_path):
    """Like `extract`, for several files in one test."""
    numbers = count()

    async def run(data, **options):
        (tmp_path / "file").write_bytes(data)
        return await parts_of(tmp_path / "file", tmp_path / str(next(numbers)), **options)

    return run
