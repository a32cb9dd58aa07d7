"""The other issues that Redmine changes along with one: parents, followers and duplicates, recursively.

They are traced before a write, so that --allow can refuse it, and read again afterwards, so that the reply names them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Flag, auto
from typing import NamedTuple, Self

from forgehand.core.errors import Failure, Forbidden, NotFound, Unsupported
from forgehand.core.parallel import gather_limited
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.custom_fields.labels import NO_LABELS, Labels
from forgehand.redmine.domain.issues import scanning
from forgehand.redmine.domain.issues.fields import transitions
from forgehand.redmine.records import RawIssue, relation_from

MOST_TRACED = 2_000
MOST_NAMED = 50


class Spread(Flag):
    """How a change to one issue reaches others."""

    NONE = 0
    PROGRESS = auto()  # its parent's priority and progress
    DATES = auto()  # its parent's dates, and those of the issues that follow it
    CLOSING = auto()  # its duplicates close
    SUBTASKS = auto()  # a parent is rescheduled through them


NEW_SUBTASK = Spread.PROGRESS | Spread.DATES
RESCHEDULED = Spread.DATES | Spread.SUBTASKS


class Step(NamedTuple):
    issue_id: int
    spread: Spread  # what happens to it
    subject: str  # what to call it in a refusal


@dataclass(frozen=True)
class SideEffects:
    parent_changed: dict[str, str]
    also_changed: list[str]
    changed_ids: list[int]


@dataclass(frozen=True)
class AffectedIssues:
    redmine: Redmine
    before: dict[int, RawIssue] = field(default_factory=dict)
    labels: Labels = NO_LABELS  # of the custom values in `before`

    @classmethod
    async def trace(cls, redmine: Redmine, steps: Sequence[Step], origin: RawIssue | None = None) -> Self:
        """`origin` is the issue that is written, with its relations and children."""
        issues: dict[int, RawIssue | None] = {origin.id: origin} if origin else {}
        reached: dict[int, Spread] = {}

        def is_new(step: Step) -> bool:
            return step.spread not in reached.get(step.issue_id, Spread.NONE)

        async def load(step: Step) -> None:
            try:
                issues[step.issue_id] = await redmine.issue(step.issue_id, "children", "relations")
            except (NotFound, Forbidden):
                if redmine.policy.is_confined:
                    raise redmine.policy.refusal(step.subject) from None
                issues[step.issue_id] = None

        pending = [step for step in steps if is_new(step)]
        while pending:
            unread = {step.issue_id: step for step in pending if step.issue_id not in issues}
            await gather_limited(load, unread.values())
            if len(issues) > MOST_TRACED:
                raise Unsupported(f"This may change over {MOST_TRACED:,} other issues", "Use the web page")
            onward: list[Step] = []
            for issue_id, spread, _ in pending:
                reached[issue_id] = reached.get(issue_id, Spread.NONE) | spread
                if issue := issues[issue_id]:
                    onward += _onward(issue, spread)
            pending = [step for step in onward if is_new(step)]
        visible = {issue_id: issue for issue_id, issue in issues.items() if issue}
        for spread, relation in ((Spread.DATES, "precedes"), (Spread.CLOSING, "duplicated")):
            sources = [issue for issue_id, issue in visible.items() if spread in reached.get(issue_id, Spread.NONE)]
            await redmine.policy.require_related(sources, [relation])
        return cls(redmine, {issue_id: issue for issue_id, issue in visible.items() if issue is not origin})

    async def side_effects(self, parent_id: int | None = None) -> SideEffects:
        """The side effects on other issues. Those on `parent_id` are returned separately."""
        try:
            after = await scanning.by_id(self.redmine, scanning.whole, self.before)
        except Failure:
            lines = [f"#{issue_id} may have, but could not be read again" for issue_id in self.before]
            return SideEffects({}, shortened(lines), list(self.before))
        parent_changed = {}
        lines = []
        changed_ids = []
        for issue_id in sorted(after):
            changes = transitions(self.before[issue_id], after[issue_id], self.labels)
            if changes:
                changed_ids.append(issue_id)
            if issue_id == parent_id:
                parent_changed = changes
            elif changes:
                listed = ", ".join(f"{name} {change}" for name, change in changes.items())
                lines.append(f"#{issue_id} {listed}")
        return SideEffects(parent_changed, shortened(lines), changed_ids)


def shortened(lines: Sequence[str]) -> list[str]:
    """Each line starts with an issue's number. Past the limit, only the numbers are kept."""
    if len(lines) <= MOST_NAMED:
        return list(lines)
    numbers = dict.fromkeys(line.split()[0] for line in lines[MOST_NAMED:])
    return [*lines[:MOST_NAMED], f"and more on {', '.join(numbers)}"]


def parent_step(issue: RawIssue) -> list[Step]:
    """For a write that takes a subtask from that parent, or gives it one."""
    if issue.parent is None:
        return []
    return [Step(issue.parent.id, NEW_SUBTASK, f"The parent of issue {issue.id}")]


def _onward(issue: RawIssue, spread: Spread) -> Iterator[Step]:
    if Spread.CLOSING in spread and issue.status.is_closed:
        return
    for parent_id, _, subject in parent_step(issue):
        yield Step(parent_id, Spread.PROGRESS | (spread & Spread.DATES), subject)
    if Spread.SUBTASKS in spread:
        for child in issue.children:
            yield Step(child.id, RESCHEDULED, f"A subtask of issue {issue.id}")
    for relation in issue.relations:
        kind, other_id = relation_from(issue.id, relation)
        if Spread.DATES in spread and kind == "precedes":
            yield Step(other_id, RESCHEDULED, f"An issue that follows issue {issue.id}, whose dates would move too,")
        if Spread.CLOSING in spread and kind == "duplicated":
            yield Step(other_id, Spread.CLOSING, f"A duplicate of issue {issue.id}, which would be closed too,")
