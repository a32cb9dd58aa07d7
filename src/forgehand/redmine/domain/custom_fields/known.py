"""Which custom fields there are. Only an administrator may list them, so they are learnt from projects and issues."""

import asyncio
import re
from collections.abc import Iterable, Sequence
from typing import Any

from forgehand.core.errors import InvalidInput
from forgehand.core.names import resolve
from forgehand.core.untyped import Json
from forgehand.redmine.api import PAGE_CAP
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.records import RawCustomValue, RawIssue


def resolve_field(typed: str, known: Sequence[Any], gap: str | None) -> Any:
    """The field of that name or id. `gap` says why `known` may lack some, and then any id is taken on trust."""
    try:
        return resolve("custom field", typed, known)
    except InvalidInput as unknown:
        if gap is None:
            raise
        if by_id := re.fullmatch(r"(?:cf_)?([0-9]{1,9})", typed.strip()):
            return {"id": int(by_id[1]), "name": typed}
        raise InvalidInput(unknown.cause, f"{unknown.next_step}. {gap}, so a field may go by its id alone") from None


async def fields_of_tracker(project: Project, tracker_id: int) -> tuple[list[Json], str | None]:
    """The fields that such an issue has, and the gap if there is none to show them."""
    if alike := await _sample(project, tracker_id):
        return _merged(alike), None
    # Redmine 5.0 leaves the fields that all projects share out of a project's list.
    elsewhere = await _newest(project.redmine, 1, tracker_id=tracker_id)
    fields = _merged(elsewhere, project.raw)
    if elsewhere:
        other = await Project.of(project.redmine, elsewhere[0])
        foreign = only_in(other, project)
        fields = [field for field in fields if field["id"] not in foreign]
    return fields, "The project has no such issue yet"


def only_in(project: Project, other: Project) -> set[int]:
    """The ids of the fields that the one has and the other lacks."""
    here, there = ({raw["id"] for raw in one.raw.get("issue_custom_fields", [])} for one in (project, other))
    return here - there


async def fields_lately_seen(redmine: Redmine, project: Project | None) -> tuple[list[Json], str]:
    """The fields of any tracker, in subprojects too, and the gap."""
    project_id = project.id if project else None

    async def load() -> list[Json]:
        return _merged(await _newest(redmine, PAGE_CAP, project_id=project_id), project.raw if project else None)

    return await redmine.cached_in_call(
        ("custom fields", project_id), load
    ), f"Only the newest {PAGE_CAP} issues were read"


async def fields_by_tracker(project: Project) -> tuple[list[Json], list[RawIssue], list[str]]:
    """The fields, each with the `trackers` seen to have it; an issue of each tracker; and the trackers with none."""
    raw = await lookups.project_now(project.redmine, project.id)
    trackers = raw.get("trackers", [])
    samples = await asyncio.gather(*(_sample(project, tracker["id"]) for tracker in trackers))
    issues = [issue for sample in samples for issue in sample]
    fields = [
        field | {"trackers": [issue["tracker"] for issue in issues if field["id"] in _by_id(issue)]}
        for field in _merged(issues, raw)
    ]
    return fields, issues, [tracker["name"] for tracker, sample in zip(trackers, samples, strict=True) if not sample]


async def _sample(project: Project, tracker_id: int) -> list[RawIssue]:
    """One of the project's own issues of that tracker, if it has any."""
    return await _newest(project.redmine, 1, project_id=project.id, subproject_id="!*", tracker_id=tracker_id)


async def _newest(redmine: Redmine, limit: int, **filters: Any) -> list[RawIssue]:
    return list((await redmine.get("issues", status_id="*", limit=limit, **filters))["issues"])


def _by_id(issue: RawIssue) -> dict[int, RawCustomValue]:
    return {field["id"]: field for field in issue.get("custom_fields", [])}


def _merged(issues: Iterable[RawIssue], project: Json | None = None) -> list[Json]:
    """Each field once, in the order of ids. One with no `value` is on none of the issues."""
    fields = {field["id"]: field for field in (project or {}).get("issue_custom_fields", [])}
    for issue in issues:
        fields |= _by_id(issue)
    return [fields[field_id] for field_id in sorted(fields)]
