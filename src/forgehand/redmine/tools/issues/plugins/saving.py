"""Changes a checklist and story points in one request, and tells the journal how to take each part back.

The request is an update of the issue, since the plugin's own routes refuse a user who may only tick.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from msgspec import structs

from forgehand.core import writes
from forgehand.core.errors import Conflict, Failure, InvalidInput, OutcomeUnknown
from forgehand.core.http.responses import Response
from forgehand.core.journal.entries import Action, Item, Outcome
from forgehand.core.journal.values import Values
from forgehand.core.undoing import Stateful, Undone
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.issues.checks import check_right
from forgehand.redmine.domain.issues.fields import explained
from forgehand.redmine.domain.issues.side_effects import AffectedIssues, SideEffects, Spread, Step
from forgehand.redmine.domain.plugins.checklists import EDITING, TICKING, RawItem, checklist_of
from forgehand.redmine.domain.plugins.story_points import RawAgileData, agile_data_of
from forgehand.redmine.records import RawIssue, id_of


@dataclass(frozen=True)
class Held:
    """An issue, with those of the plugins' parts that were asked for."""

    issue: RawIssue
    checklist: list[RawItem] | None
    agile: RawAgileData | None

    @classmethod
    async def read(cls, redmine: Redmine, issue_id: int, *, checklist: bool = False, points: bool = False) -> "Held":
        issue = await redmine.issue(issue_id, "children", "relations")
        items = await checklist_of(redmine, issue) if checklist else None
        return cls(issue, items, await agile_data_of(redmine, issue_id) if points else None)

    @property
    def items(self) -> list[RawItem]:
        return self.checklist or []

    @property
    def points(self) -> int | None:
        return self.agile.story_points if self.agile else None

    def with_points(self, points: int | None) -> RawAgileData:
        return RawAgileData(self.agile.id if self.agile else None, points)


@dataclass(frozen=True)
class Edit:
    added: Sequence[RawItem] = ()
    toggled: Sequence[RawItem] = ()  # each as it is to be
    moved: Sequence[RawItem] = ()  # to make room for one that is added
    removed: Sequence[RawItem] = ()
    agile: RawAgileData | None = None

    def body(self) -> dict[str, Any]:
        # The plugin ignores an entry without a subject.
        entries: list[writes.Fields] = []
        entries += [{"id": raw.id, "subject": raw.subject, "is_done": raw.is_done} for raw in self.toggled]
        entries += [{"id": raw.id, "subject": raw.subject, "position": raw.position} for raw in self.moved]
        entries += [{"id": raw.id, "_destroy": "1"} for raw in self.removed]
        for raw in self.added:
            entries.append({name: getattr(raw, name) for name in ("subject", "is_done", "is_section", "position")})
        body: dict[str, Any] = {}
        if entries:
            body["checklists_attributes"] = {str(number): entry for number, entry in enumerate(entries)}
        if self.agile:
            # Without its id the record would be replaced, and the issue would lose its sprint and its rank.
            body["agile_data_attributes"] = structs.asdict(self.agile)
        return body


@dataclass(frozen=True)
class Saved:
    held: Held
    added_ids: list[int] = field(default_factory=list)
    effects: SideEffects | None = None


@dataclass(frozen=True)
class _OfIssue(Stateful):
    redmine: Redmine
    issue_id: int

    @property
    def url(self) -> str:
        return self.redmine.page_of(("issues", self.issue_id))

    def changed(self, before: Values, after: Values) -> Item:
        return self._item(Action.CHANGED, before, after)


@dataclass(frozen=True)
class StoryPoints(_OfIssue):
    kind: ClassVar[str] = "redmine story points"

    @property
    def what(self) -> str:
        return f"the story points of issue #{self.issue_id}"

    async def read(self, names: list[str]) -> Values:
        return {"storyPoints": (await Held.read(self.redmine, self.issue_id, points=True)).points}

    async def restore(self, wanted: Values, now: Values) -> None:
        held = await Held.read(self.redmine, self.issue_id, points=True)
        await save(self.redmine, held, Edit(agile=held.with_points(wanted["storyPoints"])))


@dataclass(frozen=True)
class ChecklistEntry(_OfIssue):
    kind: ClassVar[str] = "redmine checklist item"

    item_id: int
    created_at: str  # the plugin's table can give a removed item's id to the next one

    @classmethod
    def of(cls, redmine: Redmine, issue_id: int, raw: RawItem) -> Self:
        return cls(redmine, issue_id, raw.id, raw.created_at)

    @property
    def what(self) -> str:
        return f"checklist item {self.item_id} of issue #{self.issue_id}"

    def removed(self, raw: RawItem, place: int) -> Item:
        return self._item(Action.REMOVED, {**_values(raw), "heading": raw.is_section, "place": place}, {})

    async def read(self, names: list[str]) -> Values | None:
        raw = self._find(await self._held())
        return _values(raw) if raw else None

    async def _unremove(self, item: Item, now: Values | None, *, dry_run: bool) -> Undone:
        if now and now["text"] != item.before["text"]:  # another item, made in the same second
            now = None
        return await super()._unremove(item, now, dry_run=dry_run)

    async def restore(self, wanted: Values, now: Values) -> None:
        held = await self._held()
        await save(self.redmine, held, Edit(toggled=[structs.replace(self._in(held), is_done=wanted["done"])]))

    async def remove(self, now: Values) -> None:
        held = await self._held()
        await save(self.redmine, held, Edit(removed=[self._in(held)]))

    async def bring_back(self, before: Values) -> None:
        held = await self._held()
        order = list(held.items)
        order.insert(before["place"], RawItem(0, before["text"], before["done"], before["heading"]))
        placed = [structs.replace(raw, position=number) for number, raw in enumerate(order, 1)]
        added = [raw for raw in placed if not raw.id]
        moved = [raw for raw in placed if raw.id and raw not in held.items]
        await save(self.redmine, held, Edit(added=added, moved=moved))

    async def _held(self) -> Held:
        return await Held.read(self.redmine, self.issue_id, checklist=True)

    def _find(self, held: Held) -> RawItem | None:
        return next((raw for raw in held.items if (raw.id, raw.created_at) == (self.item_id, self.created_at)), None)

    def _in(self, held: Held) -> RawItem:
        raw = self._find(held)
        if raw is None:
            raise Conflict(f"Someone removed {self.what} at the same moment")
        return raw


async def save(redmine: Redmine, before: Held, edit: Edit) -> Saved:
    """Raises unless all of it is stored."""
    if not edit.body():
        return Saved(before)
    issue = before.issue
    await _check_rights(redmine, issue, edit)
    steps = []
    if before.checklist is not None:  # a site can derive an issue's progress from its checklist
        steps.append(Step(issue.id, Spread.PROGRESS, "It"))
    affected = await AffectedIssues.trace(redmine, steps, issue)
    new = [Item(Action.MADE, f"a checklist item of issue #{issue.id}", after=_values(raw)) for raw in edit.added]
    others = _items_of(redmine, before, edit)
    items = others + new  # an undo goes backwards, and so takes out the additions first
    for item in items:
        item.place, item.issue_id, item.url = str(issue.project.id), issue.id, redmine.page_of(("issues", issue.id))
    with redmine.call.recorder.writing(*items):
        after = await _put(redmine, before, edit)
        added = _added(before, edit, after)
        for item, raw in zip(new, added, strict=True):
            if raw:
                item.found_as(ChecklistEntry.of(redmine, issue.id, raw).made(_values(raw)))
        are_stored = _are_stored(before, edit, after) + [raw is not None for raw in added]
        dropped = [item for item, is_stored in zip(items, are_stored, strict=True) if not is_stored]
        for item in dropped:
            item.outcome = Outcome.REFUSED
    if dropped:
        cause = f"Redmine accepted the update, but did not change {', '.join(item.what for item in dropped)}"
        raise Conflict(cause, "The user may lack the right. Look with getIssue, and do not repeat what was stored")
    return Saved(after, [raw.id for raw in added if raw], await affected.side_effects(id_of(issue.parent)))


async def _check_rights(redmine: Redmine, issue: RawIssue, edit: Edit) -> None:
    project_id = issue.project.id
    if edit.added or edit.removed:
        await check_right(redmine, project_id, "Adding or removing a checklist item", EDITING)
    if edit.toggled:
        await check_right(redmine, project_id, "Ticking a checklist item", *TICKING)
    if edit.agile:
        await check_right(redmine, project_id, "Changing story points", "edit_issues")


async def _put(redmine: Redmine, before: Held, edit: Edit) -> Held:
    issue_id = before.issue.id

    async def read() -> Held:
        return await Held.read(redmine, issue_id, checklist=before.checklist is not None, points=bool(before.agile))

    async def read_back(response: Response) -> Held:
        try:
            return await read()
        except Failure as failure:
            cause = f"Redmine accepted the update of #{issue_id}, but it could not be read back: {failure.cause}"
            raise OutcomeUnknown(cause, "Look with getIssue before you send it again") from None

    async def equal_items() -> str | None:
        return ", ".join(f"checklist item {raw.id}" for raw in _added(before, edit, await read()) if raw) or None

    async def if_stored() -> Held | None:
        held = await read()
        return held if all(_are_stored(before, edit, held)) else None

    async def if_lost(lost: Failure) -> Held:
        if edit.added:
            raise await writes.possible_duplicate(lost, equal_items, "getIssue")
        return await writes.found_after_loss(lost, if_stored, "getIssue")

    write = redmine.write("PUT", "issues", issue_id, key="issue", **edit.body())
    try:
        return await write.checked_by(read_back, if_lost)
    except InvalidInput as refusal:
        raise explained(refusal) from None


def _items_of(redmine: Redmine, before: Held, edit: Edit) -> list[Item]:
    """For all but the additions, in the order of `_are_stored`."""
    issue_id = before.issue.id
    items = []
    for raw in edit.toggled:
        items.append(
            ChecklistEntry.of(redmine, issue_id, raw).changed({"done": not raw.is_done}, {"done": raw.is_done})
        )
    order = list(before.items)
    for raw in edit.removed:  # an undo goes backwards, so each place is counted without those removed before it
        items.append(ChecklistEntry.of(redmine, issue_id, raw).removed(raw, order.index(raw)))
        order.remove(raw)
    if edit.agile:
        old, new = {"storyPoints": before.points}, {"storyPoints": edit.agile.story_points}
        items.append(StoryPoints(redmine, issue_id).changed(old, new))
    return items


def _are_stored(before: Held, edit: Edit, after: Held) -> list[bool]:
    added = _added(before, edit, after)
    states = {raw.id: raw.is_done for raw in after.items if raw not in added}
    stored = [states.get(raw.id) == raw.is_done for raw in edit.toggled]
    stored += [raw.id not in states for raw in edit.removed]
    if edit.agile:
        stored.append(after.points == edit.agile.story_points)
    return stored


def _added(before: Held, edit: Edit, after: Held) -> list[RawItem | None]:
    """What each addition has become, or None if it was not stored."""
    kept = {raw.id for raw in before.items if raw not in edit.removed}
    new = [raw for raw in after.items if raw.id not in kept]
    found: list[RawItem | None] = []
    for asked in edit.added:
        found.append(next((raw for raw in new if _values(raw) == _values(asked) and raw not in found), None))
    return found


def _values(raw: RawItem) -> dict[str, Any]:
    return {"text": raw.subject, "done": raw.is_done}
