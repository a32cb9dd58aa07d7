"""Repositories."""

import asyncio
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from forgehand.core.names import holds_all, search_terms
from forgehand.core.operations import Effect, Page, Paging, operation
from forgehand.core.untyped import Json
from forgehand.forgejo import uris
from forgehand.forgejo.client import Forge, Repo
from forgehand.forgejo.domain.owners import owners_to_search
from forgehand.forgejo.domain.repositories import Repository, flags, is_owner, owned_by, visibility
from forgehand.forgejo.records import moment


@dataclass(frozen=True)
class RepositoryRow:
    full_name: str
    visibility: str
    flags: list[str]
    updated: datetime | None
    description: str | None

    @classmethod
    def of(cls, repository: Json) -> Self:
        updated, description = moment(repository.get("updated_at")), repository.get("description")
        return cls(repository["full_name"], visibility(repository), flags(repository), updated, description)


@operation(Effect.READ, listed=True)
async def search_repos(
    forge: Forge, paging: Paging, query: str | None = None, owner: str | None = None
) -> Page[RepositoryRow]:
    """Find repositories by name or description, or list those of an owner."""
    terms = search_terms(query)  # the forge would take them all for one phrase
    filters: Json = {"q": max(terms, key=len), "includeDesc": True} if terms else {}
    accounts = await owners_to_search(forge, owner)
    if len(terms) < 2 and len(accounts) == 1 and (accounts[0] is None or "id" in accounts[0]):
        search = filters | owned_by(accounts[0])
        return await forge.page("repos", "search", paging=paging, view=RepositoryRow.of, key="data", **search)

    async def found_for(account: Json | None) -> list[Json]:
        found = await forge.get_all("repos", "search", key="data", **filters, **owned_by(account))
        found = [raw for raw in found if len(terms) < 2 or holds_all(terms, raw["full_name"], raw.get("description"))]
        return [raw for raw in found if is_owner(account, raw)]

    lists = await asyncio.gather(*map(found_for, accounts))
    return paging.slice([RepositoryRow.of(raw) for found in lists for raw in found])


@operation(Effect.READ)
async def list_my_repos(forge: Forge, paging: Paging) -> Page[RepositoryRow]:
    """List my repositories: those I own, and those I work on as a collaborator or in a team."""
    return await forge.page("user", "repos", paging=paging, view=RepositoryRow.of)


@operation(Effect.READ, resource=uris.REPO)
async def get_repo(repo: Repo) -> Repository:
    """Get a repository's description, default branch, visibility, merge settings and counts."""
    return Repository.of(repo.forge, await repo.get())
