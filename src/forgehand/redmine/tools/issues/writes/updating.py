"""Changes to an issue, and notes on it."""

from collections.abc import Collection, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import structs

from forgehand.core import writes
from forgehand.core.edits import Edit, are_made, given_or_edited
from forgehand.core.errors import InvalidInput
from forgehand.core.http.seen_texts import digest
from forgehand.core.operations import Effect, Group, Id, Risk, operation
from forgehand.core.operations.bulk import Updated, is_recent, update_each
from forgehand.core.parallel import both
from forgehand.core.times import Moment
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.custom_fields.labels import NO_LABELS, find_labels
from forgehand.redmine.domain.days import instant
from forgehand.redmine.domain.issues.argument import IssueRef
from forgehand.redmine.domain.issues.fields import IssueFields, Named, Wanted, difference, state_of
from forgehand.redmine.domain.issues.losses import AcceptLoss, losses_of, moved_along, refuse_unless_accepted, subtree
from forgehand.redmine.domain.issues.side_effects import AffectedIssues, SideEffects
from forgehand.redmine.domain.lookups import rights
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.domain.uploads import AttachedFile, NewFile, Sent, attached, send_files
from forgehand.redmine.records import RawIssue, id_of, related_ids
from forgehand.redmine.tools.issues.writes import sequence
from forgehand.redmine.tools.issues.writes.change import Change, check_rights, custom_values, spreading, surely_may_hide
from forgehand.redmine.tools.issues.writes.saving import Guard, Note, description_of, new_note, save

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
class _Checked:
    change: Change
    wanted: Wanted
    affected: AffectedIssues
    note: Note | None
    in_bulk: bool


@operation(
    Effect.WRITE,
    listed=True,
    overwrites=True,
    full_access_if=_RISKS,
    words="ticket edit set close reopen assign move reassign",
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
        return await _save(update, checked, await send_files(ref.redmine, files or []), updated_on)


@operation(Effect.WRITE, overwrites=True, full_access_if=_RISKS, words="tickets batch multiple close move reassign")
async def update_issues(redmine: Redmine, issue_ids: list[Id], update: IssueUpdate) -> Updated[UpdatedIssue]:
    """Bulk edit: set the status, assignee, version or other fields of up to 200 issues alike, or add a note to each.
    All are checked first. It can be repeated: my equal note of the last day is not added again."""

    async def check(issue_id: int) -> _Checked:
        earlier = set(issue_ids[: issue_ids.index(issue_id)])
        return await _check(await IssueRef.provide(redmine, issue_id), update, is_repeatable=True, earlier=earlier)

    async def write(issue_id: int) -> UpdatedIssue:
        async with redmine.lock("description", issue_id):
            checked = await _check(await IssueRef.provide(redmine, issue_id), update, is_repeatable=True)
            if earlier := await _equal_note(redmine, checked):
                return replace(await _save(update, replace(checked, note=None)), earlier_journal_id=earlier)
            return await _save(update, checked)

    return await update_each(redmine.call, issue_ids, check, write)


async def _equal_note(redmine: Redmine, checked: _Checked) -> int | None:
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
) -> _Checked:
    redmine = ref.redmine
    custom_fields = update.fields.custom_fields
    note = update.note
    before = await ref.read("allowed_statuses", "journals", "relations", "children")
    # The roles are prefetched, so that `check_rights` need not wait for a request.
    home, _ = await both(Project.of(redmine, before), rights.roles_in(redmine, before.project.id))
    project = await Project.provide(redmine, update.project_id) if update.project_id else home
    standard = await _standard_fields(update, before, project, has_files=has_files, is_repeatable=is_repeatable)
    if project.id != home.id:
        standard["project"] = Named(project.id, project.name)
    change = Change(before, home, project, standard, earlier)
    await check_rights(change, has_custom=bool(custom_fields), note=note)
    wanted = Wanted(standard, await custom_values(change, custom_fields))
    affected = await AffectedIssues.trace(redmine, await spreading(change), before)
    if change.new.keys() & {"project", "tracker", "parentId"}:
        affected = await _check_losses(change, wanted, affected, accepted=update.accept_loss)
    if is_repeatable and "description" in change.new and not update.edits:
        redmine.seen.require_unchanged(description_of(ref.id), before.description, "getIssue")
    return _Checked(change, wanted, affected, note, in_bulk=is_repeatable)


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


async def _check_losses(change: Change, wanted: Wanted, affected: AffectedIssues, *, accepted: bool) -> AffectedIssues:
    """Refuses what would be erased, unless that is accepted. Returns `affected` with the subtasks that move along."""
    redmine = change.project.redmine
    issue = change.issue
    is_moving = "project" in change.new
    below = await subtree(redmine, issue)
    named = wanted.asked()
    if is_moving and change.earlier and await sequence.moves_with_parent(redmine, issue, change.earlier):
        named.setdefault("parentId", id_of(issue.parent))
    losses, labels = await losses_of(change.project, issue, below, change.tracker_id, named)
    refuse_unless_accepted(redmine, losses, accepted=accepted)
    if not is_moving:
        return affected
    moving = {raw.id: raw for raw in moved_along(issue, below)}
    return replace(affected, before=affected.before | moving, labels=labels)


async def _save(
    update: IssueUpdate, checked: _Checked, sent: Sequence[Sent] = (), updated_on: datetime | None = None
) -> UpdatedIssue:
    redmine = checked.change.project.redmine
    before = checked.change.issue
    note = checked.note
    after = await _send(update, checked, sent, updated_on)
    labels = NO_LABELS
    if update.fields.custom_fields:
        labels = await find_labels(redmine, "issue", [structs.replace(after, journals=[])])
    effects = await checked.affected.side_effects(update.fields.parent_id or id_of(before.parent))

    asked = checked.wanted.asked()
    stored = checked.wanted.stored(after)
    journal = None
    if note:
        journal = await new_note(redmine, before, after, note)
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
        no_longer_related=unrelated,
        parent_changed=effects.parent_changed,
        also_changed=effects.also_changed,
        journal_id=journal.id if journal else None,
        private_notes=is_private_note or None,
        files=attached(done, sent, after),
        updated_on=instant(after.updated_on),
    )


async def _send(update: IssueUpdate, checked: _Checked, sent: Sequence[Sent], updated_on: datetime | None) -> RawIssue:
    """Returns the updated issue."""
    change = checked.change
    redmine = change.project.redmine
    before = change.issue
    description = description_of(before.id)
    edited_text = before.description if update.edits else None
    guards_description = "description" in change.new and (bool(update.edits) or redmine.seen.was_shown(description))
    edited_digest = digest(edited_text) if update.edits else None
    guard = Guard(updated_on, guards_description, edited_digest, follows_other_writes=checked.in_bulk)
    wanted = checked.wanted
    if sent:
        wanted = replace(wanted, lists={"uploads": [file.entry for file in sent]})

    is_private = change.standard.get("private", before.is_private)
    private_first = bool(change.new.get("private")) and not await surely_may_hide(change)
    note_last = bool(is_private and "status" in change.new and checked.affected.before)
    after = await save(redmine, before, wanted, checked.note, guard, private_first=private_first, note_last=note_last)
    if "description" in change.standard:
        redmine.seen.advance(description, edited_text, after.description)
    return after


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
