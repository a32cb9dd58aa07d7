"""Logs, corrects and deletes spent time."""

from datetime import date, timedelta
from functools import partial
from typing import Annotated, Literal

from forgehand.core import writes
from forgehand.core.errors import InvalidInput, looking_up
from forgehand.core.names import resolve
from forgehand.core.operations import Effect, Id, operation
from forgehand.core.times import Day, Span
from forgehand.core.untyped import Json
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.custom_fields.labels import add_labels
from forgehand.redmine.domain.custom_fields.values import CustomFields, values_for_record
from forgehand.redmine.domain.days import local_day
from forgehand.redmine.domain.lookups import rights
from forgehand.redmine.domain.lookups.people import resolve_person
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.tools.time.reading import TimeEntry, activities_of, hours_of, project_meant


@operation(Effect.WRITE)
async def log_time(
    redmine: Redmine,
    hours: Span,
    issue_id: Id | None = None,
    project_id: str | None = None,
    activity: Annotated[str | None, "Such as Development; needed unless the site has a default"] = None,
    spent_on: Annotated[Day | None, "Default: today"] = None,
    comments: str | None = None,
    user: Annotated[str, "Whose time it is"] = "me",
    custom_fields: CustomFields = None,
) -> TimeEntry:
    """Log (add, book, track) hours spent on an issue or a project."""
    project = await project_meant(redmine, project_id, issue_id)
    if project is None:
        raise InvalidInput("Time is logged on an issue or a project", "Pass issueId or projectId")
    asked = await _fields(project, hours, spent_on or local_day(redmine.call), activity, user)
    asked |= {"issue_id": issue_id, "comments": comments, "project_id": project.id}
    custom = await values_for_record(redmine, custom_fields, "time_entry", project.id)

    async def newest() -> list[Json]:
        found = await redmine.find_visible(
            *project.path, "time_entries", user_id=asked["user_id"], sort="created_on:desc"
        )
        return list(found["time_entries"]) if found else []

    def held(entry: Json) -> Json:
        return _held(entry, asked) | custom.stored(entry)

    write = redmine.write("POST", "time_entries", key="time_entry", custom_fields=custom.body(), **asked)
    try:
        wanted = asked | custom.asked()
        entry = await write.add(
            wanted, newest, lambda new: f"time entry {new['id']}", "listTimeEntries", held, match_by=asked
        )
    except InvalidInput as refusal:
        # Whether there is a default depends on the user's role, which the API does not show.
        if activity is None:
            refusal.next_step += f". The activities here: {', '.join(a['name'] for a in activities_of(project))}"
        raise
    await add_labels(redmine, "time_entry", [entry])
    return TimeEntry.of(entry)


@operation(Effect.DESTRUCTIVE, overwrites=True)
async def update_time_entry(
    redmine: Redmine,
    time_entry_id: Id,
    hours: Span | None = None,
    issue_id: Annotated[Id | None, "Move it to this issue"] = None,
    activity: str | None = None,
    spent_on: Day | None = None,
    comments: str | None = None,
    user: str | None = None,
    custom_fields: CustomFields = None,
    clear: list[Literal["comments", "issueId"]] | None = None,
) -> TimeEntry:
    """Correct (fix, edit) a time entry: its hours, day, activity, comment, issue or user. What is not given stays."""
    given = {"hours": hours, "issueId": issue_id, "activity": activity, "spentOn": spent_on, "comments": comments}
    changed = writes.changes(given | {"user": user, "customFields": custom_fields or None}, clear)
    old = await _entry(redmine, time_entry_id)
    project = await project_meant(redmine, None, issue_id) or await Project.of(redmine, old)
    custom = await values_for_record(redmine, custom_fields, "time_entry", project.id, old)
    asked = await _fields(project, hours, spent_on, activity, user)
    asked |= {"project_id": project.id, "issue_id": changed.get("issueId"), "comments": changed.get("comments")}
    write = redmine.write("PUT", "time_entries", time_entry_id, key="time_entry", custom_fields=custom.body(), **asked)
    read, what = partial(_entry, redmine, time_entry_id), f"Time entry {time_entry_id} was saved"
    entry = await write.save(
        asked | custom.asked(), read, what, "listTimeEntries", lambda now: _held(now, asked) | custom.stored(now)
    )
    await add_labels(redmine, "time_entry", [entry])
    return TimeEntry.of(entry)


@operation(Effect.DESTRUCTIVE, overwrites=True)
async def delete_time_entry(redmine: Redmine, time_entry_id: Id) -> writes.Deleted:
    """Delete (remove) a time entry."""
    entry = await _entry(redmine, time_entry_id)
    project, was = await Project.of(redmine, entry), TimeEntry.of(entry)
    what = f"time entry {was.id}: {was.hours} h by {was.user} on {was.spent_on} in {project.identifier}"
    return await redmine.delete("time_entries", time_entry_id, what=what, check_with="listTimeEntries")


async def _entry(redmine: Redmine, time_entry_id: int) -> Json:
    return dict((await redmine.get("time_entries", time_entry_id))["time_entry"])


async def _fields(
    project: Project, hours: timedelta | None, spent_on: date | None, activity: str | None, user: str | None
) -> Json:
    redmine = project.redmine
    with looking_up("user"):
        user_id = (await resolve_person(redmine, project.id, user))["id"] if user else None
    if user_id not in (None, (await redmine.me())["id"]):
        await rights.require(redmine, project.id, "Logging time for someone else", "log_time_for_other_users")
    return {
        "hours": None if hours is None else hours / timedelta(hours=1),
        "spent_on": spent_on and spent_on.isoformat(),
        "activity_id": resolve("activity", activity, activities_of(project))["id"] if activity else None,
        "user_id": user_id,
    }


def _held(entry: Json, asked: Json) -> Json:
    """The entry in the terms of a write. Redmine rounds hours, which is no difference below a minute."""
    hours = float(hours_of(entry))
    if asked["hours"] is not None and abs(hours - asked["hours"]) * 60 < 0.9:
        hours = asked["hours"]
    ids = {f"{name}_id": entry.get(name, {}).get("id") for name in ("project", "issue", "activity", "user")}
    return ids | {"hours": hours}
