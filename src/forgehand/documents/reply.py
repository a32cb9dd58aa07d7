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
from forgehand.core.replies import Continuation, Image, SelfSized, Text, json_only, marker, text_only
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
    notes: str | None = text_only()  # `note` without its marker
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
    most_each = draft.limits.part_limit
    least_each = min(LEAST_USEFUL_CHARS, most_each)

    def size(count: int, cap: int) -> int:
        return call.size_of(draft.document(count, cap))

    listable = min(len(draft.excerpts), draft.most_parts)
    count = _most(listable, lambda count: size(count, least_each), draft.room)
    if options.max_chars:
        return draft.document(count, most_each)
    cap = _most(most_each, lambda cap: size(count, cap), call.settings.max_reply_bytes)
    return draft.document(count, cap)


def fair_shares(wants: Sequence[int], budget: int) -> list[int]:
    """Equal shares of `budget`. What one does not need goes to the others."""
    shares = [0] * len(wants)
    smallest_first = sorted(range(len(wants)), key=lambda position: wants[position])
    for served, position in enumerate(smallest_first):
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
        room = self.call.settings.max_reply_bytes
        if self.options.max_chars:
            room += self.limits.max_chars
        return room

    @property
    def most_parts(self) -> int:
        return self.room // ROOM_PER_PART

    @cached_property
    def top(self) -> Record:
        return self.extraction.named(self.options.part)

    @cached_property
    def selected(self) -> list[Record]:
        """An offset applies to a single text: for a mail, its own text and not its attachments."""
        records = self.extraction.within(self.top, searching=bool(self.options.query))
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
        """One more than a reply may list, if there are that many. A page's picture replaces the text."""
        if self.options.skip_parts >= len(self.selected):
            raise InvalidInput(f"There are only {len(self.selected)} parts, so none is left", "Skip fewer")
        if self.options.page:
            return []
        return list(islice(self._excerpts(), self.most_parts + 1))

    @cached_property
    def has_text(self) -> bool:
        return any(record.chars for record in self.selected)

    def document(self, count: int, cap: int) -> Document:
        """The reply with the first `count` parts, and at most `cap` characters of each."""
        whole = self.extraction.records[0]
        listed = self.excerpts[:count]
        shares = self._shares(listed, cap)
        parts = [self._part(excerpt, share) for excerpt, share in zip(listed, shares, strict=True)]
        unlisted = count < len(self.excerpts)
        squeezed = []
        if unlisted:
            squeezed.append(self._rest_of_parts(count))
        if shares != self._shares(listed, self.limits.part_limit):
            bound = self.call.settings.max_reply_bytes
            squeezed.append(f"Text was cut to fit the reply's bound of {bound} bytes. Its marker gives the rest.")
        local_path, file_uri = self._location(self.extraction.file)
        folder = None
        if any(part.file for part in parts):
            folder = str(self.extraction.folder)
        return Document(
            attachment=self.attachment,
            local_path=local_path,
            file_uri=file_uri,
            folder=folder,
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
        records = self.selected[self.options.skip_parts :]
        offset = self.options.offset
        if offset < 0:
            offset = max(records[0].chars + offset, 0)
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
        count = 0
        for record in self.selected:
            has_content = record.chars or record.number in self.extraction.parents
            if record.incomplete or not has_content:
                count += 1
        return count

    def _notes(self) -> Iterator[str]:
        if self.limits.note:
            yield self.limits.note
        if self.picture and self.picture.note:
            yield self.picture.note
        # A part's notes are shown with it, unless it is not listed or has no text.
        if not self.options.page and (self.top.incomplete or not self.top.chars or not self.excerpts):
            yield from self.top.notes
        if not self.has_text and not self.top.notes and not self.picture:
            yield "No entry has text. Each one's note says why."
        if self.options.query and self.has_text:
            if not self.excerpts:
                where = ""
                if self._unsearched or self._is_partly_read:
                    where = " in the text that could be read"
                yield f"No match{where}. The query is a phrase, in any letter case."
            if self._unsearched:
                yield f"Parts that have no text or were not read to their end: {self._unsearched}."

    def _part(self, excerpt: Excerpt, share: int) -> Part:
        record = excerpt.record
        shown = excerpt.show(share, self._again_for(record))
        truncated = bool(shown.marker) or self.extraction.is_cut(record)
        total_chars = None
        if truncated or self.options.offset:
            total_chars = record.chars

        path = self._path_of(record)
        local_path, file_uri = self._location(path)
        holds_more = truncated or not record.chars
        file = None
        if path and local_path and path != self.extraction.file and holds_more:
            file = path.name

        notes = self._notes_on(record)
        notes_and_marker = notes.copy()
        if shown.marker:
            notes_and_marker.append(shown.marker)
        return Part(
            name=record.name,
            parent=self._parent_name(record),
            extraction_type=record.kind,
            text_extracted=record.chars > 0,
            truncated=truncated,
            content=Text.window(shown.content, self.call.again()),
            matches=shown.matches,
            total_chars=total_chars,
            size=record.size,
            local_path=local_path,
            file_uri=file_uri,
            file=file,
            note=" ".join(notes_and_marker),
            notes=" ".join(notes),
            rest=shown.marker,
        )

    def _again_for(self, record: Record) -> Continuation:
        """The call that reads just this part."""
        if len(self.extraction.records) == 1:
            return self.call.again(part=None, skip_parts=None)
        return self.call.again(part=record.name, skip_parts=None)

    def _notes_on(self, record: Record) -> list[str]:
        notes = [note for note in record.notes if note]
        if record.kind == "image" and record is not self.top:
            notes.append("Pass its name as part to see it.")
        return notes

    def _parent_name(self, record: Record) -> str | None:
        if record.parent is None:
            return None
        return self.extraction.records[record.parent].name

    def _path_of(self, record: Record) -> Path | None:
        if record.chars:
            return self.extraction.text_of(record)
        return self.extraction.bytes_of(record)

    def _location(self, path: Path | None) -> tuple[str | None, str | None]:
        if path and self.call.caller.local:
            return str(path), path.as_uri()
        return None, None


def _most(ceiling: int, size_at: Callable[[int], int], room: int) -> int:
    """The highest number from 1 to `ceiling` whose size is within `room`, or else 1."""
    if ceiling <= 1 or size_at(ceiling) <= room:
        return ceiling
    return max(bisect_right(range(1, ceiling), room, key=size_at), 1)
