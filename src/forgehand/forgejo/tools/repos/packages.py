"""The packages in an owner's registry."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from forgehand.core.names import holds_all, search_terms
from forgehand.core.operations import Effect, Page, Paging, operation
from forgehand.core.untyped import Json
from forgehand.forgejo.client import WholeForge
from forgehand.forgejo.domain.logins import typed_login
from forgehand.forgejo.records import login, moment


@dataclass(frozen=True)
class Package:
    type: str
    name: str
    version: str
    repository: str | None
    published_by: str | None
    created: datetime | None

    @classmethod
    def of(cls, raw: Json) -> "Package":
        home = (raw.get("repository") or {}).get("full_name")
        return cls(raw["type"], raw["name"], raw["version"], home, login(raw.get("creator")), moment(raw["created_at"]))


@operation(Effect.READ)
async def list_packages(
    forge: WholeForge,
    owner: str,
    paging: Paging,
    type_: Annotated[str | None, "Such as container, npm, pypi or maven"] = None,
    query: Annotated[str | None, "Words in the name"] = None,
) -> Page[Package]:
    """List the versions of the packages and container (Docker) images in a user's or organization's registry."""
    terms, kind = search_terms(query), type_ and type_.strip().lower().replace("docker", "container")
    path = ("packages", await typed_login(forge, owner))
    search: Json = {"paging": paging, "view": Package.of, "type": kind, "q": max(terms, key=len, default=None)}
    if len(terms) < 2:
        return await forge.page(*path, **search)
    return await forge.page_where(*path, keep=lambda raw: holds_all(terms, raw["name"]), **search)
