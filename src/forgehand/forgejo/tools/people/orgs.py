"""Organisations and their members."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

from forgehand.core.errors import Conflict, Unsupported
from forgehand.core.journal.entries import Action
from forgehand.core.operations import Effect, Page, Paging, operation
from forgehand.core.records import Empty
from forgehand.core.writes import Deleted, Fields, changes
from forgehand.forgejo.client import Forge, WholeForge
from forgehand.forgejo.domain.logins import typed_login
from forgehand.forgejo.domain.owners import Organization, Profile, RawOwner, fetch_org
from forgehand.forgejo.domain.subjects import recorded
from forgehand.forgejo.records import RawUser
from forgehand.forgejo.tools.people.members import RawTeam, keep_an_owner, member_among
from forgehand.forgejo.tools.people.owners import User

Visibility = Annotated[Literal["public", "limited", "private"], "limited: signed-in users; private: members"]


@operation(Effect.READ, words="organisation")
async def list_orgs(forge: WholeForge, paging: Paging, user: str | None = None) -> Page[Organization]:
    """List my organizations, or those of another user that I may see."""
    path: tuple[str, ...] = ("user", "orgs")
    if user:
        path = ("users", await typed_login(forge, user), "orgs")
    return await forge.page(RawOwner, *path, paging=paging, view=Organization.of)


@operation(Effect.WRITE, words="new organisation", one_way="An undo never deletes an organization")
async def create_org(
    forge: WholeForge, name: str, profile: Profile, visibility: Visibility = "private"
) -> Organization:
    """Create an organization, with me as its owner. It is private unless visibility says otherwise."""
    name = name.strip()
    if await forge.find(Empty, "users", name):
        raise Conflict(f"A user or organization is already named {name}", "Choose another name")
    asked = {**vars(profile), "visibility": visibility}
    write = forge.write("POST", "orgs", username=name, **asked)
    read = partial(forge.find, RawOwner, "orgs", name)
    with recorded(forge, Action.MADE, f"organization {name}", after=asked):
        stored = await write.save(asked, read, f"Organization {name} was created", "list_orgs", answer=RawOwner)
    return Organization.of(stored)


@operation(Effect.DESTRUCTIVE, overwrites=True, words="change settings organisation")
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
    kept = vars(Profile(before.full_name, before.description, before.website, before.location))
    # Forgejo assumes "public" if that field is left out, so it is sent first, in its own request.
    if visibility == "public" and before.visibility != "public":
        await _make_public(forge, before, kept)
        before = replace(before, visibility="public")
    write = forge.write("PATCH", "orgs", before.name, **kept | asked)
    read = partial(forge.get, RawOwner, "orgs", before.name)
    what = f"Organization {before.name} was updated"
    return Organization.of(await write.save(kept | asked, read, what, "get_owner", answer=RawOwner, old=before))


@operation(
    Effect.DESTRUCTIVE,
    overwrites=True,
    words="remove organisation",
    one_way="A deleted organization does not return, nor do its teams",
)
async def delete_org(forge: WholeForge, org: str) -> Deleted:
    """Delete an organization that has no repositories, with its teams."""
    old = await fetch_org(forge, org)
    name = old.name
    if await forge.get(list[Empty], "orgs", name, "repos", page=1, limit=1):
        raise Conflict(f"{name} still has repositories", "Delete or transfer them first")
    return await forge.delete("orgs", name, what=f"organization {name}", check_with="list_orgs", old=old)


@operation(Effect.READ, words="users people organisation")
async def list_org_members(forge: WholeForge, org: str, paging: Paging) -> Page[User]:
    """List an organization's members. Outsiders see only the public ones."""
    name = (await fetch_org(forge, org)).name
    return await forge.page(RawUser, "orgs", name, "members", paging=paging, view=User.of)


@operation(
    Effect.DESTRUCTIVE,
    overwrites=True,
    words="user",
    one_way="A member returns only through add_team_member, team by team",
    includes=("remove_team_member",),
)
async def remove_org_member(forge: WholeForge, org: str, user: str) -> Deleted:
    """Remove a member from an organization and all its teams. People join through add_team_member."""
    name = (await fetch_org(forge, org)).name
    member = await member_among(forge, user, await forge.get_all(RawUser, "orgs", name, "members"))
    await keep_an_owner(forge, await forge.get_all(RawTeam, "orgs", name, "teams"), member)
    what = f"membership of {member} in {name}"
    path = ("orgs", name, "members", member)
    return await forge.delete(*path, what=what, check_with="list_org_members", find=partial(forge.has_access, *path))


async def _make_public(forge: Forge, old: Organization, kept: Fields) -> None:
    name = old.name
    write = forge.write("PATCH", "orgs", name, **kept, visibility="public")
    read = partial(forge.get, RawOwner, "orgs", name)
    try:
        await write.save({"visibility": "public"}, read, f"{name} was updated", "get_owner", answer=RawOwner, old=old)
    except Conflict as conflict:
        if conflict.status is not None:  # a refusal, not an ignored field
            raise
        cause = f"The API of {await forge.product()} cannot make an organization public. Nothing was changed"
        raise Unsupported(cause, "Do that on the organization's settings page") from None
