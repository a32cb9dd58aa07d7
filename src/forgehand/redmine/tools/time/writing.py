"""Logs, corrects and deletes spent time."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, Self

from forgehand.core import writes
from forgehand.core.errors import InvalidInput, looking_up
from forgehand.core.journal.entries import Item
from forgehand.core.journal.values import Values
from forgehand.core.names import resolve
from forgehand.core.operations import Effect, Id, operation
from forgehand.core.parallel import both
from forgehand.core.times import Day, Span
from forgehand.core.writes import Fields
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.custom_fields.labels import NO_LABELS, find_time_labels
from forgehand.redmine.domain.custom_fields.values import CustomFields, values_for_record
from forgehand.redmine.domain.days import local_day
from forgehand.redmine.domain.lookups import rights
from forgehand.redmine.domain.lookups.people import resolve_person
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.domain.subjects import RedmineRecord, sent_as
from forgehand.redmine.records import RawTimeEntry, id_of, names_of
from forgehand.redmine.tools.time.reading import TimeEntry, activities_of, hours_of, project_meant


@dataclass(frozen=True)
class TimeRecord(RedmineRecord):
    kind: ClassVar[str] = "redmine time entry"
    route = "time_entries"
    key = "time_entry"
    raw = RawTimeEntry
    sent_as = sent_as("hours", "spent_on", "comments", by_id=("project", "issue", "activity", "user"))

    @classmethod
    def of(cls, redmine: Redmine, entry: RawTimeEntry) -> Self:
        return cls(redmine, entry.id, str(entry.id))

    @property
    def url(self) -> str:
        return f"{self.redmine.http.instance.url}/time_entries/{self.id}/edit"

    def values(self, raw: RawTimeEntry) -> dict[str, Any]:
        return super().values(raw) | {"hours": float(hours_of(raw))}

    async def restore(self, wanted: Values, now: Values) -> None:
        if wanted.get("project"):
            await self.redmine.policy.require_project(wanted["project"]["id"], "Its earlier project")
        if wanted.get("issue"):
            await self.redmine.policy.require_record("issues", wanted["issue"]["id"])
        await super().restore(wanted, now)


@operation(Effect.WRITE, words="ticket create entry record")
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

    async def newest() -> list[RawTimeEntry]:
        query = {"user_id": asked["user_id"], "sort": "created_on:desc"}
        found = await redmine.find_visible(
            list[RawTimeEntry], *project.path, "time_entries", key="time_entries", **query
        )
        return found or []

    write = redmine.write("POST", "time_entries", key="time_entry", custom_fields=custom.body(), **asked)
    permissions = ["edit_time_entries"]
    if asked["user_id"] == (await redmine.me()).id:
        permissions.append("edit_own_time_entries")
    before, why_stays = await both(newest(), rights.why_not_removable(redmine, project.id, *permissions))

    def made(new: RawTimeEntry) -> Item:
        item = TimeRecord.of(redmine, new).made_as(new)
        item.one_way = why_stays
        return item

    try:
        entry = await write.making(made).add(
            asked | custom.asked(),
            newest,
            lambda new: f"time entry {new.id}",
            "listTimeEntries",
            before=before,
            answer=RawTimeEntry,
            fields=lambda new: _held(new, asked) | custom.stored(new),
            match_by=asked,
        )
    except InvalidInput as refusal:
        # Whether there is a default depends on the user's role, which the API does not show.
        if activity is None:
            refusal.next_step += f". The activities here: {', '.join(names_of(activities_of(project)))}"
        raise
    return TimeEntry.of(entry, await find_time_labels(redmine, [entry]))


@operation(Effect.DESTRUCTIVE, overwrites=True, words="change logged")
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
    saving = write.save(
        asked | custom.asked(),
        partial(_entry, redmine, time_entry_id),
        f"Time entry {time_entry_id} was saved",
        "listTimeEntries",
        fields=lambda now: _held(now, asked) | custom.stored(now),
    )
    entry = await TimeRecord.of(redmine, old).edited(old, write, saving)
    return TimeEntry.of(entry, await find_time_labels(redmine, [entry]))


@operation(
    Effect.DESTRUCTIVE,
    overwrites=True,
    words="logged hours",
    one_way="Redmine cannot bring back a time entry; get_change shows its values",
)
async def delete_time_entry(redmine: Redmine, time_entry_id: Id) -> writes.Deleted:
    """Delete (remove) a time entry."""
    entry = await _entry(redmine, time_entry_id)
    project = await Project.of(redmine, entry)
    was = TimeEntry.of(entry, NO_LABELS)
    what = f"time entry {was.id}: {was.hours} h by {was.user} on {was.spent_on} in {project.identifier}"
    old = TimeRecord.of(redmine, entry).values(entry)
    return await redmine.delete("time_entries", time_entry_id, what=what, check_with="listTimeEntries", old=old)


async def _entry(redmine: Redmine, time_entry_id: int) -> RawTimeEntry:
    return await redmine.get(RawTimeEntry, "time_entries", time_entry_id, key="time_entry")


async def _fields(
    project: Project, hours: timedelta | None, spent_on: date | None, activity: str | None, user: str | None
) -> dict[str, Any]:
    redmine = project.redmine
    fields: dict[str, Any] = dict.fromkeys(("hours", "spent_on", "activity_id", "user_id"))
    if user:
        with looking_up("user"):
            fields["user_id"] = (await resolve_person(redmine, project.id, user)).id
    if fields["user_id"] not in (None, (await redmine.me()).id):
        await rights.require(redmine, project.id, "Logging time for someone else", "log_time_for_other_users")
    if hours is not None:
        fields["hours"] = hours / timedelta(hours=1)
    if spent_on:
        fields["spent_on"] = spent_on.isoformat()
    if activity:
        fields["activity_id"] = resolve("activity", activity, activities_of(project)).id
    return fields


def _held(entry: RawTimeEntry, asked: Fields) -> dict[str, Any]:
    """The entry in the form used for a write. Redmine rounds hours, so a difference below a minute is ignored."""
    hours = float(hours_of(entry))
    if asked["hours"] is not None and abs(hours - asked["hours"]) * 60 < 0.9:
        hours = asked["hours"]
    return {
        "hours": hours,
        "spent_on": entry.spent_on,
        "comments": entry.comments,
        "project_id": entry.project.id,
        "issue_id": id_of(entry.issue),
        "activity_id": id_of(entry.activity),
        "user_id": entry.user.id,
    }
