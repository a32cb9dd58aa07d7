"""Users and organizations as the owners of repositories."""

import asyncio
from dataclasses import dataclass
from typing import Self

from forgehand.core.errors import NotFound
from forgehand.core.operations import Group
from forgehand.core.records import Record
from forgehand.forgejo.client import Forge
from forgehand.forgejo.domain.logins import find_account, typed_login
from forgehand.forgejo.records import RawUser


class RawOwner(Record, frozen=True):
    """The profile of a user or an organization."""

    login: str = ""  # only a user has this
    name: str = ""  # only an organization has this
    username: str = ""
    visibility: str | None = None
    full_name: str | None = None
    description: str | None = None
    website: str | None = None
    location: str | None = None


async def owners_to_search(forge: Forge, typed: str | None) -> list[RawUser | None]:
    """The account that was named, or else those that --allow names. None means the whole instance."""
    if typed:
        name = await typed_login(forge, typed)
        account = await find_account(forge, name)
        if account is None:
            raise no_owner(name)
        return [account]
    if names := forge.policy.owners():
        accounts = await asyncio.gather(*(find_account(forge, name) for name in names))
        return [account for account in accounts if account]
    return [None]


def no_owner(name: str) -> NotFound:
    cause = f"There is no user or organization {name[:100]!r}, or it is hidden from this token"
    return NotFound(cause, "Check the name", status=404)


@dataclass(frozen=True)
class Profile(Group):
    full_name: str | None = None
    description: str | None = None
    website: str | None = None
    location: str | None = None


@dataclass(frozen=True)
class Organization:
    name: str
    visibility: str | None
    full_name: str | None
    description: str | None
    website: str | None
    location: str | None

    @classmethod
    def of(cls, org: RawOwner) -> Self:
        return cls(org.name or org.username, org.visibility, org.full_name, org.description, org.website, org.location)


async def fetch_org(forge: Forge, typed: str) -> Organization:
    name = typed.strip().removeprefix("@")
    if found := await forge.find(RawOwner, "orgs", name):
        return Organization.of(found)
    cause = f"There is no organization {name[:100]!r}, or it is hidden from this token"
    raise NotFound(cause, "list_orgs shows yours", status=404)
