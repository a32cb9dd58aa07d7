"""Reads spent time, and the activities that it is logged under."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from fractions import Fraction
from typing import Annotated, Any, Literal, Self

from forgehand.core.errors import InvalidInput, looking_up
from forgehand.core.http.connection import Segment
from forgehand.core.names import resolve
from forgehand.core.operations import Effect, Id, OffsetPaging, Page, json_only, operation
from forgehand.core.times import Day
from forgehand.core.writes import Fields
from forgehand.redmine.audience.screening import marked_like
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.custom_fields.labels import Labels, find_time_labels
from forgehand.redmine.domain.days import end_of, start_of
from forgehand.redmine.domain.lookups.people import resolve_person
from forgehand.redmine.domain.projects import Project, ProjectRef
from forgehand.redmine.records import RawNamed, RawTimeEntry, id_of, name_of

MOST_SUMMED = 20_000

Grouping = Literal["person", "issue", "activity", "project", "day", "week", "month"]


@dataclass(frozen=True)
class TimeEntry:
    id: int
    spent_on: str
    hours: float
    user: str | None
    activity: str | None
    project: str | None
    issue_id: int | None
    comments: str | None
    custom_fields: dict[str, Any]

    @classmethod
    def of(cls, entry: RawTimeEntry, labels: Labels) -> Self:
        return cls(
            id=entry.id,
            spent_on=entry.spent_on,
            hours=round(float(hours_of(entry)), 2),
            user=name_of(entry.user),
            activity=name_of(entry.activity),
            project=name_of(entry.project),
            issue_id=id_of(entry.issue),
            comments=entry.comments,
            custom_fields=labels.filled(entry.custom_fields),
        )


@dataclass(frozen=True)
class Total:
    group: str
    hours: float
    entries: int
    id: int | None = json_only()


@dataclass(frozen=True)
class Activity:
    id: int
    name: str
    default: bool | None


def hours_of(entry: RawTimeEntry) -> Fraction:
    """Redmine rounds to two decimals, so three times 20 minutes would add up to 0.99. This undoes that."""
    sent = Fraction(str(entry.hours))
    in_minutes = Fraction(round(sent * 60), 60)
    return in_minutes if round(in_minutes, 2) == sent else sent


def activities_of(project: Project) -> list[RawNamed]:
    return project.raw.time_entry_activities


async def project_meant(redmine: Redmine, project_id: str | None, issue_id: int | None) -> Project | None:
    """The project that was named, or else the issue's."""
    named = await Project.provide(redmine, project_id) if project_id else None
    if issue_id is None:
        return named
    project = await Project.of(redmine, await redmine.issue(issue_id))
    if named and named.id != project.id:
        cause = f"Issue {issue_id} is in project {project.identifier}, not {named.identifier}"
        raise InvalidInput(cause, "Pass issueId alone")
    return project


@operation(Effect.READ, words="ticket")
async def list_time_entries(
    redmine: Redmine,
    paging: OffsetPaging,
    project_id: str | None = None,
    issue_id: Id | None = None,
    user: Annotated[str | None, "A name, or me"] = None,
    activity: str | None = None,
    since: Day | None = None,
    until: Annotated[Day | None, "The last day that counts"] = None,
    group_by: Annotated[Grouping | None, "Gives totals in place of entries"] = None,
) -> Page[TimeEntry] | Page[Total]:
    """List spent (logged) time, newest first, with the total hours of all that match: a timesheet, or with groupBy a
    report of hours by person, issue, activity, day or week."""
    if since and until and since > until:
        raise InvalidInput(f"since ({since}) is after until ({until})", "Swap them")
    project = None
    if issue_id or user:
        project = await project_meant(redmine, project_id, issue_id)
    query: dict[str, Any] = {"issue_id": issue_id}
    if since:
        query["from"] = start_of(since)
    if until:
        query["to"] = end_of(until)
    if user:
        with looking_up("user"):
            person = await resolve_person(redmine, project.id if project else None, user)
        query["user_id"] = person.id
    if activity:
        # The site's activity also matches each project's own copy of it.
        with looking_up("activity"):
            query["activity_id"] = resolve("activity", activity, await lookups.activities(redmine)).id

    async def page(*project_path: Segment) -> Page[TimeEntry] | Page[Total]:
        path = (*project_path, "time_entries")
        if not group_by:
            return await _entries(redmine, path, query, paging)
        summed = await redmine.get_all(RawTimeEntry, *path, key="time_entries", **query)
        totals = paging.slice_whole(await _totals(redmine, summed, group_by))
        return dataclasses.replace(totals, note=f"Total hours: {_sum(summed)}")

    if project:
        return await page(*project.path)
    if project_id:
        return await ProjectRef(redmine, project_id).read(lambda place: page("projects", place))
    return await page()


@operation(Effect.READ, words="entry types")
async def list_activities(redmine: Redmine, paging: OffsetPaging, project_id: str | None = None) -> Page[Activity]:
    """List the activities that time can be logged under, on the site or in one project."""
    known = await lookups.activities(redmine)
    offered: Sequence[RawNamed] = [activity for activity in known if activity.active]
    if project_id:
        offered = activities_of(await Project.provide(redmine, project_id))
    defaults = {activity.name for activity in known if activity.is_default}
    rows = [Activity(activity.id, activity.name, default=activity.name in defaults or None) for activity in offered]
    return paging.slice_whole(rows)


async def _entries(redmine: Redmine, path: Sequence[Segment], query: Fields, paging: OffsetPaging) -> Page[TimeEntry]:
    """The first page has a note with the hours of all pages."""
    entries, total = await redmine.window(RawTimeEntry, path, "time_entries", paging.offset, paging.limit, query)
    if paging.offset:
        note = None
    elif total > MOST_SUMMED:
        note = f"Hours are added up for at most {MOST_SUMMED:,} entries: narrow the filters"
    elif paging.wrap(entries, total).more:
        note = f"Total hours: {_sum(await redmine.get_all(RawTimeEntry, *path, key='time_entries', **query))}"
    else:
        note = f"Total hours: {_sum(entries)}"
    labels = await find_time_labels(redmine, entries)
    return dataclasses.replace(paging.wrap([TimeEntry.of(entry, labels) for entry in entries], total), note=note)


def _sum(entries: Sequence[RawTimeEntry]) -> float:
    return round(float(sum(map(hours_of, entries))), 2)


async def _totals(redmine: Redmine, entries: list[RawTimeEntry], by: Grouping) -> list[Total]:
    """Periods are sorted by time, and other groups with the most hours first."""
    groups = defaultdict(list)
    for entry in entries:
        groups[_group_of(entry, by)].append(entry)
    subjects = {}
    if by == "issue":
        issues = await redmine.issues_by_id(number for _, number in groups if number)
        subjects = {f"#{issue.id}": marked_like(issue.subject, f"#{issue.id} {issue.subject}") for issue in issues}
    totals = []
    for name, group_id in sorted(groups):
        members = groups[name, group_id]
        totals.append(Total(subjects.get(name, name), _sum(members), len(members), id=group_id))
    if by not in ("day", "week", "month"):
        totals.sort(key=lambda total: -total.hours)
    return totals


def _group_of(entry: RawTimeEntry, by: Grouping) -> tuple[str, int | None]:
    """The entry's group, with its id if two may share a name.

    An activity has another id in each project that overrides it.
    """
    day = date.fromisoformat(entry.spent_on)
    match by:
        case "day":
            return day.isoformat(), None
        case "month":
            return day.isoformat()[:7], None
        case "week":
            return f"{day:%G-W%V} from {day - timedelta(day.weekday())}", None
        case "issue":
            if entry.issue is None:
                return "no issue", None
            return f"#{entry.issue.id}", entry.issue.id
        case "activity":
            return name_of(entry.activity) or "none", None
        case "person":
            return entry.user.name, entry.user.id
        case "project":
            return entry.project.name, entry.project.id
