"""What the worker leaves in its folder: a file of text for each part, and a manifest of the parts.

The manifest has one JSON line when a part is begun and another when it is finished. The later one wins.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

MANIFEST = "manifest.jsonl"


@dataclass
class Record:
    """One part. Number 0 is the file itself."""

    number: int
    name: str  # for an entry, its path through every archive but the outermost
    parent: int | None
    size: int
    kind: str = "binary"
    file: str | None = None  # the entry's bytes, unless they were not unpacked
    chars: int = 0
    notes: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)  # those notes that say where a search may miss a word
    incomplete: bool = False  # a limit or damage kept some of it from being read
    finished: bool = False
    listed: bool = True  # whether a reply shows it without being asked for it by name
    searched: bool = True  # likewise, whether a query looks in it

    @property
    def text_file(self) -> str:
        return f"{self.number}.txt"

    @property
    def marks_file(self) -> str:
        """JSON lines of `[character offset, location]`, in order."""
        return f"{self.number}.marks"


def open_manifest(folder: Path) -> IO[bytes]:
    return (folder / MANIFEST).open("ab")


def write_record(manifest: IO[bytes], record: Record) -> None:
    # The line break comes first, so that a line left incomplete by a killed worker cannot corrupt the next.
    manifest.write(b"\n" + json.dumps(vars(record)).encode())
    manifest.flush()


def append_record(folder: Path, record: Record) -> None:
    with open_manifest(folder) as manifest:
        write_record(manifest, record)


def read_records(folder: Path) -> list[Record]:
    """The parts in the order in which they were begun."""
    records: dict[int, Record] = {}
    with (folder / MANIFEST).open(encoding="ascii") as manifest:
        for line in manifest:
            try:
                record = Record(**json.loads(line))
            except ValueError:
                continue
            records[record.number] = record
    return list(records.values())
