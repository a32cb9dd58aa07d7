"""The formats and choices of custom fields, by id. A field that is left out is unknown.

The form for a new record takes no API key. So they come from the forms of existing issues, from the filters on a
list's page, and from an administrator's list of definitions, which needs no page.
"""

from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.web.answers import CustomField, RecordKind
from forgehand.redmine.domain.web.filters import filterable_fields
from forgehand.redmine.domain.web.issues import settable_fields
from forgehand.redmine.domain.web.learnt import Learnt
from forgehand.redmine.domain.web.pages import issue_form, web_page
from forgehand.redmine.records import RawFieldDefinition, RawIssue

Source = Callable[[], Awaitable[list[CustomField]]]

_OF_A_PROJECT = ("user", "version")  # formats whose choices differ from project to project


async def describe_for_record(
    redmine: Redmine, names: Iterable[str], kind: RecordKind, project_id: int | None
) -> dict[int, CustomField]:
    """For a time entry, a version or a project."""
    sources: list[Source] = [
        partial(_in_definitions, redmine, kind),
        partial(filterable_fields, redmine, kind, project_id),
    ]
    if kind == "time_entry":
        sources.insert(0, partial(_on_newest_issue, redmine, kind, project_id))
        sources.append(partial(_on_newest_issue, redmine, kind, None))
    return await _describe(names, sources)


async def describe_for_issue(
    redmine: Redmine,
    names: Iterable[str],
    project_id: int,
    tracker_id: int,
    field_ids: Collection[int],
    old: RawIssue | None,
) -> dict[int, CustomField]:
    """For an issue that is to be in that project and tracker, which have `field_ids`. `old` is the issue as it is."""

    async def in_other_projects() -> list[CustomField]:
        fields = await _on_newest_issue(redmine, "issue", None, tracker_id=tracker_id)
        return [field for field in fields if field.id in field_ids]

    sources: list[Source] = [
        partial(_on_newest_issue, redmine, "issue", project_id, tracker_id=tracker_id),
        partial(_in_definitions, redmine, "issue", tracker_id),
        in_other_projects,
        partial(filterable_fields, redmine, "issue", project_id),
    ]
    if old:
        sources.insert(0, partial(own_fields, redmine, old, project_id))
    return await _describe(names, sources)


async def describe_for_filter(redmine: Redmine, ids: Sequence[int], project_id: int | None) -> dict[int, CustomField]:
    """For a list of issues that is filtered by those fields."""
    sources: list[Source] = [
        partial(filterable_fields, redmine, "issue", project_id, ids),
        partial(_in_definitions, redmine, "issue"),
    ]
    return await _describe(map(str, ids), sources)


async def own_fields(redmine: Redmine, issue: RawIssue, project_id: int) -> list[CustomField]:
    """An issue's fields once it is in that project. They also offer the outdated choices that it holds."""
    fields = await settable_fields(redmine, issue) or []
    if issue.project.id == project_id:
        return fields
    return [_for_any_project(field) for field in fields]


async def tracker_field_ids(redmine: Redmine, tracker_id: int) -> set[int]:
    """The fields that the tracker is known to have without fetching an issue."""
    return {field.id for field in await _in_definitions(redmine, "issue", tracker_id)}


async def _describe(names: Iterable[str], sources: Sequence[Source]) -> dict[int, CustomField]:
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


async def _on_newest_issue(
    redmine: Redmine, kind: RecordKind, project_id: int | None, **filters: Any
) -> list[CustomField]:
    """Reads the page of the newest such issue, in that project or in any. It also has the form for logging time."""
    if project_id:
        filters = {"project_id": project_id, "subproject_id": "!*", **filters}
    query = {"status_id": "*", "limit": 1, **filters}
    issues = await redmine.unshown.find_visible(list[RawIssue], "issues", key="issues", **query)
    if not issues:
        return []
    if kind == "issue":
        form = await issue_form(redmine, issues[0])
    else:
        page = await web_page(redmine, "issues", issues[0].id)
        form = page.form(kind) if page else None
    if form is None:
        return []
    fields = form.custom_fields
    Learnt.by(redmine).add(fields)
    if project_id:
        return fields
    return [_for_any_project(field) for field in fields]


async def _in_definitions(redmine: Redmine, kind: RecordKind, tracker_id: int | None = None) -> list[CustomField]:
    if not redmine.http.token or not (await redmine.me()).admin:
        return []
    definitions = await redmine.find_visible(list[RawFieldDefinition], "custom_fields", key="custom_fields")
    fields = []
    for raw in definitions or []:
        tracker_ids = [tracker.id for tracker in raw.trackers]
        if raw.customized_type != kind or (tracker_id and tracker_id not in tracker_ids):
            continue
        choices = {choice.value: choice.label or choice.value for choice in raw.possible_values}
        field = CustomField(raw.id, raw.name, raw.field_format, raw.multiple, raw.is_required, choices)
        fields.append(_for_any_project(field))
    return fields


def _for_any_project(field: CustomField) -> CustomField:
    if field.format in _OF_A_PROJECT:
        return replace(field, choices=None)
    return field
