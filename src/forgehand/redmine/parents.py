"""Redmine derives some of a parent's fields from its subtasks, and leaves no trace in its history."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from forgehand.core.errors import Failure
from forgehand.redmine.client import Redmine
from forgehand.redmine.issue_fields import difference, state_of

DERIVED = frozenset({"priority", "startDate", "dueDate", "doneRatio"})


@dataclass(frozen=True)
class ParentWatch:
    redmine: Redmine
    parent_id: int | None
    before: Mapping[str, Any] | None

    @classmethod
    async def start(cls, redmine: Redmine, parent_id: int | None) -> Self:
        return cls(redmine, parent_id, await _state(redmine, parent_id))

    async def changes(self) -> dict[str, str]:
        """Nothing for a parent that cannot be read: the write itself has happened either way."""
        if not self.before or not (after := await _state(self.redmine, self.parent_id)):
            return {}
        changed, cleared = difference(self.before, after)
        shown = [name for name in (*changed, *cleared) if name in DERIVED]
        return {name: f"{_worded(self.before[name])} → {_worded(after[name])}" for name in shown}


async def _state(redmine: Redmine, issue_id: int | None) -> Mapping[str, Any] | None:
    with suppress(Failure):
        return state_of(await redmine.issue(issue_id)) if issue_id else None
    return None


def _worded(value: object) -> str:
    return "none" if value in (None, "") else str(value)
