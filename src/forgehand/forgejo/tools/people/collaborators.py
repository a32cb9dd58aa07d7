"""People who were given access to one repository."""

import asyncio
import dataclasses
from dataclasses import dataclass
from typing import Literal

from forgehand.core.errors import Conflict, InvalidInput
from forgehand.core.names import resolve
from forgehand.core.operations import Effect, Page, Paging, operation
from forgehand.core.untyped import Json
from forgehand.core.writes import Deleted
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.logins import typed_login
from forgehand.forgejo.tools.people.owners import User, existing_login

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

    async def read() -> Json | None:
        is_one = await repo.has_access("collaborators", name)
        return {"permission": await _permission(repo, name)} if is_one else None

    # If the answer is lost, a higher permission proves nothing: it may be the old one.
    write = repo.write("PUT", "collaborators", name, permission=permission)
    await write.step("list_collaborators", read, {"permission": permission})
    if LEVELS.index(held := (await read() or {}).get("permission", "none")) < LEVELS.index(permission):
        raise Conflict(f"The forge accepted the request, but {name} has {held}, not {permission}", "Send it again")
    note = None if held == permission else f"Not {permission}: a team or a role may give more. list_teams shows those"
    return Collaborator(name, held, note)


@operation(Effect.DESTRUCTIVE, overwrites=True)
async def remove_collaborator(repo: Repo, user: str) -> Deleted:
    """Remove a collaborator from a repository. Access through a team stays."""
    wanted = await typed_login(repo.forge, user)
    name = resolve("collaborator", wanted, await repo.get_all("collaborators"), key="login")["login"]
    what = f"collaborator {name} of {repo.full_name}"
    return await repo.revoke("collaborators", name, what=what, check_with="list_collaborators")


async def _permission(repo: Repo, login: str) -> str:
    return str((await repo.get("collaborators", login, "permission"))["permission"])
