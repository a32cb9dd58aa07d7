"""Filters for a list of issues. Redmine ignores those that it does not offer, and answers 200."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import partial
from typing import Annotated, Any, Self

from forgehand.core.arguments import camel_case
from forgehand.core.errors import Forbidden, InvalidInput, Unsupported, looking_up
from forgehand.core.http.connection import Segment
from forgehand.core.names import resolve_each
from forgehand.core.operations import Group
from forgehand.core.times import DayOrMoment, DayRange, Days
from forgehand.core.untyped import Json, Raw
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.custom_fields.known import fields_lately_seen, resolve_field
from forgehand.redmine.domain.custom_fields.labels import values_of
from forgehand.redmine.domain.custom_fields.unlabelled import matched_to_stored
from forgehand.redmine.domain.custom_fields.values import stored_as, typed_fields
from forgehand.redmine.domain.days import end_of, instant, start_of
from forgehand.redmine.domain.lookups import rights
from forgehand.redmine.domain.lookups.people import resolve_person
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.domain.web.pages import CustomField
from forgehand.redmine.domain.zones import MACHINE, machine_has_zone, zone_of
from forgehand.redmine.records import RawIssue
from forgehand.redmine.tools.issues.search import as_question, terms_of

_STATUS_OPERATORS = {"open": "o", "!closed": "o", "closed": "c", "!open": "c", "all": "*", "any": "*", "*": "*"}
_UNSET = "!*"
_PRESENCE = {"none": _UNSET, "!any": _UNSET, "any": "*", "!none": "*"}
_OPTIONAL_FIELDS = ("assigned_to_id", "fixed_version_id", "priority_id", "category_id", "due_date", "parent_id")
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]*)?")


@dataclass(frozen=True)
class Filter:
    label: str
    field: str
    operator: str
    values: Sequence[str] = ()
    only: Sequence[str] = ()  # where Redmine can be asked only for the range that these lie in
    note: str | None = None

    @classmethod
    def named(cls, label: str, field: str, typed: str, entries: Sequence[Json]) -> Self:
        """`!` before the names negates them, unless it is part of the first."""
        names = typed.strip()
        is_negated = names.startswith("!") and not any(names.casefold().startswith(name) for name in _odd(entries))
        chosen = resolve_each(label, [names[is_negated:]], entries)
        return cls(label, field, "!" if is_negated else "=", [str(entry["id"]) for entry in chosen])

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
        """Of an issue that Redmine has found with this filter."""
        return not self.only or not {*map(_ordered, self._held(issue))}.isdisjoint(map(_ordered, self.only))

    def _held(self, issue: Raw) -> set[str]:
        if self.is_custom:
            return {
                v for raw in issue.get("custom_fields", []) if f"cf_{raw['id']}" == self.field for v in values_of(raw)
            }
        held = issue.get(self.field.removesuffix("_id")) or {}
        return set(values_of({"value": held if isinstance(held, str) else held.get("id")}))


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
        return {name: days for name in ("created_on", "closed_on", "due_date") if (days := getattr(self, name))}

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
        for label, typed, lookup in (
            ("tracker", self.tracker, lookups.trackers),
            ("priority", self.priority, lookups.priorities),
        ):
            if typed:
                with looking_up(label):
                    found.append(Filter.named(label, f"{label}_id", typed, await lookup(redmine)))
        for label, field in (("assignee", "assigned_to_id"), ("author", "author_id"), ("watcher", "watcher_id")):
            if typed := getattr(self, label):
                found.append(await _by_person(redmine, project, label, field, typed))
        for label, field, of_project in (
            ("version", "fixed_version_id", lookups.versions),
            ("category", "category_id", lookups.categories),
        ):
            if typed := getattr(self, label):
                found.append(await _of_project(project, label, field, typed, of_project))
        found += [_by_parent(self.parent_id)] if self.parent_id else []
        found += [await _by_days(redmine, field, days) for field, days in self.dates.items()]
        if self.subject:
            question = as_question(terms_of(self.subject)[0]) or self.subject.strip()
            found.append(Filter("subject", "subject", "~", [question]))
        if self.updated_since:
            found.append(
                Filter(
                    "updatedSince", "updated_on", ">=", [await _bound(redmine, self.updated_since, MACHINE.start_of)]
                )
            )
        if self.custom_fields:
            with looking_up(typed_fields(self.custom_fields)):
                found += await _by_custom_fields(redmine, project, self.custom_fields)
        if len({one.field for one in found}) < len(found):
            raise InvalidInput("customFields names a field twice", "Name it once, with a list of values")
        return found


def _odd(entries: Sequence[Json]) -> list[str]:
    return [entry["name"].casefold() for entry in entries if entry["name"].startswith("!")]


def as_query(filters: Sequence[Filter]) -> Json:
    """Redmine's long form, in which no value can be taken for an operator or a separator."""
    query: Json = {"f[]": [one.field for one in filters]}
    for one in filters:
        query |= {f"op[{one.field}]": one.operator, f"v[{one.field}][]": list(one.values) or None}
    return query


async def refuse_ignored(
    redmine: Redmine, project_id: Segment | None, filters: Sequence[Filter], rows: Sequence[RawIssue], *, whole: bool
) -> None:
    """Raises unless each filter was applied. Matching rows prove that of a custom field only if they are `whole`."""
    for one in (one for one in filters if one.may_be_ignored):
        proven = (whole or not one.is_custom) and all(map(one.plainly_holds_for, rows))
        if not proven and not await _is_offered(redmine, project_id, one.field):
            next_step = 'It must be enabled and "Used as a filter", and needs projectId unless it is for all projects'
            cause = f"Redmine ignores the filter on {one.label} here"
            raise Unsupported(cause, next_step if one.is_custom else "The trackers have that field switched off")


async def _is_offered(redmine: Redmine, project_id: Segment | None, field: str) -> bool:
    """Redmine objects to a filter without a value only if it would apply that filter."""
    try:
        await redmine.get("issues", project_id=project_id, limit=1, **as_query([Filter(field, field, "=")]))
    except InvalidInput:
        return True
    return False


async def _by_status(redmine: Redmine, typed: str) -> Filter:
    if operator := _STATUS_OPERATORS.get(typed.strip().lower()):
        return Filter("status", "status_id", operator)
    with looking_up("status"):
        return Filter.named("status", "status_id", typed, await lookups.statuses(redmine))


async def _by_person(redmine: Redmine, project: Project | None, label: str, field: str, typed: str) -> Filter:
    word = re.sub("nobody|unassigned", "none", typed.strip().lower())
    if word in _PRESENCE and label != "watcher":
        return Filter(label, field, _PRESENCE[word])
    with looking_up(label):
        person = await resolve_person(redmine, project.id if project else None, typed.strip().removeprefix("!"))
    if label == "watcher" and person["id"] != (await redmine.me())["id"]:
        await _check_sees_watchers(redmine, project)
    # Redmine's own `me` takes in the user's groups.
    values = [str(person["id"]), *(["me"] if word.removeprefix("!") == "me" else [])]
    return Filter(label, field, "!" if word.startswith("!") else "=", values)


async def _check_sees_watchers(redmine: Redmine, project: Project | None) -> None:
    """Where the user may not, Redmine finds nothing."""
    if project:
        await rights.require(redmine, project.id, "Filtering by another watcher", "view_issue_watchers")
    elif not (await redmine.me()).get("admin"):
        raise Forbidden("Each project decides who may see its watchers", "Pass projectId too")


async def _of_project(
    project: Project | None, label: str, field: str, typed: str, load: Callable[[Redmine, int], Awaitable[list[Json]]]
) -> Filter:
    presence = _PRESENCE.get(typed.strip().lower())
    if project is None and (label == "category" or not presence):
        raise InvalidInput(f"A {label} belongs to a project", "Pass projectId too")
    if project is None or presence:
        return Filter(label, field, presence or "")
    with looking_up(label):
        return Filter.named(label, field, typed, await load(project.redmine, project.id))


def _by_parent(typed: str) -> Filter:
    if presence := _PRESENCE.get(typed.strip().lower()):
        return Filter("parentId", "parent_id", presence)
    if not re.fullmatch(r"[#0-9\s,;]*[0-9][\s,;]*", typed):
        raise InvalidInput("parentId must be ids, any or none", "Redmine cannot leave out one parent's subtasks")
    return Filter("parentId", "parent_id", "=", [",".join(re.findall("[0-9]+", typed))])


async def _by_days(redmine: Redmine, field: str, days: DayRange) -> Filter:
    ends = []
    if days.first:
        ends.append(
            start_of(days.first) if field == "due_date" else await _bound(redmine, days.first, MACHINE.start_of)
        )
    if days.last:
        ends.append(end_of(days.last) if field == "due_date" else await _bound(redmine, days.last, MACHINE.end_of))
    operator = "><" if ends[1:] else ">=" if days.first else "<=" if days.last else _UNSET if days.is_none else "*"
    return Filter(camel_case(field), field, operator, ends)


async def _bound(redmine: Redmine, when: date, on_machine: Callable[[date], datetime]) -> str:
    """Redmine counts a bare day in the account's zone. For an account without one, the caller's machine decides."""
    if isinstance(when, datetime):
        return instant(when)
    if machine_has_zone(redmine.call) and await zone_of(redmine) == MACHINE:
        return instant(on_machine(when))
    return when.isoformat()


async def _by_custom_fields(redmine: Redmine, project: Project | None, typed: Json) -> list[Filter]:
    known = await fields_lately_seen(redmine, project)
    fields = [(resolve_field(name, *known), wanted) for name, wanted in typed.items()]
    project_id, ids = project.id if project else None, [raw["id"] for raw, _ in fields]
    sources: list[formats.Source] = [
        partial(formats.in_filters, redmine, "issue", project_id, ids),
        partial(formats.in_definitions, redmine, "issue"),
    ]
    described = await formats.describe(map(str, ids), sources)
    found = []
    for raw, wanted in fields:
        field = described.get(raw["id"]) or CustomField(raw["id"], raw["name"])
        values = [value.strip() for value in await stored_as(redmine, project_id, field, wanted)]
        note = None
        if field.format is None and values and not isinstance(wanted, bool):
            values, note = await matched_to_stored(redmine, project_id, field, values)
        found.append(replace(_by_values(field, values), note=note))
    return found


def _by_values(field: CustomField, values: list[str]) -> Filter:
    """Of several numbers or dates, Redmine would use only the first."""
    name = f"cf_{field.id}"
    if not values[1:]:
        return Filter(field.name, name, "=" if values else _UNSET, values)
    if field.format == "int":
        return Filter(field.name, name, "=", [",".join(values)])
    if field.format in ("float", "date"):
        return Filter(field.name, name, "><", [min(values, key=_ordered), max(values, key=_ordered)], values)
    if field.format is None and all(re.fullmatch(r"[0-9.+-]+", value) for value in values):
        return Filter(field.name, name, "*", only=values)
    return Filter(field.name, name, "=", values)


def _ordered(value: str) -> tuple[float, str]:
    return (float(value), "") if _NUMBER.fullmatch(value) else (0, value)
