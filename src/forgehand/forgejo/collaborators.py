"""People who were given access to one repository."""

import asyncio
import dataclasses
from dataclasses import dataclass
from typing import Literal

from forgehand.core.errors import Conflict, InvalidInput
from forgehand.core.names import resolve
from forgehand.core.operation import Effect, operation
from forgehand.core.paging import Paging
from forgehand.core.replies import Page
from forgehand.core.writes import Deleted, or_look
from forgehand.forgejo.client import Repo
from forgehand.forgejo.outcomes import has_access, revoke
from forgehand.forgejo.owners import User, existing_login
from forgehand.forgejo.people import typed_login

AREA = "people"

LEVELS = ("none", "read", "write", "admin", "owner")


@dataclass(frozen=True)
class Collaborator:
    login: str
    permission: str  # from all sources, teams included
    note: str | None = None


@dataclass(frozen=True)
class ListedCollaborator(User):
    permission: str | None


@operation(Effect.READ)
async def list_collaborators(repo: Repo, paging: Paging) -> Page[ListedCollaborator]:
    """List a repository's collaborators: who has access to it, apart from its owner and teams."""
    page, found = await asyncio.gather(repo.page("collaborators", paging=paging, view=User.of), repo.get())
    is_admin = (found.get("permissions") or {}).get("admin")

    async def row(user: User) -> ListedCollaborator:
        return ListedCollaborator(user.login, user.full_name, await _permission(repo, user.login) if is_admin else None)

    rows = await asyncio.gather(*map(row, page.items))
    note = None if is_admin or not rows else "Only the repository's admins are told the permissions"
    return dataclasses.replace(paging.wrap(rows, page.total, more=page.more), note=note)


@operation(Effect.DESTRUCTIVE, overwrites=True)
async def add_collaborator(repo: Repo, user: str, permission: Literal["read", "write", "admin"]) -> Collaborator:
    """Give a user access to a repository, or change a collaborator's permission."""
    await repo.get()
    name = await existing_login(repo.forge, user)
    if name.casefold() == repo.owner.casefold():
        raise InvalidInput(f"{name} owns {repo.full_name}", "An owner has every right already")

    async def look() -> bool | None:
        # Being a collaborator proves nothing about a change of permission.
        return (await has_access(repo, "collaborators", name) and await _permission(repo, name) == permission) or None

    await or_look(repo.write("PUT", "collaborators", name, permission=permission), look, "list_collaborators")
    if not await has_access(repo, "collaborators", name):
        raise Conflict(f"The forge accepted the request, but {name} is no collaborator", "Look with list_collaborators")
    held = await _permission(repo, name)
    if LEVELS.index(held) < LEVELS.index(permission):
        raise Conflict(f"{name} is a collaborator, but with {held}, not {permission}", "Send it again")
    note = None if held == permission else f"Not {permission}: a team or a role may give more. list_teams shows those"
    return Collaborator(name, held, note)


@operation(Effect.DESTRUCTIVE, overwrites=True)
async def remove_collaborator(repo: Repo, user: str) -> Deleted:
    """Remove a collaborator from a repository. Access through a team stays."""
    wanted = await typed_login(repo.forge, user)
    name = resolve("collaborator", wanted, await repo.every("collaborators"), key="login")["login"]
    what = f"collaborator {name} of {repo.full_name}"
    return await revoke(repo, "collaborators", name, what=what, check_with="list_collaborators")


async def _permission(repo: Repo, login: str) -> str:
    return str((await repo.get("collaborators", login, "permission"))["permission"])
