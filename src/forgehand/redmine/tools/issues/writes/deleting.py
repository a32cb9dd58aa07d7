"""Deleting an issue, with or without the time that was logged on it."""

from dataclasses import dataclass
from typing import Annotated

from forgehand.core import writes
from forgehand.core.errors import Conflict, InvalidInput
from forgehand.core.journal.entries import Action, Item
from forgehand.core.operations import Effect, Id, operation
from forgehand.redmine.domain.issues.argument import IssueRef
from forgehand.redmine.domain.issues.losses import subtree
from forgehand.redmine.domain.issues.side_effects import AffectedIssues, parent_step
from forgehand.redmine.records import RawIssue, count_children
from forgehand.redmine.tools.issues.writes.kept import Kept


@dataclass(frozen=True)
class DeletedIssue(writes.Deleted):
    also_changed: list[str]
    time_kept: str | None


@operation(
    Effect.DESTRUCTIVE,
    overwrites=True,
    one_way="Redmine cannot bring back a deleted issue",
    words="ticket remove",
    includes_if={"move_time_to": "updateTimeEntry"},
)
async def delete_issue(
    ref: IssueRef,
    keep_time: Annotated[bool, "Leave its logged time on the project"] = False,
    move_time_to: Annotated[Id | None, "An issue of the same project that gets that time"] = None,
) -> DeletedIssue:
    """Delete an issue for good, with all its subtasks and, unless it is kept or moved, the time logged on them."""
    redmine = ref.redmine
    issue = await ref.read("children", "relations")
    await redmine.policy.require_subtasks(issue)
    below = await subtree(redmine, issue) if redmine.policy.is_confined else []
    await redmine.policy.require_related([issue, *below])
    if move_time_to:
        _check_heir(issue, await redmine.issue(move_time_to))
    affected = await AffectedIssues.trace(redmine, parent_step(issue))
    todo = None
    if move_time_to:
        todo = "reassign"
    elif keep_time:
        todo = "nullify"
    subtasks = count_children(issue)
    hours = issue.total_spent_hours
    noun = "subtask" if subtasks == 1 else "subtasks"
    deleted = f"issue #{ref.id} with {subtasks} {noun}"
    if hours and not todo:
        deleted += f" and {hours:g} h of logged time"
    held = {name: value for name, value in Kept.of(redmine, issue).held(issue).items() if value}
    page = redmine.page_of(["projects", issue.project.id])
    try:
        with redmine.call.recorder.writing(
            Item(Action.REMOVED, deleted, before=held, url=page, place=str(issue.project.id))
        ):
            await redmine.delete(
                "issues", ref.id, what=deleted, check_with="getIssue", todo=todo, reassign_to_id=move_time_to
            )
    except Conflict as refusal:
        if todo == "nullify":
            refusal.next_step = "This site may require an issue on all logged time: pass moveTimeTo"
        raise
    kept = None
    if hours and todo:
        place = f"#{move_time_to}" if move_time_to else "the project"
        kept = f"{hours:g} h, now on {place}"
    return DeletedIssue(deleted, (await affected.side_effects()).also_changed, kept)


def _check_heir(issue: RawIssue, heir: RawIssue) -> None:
    if heir.project.id != issue.project.id or _is_within(issue, heir.id):
        cause = f"Issue {heir.id} is in another project, or would be deleted too. Nothing was deleted"
        raise InvalidInput(cause, f"Move the time to another issue of {issue.project.name}")


def _is_within(issue: RawIssue, issue_id: int) -> bool:
    return issue.id == issue_id or any(_is_within(child, issue_id) for child in issue.children)
