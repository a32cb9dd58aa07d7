"""The issues that an analysis of a project looks at, and the little that it keeps of each."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime
from typing import Annotated, Any, Self

from forgehand.core.names import resolve
from forgehand.core.operations import Group
from forgehand.core.untyped import Json, Raw
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.days import today
from forgehand.redmine.domain.issues import scanning
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.records import RawIssue, name_of


@dataclass(frozen=True, slots=True)
class Facts:
    id: int
    subject: str
    tracker: str
    status: str
    closed: bool
    priority: str
    assignee_id: int | None
    assignee: str | None
    due_date: date | None
    overdue: bool
    updated_on: datetime
    estimated_hours: float | None  # its own, so that a sum counts no subtask twice
    remaining_hours: float


@dataclass(frozen=True)
class Survey(Group):
    project: Project
    subprojects: bool
    today: date

    @classmethod
    async def provide(cls, project: Project, subprojects: Annotated[bool, "Default: true"] = True) -> Self:
        return cls(project, subprojects, await today(project.redmine))

    @property
    def filters(self) -> Json:
        return {"project_id": self.project.id, "subproject_id": "*" if self.subprojects else "!*"}

    def scope(self, *versions: Json) -> str:
        """What was counted, for the reply."""
        extent = "and its subprojects" if self.subprojects else "without subprojects"
        shared = any(version.get("sharing", "none") != "none" for version in versions)
        caveat = "; other projects that share the version are not counted" if shared else ""
        return f"Issues visible to you in {self.project.name} {extent}, on {self.today}{caveat}"

    async def version(self, typed: str) -> Json:
        return resolve("version", typed, await lookups.versions(self.project.redmine, self.project.id))

    async def count(self, **filters: Any) -> int:
        return await self.project.redmine.count_issues(**self.filters, **filters)

    async def scan(self, **filters: Any) -> list[Facts]:
        return await scanning.scan(self.project.redmine, self.facts, **self.filters, **filters)

    def facts(self, raw: RawIssue) -> Facts:
        closed, estimate = raw["status"]["is_closed"], raw.get("estimated_hours")
        due_date = due_date_of(raw)
        return Facts(
            id=raw["id"],
            subject=raw["subject"],
            tracker=raw["tracker"]["name"],
            status=raw["status"]["name"],
            closed=closed,
            priority=raw["priority"]["name"],
            assignee_id=raw.get("assigned_to", {}).get("id"),
            assignee=name_of(raw.get("assigned_to")),
            due_date=due_date,
            overdue=not closed and due_date is not None and due_date < self.today,
            updated_on=datetime.fromisoformat(raw["updated_on"]),
            estimated_hours=estimate,
            remaining_hours=0 if closed else _remaining_hours(raw),
        )


def _remaining_hours(raw: RawIssue) -> float:
    """Few teams keep up both an issue's progress and its logged time, so whichever leaves less counts."""
    estimate: float = raw.get("estimated_hours") or 0
    by_progress: float = estimate * (100 - (raw.get("done_ratio") or 0)) / 100
    return max(min(by_progress, estimate - float(raw.get("spent_hours") or 0)), 0)


def due_date_of(raw: Raw) -> date | None:
    return date.fromisoformat(raw["due_date"]) if raw.get("due_date") else None


def tally(names: Iterable[str]) -> dict[str, int]:
    return dict(Counter(names).most_common())


def hours(amounts: Iterable[float | None]) -> float:
    return round(sum(amount or 0 for amount in amounts), 2)
