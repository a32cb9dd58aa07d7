"""One update of an issue before it is sent: the rights that it needs, and which other issues it affects."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from forgehand.core import writes
from forgehand.core.errors import Forbidden, InvalidInput
from forgehand.core.operations import Risk
from forgehand.redmine.domain import lookups, web
from forgehand.redmine.domain.custom_fields.of_issues import values_for_issue, values_for_state
from forgehand.redmine.domain.custom_fields.values import CustomValues
from forgehand.redmine.domain.issues import checks
from forgehand.redmine.domain.issues.fields import Wanted, state_of
from forgehand.redmine.domain.issues.losses import Loss, losses_of, moved_along, subtree
from forgehand.redmine.domain.issues.side_effects import NEW_SUBTASK, AffectedIssues, Spread, Step, parent_step
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.records import RawIssue, id_of
from forgehand.redmine.tools.issues.writes import sequence
from forgehand.redmine.tools.issues.writes.saving import Note


@dataclass(frozen=True)
class Change:
    """One update, before it is sent."""

    issue: RawIssue
    home: Project
    project: Project  # where it is to be
    standard: Mapping[str, Any]
    earlier: Collection[int] = ()  # issues that will get the same update before this one

    @property
    def new(self) -> dict[str, Any]:
        """The requested values, without those that the issue already has."""
        return {name: self.standard[name] for name in writes.differences(self.standard, state_of(self.issue))}

    @property
    def tracker_id(self) -> int:
        if "tracker" in self.standard:
            return int(self.standard["tracker"].id)
        offered = [tracker.id for tracker in self.project.raw.trackers]
        is_moving = self.project.id != self.home.id
        if is_moving and offered and self.issue.tracker.id not in offered:
            return offered[0]
        return self.issue.tracker.id

    @property
    def keeps_workflow(self) -> bool:
        return not self.new.keys() & {"project", "tracker"}

    @property
    def keeps_rules(self) -> bool:
        """Which fields are read-only depends on the status that the issue moves to."""
        return self.keeps_workflow and "status" not in self.new


@dataclass(frozen=True)
class Checked:
    change: Change
    wanted: Wanted
    affected: AffectedIssues
    note: Note | None = None
    losses: Sequence[Loss] = ()
    below: Sequence[RawIssue] = ()  # its subtasks, if it gets another project, tracker or parent


async def with_losses(checked: Checked) -> Checked:
    """Adds what would be erased, and the subtasks that move along."""
    change = checked.change
    if not change.new.keys() & {"project", "tracker", "parentId"}:
        return checked
    redmine = change.project.redmine
    issue = change.issue
    is_moving = "project" in change.new
    below = await subtree(redmine, issue)
    named = checked.wanted.asked()
    if is_moving and change.earlier and await sequence.moves_with_parent(redmine, issue, change.earlier):
        named.setdefault("parentId", id_of(issue.parent))
    losses, labels = await losses_of(change.project, issue, below, change.tracker_id, named)
    affected = checked.affected
    if is_moving:
        moving = {raw.id: raw for raw in moved_along(issue, below)}
        affected = replace(affected, before=affected.before | moving, labels=labels)
    return replace(checked, affected=affected, losses=losses, below=below)


async def check_rights(change: Change, *, has_custom: bool, note: Note | None) -> None:
    home = change.home
    project = change.project
    new = change.new
    redmine = project.redmine
    own = id_of(change.issue.author) == (await redmine.me()).id
    if new.keys() - {"private"} or has_custom:
        editing = ("edit_issues", "edit_own_issues") if own else ("edit_issues",)
        await checks.check_right(redmine, home.id, "Changing an issue's fields", *editing)
    if "project" in new:
        await checks.check_right(redmine, project.id, f"Moving an issue to {project.name}", "add_issues")
        if project.raw.is_public and not home.raw.is_public:
            redmine.call.require_full_access(
                Risk.CHANGES_ACCESS, "Moving an issue from a private project to a public one"
            )
    if new.get("private") is False:
        redmine.call.require_full_access(Risk.CHANGES_ACCESS, "Making a private issue visible")
    if note:
        await checks.check_right(redmine, project.id, "Adding a note", "add_issue_notes")
    if "status" in new and change.keeps_workflow:
        await _check_status(change)
    elif "status" in new and note:
        cause = "The statuses allowed in another tracker or project cannot be known beforehand. Nothing was stored"
        raise InvalidInput(cause, "Change the tracker or project first, then send the status with the note")
    await checks.check_fields(redmine, project.id, change.tracker_id, new)
    # Redmine may drop a move, so the permission is needed in both projects.
    for project_id in {home.id, project.id}:
        if "private" in new:
            await checks.check_private_issue(redmine, project_id, own=own)
        if note and note.private:
            await checks.check_private_note(redmine, project_id)


async def _check_status(change: Change) -> None:
    redmine = change.project.redmine
    status = change.new["status"]
    try:
        checks.check_status(change.issue, status)
    except Forbidden:
        if not change.earlier or not await sequence.status_waits_for(redmine, change.issue, status.id, change.earlier):
            raise


async def surely_may_hide(change: Change) -> bool:
    return change.keeps_rules and await checks.private_is_settable(change.project.redmine, change.issue)


async def custom_values(change: Change, typed: Mapping[str, Any] | None) -> CustomValues:
    if not typed:
        return CustomValues()
    if change.keeps_rules:
        return await values_for_issue(change.project, typed, change.issue)
    status_id = change.new["status"].id if change.keeps_workflow else None
    return await values_for_state(change.project, typed, change.tracker_id, status_id, change.issue)


async def spreading(change: Change) -> list[Step]:
    issue = change.issue
    new = change.new
    spread = Spread.NONE
    if new.keys() & {"startDate", "dueDate", "tracker"}:
        spread |= Spread.DATES
    if new.keys() & {"priority", "doneRatio", "estimatedHours"}:
        spread |= Spread.PROGRESS
    if "status" in new:
        closed = await lookups.closed_statuses(change.project.redmine)
        closes = new["status"].id in closed
        was_closed = issue.status.id in closed
        if closes and not was_closed:
            spread |= Spread.CLOSING
        elif issue.parent and (closes != was_closed or await _status_may_set_progress(change)):
            spread |= Spread.PROGRESS
    steps = [Step(issue.id, spread, "It")]
    if new.keys() & {"project", "parentId"}:
        steps += parent_step(issue)
    if parent_id := new.get("parentId"):
        steps.append(Step(parent_id, NEW_SUBTASK, f"Issue {parent_id}"))
    return steps


async def _status_may_set_progress(change: Change) -> bool:
    """A site can derive an issue's progress from its status, and then nobody can set it.

    Only --allow needs certainty.
    """
    redmine = change.project.redmine
    if not redmine.policy.is_confined:
        return True
    return not await web.may_set(redmine, change.issue, "done_ratio")
