"""How a repository is shown, and an owner's repositories."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from forgehand.core.operations import json_only
from forgehand.core.writes import Fields
from forgehand.forgejo import uris
from forgehand.forgejo.client import Forge
from forgehand.forgejo.domain.merge_settings import allowed_styles
from forgehand.forgejo.records import RawPermissions, RawRepository, RawUser, moment


@dataclass(frozen=True)
class Repository:
    full_name: str
    description: str | None
    default_branch: str | None
    visibility: str
    permission: str | None  # the user's permission; a token's scopes may allow less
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
    def of(cls, forge: Forge, repository: RawRepository) -> Self:
        owner, _, name = repository.full_name.partition("/")
        merge_styles: list[str] = []
        default_merge_style = None
        if repository.has_pull_requests:
            merge_styles = allowed_styles(repository)
            default_merge_style = repository.default_merge_style
        return cls(
            full_name=repository.full_name,
            description=repository.description,
            default_branch=repository.default_branch,
            visibility=visibility(repository),
            permission=_highest_permission(repository.permissions),
            flags=flags(repository),
            fork_of=repository.parent.full_name if repository.parent else None,
            language=repository.language,
            topics=repository.topics,
            website=repository.website,
            merge_styles=merge_styles,
            default_merge_style=default_merge_style,
            delete_merged_branches=repository.default_delete_branch_after_merge or None,
            open_issues_count=repository.open_issues_count,
            open_pulls_count=repository.open_pr_counter,
            releases_count=repository.release_counter,
            stars_count=repository.stars_count,
            forks_count=repository.forks_count,
            watchers_count=repository.watchers_count,
            updated=moment(repository.updated_at),
            url=repository.html_url,
            uri=forge.uri(uris.REPO, owner=owner, repo=name),
            owner_uri=forge.uri(uris.OWNER, owner=owner),
        )


def owned_by(account: RawUser | None) -> Fields:
    """The search's filter for an owner, which takes only an id. Without one, filter the results with `is_owner`."""
    if account and account.id:
        return {"uid": account.id, "exclusive": True}
    return {}


def is_owner(account: RawUser | None, repository: RawRepository) -> bool:
    return account is None or repository.owner.login.casefold() == account.login.casefold()


def flags(repository: RawRepository) -> list[str]:
    states = {
        "archived": repository.archived,
        "empty": repository.empty,
        "mirror": repository.mirror,
        "template": repository.template,
    }
    return [flag for flag, is_set in states.items() if is_set]


def visibility(repository: RawRepository) -> str:
    if repository.private:
        return "private"
    # A repository is no more visible than its owner.
    if repository.internal or repository.owner.visibility in ("limited", "private"):
        return "internal"
    return "public"


def _highest_permission(permissions: RawPermissions) -> str | None:
    if permissions.admin:
        return "admin"
    if permissions.push:
        return "write"
    if permissions.pull:
        return "read"
    return None
