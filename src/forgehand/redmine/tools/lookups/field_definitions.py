"""The list of custom fields. Only an administrator may read their definitions; others learn from the forms."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from forgehand.core.errors import Forbidden
from forgehand.core.operations import Effect, OffsetPaging, Page, operation
from forgehand.core.parallel import gather_limited
from forgehand.core.untyped import Json, names_in
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.custom_fields.known import fields_by_tracker
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.domain.web.pages import issue_form
from forgehand.redmine.records import RawIssue


@dataclass(frozen=True)
class FieldDefinition:
    id: int
    name: str
    used_on: str | None  # what has the field, if not issues
    required: str
    format: str | None
    multiple: bool | None
    trackers: list[str]
    choices: list[str]
    default: str | None
    pattern: str | None
    filterable: bool | None

    @classmethod
    def of(cls, raw: Json) -> Self:
        required = {True: "yes", False: "only if a workflow says so", None: "unknown"}[raw.get("is_required")]
        return cls(
            id=raw["id"],
            name=raw["name"],
            used_on=None if raw.get("customized_type") == "issue" else raw.get("customized_type"),
            required=required,
            format=raw.get("field_format"),
            multiple=raw.get("multiple") or None,
            trackers=names_in(raw, "trackers"),
            choices=[choice.get("label") or choice["value"] for choice in raw.get("possible_values", [])],
            default=raw.get("default_value"),
            pattern=raw.get("regexp"),
            filterable=raw.get("is_filter"),
        )


@operation(Effect.READ)
async def list_custom_fields(
    redmine: Redmine, paging: OffsetPaging, project_id: str | None = None
) -> Page[FieldDefinition]:
    """List the custom fields of a project's issues. With formats and choices. An administrator may list all."""
    answer = await redmine.find_visible("custom_fields") if redmine.http.token else None
    definitions = (answer or {}).get("custom_fields")
    if project_id is None:
        if definitions is None:
            raise Forbidden("Only an administrator may list all custom fields", "Pass projectId")
        return paging.slice_whole([FieldDefinition.of(raw) for raw in definitions])
    fields, samples, unseen = await fields_by_tracker(await Project.provide(redmine, project_id))
    defined = {raw["id"]: raw for raw in definitions or await _on_forms(redmine, samples, fields)}
    is_whole = defined.keys() >= {raw["id"] for raw in fields}
    notes = [] if is_whole else ["Formats show only for fields that you may edit"]
    if unseen:
        notes.append(
            f"No issue shows the fields of {', '.join(unseen)}, so trackers may be incomplete and, "
            "before Redmine 5.1, fields that are enabled for all projects may be missing"
        )
    page = paging.slice_whole([FieldDefinition.of(defined.get(raw["id"], raw)) for raw in fields])
    return replace(page, note=". ".join(notes) or None)


async def _on_forms(redmine: Redmine, issues: list[RawIssue], fields: list[Json]) -> list[Json]:
    """The `fields` that those issues' forms have, in the shape of an administrator's list."""
    forms = await gather_limited(partial(issue_form, redmine), issues)
    offered = {field.id: field for form in forms if form for field in form.custom_fields}
    return [
        raw
        | {"field_format": field.format, "is_required": field.required}
        | {"possible_values": [{"value": value, "label": label} for value, label in (field.choices or {}).items()]}
        for raw in fields
        if (field := offered.get(raw["id"]))
    ]
