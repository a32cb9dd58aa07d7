"""Repositories."""

import asyncio
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from forgehand.core.names import holds_all, search_terms
from forgehand.core.operations import Effect, Page, Paging, json_only, operation
from forgehand.forgejo import uris
from forgehand.forgejo.client import Forge, Json, Repo
from forgehand.forgejo.people.owners import owners_to_search
from forgehand.forgejo.records import moment
from forgehand.forgejo.repos.merge_settings import allowed_styles


@dataclass(frozen=True)
class Repository:
    full_name: str
    description: str | None
    default_branch: str | None
    visibility: str
    permission: str | None  # the user's; a token's scopes may allow less
    flags: list[str]
    fork_of: str | None
    language: str | None
    topics: list[str]
    website: str | None
    merge_styles: list[str]
    default_merge_style: str | None
    delete_merged_branches: bool | None
    open_issues_count: int
    open_pulls_count: int
    releases_count: int
    stars_count: int
    forks_count: int
    watchers_count: int
    updated: datetime | None
    url: str | None
    uri: str = json_only()
    owner_uri: str = json_only()

    @classmethod
    def of(cls, forge: Forge, repository: Json) -> Self:
        rights = repository.get("permissions") or {}
        permissions = {"admin": "admin", "push": "write", "pull": "read"}
        owner, _, name = repository["full_name"].partition("/")
        return cls(
            full_name=repository["full_name"],
            description=repository.get("description"),
            default_branch=repository.get("default_branch"),
            visibility=_visibility(repository),
            permission=next((word for right, word in permissions.items() if rights.get(right)), None),
            flags=_flags(repository),
            fork_of=(repository.get("parent") or {}).get("full_name"),
            language=repository.get("language"),
            topics=repository.get("topics") or [],
            website=repository.get("website"),
            merge_styles=allowed_styles(repository) if repository.get("has_pull_requests") else [],
            default_merge_style=repository.get("default_merge_style") if repository.get("has_pull_requests") else None,
            delete_merged_branches=repository.get("default_delete_branch_after_merge") or None,
            open_issues_count=repository.get("open_issues_count", 0),
            open_pulls_count=repository.get("open_pr_counter", 0),
            releases_count=repository.get("release_counter", 0),
            stars_count=repository.get("stars_count", 0),
            forks_count=repository.get("forks_count", 0),
            watchers_count=repository.get("watchers_count", 0),
            updated=moment(repository.get("updated_at")),
            url=repository.get("html_url"),
            uri=forge.uri(uris.REPO, owner=owner, repo=name),
            owner_uri=forge.uri(uris.OWNER, owner=owner),
        )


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
        return cls(repository["full_name"], _visibility(repository), _flags(repository), updated, description)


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


def owned_by(account: Json | None) -> Json:
    """The search's filter for an owner, which takes only an id. Without one, `is_owner` must sift what is found."""
    return {"uid": account["id"], "exclusive": True} if account and "id" in account else {}


def is_owner(account: Json | None, repository: Json) -> bool:
    return account is None or repository["owner"]["login"].casefold() == account["login"].casefold()


def _flags(repository: Json) -> list[str]:
    return [flag for flag in ("archived", "empty", "mirror", "template") if repository.get(flag)]


def _visibility(repository: Json) -> str:
    if repository.get("private"):
        return "private"
    # A repository is no more visible than its owner.
    hidden_owner = (repository.get("owner") or {}).get("visibility") in ("limited", "private")
    return "internal" if hidden_owner or repository.get("internal") else "public"
