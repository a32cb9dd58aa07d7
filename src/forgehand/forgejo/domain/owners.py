"""Users and organizations as the owners of repositories."""

import asyncio
import dataclasses
from dataclasses import dataclass
from typing import Self

from forgehand.core.errors import NotFound
from forgehand.core.operations import Group
from forgehand.core.untyped import Json
from forgehand.forgejo.client import Forge
from forgehand.forgejo.domain.logins import find_account, typed_login


async def owners_to_search(forge: Forge, typed: str | None) -> list[Json | None]:
    """The account that was named, or else those that --allow names. None stands for the whole instance."""
    if typed:
        name = await typed_login(forge, typed)
        if not (account := await find_account(forge, name)):
            raise no_owner(name)
        return [account]
    if names := forge.policy.owners():
        return list(filter(None, await asyncio.gather(*(find_account(forge, name) for name in names))))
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
    def of(cls, org: Json) -> Self:
        profile = {field.name: org.get(field.name) for field in dataclasses.fields(Profile)}
        return cls(org.get("name") or org["username"], org.get("visibility"), **profile)


async def fetch_org(forge: Forge, typed: str) -> Organization:
    name = typed.strip().removeprefix("@")
    if found := await forge.find("orgs", name):
        return Organization.of(found)
    cause = f"There is no organization {name[:100]!r}, or it is hidden from this token"
    raise NotFound(cause, "list_orgs shows yours", status=404)
