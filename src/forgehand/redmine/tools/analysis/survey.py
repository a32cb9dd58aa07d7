"""The issues that an analysis of a project looks at, and the little that it keeps of each."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime
from typing import Annotated, Any, Self

from forgehand.core.names import resolve
from forgehand.core.operations import Group
from forgehand.core.writes import Fields
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.days import today
from forgehand.redmine.domain.issues import scanning
from forgehand.redmine.domain.plugins.story_points import Points, points_in
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.records import RawIssue, RawVersion, id_of, name_of


@dataclass(frozen=True, slots=True)
class Facts:
    id: int
    project_id: int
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
    estimated_hours: float | None  # without its subtasks', so that a sum counts nothing twice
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
    def filters(self) -> Fields:
        return {"project_id": self.project.id, "subproject_id": "*" if self.subprojects else "!*"}

    def scope(self, *versions: RawVersion) -> str:
        """What was counted, for the reply."""
        extent = "and its subprojects" if self.subprojects else "without subprojects"
        scope = f"Issues visible to you in {self.project.name} {extent}, on {self.today}"
        if any(version.sharing not in ("", "none") for version in versions):
            scope += "; other projects that share the version are not counted"
        return scope

    async def version(self, typed: str) -> RawVersion:
        return resolve("version", typed, await lookups.versions(self.project.redmine, self.project.id))

    async def count(self, **filters: Any) -> int:
        return await self.project.redmine.count_issues(**self.filters, **filters)

    async def scan(self, **filters: Any) -> list[Facts]:
        return await scanning.scan(self.project.redmine, self.facts, **self.filters, **filters)

    async def scan_for_figures(self, **filters: Any) -> list[Facts]:
        """For a reply that shows no subject."""
        return await scanning.scan(self.project.redmine.unshown, self.facts, **self.filters, **filters)

    async def points(self, issues: Iterable[Facts]) -> Points:
        return await points_in(self.project, {issue.id: issue.project_id for issue in issues})

    def facts(self, raw: RawIssue) -> Facts:
        closed = bool(raw.status.is_closed)
        due_date = due_date_of(raw)
        return Facts(
            id=raw.id,
            project_id=raw.project.id,
            subject=raw.subject,
            tracker=raw.tracker.name,
            status=raw.status.name,
            closed=closed,
            priority=raw.priority.name,
            assignee_id=id_of(raw.assigned_to),
            assignee=name_of(raw.assigned_to),
            due_date=due_date,
            overdue=not closed and due_date is not None and due_date < self.today,
            updated_on=raw.updated_on,
            estimated_hours=raw.estimated_hours,
            remaining_hours=0 if closed else _remaining_hours(raw),
        )


def _remaining_hours(raw: RawIssue) -> float:
    """Few teams maintain both an issue's progress and its logged time, so the smaller remainder is used."""
    estimate = raw.estimated_hours or 0
    by_progress = estimate * (100 - raw.done_ratio) / 100
    by_spent_time = estimate - (raw.spent_hours or 0.0)
    return max(min(by_progress, by_spent_time), 0)


def due_date_of(raw: RawIssue | RawVersion) -> date | None:
    return date.fromisoformat(raw.due_date) if raw.due_date else None


def tally(names: Iterable[str]) -> dict[str, int]:
    return dict(Counter(names).most_common())


def hours(amounts: Iterable[float | None]) -> float:
    return round(sum(amount or 0 for amount in amounts), 2)
