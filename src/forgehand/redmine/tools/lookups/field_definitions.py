"""The list of custom fields. Only an administrator may read their definitions; others learn from the forms."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from forgehand.core.errors import Forbidden
from forgehand.core.operations import Effect, OffsetPaging, Page, operation
from forgehand.core.parallel import gather_limited
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import web
from forgehand.redmine.domain.custom_fields.known import KnownField, fields_by_tracker
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.records import RawChoice, RawFieldDefinition, RawIssue, names_of

_REQUIRED = {True: "yes", False: "only if a workflow says so", None: "unknown"}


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
    def of(cls, raw: RawFieldDefinition) -> Self:
        return cls(
            id=raw.id,
            name=raw.name,
            used_on=None if raw.customized_type == "issue" else raw.customized_type,
            required=_REQUIRED[raw.is_required],
            format=raw.field_format,
            multiple=raw.multiple or None,
            trackers=names_of(raw.trackers),
            choices=[choice.label or choice.value for choice in raw.possible_values],
            default=raw.default_value,
            pattern=raw.regexp,
            filterable=raw.is_filter,
        )


@operation(Effect.READ, words="ticket")
async def list_custom_fields(
    redmine: Redmine, paging: OffsetPaging, project_id: str | None = None
) -> Page[FieldDefinition]:
    """List the custom fields of a project's issues. With formats and choices. An administrator may list all."""
    definitions = None
    if redmine.http.token:
        definitions = await redmine.find_visible(list[RawFieldDefinition], "custom_fields", key="custom_fields")
    if project_id is None:
        if definitions is None:
            raise Forbidden("Only an administrator may list all custom fields", "Pass projectId")
        return paging.slice_whole([FieldDefinition.of(raw) for raw in definitions])
    fields, samples, unseen = await fields_by_tracker(await Project.provide(redmine, project_id))
    defined = {raw.id: raw for raw in definitions or await _settable(redmine, samples, fields)}
    notes = []
    if any(field.id not in defined for field in fields):
        notes.append("Formats show only for fields that you may edit")
    if unseen:
        notes.append(
            f"No issue shows the fields of {', '.join(unseen)}, so trackers may be incomplete and, "
            "before Redmine 5.1, fields that are enabled for all projects may be missing"
        )
    rows = [FieldDefinition.of(defined.get(field.id) or _definition(field)) for field in fields]
    return replace(paging.slice_whole(rows), note=". ".join(notes) or None)


async def _settable(redmine: Redmine, issues: list[RawIssue], fields: list[KnownField]) -> list[RawFieldDefinition]:
    """Those `fields` that the user may set on one of the issues."""
    offered: dict[int, web.CustomField] = {}
    for settable in await gather_limited(partial(web.settable_fields, redmine), issues):
        if settable is not web.UNKNOWN:
            offered |= {field.id: field for field in settable}
    return [_definition(field, offered[field.id]) for field in fields if field.id in offered]


def _definition(field: KnownField, offered: web.CustomField | None = None) -> RawFieldDefinition:
    """What is known of the field, in the form of an administrator's list."""
    offered = offered or web.CustomField(field.id, field.name)
    choices = offered.choices or {}
    return RawFieldDefinition(
        id=field.id,
        name=field.name,
        multiple=field.multiple,
        trackers=list(field.trackers),
        field_format=offered.format,
        is_required=offered.required,
        possible_values=[RawChoice(value, label) for value, label in choices.items()],
    )
