"""Reading projects."""

from dataclasses import dataclass
from typing import Any, Self

from forgehand.core.operations import Effect, Offset, OffsetPaging, Page, Resource, Text, json_only, operation
from forgehand.redmine.api import ACTIVE_OR_CLOSED, PAGE_CAP
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.custom_fields.labels import find_labels
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.records import RawProject, name_of, names_of

PROJECT = Resource("redmine://project/{project_id}", body="description", body_type="text/plain")
BEING_DELETED = 10
_NOT_ACTIVE = {5: "closed", 9: "archived", BEING_DELETED: "being deleted"}


@dataclass(frozen=True)
class ProjectRow:
    id: int
    identifier: str
    name: str
    parent: str | None
    public: bool
    status: str | None  # None while it is active

    @classmethod
    def of(cls, raw: RawProject) -> Self:
        return cls(raw.id, raw.identifier, raw.name, name_of(raw.parent), raw.is_public, _NOT_ACTIVE.get(raw.status))


@dataclass(frozen=True)
class ProjectDetail(ProjectRow):
    homepage: str | None
    inherit_members: bool | None
    default_version: str | None
    default_assignee: str | None
    trackers: list[str]
    modules: list[str]
    custom_fields: dict[str, Any]
    categories: Page[str]
    description: Text
    url: str = json_only()


@operation(Effect.READ, listed=True, words="find")
async def list_projects(redmine: Redmine, paging: OffsetPaging) -> Page[ProjectRow]:
    """List the projects that you can see."""
    paging = paging.with_default_limit(PAGE_CAP)
    if redmine.policy.is_confined:
        redmine.audiences.start()
        projects = await redmine.projects()
        await redmine.note_projects(projects)
        return paging.slice([ProjectRow.of(raw) for raw in projects])
    return await redmine.page(
        RawProject, "projects", key="projects", paging=paging, view=ProjectRow.of, status=ACTIVE_OR_CLOSED
    )


@operation(Effect.READ, resource=PROJECT, words="details settings")
async def get_project(project: Project, offset: Offset = 0) -> ProjectDetail:
    """Read a project: its trackers, issue categories, modules and description, the last from offset on."""
    redmine = project.redmine
    raw = await lookups.project_now(redmine, project.id)
    labels = await find_labels(redmine, "project", [raw])
    categories = OffsetPaging(redmine.continuation("listCategories", projectId=project.identifier)).whole_by_default()
    return ProjectDetail(
        **vars(ProjectRow.of(raw)),
        homepage=raw.homepage,
        inherit_members=raw.inherit_members or None,
        default_version=name_of(raw.default_version),
        default_assignee=name_of(raw.default_assignee),
        trackers=names_of(raw.trackers),
        modules=names_of(raw.enabled_modules),
        custom_fields=labels.filled(raw.custom_fields),
        categories=categories.slice(names_of(raw.issue_categories)),
        description=Text.window(raw.description, redmine.call.again(), offset),
        url=f"{redmine.http.instance.url}/projects/{project.identifier}",
    )
