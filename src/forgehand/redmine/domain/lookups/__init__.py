"""The lists that turn Redmine's ids into names and back, by routes that need no administrator.

Each entry has `id` and `name`, which is what `names.resolve` takes. The site's own lists are remembered for a minute. A
project's are read again in each call, which confirms that the caller may still see them.
"""

from collections.abc import Iterable
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from forgehand.core.http.connection import Segment
from forgehand.core.records import list_of
from forgehand.redmine.client import Redmine
from forgehand.redmine.records import (
    RawEnumeration,
    RawIssue,
    RawMembership,
    RawNamed,
    RawProject,
    RawQuery,
    RawRoleDefinition,
    RawStatus,
    RawTracker,
    RawUser,
    RawVersion,
)

Entry = TypeVar("Entry")

OF_A_PROJECT = "trackers,issue_categories,issue_custom_fields,enabled_modules,time_entry_activities"


class Person(RawNamed, frozen=True):
    """A user or group, named as in a reference to one."""

    login: str = ""

    @classmethod
    def of(cls, user: RawUser) -> "Person":
        return cls(user.id, user.name, user.login)


async def statuses(redmine: Redmine) -> list[RawStatus]:
    return await _site_list(redmine, RawStatus, "issue_statuses")


async def closed_statuses(redmine: Redmine) -> set[int]:
    return {status.id for status in await statuses(redmine) if status.is_closed}


async def with_is_closed(redmine: Redmine, issues: Iterable[RawIssue]) -> list[RawIssue]:
    """The issues with each status's `is_closed`, which some servers send only in the list of statuses."""
    issues = list(issues)
    if all(issue.status.is_closed is not None for issue in issues):
        return issues
    closed = await closed_statuses(redmine)
    return [replace(issue, status=replace(issue.status, is_closed=issue.status.id in closed)) for issue in issues]


async def trackers(redmine: Redmine) -> list[RawTracker]:
    return await _site_list(redmine, RawTracker, "trackers")


async def priorities(redmine: Redmine) -> list[RawEnumeration]:
    return await _site_list(redmine, RawEnumeration, "enumerations", "issue_priorities")


async def roles(redmine: Redmine) -> list[RawRoleDefinition]:
    return await redmine.cached_in_call(("roles",), lambda: redmine.get(list[RawRoleDefinition], "roles", key="roles"))


async def activities(redmine: Redmine) -> list[RawEnumeration]:
    return await _site_list(redmine, RawEnumeration, "enumerations", "time_entry_activities")


async def versions(redmine: Redmine, project_id: Segment) -> list[RawVersion]:
    """The project's versions, including closed ones and those shared from other projects."""
    path = ("projects", project_id, "versions")
    return await redmine.cached_in_call(path, lambda: redmine.get(list[RawVersion], *path, key="versions"))


async def queries(redmine: Redmine) -> list[RawQuery]:
    found = await redmine.get_all(RawQuery, "queries", key="queries")
    return await redmine.policy.filtered(found, lambda query: query.project_id)


async def project(redmine: Redmine, project_id: Segment) -> RawProject:
    """The project, with the trackers, categories and custom fields that its issues may have."""

    async def load() -> RawProject:
        redmine.audiences.start()
        return await project_now(redmine.unshown, project_id)  # its custom values are not shown

    raw = await redmine.cached_in_call(("project", project_id), load)
    await redmine.note_projects([raw])
    return raw


async def project_now(redmine: Redmine, project_id: Segment) -> RawProject:
    return await redmine.get(RawProject, "projects", project_id, key="project", include=OF_A_PROJECT)


async def categories(redmine: Redmine, project_id: Segment) -> list[RawNamed]:
    # The dedicated endpoint for this list is forbidden to a Reporter.
    return list((await project(redmine, project_id)).issue_categories)


async def members(redmine: Redmine, project_id: Segment) -> list[RawNamed]:
    """Users, locked ones included, and groups. The two share one range of ids."""
    path = ("projects", project_id, "memberships")
    load = partial(redmine.unshown.get_all, RawMembership, *path, key="memberships")
    memberships = await redmine.cached_in_call(path, load)
    return [membership.member for membership in memberships]


async def user(redmine: Redmine, user_id: int) -> Person:
    """Any user, whether or not they are a member."""

    async def load() -> Person:
        return Person.of(await redmine.unshown.get(RawUser, "users", user_id, key="user"))

    return await redmine.cached_in_call(("user", user_id), load)


async def _site_list(redmine: Redmine, kind: type[Entry], *path: str) -> list[Entry]:
    return await redmine.cached(path, lambda: redmine.get(list_of(kind), *path, key=path[-1]))
