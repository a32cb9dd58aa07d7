"""A filter as Redmine takes it. Redmine ignores those that it does not offer, and answers 200."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from forgehand.core.errors import InvalidInput, Unsupported
from forgehand.core.http.connection import Segment
from forgehand.core.names import resolve_each
from forgehand.core.records import Empty
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.custom_fields.labels import values_of
from forgehand.redmine.records import RawIssue, RawNamed, id_of

UNSET = "!*"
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

    @classmethod
    def between(cls, label: str, field: str, first: str | None, last: str | None) -> Self:
        """An inclusive range. With neither end, any value matches."""
        if first and last:
            return cls(label, field, "><", [first, last])
        if first:
            return cls(label, field, ">=", [first])
        if last:
            return cls(label, field, "<=", [last])
        return cls(label, field, "*")

    @property
    def is_custom(self) -> bool:
        return self.field.startswith("cf_")

    @property
    def may_be_ignored(self) -> bool:
        """Trackers can switch these standard fields off, and their filters go with them."""
        return self.is_custom or self.field in _OPTIONAL_FIELDS

    def plainly_holds_for(self, issue: RawIssue) -> bool:
        held = self._held(issue)
        if self.operator == UNSET:
            return not held
        return self.operator != "!" and not held.isdisjoint(self.only or self.values)

    def admits(self, issue: RawIssue) -> bool:
        """Whether an issue that Redmine found with this filter really matches it."""
        if not self.only:
            return True
        wanted = {ordered(value) for value in self.only}
        return any(ordered(value) in wanted for value in self._held(issue))

    def _held(self, issue: RawIssue) -> set[str]:
        if self.is_custom:
            for field in issue.custom_fields:
                if f"cf_{field.id}" == self.field:
                    return set(values_of(field))
            return set()
        held = _OPTIONAL_FIELDS[self.field](issue)
        return {str(held)} if held else set()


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


def ordered(value: str) -> tuple[float, str]:
    return (float(value), "") if _NUMBER.fullmatch(value) else (0, value)
