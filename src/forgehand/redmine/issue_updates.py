"""Changes to an issue, and notes on it."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal

from forgehand.core import writes
from forgehand.core.arguments import Id
from forgehand.core.errors import Conflict, Failure, InvalidInput, OutcomeUnknown
from forgehand.core.operation import Effect, operation
from forgehand.core.times import Moment
from forgehand.redmine import issue_checks as checks
from forgehand.redmine import reach
from forgehand.redmine.client import Json, Redmine
from forgehand.redmine.issue_fields import IssueFields, Named, Wanted, difference, explained, state_of
from forgehand.redmine.parents import DERIVED, ParentWatch
from forgehand.redmine.relations import related_ids
from forgehand.redmine.scope import Project

AREA = "issues"

Clearable = Literal[
    "assignee", "version", "category", "parentId", "startDate", "dueDate", "estimatedHours", "description"
]


@dataclass(frozen=True)
class UpdatedIssue:
    """All that changed, asked for or not: another project or tracker resets fields and can end relations."""

    id: int
    changed: dict[str, Any]
    cleared: list[str]
    no_longer_related: list[int]
    parent_changed: dict[str, str]
    journal_id: int | None  # of the note
    private_notes: bool | None
    updated_on: str


@dataclass(frozen=True)
class Note:
    text: str
    private: bool


@operation(Effect.WRITE, listed=True, overwrites=True, confined=True)
async def update_issue(
    redmine: Redmine,
    issue_id: Id,
    fields: IssueFields,
    subject: str | None = None,
    project_id: Annotated[str | None, "Moves it"] = None,
    notes: str | None = None,
    private_notes: bool = False,
    clear: list[Clearable] | None = None,
    updated_on: Annotated[Moment | None, "As read; refuses if changed since"] = None,
) -> UpdatedIssue:
    """Change an issue's status or other fields, by name, or add a note (comment). Verifies what was stored."""
    note = Note(notes, private_notes) if notes and notes.strip() else None
    if private_notes and not note:
        raise InvalidInput("privateNotes needs notes", "To hide the issue itself, pass private")
    before = await redmine.issue(issue_id, "allowed_statuses", "journals", "relations", "children")
    home = await Project.of(redmine, before)
    project = await Project.provide(redmine, project_id) if project_id else home
    given = {"subject": subject and subject.strip(), **await fields.resolved(project)}
    others = {"customFields": fields.custom_fields or None, "notes": note, "projectId": project_id}
    standard = {name: value for name, value in writes.changes(given | others, clear).items() if name not in others}
    if project.id != home.id:
        standard["project"] = Named(project.id, project.name)
    wanted = await _checked(project, before, standard, fields, note)
    moves_parent = standard.keys() & {*DERIVED, "status", "parentId", "estimatedHours"}
    parent_id = fields.parent_id or before.get("parent", {}).get("id")
    parent = await ParentWatch.start(redmine, parent_id if moves_parent else None)
    if updated_on:
        await _check_unchanged(redmine, issue_id, updated_on)

    after = await _put(redmine, before, wanted, note)
    asked, stored = wanted.asked(), wanted.stored(after)
    journal = await _new_note(redmine, before, after, note) if note else {}
    if note:
        asked |= {"notes": note.text, "privateNotes": note.private or None}
        stored |= {"notes": journal.get("notes"), "privateNotes": journal.get("private_notes")}
    changed, cleared = difference(state_of(before), state_of(after))
    unrelated = sorted(related_ids(before) - related_ids(after))
    also = [name for name in (*changed, *cleared) if name not in asked] + [f"the relation to #{n}" for n in unrelated]
    side_effects = f" (which also changed {', '.join(also)})" if also else ""
    is_derived = before.get("children") and DERIVED.intersection(writes.differences(asked, stored))
    why = "Redmine derives a parent's priority, dates and progress: change its subtasks" if is_derived else None
    writes.confirm(f"Redmine accepted the update of #{issue_id}{side_effects}", asked, stored, why)
    return UpdatedIssue(
        id=issue_id,
        changed=changed,
        cleared=cleared,
        no_longer_related=unrelated,
        parent_changed=await parent.changes(),
        journal_id=journal.get("id"),
        private_notes=journal.get("private_notes") or None,
        updated_on=after["updated_on"],
    )


async def _checked(
    project: Project, issue: Json, standard: Mapping[str, Any], fields: IssueFields, note: Note | None
) -> Wanted:
    redmine, home_id = project.redmine, issue["project"]["id"]
    changes = {name: standard[name] for name in writes.differences(standard, state_of(issue))}
    own = issue["author"]["id"] == (await redmine.me())["id"]
    if changes.keys() - {"private"} or fields.custom_fields:
        editing = ("edit_issues", "edit_own_issues") if own else ("edit_issues",)
        await checks.check_right(redmine, home_id, "Changing an issue's fields", *editing)
    if "project" in changes:
        await checks.check_right(redmine, project.id, f"Moving an issue to {project.name}", "add_issues")
        await reach.require_ties(redmine, issue)
    if "parentId" in changes:
        await reach.require_parent(redmine, issue)
    if "status" in changes:
        await reach.require_duplicates(redmine, issue, changes["status"].id)
    if note:
        await checks.check_right(redmine, project.id, "Adding a note", "add_issue_notes")
    same_workflow = not changes.keys() & {"project", "tracker"}
    if "status" in changes and same_workflow:
        checks.check_status(issue, changes["status"])
    elif "status" in changes and note:
        cause = "The statuses allowed in another tracker or project cannot be known beforehand. Nothing was stored"
        raise InvalidInput(cause, "Change the tracker or project first, then send the status with the note")
    tracker_id = changes["tracker"].id if "tracker" in changes else issue["tracker"]["id"]
    await checks.check_fields(redmine, project.id, tracker_id, changes)
    wanted = Wanted(standard, await fields.custom(project, tracker_id, issue if same_workflow else None))
    # Redmine may drop a move, so the right must hold at both ends.
    for project_id in {home_id, project.id}:
        if "private" in changes:
            await checks.check_private_issue(redmine, project_id, own=own)
        if note and note.private:
            await checks.check_private_note(redmine, project_id)
    return wanted


async def _check_unchanged(redmine: Redmine, issue_id: int, as_read: datetime) -> None:
    """Redmine never shows its own lock, so this looks once more, at the last moment."""
    updated_on = (await redmine.issue(issue_id))["updated_on"]
    if datetime.fromisoformat(updated_on) != as_read:
        cause = f"Issue #{issue_id} was last updated at {updated_on}, not at the updatedOn given. Nothing was stored"
        raise Conflict(cause, "Read it again with getIssue, then decide")


async def _put(redmine: Redmine, before: Json, wanted: Wanted, note: Note | None) -> Json:
    """The issue after the write."""
    issue_id = before["id"]
    body = wanted.body() | ({"notes": note.text, "private_notes": note.private} if note else {})

    async def look() -> Json | None:
        issue = await redmine.issue(issue_id, "journals", "relations")
        if note:
            return issue if await _new_note(redmine, before, issue, note) else None
        missing = [writes.differences(wanted.asked(), wanted.stored(version)) for version in (before, issue)]
        return issue if not missing[1] or len(missing[1]) < len(missing[0]) else None

    try:
        found = await writes.or_look(redmine.write("PUT", "issues", issue_id, key="issue", **body), look, "getIssue")
    except InvalidInput as refusal:
        raise explained(refusal) from None
    try:
        return found or await redmine.issue(issue_id, "journals", "relations")
    except Failure as failure:
        cause = f"Redmine accepted the update of #{issue_id}, but it could not be read back: {failure.cause}"
        raise OutcomeUnknown(cause, "It may now be hidden from this user. Do not send it again unchecked") from None


async def _new_note(redmine: Redmine, before: Json, after: Json, note: Note) -> Json:
    """The journal in which the caller has just written that text, or an empty one."""
    old, my_id = {journal["id"] for journal in before["journals"]}, (await redmine.me())["id"]
    mine = (j for j in after["journals"] if j["id"] not in old and j.get("user", {}).get("id") == my_id)
    return next((journal for journal in mine if not writes.differences({"notes": note.text}, journal)), {})
