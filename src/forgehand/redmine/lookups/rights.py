"""What the key's user may do in a project. Redmine drops, or even publishes, what they may not."""

import asyncio

from forgehand.core.config.credentials import Bearer
from forgehand.core.errors import Forbidden
from forgehand.redmine.client import Json, Redmine


async def may(redmine: Redmine, project_id: int, *permissions: str) -> bool | None:
    """Whether they have any of those permissions. None for a non-member, whose role the API does not show."""
    if isinstance(token := redmine.http.token, Bearer) and not (await redmine.me()).get("admin"):
        permissions = tuple(token.scopes.intersection(permissions))
        if not permissions:
            return False
    me = await redmine.me()
    if me.get("admin"):
        return True
    memberships = (held for held in me.get("memberships", []) if held["project"]["id"] == project_id)
    role_ids = {role["id"] for membership in memberships for role in membership["roles"]}
    if not role_ids:
        return None
    roles = await asyncio.gather(*(role_of(redmine, role_id) for role_id in role_ids))
    return any(permission in role.get("permissions", []) for role in roles for permission in permissions)


async def require(redmine: Redmine, project_id: int, what: str, *permissions: str) -> None:
    """Refuses `what`, such as "Adding a note", unless the right to it is certain."""
    if not await may(redmine, project_id, *permissions):
        cause = f"{what} needs the permission {' or '.join(permissions)} in this project. Nothing was stored"
        raise Forbidden(cause, "Ask a manager of the project")


async def role_of(redmine: Redmine, role_id: int) -> Json:
    answer = await redmine.cached_in_call(("role", role_id), lambda: redmine.get("roles", role_id))
    return dict(answer["role"])
