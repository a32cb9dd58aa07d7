"""An organisation's teams: their rights, members and repositories."""

import asyncio
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Annotated, Any, ClassVar, Literal, Self

from forgehand.core.errors import Conflict, InvalidInput
from forgehand.core.http.connection import Segment
from forgehand.core.journal.entries import Action
from forgehand.core.journal.values import Values
from forgehand.core.names import resolve, resolve_name, resolve_to_delete
from forgehand.core.operations import Effect, Group, Page, Paging, operation
from forgehand.core.records import Empty
from forgehand.core.undoing import Stateful
from forgehand.core.writes import Deleted, changes
from forgehand.forgejo.client import Forge, Repo, WholeForge
from forgehand.forgejo.domain.owners import fetch_org
from forgehand.forgejo.domain.subjects import recorded
from forgehand.forgejo.records import RawRepository, RawUser
from forgehand.forgejo.tools.people.members import RawTeam, keep_an_owner, member_among, why_access_is_used
from forgehand.forgejo.tools.people.owners import existing_login

UNITS = ("code", "issues", "pulls", "releases", "wiki", "projects", "packages", "actions")
# Links to an outside tracker and wiki, which can only be read.
LINKS = {"repo.ext_issues": "read", "repo.ext_wiki": "read"}
_ARGUMENTS = {"includes_all_repositories": "all_repos", "can_create_org_repo": "can_create_repos"}


@dataclass(frozen=True)
class Settings(Group):
    description: str | None = None
    permission: Annotated[Literal["read", "write", "admin"] | None, "For every unit"] = None
    units: Annotated[
        dict[str, Any] | None, f'Exceptions, as in {{"wiki":"none"}}: none, read or write for {", ".join(UNITS)}'
    ] = None
    all_repos: Annotated[bool | None, "Covers every repository, future ones too"] = None
    can_create_repos: bool | None = None


@dataclass(frozen=True)
class Team:
    name: str
    description: str | None
    permission: str  # "mixed" if it differs by unit
    units: dict[str, str] | None
    all_repos: bool
    can_create_repos: bool

    @classmethod
    def of(cls, team: RawTeam) -> Self:
        # Below admin, the forge's own `permission` is meaningless: Gitea calls a team of writers "none".
        levels = _levels_of(team)
        is_uniform = len(set(levels.values())) == 1
        return cls(
            name=team.name,
            description=team.description,
            permission=levels["code"] if is_uniform else "mixed",
            units=None if is_uniform else levels,
            all_repos=team.includes_all_repositories,
            can_create_repos=team.can_create_org_repo,
        )


@dataclass(frozen=True)
class WholeTeam(Team):
    members: Page[str]
    repos: Page[str]


@dataclass(frozen=True)
class Added:
    team: str
    added: str


@dataclass(frozen=True)
class _Rights:
    """As they are sent to the forge."""

    permission: str
    units_map: dict[str, str]

    def levels(self) -> dict[str, str]:
        return _levels(self.permission, self.units_map)


@dataclass(frozen=True)
class _OfTeam(Stateful):
    forge: Forge
    org: str
    team: str
    team_id: int

    @property
    def url(self) -> str:
        return self.forge.page_of(["orgs", self.org])

    async def members(self) -> list[str]:
        return [user.login for user in await self.forge.get_all(RawUser, "teams", self.team_id, "members")]

    async def repos(self) -> list[str]:
        return [repo.name for repo in await self.forge.get_all(RawRepository, "teams", self.team_id, "repos")]


@dataclass(frozen=True)
class NewTeam(_OfTeam):
    kind: ClassVar[str] = "team"

    @property
    def what(self) -> str:
        return f"team {self.org}/{self.team}"

    async def read(self, names: list[str]) -> Values | None:
        team = await self.forge.find(RawTeam, "teams", self.team_id)
        return _values(team) if team else None

    async def why_kept(self, made_with: Values, now: Values) -> str | None:
        if await self.members() or (not now["all_repos"] and await self.repos()):
            return "it has members or repositories"
        return await super().why_kept(made_with, now)

    async def remove(self, now: Values) -> None:
        await self.forge.delete("teams", self.team_id, what=self.what, check_with="list_teams", old=now)


@dataclass(frozen=True)
class TeamAccess(_OfTeam):
    """That a team has one member, or else one repository."""

    kind: ClassVar[str] = "team access"

    user: str | None = None
    repo: str | None = None

    @property
    def what(self) -> str:
        return f"{self.user or self.repo} in team {self.org}/{self.team}"

    @property
    def _path(self) -> tuple[Segment, ...]:
        if self.repo:
            return ("teams", self.team_id, "repos", self.org, self.repo)
        return ("teams", self.team_id, "members", self.user or "")

    async def read(self, names: list[str]) -> Values:
        return {"included": await self.forge.has_access(*self._path)}

    async def obstacles(self, wanted: Values, now: Values) -> dict[str, str]:
        if wanted["included"]:
            return {}
        if self.forge.policy.is_confined:
            return {"included": "--allow hides the team's members, who may be assigned to issues by now"}
        users = [self.user] if self.user else await self.members()
        repos = [self.repo] if self.repo else await self.repos()
        for repo, user in product(repos, users):
            if why := await why_access_is_used(self.forge.repo(self.org, repo), user):
                return {"included": why}
        return {}

    async def restore(self, wanted: Values, now: Values) -> None:
        if wanted["included"]:
            await self.grant(now)
        else:
            await self.revoke(self.what)

    async def grant(self, before: Values) -> None:
        has_access = partial(self.forge.has_access, *self._path)
        with self.changing(before, {"included": True}):
            await self.forge.write("PUT", *self._path).ensure(has_access, "get_team", otherwise="nothing changed")

    async def revoke(self, what: str) -> Deleted:
        has_access = partial(self.forge.has_access, *self._path)
        with self.changing({"included": True}, {"included": False}) as item:
            item.one_way = "Assignments and watches that end with the access do not return"
            return await self.forge.delete(*self._path, what=what, check_with="get_team", find=has_access)


@operation(Effect.READ)
async def list_teams(forge: WholeForge, org: str, paging: Paging) -> Page[Team]:
    """List an organization's teams with their permissions."""
    name = (await fetch_org(forge, org)).name
    return await forge.page(RawTeam, "orgs", name, "teams", paging=paging, view=Team.of)


@operation(Effect.READ, words="details repos")
async def get_team(forge: WholeForge, org: str, team: str, paging: Paging) -> WholeTeam:
    """Get a team with its members and repositories. page and limit apply to both lists."""
    found = await _fetch(forge, org, team)
    paging = paging.with_default_limit(100)
    members, repos = await asyncio.gather(
        forge.page(RawUser, "teams", found.id, "members", paging=paging, view=lambda user: user.login),
        forge.page(RawRepository, "teams", found.id, "repos", paging=paging, view=lambda repo: repo.name),
    )
    return WholeTeam(**vars(Team.of(found)), members=members, repos=repos)


@operation(Effect.DESTRUCTIVE, words="new add")
async def create_team(forge: WholeForge, org: str, name: str, settings: Settings) -> Team:
    """Create a team in an organization. It may only read unless permission says otherwise."""
    org = (await fetch_org(forge, org)).name
    name = _usable_name(name)
    fields = {"name": name, **_fields(settings)}
    rights = _rights(settings, None)

    async def read() -> RawTeam | None:
        teams = await forge.get_all(RawTeam, "orgs", org, "teams")
        return next((team for team in teams if team.name.casefold() == name.casefold()), None)

    if await read():
        raise Conflict(f"{org} already has a team named {name}", "Change it with update_team")
    write = forge.write("POST", "orgs", org, "teams", **fields, **vars(rights))
    write = write.making(lambda new: NewTeam(forge, org, new.name, new.id).made(_values(new)))
    asked = fields | rights.levels()
    stored = await write.save(asked, read, f"Team {name} was created", "list_teams", answer=RawTeam, fields=_levels_of)
    return Team.of(stored)


@operation(
    Effect.DESTRUCTIVE,
    overwrites=True,
    words="edit",
    one_way="A change of a team's rights reaches its repositories and assignments, so set them back by hand",
)
async def update_team(
    forge: WholeForge,
    org: str,
    team: str,
    settings: Settings,
    name: str | None = None,
    clear: list[Literal["description"]] | None = None,
) -> Team:
    """Rename a team, or change its description or permissions."""
    given = changes({"name": name, **vars(settings)}, clear)
    before = await _fetch(forge, org, team)
    fields = _fields(settings) | {
        "name": _usable_name(name) if name else before.name,
        "description": given.get("description"),
    }
    asked = dict(fields)
    if before.permission != "owner":
        rights = _rights(settings, before)
        fields |= vars(rights)  # Gitea ignores a permission that comes without its units
        asked |= rights.levels()
    elif given.keys() - {"description"}:
        raise InvalidInput(f"{before.name} is the team of the owners", "Only its description can be changed")

    write = forge.write("PATCH", "teams", before.id, **fields)
    read = partial(forge.get, RawTeam, "teams", before.id)
    what = f"Team {before.name} was updated"
    with recorded(forge, Action.CHANGED, f"team {org}/{before.name}", before=_values(before)) as item:
        item.after = item.before | {
            _ARGUMENTS.get(key, key): value for key, value in asked.items() if value is not None
        }
        return Team.of(await write.save(asked, read, what, "get_team", answer=RawTeam, fields=_levels_of))


@operation(
    Effect.DESTRUCTIVE, overwrites=True, words="remove", one_way="A deleted team does not return, nor do its members"
)
async def delete_team(forge: WholeForge, org: str, team: str) -> Deleted:
    """Delete a team. Its members lose the access that it gave."""
    found = resolve_to_delete("team", team, await _teams(forge, org))
    if found.permission == "owner":
        raise InvalidInput(f"{found.name} is the team of the owners", "An organization cannot do without it")
    return await forge.delete("teams", found.id, what=f"team {found.name}", check_with="list_teams", old=_values(found))


@operation(Effect.DESTRUCTIVE, words="invite")
async def add_team_member(forge: WholeForge, org: str, team: str, user: str) -> Added:
    """Add a user to a team, and so to its organization."""
    found = await _fetch(forge, org, team)
    member = await existing_login(forge, user)
    access = TeamAccess(forge, _bare(org), found.name, found.id, user=member)
    await access.grant(await access.read([]))
    return Added(found.name, member)


@operation(Effect.DESTRUCTIVE, overwrites=True)
async def remove_team_member(forge: WholeForge, org: str, team: str, user: str) -> Deleted:
    """Remove a user from a team. Whoever leaves their last team leaves the organization."""
    found = await _fetch(forge, org, team)
    member = await member_among(forge, user, await forge.get_all(RawUser, "teams", found.id, "members"))
    await keep_an_owner(forge, [found], member)
    what = f"membership of {member} in team {found.name}"
    return await TeamAccess(forge, _bare(org), found.name, found.id, user=member).revoke(what)


@operation(Effect.DESTRUCTIVE, words="grant")
async def add_team_repo(repo: Repo, team: str) -> Added:
    """Give a team access to a repository of its organization."""
    await repo.get(Empty)
    found = await _fetch(repo.forge, repo.owner, team)
    access = TeamAccess(repo.forge, repo.owner, found.name, found.id, repo=repo.name)
    await access.grant(await access.read([]))
    return Added(found.name, repo.full_name)


@operation(Effect.DESTRUCTIVE, overwrites=True, words="revoke access")
async def remove_team_repo(repo: Repo, team: str) -> Deleted:
    """Take a repository away from a team. The repository stays."""
    await repo.get(Empty)
    found = await _fetch(repo.forge, repo.owner, team)
    if found.includes_all_repositories:
        raise Conflict(f"{found.name} covers all repositories", "Set all_repos to false with update_team first")
    path = ("teams", found.id, "repos", repo.owner, repo.name)
    if not await repo.forge.find(Empty, *path):
        raise InvalidInput(f"{repo.full_name} is no repository of {found.name}", "get_team lists those")
    what = f"access of team {found.name} to {repo.full_name}"
    return await TeamAccess(repo.forge, repo.owner, found.name, found.id, repo=repo.name).revoke(what)


def _usable_name(typed: str) -> str:
    if typed.strip() == "new":  # the forge answers 500
        raise InvalidInput("The forge reserves the team name new", "Choose another")
    return typed.strip()


async def _fetch(forge: Forge, org: str, team: str) -> RawTeam:
    return resolve("team", team, await _teams(forge, org))


async def _teams(forge: Forge, org: str) -> list[RawTeam]:
    name = (await fetch_org(forge, org)).name
    return await forge.get_all(RawTeam, "orgs", name, "teams")


def _bare(org: str) -> str:
    return org.strip().removeprefix("@")


def _values(team: RawTeam) -> Values:
    switches = {argument: getattr(team, field) for field, argument in _ARGUMENTS.items()}
    return {"name": team.name, "description": team.description, **switches, **_levels_of(team)}


def _levels_of(team: RawTeam) -> dict[str, str]:
    return _levels(team.permission, team.units_map)


def _levels(permission: str, units_map: dict[str, str]) -> dict[str, str]:
    """The level of access to each unit."""
    if permission in ("admin", "owner"):
        return dict.fromkeys(UNITS, permission)
    return {unit: units_map.get(f"repo.{unit}", "none") for unit in UNITS}


def _fields(settings: Settings) -> dict[str, Any]:
    return {
        "description": settings.description,
        "includes_all_repositories": settings.all_repos,
        "can_create_org_repo": settings.can_create_repos,
    }


def _rights(settings: Settings, before: RawTeam | None) -> _Rights:
    """All of the team's rights, since the forge removes each unit that is left out."""
    if before and not settings.permission:
        levels = _levels_of(before)
        links = {link: level for link, level in before.units_map.items() if link in LINKS}
    else:
        levels = dict.fromkeys(UNITS, settings.permission or "read")
        links = LINKS
    is_admin = levels["code"] == "admin"
    if is_admin and settings.units:
        raise InvalidInput("A team of admins has every unit", "Pass permission read or write along with units")
    for typed_unit, typed_level in (settings.units or {}).items():
        level = resolve_name("level", str(typed_level), ("none", "read", "write"))
        unit = resolve_name("unit", typed_unit.removeprefix("repo."), UNITS)
        levels[unit] = level
    units_map = {f"repo.{unit}": level for unit, level in levels.items()} | links
    return _Rights("admin" if is_admin else "read", units_map)
