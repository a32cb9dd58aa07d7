"""Lists, searches and counts commits."""

import asyncio
import re
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from forgehand.core.errors import InvalidInput, NotFound, Unsupported
from forgehand.core.names import search_terms
from forgehand.core.operations import Effect, Page, Paging, operation
from forgehand.core.parallel import both
from forgehand.core.times import End, Moment
from forgehand.core.writes import Fields
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.files.paths import FolderPath
from forgehand.forgejo.domain.git.commits import CommitRow, mailmap_of
from forgehand.forgejo.domain.git.refs import BARE_COMMIT, resolve_ref, tips_of
from forgehand.forgejo.domain.git.store import holding
from forgehand.forgejo.domain.logins import find_account, typed_login
from forgehand.forgejo.records import RawCommit
from forgehand.gitstore.history.files import FileChange, count_files, files_changed
from forgehand.gitstore.history.log import Filters, Log

MOST_FILES = 50  # of one commit, so that a large one does not crowd out the others

Extra = Literal["files", "parents"]
CountBy = Literal["author", "file"]


@dataclass(frozen=True)
class ListedCommit(CommitRow):
    parents: Sequence[str] = ()
    files: Page[FileChange] | None = None


@dataclass(frozen=True)
class Count:
    commits: int
    author: str | None = None
    path: str | None = None


@operation(Effect.READ, listed=True, words="git recent contributors churn")
async def list_commits(
    repo: Repo,
    paging: Paging,
    ref: Annotated[str | None, "Or base..head"] = None,
    path: FolderPath = "",
    author: Annotated[str | None, "A login, or part of a name or address"] = None,
    since: Moment | None = None,
    until: End | None = None,
    query: Annotated[str | None, "Words in the message"] = None,
    touching: Annotated[str | None, "A text that the commit adds or removes"] = None,
    oldest_first: bool = False,
    no_merges: bool = False,
    all_branches: bool = False,
    show: list[Extra] | None = None,
    count_by: CountBy | None = None,
) -> Page[ListedCommit] | Page[Count]:
    """List, search or count commits. path follows renames.

    Newest first: a ref's log, or a path's history.
    """
    extras = show or []
    if count_by and (extras or oldest_first):
        raise InvalidInput("count_by gives counts in place of commits", "Leave out show and oldest_first")
    base, sha = await _resolve_range(repo, ref)
    filters = Filters(await _names_in_git(repo, author, sha), search_terms(query), since, until, no_merges)
    branches = []
    if all_branches:
        # The cache also holds deleted branches and pull requests, so only the forge can say which branches exist.
        branches = list((await tips_of(repo, "branch")).values())
    else:
        # The marker names the commit, so that a push between two pages repeats none.
        paging = paging.with_arguments(ref=f"{base}..{sha}" if base else sha)
    needs_git = any([filters.options, touching, oldest_first, all_branches, count_by, "files" in extras, base and path])
    if not needs_git and not path:
        query_fields = {"sha": sha, "not": base, **BARE_COMMIT}
        commits = repo.page(RawCommit, "commits", paging=paging, view=lambda commit: commit, **query_fields)
        return await _rows_from_forge(repo, commits, sha, extras)

    most: int | None = paging.offset + paging.limit + 1
    if count_by or oldest_first or (path and not touching):
        most = None
    excluded = [base] if base else []
    try:
        async with holding(repo, sha, *branches, *excluded) as store:
            log = Log(store.git, sha, branches, excluded)
            found = await log.find(filters, path=path, touching=touching, most=most)
            if path and not found:
                is_only_filtered_out = needs_git and await replace(log, excluded=()).find(Filters(), path=path, most=1)
                if not is_only_filtered_out:
                    raise _untouched("on any branch" if all_branches else f"up to {sha}", path)
            if count_by:
                return await _counts(log, found, count_by, path, paging)
            if oldest_first:
                found = found[::-1]
            page = paging.slice(found)
            rows = await _rows_from_git(repo, log, page.items, extras)
    except Unsupported as lack:
        if needs_git:
            raise
        unfollowed = await _rows_from_forge(repo, _commits_touching(repo, sha, path, paging), sha, extras)
        return replace(unfollowed, note=f"Renames are not followed. {lack.cause}")
    total = None if len(found) == most else len(found)
    return paging.wrap(rows, total, more=page.more)


async def _resolve_range(repo: Repo, ref: str | None) -> tuple[str | None, str]:
    """The base, if `ref` is a range, and the head. As in git, a side that is left out is the default branch."""
    base, dots, head = (ref or "").partition("..")
    if not dots:
        return None, await resolve_ref(repo, ref)
    if head.startswith(".") or ".." in head:
        raise InvalidInput(f"{ref!r} is not a range of commits", "Write base..head, with two dots")
    return await both(resolve_ref(repo, base), resolve_ref(repo, head))


async def _rows_from_forge(
    repo: Repo, commits: Awaitable[Page[RawCommit]], tip: str, extras: list[Extra]
) -> Page[ListedCommit]:
    page, names = await both(commits, mailmap_of(repo, tip))
    rows = []
    for commit in page.items:
        row = ListedCommit.of(commit, names)
        if "parents" in extras:
            row = replace(row, parents=[parent.sha for parent in commit.parents])
        rows.append(row)
    return page.with_items(rows)


async def _rows_from_git(repo: Repo, log: Log, commits: Sequence[str], extras: list[Extra]) -> list[ListedCommit]:
    changes = {}
    if "files" in extras:
        changes = await files_changed(log.git, commits)
    rows = []
    for commit in await log.describe(commits):
        row = ListedCommit(commit.sha, commit.date, commit.author, commit.subject)
        if "parents" in extras:
            row = replace(row, parents=commit.parents)
        if files := changes.get(commit.sha):
            row = replace(row, files=_first_files(repo, commit.sha, files))
        rows.append(row)
    return rows


def _first_files(repo: Repo, sha: str, files: list[FileChange]) -> Page[FileChange]:
    whole = repo.continuation("get_commit", ref=sha)
    return Page(files, len(files), lambda _: whole).cut_to(MOST_FILES)


async def _counts(log: Log, commits: list[str], count_by: CountBy, path: str, paging: Paging) -> Page[Count]:
    note = f"Commits in all: {len(commits)}"
    if count_by == "author":
        authors = await log.count_authors(commits)
        rows = [Count(count, author=name) for name, count in sorted(authors.items())]
    else:
        files = await count_files(log.git, commits, f"{path}/") if path else None
        if not files:
            files = await count_files(log.git, commits)
            if path and files:
                note += ". path is a file, so the files that changed with it are counted too"
        rows = [Count(count, path=name) for name, count in sorted(files.items())]
    rows.sort(key=lambda row: row.commits, reverse=True)
    return replace(paging.slice(rows), note=note)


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


def _untouched(where: str, path: str) -> NotFound:
    return NotFound(f"No commit {where} touches {path}", "Check the path with get_repo_tree")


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
        raise _untouched(f"up to {sha}", path)
    if not response.ok:
        raise await repo.failure(response, "commits")
    first = response.decode(list[RawCommit])
    if not first:
        raise _untouched(f"up to {sha}", path)
    total = int(response.headers["x-total-count"])
    size = len(first)
    skipped = paging.offset % size
    starts = range(paging.offset - skipped, min(paging.offset + paging.limit, total), size)
    pages = await asyncio.gather(*(fetch(start // size) for start in starts))
    commits = [commit for page in pages for commit in page]
    return paging.wrap(commits[skipped : skipped + paging.limit], total)
