"""The arguments that filter a list of issues."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Annotated, Any

from forgehand.core.arguments import Dated, camel_case
from forgehand.core.errors import Forbidden, InvalidInput, looking_up
from forgehand.core.operations import Group
from forgehand.core.times import DayOrMoment, DayRange, Days
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.custom_fields.values import typed_fields
from forgehand.redmine.domain.days import end_of, instant, start_of
from forgehand.redmine.domain.lookups import rights
from forgehand.redmine.domain.lookups.people import resolve_person
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.domain.zones import MACHINE, machine_has_zone, zone_of
from forgehand.redmine.records import RawNamed
from forgehand.redmine.tools.issues.custom_filters import by_custom_fields
from forgehand.redmine.tools.issues.query import UNSET, Filter
from forgehand.redmine.tools.issues.search import as_question, terms_of

_STATUS_OPERATORS = {"open": "o", "!closed": "o", "closed": "c", "!open": "c", "all": "*", "any": "*", "*": "*"}
_PRESENCE = {"none": UNSET, "!any": UNSET, "any": "*", "!none": "*"}


@dataclass(frozen=True)
class IssueFilters(Group):
    status: Annotated[str | None, "open (default), closed, all, or names"] = None
    tracker: str | None = None
    assignee: Annotated[str | None, "A name, me or none"] = None
    author: str | None = None
    watcher: str | None = None
    priority: str | None = None
    version: str | None = None
    category: str | None = None
    parent_id: Annotated[str | None, "Ids, any or none"] = None
    subject: Annotated[str | None, "Words in it"] = None
    updated_since: DayOrMoment | None = None
    created_on: Annotated[Days | None, "Days, as are the next: 2026-01-05..2026-01-09, >2026-01-05, none"] = None
    closed_on: Days | None = None
    due_date: Annotated[Days | None, Dated.DATE] = None
    custom_fields: Annotated[dict[str, Any] | None, "{name: value}"] = None

    @property
    def dates(self) -> dict[str, DayRange]:
        given = {"created_on": self.created_on, "closed_on": self.closed_on, "due_date": self.due_date}
        return {name: days for name, days in given.items() if days}

    @property
    def need_project(self) -> bool:
        """Whether one of them may name something that is looked up in the project."""
        people = {self.assignee, self.author, self.watcher} - {None, "me", "none"}
        return bool(people or self.version or self.category or self.custom_fields)

    @property
    def implied_status(self) -> str:
        """A reopened issue keeps the day on which it was last closed."""
        return "closed" if self.closed_on and not self.closed_on.is_none else "open"

    async def resolved(self, redmine: Redmine, project: Project | None) -> list[Filter]:
        found = [await _by_status(redmine, self.status or self.implied_status)]
        if self.tracker:
            found.append(await _by_name("tracker", "tracker_id", self.tracker, lookups.trackers(redmine)))
        if self.priority:
            found.append(await _by_name("priority", "priority_id", self.priority, lookups.priorities(redmine)))
        if self.assignee:
            found.append(await _by_person(redmine, project, "assignee", "assigned_to_id", self.assignee))
        if self.author:
            found.append(await _by_person(redmine, project, "author", "author_id", self.author))
        if self.watcher:
            found.append(await _by_person(redmine, project, "watcher", "watcher_id", self.watcher))
        if self.version:
            found.append(await _by_version(project, self.version))
        if self.category:
            found.append(await _by_category(project, self.category))
        if self.parent_id:
            found.append(_by_parent(self.parent_id))
        for field, days in self.dates.items():
            found.append(await _by_days(redmine, field, days))
        if self.subject:
            terms, _ = terms_of(self.subject)
            found.append(Filter("subject", "subject", "~", [as_question(terms) or self.subject.strip()]))
        if self.updated_since:
            since = await _bound(redmine, self.updated_since, MACHINE.start_of)
            found.append(Filter("updatedSince", "updated_on", ">=", [since]))
        if self.custom_fields:
            with looking_up(typed_fields(self.custom_fields)):
                found += await by_custom_fields(redmine, project, self.custom_fields)
        if len({one.field for one in found}) < len(found):
            raise InvalidInput("customFields names a field twice", "Name it once, with a list of values")
        return found


async def _by_status(redmine: Redmine, typed: str) -> Filter:
    if operator := _STATUS_OPERATORS.get(typed.strip().lower()):
        return Filter("status", "status_id", operator)
    return await _by_name("status", "status_id", typed, lookups.statuses(redmine))


async def _by_name(label: str, field: str, typed: str, entries: Awaitable[Sequence[RawNamed]]) -> Filter:
    with looking_up(label):
        return Filter.named(label, field, typed, await entries)


async def _by_person(redmine: Redmine, project: Project | None, label: str, field: str, typed: str) -> Filter:
    word = re.sub("nobody|unassigned", "none", typed.strip().lower())
    if word in _PRESENCE and label != "watcher":
        return Filter(label, field, _PRESENCE[word])
    project_id = project.id if project else None
    with looking_up(label):
        person = await resolve_person(redmine, project_id, typed.strip().removeprefix("!"))
    if label == "watcher" and person.id != (await redmine.me()).id:
        await _check_sees_watchers(redmine, project)
    values = [str(person.id)]
    if word.removeprefix("!") == "me":
        values.append("me")  # for Redmine, "me" includes the user's groups
    operator = "!" if word.startswith("!") else "="
    return Filter(label, field, operator, values)


async def _check_sees_watchers(redmine: Redmine, project: Project | None) -> None:
    """If the user may not see watchers, Redmine's filter finds nothing."""
    if project:
        await rights.require(redmine, project.id, "Filtering by another watcher", "view_issue_watchers")
    elif not (await redmine.me()).admin:
        raise Forbidden("Each project decides who may see its watchers", "Pass projectId too")


async def _by_version(project: Project | None, typed: str) -> Filter:
    if presence := _PRESENCE.get(typed.strip().lower()):
        return Filter("version", "fixed_version_id", presence)
    if project is None:
        raise InvalidInput("A version belongs to a project", "Pass projectId too")
    return await _by_name("version", "fixed_version_id", typed, lookups.versions(project.redmine, project.id))


async def _by_category(project: Project | None, typed: str) -> Filter:
    if project is None:
        raise InvalidInput("A category belongs to a project", "Pass projectId too")
    if presence := _PRESENCE.get(typed.strip().lower()):
        return Filter("category", "category_id", presence)
    return await _by_name("category", "category_id", typed, lookups.categories(project.redmine, project.id))


def _by_parent(typed: str) -> Filter:
    if presence := _PRESENCE.get(typed.strip().lower()):
        return Filter("parentId", "parent_id", presence)
    if not re.fullmatch(r"[#0-9\s,;]*[0-9][\s,;]*", typed):
        raise InvalidInput("parentId must be ids, any or none", "Redmine cannot leave out one parent's subtasks")
    return Filter("parentId", "parent_id", "=", [",".join(re.findall("[0-9]+", typed))])


async def _by_days(redmine: Redmine, field: str, days: DayRange) -> Filter:
    label = camel_case(field)
    if days.is_none:
        return Filter(label, field, UNSET)
    is_day = field == "due_date"  # this field holds a date without a time
    first = last = None
    if days.first:
        first = start_of(days.first) if is_day else await _bound(redmine, days.first, MACHINE.start_of)
    if days.last:
        last = end_of(days.last) if is_day else await _bound(redmine, days.last, MACHINE.end_of)
    return Filter.between(label, field, first, last)


async def _bound(redmine: Redmine, when: date, on_machine: Callable[[date], datetime]) -> str:
    """Redmine interprets a date without a time in the account's zone.

    For an account without one, the caller's machine decides.
    """
    if isinstance(when, datetime):
        return instant(when)
    if machine_has_zone(redmine.call) and await zone_of(redmine) == MACHINE:
        return instant(on_machine(when))
    return when.isoformat()
