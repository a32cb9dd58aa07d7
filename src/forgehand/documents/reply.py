"""The reply to a read: each part's text, under a fairly shared budget."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import islice
from pathlib import Path

from forgehand.core.errors import InvalidInput
from forgehand.core.operations import Call
from forgehand.core.replies import Image, SelfSized, Text, json_only, marker, text_only
from forgehand.documents.excerpts import Excerpt, Matches, Window
from forgehand.documents.extraction import Extraction
from forgehand.documents.manifest import Record
from forgehand.documents.options import AppliedLimits, ReadOptions
from forgehand.documents.search import Match, Phrase

# An entry is listed only if there is room for this much of its text.
LEAST_USEFUL_CHARS = 200
ROOM_PER_PART = 80  # bytes: bounds how many parts are looked at for one reply


@dataclass(frozen=True)
class AttachmentFacts:
    id: int
    filename: str
    filesize: int
    content_type: str | None = json_only(None)
    description: str | None = None
    author: str | None = None
    created_on: datetime | None = None


@dataclass(frozen=True)
class Picture:
    image: Image | None
    note: str


@dataclass(frozen=True, kw_only=True)
class Part:
    name: str
    parent: str | None = json_only()
    extraction_type: str
    text_extracted: bool = json_only()
    truncated: bool = json_only()
    content: Text
    matches: list[Match]
    total_chars: int | None
    size: int
    local_path: str | None = json_only()
    file: str | None = text_only()  # in the document's `folder`, where the reply does not hold all of it
    note: str = json_only()
    notes: str | None = text_only()  # `note`, less its marker
    rest: str | None = text_only()
    file_uri: str | None = json_only()


@dataclass(frozen=True, kw_only=True)
class Document(SelfSized):
    attachment: AttachmentFacts | None
    local_path: str | None
    folder: str | None = text_only()
    local_size: int = json_only()
    extraction_type: str = json_only()
    text_extracted: bool = json_only()
    truncated: bool = json_only()
    parts: list[Part]
    limits: AppliedLimits = json_only()
    note: str | None
    compression_notes: list[str]
    image: Image | None
    file_uri: str | None = json_only()


def compose(
    call: Call,
    extraction: Extraction,
    options: ReadOptions,
    attachment: AttachmentFacts | None = None,
    picture: Picture | None = None,
) -> Document:
    """Lists as many parts as fit, then gives them as much text as fits."""
    draft = _Draft(call, extraction, options, attachment, picture)
    bound, most_each = call.settings.max_reply_bytes, draft.limits.part_limit

    def size(count: int, cap: int) -> int:
        return call.size_of(draft.document(count, cap))

    listable = min(len(draft.excerpts), draft.most_parts)
    count = _most(listable, lambda count: size(count, min(LEAST_USEFUL_CHARS, most_each)), draft.room)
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
    options: ReadOptions
    attachment: AttachmentFacts | None
    picture: Picture | None

    @cached_property
    def limits(self) -> AppliedLimits:
        return self.options.applied()

    @property
    def room(self) -> int:
        # An explicit `max_chars` wins over the bound, but does not let a list of entries grow without end.
        return self.call.settings.max_reply_bytes + (self.limits.max_chars if self.options.max_chars else 0)

    @property
    def most_parts(self) -> int:
        return self.room // ROOM_PER_PART

    @cached_property
    def top(self) -> Record:
        return self.extraction.named(self.options.part)

    @cached_property
    def selected(self) -> list[Record]:
        """An offset counts in one text: a mail's own, not its attachments'."""
        records = self.extraction.within(self.top)
        if not self.options.offset:
            return records
        with_text = [record for record in records if record.chars]
        if not self.top.chars and len(with_text) > 1:
            raise InvalidInput(f"offset counts within one part, and {len(with_text)} have text", "Pass part too")
        chars = with_text[0].chars if with_text else 0
        if self.options.offset > chars:
            raise InvalidInput(f"offset {self.options.offset} is past the text's {chars} characters", "Lower it")
        return with_text[:1]

    @cached_property
    def excerpts(self) -> list[Excerpt]:
        """One more than a reply may list, if there are that many. A page's picture stands in for the text."""
        if self.options.skip_parts >= len(self.selected):
            raise InvalidInput(f"There are only {len(self.selected)} parts, so none is left", "Skip fewer")
        return [] if self.options.page else list(islice(self._excerpts(), self.most_parts + 1))

    @cached_property
    def has_text(self) -> bool:
        return any(record.chars for record in self.selected)

    def document(self, count: int, cap: int) -> Document:
        """The reply with the first `count` parts, and at most `cap` characters of each."""
        whole, listed = self.extraction.records[0], self.excerpts[:count]
        shares = self._shares(listed, cap)
        parts = [self._part(excerpt, share) for excerpt, share in zip(listed, shares, strict=True)]
        unlisted = count < len(self.excerpts)
        squeezed = [self._rest_of_parts(count)] if unlisted else []
        if shares != self._shares(listed, self.limits.part_limit):
            bound = self.call.settings.max_reply_bytes
            squeezed.append(f"Text was cut to fit the reply's bound of {bound} bytes. Its marker gives the rest.")
        local_path, file_uri = self._location(self.extraction.file)
        return Document(
            attachment=self.attachment,
            local_path=local_path,
            file_uri=file_uri,
            folder=str(self.extraction.folder) if any(part.file for part in parts) else None,
            local_size=whole.size,
            extraction_type=whole.kind,
            text_extracted=self.has_text,
            truncated=unlisted or self._is_partly_read or any(part.truncated for part in parts),
            parts=parts,
            limits=self.limits,
            note=" ".join(self._notes()),
            compression_notes=squeezed,
            image=self.picture.image if self.picture else None,
        )

    def _excerpts(self) -> Iterator[Excerpt]:
        records, offset = self.selected[self.options.skip_parts :], self.options.offset
        offset = max(records[0].chars + offset, 0) if offset < 0 else offset
        if not self.options.query:
            return (Window(record, self.extraction.text_of(record), offset) for record in records)
        phrase = Phrase.of(self.options.query, self.options.context)
        searched = (Matches.of(self.extraction, record, phrase, offset) for record in records if record.chars)
        return (matches for matches in searched if matches.found.occurrences)

    def _shares(self, listed: Sequence[Excerpt], cap: int) -> list[int]:
        return fair_shares([min(excerpt.wants, cap) for excerpt in listed], self.limits.max_chars)

    def _rest_of_parts(self, count: int) -> str:
        skipped = self.selected.index(self.excerpts[count].record)
        shown = f"parts {self.options.skip_parts + 1}-{skipped} of {len(self.selected)}"
        return marker(shown, self.call.again(skip_parts=skipped))

    @cached_property
    def _is_partly_read(self) -> bool:
        return self.extraction.is_cut(self.top)

    @cached_property
    def _unsearched(self) -> int:
        containers = self.extraction.parents
        return sum(r.incomplete or not (r.chars or r.number in containers) for r in self.selected)

    def _notes(self) -> Iterator[str]:
        if self.limits.note:
            yield self.limits.note
        if self.picture and self.picture.note:
            yield self.picture.note
        # A part's notes stand with it, unless it is not listed or there is no text to go with them.
        if not self.options.page and (self.top.incomplete or not self.top.chars or not self.excerpts):
            yield from self.top.notes
        if not self.has_text and not self.top.notes and not self.picture:
            yield "No entry has text. Each one's note says why."
        if self.options.query and self.has_text:
            if not self.excerpts:
                where = " in the text that could be read" if self._unsearched or self._is_partly_read else ""
                yield f"No match{where}. The query is a phrase, in any letter case."
            if self._unsearched:
                yield f"Parts that have no text or were not read to their end: {self._unsearched}."

    def _part(self, excerpt: Excerpt, share: int) -> Part:
        record, extraction = excerpt.record, self.extraction
        only_part = len(extraction.records) == 1
        shown = excerpt.show(share, self.call.again(part=None if only_part else record.name, skip_parts=None))
        truncated = bool(shown.marker) or extraction.is_cut(record)
        path = extraction.text_of(record) if record.chars else extraction.bytes_of(record)
        local_path, file_uri = self._location(path)
        hint = "Pass its name as part to see it." if record.kind == "image" and record is not self.top else None
        return Part(
            name=record.name,
            parent=None if record.parent is None else extraction.records[record.parent].name,
            extraction_type=record.kind,
            text_extracted=record.chars > 0,
            truncated=truncated,
            content=Text.window(shown.content, self.call.again()),
            matches=shown.matches,
            total_chars=record.chars if truncated or self.options.offset else None,
            size=record.size,
            local_path=local_path,
            file_uri=file_uri,
            file=path.name
            if path and local_path and path != extraction.file and (truncated or not record.chars)
            else None,
            note=" ".join(filter(None, [*record.notes, hint, shown.marker])),
            notes=" ".join(filter(None, [*record.notes, hint])),
            rest=shown.marker,
        )

    def _location(self, path: Path | None) -> tuple[str | None, str | None]:
        return (str(path), path.as_uri()) if path and self.call.caller.local else (None, None)


def _most(ceiling: int, size_at: Callable[[int], int], room: int) -> int:
    """The highest number from 1 to `ceiling` whose size is within `room`, or else 1."""
    if ceiling <= 1 or size_at(ceiling) <= room:
        return ceiling
    return max(bisect_right(range(1, ceiling), room, key=size_at), 1)
