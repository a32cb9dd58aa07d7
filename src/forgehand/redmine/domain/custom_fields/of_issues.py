"""Custom values for an issue that is new, or that is about to get another project, tracker or status."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from forgehand.core.errors import looking_up
from forgehand.redmine.domain.custom_fields import formats
from forgehand.redmine.domain.custom_fields.known import fields_of_tracker
from forgehand.redmine.domain.custom_fields.values import CustomValues, resolve_values, typed_fields
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.domain.web.pages import CustomField, Form, issue_form
from forgehand.redmine.records import RawCustomValue, RawIssue


async def values_for_state(
    project: Project, typed: Mapping[str, Any], tracker_id: int, status_id: int | None, old: RawIssue | None = None
) -> CustomValues:
    """`status_id` is None if it cannot be foreseen. `old` is the issue that is to be changed."""
    redmine = project.redmine
    held = old.get("custom_fields", []) if old else []

    async def on_own_form() -> list[CustomField]:
        form = await issue_form(redmine, old) if old else None
        fields = form.custom_fields if form else []
        if old and old["project"]["id"] != project.id:
            return [formats.for_any_project(field) for field in fields]
        return fields

    async def on_form_elsewhere(ids: set[int]) -> list[CustomField]:
        fields = await formats.on_issue_form(redmine, "issue", None, tracker_id=tracker_id)
        return [field for field in fields if field.id in ids]

    with looking_up(typed_fields(typed)):
        if status_id and (form := await _form_in_state(project, tracker_id, status_id)):
            own = {field.id: field for field in await on_own_form()}  # which offers the outdated choices that it holds
            return await resolve_values(redmine, project.id, typed, form, held, described=own)
        alike, gap = await fields_of_tracker(project, tracker_id)
        sources: list[formats.Source] = [
            on_own_form,
            partial(formats.on_issue_form, redmine, "issue", project.id, tracker_id=tracker_id),
            partial(formats.in_definitions, redmine, "issue", tracker_id),
            partial(on_form_elsewhere, {raw["id"] for raw in alike}),
            partial(formats.in_filters, redmine, "issue", project.id),
        ]
        described = await formats.describe(typed, sources)
    known = [RawCustomValue(id=raw["id"], name=raw["name"]) for raw in alike]
    return await resolve_values(redmine, project.id, typed, None, [*known, *held], gap, described)


async def _form_in_state(project: Project, tracker_id: int, status_id: int) -> Form | None:
    """A workflow's rules go by role, tracker and status, so another issue in that state shows what may be set."""
    query = {"tracker_id": tracker_id, "status_id": status_id, "subproject_id": "!*", "limit": 1}
    issues = (await project.redmine.get(*project.path, "issues", **query))["issues"]
    form = await issue_form(project.redmine, issues[0]) if issues else None
    return form if form and form.offers("subject") else None
