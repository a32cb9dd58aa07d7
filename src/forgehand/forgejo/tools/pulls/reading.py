"""Reading a pull request, its files and its commits."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from forgehand.core.errors import Failure, Forbidden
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
from forgehand.forgejo.records import RawCommit, RawPull, login
from forgehand.forgejo.tools.pulls.branches import BranchTip, stacked_on
from forgehand.forgejo.tools.pulls.diffs import digest_of, fetch_diff, file_paging
from forgehand.forgejo.tools.pulls.folding.arranging import Arranged, arrange
from forgehand.forgejo.tools.pulls.folding.kinds import has_telling_name
from forgehand.forgejo.tools.pulls.folding.lines import FoldedFile, folded_lines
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
LINES_OF_A_SMALL_PULL = 500
# The forge uses different status names for a pull request's files than for a commit's.
_AS_IN_COMMITS = {"changed": "modified", "deleted": "removed"}


@dataclass(frozen=True)
class ChangedFile:
    path: str
    status: str | None
    additions: int
    deletions: int
    from_path: str | None
    kind: str | None = None  # why it is not taken as handwritten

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
    def in_diff(cls, file: FileDiff, kind: str | None = None) -> Self:
        from_path = file.old_path if file.old_path != file.path else None
        return cls(file.path, file.status, file.count("+"), file.count("-"), from_path, kind)


@dataclass(frozen=True, kw_only=True)
class PullRequest(Issue):
    head: BranchTip
    base: BranchTip
    stacked_pulls: list[int]  # the open ones whose base is this one's branch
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
    folded: Page[FoldedFile] | None = None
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
    fetching = asyncio.ensure_future(fetch_pull(repo, index))
    if not diff:
        return await _overview(repo, index, fetching, _first_files(repo, index, fetching))
    arranging = asyncio.ensure_future(_arranged(repo, index, lambda: fetching))

    async def files() -> Page[ChangedFile]:
        arranged = await arranging
        return _listed(arranged, file_paging(repo, index, arranged, FILES_IN_OVERVIEW))

    overview, arranged = await both(_overview(repo, index, fetching, files()), arranging)
    rest = repo.continuation("get_pull_request_diff", index=index, digest=digest_of(arranged))
    notes = [part.rstrip(".") for part in (overview.note, arranged.note) if part]
    text = arranged.text
    whole = replace(
        overview,
        diff=diff_text(text, None, rest, 0),
        folded=folded_lines(arranged, rest),
        note=". ".join(notes) or None,
    )
    if repo.call.answers_in_json:
        return whole
    shorter = replace(whole, files=None)  # an untruncated diff and the folded lines already name every file
    bound = repo.call.settings.max_reply_bytes
    if len(text) <= bound and repo.call.size_of(shorter) <= bound:
        return shorter
    paging = file_paging(repo, index, arranged, FILES_IN_OVERVIEW)
    return replace(whole, files=_listed(replace(arranged, folded=[]), paging))


async def _arranged(repo: Repo, index: int, fetch: Callable[[], Awaitable[RawPull]]) -> Arranged:
    diff, decoding_note = decode_diff(await fetch_diff(repo, index))
    arranged = await arrange(repo, diff, fetch)
    return replace(arranged, note=". ".join(filter(None, [decoding_note, arranged.note])) or None)


async def _first_files(repo: Repo, index: int, fetching: Awaitable[RawPull]) -> Page[ChangedFile]:
    """Only the diff tells which files are handwritten. It is read where the forge's list hints at others."""
    paging = Paging(repo.continuation("list_pull_request_files", index=index), asked_limit=FILES_IN_OVERVIEW)
    page = await list_pull_request_files(repo, index, paging)
    is_large = page.more or sum(file.additions + file.deletions for file in page.items) > LINES_OF_A_SMALL_PULL
    may_be_mixed = len(page.items) > 1 and (is_large or any(has_telling_name(file.path) for file in page.items))
    if not may_be_mixed or "get_pull_request_diff" in repo.call.denials:
        return page
    try:
        arranged = await _arranged(repo, index, lambda: fetching)
    except Failure:  # such as an outsider's diff that is withheld. The forge's list is as complete
        return page
    return _listed(arranged, file_paging(repo, index, arranged, FILES_IN_OVERVIEW))


async def _overview(
    repo: Repo, index: int, fetching: Awaitable[RawPull], listing: Awaitable[Page[ChangedFile]]
) -> PullRequest:
    async def reviewed() -> tuple[list[Review], list[InlineComment]]:
        entries = await review_entries(repo, index)
        return entries, await inline_comments(repo, await fetching, entries)

    async def judged() -> tuple[list[Check], MergeRules]:
        pull = await fetching
        return await both(checks_on(repo, pull.head.sha), MergeRules.load(repo, pull))

    async def stacked() -> tuple[list[int], str | None]:
        return await stacked_on(repo, await fetching)

    # The attachments come only when it is fetched as an issue.
    parts = asyncio.gather(fetch_issue(repo, index), all_comments(repo, index), listing, reviewed(), judged())
    (pull, (above, stack_note)), (issue, comments, files, reviews, judgement) = await both(
        both(fetching, stacked()), parts
    )
    entries, inline = reviews
    checks, rules = judgement
    sha = pull.head.sha
    blockers = rules.blockers(entries, checks, [file.path for file in files.items])
    objections = None if blockers else objections_note(entries, checks)
    return PullRequest(
        **vars(await Issue.of(repo, issue, comments)),
        head=BranchTip.of(repo, pull.head),
        base=BranchTip.of(repo, pull.base),
        stacked_pulls=above,
        merged_by=login(pull.merged_by),
        merge_commit_sha=pull.merge_commit_sha if pull.merged else None,
        requested_reviewers=awaited(entries),
        ci=overall_state(checks),
        can_merge=rules.can_merge(blockers),
        merge_blockers=blockers,
        merge_caveat=rules.caveat(more_files=files.more),
        note=". ".join(filter(None, [stack_note, objections])) or None,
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


@operation(Effect.READ, listed=True, words="pr diffstat", includes_if={"handwritten_first": "get_pull_request_diff"})
async def list_pull_request_files(
    repo: Repo, index: Id, paging: Paging, handwritten_first: bool = False
) -> Page[ChangedFile]:
    """List a pull's changed files."""
    if handwritten_first:
        arranged = await _arranged(repo, index, partial(fetch_pull, repo.unnoted, index))
        return _listed(arranged, paging)
    try:
        files = repo.page(
            RawChangedFile, "pulls", index, "files", paging=paging.whole_by_default(), view=ChangedFile.of
        )
        page = await below(repo, "pr", index, files)
    except Failure as failure:
        if failure.status != 500:
            raise
        # The forge fails here once the pull request's fork is deleted, but still has the diff.
        text, _ = decode_diff(await fetch_diff(repo, index))
        return _listed(Arranged(parse_diff(text), [], {}), paging)
    # Gitea lists a file that becomes a link twice, and then leaves out the last file.
    has_repeats = len({file.path for file in page.items}) < len(page.items)
    if has_repeats and not page.offset and "get_pull_request_diff" not in repo.call.denials:
        with suppress(Forbidden):  # an outsider's diff may be withheld
            by_diff = paging.with_arguments(handwritten_first=True)
            return await list_pull_request_files(repo, index, by_diff, handwritten_first=True)
    return page


def _listed(arranged: Arranged, paging: Paging) -> Page[ChangedFile]:
    rows: dict[str, ChangedFile] = {}
    for file in arranged.files:
        row = ChangedFile.in_diff(file, arranged.reasons.get(file.path))
        if removal := rows.get(file.path):  # a file that becomes a link is removed and then added
            row = replace(row, status="modified", deletions=removal.deletions)
        rows[file.path] = row
    return paging.slice_whole(list(rows.values()))


@operation(Effect.READ, words="pr")
async def list_pull_request_commits(repo: Repo, index: Id, paging: Paging) -> Page[CommitRow]:
    """List the commits of a pull request, newest first. get_commit has the whole message of each."""
    commits = repo.page(
        RawCommit, "pulls", index, "commits", paging=paging, view=lambda commit: commit, files=False, verification=False
    )
    return await commit_rows(repo, below(repo, "pr", index, commits))
