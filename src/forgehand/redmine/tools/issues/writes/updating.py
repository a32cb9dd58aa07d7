"""Changes to an issue, and notes on it."""

from collections.abc import Collection, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated, Any, Literal

from forgehand.core import writes
from forgehand.core.edits import Edit, are_made, given_or_edited
from forgehand.core.errors import InvalidInput
from forgehand.core.http.seen_texts import digest
from forgehand.core.operations import Effect, Group, Id, operation
from forgehand.core.operations.bulk import Updated, is_recent, update_each
from forgehand.core.parallel import both
from forgehand.core.times import Moment
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.custom_fields.labels import add_labels
from forgehand.redmine.domain.issues.argument import IssueRef
from forgehand.redmine.domain.issues.fields import IssueFields, Named, Wanted, difference, state_of
from forgehand.redmine.domain.issues.losses import AcceptLoss, losses_of, moved_along, refuse_unless_accepted, subtree
from forgehand.redmine.domain.issues.side_effects import AffectedIssues
from forgehand.redmine.domain.lookups import rights
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.domain.uploads import AttachedFile, NewFile, Sent, attached, send_files
from forgehand.redmine.records import related_ids
from forgehand.redmine.tools.issues.writes import sequence
from forgehand.redmine.tools.issues.writes.change import Change, check_rights, custom_values, spreading, surely_may_hide
from forgehand.redmine.tools.issues.writes.saving import Guard, Note, description_of, new_note, save

DERIVED = frozenset({"priority", "startDate", "dueDate", "doneRatio"})

Clearable = Literal[
    "assignee", "version", "category", "parentId", "startDate", "dueDate", "estimatedHours", "description"
]


@dataclass(frozen=True)
class UpdatedIssue:
    """All that changed, asked for or not."""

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
    earlier_journal_id: int | None = None  # of an equal note, for which none was added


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


@operation(Effect.WRITE, listed=True, overwrites=True)
async def update_issue(
    ref: IssueRef,
    update: IssueUpdate,
    files: list[NewFile] | None = None,
    updated_on: Annotated[Moment | None, "As read; refuses if changed since"] = None,
) -> UpdatedIssue:
    """Change an issue's status or other fields, by name, or add a note (a comment). updateIssues does many."""
    async with ref.redmine.lock("description", ref.id) if update.edits else nullcontext():
        checked = await _check(ref, update, has_files=bool(files))
        return await _save(update, checked, await send_files(ref.redmine, files or []), updated_on)


@operation(Effect.WRITE, overwrites=True)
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
    if not (note := checked.note):
        return None
    asked, my_id = {"notes": note.text, "private_notes": note.private}, (await redmine.me())["id"]
    mine = (raw for raw in checked.change.issue["journals"] if raw.get("user", {}).get("id") == my_id)
    return next(
        (raw["id"] for raw in mine if is_recent(raw["created_on"]) and not writes.differences(asked, raw)), None
    )


async def _check(
    ref: IssueRef,
    update: IssueUpdate,
    *,
    has_files: bool = False,
    is_repeatable: bool = False,
    earlier: Collection[int] = (),
) -> _Checked:
    redmine, fields, note = ref.redmine, update.fields, update.note
    before = await ref.read("allowed_statuses", "journals", "relations", "children")
    # The roles are for `check_rights`, which then waits for no request.
    home, _ = await both(Project.of(redmine, before), rights.roles_in(redmine, before["project"]["id"]))
    project = await Project.provide(redmine, update.project_id) if update.project_id else home
    given = {"subject": update.subject and update.subject.strip(), **await fields.resolved(project)}
    old = before.get("description") or ""
    is_edited = is_repeatable and are_made(update.edits, old)
    given["description"] = old if is_edited else given_or_edited(fields.description, update.edits, old, "description")
    others: dict[str, Any] = {
        "customFields": fields.custom_fields or None,
        "notes": note,
        "projectId": update.project_id,
    }
    others |= {"files": True} if has_files else {}
    standard = {
        name: value for name, value in writes.changes(given | others, update.clear).items() if name not in others
    }
    if project.id != home.id:
        standard["project"] = Named(project.id, project.name)
    change = Change(before, home, project, standard, earlier)
    await check_rights(change, has_custom=bool(fields.custom_fields), note=note)
    wanted = Wanted(standard, await custom_values(change, fields.custom_fields))
    affected = await AffectedIssues.trace(redmine, await spreading(change), before)
    if change.new.keys() & {"project", "tracker", "parentId"}:
        below = await subtree(redmine, before)
        named = wanted.asked()
        if earlier and "project" in change.new and await sequence.moves_with_parent(redmine, before, earlier):
            named.setdefault("parentId", before["parent"]["id"])
        losses = await losses_of(project, before, below, change.tracker_id, named)
        refuse_unless_accepted(redmine, losses, accepted=update.accept_loss)
        affected.before.update((raw["id"], raw) for raw in moved_along(before, below) if "project" in change.new)
    if is_repeatable and "description" in change.new and not update.edits:
        redmine.seen.require_unchanged(description_of(ref.id), old, "getIssue")
    return _Checked(change, wanted, affected, note, in_bulk=is_repeatable)


async def _save(
    update: IssueUpdate, checked: _Checked, sent: Sequence[Sent] = (), updated_on: datetime | None = None
) -> UpdatedIssue:
    change, wanted, affected, note = checked.change, checked.wanted, checked.affected, checked.note
    redmine, fields, before, standard = change.project.redmine, update.fields, change.issue, change.standard
    issue_id, old = before["id"], before.get("description") or ""
    is_guarded = "description" in change.new and (
        bool(update.edits) or redmine.seen.was_shown(description_of(issue_id))
    )
    guard = Guard(updated_on, is_guarded, digest(old) if update.edits else None, follows_other_writes=checked.in_bulk)
    wanted = replace(wanted, lists={"uploads": [file.entry for file in sent]} if sent else {})

    is_private = standard.get("private", before.get("is_private"))
    private_first = bool(change.new.get("private")) and not await surely_may_hide(change)
    note_last = bool(is_private and "status" in change.new and affected.before)
    after = await save(redmine, before, wanted, note, guard, private_first=private_first, note_last=note_last)
    if "description" in standard:
        redmine.seen.advance(description_of(issue_id), old if update.edits else None, after.get("description") or "")
    await add_labels(redmine, "issue", [after | {"journals": []}] if fields.custom_fields else [])
    effects = await affected.side_effects(fields.parent_id or before.get("parent", {}).get("id"))
    asked, stored = wanted.asked(), wanted.stored(after)
    journal = await new_note(redmine, before, after, note) if note else {}
    if note:
        asked |= {"notes": note.text, "privateNotes": note.private or None}
        stored |= {"notes": journal.get("notes"), "privateNotes": journal.get("private_notes")}
    changed, cleared = difference(state_of(before), after)
    unrelated = sorted(related_ids(before) - related_ids(after))
    also = [name for name in (*changed, *cleared) if name not in asked] + [f"the relation to #{n}" for n in unrelated]
    also += [f"its parent's {name}" for name in effects.parent_changed] + effects.also_changed
    side_effects = f" (which also changed {', '.join(also)})" if also else ""
    is_derived = before.get("children") and DERIVED.intersection(writes.differences(asked, stored))
    why = "Redmine derives a parent's priority, dates and progress: change its subtasks" if is_derived else None
    done = f"Redmine accepted the update of #{issue_id}{side_effects}"
    writes.confirm(done, asked, stored, why)
    return UpdatedIssue(
        id=issue_id,
        changed=changed,
        cleared=cleared,
        no_longer_related=unrelated,
        **vars(effects),
        journal_id=journal.get("id"),
        private_notes=journal.get("private_notes") or None,
        files=attached(done, sent, after),
        updated_on=after["updated_on"],
    )
