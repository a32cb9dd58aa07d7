"""Tag protection rules."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Self

from forgehand.core.errors import InvalidInput
from forgehand.core.names import resolve_to_delete
from forgehand.core.operations import Effect, Page, Paging, operation
from forgehand.core.records import Record
from forgehand.core.writes import Deleted
from forgehand.forgejo.client import Repo
from forgehand.forgejo.tools.protection.names import teams_with_access, users_with_access

RULES = "tag_protections"


class RawTagRule(Record, frozen=True):
    id: int = 0
    name_pattern: str = ""
    whitelist_usernames: list[str] = []
    whitelist_teams: list[str] = []

    @property
    def name(self) -> str:
        return self.name_pattern


@dataclass(frozen=True)
class TagRule:
    id: int
    pattern: str
    users: list[str]
    teams: list[str]

    @classmethod
    def of(cls, raw: RawTagRule) -> Self:
        return cls(raw.id, raw.name_pattern, raw.whitelist_usernames, raw.whitelist_teams)


@operation(Effect.READ)
async def list_tag_protections(repo: Repo, paging: Paging) -> Page[TagRule]:
    """List a repository's tag protection rules: which tags are protected, and who may make or delete them."""
    return paging.slice([TagRule.of(raw) for raw in await repo.get(list[RawTagRule], RULES)])


@operation(Effect.DESTRUCTIVE, overwrites=True, words="create add")
async def set_tag_protection(
    repo: Repo,
    pattern: Annotated[str, "A tag, a glob such as v*, or a /regular expression/"],
    users: list[str] | None = None,
    teams: list[str] | None = None,
) -> TagRule:
    """Protect tags, so that only those users and teams may make or delete them, or change such a rule's lists."""
    pattern = pattern.strip()
    old = await _find(repo, pattern)
    if users:
        users = await users_with_access(repo, users, must_write=True)
    if teams:
        teams = await teams_with_access(repo, teams)
    if users is None:
        users = old.whitelist_usernames if old else []
    if teams is None:
        teams = old.whitelist_teams if old else []
    if not users and not teams:
        raise InvalidInput("A rule needs someone who may", "Pass users or teams")
    fields = {"name_pattern": pattern, "whitelist_usernames": users, "whitelist_teams": teams}
    if old:
        write = repo.write("PATCH", RULES, old.id, **fields)
    else:
        write = repo.write("POST", RULES, **fields)
    asked = {"users": users, "teams": teams}
    read = partial(_find, repo, pattern)
    what = f"The rule {pattern} was saved"
    stored = await write.save(
        asked, read, what, "list_tag_protections", fields=lambda raw: vars(TagRule.of(raw)), old=old
    )
    return TagRule.of(stored)


@operation(Effect.DESTRUCTIVE, overwrites=True, words="remove", one_way="A deleted rule can only be made anew")
async def delete_tag_protection(repo: Repo, pattern: str) -> Deleted:
    """Unprotect tags: delete a tag protection rule."""
    rule = resolve_to_delete("tag protection rule", pattern, await repo.get(list[RawTagRule], RULES))
    what = f"tag protection rule {rule.name_pattern}"
    return await repo.delete(RULES, rule.id, what=what, check_with="list_tag_protections", old=rule)


async def _find(repo: Repo, pattern: str) -> RawTagRule | None:
    for raw in await repo.get(list[RawTagRule], RULES):
        if raw.name_pattern == pattern:
            return raw
    return None
