"""Custom values for an issue, which depend on the project, tracker and status that it is to have."""

from collections.abc import Mapping
from typing import Any

from forgehand.core.errors import looking_up
from forgehand.redmine.domain import web
from forgehand.redmine.domain.custom_fields.known import fields_of_tracker, newest_in_state
from forgehand.redmine.domain.custom_fields.values import CustomValues, resolve_values, typed_fields
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.records import RawCustomValue, RawIssue


async def values_for_issue(project: Project, typed: Mapping[str, Any], issue: RawIssue) -> CustomValues:
    """For an issue that keeps its project, tracker and status."""
    settable = await web.settable_fields(project.redmine, issue)
    if settable is web.UNKNOWN:
        return await values_for_state(project, typed, issue.tracker.id, issue.status.id, issue)
    return await resolve_values(project.redmine, project.id, typed, settable, issue.custom_fields)


async def values_for_state(
    project: Project, typed: Mapping[str, Any], tracker_id: int, status_id: int | None, old: RawIssue | None = None
) -> CustomValues:
    """`status_id` is None if it cannot be foreseen. `old` is the issue that is to be changed."""
    redmine = project.redmine
    held = old.custom_fields if old else []
    with looking_up(typed_fields(typed)):
        settable = await _settable_in_state(project, tracker_id, status_id)
        if settable is not web.UNKNOWN:
            own = await web.own_fields(redmine, old, project.id) if old else []
            described = {field.id: field for field in own}
            return await resolve_values(redmine, project.id, typed, settable, held, described=described)
        alike, gap = await fields_of_tracker(project, tracker_id)
        field_ids = {field.id for field in alike}
        described = await web.describe_for_issue(redmine, typed, project.id, tracker_id, field_ids, old)
    empty = [RawCustomValue(field.id, field.name) for field in alike]
    return await resolve_values(redmine, project.id, typed, web.UNKNOWN, [*empty, *held], gap, described)


async def _settable_in_state(
    project: Project, tracker_id: int, status_id: int | None
) -> list[web.CustomField] | web.Unknown:
    if not status_id:
        return web.UNKNOWN
    sample = await newest_in_state(project, tracker_id, status_id)
    # An issue that this user may not edit at all reveals nothing about individual fields.
    if sample is None or not await web.may_set(project.redmine, sample, "subject"):
        return web.UNKNOWN
    return await web.settable_fields(project.redmine, sample)
