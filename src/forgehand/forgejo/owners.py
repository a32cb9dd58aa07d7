"""Users and organisations, as owners of repositories."""

from dataclasses import dataclass
from typing import Literal

from forgehand.core.errors import NotFound
from forgehand.core.operation import Effect, operation
from forgehand.core.replies import json_only
from forgehand.forgejo import uris
from forgehand.forgejo.client import Forge
from forgehand.forgejo.people import typed_login

AREA = "people"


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


@operation(Effect.READ, resource=uris.OWNER)
async def get_owner(forge: Forge, owner: str) -> Owner:
    """Get a user or an organization."""
    name = await typed_login(forge, owner)
    # The endpoint for users answers for organisations too, and does not say which it found.
    organisation = await forge.find("orgs", name)
    found = organisation or await forge.find("users", name)
    if not found:
        cause = f"There is no user or organization {name[:100]!r}, or it is hidden from this token"
        raise NotFound(cause, "Check the name", status=404)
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
