"""Changes to an issue, and notes on it."""

from collections.abc import Collection, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import structs

from forgehand.core import writes
from forgehand.core.edits import Edit, are_made
from forgehand.core.errors import InvalidInput
from forgehand.core.http.seen_texts import digest
from forgehand.core.journal.values import shown
from forgehand.core.operations import Effect, Group, Id, Risk, operation
from forgehand.core.operations.bulk import is_recent, update_each
from forgehand.core.operations.call import Target
from forgehand.core.parallel import both
from forgehand.core.privacy.restoring import given_or_edited
from forgehand.core.times import Moment
from forgehand.core.undoing import Planned
from forgehand.redmine.audience.destinations import Request
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.custom_fields.labels import NO_LABELS, find_labels
from forgehand.redmine.domain.days import instant
from forgehand.redmine.domain.issues.ahead import issue_and_project
from forgehand.redmine.domain.issues.argument import IssueRef
from forgehand.redmine.domain.issues.fields import IssueFields, Named, Wanted, difference, echo, state_of
from forgehand.redmine.domain.issues.losses import AcceptLoss, refuse_unless_accepted
from forgehand.redmine.domain.issues.side_effects import AffectedIssues, SideEffects
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.domain.uploads import AttachedFile, NewFile, Sent, attached, send_files
from forgehand.redmine.records import RawIssue, id_of, related_ids
from forgehand.redmine.tools.issues.writes.change import (
    Change,
    Checked,
    check_rights,
    custom_values,
    spreading,
    with_losses,
)
from forgehand.redmine.tools.issues.writes.kept import Kept
from forgehand.redmine.tools.issues.writes.recording import Saved, foreseen, save_recorded
from forgehand.redmine.tools.issues.writes.saving import Guard, Note, body_of, description_of

DERIVED = frozenset({"priority", "startDate", "dueDate", "doneRatio"})
_RISKS = (Risk.ERASES, Risk.CHANGES_ACCESS)

Clearable = Literal[
    "assignee", "version", "category", "parentId", "startDate", "dueDate", "estimatedHours", "description"
]


@dataclass(frozen=True)
class UpdatedIssue:
    """Everything that changed, whether or not it was requested."""

    id: int
    changed: dict[str, Any]
    cleared: list[str]
    was: dict[str, Any]  # what those fields held, unless they were empty
    no_longer_related: list[int]
    parent_changed: dict[str, str]
    also_changed: list[str]
    journal_id: int | None  # of the note
    private_notes: bool | None
    files: list[AttachedFile]
    updated_on: str
    earlier_journal_id: int | None = None  # an identical earlier note, so that no new one was added


@dataclass(frozen=True)
class IssueUpdate(Group):
    fields: IssueFields
    subject: str | None = None
    edits: Annotated[list[Edit] | None, "To the description"] = None
    project_id: Annotated[str | None, "Moves it"] = None
    notes: str | None = None
    private_notes: bool = False
    clear: list[Clearable] | None = None
    accept_loss: AcceptLoss = False

    @property
    def note(self) -> Note | None:
        if self.notes and self.notes.strip():
            return Note(self.notes, self.private_notes)
        if self.private_notes:
            raise InvalidInput("privateNotes needs notes", "To hide the issue itself, pass private")
        return None


@dataclass(frozen=True)
class UpdatedIssues:
    dry_run: bool | None = None
    updated: list[UpdatedIssue] = field(default_factory=list)
    planned: list[Planned] = field(default_factory=list)


@operation(
    Effect.WRITE,
    listed=True,
    overwrites=True,
    full_access_if=_RISKS,
    words="ticket edit set close reopen assign move reassign",
    includes_if={"files": "attachFileToIssue"},
)
async def update_issue(
    ref: IssueRef,
    update: IssueUpdate,
    files: list[NewFile] | None = None,
    updated_on: Annotated[Moment | None, "As read; refuses if changed since"] = None,
) -> UpdatedIssue:
    """Change an issue's status or other fields, by name, or add a note (a comment). updateIssues does many."""
    lock = ref.redmine.lock("description", ref.id) if update.edits else nullcontext()
    async with lock:
        checked = await _check(ref, update, has_files=bool(files))
        sent = await send_files(ref.redmine, files or [], _request(checked))
        return await _save(update, checked, sent, updated_on)


@operation(
    Effect.WRITE,
    overwrites=True,
    full_access_if=_RISKS,
    words="tickets batch multiple close move reassign",
    includes=("updateIssue",),
)
async def update_issues(
    redmine: Redmine, issue_ids: list[Id], update: IssueUpdate, dry_run: bool = False
) -> UpdatedIssues:
    """Bulk edit: set the status, assignee, version or other fields of up to 200 issues alike, or add a note to each.
    All are checked first. It can be repeated: my equal note of the last day is not added again."""

    plans: dict[int, Checked] = {}
    requests: dict[int, Request] = {}

    async def check(issue_id: int) -> list[int]:
        earlier = set(issue_ids[: issue_ids.index(issue_id)])
        checked = await _check(await IssueRef.provide(redmine, issue_id), update, is_repeatable=True, earlier=earlier)
        requests[issue_id] = _request(checked)
        if dry_run:
            plans[issue_id] = checked
        return _tied(checked.change)

    async def release() -> None:
        await redmine.require_release(*(requests[issue_id] for issue_id in sorted(requests)))

    async def preview(issue_id: int) -> Planned:
        checked = plans[issue_id]
        before, after = foreseen(checked)
        _screen_description(redmine, before, after)
        if checked.note and not await _equal_note(redmine, checked):
            after |= {"notes": checked.note.text, "privateNotes": checked.note.private}
        if losses := [f"#{loss.issue_id} {loss.what}" for loss in checked.losses]:
            after["erases"] = losses
        return Planned.of(f"issue #{issue_id}", before, after)

    async def write(issue_id: int) -> UpdatedIssue:
        async with redmine.lock("description", issue_id):
            checked = await _check(await IssueRef.provide(redmine, issue_id), update, is_repeatable=True)
            if earlier := await _equal_note(redmine, checked):
                return replace(
                    await _save(update, replace(checked, note=None), in_bulk=True), earlier_journal_id=earlier
                )
            return await _save(update, checked, in_bulk=True)

    if dry_run:
        planned = await update_each(redmine.call, issue_ids, check, preview, _goes_alone, release)
        return UpdatedIssues(True, planned=planned.updated)
    written = await update_each(redmine.call, issue_ids, check, write, _goes_alone, release)
    return UpdatedIssues(updated=written.updated)


def _tied(change: Change) -> list[int]:
    """The issue and its new parent, unless its update can neither affect another issue nor depend on one."""
    issue = change.issue
    if parent_id := change.standard.get("parentId"):
        return [issue.id, parent_id]
    if issue.parent or issue.children or issue.relations:
        return [issue.id]
    return []


def _goes_alone(target: Target) -> bool:
    """A Redmine on SQLite fails a write that meets another. So only the reads around the writes overlap."""
    return True


def _screen_description(redmine: Redmine, before: dict[str, Any], after: dict[str, Any]) -> None:
    """A preview shows two long texts from where they differ, which may be inside what a read withholds."""
    reading = redmine.call.reading
    markup = redmine.call.markup_on(redmine.http.instance.backend)
    old, new = before.get("description"), after.get("description")
    if old and (whose := reading.outsiders_texts.get(old)):
        before["description"] = str(reading.screened(old, whose, markup))
        if new and reading.hides_outsiders:
            after["description"] = f"({len(new)} characters)"
        elif new:
            after["description"] = str(reading.screened(new, whose, markup))


def _request(checked: Checked) -> Request:
    """The whole update, though it may be sent in steps."""
    return Request("PUT", ("issues", checked.change.issue.id), {"issue": body_of(checked.wanted, checked.note)})


async def _equal_note(redmine: Redmine, checked: Checked) -> int | None:
    """The id of a recent journal in which the caller has written that note already."""
    note = checked.note
    if note is None:
        return None
    me = await redmine.me()
    for journal in checked.change.issue.journals:
        is_equal = note.has_text_of(journal) and journal.private_notes == note.private
        if is_equal and id_of(journal.user) == me.id and is_recent(journal.created_on):
            return journal.id
    return None


async def _check(
    ref: IssueRef,
    update: IssueUpdate,
    *,
    has_files: bool = False,
    is_repeatable: bool = False,
    earlier: Collection[int] = (),
) -> Checked:
    redmine = ref.redmine
    custom_fields = update.fields.custom_fields
    note = update.note
    reading = issue_and_project(ref, "allowed_statuses", "journals", "relations", "children")
    (before, home), _ = await both(reading, update.fields.read_site_lists(redmine))
    project = await Project.provide(redmine, update.project_id) if update.project_id else home
    standard = await _standard_fields(update, before, project, has_files=has_files, is_repeatable=is_repeatable)
    if project.id != home.id:
        standard["project"] = Named(project.id, project.name)
    change = Change(before, home, project, standard, earlier)
    await check_rights(change, has_custom=bool(custom_fields), note=note)
    wanted = Wanted(standard, await custom_values(change, custom_fields))
    affected = await AffectedIssues.trace(redmine, await spreading(change), before)
    checked = await with_losses(Checked(change, wanted, affected, note))
    refuse_unless_accepted(redmine, checked.losses, accepted=update.accept_loss)
    if is_repeatable and "description" in change.new and not update.edits:
        redmine.seen.require_unchanged(description_of(ref.id), before.description, "getIssue")
    return checked


async def _standard_fields(
    update: IssueUpdate, before: RawIssue, project: Project, *, has_files: bool, is_repeatable: bool
) -> dict[str, Any]:
    """Those that the update sets or clears. Refuses an update that asks for nothing at all."""
    fields = update.fields
    given = {"subject": update.subject and update.subject.strip(), **await fields.resolved(project)}
    if is_repeatable and are_made(update.edits, before.description):
        given["description"] = before.description
    else:
        given["description"] = given_or_edited(fields.description, update.edits, before.description, "description")
    others: dict[str, Any] = {
        "customFields": fields.custom_fields or None,
        "notes": update.note,
        "projectId": update.project_id,
    }
    if has_files:
        others["files"] = True
    asked = writes.changes(given | others, update.clear)
    return {name: value for name, value in asked.items() if name not in others}


async def _save(
    update: IssueUpdate,
    checked: Checked,
    sent: Sequence[Sent] = (),
    updated_on: datetime | None = None,
    *,
    in_bulk: bool = False,
) -> UpdatedIssue:
    redmine = checked.change.project.redmine
    before = checked.change.issue
    note = checked.note
    saved = await _send(update, checked, sent, updated_on, in_bulk=in_bulk)
    after, journal, effects = saved.issue, saved.note, saved.effects
    labels = NO_LABELS
    if update.fields.custom_fields:
        labels = await find_labels(redmine, "issue", [structs.replace(after, journals=[])])

    asked = checked.wanted.asked()
    stored = checked.wanted.stored(after)
    if note:
        asked |= {"notes": note.text, "privateNotes": note.private or None}
        stored |= {"notes": journal and journal.notes, "privateNotes": journal and journal.private_notes}
    changed, cleared = difference(state_of(before), after, labels)
    unrelated = sorted(related_ids(before) - related_ids(after))
    unasked = [name for name in (*changed, *cleared) if name not in asked]
    done = _accepted(before.id, unasked, unrelated, effects)
    why = None
    if before.children and DERIVED.intersection(writes.differences(asked, stored)):
        why = "Redmine derives a parent's priority, dates and progress: change its subtasks"
    writes.confirm(done, asked, stored, why)
    is_private_note = journal is not None and journal.private_notes
    return UpdatedIssue(
        id=before.id,
        changed=changed,
        cleared=cleared,
        was=_former(redmine, before, [*changed, *cleared]),
        no_longer_related=unrelated,
        parent_changed=effects.parent_changed,
        also_changed=effects.also_changed,
        journal_id=journal.id if journal else None,
        private_notes=is_private_note or None,
        files=attached(done, sent, after),
        updated_on=instant(after.updated_on),
    )


def _former(redmine: Redmine, before: RawIssue, names: list[str]) -> dict[str, Any]:
    held = Kept.of(redmine, before).held(before)
    return {name: shown(echo(held[name])) for name in names if held.get(name) is not None}


async def _send(
    update: IssueUpdate, checked: Checked, sent: Sequence[Sent], updated_on: datetime | None, *, in_bulk: bool
) -> Saved:
    change = checked.change
    redmine = change.project.redmine
    before = change.issue
    description = description_of(before.id)
    edited_text = before.description if update.edits else None
    guards_description = "description" in change.new and (bool(update.edits) or redmine.seen.was_shown(description))
    edited_digest = digest(edited_text) if update.edits else None
    guard = Guard(updated_on, guards_description, edited_digest, follows_other_writes=in_bulk)
    saved = await save_recorded(checked, guard, sent)
    if "description" in change.standard:
        redmine.seen.advance(description, edited_text, saved.issue.description)
    return saved


def _accepted(issue_id: int, unasked: list[str], unrelated: list[int], effects: SideEffects) -> str:
    """Describes what the update did, in words that stay true if part of it was dropped."""
    also = [*unasked]
    also += [f"the relation to #{other_id}" for other_id in unrelated]
    also += [f"its parent's {name}" for name in effects.parent_changed]
    also += effects.also_changed
    done = f"Redmine accepted the update of #{issue_id}"
    if also:
        done += f" (which also changed {', '.join(also)})"
    return done
