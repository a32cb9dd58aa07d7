"""Closing and archiving projects. Redmine does either to all the subprojects too."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from forgehand.core.errors import Forbidden, InvalidInput
from forgehand.core.journal.values import Values
from forgehand.core.operations import Effect, Risk, operation
from forgehand.core.undoing import Stateful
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


@dataclass(frozen=True)
class ProjectStatus(Stateful):
    """Its fields are the identifiers of the project and of those that changed with it, and hold their statuses."""

    kind: ClassVar[str] = "redmine project status"

    redmine: Redmine
    identifier: str

    @property
    def what(self) -> str:
        return f"status of project {self.identifier}"

    @property
    def url(self) -> str:
        return self.redmine.page_of(("projects", self.identifier))

    async def read(self, names: list[str]) -> Values:
        return dict.fromkeys(names, "archived") | await _statuses(self.redmine)

    async def obstacles(self, wanted: Values, now: Values) -> dict[str, str]:
        found = {}
        for name, status in wanted.items():
            below = await _identifiers_below(self.redmine, name)
            if not all(map(self.redmine.policy.allows, below)):
                found[name] = "one of its subprojects is outside --allow"
            elif status == "archived" and (others := [other for other in below if wanted.get(other) != status]):
                found[name] = f"that would also archive {', '.join(others)}"
        return found

    async def restore(self, wanted: Values, now: Values) -> None:
        """Subprojects follow their parent, so each is then given the status that it had or is to have."""
        targets = {}
        for name in wanted:
            for member in (name, *await _identifiers_below(self.redmine, name)):
                targets[member] = wanted.get(member, now[member])
        for name, status in targets.items():
            if status != "archived" and name not in await _statuses(self.redmine):
                await _send(self.redmine, name, "unarchive")
            if (await self.read([name]))[name] != status:
                await _send(self.redmine, name, _ACTION_FOR[status])


@operation(Effect.WRITE, overwrites=True, full_access_if=(Risk.CHANGES_ACCESS,))
async def set_project_status(redmine: Redmine, project_id: str, status: Status) -> ChangedProject:
    """Close a project (read-only), archive it (hidden from all), or reopen or unarchive it with active. Subprojects
    follow, but not out of the archive. An archived project goes by its identifier."""
    old = await _statuses(redmine)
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
    new = await _statuses(redmine)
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
    old = await _statuses(redmine)
    followers = [] if action == "unarchive" else await _identifiers_below(redmine, identifier)
    before = {name: old.get(name, "archived") for name in (identifier, *followers)}
    intended = dict.fromkeys(before, _STATUSES_AFTER[action][0])
    with ProjectStatus(redmine, identifier).changing(before, intended) as item:
        if action == "archive" and redmine.policy.is_confined:
            item.kind, item.one_way = None, "Under --allow an archived project cannot be reached"
        try:
            await write.ensure(is_done, "listProjects", otherwise="its status is as before")
        except InvalidInput as refusal:
            raise InvalidInput(refusal.cause, "Issues of other projects use its versions: move them first") from None
        if action == "unarchive":  # its parents come back too
            line = await _with_parents(redmine, identifier)
            back = {raw.identifier: _status_of(raw) for raw in line if raw.identifier not in old}
            item.before = dict.fromkeys(back, "archived")
            item.stored(back)


async def _statuses(redmine: Redmine) -> dict[str, str]:
    """Of the projects that are not archived, each before its subprojects."""
    return {raw.identifier: _status_of(raw) for raw in await redmine.all_projects()}


async def _with_parents(redmine: Redmine, project_id: str) -> list[RawProject]:
    """The project with that identifier or number, after the projects above it."""
    projects = {raw.id: raw for raw in await redmine.all_projects()}
    line = [raw for raw in projects.values() if project_id in (raw.identifier, str(raw.id))]
    while line and line[0].parent and line[0].parent.id in projects:
        line.insert(0, projects[line[0].parent.id])
    return line


async def _identifiers_below(redmine: Redmine, identifier: str) -> list[str]:
    for project in await redmine.all_projects():
        if project.identifier == identifier:
            return [raw.identifier for raw in await redmine.subprojects(project.id)]
    return []


def _status_of(raw: RawProject) -> str:
    return ProjectRow.of(raw).status or "active"
