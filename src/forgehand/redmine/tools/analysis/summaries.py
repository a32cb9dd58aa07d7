"""A project's status: its counts, each person's workload, and its stale issues."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Annotated, Self

from forgehand.core.errors import Conflict
from forgehand.core.operations import Effect, OffsetPaging, Page, Range, operation
from forgehand.core.parallel import gather_limited
from forgehand.redmine.api import PAGE_CAP
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.days import end_of
from forgehand.redmine.domain.issues.scanning import MOST_SCANNED, pages_for
from forgehand.redmine.domain.plugins.story_points import Points
from forgehand.redmine.records import RawIssue, RawNamed, RawStatus, name_of
from forgehand.redmine.tools.analysis.survey import Facts, Survey, hours, tally


@dataclass(frozen=True)
class Summary:
    scope: str
    total: int
    open: int
    closed: int
    overdue: int
    open_unassigned: int
    by_status: dict[str, int]
    open_by_tracker: dict[str, int]
    open_by_priority: dict[str, int]

    @classmethod
    def of(cls, scope: str, issues: list[Facts]) -> Self:
        still_open = [issue for issue in issues if not issue.closed]
        return cls(
            scope=scope,
            total=len(issues),
            open=len(still_open),
            closed=len(issues) - len(still_open),
            overdue=sum(issue.overdue for issue in still_open),
            open_unassigned=sum(issue.assignee_id is None for issue in still_open),
            by_status=tally(issue.status for issue in issues),
            open_by_tracker=tally(issue.tracker for issue in still_open),
            open_by_priority=tally(issue.priority for issue in still_open),
        )

    @property
    def adds_up(self) -> bool:
        of_open = {sum(self.open_by_tracker.values()), sum(self.open_by_priority.values())}
        return sum(self.by_status.values()) == self.total and of_open == {self.open}


@dataclass(frozen=True)
class Load:
    assignee: str
    assignee_id: int | None
    open: int
    overdue: int
    unestimated: int
    estimated_hours: float
    remaining_hours: float
    story_points: int | None

    @classmethod
    def of(cls, issues: list[Facts], points: Points) -> Self:
        return cls(
            assignee=issues[0].assignee or "(unassigned)",
            assignee_id=issues[0].assignee_id,
            open=len(issues),
            overdue=sum(issue.overdue for issue in issues),
            unestimated=sum(issue.estimated_hours is None for issue in issues),
            estimated_hours=hours(issue.estimated_hours for issue in issues),
            remaining_hours=hours(issue.remaining_hours for issue in issues),
            story_points=points.total(issue.id for issue in issues),
        )


@dataclass(frozen=True)
class StaleIssue:
    id: int
    idle_days: int
    status: str
    priority: str
    assignee: str | None
    subject: str


@operation(Effect.READ, words="overview statistics health tickets")
async def get_project_summary(survey: Survey) -> Summary:
    """Summarize a project: counts of open, closed, overdue and unassigned issues, by status, tracker and priority."""
    redmine = survey.project.redmine
    total, statuses, trackers, priorities = await asyncio.gather(
        survey.count(status_id="*"), lookups.statuses(redmine), lookups.trackers(redmine), lookups.priorities(redmine)
    )
    if total > MOST_SCANNED or pages_for(total) > len(statuses) + len(trackers) + len(priorities):
        summary = await _counted(survey, total, statuses, trackers, priorities)
        if summary.adds_up:
            return summary
        if total > MOST_SCANNED:
            raise Conflict("Issues changed while they were counted", "Try again")
    return Summary.of(survey.scope(), await survey.scan_for_figures(status_id="*"))


@operation(Effect.READ, words="capacity team tickets")
async def get_workload(survey: Survey, paging: OffsetPaging, version: str | None = None) -> Page[Load]:
    """Show the workload, or who is overloaded: open and overdue issues and hours left per assignee, busiest first.

    Up to 20,000 open issues.
    """
    versions = [await survey.version(version)] if version else []
    version_id = versions[0].id if versions else None
    issues = await survey.scan_for_figures(status_id="open", fixed_version_id=version_id)
    points = await survey.points(issues)
    by_assignee = defaultdict(list)
    for issue in issues:
        by_assignee[issue.assignee_id].append(issue)
    loads = [Load.of(theirs, points) for theirs in by_assignee.values()]
    loads.sort(key=lambda load: (-load.open, load.assignee_id or 0))
    return replace(paging.slice_whole(loads), note=". ".join(filter(None, [survey.scope(*versions), points.note])))


@operation(Effect.READ, words="tickets old abandoned idle", includes=("listIssues",))
async def list_stale_issues(
    survey: Survey, paging: OffsetPaging, days: Annotated[int, Range(1, 36_500), "At most 36500"] = 30
) -> Page[StaleIssue]:
    """List stale issues: open ones not updated for some days, the longest inactive first."""
    now = datetime.now(UTC)

    def row(raw: RawIssue) -> StaleIssue:
        idle = now - raw.updated_on
        return StaleIssue(raw.id, idle.days, raw.status.name, raw.priority.name, name_of(raw.assigned_to), raw.subject)

    page = await survey.project.redmine.page(
        RawIssue,
        "issues",
        key="issues",
        # One request, because an update between two requests would change the order.
        paging=replace(paging, asked_limit=min(paging.limit, PAGE_CAP)),
        view=row,
        status_id="open",
        updated_on=f"<={now - timedelta(days):%Y-%m-%dT%H:%M:%SZ}",
        sort="updated_on,id",
        **survey.filters,
    )
    return replace(page, note=survey.scope())


async def _counted(
    survey: Survey, total: int, statuses: list[RawStatus], trackers: Sequence[RawNamed], priorities: Sequence[RawNamed]
) -> Summary:
    async def by(field: str, entries: Sequence[RawNamed], **filters: str) -> dict[str, int]:
        counts = await gather_limited(lambda entry: survey.count(**filters, **{field: entry.id}), entries)
        ranked = sorted(zip(entries, counts, strict=True), key=lambda pair: -pair[1])
        return {entry.name: count for entry, count in ranked if count}

    by_status = await by("status_id", statuses)
    closed = sum(by_status.get(status.name, 0) for status in statuses if status.is_closed)
    return Summary(
        scope=survey.scope(),
        total=total,
        open=total - closed,
        closed=closed,
        overdue=await survey.count(status_id="open", due_date=f"<={end_of(survey.today - timedelta(1))}"),
        open_unassigned=await survey.count(status_id="open", assigned_to_id="!*"),
        by_status=by_status,
        open_by_tracker=await by("tracker_id", trackers, status_id="open"),
        open_by_priority=await by("priority_id", priorities, status_id="open"),
    )
