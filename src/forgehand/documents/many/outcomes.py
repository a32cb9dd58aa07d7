"""What the search of one file found, and what it could not look at."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from forgehand.core.replies import Handle, first_few
from forgehand.documents.excerpts import Matches
from forgehand.documents.extraction import Extraction
from forgehand.documents.manifest import Record
from forgehand.documents.many.listing import Listed
from forgehand.documents.search import Phrase

MOST_PARTS = 5  # of one file that are shown, so that an archive does not crowd out the other files
_MOST_CAUSES = 5
_NAMED_PARTS = 3


@dataclass(frozen=True)
class Hit:
    """The first match in one part."""

    on: dict[str, Any]
    attachment_id: int
    filename: str
    part: str | None
    location: str
    offset: int
    occurrences: int
    snippet: str
    more_parts: int | None = None  # of this file that match, and are not shown


@dataclass(frozen=True)
class Missed:
    on: dict[str, Any]
    attachment_id: int
    filename: str
    parts: str | None = None
    partly: bool | None = None  # some of the file was searched


@dataclass(frozen=True)
class Outcome:
    file: Listed
    hits: list[Hit] = field(default_factory=list)
    missed: dict[str, Missed] = field(default_factory=dict)  # by cause

    @classmethod
    def skipped(cls, file: Listed, cause: str) -> Self:
        return cls(file, missed={cause: Missed(file.on, file.id, file.name)})

    @classmethod
    def of(cls, file: Listed, extraction: Extraction, phrase: Phrase) -> Self:
        return cls(file, _hits(file, extraction, phrase), _missed(file, extraction))


def _hits(file: Listed, extraction: Extraction, phrase: Phrase) -> list[Hit]:
    hits = []
    for record in extraction.within(extraction.records[0], searching=True):
        if record.chars and (found := Matches.of(extraction, record, phrase, 0).found).matches:
            first = found.matches[0]
            part = None
            if len(extraction.records) > 1:  # the reading tool then needs it beside an offset
                part = Handle(record.name)
            snippet = " ".join(first.text.split())
            hits.append(
                Hit(file.on, file.id, file.name, part, first.location, first.offset, found.occurrences, snippet)
            )
    if len(hits) > MOST_PARTS:
        hits[MOST_PARTS - 1] = replace(hits[MOST_PARTS - 1], more_parts=len(hits) - MOST_PARTS)
    return hits[:MOST_PARTS]


def _missed(file: Listed, extraction: Extraction) -> dict[str, Missed]:
    parts: dict[str, list[Record]] = {}
    for record in extraction.records:
        if record.searched and (cause := _gap_in(record, extraction)):
            if cause not in parts and len(parts) >= _MOST_CAUSES:
                cause = "Other causes, which the reading tool gives."
            parts.setdefault(cause, []).append(record)
    has_text = any(record.chars for record in extraction.records)
    missed = {}
    for cause, records in parts.items():
        names = [record.name for record in records if record.parent is not None]
        missed[cause] = Missed(file.on, file.id, file.name, first_few(names, _NAMED_PARTS) or None, has_text or None)
    return missed


def _gap_in(record: Record, extraction: Extraction) -> str:
    has_content = record.chars or record.number in extraction.parents
    if record.incomplete or not has_content:
        return " ".join(record.notes) or "It has no text."
    return " ".join(record.gaps)
