"""Filters for a list of issues. Redmine ignores those that it does not offer, and answers 200."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Annotated, Any, Self

from forgehand.core.arguments import camel_case
from forgehand.core.errors import Forbidden, InvalidInput, Unsupported, looking_up
from forgehand.core.http.connection import Segment
from forgehand.core.names import resolve_each
from forgehand.core.operations import Group
from forgehand.core.records import Empty
from forgehand.core.times import DayOrMoment, DayRange, Days
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups, web
from forgehand.redmine.domain.custom_fields.known import fields_lately_seen, resolve_field
from forgehand.redmine.domain.custom_fields.labels import values_of
from forgehand.redmine.domain.custom_fields.unlabelled import matched_to_stored
from forgehand.redmine.domain.custom_fields.values import stored_as, typed_fields
from forgehand.redmine.domain.days import end_of, instant, start_of
from forgehand.redmine.domain.lookups import rights
from forgehand.redmine.domain.lookups.people import resolve_person
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.domain.web import CustomField
from forgehand.redmine.domain.zones import MACHINE, machine_has_zone, zone_of
from forgehand.redmine.records import RawIssue, RawNamed, id_of
from forgehand.redmine.tools.issues.search import as_question, terms_of

_STATUS_OPERATORS = {"open": "o", "!closed": "o", "closed": "c", "!open": "c", "all": "*", "any": "*", "*": "*"}
_UNSET = "!*"
_PRESENCE = {"none": _UNSET, "!any": _UNSET, "any": "*", "!none": "*"}
_OPTIONAL_FIELDS: dict[str, Callable[[RawIssue], int | str | None]] = {
    "assigned_to_id": lambda issue: id_of(issue.assigned_to),
    "fixed_version_id": lambda issue: id_of(issue.fixed_version),
    "priority_id": lambda issue: issue.priority.id,
    "category_id": lambda issue: id_of(issue.category),
    "due_date": lambda issue: issue.due_date,
    "parent_id": lambda issue: id_of(issue.parent),
}
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]*)?")


@dataclass(frozen=True)
class Filter:
    label: str
    field: str
    operator: str
    values: Sequence[str] = ()
    only: Sequence[str] = ()  # the exact values, if Redmine can filter only by the range that they lie in
    note: str | None = None

    @classmethod
    def named(cls, label: str, field: str, typed: str, entries: Sequence[RawNamed]) -> Self:
        """A leading `!` negates the names, unless it is part of the first name."""
        names = typed.strip()
        starts_with_name = any(names.casefold().startswith(name) for name in _names_like_negations(entries))
        operator = "="
        if names.startswith("!") and not starts_with_name:
            operator = "!"
            names = names.removeprefix("!")
        chosen = resolve_each(label, [names], entries)
        return cls(label, field, operator, [str(entry.id) for entry in chosen])

    @property
    def is_custom(self) -> bool:
        return self.field.startswith("cf_")

    @property
    def may_be_ignored(self) -> bool:
        """Trackers can switch these standard fields off, and their filters go with them."""
        return self.is_custom or self.field in _OPTIONAL_FIELDS

    def plainly_holds_for(self, issue: RawIssue) -> bool:
        held = self._held(issue)
        if self.operator == _UNSET:
            return not held
        return self.operator != "!" and not held.isdisjoint(self.only or self.values)

    def admits(self, issue: RawIssue) -> bool:
        """Whether an issue that Redmine found with this filter really matches it."""
        if not self.only:
            return True
        wanted = {_ordered(value) for value in self.only}
        return any(_ordered(value) in wanted for value in self._held(issue))

    def _held(self, issue: RawIssue) -> set[str]:
        if self.is_custom:
            for field in issue.custom_fields:
                if f"cf_{field.id}" == self.field:
                    return set(values_of(field))
            return set()
        held = _OPTIONAL_FIELDS[self.field](issue)
        return {str(held)} if held else set()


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
    due_date: Days | None = None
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
                found += await _by_custom_fields(redmine, project, self.custom_fields)
        if len({one.field for one in found}) < len(found):
            raise InvalidInput("customFields names a field twice", "Name it once, with a list of values")
        return found


def _names_like_negations(entries: Sequence[RawNamed]) -> list[str]:
    return [entry.name.casefold() for entry in entries if entry.name.startswith("!")]


def as_query(filters: Sequence[Filter]) -> dict[str, Any]:
    """Redmine's long form, in which no value can be taken for an operator or a separator."""
    query: dict[str, Any] = {"f[]": [one.field for one in filters]}
    for one in filters:
        query |= {f"op[{one.field}]": one.operator, f"v[{one.field}][]": list(one.values) or None}
    return query


async def refuse_ignored(
    redmine: Redmine, project_id: Segment | None, filters: Sequence[Filter], rows: Sequence[RawIssue], *, whole: bool
) -> None:
    """Raises unless each filter was applied. For a custom field, matching rows prove that only if they are `whole`."""
    for one in filters:
        if not one.may_be_ignored:
            continue
        rows_can_prove = whole or not one.is_custom
        if rows_can_prove and all(one.plainly_holds_for(row) for row in rows):
            continue
        if await _is_offered(redmine, project_id, one.field):
            continue
        next_step = "The trackers have that field switched off"
        if one.is_custom:
            next_step = 'It must be enabled and "Used as a filter", and needs projectId unless it is for all projects'
        raise Unsupported(f"Redmine ignores the filter on {one.label} here", next_step)


async def _is_offered(redmine: Redmine, project_id: Segment | None, field: str) -> bool:
    """Redmine rejects a filter without a value only if it supports that filter."""
    try:
        await redmine.get(Empty, "issues", project_id=project_id, limit=1, **as_query([Filter(field, field, "=")]))
    except InvalidInput:
        return True
    return False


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
    if field == "due_date":  # this field holds a date without a time
        first = days.first and start_of(days.first)
        last = days.last and end_of(days.last)
    else:
        first = days.first and await _bound(redmine, days.first, MACHINE.start_of)
        last = days.last and await _bound(redmine, days.last, MACHINE.end_of)
    label = camel_case(field)
    if first and last:
        return Filter(label, field, "><", [first, last])
    if first:
        return Filter(label, field, ">=", [first])
    if last:
        return Filter(label, field, "<=", [last])
    return Filter(label, field, _UNSET if days.is_none else "*")


async def _bound(redmine: Redmine, when: date, on_machine: Callable[[date], datetime]) -> str:
    """Redmine interprets a date without a time in the account's zone.

    For an account without one, the caller's machine decides.
    """
    if isinstance(when, datetime):
        return instant(when)
    if machine_has_zone(redmine.call) and await zone_of(redmine) == MACHINE:
        return instant(on_machine(when))
    return when.isoformat()


async def _by_custom_fields(redmine: Redmine, project: Project | None, typed: dict[str, Any]) -> list[Filter]:
    known, gap = await fields_lately_seen(redmine, project)
    named = [resolve_field(name, known, gap) for name in typed]
    project_id = project.id if project else None
    described = await web.describe_for_filter(redmine, [meant.id for meant in named], project_id)
    found = []
    for meant, wanted in zip(named, typed.values(), strict=True):
        field = described.get(meant.id) or CustomField(meant.id, meant.name)
        values = [value.strip() for value in await stored_as(redmine, project_id, field, wanted)]
        note = None
        if field.format is None and values and not isinstance(wanted, bool):
            values, note = await matched_to_stored(redmine, project_id, field, values)
        found.append(replace(_by_values(field, values), note=note))
    return found


def _by_values(field: CustomField, values: list[str]) -> Filter:
    """Given several numbers or dates, Redmine would use only the first."""
    name = f"cf_{field.id}"
    if not values:
        return Filter(field.name, name, _UNSET)
    if len(values) == 1:
        return Filter(field.name, name, "=", values)
    if field.format == "int":
        return Filter(field.name, name, "=", [",".join(values)])
    if field.format in ("float", "date"):
        return Filter(field.name, name, "><", [min(values, key=_ordered), max(values, key=_ordered)], values)
    if field.format is None and all(re.fullmatch(r"[0-9.+-]+", value) for value in values):
        return Filter(field.name, name, "*", only=values)
    return Filter(field.name, name, "=", values)


def _ordered(value: str) -> tuple[float, str]:
    return (float(value), "") if _NUMBER.fullmatch(value) else (0, value)
