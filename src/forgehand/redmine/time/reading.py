"""Reads spent time, and the activities that it is logged under."""

import dataclasses
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, Any, Self

from forgehand.core.errors import InvalidInput, looking_up
from forgehand.core.names import resolve
from forgehand.core.operations import Effect, Id, OffsetPaging, Page, operation
from forgehand.core.times import Day
from forgehand.redmine import lookups
from forgehand.redmine.client import Json, Redmine
from forgehand.redmine.custom_fields.labels import add_labels, filled_fields
from forgehand.redmine.lookups.people import resolve_person
from forgehand.redmine.projects.argument import Project
from forgehand.redmine.records import name_of

MOST_SUMMED = 20_000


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
) -> Page[TimeEntry]:
    """List spent (logged) time, newest first, with the total hours of all that match: a timesheet or report."""
    if since and until and since > until:
        raise InvalidInput(f"since ({since}) is after until ({until})", "Swap them")
    project = await project_meant(redmine, project_id, issue_id)
    path = (*(project.path if project else ()), "time_entries")
    query: Json = {"issue_id": issue_id, "from": since and since.isoformat(), "to": until and until.isoformat()}
    if user:
        with looking_up("user"):
            query["user_id"] = (await resolve_person(redmine, project.id if project else None, user))["id"]
    if activity:
        # The site's activity also matches each project's own copy of it.
        with looking_up("activity"):
            query["activity_id"] = resolve("activity", activity, await lookups.activities(redmine))["id"]
    page = await redmine.page(*path, key="time_entries", paging=paging, **query)
    if paging.offset:
        note = None
    elif (page.total or 0) > MOST_SUMMED:
        note = f"Hours are added up for at most {MOST_SUMMED:,} entries: narrow the filters"
    else:
        entries = await redmine.get_all(*path, key="time_entries", **query) if page.more else page.items
        note = f"Total hours: {round(float(sum(map(hours_of, entries))), 2)}"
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
