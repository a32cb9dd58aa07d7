"""Which custom fields there are. Only an administrator may list them, so they are learnt from projects and issues."""

import asyncio
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from forgehand.core.errors import InvalidInput
from forgehand.core.names import resolve
from forgehand.redmine.api import PAGE_CAP
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.records import RawIssue, RawNamed, RawProject


@dataclass(frozen=True)
class KnownField:
    id: int
    name: str
    multiple: bool = False
    is_on_an_issue: bool = False  # otherwise only a project names it
    trackers: Sequence[RawNamed] = ()  # set by `fields_by_tracker` only


def resolve_field(typed: str, known: Sequence[KnownField], gap: str | None) -> KnownField:
    """The field of that name or id. `gap` says why `known` may lack some, and then any id is accepted unchecked."""
    try:
        return resolve("custom field", typed, known)
    except InvalidInput as unknown:
        if gap is None:
            raise
        if by_id := re.fullmatch(r"(?:cf_)?([0-9]{1,9})", typed.strip()):
            return KnownField(int(by_id[1]), typed)
        raise InvalidInput(unknown.cause, f"{unknown.next_step}. {gap}, so a field may go by its id alone") from None


async def fields_of_tracker(project: Project, tracker_id: int) -> tuple[list[KnownField], str | None]:
    """The fields that an issue of that tracker has. If no issue shows them, also the reason why some may be missing."""
    if alike := await _sample(project, tracker_id):
        return _merged(alike), None
    # Redmine 5.0 leaves the fields that all projects share out of a project's list.
    elsewhere = await _newest(project.redmine, 1, tracker_id=tracker_id)
    fields = _merged(elsewhere, project.raw)
    if elsewhere:
        other = await Project.of(project.redmine, elsewhere[0])
        foreign = only_in(other, project)
        fields = [field for field in fields if field.id not in foreign]
    return fields, "The project has no such issue yet"


def only_in(project: Project, other: Project) -> set[int]:
    """The ids of the fields that one has and the other lacks."""
    here = {field.id for field in project.raw.issue_custom_fields}
    there = {field.id for field in other.raw.issue_custom_fields}
    return here - there


async def fields_lately_seen(redmine: Redmine, project: Project | None) -> tuple[list[KnownField], str]:
    """The fields of any tracker, in subprojects too, and the reason why some may be missing."""
    project_id = project.id if project else None
    raw_project = project.raw if project else None

    async def load() -> list[KnownField]:
        return _merged(await _newest(redmine, PAGE_CAP, project_id=project_id), raw_project)

    fields = await redmine.cached_in_call(("custom fields", project_id), load)
    return fields, f"Only the newest {PAGE_CAP} issues were read"


async def fields_by_tracker(project: Project) -> tuple[list[KnownField], list[RawIssue], list[str]]:
    """The fields, each with the `trackers` seen to have it; an issue of each tracker; and the trackers with none."""
    raw = await lookups.project_now(project.redmine, project.id)
    samples = await asyncio.gather(*(_sample(project, tracker.id) for tracker in raw.trackers))
    issues: list[RawIssue] = []
    unseen = []
    for tracker, sample in zip(raw.trackers, samples, strict=True):
        issues += sample
        if not sample:
            unseen.append(tracker.name)
    fields = []
    for field in _merged(issues, raw):
        trackers = [issue.tracker for issue in issues if has_field(issue, field.id)]
        fields.append(replace(field, trackers=trackers))
    return fields, issues, unseen


def has_field(issue: RawIssue, field_id: int) -> bool:
    return any(field.id == field_id for field in issue.custom_fields)


async def newest_in_state(project: Project, tracker_id: int, status_id: int, **filters: Any) -> RawIssue | None:
    """A workflow's rules depend on role, tracker and status, so any issue in that state shows what may be set."""
    filters |= {"tracker_id": tracker_id, "status_id": status_id, "subproject_id": "!*", "limit": 1}
    issues = await project.redmine.unshown.get(list[RawIssue], *project.path, "issues", key="issues", **filters)
    return issues[0] if issues else None


async def _sample(project: Project, tracker_id: int) -> list[RawIssue]:
    """One of the project's own issues of that tracker, if it has any."""
    return await _newest(project.redmine, 1, project_id=project.id, subproject_id="!*", tracker_id=tracker_id)


async def _newest(redmine: Redmine, limit: int, **filters: Any) -> list[RawIssue]:
    return await redmine.unshown.get(list[RawIssue], "issues", key="issues", status_id="*", limit=limit, **filters)


def _merged(issues: Iterable[RawIssue], project: RawProject | None = None) -> list[KnownField]:
    """Each field once, in the order of ids."""
    fields = {}
    if project:
        fields = {field.id: KnownField(field.id, field.name) for field in project.issue_custom_fields}
    for issue in issues:
        for field in issue.custom_fields:
            fields[field.id] = KnownField(field.id, field.name, field.multiple, is_on_an_issue=True)
    return [fields[field_id] for field_id in sorted(fields)]
