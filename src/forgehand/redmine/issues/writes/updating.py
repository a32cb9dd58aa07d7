"""Changes to an issue, and notes on it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from forgehand.core import writes
from forgehand.core.errors import InvalidInput, looking_up
from forgehand.core.operations import Effect, operation
from forgehand.core.times import Moment
from forgehand.redmine import lookups
from forgehand.redmine.custom_fields.known import fields_of_tracker
from forgehand.redmine.custom_fields.labels import add_labels
from forgehand.redmine.custom_fields.values import CustomValues, resolve_values, typed_fields
from forgehand.redmine.issues.argument import IssueRef
from forgehand.redmine.issues.fields import IssueFields, Named, Wanted, difference, state_of
from forgehand.redmine.issues.writes import checks
from forgehand.redmine.issues.writes.losses import AcceptLoss, losses_of, moved_along, refuse_unless_accepted, subtree
from forgehand.redmine.issues.writes.saving import Guard, Note, description_of, new_note, own_form, save
from forgehand.redmine.issues.writes.side_effects import NEW_SUBTASK, AffectedIssues, Spread, Step, parent_step
from forgehand.redmine.projects.argument import Project
from forgehand.redmine.records import RawCustomValue, RawIssue, related_ids
from forgehand.redmine.web_pages import blank_form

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
    updated_on: str


@dataclass(frozen=True)
class Change:
    """One update, before it is sent."""

    issue: RawIssue
    home: Project
    project: Project  # where it is to be
    standard: Mapping[str, Any]

    @property
    def new(self) -> dict[str, Any]:
        """Without what the issue has already."""
        return {name: self.standard[name] for name in writes.differences(self.standard, state_of(self.issue))}

    @property
    def tracker_id(self) -> int:
        if "tracker" in self.standard:
            return int(self.standard["tracker"].id)
        offered, own = [raw["id"] for raw in self.project.raw["trackers"]], self.issue["tracker"]["id"]
        return int(offered[0] if offered and own not in offered and self.project.id != self.home.id else own)

    @property
    def keeps_workflow(self) -> bool:
        return not self.new.keys() & {"project", "tracker"}

    @property
    def keeps_rules(self) -> bool:
        """Which fields are read-only goes by the status that the issue moves to."""
        return self.keeps_workflow and "status" not in self.new


@operation(Effect.WRITE, listed=True, overwrites=True)
async def update_issue(
    ref: IssueRef,
    fields: IssueFields,
    subject: str | None = None,
    project_id: Annotated[str | None, "Moves it"] = None,
    notes: str | None = None,
    private_notes: bool = False,
    clear: list[Clearable] | None = None,
    updated_on: Annotated[Moment | None, "As read; refuses if changed since"] = None,
    accept_loss: AcceptLoss = False,
) -> UpdatedIssue:
    """Change an issue's status or other fields, by name, or add a note (comment). Verifies what was stored."""
    redmine = ref.redmine
    note = Note(notes, private_notes) if notes and notes.strip() else None
    if private_notes and not note:
        raise InvalidInput("privateNotes needs notes", "To hide the issue itself, pass private")
    before = await ref.read("allowed_statuses", "journals", "relations", "children")
    home = await Project.of(redmine, before)
    project = await Project.provide(redmine, project_id) if project_id else home
    given = {"subject": subject and subject.strip(), **await fields.resolved(project)}
    others = {"customFields": fields.custom_fields or None, "notes": note, "projectId": project_id}
    standard = {name: value for name, value in writes.changes(given | others, clear).items() if name not in others}
    if project.id != home.id:
        standard["project"] = Named(project.id, project.name)
    change = Change(before, home, project, standard)
    await _check_rights(change, has_custom=bool(fields.custom_fields), note=note)
    wanted = Wanted(standard, await _custom_values(change, fields.custom_fields))
    affected = await AffectedIssues.trace(redmine, await _spreading(change), before)
    if change.new.keys() & {"project", "tracker", "parentId"}:
        below = await subtree(redmine, before)
        losses = await losses_of(project, before, below, change.tracker_id, wanted.asked())
        refuse_unless_accepted(redmine, losses, accepted=accept_loss)
        affected.before.update((raw["id"], raw) for raw in moved_along(before, below) if "project" in change.new)
    guard = Guard(updated_on, "description" in change.new and redmine.seen.has(description_of(ref.id)))

    is_private = standard.get("private", before.get("is_private"))
    private_first = bool(change.new.get("private")) and not await _surely_may_hide(change)
    note_last = bool(is_private and "status" in change.new and affected.before)
    after = await save(redmine, before, wanted, note, guard, private_first=private_first, note_last=note_last)
    if "description" in standard:
        redmine.seen.note(description_of(ref.id), after.get("description"))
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
    writes.confirm(f"Redmine accepted the update of #{ref.id}{side_effects}", asked, stored, why)
    return UpdatedIssue(
        id=ref.id,
        changed=changed,
        cleared=cleared,
        no_longer_related=unrelated,
        **vars(effects),
        journal_id=journal.get("id"),
        private_notes=journal.get("private_notes") or None,
        updated_on=after["updated_on"],
    )


async def _check_rights(change: Change, *, has_custom: bool, note: Note | None) -> None:
    issue, home, project, new = change.issue, change.home, change.project, change.new
    redmine = project.redmine
    own = issue["author"]["id"] == (await redmine.me())["id"]
    if new.keys() - {"private"} or has_custom:
        editing = ("edit_issues", "edit_own_issues") if own else ("edit_issues",)
        await checks.check_right(redmine, home.id, "Changing an issue's fields", *editing)
    if "project" in new:
        await checks.check_right(redmine, project.id, f"Moving an issue to {project.name}", "add_issues")
        if project.raw["is_public"] and not home.raw["is_public"]:
            redmine.call.require_full_access("Moving an issue from a private project to a public one")
    if new.get("private") is False:
        redmine.call.require_full_access("Making a private issue visible")
    if note:
        await checks.check_right(redmine, project.id, "Adding a note", "add_issue_notes")
    if "status" in new and change.keeps_workflow:
        checks.check_status(issue, new["status"])
    elif "status" in new and note:
        cause = "The statuses allowed in another tracker or project cannot be known beforehand. Nothing was stored"
        raise InvalidInput(cause, "Change the tracker or project first, then send the status with the note")
    await checks.check_fields(redmine, project.id, change.tracker_id, new)
    # Redmine may drop a move, so the right must hold at both ends.
    for project_id in {home.id, project.id}:
        if "private" in new:
            await checks.check_private_issue(redmine, project_id, own=own)
        if note and note.private:
            await checks.check_private_note(redmine, project_id)


async def _surely_may_hide(change: Change) -> bool:
    form = await own_form(change.project.redmine, change.issue) if change.keeps_rules else None
    if form:
        checks.check_private_on(form)
    return form is not None


async def _custom_values(change: Change, typed: Mapping[str, Any] | None) -> CustomValues:
    if not typed:
        return CustomValues()
    issue, project, redmine = change.issue, change.project, change.project.redmine
    held, gap = issue.get("custom_fields", []), None
    with looking_up(typed_fields(typed)):
        form = await own_form(redmine, issue) if change.keeps_workflow else None
        if not change.keeps_rules:  # the issue's own form may lack fields that it is about to gain
            path = (*project.path, "issues")
            blank = await blank_form(redmine, "POST", *path, record="issue", tracker_id=change.tracker_id)
            form = form.joined(blank) if form and blank else form or blank
        if not change.keeps_workflow and form is None:
            alike, gap = await fields_of_tracker(project, change.tracker_id)
            held = [*(RawCustomValue(id=raw["id"], name=raw["name"]) for raw in alike), *held]
    return await resolve_values(redmine, project.id, typed, form, held, gap)


async def _spreading(change: Change) -> list[Step]:
    issue, new, redmine = change.issue, change.new, change.project.redmine
    spread = Spread.NONE
    if new.keys() & {"startDate", "dueDate", "tracker"}:
        spread |= Spread.DATES
    if new.keys() & {"priority", "doneRatio", "estimatedHours"}:
        spread |= Spread.PROGRESS
    if "status" in new:
        closed = await lookups.closed_statuses(redmine)
        closes, was_closed = new["status"].id in closed, issue["status"]["id"] in closed
        if closes and not was_closed:
            spread |= Spread.CLOSING
        elif issue.get("parent") and (closes != was_closed or await _may_set_progress(change)):
            spread |= Spread.PROGRESS
    steps = [(issue["id"], spread, "It"), *(parent_step(issue) if new.keys() & {"project", "parentId"} else [])]
    return steps + ([(new["parentId"], NEW_SUBTASK, f"Issue {new['parentId']}")] if new.get("parentId") else [])


async def _may_set_progress(change: Change) -> bool:
    """A site can have the status set an issue's progress. The form then has no such field."""
    redmine = change.project.redmine
    form = await own_form(redmine, change.issue) if redmine.policy.is_confined else None
    return not (form and form.offers("done_ratio"))
