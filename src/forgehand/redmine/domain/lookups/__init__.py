"""The lists that turn Redmine's ids into names and back, by routes that need no administrator.

Each entry has `id` and `name`, which is what `names.resolve` takes. The site's own lists are remembered for a minute.
A project's are read anew in each call, which confirms that the caller may still see them.
"""

from collections.abc import Iterable

from forgehand.core.http.connection import Segment
from forgehand.core.untyped import Json, full_name
from forgehand.redmine.client import Redmine
from forgehand.redmine.records import RawIssue

_OF_A_PROJECT = "trackers,issue_categories,issue_custom_fields,enabled_modules,time_entry_activities"


async def statuses(redmine: Redmine) -> list[Json]:
    return await _whole_list(redmine, "issue_statuses")


async def closed_statuses(redmine: Redmine) -> set[int]:
    return {status["id"] for status in await statuses(redmine) if status.get("is_closed")}


async def fill_in_closed(redmine: Redmine, issues: Iterable[RawIssue]) -> None:
    """Gives each issue's status its `is_closed`, which some servers send only in the list of statuses."""
    if silent := [issue["status"] for issue in issues if "is_closed" not in issue["status"]]:
        closed = await closed_statuses(redmine)
        for status in silent:
            status["is_closed"] = status["id"] in closed


async def trackers(redmine: Redmine) -> list[Json]:
    return await _whole_list(redmine, "trackers")


async def priorities(redmine: Redmine) -> list[Json]:
    return await _whole_list(redmine, "enumerations", "issue_priorities")


async def roles(redmine: Redmine) -> list[Json]:
    return await _whole_list(redmine, "roles")


async def activities(redmine: Redmine) -> list[Json]:
    return await _whole_list(redmine, "enumerations", "time_entry_activities")


async def versions(redmine: Redmine, project_id: Segment) -> list[Json]:
    """Closed versions, and those shared from other projects, included."""
    return await _whole_list(redmine, "projects", project_id, "versions")


async def queries(redmine: Redmine) -> list[Json]:
    found = await redmine.get_all("queries", key="queries")
    return await redmine.policy.filtered(found, lambda raw: raw.get("project_id"))


async def project(redmine: Redmine, project_id: Segment) -> Json:
    """The project, with the trackers, categories and custom fields that its issues may have."""
    return await redmine.cached_in_call(("project", project_id), lambda: project_now(redmine, project_id))


async def project_now(redmine: Redmine, project_id: Segment) -> Json:
    return dict((await redmine.get("projects", project_id, include=_OF_A_PROJECT))["project"])


async def categories(redmine: Redmine, project_id: Segment) -> list[Json]:
    # The list's own route is refused to a Reporter.
    return list((await project(redmine, project_id)).get("issue_categories", []))


async def members(redmine: Redmine, project_id: Segment) -> list[Json]:
    """Users, locked ones included, and groups. The two share one range of ids."""
    path = ("projects", project_id, "memberships")
    memberships = await redmine.cached_in_call(path, lambda: redmine.get_all(*path, key="memberships"))
    return [membership.get("user") or membership["group"] for membership in memberships]


async def user(redmine: Redmine, user_id: int) -> Json:
    """Someone who need not be a member. Only the id and names are kept: an administrator is also sent their key."""

    async def load() -> Json:
        found = (await redmine.get("users", user_id))["user"]
        return {"id": found["id"], "name": full_name(found), "login": found.get("login")}

    return await redmine.cached_in_call(("user", user_id), load)


async def _whole_list(redmine: Redmine, *path: Segment) -> list[Json]:
    async def load() -> list[Json]:
        return list((await redmine.get(*path))[path[-1]])

    return await (redmine.cached_in_call if path[0] in ("projects", "roles") else redmine.cached)(path, load)
