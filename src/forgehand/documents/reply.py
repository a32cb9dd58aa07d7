"""The reply to a read: each part's text, under a fairly shared budget."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

from forgehand.core.call import Call
from forgehand.core.replies import Fitted, marker
from forgehand.documents.manifest import MANIFEST, Record
from forgehand.documents.options import MOST_CHARS, AppliedLimits, ReadOptions
from forgehand.documents.windows import read_window

# An entry is listed only if there is room for this much of its text.
LEAST_USEFUL_CHARS = 200
LEAST_PART_BYTES = 80


@dataclass(frozen=True)
class Extraction:
    """A file in the snapshot, and the worker's folder. The first record is the file itself."""

    file: Path
    folder: Path
    records: list[Record]


@dataclass(frozen=True)
class AttachmentFacts:
    id: int
    filename: str
    filesize: int
    content_type: str | None = None
    description: str | None = None
    author: str | None = None
    created_on: datetime | None = None


@dataclass(frozen=True)
class Part:
    name: str
    parent: str | None
    extraction_type: str
    text_extracted: bool
    truncated: bool
    content: str
    total_chars: int | None
    size: int
    local_path: str | None
    file_uri: str | None
    note: str


@dataclass(frozen=True)
class Document(Fitted):
    attachment: AttachmentFacts | None
    local_path: str | None
    file_uri: str | None
    local_size: int
    extraction_type: str
    text_extracted: bool
    truncated: bool
    parts: list[Part]
    limits: AppliedLimits
    note: str | None
    compression_notes: list[str]


def compose(call: Call, extraction: Extraction, options: ReadOptions, attachment: AttachmentFacts | None) -> Document:
    """Lists as many parts as fit, then gives them as much text as fits."""
    draft = _Draft(call, extraction, options.applied(), attachment)
    bound, most_each = call.settings.max_reply_bytes, draft.limits.part_limit

    def size(count: int, cap: int) -> int:
        return call.size_of(draft.document(count, cap))

    # An explicit `max_chars` wins over the bound, but does not let a list of entries grow without end.
    room = bound + (draft.limits.max_chars if options.max_chars else 0)
    most_parts = min(len(draft.listable), room // LEAST_PART_BYTES)
    count = _most(most_parts, lambda count: size(count, min(LEAST_USEFUL_CHARS, most_each)), room)
    cap = most_each if options.max_chars else _most(most_each, lambda cap: size(count, cap), bound)
    return draft.document(count, cap)


def fair_shares(wants: Sequence[int], budget: int) -> list[int]:
    """Equal shares of `budget`. What one does not need goes to the others."""
    shares = [0] * len(wants)
    for served, position in enumerate(sorted(range(len(wants)), key=wants.__getitem__)):
        shares[position] = min(wants[position], budget // (len(wants) - served))
        budget -= shares[position]
    return shares


@dataclass(frozen=True)
class _Draft:
    call: Call
    extraction: Extraction
    limits: AppliedLimits
    attachment: AttachmentFacts | None

    @cached_property
    def listable(self) -> list[Record]:
        """An archive is shown as its entries."""
        whole, *entries = self.extraction.records
        return entries if entries and not whole.chars else [whole, *entries]

    @cached_property
    def parents(self) -> set[int | None]:
        return {record.parent for record in self.extraction.records}

    @cached_property
    def total_chars(self) -> int:
        return sum(record.chars for record in self.listable)

    def document(self, count: int, cap: int) -> Document:
        """The reply with the first `count` parts, and at most `cap` characters of each."""
        whole, listed = self.extraction.records[0], self.listable[:count]
        shares = self._shares(listed, cap)
        parts = [self._part(record, share) for record, share in zip(listed, shares, strict=True)]
        squeezed = []
        if count < len(self.listable):
            manifest = self.extraction.folder / MANIFEST
            squeezed.append(f"[truncated: listing {count} of {len(self.listable)} parts; all are named in {manifest}]")
        if shares != self._shares(listed, self.limits.part_limit):
            bound = self.call.settings.max_reply_bytes
            option = self.call.operation.naming("max_chars")
            squeezed.append(f"Text was cut to keep the reply within {bound} bytes. An explicit {option} lifts that.")
        local_path, file_uri = self._location(self.extraction.file)
        return Document(
            attachment=self.attachment,
            local_path=local_path,
            file_uri=file_uri,
            local_size=whole.size,
            extraction_type=whole.kind,
            text_extracted=self.total_chars > 0,
            truncated=count < len(self.listable) or self._is_cut(whole) or any(part.truncated for part in parts),
            parts=parts,
            limits=self.limits,
            note=self._note(whole),
            compression_notes=squeezed,
        )

    def _shares(self, listed: Sequence[Record], cap: int) -> list[int]:
        return fair_shares([min(record.chars, cap) for record in listed], self.limits.max_chars)

    def _is_cut(self, record: Record) -> bool:
        """Whether reading stopped partway. A file of which nothing was read has a note instead."""
        return record.incomplete and (record.chars > 0 or record.number in self.parents)

    def _note(self, whole: Record) -> str | None:
        if whole.chars and not whole.incomplete:
            return None
        return " ".join(whole.notes) or (None if self.total_chars else "No entry has text. Each one's note says why.")

    def _part(self, record: Record, share: int) -> Part:
        text_file = self.extraction.folder / record.text_file
        is_windowed = share < record.chars
        truncated = is_windowed or self._is_cut(record)
        local_path, file_uri = self._location(text_file if record.chars else self._bytes_of(record))
        return Part(
            name=record.name,
            parent=None if record.parent is None else self.extraction.records[record.parent].name,
            extraction_type=record.kind,
            text_extracted=record.chars > 0,
            truncated=truncated,
            content=read_window(text_file, share) if share else "",
            total_chars=record.chars if truncated else None,
            size=record.size,
            local_path=local_path,
            file_uri=file_uri,
            note=" ".join(record.notes + ([self._marker(record, share)] if is_windowed else [])),
        )

    def _marker(self, record: Record, share: int) -> str:
        shown = f"characters 0-{share} of {record.chars}"
        if self.total_chars <= MOST_CHARS:
            return marker(shown, self.call.again(max_chars=self.total_chars, part_limit=None))
        return f"[truncated: showing {shown}; the whole text is at {self.call.operation.naming('local_path')}]"

    def _bytes_of(self, record: Record) -> Path | None:
        if record.parent is None:
            return self.extraction.file
        return self.extraction.folder / record.file if record.file else None

    def _location(self, path: Path | None) -> tuple[str | None, str | None]:
        return (str(path), path.as_uri()) if path else (None, None)


def _most(ceiling: int, size_at: Callable[[int], int], room: int) -> int:
    """The highest number from 1 to `ceiling` whose size is within `room`, or else 1."""
    if ceiling == 1 or size_at(ceiling) <= room:
        return ceiling
    return max(bisect_right(range(1, ceiling), room, key=size_at), 1)
