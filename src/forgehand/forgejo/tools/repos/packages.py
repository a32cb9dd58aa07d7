"""The packages in an owner's registry."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Self

from forgehand.core.names import holds_all, search_terms
from forgehand.core.operations import Effect, Page, Paging, operation
from forgehand.core.records import Record
from forgehand.forgejo.client import WholeForge
from forgehand.forgejo.domain.logins import typed_login
from forgehand.forgejo.records import RawRepository, RawUser, login, moment


class RawPackage(Record, frozen=True):
    type: str = ""
    name: str = ""
    version: str = ""
    repository: RawRepository = RawRepository()
    creator: RawUser | None = None
    created_at: datetime | None = None


@dataclass(frozen=True)
class Package:
    type: str
    name: str
    version: str
    repository: str | None
    published_by: str | None
    created: datetime | None

    @classmethod
    def of(cls, raw: RawPackage) -> Self:
        return cls(
            raw.type, raw.name, raw.version, raw.repository.full_name, login(raw.creator), moment(raw.created_at)
        )


@operation(Effect.READ, words="npm pypi maven published")
async def list_packages(
    forge: WholeForge,
    owner: str,
    paging: Paging,
    type_: Annotated[str | None, "Such as container, npm, pypi or maven"] = None,
    query: Annotated[str | None, "Words in the name"] = None,
) -> Page[Package]:
    """List the versions of the packages and container (Docker) images in a user's or organization's registry."""
    terms = search_terms(query)
    if type_:
        type_ = type_.strip().lower().replace("docker", "container")
    path = ("packages", await typed_login(forge, owner))
    search: dict[str, Any] = {"type": type_, "q": max(terms, key=len, default=None)}
    if len(terms) < 2:
        return await forge.page(RawPackage, *path, paging=paging, view=Package.of, **search)

    def has_all_terms(package: RawPackage) -> bool:
        return holds_all(terms, package.name)

    return await forge.page_where(RawPackage, *path, paging=paging, view=Package.of, keep=has_all_terms, **search)
