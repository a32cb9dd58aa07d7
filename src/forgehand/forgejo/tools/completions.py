"""Values for the variables of the `forgejo://` templates, and the entries of `resources/list`."""

from typing import Any, get_args

from forgehand.core.errors import Forbidden
from forgehand.core.operations import Effect, Id, operation
from forgehand.core.operations.resources import RESOURCE_LIST, Offer
from forgehand.core.writes import Fields
from forgehand.forgejo import uris
from forgehand.forgejo.audience.places import is_for_members
from forgehand.forgejo.client import Forge, Repo
from forgehand.forgejo.domain.git.refs import BARE_COMMIT
from forgehand.forgejo.domain.issues.comments import all_comments
from forgehand.forgejo.domain.issues.numbering import list_type
from forgehand.forgejo.domain.logins import find_account, logins
from forgehand.forgejo.domain.repositories import Repository, is_owner, owned_by
from forgehand.forgejo.records import RawIssue, RawRepository, RawSha, RawUser

# One request's worth: a client asks again at every keystroke.
FIRST_PAGE: Fields = {"page": 1, "limit": 50}
MOST_OFFERED = 30


@operation(Effect.READ, completes=RESOURCE_LIST, includes=("search_repos", "list_my_repos"))
async def offer_repos(forge: Forge) -> list[Offer]:
    """A client may show this list to the model, unnoted, so it has no private description."""
    offers = []
    for raw in (await _callers_repos(forge))[:MOST_OFFERED]:
        repo = Repository.of(forge, raw)
        offers.append(Offer(repo.uri, repo.full_name, None if is_for_members(raw) else repo.description or None))
    return offers


@operation(Effect.READ, completes="owner", includes=("search_users", "search_repos"))
async def complete_owner(forge: Forge, typed: str = "") -> list[str]:
    """The owners of the caller's repositories; failing those, any user."""
    owners = logins([found.owner for found in await _callers_repos(forge)])
    has_match = any(owner.casefold().startswith(typed.casefold()) for owner in owners)
    if typed and not has_match and not forge.policy.is_confined:
        owners = logins(await forge.get(list[RawUser], "users", "search", key="data", q=typed, **FIRST_PAGE))
    return list(dict.fromkeys(owners))


@operation(Effect.READ, completes="repo", includes=("search_repos", "list_my_repos"))
async def complete_repo(forge: Forge, owner: str, typed: str = "") -> list[str]:
    account = await find_account(forge, owner)
    if account is None:
        return []
    recent = await _recent_repos(forge, q=typed or None, **owned_by(account))
    return [found.name for found in recent if is_owner(account, found)]


@operation(Effect.READ, completes="sha", includes=("list_commits",))
async def complete_sha(repo: Repo) -> list[str]:
    return [commit.sha for commit in await repo.get(list[RawSha], "commits", **BARE_COMMIT, **FIRST_PAGE)]


@operation(Effect.READ, completes="kind")
async def complete_kind() -> list[str]:
    return list(get_args(uris.Kind))


@operation(Effect.READ, completes="index", includes=("list_repo_issues", "list_repo_pull_requests"))
async def complete_index(repo: Repo, template: str, kind: uris.Kind | None = None) -> list[str]:
    for template_kind, resource in uris.BY_KIND.items():
        if resource.template == template:
            kind = template_kind
    issues = await repo.get(list[RawIssue], "issues", state="all", type=list_type(kind), **FIRST_PAGE)
    return [str(issue.number) for issue in issues]


@operation(Effect.READ, completes="id", includes=("list_issue_comments", "get_issue_comment"))
async def complete_comment_id(repo: Repo, index: Id) -> list[str]:
    return [str(comment.id) for comment in reversed(await all_comments(repo, index))]


async def _callers_repos(forge: Forge) -> list[RawRepository]:
    """The repositories that the caller owns or works on. If the token cannot look up its user, all that it can see."""
    if not forge.http.token:
        return []
    try:
        caller = await forge.cached("account", lambda: forge.get(RawUser, "user"))
    except Forbidden:
        return await _recent_repos(forge)
    return await _recent_repos(forge, uid=caller.id)


async def _recent_repos(forge: Forge, **query: Any) -> list[RawRepository]:
    return await forge.get(
        list[RawRepository], "repos", "search", key="data", sort="updated", order="desc", **FIRST_PAGE, **query
    )
