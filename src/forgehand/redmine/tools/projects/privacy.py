"""Whether a user can make a project private.

From 5.1 on, Redmine drops that choice unless their role has the permission.
"""

from forgehand.core.errors import Forbidden, InvalidInput
from forgehand.core.parallel import gather_limited
from forgehand.core.records import Empty
from forgehand.core.writes import Fields
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.lookups import rights
from forgehand.redmine.domain.projects import Project

_PERMISSION = "select_project_publicity"


async def check_may_hide(project: Project) -> None:
    if not await _is_unrestricted(project.redmine):
        await rights.require(project.redmine, project.id, "Making a project private", _PERMISSION)


async def is_surely_private(redmine: Redmine) -> bool:
    """For a new project. The API does not show which role its creator gets. Refuses if no role would do."""
    if await _is_unrestricted(redmine):
        return True
    roles = await gather_limited(lambda role: rights.role_of(redmine, role.id), await lookups.roles(redmine))
    permitted = [_PERMISSION in role.permissions for role in roles]
    if not any(permitted):
        cause = f"A private project needs the permission {_PERMISSION}, which no role has. Nothing was stored"
        raise Forbidden(cause, "Ask an administrator")
    return all(permitted)


async def _is_unrestricted(redmine: Redmine) -> bool:
    """The API shows no version.

    But the filter `any_searchable` was added with that permission, and Redmine rejects it without a value only if it
    knows it.
    """
    if (await redmine.me()).admin:
        return True
    empty_search: Fields = {"f[]": ["any_searchable"], "op[any_searchable]": "~"}
    try:
        await redmine.get(Empty, "issues", limit=1, **empty_search)
    except (InvalidInput, Forbidden):
        return False
    return True
