"""Lists of commits, and what lies between two."""

import asyncio
import re
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from forgehand.core.errors import NotFound, Unsupported
from forgehand.core.names import search_terms
from forgehand.core.operations import Effect, Page, Paging, operation
from forgehand.core.times import End, Moment
from forgehand.core.writes import Fields
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.files.paths import FolderPath
from forgehand.forgejo.domain.files.trees import Entry, Tree, without_folders
from forgehand.forgejo.domain.git.commits import CommitRow, commit_rows, mailmap_of
from forgehand.forgejo.domain.git.refs import BARE_COMMIT, resolve_ref
from forgehand.forgejo.domain.git.store import holding
from forgehand.forgejo.domain.logins import find_account, typed_login
from forgehand.forgejo.records import RawCommit
from forgehand.gitstore.history.log import Filters, Log


@dataclass(frozen=True)
class Difference:
    path: str
    status: Literal["added", "modified", "removed"]


@dataclass(frozen=True)
class Comparison:
    base_sha: str
    head_sha: str
    merge_base: str | None
    ahead: int
    behind: int
    note: str | None
    commits: Page[CommitRow] | None
    files: Page[Difference] | None


@operation(Effect.READ, listed=True, words="git recent")
async def list_commits(
    repo: Repo,
    paging: Paging,
    ref: str | None = None,
    path: FolderPath = "",
    author: Annotated[str | None, "A login, or part of a name or address"] = None,
    since: Moment | None = None,
    until: End | None = None,
    query: Annotated[str | None, "Words in the message"] = None,
    touching: Annotated[str | None, "A text that the commit adds or removes"] = None,
    oldest_first: bool = False,
) -> Page[CommitRow]:
    """List or search commits. path follows renames.

    Newest first: the log of a ref, or the history of a path.
    """
    sha = await resolve_ref(repo, ref)
    authors = await _names_in_git(repo, author, sha)
    # The marker names the commit, so that a push between two pages repeats none.
    paging = paging.with_arguments(ref=sha)
    filters = Filters(authors, search_terms(query), since, until)
    needs_git = filters.options or touching or oldest_first
    if not needs_git and not path:
        commits = repo.page(RawCommit, "commits", paging=paging, view=lambda commit: commit, sha=sha, **BARE_COMMIT)
        return await commit_rows(repo, commits, sha)
    most: int | None = paging.offset + paging.limit + 1
    if oldest_first or (path and not touching):
        most = None
    try:
        async with holding(repo, sha) as store:
            log = Log(store.git, sha)
            found = await log.find(filters, path=path, touching=touching, most=most)
            if path and not found:
                is_only_filtered_out = needs_git and await log.find(Filters(), path=path, most=1)
                if not is_only_filtered_out:
                    raise _untouched(sha, path)
            if oldest_first:
                found = found[::-1]
            page = paging.slice(found)
            rows = [CommitRow(one.sha, one.date, one.author, one.subject) for one in await log.describe(page.items)]
    except Unsupported as lack:
        if needs_git:
            raise
        unfollowed = await commit_rows(repo, _commits_touching(repo, sha, path, paging), sha)
        return replace(unfollowed, note=f"Renames are not followed. {lack.cause}")
    total = None if len(found) == most else len(found)
    return paging.wrap(rows, total, more=page.more)


@operation(Effect.READ, words="difference between", includes=("list_commits",))
async def compare_refs(
    repo: Repo,
    base: str,
    head: str,
    paging: Paging,
    only: Annotated[Literal["commits", "files"] | None, "show just that list"] = None,
) -> Comparison:
    """Compare two branches, tags or commits: the commits that head has and base lacks, how far it is ahead and
    behind, and the files that it changed since they diverged. Shows what is new since a release."""
    # The compare endpoint has no net list of files, and finds no commits between unrelated histories.
    base_sha, head_sha = await asyncio.gather(resolve_ref(repo, base), resolve_ref(repo, head))
    ahead = repo.get_all(RawCommit, "commits", **_between(base_sha, head_sha))
    commits, behind, names = await asyncio.gather(
        ahead, _count_between(repo, head_sha, base_sha), mailmap_of(repo, head_sha)
    )
    merge_base = await _merge_base(repo, commits) if commits else head_sha

    def paging_of(part: str) -> Paging:
        return paging.with_arguments(base=base_sha, head=head_sha, only=part).with_default_limit(100)

    file_page = None
    if only != "commits":
        differences = await _differences_between(repo, merge_base or base_sha, head_sha)
        file_page = paging_of("files").slice(differences)
    commit_page = None
    if only != "files":
        commit_page = paging_of("commits").slice([CommitRow.of(commit, names) for commit in commits])
    return Comparison(
        base_sha=base_sha,
        head_sha=head_sha,
        merge_base=merge_base,
        ahead=len(commits),
        behind=behind,
        note=None if merge_base else "They share no history, so the files are compared with base itself.",
        commits=commit_page,
        files=file_page,
    )


async def _names_in_git(repo: Repo, author: str | None, tip: str) -> list[str]:
    """git has no logins, so a user's name and email address are searched for instead."""
    if not author:
        return []
    typed = await typed_login(repo.forge, author)
    if not re.fullmatch(r"\w[\w.-]*", typed):
        return [typed]
    account = await find_account(repo.forge, typed)
    if not account:
        return [typed]
    # git matches names and addresses after applying the .mailmap.
    proper_name, proper_email = (await mailmap_of(repo, tip)).proper(account.full_name or typed, account.email)
    patterns = [typed]
    patterns += [f"<{address}>" for address in (account.email, proper_email) if address]
    patterns += [f"{name} <" for name in (account.full_name, proper_name) if name]
    return patterns


def _untouched(sha: str, path: str) -> NotFound:
    return NotFound(f"No commit up to {sha} touches {path}", "Check the path with get_repo_tree")


async def _commits_touching(repo: Repo, sha: str, path: str, paging: Paging) -> Page[RawCommit]:
    """With a path, Gitea ignores `limit` for a page size of its own, which only the first page reveals."""

    def query(page: int) -> Fields:
        return {"sha": sha, "path": path, "page": page + 1, "limit": 50, **BARE_COMMIT}

    async def fetch(page: int) -> list[RawCommit]:
        if page == 0:
            return first
        return await repo.get(list[RawCommit], "commits", **query(page))

    response = await repo.response("commits", **query(0))
    if response.status == 404:
        raise _untouched(sha, path)
    if not response.ok:
        raise await repo.failure(response, "commits")
    first = response.decode(list[RawCommit])
    if not first:
        raise _untouched(sha, path)
    total = int(response.headers["x-total-count"])
    size = len(first)
    skipped = paging.offset % size
    starts = range(paging.offset - skipped, min(paging.offset + paging.limit, total), size)
    pages = await asyncio.gather(*(fetch(start // size) for start in starts))
    commits = [commit for page in pages for commit in page]
    return paging.wrap(commits[skipped : skipped + paging.limit], total)


def _between(base: str, head: str) -> Fields:
    return {"sha": head, "not": base, **BARE_COMMIT}


async def _count_between(repo: Repo, base: str, head: str) -> int:
    response = await repo.success("commits", **_between(base, head), page=1, limit=1)
    return int(response.headers["x-total-count"])


async def _merge_base(repo: Repo, commits: list[RawCommit]) -> str | None:
    """The newest commit that both sides have: of the parents outside `commits`, one from which no other descends."""
    own = {commit.sha for commit in commits}
    parents = [parent.sha for commit in commits for parent in commit.parents]
    newest = None
    for shared in dict.fromkeys(sha for sha in parents if sha not in own):
        if newest is None or await _count_between(repo, shared, newest) == 0:
            newest = shared
    return newest


async def _differences_between(repo: Repo, earlier: str, later: str) -> list[Difference]:
    async def files(commit: str) -> dict[str, Entry]:
        entries = await Tree(repo, commit).listing("", recursive=True)
        return {entry.path: entry for entry in without_folders(entries)}

    if earlier == later:
        return []
    old, new = await asyncio.gather(files(earlier), files(later))
    differences = []
    for path in sorted(old.keys() | new.keys()):
        if path not in old:
            differences.append(Difference(path, "added"))
        elif path not in new:
            differences.append(Difference(path, "removed"))
        elif old[path] != new[path]:
            differences.append(Difference(path, "modified"))
    return differences
