"""Filters and sort keys for a list of issues. Redmine ignores those that it does not offer, and answers 200."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

from forgehand.core.errors import InvalidInput, Unsupported
from forgehand.core.names import resolve_each, spelling
from forgehand.core.operation import Group
from forgehand.core.times import Day
from forgehand.redmine import lookups
from forgehand.redmine.client import Json, Redmine
from forgehand.redmine.custom_fields import SWITCH, fields_lately_seen, resolve_field
from forgehand.redmine.people import resolve_person
from forgehand.redmine.scope import Project

MOST_SORT_KEYS = 3  # Redmine drops the rest

_STATUS_OPERATORS = {"open": "o", "closed": "c", "all": "*", "any": "*", "*": "*"}
_UNSET = "!*"
_SORT_KEYS = (
    *("id", "project", "tracker", "parent", "status", "priority", "subject", "author", "assigned_to", "category"),
    *("fixed_version", "created_on", "updated_on", "closed_on", "start_date", "due_date", "done_ratio"),
    "estimated_hours",
)
_SORT_SPELLINGS = {spelling(key): key for key in _SORT_KEYS} | {
    "assignee": "assigned_to",
    "version": "fixed_version",
    "created": "created_on",
    "updated": "updated_on",
}


@dataclass(frozen=True)
class Filter:
    label: str
    field: str
    operator: str
    values: Sequence[str] = ()

    @classmethod
    def among(cls, label: str, field: str, entries: Sequence[Json]) -> Self:
        return cls(label, field, "=", [str(entry["id"]) for entry in entries])

    @property
    def is_custom(self) -> bool:
        return self.field.startswith("cf_")

    @property
    def may_be_ignored(self) -> bool:
        """Trackers can switch these standard fields off, and their filters go with them."""
        return self.is_custom or self.field in ("assigned_to_id", "fixed_version_id", "priority_id")

    def plainly_holds_for(self, issue: Json) -> bool:
        if self.is_custom:
            value = next((f.get("value") for f in issue.get("custom_fields", []) if f"cf_{f['id']}" == self.field), "")
        else:
            value = issue.get(self.field.removesuffix("_id"), {}).get("id")
        held = {str(member) for member in (value if isinstance(value, list) else [value]) if member}
        return not held if self.operator == _UNSET else not held.isdisjoint(self.values)


@dataclass(frozen=True)
class IssueFilters(Group):
    status: Annotated[str | None, "open (default), closed, all, or names"] = None
    tracker: str | None = None
    assignee: Annotated[str | None, "A name, me or none"] = None
    author: str | None = None
    priority: str | None = None
    version: str | None = None
    subject: Annotated[str | None, "Words in it"] = None
    updated_since: Day | None = None
    custom_fields: Annotated[dict[str, Any] | None, "{name: value}"] = None

    async def resolved(self, redmine: Redmine, project: Project | None) -> list[Filter]:
        found = [await _by_status(redmine, self.status or "open")]
        for label, typed, lookup in (
            ("tracker", self.tracker, lookups.trackers),
            ("priority", self.priority, lookups.priorities),
        ):
            if typed:
                found.append(Filter.among(label, f"{label}_id", resolve_each(label, [typed], await lookup(redmine))))
        if self.assignee:
            found.append(await _by_person(redmine, project, "assignee", "assigned_to_id", self.assignee))
        if self.author:
            found.append(await _by_person(redmine, project, "author", "author_id", self.author))
        if self.version:
            found.append(await _by_version(redmine, project, self.version))
        if self.subject:
            found.append(Filter("subject", "subject", "~", [self.subject.strip()]))
        if self.updated_since:
            found.append(Filter("updatedSince", "updated_on", ">=", [self.updated_since.isoformat()]))
        for name, value in (self.custom_fields or {}).items():
            found.append(_by_custom_field(resolve_field(name, *await fields_lately_seen(redmine, project)), value))
        if len({one.field for one in found}) < len(found):
            raise InvalidInput("customFields names a field twice", "Name it once, with a list of values")
        return found


def as_query(filters: Sequence[Filter]) -> Json:
    """Redmine's long form, in which no value can be taken for an operator or a separator."""
    query: Json = {"f[]": [one.field for one in filters]}
    for one in filters:
        query |= {f"op[{one.field}]": one.operator, f"v[{one.field}][]": list(one.values) or None}
    return query


async def refuse_ignored(
    redmine: Redmine, project_id: int | None, filters: Sequence[Filter], rows: Sequence[Json], *, whole: bool
) -> None:
    """Raises unless each filter was applied. Matching rows prove that of a custom field only if they are `whole`."""
    for one in (one for one in filters if one.may_be_ignored):
        proven = (whole or not one.is_custom) and all(map(one.plainly_holds_for, rows))
        if not proven and not await _is_offered(redmine, project_id, one.field):
            next_step = 'It must be enabled and "Used as a filter", and needs projectId unless it is for all projects'
            cause = f"Redmine ignores the filter on {one.label} here"
            raise Unsupported(cause, next_step if one.is_custom else "The trackers have that field switched off")


def parse_sort(typed: str) -> str:
    keys = []
    for part in typed.lower().split(","):
        name, *direction = re.split(r"[:\s]+(asc|desc)(?:ending)?$", part.strip())
        if spelling(name) not in _SORT_SPELLINGS:
            raise ValueError(f"must be keys, each with an optional :desc, from {', '.join(_SORT_KEYS)}")
        keys.append(":".join([_SORT_SPELLINGS[spelling(name)], *direction[:1]]))
    if len(keys) > MOST_SORT_KEYS:
        raise ValueError(f"must have at most {MOST_SORT_KEYS} keys")
    return ",".join(keys)


async def _is_offered(redmine: Redmine, project_id: int | None, field: str) -> bool:
    """Redmine objects to a filter without a value only if it would apply that filter."""
    try:
        await redmine.get("issues", project_id=project_id, limit=1, **as_query([Filter(field, field, "=")]))
    except InvalidInput:
        return True
    return False


async def _by_status(redmine: Redmine, typed: str) -> Filter:
    if operator := _STATUS_OPERATORS.get(typed.strip().lower()):
        return Filter("status", "status_id", operator)
    return Filter.among("status", "status_id", resolve_each("status", [typed], await lookups.statuses(redmine)))


async def _by_person(redmine: Redmine, project: Project | None, label: str, field: str, typed: str) -> Filter:
    word = typed.strip().lower()
    if word in ("none", "nobody", "unassigned"):
        return Filter(label, field, _UNSET)
    person = await resolve_person(redmine, project.id if project else None, typed)
    # Redmine's own `me` takes in the user's groups.
    return Filter(label, field, "=", [str(person["id"]), *(["me"] if word == "me" else [])])


async def _by_version(redmine: Redmine, project: Project | None, typed: str) -> Filter:
    if typed.strip().lower() == "none":
        return Filter("version", "fixed_version_id", _UNSET)
    if project is None:
        raise InvalidInput("A version belongs to a project", "Pass projectId too")
    versions = await lookups.versions(redmine, project.id)
    return Filter.among("version", "fixed_version_id", resolve_each("version", [typed], versions))


def _by_custom_field(field: Json, wanted: Any) -> Filter:
    values = []
    for value in wanted if isinstance(wanted, list) else [wanted]:
        if isinstance(value, dict | list):
            raise InvalidInput(f"{field['name']} is given a nested value", "Pass a value, or a list of values")
        if text := "" if value is None else str(value).strip():
            values.append(text)
        if text.lower() in SWITCH:  # the field's type is not told, so both readings are sent
            values.append(SWITCH[text.lower()])
    return Filter(field["name"], f"cf_{field['id']}", "=" if values else _UNSET, values)
