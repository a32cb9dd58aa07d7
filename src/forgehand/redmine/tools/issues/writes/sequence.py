"""How earlier entries of a bulk update affect a later one. All entries are checked before any is written."""

from collections.abc import Collection

from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.issues import scanning
from forgehand.redmine.records import RawIssue, related_ids


async def status_waits_for(redmine: Redmine, issue: RawIssue, status_id: int, earlier: Collection[int]) -> bool:
    """Whether all issues that block this status change are updated first.

    The workflow can be checked only after that.
    """
    closed = await lookups.closed_statuses(redmine)
    if status_id not in closed:
        ancestors = await _ids(redmine, child_id=f"~{issue.id}", status_id="c")
        return bool(ancestors) and ancestors.issubset(earlier)
    if await _closes_with(redmine, issue, earlier):
        return True
    obstacles = await redmine.issues_by_id(related_ids(issue, ["blocked"]), status_id="o", include="relations")
    if issue.children:
        below = {"parent_id": f"~{issue.id}", "status_id": "o", "include": "relations"}
        obstacles += await scanning.scan(redmine, scanning.whole, **below)
    for obstacle in obstacles:
        if obstacle.id not in earlier and not await _closes_with(redmine, obstacle, earlier):
            return False
    return bool(obstacles)


async def moves_with_parent(redmine: Redmine, issue: RawIssue, earlier: Collection[int]) -> bool:
    """Whether an ancestor goes to the other project first, and takes this issue along."""
    ancestors = await scanning.scan(redmine, scanning.whole, child_id=f"~{issue.id}", status_id="*")
    alongside = {raw.id: raw for raw in ancestors if raw.project.id == issue.project.id}
    while issue.parent and issue.parent.id in alongside:
        if issue.parent.id in earlier:
            return True
        issue = alongside[issue.parent.id]
    return False


async def _closes_with(redmine: Redmine, issue: RawIssue, earlier: Collection[int]) -> bool:
    """Closing an issue closes its duplicates, and theirs."""
    issues = [issue]
    seen = {issue.id}
    while issues:
        originals = {number for raw in issues for number in related_ids(raw, ["duplicates"])} - seen
        seen |= originals
        issues = await redmine.issues_by_id(originals, status_id="o", include="relations")
        if any(raw.id in earlier for raw in issues):
            return True
    return False


async def _ids(redmine: Redmine, **filters: str) -> set[int]:
    return set(await scanning.scan(redmine, lambda raw: raw.id, **filters))
