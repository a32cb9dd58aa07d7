"""Organisations and their members."""

from functools import partial
from typing import Annotated, Literal

from forgehand.core.errors import Conflict, Unsupported
from forgehand.core.names import resolve
from forgehand.core.operations import Effect, Page, Paging, operation
from forgehand.core.untyped import Json
from forgehand.core.writes import Deleted, changes
from forgehand.forgejo.client import Forge, WholeForge
from forgehand.forgejo.domain.logins import logins, typed_login
from forgehand.forgejo.domain.owners import Organization, Profile, fetch_org
from forgehand.forgejo.tools.people.owners import User

Visibility = Annotated[Literal["public", "limited", "private"], "limited: signed-in users; private: members"]


async def member_among(forge: Forge, typed: str, members: list[Json]) -> str:
    return str(resolve("member", await typed_login(forge, typed), members, key="login")["login"])


async def keep_an_owner(forge: Forge, teams: list[Json], leaving: str) -> None:
    """The forge answers a bare 500 when the last owner is to leave."""
    for team in teams:
        if team["permission"] == "owner" and logins(await forge.get_all("teams", team["id"], "members")) == [leaving]:
            raise Conflict(f"{leaving} is the organization's last owner", f"Add another to {team['name']} first")


@operation(Effect.READ)
async def list_orgs(forge: WholeForge, paging: Paging, user: str | None = None) -> Page[Organization]:
    """List my organizations, or those of another user that I may see."""
    whose = ("users", await typed_login(forge, user)) if user else ("user",)
    return await forge.page(*whose, "orgs", paging=paging, view=Organization.of)


@operation(Effect.WRITE)
async def create_org(
    forge: WholeForge, name: str, profile: Profile, visibility: Visibility = "private"
) -> Organization:
    """Create an organization, with me as its owner. It is private unless visibility says otherwise."""
    name = name.strip()
    if await forge.find("users", name):
        raise Conflict(f"A user or organization is already named {name}", "Choose another name")
    asked = {**vars(profile), "visibility": visibility}
    write, read = forge.write("POST", "orgs", username=name, **asked), partial(forge.find, "orgs", name)
    return Organization.of(await write.save(asked, read, f"Organization {name} was created", "list_orgs"))


@operation(Effect.DESTRUCTIVE, overwrites=True)
async def update_org(
    forge: WholeForge,
    org: str,
    profile: Profile,
    visibility: Visibility | None = None,
    clear: list[Literal["full_name", "description", "website", "location"]] | None = None,
) -> Organization:
    """Edit an organization's profile or visibility."""
    asked = changes({**vars(profile), "visibility": visibility}, clear)
    before = await fetch_org(forge, org)
    # The forge empties each text that is left out.
    kept = {name: getattr(before, name) for name in vars(profile)}

    path = ("orgs", before.name)
    read = partial(forge.get, *path)
    # Forgejo takes "public" for a field left out, so that goes first and alone.
    if visibility == "public" != before.visibility:
        opening = kept | {"visibility": "public"}
        if (await forge.write("PATCH", *path, **opening).step("get_owner", read, opening))["visibility"] != "public":
            cause = f"The API of {await forge.product()} cannot make an organization public. Nothing was changed"
            raise Unsupported(cause, "Do that on the organization's settings page")
    write = forge.write("PATCH", *path, **kept | asked)
    return Organization.of(await write.save(kept | asked, read, f"Organization {before.name} was updated", "get_owner"))


@operation(Effect.DESTRUCTIVE, overwrites=True)
async def delete_org(forge: WholeForge, org: str) -> Deleted:
    """Delete an organization that has no repositories, with its teams."""
    name = (await fetch_org(forge, org)).name
    if await forge.get("orgs", name, "repos", page=1, limit=1):
        raise Conflict(f"{name} still has repositories", "Delete or transfer them first")
    return await forge.delete("orgs", name, what=f"organization {name}", check_with="list_orgs")


@operation(Effect.READ)
async def list_org_members(forge: WholeForge, org: str, paging: Paging) -> Page[User]:
    """List an organization's members. Outsiders see only the public ones."""
    name = (await fetch_org(forge, org)).name
    return await forge.page("orgs", name, "members", paging=paging, view=User.of)


@operation(Effect.DESTRUCTIVE, overwrites=True)
async def remove_org_member(forge: WholeForge, org: str, user: str) -> Deleted:
    """Remove a member from an organization and all its teams. People join through add_team_member."""
    name = (await fetch_org(forge, org)).name
    member = await member_among(forge, user, await forge.get_all("orgs", name, "members"))
    await keep_an_owner(forge, await forge.get_all("orgs", name, "teams"), member)
    what = f"membership of {member} in {name}"
    return await forge.revoke("orgs", name, "members", member, what=what, check_with="list_org_members")
