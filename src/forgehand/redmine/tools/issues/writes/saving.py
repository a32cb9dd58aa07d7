"""Sends an update of an issue: never over a change that the caller has not seen, and never a secret in public."""

import asyncio
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from forgehand.core import writes
from forgehand.core.errors import Conflict, Failure, Forbidden, InvalidInput, OutcomeUnknown
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.issues.fields import Wanted, explained
from forgehand.redmine.domain.web.pages import issue_form
from forgehand.redmine.records import RawIssue, RawJournal

_READ_AGAIN = "Read it again with getIssue, then decide"


@dataclass(frozen=True)
class Note:
    text: str
    private: bool


@dataclass(frozen=True)
class Guard:
    """What must still be as the caller read it."""

    updated_on: datetime | None
    description: bool
    digest: str | None = None  # of the description that edits were made to
    follows_other_writes: bool = False  # of the same call, which may have moved the lock

    def __bool__(self) -> bool:
        return bool(self.updated_on or self.description)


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
    """The issue afterwards."""
    lock = await _lock_version(redmine, before, guard) if guard else None
    steps: list[tuple[Wanted, Note | None]] = [(wanted, note)]
    if note and note_last:
        steps = [(replace(wanted, lists={}), None), (Wanted({}, lists=wanted.lists), note)]
    if private_first:
        steps.insert(0, (Wanted({"private": True}), None))
    issue = before
    for number, (fields, text) in enumerate(steps):
        try:
            issue = await _put(redmine, issue, fields, text, None if number else lock)
        except Failure as failure:
            if number:
                done = "Stored: private" if private_first and number == 1 else "Stored: all but notes"
                failure.cause = f"{failure.cause.rstrip('.')}. {done}"
                failure.next_step = failure.next_step.replace("Nothing was stored", "Nothing else was stored")
            raise
        if private_first and not issue["is_private"]:
            cause = f"The workflow does not let this user make #{before['id']} private. Nothing was stored"
            raise Forbidden(cause, "Ask a manager of the project")
    if guard and lock is None:
        _report_other_writer(before, issue, len(steps))
    return issue


async def new_note(redmine: Redmine, before: RawIssue, after: RawIssue, note: Note) -> RawJournal:
    """The newest journal in which the caller has just written that text, or an empty one."""
    my_id = (await redmine.me())["id"]
    mine = (j for j in reversed(_new_journals(before, after)) if j.get("user", {}).get("id") == my_id)
    return next((journal for journal in mine if not writes.differences({"notes": note.text}, journal)), RawJournal())


async def _lock_version(redmine: Redmine, before: RawIssue, guard: Guard) -> str | None:
    """Redmine's compare-and-swap, which only the issue's form shows. It is read first, and the issue after it."""
    form = await issue_form(redmine, before, fresh=guard.follows_other_writes)
    now = await redmine.issue(before["id"])
    updated_on = datetime.fromisoformat(now["updated_on"])
    if guard.updated_on not in (None, updated_on):
        cause = f"Issue #{now['id']} was last updated at {now['updated_on']}, not at the updatedOn given"
        raise Conflict(f"{cause}. Nothing was stored", _READ_AGAIN)
    if guard.description:
        redmine.seen.require_unchanged(description_of(now["id"]), now.get("description"), "getIssue", guard.digest)
    if guard.updated_on:  # it counts seconds, so a write within the same one would leave it valid for the next caller
        await asyncio.sleep(min(1 - (datetime.now(UTC) - updated_on).total_seconds(), 1))
    return form.value("lock_version") if form else None


async def _put(redmine: Redmine, before: RawIssue, wanted: Wanted, note: Note | None, lock: str | None) -> RawIssue:
    issue_id = before["id"]
    body = wanted.body() | ({"notes": note.text, "private_notes": note.private} if note else {})
    # To Redmine this very word means "empty it".
    body = {name: "none " if value == "none" else value for name, value in body.items()}
    write = redmine.write("PUT", "issues", issue_id, key="issue", lock_version=lock, **body)

    async def read() -> RawIssue:
        return await redmine.issue(issue_id, "journals", "relations", *["attachments"] * bool(wanted.lists))

    async def equal_note() -> str | None:
        journal = await new_note(redmine, before, await read(), note) if note else {}
        return f"journal {journal['id']} of issue #{issue_id}" if journal else None

    async def new_fields() -> RawIssue | None:
        issue = await read()
        missing = [writes.differences(wanted.asked(), wanted.stored(version)) for version in (before, issue)]
        if wanted.lists and not wanted.asked() and not _new_journals(before, issue):
            return None
        return issue if not missing[1] or len(missing[1]) < len(missing[0]) else None

    try:
        found = await (write.unprovable("getIssue", equal_note) if note else write.step("getIssue", new_fields))
    except InvalidInput as refusal:
        if refusal.cause.endswith("422"):  # with no reason given
            cause = f"Someone changed issue #{issue_id} at the same moment. Nothing was stored"
            raise Conflict(cause, _READ_AGAIN, status=422) from None
        raise explained(refusal) from None
    try:
        return found or await read()
    except Failure as failure:
        cause = f"Redmine accepted the update of #{issue_id}, but it could not be read back: {failure.cause}"
        raise OutcomeUnknown(cause, "It may now be hidden from this user. Do not send it again unchecked") from None


def _report_other_writer(before: RawIssue, after: RawIssue, own_writes: int) -> None:
    changing = [str(journal["id"]) for journal in _new_journals(before, after) if journal.get("details")]
    if len(changing) > own_writes:
        cause = f"Issue #{after['id']} was updated, but someone else changed it at the same moment"
        raise Conflict(cause, f"Journals {', '.join(changing)} keep every old value: read them with getIssue")


def _new_journals(before: RawIssue, after: RawIssue) -> list[RawJournal]:
    old = {journal["id"] for journal in before["journals"]}
    return sorted((journal for journal in after["journals"] if journal["id"] not in old), key=lambda j: j["id"])
