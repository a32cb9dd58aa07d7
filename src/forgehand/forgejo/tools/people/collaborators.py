"""People who were given access to one repository."""

import asyncio
import dataclasses
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Literal

from forgehand.core.errors import Conflict, Failure, InvalidInput
from forgehand.core.http.responses import Response
from forgehand.core.journal.entries import Action
from forgehand.core.journal.values import Values
from forgehand.core.names import resolve
from forgehand.core.operations import Effect, Page, Paging, operation
from forgehand.core.records import Empty, Record
from forgehand.core.undoing import Stateful
from forgehand.core.writes import Deleted, found_after_loss
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.logins import typed_login
from forgehand.forgejo.domain.subjects import InRepo, recorded
from forgehand.forgejo.records import RawRepository, RawUser
from forgehand.forgejo.tools.people.members import why_access_is_used
from forgehand.forgejo.tools.people.owners import User, existing_login

LEVELS = ("none", "read", "write", "admin", "owner")
_OWN_LEVEL_UNKNOWN = "The forge does not tell a collaborator's own permission apart from that of their teams"


class RawAccess(Record, frozen=True):
    permission: str = "none"


@dataclass(frozen=True)
class Collaborator:
    login: str
    permission: str  # from all sources, teams included
    note: str | None = None


@dataclass(frozen=True)
class ListedCollaborator(User):
    permission: str | None


@dataclass(frozen=True)
class NewCollaborator(InRepo, Stateful):
    kind: ClassVar[str] = "collaborator"

    user: str

    @property
    def what(self) -> str:
        return f"collaborator {self.user}"

    async def read(self, names: list[str]) -> Values | None:
        if await self.repo.has_access("collaborators", self.user):
            return {"permission": await _permission(self.repo, self.user)}
        return None

    async def why_kept(self, made_with: Values, now: Values) -> str | None:
        return await super().why_kept(made_with, now) or await why_access_is_used(self.repo, self.user)

    async def remove(self, now: Values) -> None:
        await remove_collaborator(self.repo, self.user)


@operation(Effect.READ, words="permissions users")
async def list_collaborators(repo: Repo, paging: Paging) -> Page[ListedCollaborator]:
    """List a repository's collaborators: who has access to it, apart from its owner and teams."""
    listing = repo.page(RawUser, "collaborators", paging=paging, view=User.of)
    page, about = await asyncio.gather(listing, repo.get(RawRepository))
    is_admin = about.permissions.admin

    async def row(user: User) -> ListedCollaborator:
        permission = None
        if is_admin:
            permission = await _permission(repo, user.login)
        return ListedCollaborator(user.login, user.full_name, permission)

    rows = await asyncio.gather(*map(row, page.items))
    note = None
    if rows and not is_admin:
        note = "Only the repository's admins are told the permissions"
    return dataclasses.replace(paging.wrap(rows, page.total, more=page.more), note=note)


@operation(Effect.DESTRUCTIVE, overwrites=True, words="invite grant")
async def add_collaborator(repo: Repo, user: str, permission: Literal["read", "write", "admin"]) -> Collaborator:
    """Give a user access to a repository, or change a collaborator's permission."""
    await repo.get(Empty)
    name = await existing_login(repo.forge, user)
    if name.casefold() == repo.owner.casefold():
        raise InvalidInput(f"{name} owns {repo.full_name}", "An owner has every right already")

    async def held() -> str:
        if await repo.has_access("collaborators", name):
            return await _permission(repo, name)
        return "none"

    async def at_least_as_asked(response: Response) -> str:
        level = await held()
        if LEVELS.index(level) < LEVELS.index(permission):
            raise Conflict(f"The forge accepted the request, but {name} has {level}, not {permission}", "Send it again")
        return level

    async def exactly_as_asked() -> str | None:
        return permission if await held() == permission else None

    async def if_lost(lost: Failure) -> str:
        # Here a higher permission does not prove success, since it may be the old one.
        return await found_after_loss(lost, exactly_as_asked, "list_collaborators")

    write = repo.write("PUT", "collaborators", name, permission=permission)
    subject = NewCollaborator(repo, name)
    before = None
    if await repo.has_access("collaborators", name):
        before = await _permission_if_told(repo, name)
    asked = {"permission": permission}
    with subject.changing(before, asked) if before else subject.making(asked) as item:
        if before:
            item.kind, item.one_way = None, _OWN_LEVEL_UNKNOWN
        level = await write.checked_by(at_least_as_asked, if_lost)
        item.stored({"permission": level})
    if level == permission:
        return Collaborator(name, level)
    return Collaborator(name, level, f"Not {permission}: a team or a role may give more. list_teams shows those")


@operation(Effect.DESTRUCTIVE, overwrites=True, one_way=_OWN_LEVEL_UNKNOWN, words="revoke user")
async def remove_collaborator(repo: Repo, user: str) -> Deleted:
    """Remove a collaborator from a repository. Access through a team stays."""
    wanted = await typed_login(repo.forge, user)
    name = resolve("collaborator", wanted, await repo.get_all(RawUser, "collaborators")).login
    what = f"collaborator {name} of {repo.full_name}"
    has_access = partial(repo.has_access, "collaborators", name)
    with recorded(repo, Action.REMOVED, f"collaborator {name}", before=await _permission_if_told(repo, name)):
        return await repo.delete("collaborators", name, what=what, check_with="list_collaborators", find=has_access)


async def _permission_if_told(repo: Repo, login: str) -> Values:
    """For the journal. A refusal is left for the write itself to explain."""
    access = await repo.find_visible(RawAccess, "collaborators", login, "permission")
    return {"permission": access.permission if access else None}


async def _permission(repo: Repo, login: str) -> str:
    access = await repo.get(RawAccess, "collaborators", login, "permission")
    return access.permission
