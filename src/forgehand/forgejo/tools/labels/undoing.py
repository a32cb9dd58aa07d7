"""What the undo of a label or a milestone must know beyond that of any record."""

from dataclasses import dataclass
from typing import Any, ClassVar

from forgehand.core.journal.values import Values
from forgehand.core.undoing import RestRecord
from forgehand.forgejo.client import Forge
from forgehand.forgejo.records import RawIssue


@dataclass(frozen=True)
class LabelRecord(RestRecord):
    kind: ClassVar[str] = "label"

    api: Forge

    async def why_kept(self, made_with: Values, now: Values) -> str | None:
        if why := await super().why_kept(made_with, now):
            return why
        found = await self.api.get(
            list[RawIssue], *self.path[:3], "issues", labels=now["name"], state="all", page=1, limit=1
        )
        return f"#{found[0].number} has it" if found else None


@dataclass(frozen=True)
class MilestoneRecord(RestRecord):
    kind: ClassVar[str] = "milestone"

    api: Forge

    async def read(self, names: list[str]) -> Values | None:
        return await super().read([*names, "due_on"])  # Gitea erases a date that an edit leaves out

    async def to_send(self, name: str, value: Any) -> Any:
        if name == "due_on" and value is None:
            return (await self.api.product()).no_due_date
        return await super().to_send(name, value)
