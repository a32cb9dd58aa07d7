"""Reads spent time, and the activities that it is logged under."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from fractions import Fraction
from typing import Annotated, Any, Literal, Self

from forgehand.core.errors import InvalidInput, looking_up
from forgehand.core.names import resolve
from forgehand.core.operations import Effect, Id, OffsetPaging, Page, json_only, operation
from forgehand.core.times import Day
from forgehand.core.untyped import Json
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.custom_fields.labels import add_labels, filled_fields
from forgehand.redmine.domain.days import end_of, start_of
from forgehand.redmine.domain.lookups.people import resolve_person
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.records import name_of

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
    def of(cls, entry: Json) -> Self:
        return cls(
            id=entry["id"],
            spent_on=entry["spent_on"],
            hours=round(float(hours_of(entry)), 2),
            user=name_of(entry.get("user")),
            activity=name_of(entry.get("activity")),
            project=name_of(entry.get("project")),
            issue_id=entry.get("issue", {}).get("id"),
            comments=entry.get("comments"),
            custom_fields=filled_fields(entry),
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


def hours_of(entry: Json) -> Fraction:
    """Redmine rounds to two decimals, so three times 20 minutes would add up to 0.99. This undoes that."""
    sent = Fraction(str(entry["hours"]))  # 6.0.0 and 6.0.1 write "3/2"
    in_minutes = Fraction(round(sent * 60), 60)
    return in_minutes if round(in_minutes, 2) == sent else sent


def activities_of(project: Project) -> list[Json]:
    return list(project.raw.get("time_entry_activities", []))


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


@operation(Effect.READ)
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
    project = await project_meant(redmine, project_id, issue_id)
    path = (*(project.path if project else ()), "time_entries")
    query: Json = {"issue_id": issue_id, "from": since and start_of(since), "to": until and end_of(until)}
    if user:
        with looking_up("user"):
            query["user_id"] = (await resolve_person(redmine, project.id if project else None, user))["id"]
    if activity:
        # The site's activity also matches each project's own copy of it.
        with looking_up("activity"):
            query["activity_id"] = resolve("activity", activity, await lookups.activities(redmine))["id"]
    if group_by:
        summed = await redmine.get_all(*path, key="time_entries", **query)
        totals = paging.slice_whole(await _totals(redmine, summed, group_by))
        return dataclasses.replace(totals, note=f"Total hours: {_sum(summed)}")
    page = await redmine.page(*path, key="time_entries", paging=paging, **query)
    if paging.offset:
        note = None
    elif (page.total or 0) > MOST_SUMMED:
        note = f"Hours are added up for at most {MOST_SUMMED:,} entries: narrow the filters"
    else:
        entries = await redmine.get_all(*path, key="time_entries", **query) if page.more else page.items
        note = f"Total hours: {_sum(entries)}"
    await add_labels(redmine, "time_entry", page.items)
    return dataclasses.replace(paging.wrap([TimeEntry.of(entry) for entry in page.items], page.total), note=note)


@operation(Effect.READ)
async def list_activities(redmine: Redmine, paging: OffsetPaging, project_id: str | None = None) -> Page[Activity]:
    """List the activities that time can be logged under, on the site or in one project."""
    known = await lookups.activities(redmine)
    offered = activities_of(await Project.provide(redmine, project_id)) if project_id else known
    defaults = {activity["name"] for activity in known if activity.get("is_default")}
    rows = [Activity(a["id"], a["name"], a["name"] in defaults or None) for a in offered if a.get("active", True)]
    return paging.slice_whole(rows)


def _sum(entries: Sequence[Json]) -> float:
    return round(float(sum(map(hours_of, entries))), 2)


async def _totals(redmine: Redmine, entries: list[Json], by: Grouping) -> list[Total]:
    """Periods in their order, and other groups with the most hours first."""
    groups = defaultdict(list)
    for entry in entries:
        groups[_group_of(entry, by)].append(entry)
    issues = await redmine.issues_by_id(number for _, number in groups if number) if by == "issue" else []
    subjects = {f"#{issue['id']}": f"#{issue['id']} {issue['subject']}" for issue in issues}
    totals = [
        Total(subjects.get(name, name), _sum(own), len(own), id=key) for (name, key), own in sorted(groups.items())
    ]
    return totals if by in ("day", "week", "month") else sorted(totals, key=lambda total: -total.hours)


def _group_of(entry: Json, by: Grouping) -> tuple[str, int | None]:
    """With its id where two may share a name. An activity has another id in each project that overrides it."""
    day = date.fromisoformat(entry["spent_on"])
    match by:
        case "day" | "month":
            return day.isoformat()[: 10 if by == "day" else 7], None
        case "week":
            return f"{day:%G-W%V} from {day - timedelta(day.weekday())}", None
        case "issue":
            return (f"#{entry['issue']['id']}", entry["issue"]["id"]) if "issue" in entry else ("no issue", None)
        case "activity":
            return name_of(entry.get("activity")) or "none", None
    owner = entry["user" if by == "person" else "project"]
    return owner["name"], owner["id"]
