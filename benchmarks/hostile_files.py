"""What files that are built to exhaust a reader cost, under the default limits."""

import asyncio
import gzip
import io
import random
import resource
import sys
import tarfile
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from forgehand.core.config.settings import Settings
from forgehand.documents.manifest import read_records
from forgehand.documents.runner import FORK_SERVER, limits_of, run_worker
from forgehand.snapshot.limits import MEGABYTE
from forgehand.snapshot.processes import stop_parent

LINE = b"2026-01-05 12:00:00 INFO the queue is idle, ok. \r\n"  # 50 bytes


def log(megabytes: int) -> bytes:
    return LINE * (megabytes * MEGABYTE // len(LINE))


def zipped(entries: Iterable[tuple[str, bytes]]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in entries:
            archive.writestr(name, content)
    return packed.getvalue()


def zip_bomb() -> bytes:
    inner = zipped([("big.log", log(100))])
    return zipped((f"{number}.zip", inner) for number in range(50))


def nested(levels: int) -> bytes:
    data = b"the core"
    for _ in range(levels):
        data = zipped([("inner.zip", data)])
    return data


def varied_logs() -> list[tuple[str, bytes]]:
    numbers = random.Random(1)
    return [(f"{number}.log", numbers.randbytes(50_000).hex("\n", 40).encode()) for number in range(100)]


def tarred(entries: Iterable[tuple[str, bytes]]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
        for name, content in entries:
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def first_half(data: bytes) -> bytes:
    return data[: len(data) // 2]


CASES: dict[str, Callable[[], bytes]] = {
    "A small text": lambda: LINE,
    "A 50 MB log": lambda: log(50),
    "A 200 MB log": lambda: log(200),
    "A ZIP of ZIPs that unpacks to 5 GB": zip_bomb,
    "A gz that unpacks to 5 GB": lambda: gzip.compress(log(10)) * 500,
    "A ZIP of 100,000 entries": lambda: zipped((f"{number}.log", LINE) for number in range(100_000)),
    "ZIPs nested 200 deep": lambda: nested(200),
    "Half of a ZIP": lambda: first_half(zipped(varied_logs())),
    "Half of a tar.gz": lambda: first_half(tarred(varied_logs())),
}


def generate(case: str, file: Path) -> None:
    file.write_bytes(CASES[case]())


def measure(file: Path, folder: Path) -> tuple[float, float]:
    """Seconds, and the peak megabytes of the worker."""
    began = time.perf_counter()
    asyncio.run(run_worker(file, file.name, folder, limits_of(Settings())))
    seconds = time.perf_counter() - began
    stop_parent(FORK_SERVER)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    return seconds, peak * (1 if sys.platform == "darwin" else 1024) / MEGABYTE


def outcome(folder: Path) -> str:
    records = read_records(folder)
    note = next((record.notes[0] for record in records if record.incomplete), "")
    return f"{len(records) - 1:,} | {sum(record.chars for record in records):,} | {note}"


def main() -> None:
    print("| File | Seconds | Against a small text | Peak MB | Entries | Characters kept | First note |")
    print("|---|--:|--:|--:|--:|--:|---|")
    times = []
    # A process for each step, since a child's peak memory starts from its parent's.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        for case in CASES:
            with tempfile.TemporaryDirectory() as scratch:
                file, folder = Path(scratch, "file"), Path(scratch, "parts")
                fresh.submit(generate, case, file).result()
                seconds, peak = fresh.submit(measure, file, folder).result()
                times.append(seconds)
                print(f"| {case} | {seconds:.2f} | {seconds / times[0]:.1f}x | {peak:.0f} | {outcome(folder)} |")


if __name__ == "__main__":
    main()
