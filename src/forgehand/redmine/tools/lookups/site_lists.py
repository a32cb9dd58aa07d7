"""The lists that all projects share: statuses, trackers, priorities, roles and saved queries."""

from dataclasses import dataclass

from forgehand.core import names
from forgehand.core.operations import Effect, OffsetPaging, Page, operation
from forgehand.redmine.api import PAGE_CAP
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.lookups import rights
from forgehand.redmine.records import name_of


@dataclass(frozen=True)
class Status:
    id: int
    name: str
    closed: bool


@dataclass(frozen=True)
class Tracker:
    id: int
    name: str
    default_status: str | None
    description: str | None


@dataclass(frozen=True)
class Priority:
    id: int
    name: str
    default: bool | None
    inactive: bool | None


@dataclass(frozen=True)
class Role:
    id: int
    name: str
    assignable: bool | None
    issues_visibility: str | None
    permissions: list[str] | None


@dataclass(frozen=True)
class SavedQuery:
    id: int
    name: str
    public: bool
    project_id: int | None


@operation(Effect.READ, words="ticket workflow")
async def list_statuses(redmine: Redmine, paging: OffsetPaging) -> Page[Status]:
    """List the issue statuses, and which count as closed. getIssue tells which an issue may move to."""
    statuses = await lookups.statuses(redmine)
    return paging.slice_whole([Status(raw.id, raw.name, bool(raw.is_closed)) for raw in statuses])


@operation(Effect.READ, words="ticket")
async def list_trackers(redmine: Redmine, paging: OffsetPaging) -> Page[Tracker]:
    """List the trackers (issue types). getProject tells which a project uses."""
    trackers = [
        Tracker(raw.id, raw.name, name_of(raw.default_status), raw.description)
        for raw in await lookups.trackers(redmine)
    ]
    return paging.slice_whole(trackers)


@operation(Effect.READ, words="ticket")
async def list_priorities(redmine: Redmine, paging: OffsetPaging) -> Page[Priority]:
    """List the issue priorities, lowest first."""
    priorities = [
        Priority(raw.id, raw.name, default=raw.is_default or None, inactive=None if raw.active else True)
        for raw in await lookups.priorities(redmine)
    ]
    return paging.slice_whole(priorities)


@operation(Effect.READ)
async def list_roles(redmine: Redmine, paging: OffsetPaging, role: str | None = None) -> Page[Role]:
    """List the roles that members can have or, given a role, its permissions (rights)."""
    found = await lookups.roles(redmine)
    if role:
        found = [await rights.role_of(redmine, names.resolve("role", role, found).id)]
    roles = [Role(raw.id, raw.name, raw.assignable, raw.issues_visibility, raw.permissions or None) for raw in found]
    return paging.slice_whole(roles)


@operation(Effect.READ)
async def list_queries(redmine: Redmine, paging: OffsetPaging) -> Page[SavedQuery]:
    """List the saved issue queries (custom filters). listIssues runs one, given its queryId and any projectId."""
    queries = await lookups.queries(redmine)
    rows = [SavedQuery(raw.id, raw.name, raw.is_public, raw.project_id) for raw in queries]
    return paging.with_default_limit(PAGE_CAP).slice(rows)
