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
from forgehand.redmine.records import RawIssue, RawRelation, id_of, name_of, related_ids, relation_from


@dataclass(frozen=True)
class LinkedIssue:
    """A related issue. If the caller may not see it, only its id is set."""

    id: int
    subject: str | None = None
    status: str | None = None
    closed: bool | None = None
    assignee: str | None = None
    parent_id: int | None = None

    @classmethod
    def of(cls, raw: RawIssue, below: int | None = None) -> Self:
        """In the tree `below` an issue, only the deeper levels name their parent."""
        parent_id = id_of(raw.parent)
        if below is None or below == parent_id:
            parent_id = None
        return cls(
            id=raw.id,
            subject=raw.subject,
            status=raw.status.name,
            closed=raw.status.is_closed or None,
            assignee=name_of(raw.assigned_to),
            parent_id=parent_id,
        )

    @classmethod
    def among(cls, visible: Mapping[int, RawIssue], issue_id: int) -> Self:
        return cls.of(visible[issue_id]) if issue_id in visible else cls(issue_id)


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
        other = LinkedIssue.among(visible, other_id)
        return cls(
            relation_name(kind),
            other.id,
            other.subject,
            other.status,
            other.closed,
            raw.id,
            raw.delay or None,
        )


async def parent_and_relations(redmine: Redmine, issue: RawIssue) -> tuple[LinkedIssue | None, list[Relation]]:
    linked_ids = related_ids(issue)
    if issue.parent:
        linked_ids.add(issue.parent.id)
    visible = await scanning.by_id(redmine, scanning.whole, linked_ids)
    parent = LinkedIssue.among(visible, issue.parent.id) if issue.parent else None
    oldest_first = sorted(issue.relations, key=lambda raw: raw.id)
    return parent, [Relation.of(raw, issue.id, visible) for raw in oldest_first]


async def subtasks_of(redmine: Redmine, issue: RawIssue, paging: OffsetPaging) -> Page[LinkedIssue]:
    # `children` only tells whether to fetch them: it has no statuses, and reveals the subjects of hidden issues.
    if not issue.children:
        return paging.wrap([], 0)
    query = {"parent_id": f"~{issue.id}", "status_id": "*", "sort": "id"}
    found, total = await redmine.window(RawIssue, ["issues"], "issues", paging.offset, paging.limit, query)
    subtasks = await lookups.with_is_closed(redmine, found)
    return paging.wrap([LinkedIssue.of(raw, below=issue.id) for raw in subtasks], total)


async def count_subtasks(redmine: Redmine, issue_id: int) -> int:
    return await redmine.count_issues(parent_id=f"~{issue_id}")


@operation(Effect.READ, words="ticket child")
async def list_subtasks(ref: IssueRef, paging: OffsetPaging) -> Page[LinkedIssue]:
    """List an issue's subtasks at every depth (its tree of children), with their statuses."""
    return await subtasks_of(ref.redmine, await ref.read("children"), paging.whole_by_default())


@operation(Effect.READ, words="ticket linked dependencies")
async def list_issue_relations(ref: IssueRef, paging: OffsetPaging) -> Page[Relation]:
    """List an issue's relations, with the other issues' statuses."""
    _, relations = await parent_and_relations(ref.redmine, await ref.read("relations"))
    return paging.slice_whole(relations)
