"""The issues around an issue: its parent, its subtasks and its relations."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from forgehand.core.operations import Effect, OffsetPaging, Page, operation
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.issues import scanning
from forgehand.redmine.domain.issues.argument import IssueRef
from forgehand.redmine.domain.issues.relations import relation_name
from forgehand.redmine.records import RawIssue, RawRelation, name_of, related_ids, relation_from


@dataclass(frozen=True)
class LinkedIssue:
    """Of an issue that the caller may not see, only the id."""

    id: int
    subject: str | None
    status: str | None
    closed: bool | None
    assignee: str | None
    parent_id: int | None

    @classmethod
    def of(cls, raw: RawIssue, below: int | None = None) -> Self:
        """In the tree `below` an issue, only the deeper levels name their parent."""
        status, parent_id = raw.get("status", {}), raw.get("parent", {}).get("id")
        return cls(
            id=raw["id"],
            subject=raw.get("subject"),
            status=name_of(status),
            closed=status.get("is_closed") or None,
            assignee=name_of(raw.get("assigned_to")),
            parent_id=parent_id if below not in (None, parent_id) else None,
        )


@dataclass(frozen=True)
class Relation:
    """Reads as: this issue `relation_type` `related_issue_id`."""

    relation_type: str
    related_issue_id: int
    subject: str | None
    status: str | None
    closed: bool | None
    relation_id: int
    delay: int | None

    @classmethod
    def of(cls, raw: RawRelation, issue_id: int, visible: Mapping[int, RawIssue]) -> Self:
        kind, other_id = relation_from(issue_id, raw)
        other = LinkedIssue.of(visible.get(other_id, {"id": other_id}))
        return cls(
            relation_name(kind),
            other.id,
            other.subject,
            other.status,
            other.closed,
            raw["id"],
            raw.get("delay") or None,
        )


async def parent_and_relations(redmine: Redmine, issue: RawIssue) -> tuple[LinkedIssue | None, list[Relation]]:
    parent, relations = issue.get("parent"), sorted(issue.get("relations", []), key=lambda raw: raw["id"])
    visible = await scanning.by_id(redmine, scanning.whole, [*related_ids(issue), *([parent["id"]] if parent else [])])
    return (
        LinkedIssue.of(visible.get(parent["id"]) or {"id": parent["id"]}) if parent else None,
        [Relation.of(raw, issue["id"], visible) for raw in relations],
    )


async def subtasks_of(redmine: Redmine, issue: RawIssue, paging: OffsetPaging) -> Page[LinkedIssue]:
    # `children` says only whether to ask: it has no statuses, and gives away the subjects of hidden issues.
    if not issue.get("children"):
        return paging.wrap([], 0)
    below = f"~{issue['id']}"
    page = await redmine.page("issues", key="issues", paging=paging, parent_id=below, status_id="*", sort="id")
    await lookups.fill_in_closed(redmine, page.items)
    return paging.wrap([LinkedIssue.of(raw, below=issue["id"]) for raw in page.items], page.total)


async def count_subtasks(redmine: Redmine, issue_id: int) -> int:
    return await redmine.count_issues(parent_id=f"~{issue_id}")


@operation(Effect.READ)
async def list_subtasks(ref: IssueRef, paging: OffsetPaging) -> Page[LinkedIssue]:
    """List an issue's subtasks at every depth (its tree of children), with their statuses."""
    return await subtasks_of(ref.redmine, await ref.read("children"), paging.whole_by_default())


@operation(Effect.READ)
async def list_issue_relations(ref: IssueRef, paging: OffsetPaging) -> Page[Relation]:
    """List an issue's relations, with the other issues' statuses."""
    _, relations = await parent_and_relations(ref.redmine, await ref.read("relations"))
    return paging.slice_whole(relations)
