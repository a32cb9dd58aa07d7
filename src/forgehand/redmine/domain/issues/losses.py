"""What Redmine silently erases when an issue gets another project, tracker or parent."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

from forgehand.core.errors import Conflict
from forgehand.core.operations import Risk
from forgehand.core.writes import Fields
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups, web
from forgehand.redmine.domain.custom_fields.known import fields_lately_seen, fields_of_tracker, has_field, only_in
from forgehand.redmine.domain.custom_fields.labels import Labels, find_labels, values_of
from forgehand.redmine.domain.custom_fields.values import key_of, may_hold_file
from forgehand.redmine.domain.issues import scanning
from forgehand.redmine.domain.issues.checks import disabled_fields
from forgehand.redmine.domain.issues.fields import state_as_text, state_of
from forgehand.redmine.domain.issues.side_effects import shortened
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.records import RawIssue, count_children, id_of, related_ids

AcceptLoss = Annotated[bool, "Erase what a refusal listed"]


@dataclass(frozen=True)
class Loss:
    issue_id: int
    what: str
    is_for_good: bool = False  # no history keeps it
    field: str | None = None  # of the issue that is written
    other_id: int | None = None  # the issue to which a tie is cut


def refuse_unless_accepted(redmine: Redmine, losses: Sequence[Loss], *, accepted: bool) -> None:
    listed = "; ".join(shortened([f"#{loss.issue_id} {loss.what}" for loss in losses]))
    is_for_good = any(loss.is_for_good for loss in losses)
    if losses and not accepted:
        warning = ". No history keeps some of it, so that needs --access full" if is_for_good else ""
        next_step = f"To go ahead, call again with acceptLoss true{warning}"
        raise Conflict(f"This would erase: {listed}. Nothing was stored", next_step)
    if is_for_good:
        redmine.call.require_full_access(Risk.ERASES, f"No history would keep all of this: {listed}. Erasing it")


async def subtree(redmine: Redmine, issue: RawIssue) -> list[RawIssue]:
    """The subtasks that the user sees, at every depth, with their relations."""
    if not issue.children:
        return []
    return await scanning.scan(redmine, scanning.whole, parent_id=f"~{issue.id}", status_id="*", include="relations")


def moved_along(issue: RawIssue, below: Sequence[RawIssue]) -> list[RawIssue]:
    """The subtasks that move too. A subtask in another project stays, and so do its own subtasks."""
    staying = {raw.id for raw in below if raw.project.id != issue.project.id}
    while True:
        children = {raw.id for raw in below if id_of(raw.parent) in staying}
        if children <= staying:
            return [raw for raw in below if raw.id not in staying]
        staying |= children


async def losses_of(
    target: Project, issue: RawIssue, below: Sequence[RawIssue], tracker_id: int, named: Mapping[str, Any]
) -> tuple[list[Loss], Labels]:
    """The losses, and the labels of the lost values. `named` is what the caller sets or clears, which is not lost."""
    redmine = target.redmine
    home = await Project.of(redmine, issue)
    moved = []
    if home.id != target.id:
        moved = [issue, *moved_along(issue, below)]
    lost = {raw.id: await _not_in(target, home, raw) for raw in moved}
    doubtful: set[str] = set()
    if tracker_id != issue.tracker.id:
        certain, possible = await _not_on_tracker(target, tracker_id, issue)
        own = lost.setdefault(issue.id, set())
        doubtful = possible - own
        own.update(certain, possible)

    losing = [raw for raw in moved or [issue] if lost.get(raw.id)]
    labels = await find_labels(redmine, "issue", losing)
    losses: list[Loss] = []
    for raw in losing:
        is_subtask = raw is not issue
        files = await _file_fields(redmine, raw, lost[raw.id])
        for name, text in state_as_text(raw, labels).items():
            if name not in lost[raw.id] or not text:
                continue
            if is_subtask:
                losses.append(Loss(raw.id, f"{name} ({text})", is_for_good=True))
            elif name not in named:
                caveat = ", unless the tracker has that field" if name in doubtful else ""
                losses.append(Loss(raw.id, f"{name} ({text}){caveat}", is_for_good=name in files, field=name))

    if moved:
        await redmine.policy.require_related(moved)
        losses += _cut_by_move(issue, moved, named)
        losses += await _unseen(target, home, issue, below)
    elif parent_id := named.get("parentId"):
        losses += _relations([issue, *below], await _line_of(redmine, parent_id))
    return losses, labels


async def _file_fields(redmine: Redmine, issue: RawIssue, names: Collection[str]) -> set[str]:
    """Those among `names` that may hold a file."""
    formats = web.Learnt.by(redmine).formats
    files = set()
    for field in issue.custom_fields:
        name = key_of(field.name)
        if name in names and await may_hold_file(redmine, formats.get(field.id), values_of(field)):
            files.add(name)
    return files


async def _not_in(target: Project, home: Project, issue: RawIssue) -> set[str]:
    gone = only_in(home, target)
    lost = {key_of(field.name) for field in issue.custom_fields if field.id in gone}
    if issue.category:
        categories = await lookups.categories(target.redmine, target.id)
        if not any(category.name == issue.category.name for category in categories):
            lost.add("category")
    if issue.fixed_version:
        versions = await lookups.versions(target.redmine, target.id)
        if not any(version.id == issue.fixed_version.id for version in versions):
            lost.add("version")
    return lost


async def _not_on_tracker(target: Project, tracker_id: int, issue: RawIssue) -> tuple[set[str], set[str]]:
    """The filled fields that the tracker lacks, and those that it is not known to have."""
    filled_names = [name for name, value in state_of(issue).items() if value]
    certain = set(await disabled_fields(target.redmine, tracker_id, filled_names))
    possible: set[str] = set()
    filled = [field for field in issue.custom_fields if values_of(field)]
    if not filled:
        return certain, possible
    alike, gap = await fields_of_tracker(target, tracker_id)
    kept = {field.id for field in alike if field.is_on_an_issue}
    if gap:
        kept |= await web.tracker_field_ids(target.redmine, tracker_id)
    for field in filled:
        if field.id in kept:
            continue
        if not gap:
            certain.add(key_of(field.name))
        elif not await _is_on_tracker(target, tracker_id, field.id):
            possible.add(key_of(field.name))
    return certain, possible


async def _is_on_tracker(target: Project, tracker_id: int, field_id: int) -> bool:
    """Whether an issue of that tracker is found to have the field, in any project."""
    query: Fields = {"tracker_id": tracker_id, f"cf_{field_id}": "!*", "status_id": "*", "limit": 1}
    issues = await target.redmine.unshown.get(list[RawIssue], "issues", key="issues", **query)
    return any(has_field(issue, field_id) for issue in issues)


def _cut_by_move(issue: RawIssue, moved: Sequence[RawIssue], named: Mapping[str, Any]) -> Iterator[Loss]:
    """The relations that a move may cut. Whether they survive depends on settings that the API does not show."""
    if issue.parent and "parentId" not in named:
        what = f"parentId ({issue.parent.id}), unless the site allows it across these projects"
        yield Loss(issue.id, what, field="parentId", other_id=issue.parent.id)
    for loss in _relations(moved, None):
        yield replace(loss, what=f"{loss.what}, unless the site allows relations across projects")


def _relations(issues: Sequence[RawIssue], ending_in: Collection[int] | None) -> Iterator[Loss]:
    seen = set()
    for raw in issues:
        seen.add(raw.id)
        for other_id in sorted(related_ids(raw) - seen):
            if ending_in is None or other_id in ending_in:
                yield Loss(raw.id, f"its relation to #{other_id}", other_id=other_id)


async def _line_of(redmine: Redmine, issue_id: int) -> set[int]:
    """An issue and its ancestors, none of which may have a relation with its subtask."""
    ancestors = await scanning.scan(redmine, lambda raw: raw.id, child_id=f"~{issue_id}", status_id="*")
    return {issue_id, *ancestors}


async def _unseen(target: Project, home: Project, issue: RawIssue, below: Sequence[RawIssue]) -> list[Loss]:
    losses = []
    if hidden := count_children(issue) - len(below):
        what = f"whatever its {hidden} subtasks that you cannot see would lose"
        losses.append(Loss(issue.id, what, is_for_good=True))
    gone = only_in(home, target)
    if gone and below and not (await home.redmine.me()).admin:
        fields, _ = await fields_lately_seen(home.redmine, home)
        for field in fields:
            if field.id in gone and not field.is_on_an_issue:
                losses.append(Loss(issue.id, f"any value of {field.name} that is hidden from you", is_for_good=True))
    return losses
