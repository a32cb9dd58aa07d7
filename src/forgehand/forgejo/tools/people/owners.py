"""Users and organisations, as owners of repositories."""

from dataclasses import dataclass
from typing import Literal, Self

from forgehand.core.errors import InvalidInput
from forgehand.core.names import holds_all, search_terms
from forgehand.core.operations import Effect, Page, Paging, json_only, operation
from forgehand.core.untyped import Json
from forgehand.forgejo import uris
from forgehand.forgejo.client import Forge, MissingScope
from forgehand.forgejo.domain.logins import typed_login
from forgehand.forgejo.domain.owners import no_owner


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
    def of(cls, user: Json) -> Self:
        return cls(user["login"], user.get("full_name"))


@dataclass(frozen=True)
class CurrentUser(User):
    email: str | None
    site_admin: bool


async def existing_login(forge: Forge, typed: str) -> str:
    """A user's login, as the forge spells it. The forge would let an organisation pass for a user."""
    try:
        found = await get_owner(forge, typed)
    except MissingScope:  # then the forge's own check must do
        return await typed_login(forge, typed)
    if found.kind != "user":
        raise InvalidInput(f"{found.login} is an organization, not a user", "Find the user with search_users")
    return found.login


@operation(Effect.READ)
async def get_current_user(forge: Forge) -> CurrentUser:
    """Who am I: get my own account, the user whose token this is."""
    user = await forge.get("user")
    return CurrentUser(user["login"], user.get("full_name"), user.get("email"), bool(user.get("is_admin")))


@operation(Effect.READ)
async def search_users(forge: Forge, paging: Paging, query: str = "") -> Page[User]:
    """Find users (people) by part of their login or full name."""
    terms = search_terms(query.strip().removeprefix("@"))  # the forge would take them all for one phrase
    search: Json = {"paging": paging, "view": User.of, "key": "data", "q": max(terms, key=len, default="")}
    if len(terms) < 2:
        return await forge.page("users", "search", **search)
    return await forge.page_where(
        "users", "search", keep=lambda user: holds_all(terms, user["login"], user.get("full_name")), **search
    )


@operation(Effect.READ, resource=uris.OWNER)
async def get_owner(forge: Forge, owner: str) -> Owner:
    """Get a user or an organization."""
    name = await typed_login(forge, owner)
    # The endpoint for users answers for organisations too, and does not say which it found.
    organisation = await forge.find("orgs", name)
    found = organisation or await forge.find("users", name)
    if not found:
        raise no_owner(name)
    login = found.get("login") or found.get("name") or found["username"]
    return Owner(
        login=login,
        kind="organization" if organisation else "user",
        full_name=found.get("full_name"),
        description=found.get("description"),
        website=found.get("website"),
        location=found.get("location"),
        visibility=found.get("visibility"),
        uri=forge.uri(uris.OWNER, owner=login),
    )
