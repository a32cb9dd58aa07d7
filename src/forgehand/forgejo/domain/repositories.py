"""How a repository is shown, and an owner's repositories."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from forgehand.core.operations import json_only
from forgehand.core.untyped import Json
from forgehand.forgejo import uris
from forgehand.forgejo.client import Forge
from forgehand.forgejo.domain.merge_settings import allowed_styles
from forgehand.forgejo.records import moment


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
            visibility=visibility(repository),
            permission=next((word for right, word in permissions.items() if rights.get(right)), None),
            flags=flags(repository),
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


def owned_by(account: Json | None) -> Json:
    """The search's filter for an owner, which takes only an id. Without one, `is_owner` must sift what is found."""
    return {"uid": account["id"], "exclusive": True} if account and "id" in account else {}


def is_owner(account: Json | None, repository: Json) -> bool:
    return account is None or repository["owner"]["login"].casefold() == account["login"].casefold()


def flags(repository: Json) -> list[str]:
    return [flag for flag in ("archived", "empty", "mirror", "template") if repository.get(flag)]


def visibility(repository: Json) -> str:
    if repository.get("private"):
        return "private"
    # A repository is no more visible than its owner.
    hidden_owner = (repository.get("owner") or {}).get("visibility") in ("limited", "private")
    return "internal" if hidden_owner or repository.get("internal") else "public"
