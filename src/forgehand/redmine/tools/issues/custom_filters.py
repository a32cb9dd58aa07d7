"""Filters on custom fields, each by its field's format."""

import re
from dataclasses import replace
from typing import Any

from forgehand.core.errors import InvalidInput
from forgehand.core.times import parse_day_range
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import web
from forgehand.redmine.domain.custom_fields.known import fields_lately_seen, resolve_field
from forgehand.redmine.domain.custom_fields.unlabelled import matched_to_stored
from forgehand.redmine.domain.custom_fields.values import WITH_CHOICES, stored_as, with_callers_dates
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.domain.web import CustomField
from forgehand.redmine.tools.issues.query import UNSET, Filter, ordered

_RANGE_SIGNS = re.compile(r"[<>]|\.\.| to ")
_NUMBER = r"-?[0-9]+(?:\.[0-9]+)?"


async def by_custom_fields(redmine: Redmine, project: Project | None, typed: dict[str, Any]) -> list[Filter]:
    known, gap = await fields_lately_seen(redmine, project)
    named = [resolve_field(name, known, gap) for name in typed]
    project_id = project.id if project else None
    described = await web.describe_for_filter(redmine, [meant.id for meant in named], project_id)
    found = []
    for meant, wanted in zip(named, typed.values(), strict=True):
        field = described.get(meant.id) or CustomField(meant.id, meant.name)
        found.append(await _by_field(redmine, project_id, field, wanted))
    return found


async def _by_field(redmine: Redmine, project_id: int | None, field: CustomField, wanted: Any) -> Filter:
    if isinstance(wanted, str) and _RANGE_SIGNS.search(wanted):
        if field.format == "date":
            return _by_days(field, await with_callers_dates(redmine, field, wanted))
        if field.format in ("int", "float"):
            return _by_numbers(field, wanted)
    if _is_negated(field, wanted):
        others = await stored_as(redmine, project_id, field, wanted.strip().removeprefix("!"))
        return Filter(field.name, f"cf_{field.id}", "!", others)
    values = [value.strip() for value in await stored_as(redmine, project_id, field, wanted)]
    note = None
    if field.format is None and values and not isinstance(wanted, bool):
        values, note = await matched_to_stored(redmine, project_id, field, values)
    return replace(_by_values(field, values), note=note)


def _is_negated(field: CustomField, wanted: Any) -> bool:
    """A leading `!` negates a choice, unless it is part of a label."""
    if field.format not in WITH_CHOICES or not isinstance(wanted, str) or not wanted.strip().startswith("!"):
        return False
    labels = (field.choices or {}).values()
    return wanted.strip().casefold() not in [label.casefold() for label in labels]


def _by_days(field: CustomField, typed: str) -> Filter:
    try:
        days = parse_day_range(typed)
    except ValueError as wrong:
        raise InvalidInput(f"{field.name} {wrong}", "Correct it") from None
    first = days.first.isoformat() if days.first else None
    last = days.last.isoformat() if days.last else None
    return Filter.between(field.name, f"cf_{field.id}", first, last)


def _by_numbers(field: CustomField, typed: str) -> Filter:
    text = typed.replace(" ", "")
    if bound := re.fullmatch(f"([<>]=)({_NUMBER})", text):
        return Filter(field.name, f"cf_{field.id}", bound[1], [bound[2]])
    if ends := re.fullmatch(rf"({_NUMBER})\.\.({_NUMBER})", text):
        return Filter(field.name, f"cf_{field.id}", "><", sorted(ends.groups(), key=float))
    raise InvalidInput(f"Redmine cannot filter {field.name} by {typed[:50]!r}", "Write it like >=5, <=5 or 5..9")


def _by_values(field: CustomField, values: list[str]) -> Filter:
    """Given several numbers or dates, Redmine would use only the first."""
    name = f"cf_{field.id}"
    if not values:
        return Filter(field.name, name, UNSET)
    if len(values) == 1:
        return Filter(field.name, name, "=", values)
    if field.format == "int":
        return Filter(field.name, name, "=", [",".join(values)])
    if field.format in ("float", "date"):
        return Filter(field.name, name, "><", [min(values, key=ordered), max(values, key=ordered)], values)
    if field.format is None and all(re.fullmatch(r"[0-9.+-]+", value) for value in values):
        return Filter(field.name, name, "*", only=values)
    return Filter(field.name, name, "=", values)
