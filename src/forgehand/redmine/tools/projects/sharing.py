"""Which issues lose a shared version when its sharing narrows, or when a project moves."""

from collections.abc import Sequence

from msgspec.structs import replace

from forgehand.core.parallel import gather_limited
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.issues import scanning
from forgehand.redmine.domain.issues.losses import Loss
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.records import RawVersion, id_of
from forgehand.redmine.sharing import Parents, shares

_NARROWEST_FIRST = ("none", "descendants", "hierarchy", "tree", "system")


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
            if not shares(version.sharing, version.project.id, project_id, parents):
                losses.append(Loss(issue_id, f"version ({version.name})"))
    return losses


async def _parents(redmine: Redmine) -> Parents:
    return {raw.id: id_of(raw.parent) for raw in await redmine.all_projects()}
