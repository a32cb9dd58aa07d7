"""The issues around an issue: its parent, its subtasks and its relations."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Literal, Self

from forgehand.core import writes
from forgehand.core.arguments import Id
from forgehand.core.errors import Conflict, InvalidInput, NotFound
from forgehand.core.operation import Effect, operation
from forgehand.core.paging import OffsetPaging
from forgehand.core.replies import Page
from forgehand.redmine import lookups, scanning, stored
from forgehand.redmine.client import Json, Redmine, name_of

AREA = "issues"

RelationType = Literal[
    "relates", "blocks", "blocked_by", "precedes", "follows", "duplicates", "duplicated_by", "copied_to", "copied_from"
]

# Redmine stores a relation in one direction only.
_FROM_OTHER_END = {"blocks": "blocked", "duplicates": "duplicated", "precedes": "follows", "copied_to": "copied_from"}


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
        kind, other_id = str(raw["relation_type"]), _other_end(raw, issue_id)
        name = relation_name(kind if raw["issue_id"] == issue_id else _FROM_OTHER_END.get(kind, kind))
        other = LinkedIssue.of(visible.get(other_id, {"id": other_id}))
        return cls(name, other.id, other.subject, other.status, other.closed, raw["id"], raw.get("delay") or None)


def related_ids(issue: Json) -> set[int]:
    return {_other_end(raw, issue["id"]) for raw in issue.get("relations", [])}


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


@operation(Effect.WRITE, confined=True)
async def add_issue_relation(
    redmine: Redmine,
    issue_id: Id,
    related_issue_id: Id,
    relation_type: Annotated[RelationType, "Reads as: issueId blocks relatedIssueId"] = "relates",
    delay: Annotated[int | None, "Days between the two, for precedes and follows"] = None,
) -> Relation:
    """Link two issues: related, blocking, duplicate or in sequence. A sequence moves the later issue's dates."""
    if delay and relation_type not in ("precedes", "follows"):
        raise InvalidInput(f"Redmine drops the delay of a {relation_type} relation", "Leave delay out")

    async def look() -> Relation | None:
        _, relations = await parent_and_relations(redmine, await redmine.issue(issue_id, "relations"))
        wanted = (relation_type, related_issue_id)
        return next((r for r in relations if (r.relation_type, r.related_issue_id) == wanted), None)

    if existing := await look():
        cause = f"Issue {issue_id} has that relation already, as relationId {existing.relation_id}"
        raise Conflict(cause, "To change it, remove it first with removeIssueRelation")
    other = await redmine.issue(related_issue_id)
    await lookups.fill_in_closed(redmine, [other])

    async def send() -> Relation:
        fields = {"issue_to_id": related_issue_id, "relation_type": relation_type.removesuffix("_by"), "delay": delay}
        raw = await redmine.write("POST", "issues", issue_id, "relations", key="relation", **fields)
        return Relation.of(raw, issue_id, {related_issue_id: other})

    added = await writes.or_look(send(), look, "listIssueRelations")
    held = {"relationType": added.relation_type, "delay": added.delay or 0}
    writes.confirm(f"Relation {added.relation_id} was added", {"relationType": relation_type, "delay": delay}, held)
    return added


@operation(Effect.WRITE, overwrites=True, confined=True)
async def remove_issue_relation(redmine: Redmine, issue_id: Id, relation_id: Id) -> writes.Deleted:
    """Unlink two issues: delete a relation, by the relationId that getIssue shows."""
    relations = (await redmine.issue(issue_id, "relations")).get("relations", [])
    raw = next((raw for raw in relations if raw["id"] == relation_id), None)
    if raw is None:
        raise NotFound(f"Issue {issue_id} shows no relation {relation_id}", "Take the relationId from getIssue")
    if redmine.is_confined:  # the other issue changes too
        await redmine.issue(_other_end(raw, issue_id))
    await stored.delete(redmine, "relations", relation_id, check_with="listIssueRelations")
    relation = Relation.of(raw, issue_id, {})
    return writes.Deleted(f"relation #{issue_id} {relation.relation_type} #{relation.related_issue_id}")


def _other_end(relation: Json, issue_id: int) -> int:
    return int(relation["issue_to_id"] if relation["issue_id"] == issue_id else relation["issue_id"])
