"""An issue's history: notes, and changes to its fields."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal, Self

from forgehand.core import writes
from forgehand.core.arguments import Id, Offset
from forgehand.core.errors import InvalidInput, NotFound
from forgehand.core.operation import Effect, operation
from forgehand.core.paging import OffsetPaging
from forgehand.core.read_texts import ReadTexts
from forgehand.core.replies import Next, Page, Text
from forgehand.redmine import stored
from forgehand.redmine.changes import Wording
from forgehand.redmine.client import Json, Redmine, name_of
from forgehand.redmine.issue_checks import check_private_note

AREA = "issues"

LONGEST_LISTED_DIFF = 600


@dataclass(frozen=True)
class Journal:
    id: int
    author: str | None
    created_on: datetime
    changes: list[str]
    private_notes: bool | None
    edited_by: str | None  # Redmine 5.0 does not record it
    notes: Text
    diff: Text

    @classmethod
    def of(cls, raw: Json, wording: Wording, rest: Next) -> Self:
        details = raw.get("details", [])
        return cls(
            id=raw["id"],
            author=name_of(raw.get("user")),
            created_on=datetime.fromisoformat(raw["created_on"]),
            changes=[wording.change(detail) for detail in details],
            private_notes=raw.get("private_notes") or None,
            edited_by=name_of(raw.get("updated_by")),
            notes=Text.window(raw.get("notes"), rest.but(part="notes")),
            diff=Text.window(wording.diff(details), rest.but(part="diff")),
        )

    def with_short_diff(self) -> Self:
        return dataclasses.replace(self, diff=self.diff.cut_to(LONGEST_LISTED_DIFF))


@dataclass(frozen=True)
class EditedNote:
    issue_id: int
    journal_id: int
    private_notes: bool


def in_order(issue: Json) -> list[Json]:
    # Redmine's own order follows the user's display preference.
    return sorted(issue.get("journals", []), key=lambda journal: journal["id"])


async def journals_of(redmine: Redmine, issue: Json, chosen: Sequence[Json]) -> list[Journal]:
    wording = await Wording.load(redmine, issue, chosen)
    rest, read = redmine.next("getIssueJournal", issueId=issue["id"]), await ReadTexts.of(redmine.http)
    for raw in (raw for raw in chosen if raw.get("notes")):
        read.note(f"Note {raw['id']}", raw["notes"])
    return [Journal.of(raw, wording, rest.but(journalId=raw["id"])) for raw in chosen]


@operation(Effect.READ, confined=True)
async def list_issue_journals(redmine: Redmine, issue_id: Id, paging: OffsetPaging) -> Page[Journal]:
    """List an issue's notes and changes, oldest first."""
    issue = await redmine.issue(issue_id, "journals")
    page = paging.filling().slice(in_order(issue))
    journals = await journals_of(redmine, issue, page.items)
    return paging.wrap([journal.with_short_diff() for journal in journals], page.total)


@operation(Effect.READ, confined=True)
async def get_issue_journal(
    redmine: Redmine,
    issue_id: Id,
    journal_id: Id,
    part: Literal["notes", "diff"] | None = None,
    offset: Annotated[Offset, "The character of `part` to start from."] = 0,
) -> Journal:
    """Read one entry of an issue's history, with its whole note and diff."""
    if offset and not part:
        raise InvalidInput("offset needs part", "Pass part: notes or diff")
    issue = await redmine.issue(issue_id, "journals")
    (journal,) = await journals_of(redmine, issue, [_journal_in(issue, journal_id)])
    if part is None:
        return journal
    rest = redmine.call.again()
    notes = Text.window(journal.notes.content if part == "notes" else None, rest, offset)
    diff = Text.window(journal.diff.content if part == "diff" else None, rest, offset)
    return dataclasses.replace(journal, notes=notes, diff=diff)


@operation(Effect.DESTRUCTIVE, overwrites=True, confined=True)
async def update_issue_note(
    redmine: Redmine, issue_id: Id, journal_id: Id, notes: str | None = None, private_notes: bool | None = None
) -> EditedNote:
    """Edit a note (comment) on an issue: replace its text, or make it private or public. The old text is not kept."""
    asked = writes.changes({"notes": notes, "privateNotes": private_notes})
    if notes is not None and not notes.strip():
        raise InvalidInput("notes is blank, which would delete the note", "Pass the new text")

    async def read() -> Json:
        return _journal_in(await redmine.issue(issue_id, "journals"), journal_id)

    issue = await redmine.issue(issue_id, "journals")
    if private_notes not in (None, _journal_in(issue, journal_id)["private_notes"]):
        await check_private_note(redmine, issue["project"]["id"])
    texts = await ReadTexts.of(redmine.http)
    if notes is not None:
        texts.require_unchanged(f"Note {journal_id}", _journal_in(issue, journal_id).get("notes"), "getIssueJournal")
    sending = redmine.write("PUT", "journals", journal_id, key="journal", notes=notes, private_notes=private_notes)
    now = await stored.save(sending, read, asked, f"Note {journal_id} was saved", "getIssueJournal", fields=dict)
    if notes is not None:
        texts.note(f"Note {journal_id}", now["notes"])
    return EditedNote(issue_id, journal_id, now["private_notes"])


def _journal_in(issue: Json, journal_id: int) -> Json:
    for journal in in_order(issue):
        if journal["id"] == journal_id:
            return journal
    raise NotFound(f"Issue {issue['id']} shows no journal {journal_id}", "Take the id from getIssue")
