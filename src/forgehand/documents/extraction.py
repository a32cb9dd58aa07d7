"""The worker's output for a file, and the selection of the parts that a caller asked for."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from forgehand.core.names import resolve_name
from forgehand.documents.manifest import Record


@dataclass(frozen=True)
class Extraction:
    """A file in the snapshot, and the worker's folder. The first record is the file itself."""

    file: Path
    folder: Path
    records: list[Record]

    @cached_property
    def parents(self) -> set[int | None]:
        return {record.parent for record in self.records}

    def named(self, name: str | None) -> Record:
        """The part of that name, or the only one whose path ends in it. No name means the file itself."""
        if name is None:
            return self.records[0]
        wanted = name
        if not any(record.name == name for record in self.records):
            wanted = name.replace("\\", "/")
        matching = [record for record in self.records if record.name == wanted]
        if not matching:
            ending = f"/{wanted}".casefold()
            matching = [record for record in self.records if f"/{record.name}".casefold().endswith(ending)]
        if len(matching) == 1 or (matching and matching[0].name == matching[-1].name):
            return matching[-1]  # an entry may be named like its archive
        by_name = {record.name: record for record in matching or self.records}
        return by_name[resolve_name("part", wanted, by_name)]

    def within(self, top: Record, *, searching: bool = False) -> list[Record]:
        """`top` and every part inside it. An archive is shown as its entries."""
        numbers = {top.number}
        entries = []
        for record in self.records:
            if record.parent in numbers and (record.searched if searching else record.listed):
                numbers.add(record.number)
                entries.append(record)
        if entries and not top.chars:
            return entries
        return [top, *entries]

    def is_cut(self, record: Record) -> bool:
        """Whether reading stopped partway. A file of which nothing was read has a note instead."""
        return record.incomplete and (record.chars > 0 or record.number in self.parents)

    def text_of(self, record: Record) -> Path:
        return self.folder / record.text_file

    def bytes_of(self, record: Record) -> Path | None:
        if record.parent is None:
            return self.file
        if not record.file:
            return None
        return self.folder / record.file
