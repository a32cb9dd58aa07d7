"""One update of an issue before it is sent: the rights that it needs, and how far it reaches."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from forgehand.core import writes
from forgehand.core.errors import Forbidden, InvalidInput
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.custom_fields.of_issues import values_for_state
from forgehand.redmine.domain.custom_fields.values import CustomValues, resolve_values
from forgehand.redmine.domain.issues import checks
from forgehand.redmine.domain.issues.fields import state_of
from forgehand.redmine.domain.issues.side_effects import NEW_SUBTASK, Spread, Step, parent_step
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.domain.web.pages import issue_form
from forgehand.redmine.records import RawIssue
from forgehand.redmine.tools.issues.writes import sequence
from forgehand.redmine.tools.issues.writes.saving import Note


@dataclass(frozen=True)
class Change:
    """One update, before it is sent."""

    issue: RawIssue
    home: Project
    project: Project  # where it is to be
    standard: Mapping[str, Any]
    earlier: Collection[int] = ()  # issues that are yet to get the same update, before this one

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


async def check_rights(change: Change, *, has_custom: bool, note: Note | None) -> None:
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
        await _check_status(change)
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


async def _check_status(change: Change) -> None:
    redmine, status = change.project.redmine, change.new["status"]
    try:
        checks.check_status(change.issue, status)
    except Forbidden:
        if not change.earlier or not await sequence.status_waits_for(redmine, change.issue, status.id, change.earlier):
            raise


async def surely_may_hide(change: Change) -> bool:
    form = await issue_form(change.project.redmine, change.issue) if change.keeps_rules else None
    if form:
        checks.check_private_on(form)
    return form is not None


async def custom_values(change: Change, typed: Mapping[str, Any] | None) -> CustomValues:
    if not typed:
        return CustomValues()
    issue, project, redmine = change.issue, change.project, change.project.redmine
    if change.keeps_rules and (form := await issue_form(redmine, issue)):
        return await resolve_values(redmine, project.id, typed, form, issue.get("custom_fields", []))
    status_id = change.standard["status"].id if "status" in change.standard else issue["status"]["id"]
    return await values_for_state(
        project, typed, change.tracker_id, status_id if change.keeps_workflow else None, issue
    )


async def spreading(change: Change) -> list[Step]:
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
    form = await issue_form(redmine, change.issue) if redmine.policy.is_confined else None
    return not (form and form.offers("done_ratio"))
