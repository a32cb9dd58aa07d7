"""The process that reads one file. To start quickly it imports nothing of the server's, not even `core`."""

import errno
import json
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from forgehand.documents.formats import identify
from forgehand.documents.formats.interface import Incomplete, Source
from forgehand.documents.limits import MEGABYTE, Limits, confine
from forgehand.documents.manifest import Record, append_record, safe_suffix

MOST_NAME_CHARS = 500


@dataclass
class Job:
    """The parts of one file, and what they have used of the limits."""

    folder: Path
    limits: Limits
    ocr: bool
    chars: int = 0
    unpacked: int = 0
    names: set[str] = field(default_factory=set)  # of every entry so far

    def unique(self, name: str) -> str:
        """A name that no other part has. Archives may repeat one."""
        if len(name) > MOST_NAME_CHARS:
            name = f"…{name[-MOST_NAME_CHARS:]}"
        while name in self.names:
            name = f"{name} ({len(self.names) + 1})"
        self.names.add(name)
        return name


@dataclass
class PartWriter:
    """The `Sink` of one part. Everything goes to disk at once, since a kill may come at any time."""

    job: Job
    record: Record
    depth: int = 0

    def read(self, path: Path) -> None:
        source = Source(path, self.record.name, self.job.limits, self.job.ocr)
        reader, self.record.kind = identify(source)
        append_record(self.job.folder, self.record)
        reader.read(source, self.record.kind, self)

    def write(self, text: str) -> None:
        most = self.job.limits.chars
        kept = text[: most - self.job.chars]
        self._append(self.record.text_file, kept)
        self.record.chars += len(kept)
        self.job.chars += len(kept)
        if len(kept) < len(text):
            raise Incomplete(f"Reading stopped at the limit of {most:,} characters.")

    def mark(self, location: str) -> None:
        self._append(self.record.marks_file, json.dumps([self.record.chars, location]) + "\n")

    def note(self, text: str) -> None:
        self.record.notes.append(text)

    def child(self, name: str, size: int, opener: Callable[[], IO[bytes]]) -> None:
        job, limits = self.job, self.job.limits
        if self.depth >= limits.depth:
            raise Incomplete(f"Not unpacked: it is nested deeper than the limit of {limits.depth} archives.")
        if len(job.names) >= limits.entries:
            raise Incomplete(f"Reading stopped at the limit of {limits.entries:,} entries.")
        name = job.unique(f"{self.record.name}/{name}" if self.depth else name)
        entry = PartWriter(job, Record(len(job.names), name, self.record.number, size), self.depth + 1)
        with entry.recording():
            if job.unpacked + size > limits.unpacked_mb * MEGABYTE:
                raise Incomplete(f"Not unpacked: it would pass the limit of {limits.unpacked_mb:,} MB.")
            job.unpacked += size
            path = job.folder / f"{entry.record.number}-file{safe_suffix(name)}"
            with opener() as packed, path.open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
            entry.record.file = path.name
            entry.read(path)

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Enters the part in the manifest. What goes wrong with it becomes its note, and spoils no other."""
        append_record(self.job.folder, self.record)
        try:
            yield
        except BaseException as error:  # a panic in a Rust library is no `Exception`
            if _is_not_about_the_file(error):
                raise
            self.record.incomplete = True
            self.note(self._cause(error))
        self.record.finished = True
        append_record(self.job.folder, self.record)

    def _cause(self, error: BaseException) -> str:
        if isinstance(error, Incomplete):
            return str(error)
        if isinstance(error, MemoryError):
            return f"Reading stopped at the limit of {self.job.limits.memory_mb:,} MB of memory."
        return f"The file is damaged or cut short ({str(error)[:200] or type(error).__name__}). Ask for a new copy."

    def _append(self, name: str, text: str) -> None:
        with (self.job.folder / name).open("ab") as file:
            file.write(text.encode(errors="replace"))


def _is_not_about_the_file(error: BaseException) -> bool:
    disk_is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
    return disk_is_full or isinstance(error, ImportError | KeyboardInterrupt)


def main(arguments: str) -> None:
    given = json.loads(arguments)
    file, job = Path(given["file"]), Job(Path(given["folder"]), Limits(**given["limits"]), given["ocr"])
    confine(job.limits)
    whole = PartWriter(job, Record(0, given["name"], None, file.stat().st_size))
    with whole.recording():
        whole.read(file)


if __name__ == "__main__":
    main(sys.argv[1])
