"""Story points, which the Agile plugin keeps."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from forgehand.core.errors import Failure, NotFound
from forgehand.core.http.responses import Response
from forgehand.core.operations.progress import reporting
from forgehand.core.parallel import gather_limited
from forgehand.core.records import Record
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.plugins.asking import NotInstalled, Plugin
from forgehand.redmine.domain.projects import Project

AGILE = Plugin("Agile", "agile_data", "view_agile_queries")
MOST_TOTALLED = 500  # the plugin tells them for one issue at a time


class RawAgileData(Record, frozen=True):
    id: int | None = None  # None until something is stored
    story_points: int | None = None


@dataclass(frozen=True)
class Points:
    """Those of many issues: of all that were asked for, or else of none."""

    by_issue: Mapping[int, int] = field(default_factory=dict)
    note: str | None = None  # why they are missing

    def total(self, issue_ids: Iterable[int]) -> int | None:
        """None where the team gives no points."""
        if not self.by_issue:
            return None
        return sum(self.by_issue.get(issue_id, 0) for issue_id in issue_ids)


def agile_data_in(answer: Response) -> RawAgileData:
    return answer.decode(RawAgileData, "agile_data")


async def agile_data_of(redmine: Redmine, issue_id: int) -> RawAgileData:
    return agile_data_in(await AGILE.answer(redmine, issue_id))


async def has_agile_module(redmine: Redmine, project_id: int) -> bool:
    project = await lookups.project(redmine, str(project_id))
    return any(module.name == "agile" for module in project.enabled_modules)


async def points_in(project: Project, homes: Mapping[int, int]) -> Points:
    """`homes` gives each issue's project id. Costs no request unless `project` itself has the module."""
    redmine = project.redmine
    if all(module.name != "agile" for module in project.raw.enabled_modules) or AGILE.is_known_absent(redmine):
        return Points()
    try:
        agile = {project.id}
        agile.update([home for home in set(homes.values()) - agile if await has_agile_module(redmine, home)])
        issue_ids = [issue_id for issue_id, home in homes.items() if home in agile]
        if len(issue_ids) > MOST_TOTALLED:
            return Points(note=f"Story points are totalled only for up to {MOST_TOTALLED} issues")
        async with reporting(redmine.call, "Reading story points"):
            found = await gather_limited(lambda issue_id: _points_of(redmine, issue_id), issue_ids)
    except NotInstalled:  # a project keeps the module of a plugin that was removed
        return Points()
    except Failure as failure:
        return Points(note=f"The story points could not be read. {failure.cause}")
    return Points({issue_id: points for issue_id, points in zip(issue_ids, found, strict=True) if points is not None})


async def _points_of(redmine: Redmine, issue_id: int) -> int | None:
    try:
        return (await agile_data_of(redmine, issue_id)).story_points
    except NotFound:  # deleted meanwhile
        return None
