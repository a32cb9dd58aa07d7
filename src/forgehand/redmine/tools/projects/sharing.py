"""Which issues lose a shared version when its sharing narrows, or when a project moves."""

from collections.abc import Mapping, Sequence

from forgehand.core.parallel import gather_limited
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.issues import scanning
from forgehand.redmine.domain.issues.losses import Loss
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.records import RawVersion

_NARROWEST_FIRST = ("none", "descendants", "hierarchy", "tree", "system")

Parents = Mapping[int, int | None]


async def lost_by_narrowing(redmine: Redmine, version: RawVersion, sharing: str) -> list[Loss]:
    if _NARROWEST_FIRST.index(sharing) >= _NARROWEST_FIRST.index(version["sharing"]):
        return []
    return await _lost(redmine, [version | {"sharing": sharing}], await _parents(redmine))


async def lost_by_moving(project: Project, parent_id: int | None) -> list[Loss]:
    redmine, parents = project.redmine, await _parents(project.redmine)
    if parents.get(project.id) == parent_id:
        return []
    moving = [raw["id"] for raw in (project.raw, *await redmine.subprojects(project.id))]
    usable = await gather_limited(lambda number: redmine.find_visible("projects", number, "versions"), moving)
    versions = {raw["id"]: raw for answer in usable if answer for raw in answer["versions"]}
    shared = [raw for raw in versions.values() if raw["sharing"] not in ("none", "system")]
    return await _lost(redmine, shared, {**parents, project.id: parent_id})


async def _lost(redmine: Redmine, versions: Sequence[RawVersion], parents: Parents) -> list[Loss]:
    losses: list[Loss] = []
    for version in versions:
        await redmine.policy.require_issues_of(version)
        filters = {"fixed_version_id": version["id"], "status_id": "*"}
        issues = await scanning.scan(redmine, lambda raw: (raw["id"], raw["project"]["id"]), **filters)
        losses += (Loss(n, f"version ({version['name']})") for n, home in issues if not _shares(version, home, parents))
    return losses


def _shares(version: RawVersion, project_id: int, parents: Parents) -> bool:
    own, other = _line(version["project"]["id"], parents), _line(project_id, parents)
    reaches = (own[0] == other[0], own[0] in other, other[0] in own, own[-1] == other[-1], True)
    return any(reaches[: _NARROWEST_FIRST.index(version["sharing"]) + 1])


def _line(project_id: int, parents: Parents) -> list[int]:
    """The project, and then its ancestors."""
    line = [project_id]
    while (parent := parents.get(line[-1])) and parent not in line:
        line.append(parent)
    return line


async def _parents(redmine: Redmine) -> Parents:
    return {raw["id"]: raw.get("parent", {}).get("id") for raw in await redmine.all_projects()}
