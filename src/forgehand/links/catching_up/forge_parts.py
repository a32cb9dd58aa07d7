"""The caller's repositories on one forge, and what is read of each."""

from collections import Counter
from functools import partial

from forgehand.core.errors import InvalidInput, Unauthenticated
from forgehand.core.operations import Call
from forgehand.forgejo.client import Forge
from forgehand.forgejo.domain.owners import owners_to_search
from forgehand.forgejo.domain.repositories import is_owner, owned_by
from forgehand.forgejo.records import RawRepository
from forgehand.links.catching_up import forge_feed, forge_issues, forge_wiki
from forgehand.links.catching_up.parts import Part, Scope, Site

_ISSUES = ("list_repo_issues", "get_issue_timeline")
_PULLS = ("list_repo_pull_requests", "get_issue_timeline", "list_pull_reviews", "list_pull_review_comments")


async def forge_site(call: Call, instance: str, scope: Scope) -> Site:
    forge = Forge.provide(call, instance)
    records = {record.full_name: record for record in await _repositories(forge.unnoted, scope)}
    counts = Counter(record.owner.login for record in records.values())
    parts = []
    for name, record in sorted(records.items()):
        repo = forge.repo(record.owner.login, record.name)
        changes = partial(forge_issues.changes, repo, has_siblings=counts[repo.owner] > 1)
        parts += [
            Part(name, "issues", _ISSUES, partial(changes, "issue")),
            Part(name, "pulls", _PULLS, partial(changes, "pr")),
            Part(name, "pushes", ("list_commits",), partial(forge_feed.pushes, repo)),
            Part(name, "releases", ("list_releases",), partial(forge_feed.releases, repo)),
        ]
        if record.has_wiki and not record.external_wiki:
            parts.append(
                Part(name, "wiki", ("list_wiki_pages", "list_wiki_revisions"), partial(forge_wiki.edits, repo))
            )
    return Site(parts, await forge.success("version"), forge.address["instance"])


async def _repositories(forge: Forge, scope: Scope) -> list[RawRepository]:
    if scope.owner and scope.repo:
        return [await forge.repo(scope.owner, scope.repo).about()]
    if scope.owner:
        (account,) = await owners_to_search(forge, scope.owner)
        found = await forge.get_all(RawRepository, "repos", "search", key="data", **owned_by(account))
        return [record for record in found if is_owner(account, record)]
    if not forge.http.token:
        raise Unauthenticated("It needs a token, or an owner", forge.call.how_to_give_token(forge.http.instance))
    me = await forge.user()
    if me is None:
        raise InvalidInput("The forge does not tell whose this token is", "Pass owner and repo")
    return await forge.get_all(RawRepository, "repos", "search", key="data", uid=me.id)
