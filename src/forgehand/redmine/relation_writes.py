"""Adds and removes relations between issues."""

from dataclasses import dataclass
from typing import Annotated, Literal

from forgehand.core import writes
from forgehand.core.arguments import Id
from forgehand.core.errors import Conflict, InvalidInput, NotFound
from forgehand.core.operation import Effect, operation
from forgehand.redmine import lookups, stored
from forgehand.redmine.client import Redmine
from forgehand.redmine.relations import Relation, parent_and_relations
from forgehand.redmine.ripple import RESCHEDULED, Ripple

AREA = "issues"

RelationType = Literal[
    "relates", "blocks", "blocked_by", "precedes", "follows", "duplicates", "duplicated_by", "copied_to", "copied_from"
]


@dataclass(frozen=True)
class AddedRelation(Relation):
    also_changed: list[str]


@operation(Effect.WRITE, confined=True)
async def add_issue_relation(
    redmine: Redmine,
    issue_id: Id,
    related_issue_id: Id,
    relation_type: Annotated[RelationType, "Reads as: issueId blocks relatedIssueId"] = "relates",
    delay: Annotated[int | None, "Days between the two, for precedes and follows"] = None,
) -> AddedRelation:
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
    later = {"precedes": related_issue_id, "follows": issue_id}.get(relation_type)
    ripple = await Ripple.trace(redmine, [(later, RESCHEDULED, f"Issue {later}")] if later else [])

    async def send() -> Relation:
        fields = {"issue_to_id": related_issue_id, "relation_type": relation_type.removesuffix("_by"), "delay": delay}
        raw = await redmine.create("issues", issue_id, "relations", key="relation", body={"relation": fields})
        return Relation.of(raw, issue_id, {related_issue_id: other})

    added = await writes.or_look(send(), look, "listIssueRelations")
    held = {"relationType": added.relation_type, "delay": added.delay or 0}
    writes.confirm(f"Relation {added.relation_id} was added", {"relationType": relation_type, "delay": delay}, held)
    return AddedRelation(**vars(added), also_changed=(await ripple.side_effects()).also_changed)


@operation(Effect.WRITE, overwrites=True, confined=True)
async def remove_issue_relation(redmine: Redmine, issue_id: Id, relation_id: Id) -> writes.Deleted:
    """Unlink two issues: delete a relation, by the relationId that getIssue shows."""
    relations = (await redmine.issue(issue_id, "relations")).get("relations", [])
    raw = next((raw for raw in relations if raw["id"] == relation_id), None)
    if raw is None:
        raise NotFound(f"Issue {issue_id} shows no relation {relation_id}", "Take the relationId from getIssue")
    relation = Relation.of(raw, issue_id, {})
    if redmine.is_confined:  # the other issue changes too
        await redmine.issue(relation.related_issue_id)
    await stored.delete(redmine, "relations", relation_id, check_with="listIssueRelations")
    return writes.Deleted(f"relation #{issue_id} {relation.relation_type} #{relation.related_issue_id}")
