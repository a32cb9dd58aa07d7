"""Which issues lose a shared version when its sharing narrows, or when a project moves."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from forgehand.core.parallel import gather_limited
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.issues import scanning
from forgehand.redmine.domain.issues.losses import Loss
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.records import RawVersion, id_of

_NARROWEST_FIRST = ("none", "descendants", "hierarchy", "tree", "system")

Parents = Mapping[int, int | None]


async def lost_by_narrowing(redmine: Redmine, version: RawVersion, sharing: str) -> list[Loss]:
    if _NARROWEST_FIRST.index(sharing) >= _NARROWEST_FIRST.index(version.sharing):
        return []
    return await _lost(redmine, [replace(version, sharing=sharing)], await _parents(redmine))


async def lost_by_moving(project: Project, parent_id: int | None) -> list[Loss]:
    redmine = project.redmine
    parents = await _parents(redmine)
    if parents.get(project.id) == parent_id:
        return []
    moving = [raw.id for raw in (project.raw, *await redmine.subprojects(project.id))]

    async def usable_in(project_id: int) -> list[RawVersion]:
        return await redmine.find_visible(list[RawVersion], "projects", project_id, "versions", key="versions") or []

    versions: dict[int, RawVersion] = {}
    for usable in await gather_limited(usable_in, moving):
        versions |= {version.id: version for version in usable}
    shared = [raw for raw in versions.values() if raw.sharing not in ("none", "system")]
    return await _lost(redmine, shared, {**parents, project.id: parent_id})


async def _lost(redmine: Redmine, versions: Sequence[RawVersion], parents: Parents) -> list[Loss]:
    losses: list[Loss] = []
    for version in versions:
        await redmine.policy.require_issues_of(version)
        filters = {"fixed_version_id": version.id, "status_id": "*"}
        issues = await scanning.scan(redmine, lambda raw: (raw.id, raw.project.id), **filters)
        for issue_id, project_id in issues:
            if not _shares(version, project_id, parents):
                losses.append(Loss(issue_id, f"version ({version.name})"))
    return losses


def _shares(version: RawVersion, project_id: int, parents: Parents) -> bool:
    own = _line(version.project.id, parents)
    other = _line(project_id, parents)
    match version.sharing:
        case "none":
            return project_id == version.project.id
        case "descendants":
            return version.project.id in other
        case "hierarchy":
            return version.project.id in other or project_id in own
        case "tree":
            return own[-1] == other[-1]
    return True


def _line(project_id: int, parents: Parents) -> list[int]:
    """The project, and then its ancestors."""
    line = [project_id]
    while (parent := parents.get(line[-1])) and parent not in line:
        line.append(parent)
    return line


async def _parents(redmine: Redmine) -> Parents:
    return {raw.id: id_of(raw.parent) for raw in await redmine.all_projects()}
