"""Adds and removes relations between issues."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from forgehand.core import writes
from forgehand.core.errors import Conflict, InvalidInput, NotFound
from forgehand.core.journal.entries import Action, Item
from forgehand.core.journal.values import Values
from forgehand.core.operations import Effect, Id, operation
from forgehand.core.records import Empty
from forgehand.core.replies import fields_of
from forgehand.core.undoing import Stateful, Undone
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.issues.argument import IssueRef
from forgehand.redmine.domain.issues.relations import relation_name
from forgehand.redmine.domain.issues.side_effects import RESCHEDULED, AffectedIssues, Step
from forgehand.redmine.records import RawJournal, RawRelation, id_of, relation_from
from forgehand.redmine.tools.issues.relations import Relation, parent_and_relations

RelationType = Literal[
    "relates", "blocks", "blocked_by", "precedes", "follows", "duplicates", "duplicated_by", "copied_to", "copied_from"
]

_DATES_STAY = "An undo removes the relation, but the dates that it moved stay"


@dataclass(frozen=True)
class AddedRelation(Relation):
    also_changed: list[str]


@dataclass(frozen=True)
class RelationSubject(Stateful):
    """Found by its two ends, since one that is brought back has a new id."""

    kind: ClassVar[str] = "redmine relation"

    redmine: Redmine
    issue_id: int
    relation_type: str  # as `Relation` names it
    related_id: int

    @property
    def what(self) -> str:
        return f"relation #{self.issue_id} {self.relation_type} #{self.related_id}"

    @property
    def url(self) -> str:
        return self.redmine.page_of(("issues", self.issue_id))

    async def fetch(self) -> RawRelation | None:
        for raw in (await self.redmine.issue(self.issue_id, "relations")).relations:
            kind, other_id = relation_from(self.issue_id, raw)
            if (relation_name(kind), other_id) == (self.relation_type, self.related_id):
                return raw
        return None

    async def add(self, delay: int | None) -> AddedRelation:
        redmine = self.redmine
        (other,) = await lookups.with_is_closed(redmine, [await redmine.issue(self.related_id)])
        steps = []
        if later := {"precedes": self.related_id, "follows": self.issue_id}.get(self.relation_type):
            steps.append(Step(later, RESCHEDULED, f"Issue {later}"))
        affected = await AffectedIssues.trace(redmine, steps)

        def view(raw: RawRelation) -> Relation:
            return Relation.of(raw, self.issue_id, {self.related_id: other})

        def held(raw: RawRelation) -> writes.Fields:
            return {"relation_type": view(raw).relation_type}

        body = {"issue_to_id": self.related_id, "relation_type": self.relation_type.removesuffix("_by"), "delay": delay}
        write = redmine.write("POST", "issues", self.issue_id, "relations", key="relation", **body)
        asked = {"relation_type": self.relation_type, "delay": delay or None}
        what = "The relation was added"
        with self.making({"delay": delay or None}) as item:
            item.one_way = _DATES_STAY if later else None
            added = await write.save(asked, self.fetch, what, "listIssueRelations", answer=RawRelation, fields=held)
        effects = await affected.side_effects()
        if not effects.also_changed:
            item.one_way = None
        return AddedRelation(**fields_of(view(added)), also_changed=effects.also_changed)

    async def delete(self, raw: RawRelation) -> writes.Deleted:
        with self.removing({"delay": raw.delay or None}):
            return await self.redmine.delete("relations", raw.id, what=self.what, check_with="listIssueRelations")

    async def read(self, names: list[str]) -> Values | None:
        # This raises if the other end is hidden or outside --allow, where the relation would only look removed.
        await self.redmine.find(Empty, "issues", self.related_id)
        raw = await self.fetch()
        return {"delay": raw.delay or None} if raw else None

    async def why_kept(self, made_with: Values, now: Values) -> str | None:
        last = await self._last_mention()
        if last and id_of(last.user) != (await self.redmine.me()).id:
            return "someone else has made it again since"
        return await super().why_kept(made_with, now)

    async def remove(self, now: Values) -> None:
        if raw := await self.fetch():
            await self.delete(raw)

    async def undo(self, item: Item, *, dry_run: bool) -> Undone:
        if item.action is not Action.REMOVED or await self.read([]) is not None:
            return await super().undo(item, dry_run=dry_run)
        if why := await self._why_not_back():
            return Undone(left=[why])
        moved = [] if dry_run else (await self.add(item.before.get("delay"))).also_changed
        return Undone(f"brought back, which changed {'; '.join(moved)}" if moved else "brought back")

    async def _why_not_back(self) -> str | None:
        removal = await self._last_mention()
        my_id = (await self.redmine.me()).id
        if removal and id_of(removal.user) != my_id:
            return "someone else has removed it again since"
        if removal is None or self.relation_type not in ("precedes", "follows"):
            return None
        for issue_id in (self.issue_id, self.related_id):
            for journal in (await self.redmine.issue(issue_id, "journals")).journals:
                sets_dates = any(detail.name in ("start_date", "due_date") for detail in journal.details)
                if sets_dates and journal.id > removal.id and id_of(journal.user) != my_id:
                    return f"it would reschedule issues, and someone has changed the dates of #{issue_id} since"
        return None

    async def _last_mention(self) -> RawJournal | None:
        """The last entry of the issue's history in which the relation was added or removed."""
        journals = (await self.redmine.issue(self.issue_id, "journals")).journals
        for journal in sorted(journals, key=lambda journal: -journal.id):
            for detail in journal.details:
                is_this_kind = detail.property == "relation" and relation_name(detail.name) == self.relation_type
                if is_this_kind and str(self.related_id) in (detail.old_value, detail.new_value):
                    return journal
        return None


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
    return await RelationSubject(redmine, ref.id, relation_type, related_issue_id).add(delay)


@operation(Effect.WRITE, overwrites=True, words="ticket dependency link")
async def remove_issue_relation(ref: IssueRef, relation_id: Id) -> writes.Deleted:
    """Unlink two issues: delete a relation, by the relationId that getIssue shows."""
    relations = (await ref.read("relations")).relations
    raw = next((raw for raw in relations if raw.id == relation_id), None)
    if raw is None:
        raise NotFound(f"Issue {ref.id} shows no relation {relation_id}", "Take the relationId from getIssue")
    relation = Relation.of(raw, ref.id, {})
    await ref.redmine.policy.require_record("issues", relation.related_issue_id)  # the other issue changes too
    return await RelationSubject(ref.redmine, ref.id, relation.relation_type, relation.related_issue_id).delete(raw)
