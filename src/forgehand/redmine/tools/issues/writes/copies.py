"""Values that an old issue may keep but a copy cannot have: a closed version, a former member, a removed choice."""

from dataclasses import replace

from forgehand.core.errors import InvalidInput
from forgehand.redmine.domain import lookups, web
from forgehand.redmine.domain.custom_fields.labels import values_of
from forgehand.redmine.domain.custom_fields.values import WITH_CHOICES, CustomValues
from forgehand.redmine.domain.issues.fields import Wanted
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.domain.web import CustomField
from forgehand.redmine.records import RawCustomValue, RawIssue


async def without_outdated(project: Project, wanted: Wanted, original: RawIssue) -> Wanted:
    """Removes the outdated values, as far as they can be known beforehand."""
    standard = dict(wanted.standard)
    custom = list(wanted.custom.values)
    if version := original.fixed_version:
        versions = await lookups.versions(project.redmine, project.id)
        if not any(raw.id == version.id and raw.status == "open" for raw in versions):
            standard.setdefault("version", "")
    # Of several values, those that are still choices can stay.
    several = {raw.id: values_of(raw) for raw in _inherited(wanted, original) if len(values_of(raw)) > 1}
    if not several:
        return Wanted(standard, wanted.custom)
    for field in await web.filterable_fields(project.redmine, "issue", project.id, several):
        usable = [value for value in several[field.id] if value in (field.choices or {})]
        if field.format in WITH_CHOICES and usable != several[field.id]:
            custom.append((field, usable))
    return Wanted(standard, CustomValues(custom))


def attempts_after(refusal: InvalidInput, wanted: Wanted, original: RawIssue) -> list[Wanted]:
    """The copy without the inherited custom values that the refusal names, and then without the assignee too.

    Redmine names a standard field in the user's language, so only an attempt tells whether it means the assignee.
    """
    fields = sorted(original.custom_fields, key=lambda raw: -len(raw.name))
    named = set()
    for reason in refusal.cause.partition("422: ")[2].split("; "):
        named.add(next((raw.id for raw in fields if reason.startswith(f"{raw.name} ")), None))
    attempts = []
    if refused := [raw for raw in _inherited(wanted, original) if raw.id in named]:
        emptied: list[tuple[CustomField, list[str]]] = [(CustomField(raw.id, raw.name), []) for raw in refused]
        wanted = replace(wanted, custom=CustomValues([*wanted.custom.values, *emptied]))
        attempts.append(wanted)
    if original.assigned_to and "assignee" not in wanted.standard:
        attempts.append(replace(wanted, standard={**wanted.standard, "assignee": ""}))
    return attempts


def _inherited(wanted: Wanted, original: RawIssue) -> list[RawCustomValue]:
    given = {field.id for field, _ in wanted.custom.values}
    return [raw for raw in original.custom_fields if raw.id not in given and values_of(raw)]
