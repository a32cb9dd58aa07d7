"""Users and organisations, as owners of repositories."""

from dataclasses import dataclass
from typing import Literal, Self

from forgehand.core.errors import InvalidInput
from forgehand.core.names import holds_all, search_terms
from forgehand.core.operations import Effect, Page, Paging, json_only, operation
from forgehand.forgejo import uris
from forgehand.forgejo.client import Forge
from forgehand.forgejo.domain.logins import typed_login
from forgehand.forgejo.domain.owners import RawOwner, no_owner
from forgehand.forgejo.records import RawUser
from forgehand.forgejo.refusals import MissingScope


@dataclass(frozen=True)
class Owner:
    login: str
    kind: Literal["user", "organization"]
    full_name: str | None
    description: str | None
    website: str | None
    location: str | None
    visibility: str | None
    uri: str = json_only()


@dataclass(frozen=True)
class User:
    login: str
    full_name: str | None

    @classmethod
    def of(cls, user: RawUser) -> Self:
        return cls(user.login, user.full_name)


@dataclass(frozen=True)
class CurrentUser(User):
    email: str | None
    site_admin: bool


async def existing_login(forge: Forge, typed: str) -> str:
    """A user's login, as the forge spells it. The forge would accept an organisation as a user."""
    try:
        found = await get_owner(forge, typed)
    except MissingScope:  # then rely on the forge's own check
        return await typed_login(forge, typed)
    if found.kind != "user":
        raise InvalidInput(f"{found.login} is an organization, not a user", "Find the user with search_users")
    return found.login


@operation(Effect.READ, words="whoami authenticated profile")
async def get_current_user(forge: Forge) -> CurrentUser:
    """Who am I: get my own account, the user whose token this is."""
    user = await forge.get(RawUser, "user")
    return CurrentUser(user.login, user.full_name, user.email, user.is_admin)


@operation(Effect.READ, words="list lookup username")
async def search_users(forge: Forge, paging: Paging, query: str = "") -> Page[User]:
    """Find users (people) by part of their login or full name."""
    terms = search_terms(query.strip().removeprefix("@"))  # the forge would treat them as one phrase
    longest = max(terms, key=len, default="")
    if len(terms) < 2:
        return await forge.page(RawUser, "users", "search", paging=paging, view=User.of, key="data", q=longest)

    def has_all_terms(user: RawUser) -> bool:
        return holds_all(terms, user.login, user.full_name)

    return await forge.page_where(
        RawUser, "users", "search", paging=paging, view=User.of, keep=has_all_terms, key="data", q=longest
    )


@operation(Effect.READ, resource=uris.OWNER, words="profile details org")
async def get_owner(forge: Forge, owner: str) -> Owner:
    """Get a user or an organization."""
    name = await typed_login(forge, owner)
    # The endpoint for users answers for organisations too, and does not say which it found.
    organisation = await forge.find(RawOwner, "orgs", name)
    found = organisation or await forge.find(RawOwner, "users", name)
    if not found:
        raise no_owner(name)
    login = found.login or found.name or found.username
    return Owner(
        login=login,
        kind="organization" if organisation else "user",
        full_name=found.full_name,
        description=found.description,
        website=found.website,
        location=found.location,
        visibility=found.visibility,
        uri=forge.uri(uris.OWNER, owner=login),
    )
