"""The formats and choices of custom fields, for a record whose own form cannot be read.

The form for a new record takes no API key. So they come from the forms of existing issues, from the filters on a
list's page, and from an administrator's list of definitions.
"""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace

from forgehand.core.http.connection import Segment
from forgehand.core.untyped import Json
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.custom_fields.labels import Labels
from forgehand.redmine.domain.web.pages import CustomField, Record, issue_form, web_page

Source = Callable[[], Awaitable[list[CustomField]]]

_OF_A_PROJECT = ("user", "version")  # formats whose choices differ from project to project
_FILTER_FORMATS = {"integer": "int", "float": "float", "date": "date", "string": "string", "text": "text"}
_ISSUE_LIST_PREFIXES = {"issue": "cf_", "project": "project.cf_", "version": "fixed_version.cf_"}


async def describe(names: Iterable[str], sources: Sequence[Source]) -> dict[int, CustomField]:
    """Asks one source after another, until each name or id is described. An earlier source wins."""
    missing = {name.strip().casefold() for name in names}
    described: dict[int, CustomField] = {}
    for source in sources:
        if not missing:
            break
        for field in await source():
            described.setdefault(field.id, field)
            missing -= {field.name.casefold(), str(field.id), f"cf_{field.id}"}
    return described


async def on_issue_form(
    redmine: Redmine, record: Record, project_id: int | None, **filters: object
) -> list[CustomField]:
    """From the page of the newest such issue, in that project or in any. It also has the form for logging time."""
    scope: Json = {"project_id": project_id, "subproject_id": "!*"} if project_id else {}
    answer = await redmine.find_visible("issues", status_id="*", limit=1, **scope, **filters)
    if not answer or not answer["issues"]:
        return []
    issue = answer["issues"][0]
    if record == "issue":
        form = await issue_form(redmine, issue)
    else:
        page = await web_page(redmine, "issues", issue["id"])
        form = page.form(record) if page else None
    fields = form.custom_fields if form else []
    Labels.known(redmine).learn(fields)
    return fields if project_id else [for_any_project(field) for field in fields]


async def in_definitions(redmine: Redmine, record: Record, tracker_id: int | None = None) -> list[CustomField]:
    if not redmine.http.token or not (await redmine.me()).get("admin"):
        return []
    answer = await redmine.find_visible("custom_fields")
    fields = []
    for raw in answer["custom_fields"] if answer else []:
        trackers = [tracker["id"] for tracker in raw.get("trackers", [])]
        if raw["customized_type"] != record or (tracker_id and tracker_id not in trackers):
            continue
        choices = {str(one["value"]): one.get("label") or one["value"] for one in raw.get("possible_values", [])}
        field = CustomField(raw["id"], raw["name"], raw["field_format"], raw["multiple"], raw["is_required"], choices)
        fields.append(for_any_project(field))
    return fields


async def in_filters(
    redmine: Redmine, record: Record, project_id: int | None, ids: Iterable[int] | None = None
) -> list[CustomField]:
    """The fields that are used as filters. Passing their `ids` spares a request."""
    path: tuple[Segment, ...] = ("projects", project_id) if project_id else ()
    if record == "time_entry":
        path, prefix = (*path, "time_entries"), "cf_"
    else:
        path, prefix = (*path, "issues"), _ISSUE_LIST_PREFIXES[record]

    async def offers(in_use: Iterable[int]) -> dict[int, Json]:
        query = {f"{prefix}{field_id}": "*" for field_id in in_use}
        page = await web_page(redmine, *path, set_filter=1, issue_id=0, **query)
        filters = page.filters() if page else {}
        found = {}
        for key, offer in filters.items():
            if key.startswith(prefix) and key.removeprefix(prefix).isdecimal():
                found[int(key.removeprefix(prefix))] = offer | {"name": _own_name(key, filters)}
        return found

    # A page has the choices of only those filters that are in use.
    in_use = list(await offers([]) if ids is None else ids)
    offered = await offers(in_use)
    fields = [_as_offered(field_id, offered[field_id]) for field_id in in_use if field_id in offered]
    return [await _with_version_names(redmine, project_id, field) for field in fields]


def for_any_project(field: CustomField) -> CustomField:
    return replace(field, choices=None) if field.format in _OF_A_PROJECT else field


def _own_name(key: str, filters: Json) -> str:
    """A version's field is named like "Target version's Size", in the user's language. So is the version's status."""
    name: str = filters[key]["name"]
    owner, _, _ = key.rpartition(".")
    if f"{owner}.status" not in filters or "status_id" not in filters:
        return name
    before, _, after = filters[f"{owner}.status"]["name"].partition(filters["status_id"]["name"])
    return name.removeprefix(before).removesuffix(after)


def _as_offered(field_id: int, offer: Json) -> CustomField:
    """A list's page tells only a filter's type, and its choices as texts or as a label and a value."""
    pairs = [(choice, choice) if isinstance(choice, str) else choice[:2] for choice in offer.get("values") or []]
    choices = {str(value): str(label) for label, value in pairs}
    if not offer["type"].startswith("list"):
        kind = _FILTER_FORMATS.get(offer["type"])
    elif list(choices) == ["1", "0"] and choices["1"] != "1":
        kind = "bool"
    elif choices.get("me", "me") != "me":
        kind = "user"
        del choices["me"]  # only a filter takes that word
    else:
        kind = "list"
    return CustomField(field_id, offer["name"], kind, choices=choices)


async def _with_version_names(redmine: Redmine, project_id: int | None, field: CustomField) -> CustomField:
    """A filter labels each version with its project too."""
    choices = dict(field.choices or {})
    if not project_id or not any(" - " in label for label in choices.values()):
        return field
    for version in await lookups.versions(redmine, project_id):
        if choices.get(str(version["id"])) == f"{version['project']['name']} - {version['name']}":
            choices[str(version["id"])] = version["name"]
    return replace(field, choices=choices)
