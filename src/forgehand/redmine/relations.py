"""The issues around an issue: its parent, its subtasks and its relations."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

from forgehand.core.arguments import Id
from forgehand.core.operation import Effect, operation
from forgehand.core.paging import OffsetPaging
from forgehand.core.replies import Page
from forgehand.redmine import lookups, scanning
from forgehand.redmine.client import Json, Redmine, name_of

AREA = "issues"

# Redmine stores a relation in one direction only.
_FROM_OTHER_END = {"blocks": "blocked", "duplicates": "duplicated", "precedes": "follows", "copied_to": "copied_from"}


RELATION_FILTERS = ("relates", *_FROM_OTHER_END, *_FROM_OTHER_END.values())


def relation_name(relation_type: str) -> str:
    return f"{relation_type}_by" if relation_type in ("blocked", "duplicated") else relation_type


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
    def of(cls, raw: Json, below: int | None = None) -> Self:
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
    def of(cls, raw: Json, issue_id: int, visible: Mapping[int, Json]) -> Self:
        name, other_id = relation_name(_kind(raw, issue_id)), _other_end(raw, issue_id)
        other = LinkedIssue.of(visible.get(other_id, {"id": other_id}))
        return cls(name, other.id, other.subject, other.status, other.closed, raw["id"], raw.get("delay") or None)


def related_ids(issue: Json, kinds: Collection[str] | None = None) -> set[int]:
    """`kinds` are among `RELATION_FILTERS`."""
    relations = (raw for raw in issue.get("relations", []) if kinds is None or _kind(raw, issue["id"]) in kinds)
    return {_other_end(raw, issue["id"]) for raw in relations}


async def parent_and_relations(redmine: Redmine, issue: Json) -> tuple[LinkedIssue | None, list[Relation]]:
    parent, relations = issue.get("parent"), sorted(issue.get("relations", []), key=lambda raw: raw["id"])
    visible = await scanning.by_id(redmine, dict, [*related_ids(issue), *([parent["id"]] if parent else [])])
    return (
        LinkedIssue.of(visible.get(parent["id"]) or parent) if parent else None,
        [Relation.of(raw, issue["id"], visible) for raw in relations],
    )


async def subtasks_of(redmine: Redmine, issue: Json, paging: OffsetPaging) -> Page[LinkedIssue]:
    # `children` says only whether to ask: it has no statuses, and gives away the subjects of hidden issues.
    if not issue.get("children"):
        return paging.wrap([], 0)
    page: Page[Json] = await redmine.page(
        "issues", key="issues", paging=paging, view=dict, parent_id=f"~{issue['id']}", status_id="*", sort="id"
    )
    await lookups.fill_in_closed(redmine, page.items)
    return paging.wrap([LinkedIssue.of(raw, below=issue["id"]) for raw in page.items], page.total)


async def count_subtasks(redmine: Redmine, issue_id: int) -> int:
    return await scanning.count(redmine, parent_id=f"~{issue_id}", status_id="*")


def count_children(issue: Json) -> int:
    """At every depth, hidden ones too."""
    return sum(1 + count_children(child) for child in issue.get("children", []))


@operation(Effect.READ, confined=True)
async def list_subtasks(redmine: Redmine, issue_id: Id, paging: OffsetPaging) -> Page[LinkedIssue]:
    """List an issue's subtasks at every depth (its tree of children), with their statuses."""
    return await subtasks_of(redmine, await redmine.issue(issue_id, "children"), paging.filling())


@operation(Effect.READ, confined=True)
async def list_issue_relations(redmine: Redmine, issue_id: Id, paging: OffsetPaging) -> Page[Relation]:
    """List an issue's relations, with the other issues' statuses."""
    _, relations = await parent_and_relations(redmine, await redmine.issue(issue_id, "relations"))
    return paging.filling().slice(relations)


def _kind(relation: Json, issue_id: int) -> str:
    kind = str(relation["relation_type"])
    return kind if relation["issue_id"] == issue_id else _FROM_OTHER_END.get(kind, kind)


def _other_end(relation: Json, issue_id: int) -> int:
    return int(relation["issue_to_id"] if relation["issue_id"] == issue_id else relation["issue_id"])
