"""What the undo of a label or a milestone must know beyond that of any record."""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any, ClassVar

from msgspec import structs

from forgehand.core.journal.entries import Item
from forgehand.core.journal.values import Values
from forgehand.core.undoing import RestRecord, Undone
from forgehand.forgejo.client import Forge
from forgehand.forgejo.domain.deadlines import deadline, due_day
from forgehand.forgejo.records import RawIssue, RawLabel, RawMilestone


@dataclass(frozen=True)
class LabelRecord(RestRecord):
    kind: ClassVar[str] = "label"

    api: Forge

    async def obstacles(self, wanted: Values, now: Values) -> dict[str, str]:
        if "name" in wanted and await self._namesakes(wanted["name"]):
            return {"name": f"another label is now named {wanted['name']}"}
        return {}

    async def why_kept(self, made_with: Values, now: Values) -> str | None:
        if why := await super().why_kept(made_with, now):
            return why
        for issue in await self._candidates(now["name"]):
            if any(label.id == self.path[-1] for label in issue.labels):
                return f"{issue.repository.full_name}#{issue.number} has it"
        return None

    async def _candidates(self, name: str) -> list[RawIssue]:
        """The issues and pulls that may have it. The forge drops a filter that it cannot resolve."""
        # The filter splits a name at commas, and asks for all the labels of one name at once.
        can_filter = "," not in name and not await self._namesakes(name)
        query: dict[str, Any] = {"state": "all", "labels": name if can_filter else None}
        if self.path[0] == "orgs":
            return await self.api.get_all(RawIssue, "repos", "issues", "search", owner=self.path[1], **query)
        return await self.api.get_all(RawIssue, *self.path[:-2], "issues", **query)

    async def _namesakes(self, name: str) -> list[RawLabel]:
        labels = await self.api.get_all(RawLabel, *self.path[:-1])
        return [label for label in labels if label.id != self.path[-1] and label.name.casefold() == name.casefold()]


@dataclass(frozen=True)
class MilestoneRecord(RestRecord):
    kind: ClassVar[str] = "milestone"

    api: Forge

    async def obstacles(self, wanted: Values, now: Values) -> dict[str, str]:
        if "title" in wanted:
            for other in await self._all():
                if other.id != self.path[-1] and other.title.casefold() == wanted["title"].casefold():
                    return {"title": f"another milestone is now named {other.title}"}
        return {}

    async def why_kept(self, made_with: Values, now: Values) -> str | None:
        if now["open_issues"] or now["closed_issues"] or await self._is_in_use():
            return "it has issues or pull requests"
        return await super().why_kept(made_with, now)

    async def _is_in_use(self) -> bool:
        """Newer Forgejo recounts a milestone's issues some seconds after a change."""
        own_id = self.path[-1]
        can_filter = all(other.title != str(own_id) for other in await self._all())  # it tries titles before ids
        query: dict[str, Any] = {"state": "all", "milestones": own_id if can_filter else None}
        issues = await self.api.get_all(RawIssue, *self.path[:-2], "issues", **query)
        return any(issue.milestone and issue.milestone.id == own_id for issue in issues)

    async def _all(self) -> list[RawMilestone]:
        return await self.api.get_all(RawMilestone, *self.path[:-1], state="all")

    async def undo(self, item: Item, *, dry_run: bool) -> Undone:
        by_day = structs.replace(item, before=_by_day(item.before), after=_by_day(item.after))
        return await super().undo(by_day, dry_run=dry_run)

    async def read(self, names: list[str]) -> Values | None:
        now = await super().read([*names, "due_on"])  # Gitea erases a date that an edit leaves out
        return _by_day(now) if now else None

    async def to_send(self, name: str, value: Any) -> Any:
        if name != "due_on":
            return await super().to_send(name, value)
        if value is None:
            return (await self.api.product()).no_due_date
        return await deadline(self.api.repo(*map(str, self.path[1:3])), date.fromisoformat(value))


def _by_day(values: Values) -> dict[str, Any]:
    """Any edit may move a due date's time, so only its day counts."""
    if not values.get("due_on"):
        return dict(values)
    day = due_day(datetime.fromisoformat(values["due_on"]).replace(tzinfo=UTC))
    return {**values, "due_on": day.isoformat() if day else None}
