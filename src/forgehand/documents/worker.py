"""The process that reads one file. To stay small it imports nothing of the server's."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from forgehand.documents import decryption, formats
from forgehand.documents.formats.interface import BLOCK_BYTES, Incomplete, Passing, Sink, Source, damaged
from forgehand.documents.manifest import Record, open_manifest, write_record
from forgehand.snapshot.limits import MEGABYTE, Limits, confine, is_not_about_the_file
from forgehand.snapshot.naming import PASSING, safe_suffix

MOST_NAME_CHARS = 500


@dataclass
class Job:
    """The parts of one file, and what they have used of the limits."""

    folder: Path
    manifest: IO[bytes]
    limits: Limits
    ocr: bool
    ocr_languages: str
    password: str | None = field(default=None, repr=False)
    chars: int = 0
    unpacked: int = 0
    names: set[str] = field(default_factory=set)  # of every part so far, the file itself included

    @property
    def room(self) -> int:
        """The bytes that may still be unpacked."""
        return self.limits.unpacked_mb * MEGABYTE - self.unpacked

    def unique(self, name: str) -> str:
        """A name that no other part has. Archives may repeat one."""
        if len(name) > MOST_NAME_CHARS:
            name = f"…{name[-MOST_NAME_CHARS:]}"
        while name in self.names:
            name = f"{name} ({len(self.names)})"
        self.names.add(name)
        return name


@dataclass
class PartWriter:
    """The `Sink` of one part. Everything goes to disk at once, since the worker may be killed at any time."""

    job: Job
    record: Record
    depth: int = 0

    def read(self, path: Path) -> None:
        job = self.job
        cut = self.record.incomplete
        source = Source(path, self.record.name, job.limits, job.ocr, job.ocr_languages, cut=cut, password=job.password)
        reader, self.record.kind = formats.identify(source)
        write_record(self.job.manifest, self.record)
        if not decryption.is_locked(source):
            reader.read(source, self.record.kind, self)
            return
        with decryption.opened(source, job.folder / f"{self.record.number}-opened") as plain:
            reader, self.record.kind = formats.identify(plain)
            reader.read(plain, self.record.kind, self)

    def write(self, text: str) -> None:
        kept = text[: self.job.limits.chars - self.job.chars]
        self._append(self.record.text_file, kept)
        self.record.chars += len(kept)
        self.job.chars += len(kept)
        if len(kept) < len(text):
            raise Incomplete(self.job.limits.reached("chars"))

    def mark(self, location: str) -> None:
        self._append(self.record.marks_file, json.dumps([self.record.chars, location]) + "\n")

    def note(self, text: str, *, passing: bool = False, gap: bool = False) -> None:
        if passing:
            (self.job.folder / PASSING).touch()
        if text not in self.record.notes:
            self.record.notes.append(text)
            if gap or passing:
                self.record.gaps.append(text)

    def child(self, name: str, size: int, opener: Callable[[], IO[bytes]]) -> None:
        entry = self._entry(name, size)
        with entry.recording():
            entry.unpack_and_read(opener)

    def aside(self, name: str, write: Callable[[Sink], None], *, searched: bool) -> str:
        entry = self._entry(name, 0)
        record = entry.record
        record.kind, record.listed, record.searched = "text", False, searched
        with entry.recording():
            write(entry)
            record.size = (self.job.folder / record.text_file).stat().st_size if record.chars else 0
        return record.name

    def skip(self, name: str, why: str) -> None:
        entry = self._entry(name, 0)
        with entry.recording():
            entry.note(why)

    def has_room_for(self, size: int) -> bool:
        return size <= self.job.room

    def unpack_and_read(self, opener: Callable[[], IO[bytes]]) -> None:
        """Reads as much of an entry as can be unpacked."""
        if not self.has_room_for(self.record.size):
            raise Incomplete(self.job.limits.reached("unpacked_mb"))
        path = self.job.folder / f"{self.record.number}-file{safe_suffix(self.record.name)}"
        with opener() as packed, path.open("wb") as unpacked:
            with self._noting_failure():
                self._copy(packed, unpacked)
            size = unpacked.tell()
        if not self.record.incomplete:
            self.record.size, self.record.file = size, path.name
            self.read(path)
            return
        self.record.size = max(self.record.size, size)
        try:
            if size:
                self.read(path)
        finally:
            path.unlink()  # a fragment must not be mistaken for the whole file

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Enters the part in the manifest when it is begun and when it is finished."""
        write_record(self.job.manifest, self.record)
        with self._noting_failure():
            yield
        self.record.finished = True
        write_record(self.job.manifest, self.record)

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        """Turns an error in this part into its note, so that the other parts are unaffected."""
        try:
            yield
        except BaseException as error:  # a panic in a Rust library is not an `Exception`
            if is_not_about_the_file(error):
                raise
            if isinstance(error, Passing):
                (self.job.folder / PASSING).touch()
            # A fragment is bound to look damaged, and its first note has the real cause.
            if not self.record.incomplete or isinstance(error, Incomplete):
                self.note(self._cause(error))
            self.record.incomplete = True

    def _entry(self, name: str, size: int) -> "PartWriter":
        job, limits, number = self.job, self.job.limits, len(self.job.names)
        if self.depth >= limits.depth:
            raise Incomplete(limits.reached("depth"))
        if number > limits.entries:
            raise Incomplete(limits.reached("entries"))
        if job.chars >= limits.chars:
            raise Incomplete(limits.reached("chars"))
        name = job.unique(f"{self.record.name}/{name}" if self.depth else name)
        return PartWriter(job, Record(number, name, self.record.number, size), self.depth + 1)

    def _copy(self, packed: IO[bytes], unpacked: IO[bytes]) -> None:
        """Counts the bytes actually read, since a declared size may be wrong or missing."""
        while block := packed.read(BLOCK_BYTES):
            written = unpacked.write(block[: self.job.room])
            self.job.unpacked += written
            if written < len(block):
                raise Incomplete(self.job.limits.reached("unpacked_mb"))

    def _cause(self, error: BaseException) -> str:
        if isinstance(error, Incomplete):
            return str(error)
        if isinstance(error, MemoryError):
            return self.job.limits.reached("memory_mb")
        return damaged(str(error)[:200] or type(error).__name__)

    def _append(self, name: str, text: str) -> None:
        with (self.job.folder / name).open("ab") as file:
            file.write(text.encode(errors="replace"))


def main(arguments: str) -> None:
    given = json.loads(arguments)
    file, folder, limits = Path(given["file"]), Path(given["folder"]), Limits(**given["limits"])
    confine(limits)
    with open_manifest(folder) as manifest:
        job = Job(
            folder, manifest, limits, given["ocr"], given["ocr_languages"], given["password"], names={given["name"]}
        )
        whole = PartWriter(job, Record(0, given["name"], None, file.stat().st_size))
        with whole.recording():
            whole.read(file)


if __name__ == "__main__":
    main(sys.stdin.read())
