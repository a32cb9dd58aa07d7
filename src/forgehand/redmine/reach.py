"""Under --allow, refuses a write that Redmine would carry on to an issue outside."""

from collections.abc import Collection

from forgehand.core.instances import REDMINE
from forgehand.redmine import lookups, scanning
from forgehand.redmine.client import Json, Redmine
from forgehand.redmine.relations import count_children, count_subtasks, related_ids


async def require_subtasks(redmine: Redmine, issue: Json) -> None:
    """Before a write that takes an issue's `children` along."""
    if redmine.is_confined and await count_subtasks(redmine, issue["id"]) < count_children(issue):
        raise redmine.call.settings.allowlist.refusal(REDMINE, f"A subtask of issue {issue['id']}")


async def require_parent(redmine: Redmine, issue: Json) -> None:
    """Before a write that gives the issue's parent a subtask, or takes one."""
    if parent := issue.get("parent"):
        await _require(redmine, [parent["id"]], f"The parent of issue {issue['id']}")


async def require_ties(redmine: Redmine, issue: Json) -> None:
    """Before a deletion or a move, which can cut the issue from its parent and end its and its subtasks' relations."""
    if redmine.is_confined:
        await require_parent(redmine, issue)
        below = await scanning.scan(
            redmine, related_ids, parent_id=f"~{issue['id']}", status_id="*", include="relations"
        )
        subject = f"An issue related to issue {issue['id']} or to a subtask of it"
        await _require(redmine, related_ids(issue).union(*below), subject)


async def require_duplicates(redmine: Redmine, issue: Json, status_id: int) -> None:
    """Before a change of status. Closing an issue closes those that duplicate it."""
    if redmine.is_confined and status_id in await lookups.closed_statuses(redmine):
        relations = (raw for raw in issue.get("relations", []) if raw["relation_type"] == "duplicates")
        ids = [raw["issue_id"] for raw in relations if raw["issue_to_id"] == issue["id"]]
        await _require(redmine, ids, f"A duplicate of issue {issue['id']}, which would be closed too,")


async def require_issues_of(redmine: Redmine, version: Json) -> None:
    """Before a change to a version's sharing, which takes it off the issues that may no longer have it."""
    if redmine.is_confined:
        query = {"fixed_version_id": version["id"], "status_id": "*"}
        # Unlike `get`, `request` is not narrowed to what --allow admits.
        everywhere = (await redmine.request("GET", "issues", query=query | {"limit": 1})).json()["total_count"]
        if await scanning.count(redmine, **query) < everywhere:
            raise redmine.call.settings.allowlist.refusal(REDMINE, f"An issue of the version {version['name']}")


async def _require(redmine: Redmine, ids: Collection[int], subject: str) -> None:
    if redmine.is_confined and set(ids) - (await scanning.by_id(redmine, dict, ids)).keys():
        raise redmine.call.settings.allowlist.refusal(REDMINE, subject)
