"""The formats and choices of custom fields, as the filters on a list's page show them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from forgehand.core.http.connection import Segment
from forgehand.core.records import Record, converted
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.web.answers import CustomField, RecordKind
from forgehand.redmine.domain.web.pages import web_page

_FORMATS = {"integer": "int", "float": "float", "date": "date", "string": "string", "text": "text"}
_PREFIXES = {"issue": "cf_", "project": "project.cf_", "version": "fixed_version.cf_", "time_entry": "cf_"}


class RawFilter(Record, frozen=True):
    name: str = ""
    type: str = ""
    values: list[str | list[object]] = []  # texts, or label and value pairs; only for a filter in use


async def filterable_fields(
    redmine: Redmine, kind: RecordKind, project_id: int | None, ids: Iterable[int] | None = None
) -> list[CustomField]:
    """The fields that are known to be used as filters. Passing their `ids` saves a request."""
    if ids is None:
        ids = await _offered(redmine, kind, project_id, in_use=[])
    in_use = list(ids)
    offered = await _offered(redmine, kind, project_id, in_use)
    fields = [offered[field_id] for field_id in in_use if field_id in offered]
    return [await _with_version_names(redmine, project_id, field) for field in fields]


async def _offered(
    redmine: Redmine, kind: RecordKind, project_id: int | None, in_use: Iterable[int]
) -> dict[int, CustomField]:
    """A page has the choices of only those filters that are `in_use`."""
    project_path: tuple[Segment, ...] = ("projects", project_id) if project_id else ()
    route = "time_entries" if kind == "time_entry" else "issues"
    prefix = _PREFIXES[kind]
    query = {f"{prefix}{field_id}": "*" for field_id in in_use}
    page = await web_page(redmine, *project_path, route, set_filter=1, issue_id=0, **query)
    if page is None:
        return {}
    filters = page.filters()
    fields = {}
    for key, offer in filters.items():
        number = key.removeprefix(prefix)
        if key.startswith(prefix) and number.isdecimal():
            fields[int(number)] = _as_field(int(number), _own_name(key, filters), converted(RawFilter, offer))
    return fields


def _own_name(key: str, filters: Mapping[str, object]) -> str:
    """A version's field is named like "Target version's Size", in the user's language. So is the version's status."""

    def name_of(filter_key: str) -> str:
        return converted(RawFilter, filters[filter_key]).name

    owner, _, _ = key.rpartition(".")
    if f"{owner}.status" not in filters or "status_id" not in filters:
        return name_of(key)
    before, _, after = name_of(f"{owner}.status").partition(name_of("status_id"))
    return name_of(key).removeprefix(before).removesuffix(after)


def _as_field(field_id: int, name: str, offer: RawFilter) -> CustomField:
    """A filter shows only its type and its choices, from which the format follows."""
    choices = {}
    for choice in offer.values:
        if isinstance(choice, str):
            choices[choice] = choice
        else:
            label, value = choice[:2]
            choices[str(value)] = str(label)
    if not offer.type.startswith("list"):
        field_format = _FORMATS.get(offer.type)
    elif list(choices) == ["1", "0"] and choices["1"] != "1":
        field_format = "bool"
    elif choices.get("me", "me") != "me":
        field_format = "user"
        del choices["me"]  # only a filter accepts "me"
    else:
        field_format = "list"
    return CustomField(field_id, name, field_format, choices=choices)


async def _with_version_names(redmine: Redmine, project_id: int | None, field: CustomField) -> CustomField:
    """A filter labels each version with its project too."""
    choices = dict(field.choices or {})
    if not project_id or not any(" - " in label for label in choices.values()):
        return field
    for version in await lookups.versions(redmine, project_id):
        if choices.get(str(version.id)) == f"{version.project.name} - {version.name}":
            choices[str(version.id)] = version.name
    return replace(field, choices=choices)
