"""What the key's user may do in a project.

If they lack a permission, Redmine drops the change, or even makes private content public.
"""

import asyncio
from contextlib import suppress
from functools import partial

from forgehand.core.config.credentials import Bearer
from forgehand.core.errors import Failure, Forbidden
from forgehand.redmine.client import Redmine
from forgehand.redmine.records import RawRoleDefinition


async def may(redmine: Redmine, project_id: int, *permissions: str) -> bool | None:
    """Whether they have any of those permissions. None for a non-member, whose role the API does not show."""
    if (await redmine.me()).admin:
        return True
    sufficient = set(permissions)
    token = redmine.http.token
    if isinstance(token, Bearer):
        sufficient &= token.scopes
        if not sufficient:
            return False
    roles = await roles_in(redmine, project_id)
    if not roles:
        return None
    return any(sufficient.intersection(role.permissions) for role in roles)


async def roles_in(redmine: Redmine, project_id: int) -> list[RawRoleDefinition]:
    """The roles that limit the user there: none for an administrator."""
    me = await redmine.me()
    if me.admin:
        return []
    role_ids: set[int] = set()
    for membership in me.memberships:
        if membership.project.id == project_id:
            role_ids.update(role.id for role in membership.roles)
    return await asyncio.gather(*(role_of(redmine, role_id) for role_id in role_ids))


async def require(redmine: Redmine, project_id: int, what: str, *permissions: str) -> None:
    """Refuses `what`, such as "Adding a note", unless the right to it is certain."""
    if not await may(redmine, project_id, *permissions):
        cause = f"{what} needs the permission {' or '.join(permissions)} in this project. Nothing was stored"
        raise Forbidden(cause, "Ask a manager of the project")


async def role_of(redmine: Redmine, role_id: int) -> RawRoleDefinition:
    return await redmine.cached_in_call(
        ("role", role_id), lambda: redmine.get(RawRoleDefinition, "roles", role_id, key="role")
    )


async def why_not_removable(redmine: Redmine, project_id: int, *permissions: str) -> str | None:
    """Why the user could not take back what they make. None may also mean that it is not known."""
    with suppress(Failure):
        ask = partial(may, redmine, project_id, *permissions)
        if await redmine.cached(("may", project_id, permissions), ask) is False:
            return f"Removing it needs the permission {' or '.join(permissions)}, which this user lacks"
    return None
