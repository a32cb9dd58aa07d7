"""An organisation's teams: their rights, members and repositories."""

import asyncio
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal, Self

from forgehand.core.errors import Conflict, InvalidInput
from forgehand.core.names import resolve, resolve_to_delete
from forgehand.core.operations import Effect, Group, Page, Paging, operation
from forgehand.core.untyped import Json
from forgehand.core.writes import Deleted, changes
from forgehand.forgejo.client import Forge, Repo, WholeForge
from forgehand.forgejo.domain.owners import fetch_org
from forgehand.forgejo.tools.people.orgs import keep_an_owner, member_among
from forgehand.forgejo.tools.people.owners import existing_login

UNITS = ("code", "issues", "pulls", "releases", "wiki", "projects", "packages", "actions")
# Links to an outside tracker and wiki, which can only be read.
LINKS = {"repo.ext_issues": "read", "repo.ext_wiki": "read"}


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
    def of(cls, team: Json) -> Self:
        # Short of admin, the forge's own `permission` says nothing: Gitea calls a team of writers "none".
        levels = _levels(team)
        uniform = len(set(levels.values())) == 1
        return cls(
            name=team["name"],
            description=team.get("description"),
            permission=levels["code"] if uniform else "mixed",
            units=None if uniform else levels,
            all_repos=bool(team.get("includes_all_repositories")),
            can_create_repos=bool(team.get("can_create_org_repo")),
        )


@dataclass(frozen=True)
class WholeTeam(Team):
    members: Page[str]
    repos: Page[str]


@dataclass(frozen=True)
class Added:
    team: str
    added: str


@operation(Effect.READ)
async def list_teams(forge: WholeForge, org: str, paging: Paging) -> Page[Team]:
    """List an organization's teams with their permissions."""
    return await forge.page("orgs", (await fetch_org(forge, org)).name, "teams", paging=paging, view=Team.of)


@operation(Effect.READ)
async def get_team(forge: WholeForge, org: str, team: str, paging: Paging) -> WholeTeam:
    """Get a team with its members and repositories. page and limit apply to both lists."""
    found = await _fetch(forge, org, team)
    members, repos = await asyncio.gather(
        forge.page(
            "teams", found["id"], "members", paging=paging.with_default_limit(100), view=lambda user: str(user["login"])
        ),
        forge.page(
            "teams", found["id"], "repos", paging=paging.with_default_limit(100), view=lambda repo: str(repo["name"])
        ),
    )
    return WholeTeam(**vars(Team.of(found)), members=members, repos=repos)


@operation(Effect.DESTRUCTIVE)
async def create_team(forge: WholeForge, org: str, name: str, settings: Settings) -> Team:
    """Create a team in an organization. It may only read unless permission says otherwise."""
    org, name = (await fetch_org(forge, org)).name, name.strip()
    fields = {"name": name, **_fields(settings), **_rights(settings, None)}

    async def read() -> Json | None:
        teams = await forge.get_all("orgs", org, "teams")
        return next((team for team in teams if team["name"].casefold() == name.casefold()), None)

    if await read():
        raise Conflict(f"{org} already has a team named {name}", "Change it with update_team")
    write = forge.write("POST", "orgs", org, "teams", **fields)
    return Team.of(await write.save(_comparable(fields), read, f"Team {name} was created", "list_teams", _comparable))


@operation(Effect.DESTRUCTIVE, overwrites=True)
async def update_team(
    forge: WholeForge,
    org: str,
    team: str,
    settings: Settings,
    name: str | None = None,
    clear: list[Literal["description"]] | None = None,
) -> Team:
    """Rename a team, or change its description or permissions."""
    asked = changes({"name": name, **vars(settings)}, clear)
    before = await _fetch(forge, org, team)
    fields = _fields(settings) | {"name": (name or before["name"]).strip(), "description": asked.get("description")}
    if before["permission"] != "owner":
        fields |= _rights(settings, before)  # Gitea ignores a permission that comes without its units
    elif asked.keys() - {"description"}:
        raise InvalidInput(f"{before['name']} is the team of the owners", "Only its description can be changed")

    write, read = forge.write("PATCH", "teams", before["id"], **fields), partial(forge.get, "teams", before["id"])
    what = f"Team {before['name']} was updated"
    return Team.of(await write.save(_comparable(fields), read, what, "get_team", _comparable))


@operation(Effect.DESTRUCTIVE, overwrites=True)
async def delete_team(forge: WholeForge, org: str, team: str) -> Deleted:
    """Delete a team. Its members lose the access that it gave."""
    found = resolve_to_delete("team", team, await _teams(forge, org))
    if found["permission"] == "owner":
        raise InvalidInput(f"{found['name']} is the team of the owners", "An organization cannot do without it")
    return await forge.delete("teams", found["id"], what=f"team {found['name']}", check_with="list_teams")


@operation(Effect.DESTRUCTIVE)
async def add_team_member(forge: WholeForge, org: str, team: str, user: str) -> Added:
    """Add a user to a team, and so to its organization."""
    found, member = await _fetch(forge, org, team), await existing_login(forge, user)
    await forge.grant("teams", found["id"], "members", member, check_with="get_team")
    return Added(found["name"], member)


@operation(Effect.DESTRUCTIVE, overwrites=True)
async def remove_team_member(forge: WholeForge, org: str, team: str, user: str) -> Deleted:
    """Remove a user from a team. Whoever leaves their last team leaves the organization."""
    found = await _fetch(forge, org, team)
    member = await member_among(forge, user, await forge.get_all("teams", found["id"], "members"))
    await keep_an_owner(forge, [found], member)
    what = f"membership of {member} in team {found['name']}"
    return await forge.revoke("teams", found["id"], "members", member, what=what, check_with="get_team")


@operation(Effect.DESTRUCTIVE)
async def add_team_repo(repo: Repo, team: str) -> Added:
    """Give a team access to a repository of its organization."""
    await repo.get()
    found = await _fetch(repo.forge, repo.owner, team)
    await repo.forge.grant("teams", found["id"], "repos", repo.owner, repo.name, check_with="get_team")
    return Added(found["name"], repo.full_name)


@operation(Effect.DESTRUCTIVE, overwrites=True)
async def remove_team_repo(repo: Repo, team: str) -> Deleted:
    """Take a repository away from a team. The repository stays."""
    await repo.get()
    found = await _fetch(repo.forge, repo.owner, team)
    if found.get("includes_all_repositories"):
        raise Conflict(f"{found['name']} covers all repositories", "Set all_repos to false with update_team first")
    path = ("teams", found["id"], "repos", repo.owner, repo.name)
    if not await repo.forge.find(*path):
        raise InvalidInput(f"{repo.full_name} is no repository of {found['name']}", "get_team lists those")
    what = f"access of team {found['name']} to {repo.full_name}"
    return await repo.forge.revoke(*path, what=what, check_with="get_team")


async def _fetch(forge: Forge, org: str, team: str) -> Json:
    return resolve("team", team, await _teams(forge, org))


async def _teams(forge: Forge, org: str) -> list[Json]:
    return await forge.get_all("orgs", (await fetch_org(forge, org)).name, "teams")


def _levels(team: Json) -> dict[str, str]:
    if team["permission"] in ("admin", "owner"):
        return dict.fromkeys(UNITS, str(team["permission"]))
    return {unit: (team.get("units_map") or {}).get(f"repo.{unit}", "none") for unit in UNITS}


def _fields(settings: Settings) -> Json:
    return {
        "description": settings.description,
        "includes_all_repositories": settings.all_repos,
        "can_create_org_repo": settings.can_create_repos,
    }


def _rights(settings: Settings, before: Json | None) -> Json:
    """The team's whole rights, since the forge takes away each unit that is left out."""
    if before and not settings.permission:
        levels = _levels(before)
        links = {link: level for link, level in (before.get("units_map") or {}).items() if link in LINKS}
    else:
        levels, links = dict.fromkeys(UNITS, settings.permission or "read"), LINKS
    is_admin = levels["code"] == "admin"
    if is_admin and settings.units:
        raise InvalidInput("A team of admins has every unit", "Pass permission read or write along with units")
    for unit, level in (settings.units or {}).items():
        wanted = _among("level", str(level), ("none", "read", "write"))
        levels[_among("unit", unit.removeprefix("repo."), UNITS)] = wanted
    units_map = {f"repo.{unit}": level for unit, level in levels.items()} | links
    return {"permission": "admin" if is_admin else "read", "units_map": units_map}


def _among(noun: str, typed: str, names: tuple[str, ...]) -> str:
    return resolve(noun, typed, [{"name": name} for name in names])["name"]


def _comparable(team: Json) -> Json:
    plain = {name: team.get(name) for name in ("name", *_fields(Settings()))}
    return plain | (_levels(team) if "permission" in team else {})
