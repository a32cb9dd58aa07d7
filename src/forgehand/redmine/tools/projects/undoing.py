"""What the undo of a version or of a project's settings must know beyond that of any record."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from forgehand.core.errors import Conflict, InvalidInput
from forgehand.core.journal.values import Values, withheld
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.issues.losses import Loss
from forgehand.redmine.domain.issues.side_effects import shortened
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.domain.subjects import RedmineRecord, sent_as
from forgehand.redmine.records import RawProject, RawVersion, id_of, names_of
from forgehand.redmine.tools.projects.sharing import lost_by_moving, lost_by_narrowing

VERSIONS_STAY_LOST = "The issues that lost a shared version do not get it back"


@dataclass(frozen=True)
class VersionRecord(RedmineRecord):
    kind: ClassVar[str] = "redmine version"
    route = "versions"
    key = "version"
    raw = RawVersion
    sent_as = sent_as("name", "description", "status", "sharing", "due_date", "wiki_page_title")

    async def obstacles(self, wanted: Values, now: Values) -> dict[str, str]:
        if "sharing" not in wanted:
            return {}
        return _obstacle("sharing", await lost_by_narrowing(self.redmine, await self.fetch(), wanted["sharing"]))

    async def why_kept(self, made_with: Values, now: Values) -> str | None:
        if count := await self.redmine.count_issues(fixed_version_id=self.id):
            return f"issues have it ({count})"
        if id_of((await Project.of(self.redmine, await self.fetch())).raw.default_version) == self.id:
            return "it is the project's default version"
        return await super().why_kept(made_with, now)

    async def remove(self, now: Values) -> None:
        try:
            await super().remove(now)
        except InvalidInput:  # a 422 that gives no reason
            raise Conflict("It is in use by issues, files or a custom field") from None


@dataclass(frozen=True)
class ProjectRecord(RedmineRecord):
    kind: ClassVar[str] = "redmine project"
    route = "projects"
    key = "project"
    raw = RawProject
    sent_as = sent_as("name", "description", "homepage", "is_public", "inherit_members", by_id=["parent"]) | {
        "trackers": "tracker_ids",
        "enabled_modules": "enabled_module_names",
    }

    def values(self, raw: RawProject) -> dict[str, Any]:
        values = super().values(raw) | {"enabled_modules": names_of(raw.enabled_modules)}
        if "issue_tracking" not in values["enabled_modules"]:  # Redmine then hides the trackers that it has
            values["trackers"] = withheld("hidden")
        return values

    async def fetch(self) -> RawProject:
        return await lookups.project_now(self.redmine, self.id)

    async def obstacles(self, wanted: Values, now: Values) -> dict[str, str]:
        if "parent" not in wanted:
            return {}
        parent_id = wanted["parent"]["id"] if wanted["parent"] else None
        if parent_id:
            await self.redmine.policy.require_project(parent_id, "Its earlier parent")
        project = await Project.provide(self.redmine, str(self.id))
        return _obstacle("parent", await lost_by_moving(project, parent_id))


def _obstacle(name: str, losses: Sequence[Loss]) -> dict[str, str]:
    listed = "; ".join(shortened([f"#{loss.issue_id} {loss.what}" for loss in losses]))
    return {name: f"that would erase {listed}"} if losses else {}
