"""Refuses, before anything is sent, the parts of an issue write that Redmine would drop or make public."""

from collections.abc import Collection, Mapping
from typing import Any

from forgehand.core.errors import Forbidden, InvalidInput
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups, web
from forgehand.redmine.domain.issues.fields import KEYS, Named
from forgehand.redmine.domain.lookups import rights
from forgehand.redmine.records import RawIssue, RawTracker

_SET_BY_TRACKER = (
    "assignee",
    "category",
    "version",
    "parentId",
    "description",
    "startDate",
    "dueDate",
    "estimatedHours",
    "doneRatio",
)


async def check_fields(redmine: Redmine, project_id: int, tracker_id: int, changes: Mapping[str, Any]) -> None:
    if "parentId" in changes:
        await check_right(redmine, project_id, "Setting parentId", "manage_subtasks")
    filled = [name for name, value in changes.items() if value]
    if disabled := await disabled_fields(redmine, tracker_id, filled):
        tracker = await _tracker(redmine, tracker_id)
        cause = f"The tracker {tracker.name} has no {', '.join(disabled)}. Nothing was stored"
        raise InvalidInput(cause, "Leave that out, or choose another tracker")


async def disabled_fields(redmine: Redmine, tracker_id: int, names: Collection[str]) -> list[str]:
    """Those among `names` that the tracker has switched off."""
    asked = [name for name in _SET_BY_TRACKER if name in names]
    if not asked:
        return []
    enabled = (await _tracker(redmine, tracker_id)).enabled_standard_fields
    if enabled is None:
        return []
    return [name for name in asked if KEYS[name] not in enabled]


async def private_is_settable(redmine: Redmine, issue: RawIssue) -> bool:
    """Whether Private can certainly be set on an issue in this state. Refuses if the workflow is known to forbid it."""
    is_settable = await web.may_set(redmine, issue, "is_private")
    if is_settable is False:
        cause = "The workflow makes Private read-only for this user here. Nothing was stored"
        raise Forbidden(cause, "Ask a manager of the project")
    return is_settable is True


def check_status(issue: RawIssue, status: Named) -> None:
    if issue.allowed_statuses is None:
        return
    allowed = [Named.of(raw) for raw in issue.allowed_statuses if raw.id != issue.status.id]
    if status not in allowed:
        cause = (
            f"Issue #{issue.id} cannot go from {issue.status.name} to {status}: the workflow, "
            "a blocker, an open subtask or a closed parent forbids it. Nothing was stored"
        )
        raise Forbidden(cause, f"Allowed: {', '.join(map(str, allowed)) or 'none'}")


async def check_right(redmine: Redmine, project_id: int, what: str, *permissions: str) -> None:
    """Lets a non-member try, since their rights are not shown. The read-back shows whether it worked."""
    if await rights.may(redmine, project_id, *permissions) is False:
        await rights.require(redmine, project_id, what, *permissions)


async def check_private_issue(redmine: Redmine, project_id: int, *, own: bool) -> None:
    permissions = ["set_issues_private"]
    if own:
        permissions.append("set_own_issues_private")
    await rights.require(redmine, project_id, "Changing whether an issue is private", *permissions)


async def check_private_note(redmine: Redmine, project_id: int) -> None:
    await rights.require(redmine, project_id, "Changing who sees a note", "set_notes_private")


async def _tracker(redmine: Redmine, tracker_id: int) -> RawTracker:
    return next((raw for raw in await lookups.trackers(redmine) if raw.id == tracker_id), RawTracker())
