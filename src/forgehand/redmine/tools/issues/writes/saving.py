"""Sends an issue's update without overwriting a change that the caller has not seen, or exposing private content."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from forgehand.core import writes
from forgehand.core.errors import Conflict, Failure, Forbidden, InvalidInput, OutcomeUnknown
from forgehand.core.http.responses import Response
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import web
from forgehand.redmine.domain.days import instant
from forgehand.redmine.domain.issues.fields import Wanted, explained, state_of
from forgehand.redmine.records import RawIssue, RawJournal, id_of

_READ_AGAIN = "Read it again with getIssue, then decide"


@dataclass(frozen=True)
class Note:
    text: str
    private: bool

    def has_text_of(self, journal: RawJournal) -> bool:
        return not writes.differences({"notes": self.text}, {"notes": journal.notes})


@dataclass(frozen=True)
class Guard:
    """What must be unchanged since the caller read it."""

    updated_on: datetime | None
    description: bool
    digest: str | None = None  # of the description that the edits were applied to
    follows_other_writes: bool = False  # earlier writes in the same call may have changed the lock version
    state: Mapping[str, Any] | None = None  # every field

    def __bool__(self) -> bool:
        return bool(self.updated_on or self.description or self.state)


def description_of(issue_id: int) -> str:
    return f"The description of #{issue_id}"


async def save(
    redmine: Redmine,
    before: RawIssue,
    wanted: Wanted,
    note: Note | None,
    guard: Guard,
    *,
    private_first: bool,
    note_last: bool,
) -> RawIssue:
    """Returns the updated issue."""
    lock: str | web.Unknown = web.UNKNOWN
    if guard:
        lock = await _lock_version(redmine, before, guard)
    steps: list[tuple[Wanted, Note | None]] = [(wanted, note)]
    if note and note_last:
        steps = [(replace(wanted, lists={}), None), (Wanted({}, lists=wanted.lists), note)]
    if private_first:
        steps.insert(0, (Wanted({"private": True}), None))
    issue = before
    for number, (fields, text) in enumerate(steps):
        sent_lock = lock if lock and number == 0 else None
        try:
            issue = await _put(redmine, issue, fields, text, sent_lock, with_statuses="status" in wanted.standard)
        except Failure as failure:
            if number:
                done = "Stored: private" if private_first and number == 1 else "Stored: all but notes"
                failure.cause = f"{failure.cause.rstrip('.')}. {done}"
                failure.next_step = failure.next_step.replace("Nothing was stored", "Nothing else was stored")
            raise
        if private_first and not issue.is_private:
            cause = f"The workflow does not let this user make #{before.id} private. Nothing was stored"
            raise Forbidden(cause, "Ask a manager of the project")
    if guard and lock is web.UNKNOWN:
        _report_other_writer(before, issue, len(steps))
    return issue


async def new_note(redmine: Redmine, before: RawIssue, after: RawIssue, note: Note) -> RawJournal | None:
    """The newest journal in which the caller has just written that text."""
    me = await redmine.me()
    for journal in reversed(new_journals(before, after)):
        if id_of(journal.user) == me.id and note.has_text_of(journal):
            return journal
    return None


async def _lock_version(redmine: Redmine, before: RawIssue, guard: Guard) -> str | web.Unknown:
    """The value for Redmine's compare-and-swap. It is read before the issue against which the guard is checked."""
    lock = await web.lock_version(redmine, before, fresh=guard.follows_other_writes)
    now = await redmine.issue(before.id)
    if guard.updated_on not in (None, now.updated_on):
        cause = f"Issue #{now.id} was last updated at {instant(now.updated_on)}, not at the updatedOn given"
        raise Conflict(f"{cause}. Nothing was stored", _READ_AGAIN)
    if guard.state not in (None, state_of(now)):
        raise Conflict(f"Someone changed issue #{now.id} at the same moment. Nothing was stored", _READ_AGAIN)
    if guard.description:
        redmine.seen.require_unchanged(description_of(now.id), now.description, "getIssue", guard.digest)
    # The timestamp counts whole seconds, so a write in the same second would leave it valid for the next caller.
    if guard.updated_on:
        await asyncio.sleep(min(1 - (datetime.now(UTC) - now.updated_on).total_seconds(), 1))
    return lock


async def _put(
    redmine: Redmine, before: RawIssue, wanted: Wanted, note: Note | None, lock: str | None, *, with_statuses: bool
) -> RawIssue:
    """Returns the updated issue, which the caller compares with what was asked."""
    issue_id = before.id
    write = redmine.write("PUT", "issues", issue_id, key="issue", lock_version=lock, **body_of(wanted, note))
    included = ["journals", "relations"]
    if wanted.lists:
        included.append("attachments")
    if with_statuses:  # they tell whether there is a way back
        included.append("allowed_statuses")

    async def read_back(response: Response) -> RawIssue:
        try:
            return await redmine.issue(issue_id, *included)
        except Failure as failure:
            cause = f"Redmine accepted the update of #{issue_id}, but it could not be read back: {failure.cause}"
            next_step = "It may now be hidden from this user. Do not send it again unchecked"
            raise OutcomeUnknown(cause, next_step) from None

    async def equal_note(sent: Note) -> str | None:
        journal = await new_note(redmine, before, await redmine.issue(issue_id, *included), sent)
        return f"journal {journal.id} of issue #{issue_id}" if journal else None

    async def if_updated() -> RawIssue | None:
        issue = await redmine.issue(issue_id, *included)
        return issue if _shows_update(wanted, before, issue) else None

    async def if_lost(lost: Failure) -> RawIssue:
        if note:
            raise await writes.possible_duplicate(lost, lambda: equal_note(note), "getIssue")
        return await writes.found_after_loss(lost, if_updated, "getIssue")

    try:
        return await write.checked_by(read_back, if_lost)
    except InvalidInput as refusal:
        if refusal.cause.endswith("422"):  # Redmine gave no reason
            cause = f"Someone changed issue #{issue_id} at the same moment. Nothing was stored"
            raise Conflict(cause, _READ_AGAIN, status=422) from None
        raise explained(refusal) from None


def body_of(wanted: Wanted, note: Note | None) -> writes.Fields:
    body = wanted.body()
    if note:
        body |= {"notes": note.text, "private_notes": note.private}
    for name, value in body.items():
        if value == "none":  # Redmine treats this exact word as "clear the field"
            body[name] = "none "
    return body


def _shows_update(wanted: Wanted, before: RawIssue, after: RawIssue) -> bool:
    """Whether the update was stored. Redmine may drop some fields, so one newly matching field is enough."""
    asked = wanted.asked()
    if wanted.lists and not asked:
        return bool(new_journals(before, after))
    missing_before = writes.differences(asked, wanted.stored(before))
    missing_after = writes.differences(asked, wanted.stored(after))
    return not missing_after or len(missing_after) < len(missing_before)


def _report_other_writer(before: RawIssue, after: RawIssue, own_writes: int) -> None:
    changing = [str(journal.id) for journal in new_journals(before, after) if journal.details]
    if len(changing) > own_writes:
        cause = f"Issue #{after.id} was updated, but someone else changed it at the same moment"
        raise Conflict(cause, f"Journals {', '.join(changing)} keep every old value: read them with getIssue")


def new_journals(before: RawIssue, after: RawIssue) -> list[RawJournal]:
    old = {journal.id for journal in before.journals}
    new = [journal for journal in after.journals if journal.id not in old]
    return sorted(new, key=lambda journal: journal.id)
