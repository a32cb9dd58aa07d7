"""Closing and archiving projects. Redmine does either to all the subprojects too."""

from dataclasses import dataclass
from typing import Literal

from forgehand.core.errors import Forbidden, InvalidInput
from forgehand.core.operations import Effect, Risk, operation
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.records import RawProject
from forgehand.redmine.tools.projects.reading import ProjectRow

Status = Literal["active", "closed", "archived"]

_ACTION_FOR = {"active": "reopen", "closed": "close", "archived": "archive"}
_STATUSES_AFTER = {
    "reopen": ["active"],
    "close": ["closed"],
    "archive": ["archived"],
    "unarchive": ["active", "closed"],
}


@dataclass(frozen=True)
class ChangedProject:
    identifier: str
    status: str
    also_changed: list[str]


@operation(Effect.WRITE, overwrites=True, full_access_if=(Risk.CHANGES_ACCESS,))
async def set_project_status(redmine: Redmine, project_id: str, status: Status) -> ChangedProject:
    """Close a project (read-only), archive it (hidden from all), or reopen or unarchive it with active. Subprojects
    follow, but not out of the archive. An archived project goes by its identifier."""
    before = await redmine.all_projects()
    try:
        project = await Project.provide(redmine, project_id)
    except Forbidden as hidden:
        # An archived project cannot be read, even by an administrator.
        if status == "archived" or hidden.status != 403 or not (await redmine.me()).admin:
            raise
        await _send(redmine, project_id.strip().lower(), "unarchive")
        project = await Project.provide(redmine, project_id)
    for raw in await redmine.subprojects(project.id):
        await redmine.policy.require_project(raw.id, "One of its subprojects")
    if _status_of(project.raw) != status:
        await _send(redmine, project.identifier, _ACTION_FOR[status])
    old = {raw.identifier: _status_of(raw) for raw in before}
    new = {raw.identifier: _status_of(raw) for raw in await redmine.all_projects()}
    changed = [name for name in {**old, **new} if old.get(name) != new.get(name) and name != project.identifier]
    also = [f"{name} {new.get(name, 'archived')}" for name in changed if redmine.policy.allows(name)]
    return ChangedProject(project.identifier, status, also)


async def _send(redmine: Redmine, identifier: str, action: str) -> None:
    if action.endswith("archive"):
        redmine.call.require_full_access(
            Risk.CHANGES_ACCESS, "Archiving or unarchiving a project, which changes who has access,"
        )

    async def is_done() -> bool:
        found = await redmine.find_visible(RawProject, "projects", identifier, key="project")
        status = _status_of(found) if found else "archived"
        return status in _STATUSES_AFTER[action]

    write = redmine.write_request("PUT", "projects", identifier, action)
    try:
        await write.ensure(is_done, "listProjects", otherwise="its status is as before")
    except InvalidInput as refusal:
        raise InvalidInput(refusal.cause, "Issues of other projects use its versions: move them first") from None


def _status_of(raw: RawProject) -> str:
    return ProjectRow.of(raw).status or "active"
