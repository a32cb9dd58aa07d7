"""The tool that changes an issue's checklist and story points."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

from msgspec import structs

from forgehand.core import writes
from forgehand.core.errors import Forbidden, InvalidInput
from forgehand.core.names import resolve
from forgehand.core.operations import Effect, Range, Risk, operation
from forgehand.redmine.domain.days import instant
from forgehand.redmine.domain.issues.argument import IssueRef
from forgehand.redmine.domain.plugins.checklists import RawItem
from forgehand.redmine.domain.plugins.story_points import has_agile_module
from forgehand.redmine.tools.issues.plugins.saving import Edit, Held, Saved, save

LONGEST_ITEM = 512
MOST_POINTS = 1_000_000

Items = Annotated[list[str] | None, "Items by id or whole text"]


@dataclass(frozen=True)
class Updated:
    id: int
    added_ids: list[int]
    ticked: str | None  # such as "2 of 5"
    story_points: int | None
    done_ratio: int | None  # if Redmine has derived a new one
    updated_on: str
    parent_changed: dict[str, str] = field(default_factory=dict)
    also_changed: list[str] = field(default_factory=list)


@operation(
    Effect.WRITE,
    overwrites=True,
    full_access_if=(Risk.ERASES,),
    words="ticket acceptance criteria todo check uncheck done estimate scrum",
    includes=("updateIssue",),
)
async def update_checklist_and_points(
    ref: IssueRef,
    add: Annotated[list[str] | None, "The texts of new items"] = None,
    tick: Items = None,
    untick: Items = None,
    remove: Items = None,
    story_points: Annotated[int, Range(0, MOST_POINTS), f"At most {MOST_POINTS}"] | None = None,
    clear: list[Literal["storyPoints"]] | None = None,
) -> Updated:
    """Add, tick, untick or remove the items of an issue's checklist, and set its story points (Checklists and Agile
    plugins)."""
    redmine = ref.redmine
    lists = {"add": add or None, "tick": tick or None, "untick": untick or None, "remove": remove or None}
    if clear and story_points is not None:
        raise InvalidInput("storyPoints is both given and in clear", "Do one or the other")
    has_points = "storyPoints" in writes.changes({**lists, "storyPoints": story_points}, clear)
    if remove:
        redmine.call.require_full_access(Risk.ERASES, "No history keeps a checklist item, so removing one")
    async with redmine.lock("checklist", ref.id):
        before = await _read(ref, checklist=any(lists.values()), points=has_points)
        edit = _checklist_edit(before, add or [], tick or [], untick or [], remove or [])
        if has_points and story_points != before.points:
            edit = replace(edit, agile=before.with_points(story_points))
        return _reply(before, await save(redmine, before, edit))


async def _read(ref: IssueRef, *, checklist: bool, points: bool) -> Held:
    try:
        return await Held.read(ref.redmine, ref.id, checklist=checklist, points=points)
    except Forbidden:
        project = (await ref.read()).project
        if points and not await has_agile_module(ref.redmine, project.id):
            raise Forbidden(f"The Agile module is off in {project.name}", "Ask a manager of the project") from None
        raise


def _checklist_edit(held: Held, add: list[str], tick: list[str], untick: list[str], remove: list[str]) -> Edit:
    ticked, unticked, removed = (_named(held, names) for names in (tick, untick, remove))
    named = [*ticked, *unticked, *removed]
    for raw in named:
        if named.count(raw) > 1:
            raise InvalidInput(f"Item {raw.id} is in more than one of tick, untick and remove", "Name it once")
        if raw.is_section and raw not in removed:
            raise InvalidInput(f"Item {raw.id} is a heading", "Tick the items below it")
    toggled = [structs.replace(raw, is_done=True) for raw in ticked if not raw.is_done]
    toggled += [structs.replace(raw, is_done=False) for raw in unticked if raw.is_done]
    last = max((raw.position for raw in held.items), default=0)
    added = [RawItem(subject=_text(text), position=position) for position, text in enumerate(add, last + 1)]
    return Edit(added=added, toggled=toggled, removed=removed)


def _named(held: Held, names: list[str]) -> list[RawItem]:
    try:
        return list(dict.fromkeys(resolve("checklist item", name, held.items) for name in names))
    except InvalidInput as unknown:  # whose candidates may be an outsider's text
        raise InvalidInput(unknown.cause, "Pass an item's id, which getIssue shows") from None


def _text(typed: str) -> str:
    text = typed.strip()
    if not 0 < len(text) <= LONGEST_ITEM or len(text.splitlines()) > 1:
        raise InvalidInput(f"An item is one line of 1 to {LONGEST_ITEM} characters", "Reword it, or add several")
    return text


def _reply(before: Held, saved: Saved) -> Updated:
    after = saved.held
    ticked = done_ratio = None
    if after.checklist is not None:
        boxes = [raw.is_done for raw in after.checklist if not raw.is_section]
        ticked = f"{sum(boxes)} of {len(boxes)}"
    if after.issue.done_ratio != before.issue.done_ratio:
        done_ratio = after.issue.done_ratio
    reply = Updated(after.issue.id, saved.added_ids, ticked, after.points, done_ratio, instant(after.issue.updated_on))
    if saved.effects:
        return replace(reply, parent_changed=saved.effects.parent_changed, also_changed=saved.effects.also_changed)
    return reply
