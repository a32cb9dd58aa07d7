"""Reviews of a pull request, and their inline comments."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby
from typing import Self

from forgehand.core.errors import NotFound
from forgehand.core.operations import Effect, Id, Offset, Page, Paging, Text, json_only, operation
from forgehand.core.replies import Outsider
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.diffs import last_line_of
from forgehand.forgejo.domain.git.refs import SHORT_SHA
from forgehand.forgejo.domain.issues.numbering import below, fetch_pull
from forgehand.forgejo.records import RawPull, login, moment
from forgehand.forgejo.tools.pulls.records import RawReview, RawReviewComment
from forgehand.forgejo.tools.pulls.reviews.lines import CommentLines, Place

LONGEST_CODE = 200
TEAM = "team "  # prefixed to a team's name in a list of logins


@dataclass(frozen=True)
class InlineComment:
    id: int
    path: str
    line: int | None
    end_line: int | None  # of a range
    side: str | None  # "old" for a line of the base; otherwise the line is the head's
    outdated: bool | None  # the line has since changed, and `line` is the number it had then
    author: str | None
    resolved_by: str | None
    code: str | None  # the line as it was commented on; only on a thread's first comment
    body: Text
    review_id: int = json_only()
    created: datetime | None = json_only()
    commit_sha: str | None = json_only()

    @classmethod
    def of(cls, repo: Repo, index: int, review_id: int, comment: RawReviewComment, place: Place, offset: int) -> Self:
        rest = repo.continuation("get_pull_review_comment", index=index, review_id=review_id, comment_id=comment.id)
        _, code = last_line_of(comment.diff_hunk, place.side)
        end_line = None
        if place.line and comment.extra_lines_count:
            end_line = place.line + comment.extra_lines_count
        return cls(
            id=comment.id,
            path=comment.path,
            line=place.line,
            end_line=end_line,
            side="old" if place.side == "old" else None,
            outdated=place.outdated or None,
            author=login(comment.user),
            resolved_by=login(comment.resolver),
            code=_shortened(code or ""),
            body=Text.window(comment.body, rest, offset),
            review_id=review_id,
            created=moment(comment.created_at),
            commit_sha=comment.commit_id,
        )


@dataclass(frozen=True)
class Review:
    id: int
    author: str | None
    state: str
    submitted: datetime | None
    commit: str | None  # the head that was reviewed
    flags: list[str]
    body: Text
    comments: Page[InlineComment] | None = None
    official: bool = json_only(False)  # whether it counts towards the approvals that a branch requires
    comment_count: int = json_only(0)
    commit_sha: str | None = json_only(None)

    @classmethod
    def of(cls, repo: Repo, index: int, review: RawReview, offset: int = 0) -> Self:
        rest = repo.continuation("get_pull_review", index=index, review_id=review.id)
        author = login(review.user)
        if review.team:
            author = TEAM + review.team.name
        flags = []
        if review.stale:
            flags.append("stale")
        if review.dismissed:
            flags.append("dismissed")
        return cls(
            id=review.id,
            author=author,
            state=review.state or "COMMENT",
            submitted=moment(review.submitted_at),
            commit=(review.commit_id or "")[:SHORT_SHA],
            flags=flags,
            body=Text.window(review.body, rest, offset),
            official=review.official,
            comment_count=review.comments_count,
            commit_sha=review.commit_id,
        )


StoredComment = tuple[Review, RawReviewComment]


async def review_entries(repo: Repo, index: int) -> list[Review]:
    """The reviews and, since the forge lists each as one, the requests for a review. Oldest first."""
    found = await below(repo, "pr", index, repo.get_all(RawReview, "pulls", index, "reviews"))
    return [Review.of(repo, index, entry) for entry in found]


def given(entries: Sequence[Review]) -> list[Review]:
    return [entry for entry in entries if entry.state != "REQUEST_REVIEW"]


def awaited(entries: Sequence[Review]) -> list[str]:
    """Who was asked to review and has not yet. A pull's own `requested_reviewers` also includes those who have."""
    latest = {entry.author: entry.state for entry in entries if entry.state != "PENDING"}
    return [name for name, state in latest.items() if name and state == "REQUEST_REVIEW"]


def verdicts(reviews: Sequence[Review]) -> list[Review]:
    latest = {review.author: review for review in reviews if review.state in ("APPROVED", "REQUEST_CHANGES")}
    return [review for review in latest.values() if "dismissed" not in review.flags]


def standing(entries: Sequence[Review]) -> list[str]:
    """Each reviewer's latest review, except that a comment does not replace a verdict."""
    counted = [review for review in given(entries) if review.state != "PENDING" and "dismissed" not in review.flags]
    latest = {review.author: review for review in sorted(counted, key=lambda review: review.state != "COMMENT")}
    said = [" ".join([_signed(review.author), review.state, *review.flags]) for review in latest.values()]
    return said + [f"{name} awaited" for name in awaited(entries)]


async def all_reviews(repo: Repo, index: int) -> list[Review]:
    return given(await review_entries(repo, index))


async def stored_comments(repo: Repo, index: int, reviews: list[Review]) -> list[StoredComment]:
    commented = [review for review in reviews if review.comment_count]
    lists = await asyncio.gather(*(fetch_comments(repo, index, review.id) for review in commented))
    stored = []
    for review, comments in zip(commented, lists, strict=True):
        stored += [(review, comment) for comment in comments]
    return stored


def comment_among(stored: Sequence[StoredComment], comment_id: int | None) -> StoredComment | None:
    for review, comment in stored:
        if comment.id == comment_id:
            return review, comment
    return None


async def located(repo: Repo, pull: RawPull, stored: list[StoredComment], offset: int = 0) -> list[InlineComment]:
    """Those comments, each with its current line."""
    lines = CommentLines(repo, pull)
    places = await asyncio.gather(*(lines.place_of(comment, review.commit_sha) for review, comment in stored))
    return [
        InlineComment.of(repo, pull.number, review.id, comment, place, offset)
        for (review, comment), place in zip(stored, places, strict=True)
    ]


async def inline_comments(repo: Repo, pull: RawPull, reviews: list[Review]) -> list[InlineComment]:
    """The comments of those reviews as threads: by file and line, and in each place oldest first."""
    comments = await located(repo, pull, await stored_comments(repo, pull.number, reviews))
    comments.sort(key=lambda one: (one.path, one.line or 0, one.side or "", not one.outdated, one.id))
    threaded = []
    for _, thread in groupby(comments, lambda one: (one.path, one.line, one.side, one.code)):
        first, *replies = thread
        threaded.append(first)
        threaded += [replace(reply, code=None) for reply in replies]
    return threaded


@operation(Effect.READ, listed=True, words="pr request approvals feedback", includes=("get_pull_review",))
async def list_pull_reviews(repo: Repo, index: Id, paging: Paging) -> Page[Review]:
    """List a pull's reviews.

    Oldest first, with their inline comments.
    """
    pull, reviews = await asyncio.gather(fetch_pull(repo, index), all_reviews(repo, index))
    page = paging.slice(reviews)
    return replace(page, items=await _with_comments(repo, pull, list(page.items)))


@operation(Effect.READ, words="pr", includes=("list_pull_reviews",))
async def get_pull_review(repo: Repo, index: Id, review_id: Id, offset: Offset = 0) -> Review:
    """Get one review with its inline comments. offset continues a cut body."""
    if offset:
        return await fetch_review(repo, index, review_id, offset)
    pull, review = await asyncio.gather(fetch_pull(repo, index), fetch_review(repo, index, review_id))
    return (await _with_comments(repo, pull, [review]))[0]


@operation(Effect.READ, words="pr threads unresolved", includes=("get_pull_review_comment", "list_pull_reviews"))
async def list_pull_review_comments(
    repo: Repo, index: Id, paging: Paging, review_id: Id | None = None
) -> Page[InlineComment]:
    """List the inline comments of a pull request, or of one review, by file and line."""
    pull = await fetch_pull(repo, index)
    if review_id:
        reviews = [await fetch_review(repo, index, review_id)]
    else:
        reviews = await all_reviews(repo, index)
    return paging.slice_whole(await inline_comments(repo, pull, reviews))


@operation(Effect.READ, words="pr", includes=("list_pull_review_comments", "list_pull_reviews"))
async def get_pull_review_comment(
    repo: Repo, index: Id, review_id: Id, comment_id: Id, offset: Offset = 0
) -> InlineComment:
    """Get one inline comment of a review. offset continues a cut body."""
    pull, review = await asyncio.gather(fetch_pull(repo, index), fetch_review(repo, index, review_id))
    stored = await stored_comments(repo, index, [review])
    if found := comment_among(stored, comment_id):
        (comment,) = await located(repo, pull, [found], offset)
        return comment
    raise NotFound(f"Review {review_id} has no comment {comment_id}", "list_pull_reviews shows the ids")


async def fetch_review(repo: Repo, index: int, review_id: int, offset: int = 0) -> Review:
    return Review.of(repo, index, await fetch_raw_review(repo, index, review_id), offset)


async def fetch_raw_review(repo: Repo, index: int, review_id: int) -> RawReview:
    return await below(repo, "pr", index, repo.get(RawReview, "pulls", index, "reviews", review_id))


async def fetch_comments(repo: Repo, index: int, review_id: int) -> list[RawReviewComment]:
    return await repo.get(list[RawReviewComment], "pulls", index, "reviews", review_id, "comments")


def _signed(author: str | None) -> str:
    return f"{author} (outsider)" if isinstance(author, Outsider) else author or "someone"


def _shortened(code: str) -> str:
    code = code.strip()
    if len(code) <= LONGEST_CODE:
        return code
    return f"{code[:LONGEST_CODE]}[… {len(code) - LONGEST_CODE} characters]"


async def _with_comments(repo: Repo, pull: RawPull, reviews: list[Review]) -> list[Review]:
    comments = await inline_comments(repo, pull, reviews)

    def page_of(review: Review) -> Page[InlineComment]:
        paging = Paging(repo.continuation("list_pull_review_comments", index=pull.number, review_id=review.id))
        return paging.slice_whole([comment for comment in comments if comment.review_id == review.id])

    return [replace(review, comments=page_of(review)) for review in reviews]
