"""The other issues that Redmine changes along with one: parents, followers and duplicates, and theirs in turn.

They are traced before a write, so that --allow can refuse it, and read again afterwards, so that the reply names them.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Flag, auto
from typing import Self

from forgehand.core.errors import Failure, Forbidden, NotFound, Unsupported
from forgehand.core.parallel import gather_limited
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.issues import scanning
from forgehand.redmine.domain.issues.fields import transitions
from forgehand.redmine.records import RawIssue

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

Step = tuple[int, Spread, str]  # an issue, what happens to it, and what to call it in a refusal


@dataclass(frozen=True)
class SideEffects:
    parent_changed: dict[str, str]
    also_changed: list[str]


@dataclass(frozen=True)
class AffectedIssues:
    redmine: Redmine
    before: dict[int, RawIssue] = field(default_factory=dict)

    @classmethod
    async def trace(cls, redmine: Redmine, steps: Sequence[Step], origin: RawIssue | None = None) -> Self:
        """`origin` is the issue that is written, with its relations and children."""
        issues: dict[int, RawIssue | None] = {origin["id"]: origin} if origin else {}
        reached: dict[int, Spread] = {}

        async def load(step: Step) -> None:
            try:
                issues[step[0]] = await redmine.issue(step[0], "children", "relations")
            except (NotFound, Forbidden):
                if redmine.policy.is_confined:
                    raise redmine.policy.refusal(step[2]) from None
                issues[step[0]] = None

        while steps := [step for step in steps if step[1] & ~reached.get(step[0], Spread.NONE)]:
            await gather_limited(load, {step[0]: step for step in steps if step[0] not in issues}.values())
            if len(issues) > MOST_TRACED:
                raise Unsupported(f"This may change over {MOST_TRACED:,} other issues", "Use the web page")
            for issue_id, spread, _ in steps:
                reached[issue_id] = reached.get(issue_id, Spread.NONE) | spread
            steps = [onward for n, spread, _ in steps if (issue := issues[n]) for onward in _onward(issue, spread)]
        visible = {issue_id: issue for issue_id, issue in issues.items() if issue}
        for spread, relation in ((Spread.DATES, "precedes"), (Spread.CLOSING, "duplicated")):
            sources = [issue for issue_id, issue in visible.items() if spread in reached.get(issue_id, Spread.NONE)]
            await redmine.policy.require_related(sources, [relation])
        return cls(redmine, {issue_id: issue for issue_id, issue in visible.items() if issue is not origin})

    async def side_effects(self, parent_id: int | None = None) -> SideEffects:
        """Those on `parent_id` are given apart."""
        changes = {}
        with suppress(Failure):
            after = await scanning.by_id(self.redmine, scanning.whole, self.before)
            changes = {n: found for n, issue in after.items() if (found := transitions(self.before[n], issue))}
            parent = changes.pop(parent_id or 0, {})
            lines = [f"#{n} {', '.join(map(' '.join, fields.items()))}" for n, fields in sorted(changes.items())]
            return SideEffects(parent, shortened(lines))
        return SideEffects({}, shortened([f"#{n} may have, but could not be read again" for n in self.before]))


def shortened(lines: Sequence[str]) -> list[str]:
    """Each line starts with an issue's number, which is all that is kept of those past the limit."""
    rest = ", ".join(dict.fromkeys(line.split()[0] for line in lines[MOST_NAMED:]))
    return [*lines[:MOST_NAMED], *([f"and more on {rest}"] if rest else [])]


def parent_step(issue: RawIssue) -> list[Step]:
    """For a write that takes a subtask from that parent, or gives it one."""
    return [(issue["parent"]["id"], NEW_SUBTASK, f"The parent of issue {issue['id']}")] if issue.get("parent") else []


def _onward(issue: RawIssue, spread: Spread) -> Iterator[Step]:
    number = issue["id"]
    if Spread.CLOSING in spread and issue["status"].get("is_closed"):
        return
    for parent_id, _, subject in parent_step(issue):
        yield parent_id, Spread.PROGRESS | (spread & Spread.DATES), subject
    if Spread.SUBTASKS in spread:
        yield from ((child["id"], RESCHEDULED, f"A subtask of issue {number}") for child in issue.get("children", []))
    for raw in issue.get("relations", []):
        if Spread.DATES in spread and (raw["relation_type"], raw["issue_id"]) == ("precedes", number):
            yield raw["issue_to_id"], RESCHEDULED, f"An issue that follows issue {number}, whose dates would move too,"
        if Spread.CLOSING in spread and (raw["relation_type"], raw["issue_to_id"]) == ("duplicates", number):
            yield raw["issue_id"], Spread.CLOSING, f"A duplicate of issue {number}, which would be closed too,"
