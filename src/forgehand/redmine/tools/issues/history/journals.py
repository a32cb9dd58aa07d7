"""An issue's history: notes, and changes to its fields."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal, Self

from forgehand.core import writes
from forgehand.core.edits import Edit
from forgehand.core.errors import InvalidInput, NotFound
from forgehand.core.operations import Effect, Id, Offset, OffsetPaging, Page, Text, operation
from forgehand.core.privacy.restoring import given_or_edited
from forgehand.core.replies import Continuation
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.issues.argument import IssueRef
from forgehand.redmine.domain.issues.changes import Wording, quotes_outsider
from forgehand.redmine.domain.issues.checks import check_private_note
from forgehand.redmine.records import RawIssue, RawJournal, name_of
from forgehand.redmine.tools.issues.writes.notes import TicketNote, note_values

LONGEST_LISTED_DIFF = 600


@dataclass(frozen=True)
class Journal:
    id: int
    author: str | None
    created_on: datetime
    changes: list[str]
    private_notes: bool | None
    edited_by: str | None  # Redmine 5.0 does not record it
    quotes_outsider: bool | None
    notes: Text
    diff: Text

    @classmethod
    def of(cls, raw: RawJournal, wording: Wording, rest: Continuation) -> Self:
        return cls(
            id=raw.id,
            author=name_of(raw.user),
            created_on=raw.created_on,
            changes=[wording.change(detail) for detail in raw.details],
            private_notes=raw.private_notes or None,
            edited_by=name_of(raw.updated_by),
            quotes_outsider=quotes_outsider(raw),
            notes=Text.window(raw.notes, rest.with_arguments(part="notes")),
            diff=Text.window(wording.diff(raw.details), rest.with_arguments(part="diff")),
        )

    def with_short_diff(self) -> Self:
        return dataclasses.replace(self, diff=self.diff.cut_to(LONGEST_LISTED_DIFF))


@dataclass(frozen=True)
class EditedNote:
    issue_id: int
    journal_id: int
    private_notes: bool


def in_order(issue: RawIssue) -> list[RawJournal]:
    # Redmine's own order follows the user's display preference.
    return sorted(issue.journals, key=lambda journal: journal.id)


async def journals_of(redmine: Redmine, issue: RawIssue, chosen: Sequence[RawJournal]) -> list[Journal]:
    wording = await Wording.load(redmine, issue, chosen)
    rest = redmine.continuation("getIssueJournal", issueId=issue.id)
    for raw in chosen:
        if raw.notes:
            redmine.seen.note(f"Note {raw.id}", raw.notes)
    return [Journal.of(raw, wording, rest.with_arguments(journalId=raw.id)) for raw in chosen]


@operation(Effect.READ, words="ticket history comments", includes=("getIssue", "getIssueJournal"))
async def list_issue_journals(ref: IssueRef, paging: OffsetPaging) -> Page[Journal]:
    """List an issue's notes and changes, oldest first."""
    issue = await ref.read("journals")
    page = paging.slice_whole(in_order(issue))
    journals = await journals_of(ref.redmine, issue, page.items)
    return paging.wrap([journal.with_short_diff() for journal in journals], page.total)


@operation(Effect.READ, words="ticket", includes=("getIssue", "listIssueJournals"))
async def get_issue_journal(
    ref: IssueRef,
    journal_id: Id,
    part: Literal["notes", "diff"] | None = None,
    offset: Annotated[Offset, "The character of `part` to start from."] = 0,
) -> Journal:
    """Read one entry of an issue's history, with its whole note and diff."""
    if offset and not part:
        raise InvalidInput("offset needs part", "Pass part: notes or diff")
    issue = await ref.read("journals")
    (journal,) = await journals_of(ref.redmine, issue, [_journal_in(issue, journal_id)])
    if part is None:
        return journal
    rest = ref.redmine.call.again()
    nothing = Text.window(None, rest, offset)
    if part == "notes":
        return dataclasses.replace(journal, notes=Text.window(journal.notes.content, rest, offset), diff=nothing)
    return dataclasses.replace(journal, notes=nothing, diff=Text.window(journal.diff.content, rest, offset))


@operation(Effect.DESTRUCTIVE, overwrites=True, words="ticket journal")
async def update_issue_note(
    ref: IssueRef,
    journal_id: Id,
    notes: str | None = None,
    edits: Annotated[list[Edit] | None, "In place of notes"] = None,
    private_notes: bool | None = None,
) -> EditedNote:
    """Edit a note (comment) on an issue: replace its text, or make it private or public. Redmine keeps no old text."""
    asked = writes.changes({"notes": notes or edits or None, "privateNotes": private_notes})
    ref.redmine.audiences.start(fresh=True)
    issue = await ref.read("journals")
    old = _journal_in(issue, journal_id)
    if "notes" in asked:
        asked["notes"] = given_or_edited(notes, edits, old.notes, "notes")
        if not asked["notes"].strip():
            raise InvalidInput("notes is blank, which would delete the note", "Pass the new text")
    if private_notes not in (None, old.private_notes):
        await check_private_note(ref.redmine, issue.project.id)
    if notes is not None:
        ref.redmine.seen.require_unchanged(f"Note {journal_id}", old.notes, "getIssueJournal")
    now = await TicketNote(ref.redmine, ref.id, journal_id).edit(asked, note_values(old))
    return EditedNote(ref.id, journal_id, now.private_notes)


def _journal_in(issue: RawIssue, journal_id: int) -> RawJournal:
    for journal in in_order(issue):
        if journal.id == journal_id:
            return journal
    raise NotFound(f"Issue {issue.id} shows no journal {journal_id}", "Take the id from getIssue")
