"""Refuses, before anything is sent, the parts of an issue's write that Redmine would drop or publish."""

from collections.abc import Mapping
from typing import Any

from forgehand.core.errors import Forbidden, InvalidInput
from forgehand.redmine import lookups, rights
from forgehand.redmine.client import Json, Redmine
from forgehand.redmine.issue_fields import KEYS, Named

_SET_BY_TRACKER = (
    *("assignee", "category", "version", "parentId", "description"),
    *("startDate", "dueDate", "estimatedHours", "doneRatio"),
)


async def check_fields(redmine: Redmine, project_id: int, tracker_id: int, changes: Mapping[str, Any]) -> None:
    if "parentId" in changes:
        await check_right(redmine, project_id, "Setting parentId", "manage_subtasks")
    if filled := [name for name in _SET_BY_TRACKER if changes.get(name)]:
        tracker = next((raw for raw in await lookups.trackers(redmine) if raw["id"] == tracker_id), {})
        enabled = tracker.get("enabled_standard_fields", KEYS.values())
        if disabled := [name for name in filled if KEYS[name] not in enabled]:
            cause = f"The tracker {tracker['name']} has no {', '.join(disabled)}. Nothing was stored"
            raise InvalidInput(cause, "Leave that out, or choose another tracker")


def check_status(issue: Json, status: Named) -> None:
    allowed = [Named.of(raw) for raw in issue.get("allowed_statuses", []) if raw["id"] != issue["status"]["id"]]
    if "allowed_statuses" in issue and status not in allowed:
        cause = (
            f"Issue #{issue['id']} cannot go from {issue['status']['name']} to {status}: the workflow, "
            "a blocker, an open subtask or a closed parent forbids it. Nothing was stored"
        )
        raise Forbidden(cause, f"Allowed: {', '.join(map(str, allowed)) or 'none'}")


async def check_right(redmine: Redmine, project_id: int, what: str, *permissions: str) -> None:
    """Lets a non-member try, since their rights are not shown. Reading back tells how it went."""
    if await rights.may(redmine, project_id, *permissions) is False:
        await rights.require(redmine, project_id, what, *permissions)


async def check_private_issue(redmine: Redmine, project_id: int, *, own: bool) -> None:
    permissions = ("set_issues_private", "set_own_issues_private") if own else ("set_issues_private",)
    await rights.require(redmine, project_id, "Changing whether an issue is private", *permissions)


async def check_private_note(redmine: Redmine, project_id: int) -> None:
    await rights.require(redmine, project_id, "Changing who sees a note", "set_notes_private")
