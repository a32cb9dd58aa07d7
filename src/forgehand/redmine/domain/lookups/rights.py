"""What the key's user may do in a project. Redmine drops, or even publishes, what they may not."""

import asyncio

from forgehand.core.config.credentials import Bearer
from forgehand.core.errors import Forbidden
from forgehand.core.untyped import Json
from forgehand.redmine.client import Redmine


async def may(redmine: Redmine, project_id: int, *permissions: str) -> bool | None:
    """Whether they have any of those permissions. None for a non-member, whose role the API does not show."""
    if isinstance(token := redmine.http.token, Bearer) and not (await redmine.me()).get("admin"):
        permissions = tuple(token.scopes.intersection(permissions))
        if not permissions:
            return False
    if (await redmine.me()).get("admin"):
        return True
    if not (roles := await roles_in(redmine, project_id)):
        return None
    return any(permission in role.get("permissions", []) for role in roles for permission in permissions)


async def roles_in(redmine: Redmine, project_id: int) -> list[Json]:
    """The roles that limit the user there: none for an administrator."""
    me = await redmine.me()
    memberships = [] if me.get("admin") else me.get("memberships", [])
    role_ids = {role["id"] for held in memberships if held["project"]["id"] == project_id for role in held["roles"]}
    return await asyncio.gather(*(role_of(redmine, role_id) for role_id in role_ids))


async def require(redmine: Redmine, project_id: int, what: str, *permissions: str) -> None:
    """Refuses `what`, such as "Adding a note", unless the right to it is certain."""
    if not await may(redmine, project_id, *permissions):
        cause = f"{what} needs the permission {' or '.join(permissions)} in this project. Nothing was stored"
        raise Forbidden(cause, "Ask a manager of the project")


async def role_of(redmine: Redmine, role_id: int) -> Json:
    answer = await redmine.cached_in_call(("role", role_id), lambda: redmine.get("roles", role_id))
    return dict(answer["role"])
