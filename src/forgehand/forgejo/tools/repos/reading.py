"""Finding and reading repositories."""

import asyncio
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from typing import Any, Self

from forgehand.core.names import holds_all, search_terms
from forgehand.core.operations import Effect, Page, Paging, operation
from forgehand.forgejo import uris
from forgehand.forgejo.client import Forge, Repo
from forgehand.forgejo.domain.owners import owners_to_search
from forgehand.forgejo.domain.repositories import Repository, flags, is_owner, owned_by, visibility
from forgehand.forgejo.records import RawRepository, RawUser, moment


@dataclass(frozen=True)
class RepositoryRow:
    full_name: str
    visibility: str
    flags: list[str]
    updated: datetime | None
    description: str | None

    @classmethod
    def of(cls, repository: RawRepository) -> Self:
        updated = moment(repository.updated_at)
        return cls(repository.full_name, visibility(repository), flags(repository), updated, repository.description)


@operation(Effect.READ, listed=True, includes=("list_my_repos",))
async def search_repos(
    forge: Forge, paging: Paging, query: str | None = None, owner: str | None = None
) -> Page[RepositoryRow]:
    """Find repositories by name or description, or list those of an owner."""
    terms = search_terms(query)  # the forge would treat them as one phrase
    filters: dict[str, Any] = {}
    if terms:
        filters = {"q": max(terms, key=len), "includeDesc": True}
    accounts = await owners_to_search(forge, owner)
    forge_can_filter_owner = len(accounts) == 1 and (accounts[0] is None or accounts[0].id)
    if len(terms) < 2 and forge_can_filter_owner:
        search = {**filters, **owned_by(accounts[0])}
        return await forge.page(
            RawRepository, "repos", "search", paging=paging, view=RepositoryRow.of, key="data", **search
        )

    async def found_for(account: RawUser | None) -> list[RawRepository]:
        found = await forge.get_all(RawRepository, "repos", "search", key="data", **filters, **owned_by(account))
        if len(terms) > 1:
            found = [raw for raw in found if holds_all(terms, raw.full_name, raw.description)]
        return [raw for raw in found if is_owner(account, raw)]

    lists = await asyncio.gather(*map(found_for, accounts))
    return paging.slice([RepositoryRow.of(raw) for raw in chain.from_iterable(lists)])


@operation(Effect.READ, includes=("search_repos",))
async def list_my_repos(forge: Forge, paging: Paging) -> Page[RepositoryRow]:
    """List my repositories: those I own, and those I work on as a collaborator or in a team."""
    return await forge.page(RawRepository, "user", "repos", paging=paging, view=RepositoryRow.of)


@operation(Effect.READ, resource=uris.REPO, words="details info metadata clone url")
async def get_repo(repo: Repo) -> Repository:
    """Get a repository's description, default branch, visibility, merge settings and counts."""
    return Repository.of(repo.forge, await repo.get(RawRepository))
