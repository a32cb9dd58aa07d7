"""Adds and removes relations between issues."""

from dataclasses import dataclass
from typing import Annotated, Literal

from forgehand.core import writes
from forgehand.core.errors import Conflict, InvalidInput, NotFound
from forgehand.core.operations import Effect, Id, operation
from forgehand.core.replies import fields_of
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.issues.argument import IssueRef
from forgehand.redmine.domain.issues.side_effects import RESCHEDULED, AffectedIssues, Step
from forgehand.redmine.records import RawRelation
from forgehand.redmine.tools.issues.relations import Relation, parent_and_relations

RelationType = Literal[
    "relates", "blocks", "blocked_by", "precedes", "follows", "duplicates", "duplicated_by", "copied_to", "copied_from"
]


@dataclass(frozen=True)
class AddedRelation(Relation):
    also_changed: list[str]


@operation(Effect.WRITE, words="ticket create dependency")
async def add_issue_relation(
    ref: IssueRef,
    related_issue_id: Id,
    relation_type: Annotated[RelationType, "Reads as: issueId blocks relatedIssueId"] = "relates",
    delay: Annotated[int | None, "Days between the two, for precedes and follows"] = None,
) -> AddedRelation:
    """Link two issues: related, blocking, duplicate or in sequence. A sequence moves the later issue's dates."""
    redmine = ref.redmine
    if delay and relation_type not in ("precedes", "follows"):
        raise InvalidInput(f"Redmine drops the delay of a {relation_type} relation", "Leave delay out")

    def is_wanted(relation: Relation) -> bool:
        return relation.relation_type == relation_type and relation.related_issue_id == related_issue_id

    _, relations = await parent_and_relations(redmine, await ref.read("relations"))
    for existing in relations:
        if is_wanted(existing):
            cause = f"Issue {ref.id} has that relation already, as relationId {existing.relation_id}"
            raise Conflict(cause, "To change it, remove it first with removeIssueRelation")
    (other,) = await lookups.with_is_closed(redmine, [await redmine.issue(related_issue_id)])
    steps = []
    if later := {"precedes": related_issue_id, "follows": ref.id}.get(relation_type):
        steps.append(Step(later, RESCHEDULED, f"Issue {later}"))
    affected = await AffectedIssues.trace(redmine, steps)

    def view(raw: RawRelation) -> Relation:
        return Relation.of(raw, ref.id, {related_issue_id: other})

    async def read() -> RawRelation | None:
        issue = await ref.read("relations")
        return next((raw for raw in issue.relations if is_wanted(view(raw))), None)

    def held(raw: RawRelation) -> writes.Fields:
        return {"relation_type": view(raw).relation_type}

    body = {"issue_to_id": related_issue_id, "relation_type": relation_type.removesuffix("_by"), "delay": delay}
    write = redmine.write("POST", "issues", ref.id, "relations", key="relation", **body)
    asked = {"relation_type": relation_type, "delay": delay or None}
    what = "The relation was added"
    added = await write.save(asked, read, what, "listIssueRelations", answer=RawRelation, fields=held)
    effects = await affected.side_effects()
    return AddedRelation(**fields_of(view(added)), also_changed=effects.also_changed)


@operation(Effect.WRITE, overwrites=True, words="ticket dependency link")
async def remove_issue_relation(ref: IssueRef, relation_id: Id) -> writes.Deleted:
    """Unlink two issues: delete a relation, by the relationId that getIssue shows."""
    relations = (await ref.read("relations")).relations
    raw = next((raw for raw in relations if raw.id == relation_id), None)
    if raw is None:
        raise NotFound(f"Issue {ref.id} shows no relation {relation_id}", "Take the relationId from getIssue")
    relation = Relation.of(raw, ref.id, {})
    await ref.redmine.policy.require_record("issues", relation.related_issue_id)  # the other issue changes too
    what = f"relation #{ref.id} {relation.relation_type} #{relation.related_issue_id}"
    return await ref.redmine.delete("relations", relation_id, what=what, check_with="listIssueRelations")
