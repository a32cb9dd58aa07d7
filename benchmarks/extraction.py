"""The CPU time that our worker and markitdown take to read the same files, and the worker's peak memory."""

import asyncio
import compileall
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

import forgehand
from benchmarks.environments import installed
from benchmarks.pdf_tables import TABLES, documents_in
from forgehand.core.config.settings import Settings
from forgehand.documents.manifest import read_records
from forgehand.documents.runner import FORK_SERVER, limits_of, run_worker
from forgehand.snapshot.limits import MEGABYTE
from forgehand.snapshot.processes import stop_parent

MARKITDOWN = ("markitdown[pdf,docx,xlsx,xls,pptx,outlook]", "0.1.10")
SAMPLES = "Sample documents"

# Prints the CPU seconds and the characters for each file. Imports and the loading of its model come before the clock.
_CONVERT = """
import json, os, sys
from markitdown import MarkItDown, MarkItDownException

converter = MarkItDown()
for path in sys.argv[1:]:
    before = sum(os.times()[:4])
    try:
        chars = len(converter.convert(path).markdown)
    except MarkItDownException:
        chars = 0
    print(json.dumps([path, sum(os.times()[:4]) - before, chars]))
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    chars: list[int]  # of each file

    @property
    def text(self) -> str:
        without = self.chars.count(0)
        return f"{sum(self.chars):,}" + (f" (none from {without})" if without else "")


def main() -> None:
    python = installed(*MARKITDOWN) / "python"
    compileall.compile_dir(Path(forgehand.__file__).parent, quiet=1)  # as an install does, and a checkout may not
    with tempfile.TemporaryDirectory() as scratch:
        inputs = _samples() | _generated(Path(scratch))
        warm = _convert(python, [file for files in inputs.values() for file in files])
        print(f"CPU time against markitdown {MARKITDOWN[1]}. Both are warm, and neither does OCR.\n")
        print("| Input | Its CPU | Our CPU | Ratio | Our peak | Its characters | Our characters |")
        print("|---|--:|--:|--:|--:|--:|--:|")
        for label, files in inputs.items():
            # A process reports the peak of all its past children, and a child inherits its parent's: so a new one.
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                ours, peak = pool.submit(_extract, files).result()
            theirs = Cost(sum(warm[file][0] for file in files), [warm[file][1] for file in files])
            title = f"{label} ({len(files)})" if label == SAMPLES else label
            _print_row(title, theirs, ours, peak)


def _print_row(title: str, theirs: Cost, ours: Cost, peak: int) -> None:
    figures = f"{theirs.seconds:.2f} s | {ours.seconds:.2f} s | {theirs.seconds / ours.seconds:.1f}"
    print(f"| {title} | {figures} | {peak / MEGABYTE:.0f} MB | {theirs.text} | {ours.text} |", flush=True)


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _extract(files: list[Path]) -> tuple[Cost, int]:
    """The workers' cost once their parent is warm, and the most bytes that one of them held."""

    def read(batch: list[Path]) -> tuple[float, list[int]]:
        before, chars = _children_seconds(), []
        for file in [Path(__file__), *batch]:
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch) / "parts"
                asyncio.run(run_worker(file, file.name, folder, limits_of(Settings())))
                chars.append(sum(record.chars for record in read_records(folder)))
        stop_parent(FORK_SERVER)  # only then does its time count as a child's
        return _children_seconds() - before, chars[1:]

    os.environ["PATH"] = ""  # markitdown does no OCR
    warming, (seconds, chars) = min(read([])[0] for _ in range(3)), read(files)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(seconds - warming, chars), peak


def _convert(python: Path, files: list[Path]) -> dict[Path, tuple[float, int]]:
    """Each file's seconds and characters, from one markitdown process."""
    done = subprocess.run([python, "-c", _CONVERT, *files], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"markitdown failed:\n{done.stderr[-2000:]}")
    return {Path(path): (seconds, chars) for path, seconds, chars in map(json.loads, done.stdout.splitlines())}


def _samples() -> dict[str, list[Path]]:
    if not (data := os.environ.get("FORGEHAND_TEST_DATA")):
        print(f"{SAMPLES} are skipped, because FORGEHAND_TEST_DATA is not set.\n")
        return {}
    samples = {SAMPLES: sorted(file for file in Path(data, "documents").iterdir() if file.name != "manifest.json")}
    if tables := os.environ.get(TABLES):
        samples["The 27 PDFs with tables"] = documents_in(Path(tables))
    return samples


def _generated(folder: Path) -> dict[str, list[Path]]:
    # Imported here, so that the process which measures memory stays small.
    from tests.support.documents import docx_of, pdf_of, xlsx_of

    chance = random.Random(0)
    vocabulary = ["".join(chance.choices("etaoinshrdlucmfwyp", k=chance.randint(2, 9))) for _ in range(5000)]

    def words(count: int) -> str:
        return " ".join(chance.choices(vocabulary, k=count))

    # `pdf_of` draws one string on a page. This ends it, moves down a line and begins the next.
    pages = (") Tj 0 -14 Td (".join(words(11) for _ in range(46)) for _ in range(100))
    rows = [[row, words(1), words(4), chance.randrange(1000), round(chance.random(), 3)] for row in range(100_000)]
    paragraphs = (words(80) for _ in range(300 * 6))  # 480 words a page
    # Word begins a new run wherever the format changes or text was edited, which costs a reader more.
    next_run = ' </w:t></w:r><w:r><w:rPr><w:lang w:val="en-GB"/></w:rPr><w:t xml:space="preserve">'
    edited = (next_run.join(words(10) for _ in range(8)) for _ in range(300 * 6))
    contents = {
        "PDF, 100 pages of 46 lines": ("pages.pdf", pdf_of(*pages)),
        "Workbook, 100,000 rows of 5 cells": ("rows.xlsx", xlsx_of(Rows=rows)),
        "DOCX, 300 pages, 1 run a paragraph": ("plain.docx", docx_of(*paragraphs)),
        "DOCX, 300 pages, 8 runs a paragraph": ("edited.docx", docx_of(*edited)),
    }
    for name, data in contents.values():
        (folder / name).write_bytes(data)
    return {label: [folder / name] for label, (name, _) in contents.items()}


if __name__ == "__main__":
    main()
