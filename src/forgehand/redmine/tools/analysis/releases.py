"""A version's status: what it delivered, what puts it at risk, and how it compares with another."""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Annotated, Self

from forgehand.core.operations import Effect, OffsetPaging, Page, operation
from forgehand.core.parallel import gather_limited
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.plugins.story_points import Points
from forgehand.redmine.records import RawEnumeration, RawVersion
from forgehand.redmine.tools.analysis.survey import Facts, Survey, due_date_of, hours, tally

STALE_DAYS = 30


@dataclass(frozen=True)
class Change:
    id: int
    tracker: str
    status: str  # a rejected issue is closed too
    subject: str


@dataclass(frozen=True)
class Changelog:
    version: str
    scope: str
    closed: int
    open: int
    closed_story_points: int | None
    closed_by_tracker: dict[str, int]
    note: str | None
    changes: Page[Change]


@dataclass(frozen=True)
class Risk:
    id: int
    reasons: list[str]
    status: str
    priority: str
    assignee: str | None
    due_date: date | None
    subject: str


@dataclass(frozen=True)
class ReleaseRisks:
    version: str
    scope: str
    due_date: date | None
    days_left: int | None
    open: int
    remaining_hours: float
    open_story_points: int | None
    unestimated: int
    at_risk: int
    by_reason: dict[str, int]
    note: str | None
    risks: Page[Risk]


@dataclass(frozen=True)
class VersionFigures:
    name: str
    status: str
    due_date: date | None
    total: int
    open: int
    closed: int
    overdue: int
    estimated_hours: float
    remaining_hours: float
    story_points: int | None
    open_story_points: int | None
    by_tracker: dict[str, int]
    by_status: dict[str, int]

    @classmethod
    def of(cls, version: RawVersion, issues: list[Facts], points: Points) -> Self:
        closed = sum(issue.closed for issue in issues)
        return cls(
            name=version.name,
            status=version.status,
            due_date=due_date_of(version),
            total=len(issues),
            open=len(issues) - closed,
            closed=closed,
            overdue=sum(issue.overdue for issue in issues),
            estimated_hours=hours(issue.estimated_hours for issue in issues),
            remaining_hours=hours(issue.remaining_hours for issue in issues),
            story_points=points.total(issue.id for issue in issues),
            open_story_points=points.total(issue.id for issue in issues if not issue.closed),
            by_tracker=tally(issue.tracker for issue in issues),
            by_status=tally(issue.status for issue in issues),
        )


@dataclass(frozen=True)
class Comparison:
    scope: str
    note: str | None
    versions: list[VersionFigures]


@operation(Effect.READ, words="generate tickets", includes=("listIssues",))
async def get_version_changelog(survey: Survey, version: str, paging: OffsetPaging) -> Changelog:
    """Get a version's changelog for release notes: its closed issues by tracker. Up to 20,000 issues."""
    found = await survey.version(version)
    closed = await survey.scan(status_id="closed", fixed_version_id=found.id)
    closed.sort(key=lambda issue: issue.tracker)
    points = await _points_on_first_page(survey, closed, paging)
    return Changelog(
        version=found.name,
        scope=survey.scope(found),
        closed=len(closed),
        open=await survey.count(status_id="open", fixed_version_id=found.id),
        closed_story_points=points.total(issue.id for issue in closed),
        closed_by_tracker=tally(issue.tracker for issue in closed),
        note=points.note,
        changes=paging.slice_whole([Change(i.id, i.tracker, i.status, i.subject) for i in closed]),
    )


@operation(Effect.READ, words="readiness tickets", includes=("listIssues",))
async def get_release_risks(survey: Survey, version: str, paging: OffsetPaging) -> ReleaseRisks:
    """Find the risks to a release: a version's open issues that are blocked, overdue, due after it, above the
    default priority, unassigned or idle for 30 days, gravest first. Up to 20,000 issues.
    """
    found = await survey.version(version)
    release = due_date_of(found)
    issues = await survey.scan(status_id="open", fixed_version_id=found.id)
    # Unlike an issue's relations, this filter knows of blockers that the caller may not see.
    blocked = {issue.id for issue in await survey.scan(status_id="open", fixed_version_id=found.id, blocked="*o")}
    high = _above_default(await lookups.priorities(survey.project.redmine))

    now = datetime.now(UTC)

    def signs(issue: Facts) -> dict[str, bool]:
        """The signs of risk, most serious first."""
        return {
            "blocked": issue.id in blocked,
            "overdue": issue.overdue,
            "due after release": bool(release and issue.due_date and issue.due_date > release),
            "high priority": issue.priority in high,
            "unassigned": issue.assignee_id is None,
            "stale": (now - issue.updated_on).days >= STALE_DAYS,
        }

    risks = []
    for issue in sorted(issues, key=lambda issue: tuple(signs(issue).values()), reverse=True):
        reasons = [reason for reason, holds in signs(issue).items() if holds]
        if reasons:
            risks.append(
                Risk(issue.id, reasons, issue.status, issue.priority, issue.assignee, issue.due_date, issue.subject)
            )
    points = await _points_on_first_page(survey, issues, paging)
    return ReleaseRisks(
        version=found.name,
        scope=survey.scope(found),
        due_date=release,
        days_left=(release - survey.today).days if release else None,
        open=len(issues),
        remaining_hours=hours(issue.remaining_hours for issue in issues),
        open_story_points=points.total(issue.id for issue in issues),
        unestimated=sum(issue.estimated_hours is None for issue in issues),
        at_risk=len(risks),
        by_reason=tally(reason for risk in risks for reason in risk.reasons),
        note=points.note,
        risks=paging.with_default_limit(50).slice(risks),
    )


@operation(Effect.READ, words="sprints milestones releases")
async def compare_versions(
    survey: Survey, version: str, other_version: Annotated[str, "The version to compare it with"]
) -> Comparison:
    """Compare two versions side by side: issues, progress, hours and story points. Up to 20,000 issues in each."""

    async def issues_of(found: RawVersion) -> list[Facts]:
        return await survey.scan_for_figures(status_id="*", fixed_version_id=found.id)

    both = [await survey.version(version), await survey.version(other_version)]
    first, second = await gather_limited(issues_of, both)
    points = await survey.points(first + second)
    figures = [VersionFigures.of(both[0], first, points), VersionFigures.of(both[1], second, points)]
    return Comparison(survey.scope(*both), points.note, figures)


async def _points_on_first_page(survey: Survey, issues: list[Facts], paging: OffsetPaging) -> Points:
    """They cost a request for each issue."""
    return Points() if paging.offset else await survey.points(issues)


def _above_default(priorities: list[RawEnumeration]) -> set[str]:
    """Redmine lists priorities lowest first. With no default, it takes the middle one."""
    defaults = (position for position, priority in enumerate(priorities) if priority.is_default)
    default = next(defaults, (len(priorities) - 1) // 2)
    return {priority.name for priority in priorities[default + 1 :]}
