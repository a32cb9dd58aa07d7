"""What Redmine erases, unasked, when an issue gets another project, tracker or parent."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from forgehand.core.errors import Conflict
from forgehand.core.untyped import Json
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.custom_fields import formats
from forgehand.redmine.domain.custom_fields.known import fields_lately_seen, fields_of_tracker, only_in
from forgehand.redmine.domain.custom_fields.labels import add_labels, values_of
from forgehand.redmine.domain.custom_fields.values import key_of, may_hold_file
from forgehand.redmine.domain.issues import scanning
from forgehand.redmine.domain.issues.checks import disabled_fields
from forgehand.redmine.domain.issues.fields import state_of, worded_state
from forgehand.redmine.domain.issues.side_effects import shortened
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.records import RawIssue, count_children, related_ids

AcceptLoss = Annotated[bool, "Erase what a refusal listed"]


@dataclass(frozen=True)
class Loss:
    issue_id: int
    what: str
    is_for_good: bool = False  # no history keeps it


def refuse_unless_accepted(redmine: Redmine, losses: Sequence[Loss], *, accepted: bool) -> None:
    listed = "; ".join(shortened([f"#{loss.issue_id} {loss.what}" for loss in losses]))
    is_for_good = any(loss.is_for_good for loss in losses)
    if losses and not accepted:
        warning = ". No history keeps some of it, so that needs --access full" if is_for_good else ""
        next_step = f"To go ahead, call again with acceptLoss true{warning}"
        raise Conflict(f"This would erase: {listed}. Nothing was stored", next_step)
    if is_for_good:
        redmine.call.require_full_access(f"No history would keep all of this: {listed}. Erasing it")


async def subtree(redmine: Redmine, issue: RawIssue) -> list[RawIssue]:
    """The subtasks that the user sees, at every depth, with their relations."""
    if not issue.get("children"):
        return []
    return await scanning.scan(redmine, scanning.whole, parent_id=f"~{issue['id']}", status_id="*", include="relations")


def moved_along(issue: RawIssue, below: Sequence[RawIssue]) -> list[RawIssue]:
    """A subtask in another project stays, and so do its own."""
    staying = {raw["id"] for raw in below if raw["project"]["id"] != issue["project"]["id"]}
    while more := {raw["id"] for raw in below if raw["parent"]["id"] in staying} - staying:
        staying |= more
    return [raw for raw in below if raw["id"] not in staying]


async def losses_of(
    target: Project, issue: RawIssue, below: Sequence[RawIssue], tracker_id: int, named: Mapping[str, Any]
) -> list[Loss]:
    """`named` is what the caller asks for. A field that is set anew, or cleared, is not lost."""
    redmine, home = target.redmine, await Project.of(target.redmine, issue)
    moved = [issue, *moved_along(issue, below)] if home.id != target.id else []
    lost: dict[int, set[str]] = {raw["id"]: await _not_in(target, home, raw) for raw in moved}
    caveats: dict[tuple[int, str], str] = {}
    if tracker_id != issue["tracker"]["id"]:
        own = lost.setdefault(issue["id"], set())
        certain, possible = await _not_on_tracker(target, tracker_id, issue)
        caveats = {(issue["id"], name): ", unless the tracker has that field" for name in possible - own}
        own.update(certain, possible)
    losing = [raw for raw in moved or [issue] if lost.get(raw["id"])]
    labels = await add_labels(redmine, "issue", losing)
    losses: list[Loss] = []
    for raw in losing:
        files = set()
        for field in raw.get("custom_fields", []):
            name = key_of(field["name"])
            if name in lost[raw["id"]] and await may_hold_file(
                redmine, labels.formats.get(field["id"]), values_of(field)
            ):
                files.add(name)
        for name, text in worded_state(raw).items():
            if name in lost[raw["id"]] and text and (raw is not issue or name not in named):
                what = f"{name} ({text}){caveats.get((raw['id'], name), '')}"
                losses.append(Loss(raw["id"], what, raw is not issue or name in files))
    if moved:
        await redmine.policy.require_related(moved)
        losses += _cut_by_move(issue, moved, named)
        losses += await _unseen(target, home, issue, below)
    elif parent_id := named.get("parentId"):
        losses += _relations([issue, *below], await _line_of(redmine, parent_id))
    return losses


async def _not_in(target: Project, home: Project, issue: RawIssue) -> set[str]:
    redmine, state, gone = target.redmine, state_of(issue), only_in(home, target)
    lost = {key_of(field["name"]) for field in issue.get("custom_fields", []) if field["id"] in gone}
    if state["category"] and str(state["category"]) not in _each("name", await lookups.categories(redmine, target.id)):
        lost.add("category")
    if state["version"] and state["version"].id not in _each("id", await lookups.versions(redmine, target.id)):
        lost.add("version")
    return lost


async def _not_on_tracker(target: Project, tracker_id: int, issue: RawIssue) -> tuple[set[str], set[str]]:
    """The filled fields that the tracker lacks, and those that it is not known to have."""
    lost = set(await disabled_fields(target.redmine, tracker_id, [name for name, v in state_of(issue).items() if v]))
    filled = [field for field in issue.get("custom_fields", []) if values_of(field)]
    if not filled:
        return lost, set()
    alike, gap = await fields_of_tracker(target, tracker_id)
    kept = {field["id"] for field in alike if "value" in field}  # those seen on an issue of that tracker
    if gap:
        kept |= {field.id for field in await formats.in_definitions(target.redmine, "issue", tracker_id)}
    others = [field for field in filled if field["id"] not in kept]
    if not gap:
        return lost | {key_of(field["name"]) for field in others}, set()
    return lost, {
        key_of(field["name"]) for field in others if not await _is_on_tracker(target, tracker_id, field["id"])
    }


async def _is_on_tracker(target: Project, tracker_id: int, field_id: int) -> bool:
    """Whether an issue of that tracker is found to have the field, in any project."""
    query = {"tracker_id": tracker_id, f"cf_{field_id}": "!*", "status_id": "*", "limit": 1}
    issues = (await target.redmine.get("issues", **query))["issues"]
    return any(field_id in _each("id", issue.get("custom_fields", [])) for issue in issues)


def _cut_by_move(issue: RawIssue, moved: Sequence[RawIssue], named: Mapping[str, Any]) -> Iterator[Loss]:
    """Whether these survive depends on settings that the API does not show."""
    if issue.get("parent") and "parentId" not in named:
        yield Loss(issue["id"], f"parentId ({issue['parent']['id']}), unless the site allows it across these projects")
    for loss in _relations(moved, None):
        yield Loss(loss.issue_id, f"{loss.what}, unless the site allows relations across projects", loss.is_for_good)


def _relations(issues: Sequence[RawIssue], ending_in: Collection[int] | None) -> Iterator[Loss]:
    seen = set()
    for raw in issues:
        seen.add(raw["id"])
        others = [n for n in sorted(related_ids(raw) - seen) if ending_in is None or n in ending_in]
        yield from (Loss(raw["id"], f"its relation to #{other}") for other in others)


async def _line_of(redmine: Redmine, issue_id: int) -> set[int]:
    """An issue and its ancestors, with which a subtask can have no relation."""
    return {issue_id, *await scanning.scan(redmine, lambda raw: raw["id"], child_id=f"~{issue_id}", status_id="*")}


async def _unseen(target: Project, home: Project, issue: RawIssue, below: Sequence[RawIssue]) -> list[Loss]:
    losses, gone = [], only_in(home, target)
    if hidden := count_children(issue) - len(below):
        losses.append(Loss(issue["id"], f"whatever its {hidden} subtasks that you cannot see would lose", True))
    if gone and below and not (await home.redmine.me()).get("admin"):
        seen, _ = await fields_lately_seen(home.redmine, home)
        for field in (field for field in seen if field["id"] in gone and "value" not in field):
            losses.append(Loss(issue["id"], f"any value of {field['name']} that is hidden from you", True))
    return losses


def _each(key: str, entries: Sequence[Json]) -> set[Any]:
    return {entry[key] for entry in entries}
