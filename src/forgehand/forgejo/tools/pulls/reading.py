"""Reading a pull request, its files and its commits."""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass, replace
from typing import Self

from forgehand.core.errors import Failure
from forgehand.core.operations import Effect, Id, Page, Paging, Text, json_only, operation
from forgehand.core.operations.resources import MOST_EMBEDDED, with_short_lists
from forgehand.core.parallel import both
from forgehand.forgejo import uris
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.checks import Check, checks_on, overall_state
from forgehand.forgejo.domain.git.commits import CommitRow, commit_rows
from forgehand.forgejo.domain.git.diffs import FileDiff, decode_diff, diff_text, parse_diff
from forgehand.forgejo.domain.issues.comments import all_comments
from forgehand.forgejo.domain.issues.numbering import below, fetch_issue, fetch_pull
from forgehand.forgejo.domain.issues.views import Issue
from forgehand.forgejo.records import RawCommit, login
from forgehand.forgejo.tools.pulls.branches import BranchTip
from forgehand.forgejo.tools.pulls.diffs import digest_of, fetch_diff
from forgehand.forgejo.tools.pulls.mergeability import MergeRules
from forgehand.forgejo.tools.pulls.objections import objections_note
from forgehand.forgejo.tools.pulls.records import RawChangedFile
from forgehand.forgejo.tools.pulls.reviews.reading import (
    InlineComment,
    Review,
    awaited,
    given,
    inline_comments,
    review_entries,
)

# The forge computes the whole diff again for each page of files.
FILES_IN_OVERVIEW = 200
# The forge uses different status names for a pull request's files than for a commit's.
_AS_IN_COMMITS = {"changed": "modified", "deleted": "removed"}


@dataclass(frozen=True)
class ChangedFile:
    path: str
    status: str | None
    additions: int
    deletions: int
    from_path: str | None

    @classmethod
    def of(cls, file: RawChangedFile) -> Self:
        return cls(
            path=file.filename,
            status=_AS_IN_COMMITS.get(file.status or "", file.status),
            additions=file.additions,
            deletions=file.deletions,
            from_path=file.previous_filename,
        )

    @classmethod
    def in_diff(cls, file: FileDiff) -> Self:
        from_path = file.old_path if file.old_path != file.path else None
        return cls(file.path, file.status, file.count("+"), file.count("-"), from_path)


@dataclass(frozen=True, kw_only=True)
class PullRequest(Issue):
    head: BranchTip
    base: BranchTip
    merged_by: str | None
    merge_commit_sha: str | None
    requested_reviewers: list[str]
    ci: str
    can_merge: bool | None  # None while the forge is still checking
    merge_blockers: list[str]
    merge_caveat: str | None
    note: str | None
    files: Page[ChangedFile] | None
    checks: Page[Check]
    recent_reviews: Page[Review]
    inline_comments: Page[InlineComment]
    diff: Text | None = None
    mergeable: bool = json_only()  # the forge's own: no conflict, and no draft
    merged: bool = json_only()
    draft: bool = json_only()
    head_commit_uri: str = json_only()
    status_uri: str = json_only()


def _as_resource(pull: PullRequest) -> PullRequest:
    inline = pull.inline_comments
    if len(inline.items) > MOST_EMBEDDED:
        by_age = sorted(inline.items, key=lambda comment: comment.id)
        everything = inline.rest(1).with_arguments(page=None, limit=None)
        inline = replace(Page.newest(by_age, everything), total=inline.total)
    shortened: PullRequest = with_short_lists(replace(pull, inline_comments=inline))
    return shortened


@operation(
    Effect.READ,
    listed=True,
    resource=replace(uris.PULL, view=_as_resource),
    words="pr details status mergeable mr summary",
    includes_if={"diff": "get_pull_request_diff"},
)
async def get_pull_request_by_index(repo: Repo, index: Id, diff: bool = False) -> PullRequest:
    """Get a pull with its files, reviews, comments, CI and what blocks a merge.

    Inline threads come too and, if asked, the diff.
    """
    first_files = Paging(repo.continuation("list_pull_request_files", index=index), asked_limit=FILES_IN_OVERVIEW)
    if not diff:
        return await _overview(repo, index, list_pull_request_files(repo, index, first_files))
    fetching = asyncio.ensure_future(fetch_diff(repo, index))

    async def files() -> Page[ChangedFile]:
        return _files_in(await fetching, first_files)

    overview, raw = await both(_overview(repo, index, files()), fetching)
    text, note = decode_diff(raw)
    rest = repo.continuation("get_pull_request_diff", index=index, digest=digest_of(raw))
    notes = [part.rstrip(".") for part in (overview.note, note) if part]
    whole = replace(overview, diff=diff_text(text, None, rest, 0), note=". ".join(notes) or None)
    if repo.call.answers_in_json or len(text) > repo.call.settings.max_reply_bytes:
        return whole
    shorter = replace(whole, files=None)  # an untruncated diff already names every file
    if repo.call.size_of(shorter) <= repo.call.settings.max_reply_bytes:
        return shorter
    return whole


async def _overview(repo: Repo, index: int, listing: Awaitable[Page[ChangedFile]]) -> PullRequest:
    fetching = asyncio.ensure_future(fetch_pull(repo, index))

    async def reviewed() -> tuple[list[Review], list[InlineComment]]:
        entries = await review_entries(repo, index)
        return entries, await inline_comments(repo, await fetching, entries)

    async def judged() -> tuple[list[Check], MergeRules]:
        pull = await fetching
        return await both(checks_on(repo, pull.head.sha), MergeRules.load(repo, pull))

    # The attachments come only when it is fetched as an issue.
    parts = asyncio.gather(fetch_issue(repo, index), all_comments(repo, index), listing, reviewed(), judged())
    pull, (issue, comments, files, reviews, judgement) = await both(fetching, parts)
    entries, inline = reviews
    checks, rules = judgement
    sha = pull.head.sha
    blockers = rules.blockers(entries, checks, [file.path for file in files.items])
    return PullRequest(
        **vars(await Issue.of(repo, issue, comments)),
        head=BranchTip.of(repo, pull.head),
        base=BranchTip.of(repo, pull.base),
        merged_by=login(pull.merged_by),
        merge_commit_sha=pull.merge_commit_sha if pull.merged else None,
        requested_reviewers=awaited(entries),
        ci=overall_state(checks),
        can_merge=rules.can_merge(blockers),
        merge_blockers=blockers,
        merge_caveat=rules.caveat(more_files=files.more),
        note=None if blockers else objections_note(entries, checks),
        files=files,
        checks=Paging(repo.continuation("get_commit_statuses", ref=sha)).slice_whole(checks),
        recent_reviews=Page.newest(given(entries), repo.continuation("list_pull_reviews", index=index)),
        inline_comments=Paging(repo.continuation("list_pull_review_comments", index=index)).slice_whole(inline),
        mergeable=pull.mergeable,
        merged=pull.merged,
        draft=pull.draft,
        head_commit_uri=repo.uri(uris.COMMIT, sha=sha),
        status_uri=repo.uri(uris.STATUS, sha=sha),
    )


@operation(Effect.READ, listed=True, words="pr diffstat")
async def list_pull_request_files(repo: Repo, index: Id, paging: Paging) -> Page[ChangedFile]:
    """List a pull's changed files."""
    try:
        files = repo.page(
            RawChangedFile, "pulls", index, "files", paging=paging.whole_by_default(), view=ChangedFile.of
        )
        return await below(repo, "pr", index, files)
    except Failure as failure:
        if failure.status != 500:
            raise
    # The forge fails here once the pull request's fork is deleted, but still has the diff.
    return _files_in(await fetch_diff(repo, index), paging)


def _files_in(diff: bytes, paging: Paging) -> Page[ChangedFile]:
    text, _ = decode_diff(diff)
    return paging.slice_whole([ChangedFile.in_diff(file) for file in parse_diff(text)])


@operation(Effect.READ, words="pr")
async def list_pull_request_commits(repo: Repo, index: Id, paging: Paging) -> Page[CommitRow]:
    """List the commits of a pull request, newest first. get_commit has the whole message of each."""
    commits = repo.page(
        RawCommit, "pulls", index, "commits", paging=paging, view=lambda commit: commit, files=False, verification=False
    )
    return await commit_rows(repo, below(repo, "pr", index, commits))
