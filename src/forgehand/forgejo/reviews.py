"""Reviews of a pull request, and their inline comments."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from forgehand.core.arguments import Id, Offset
from forgehand.core.errors import NotFound
from forgehand.core.operation import Effect, operation
from forgehand.core.paging import Paging
from forgehand.core.replies import Page, Text, json_only
from forgehand.forgejo.client import Json, Repo, login, moment
from forgehand.forgejo.numbering import below

AREA = "pulls"

TEAM = "team "  # before a team's name, where it stands among logins


@dataclass(frozen=True)
class InlineComment:
    id: int
    path: str
    line: int | None
    side: str | None  # "old" for a line of the base; otherwise the line is the head's
    author: str | None
    resolved_by: str | None
    body: Text
    review_id: int = json_only()
    created: datetime | None = json_only()
    commit_sha: str | None = json_only()

    @classmethod
    def of(cls, repo: Repo, index: int, review_id: int, comment: Json, offset: int = 0) -> Self:
        new_line, old_line = comment.get("position"), comment.get("original_position")
        rest = repo.next("get_pull_review_comment", index=index, review_id=review_id, comment_id=comment["id"])
        return cls(
            id=comment["id"],
            path=comment.get("path") or "",
            line=new_line or old_line or None,
            side="old" if old_line and not new_line else None,
            author=login(comment.get("user")),
            resolved_by=login(comment.get("resolver")),
            body=Text.window(comment.get("body"), rest, offset),
            review_id=review_id,
            created=moment(comment.get("created_at")),
            commit_sha=comment.get("commit_id"),
        )


@dataclass(frozen=True)
class Review:
    id: int
    author: str | None
    state: str
    submitted: datetime | None
    flags: list[str]
    body: Text
    comments: Page[InlineComment] | None = None
    official: bool = json_only(False)  # whether it counts towards the approvals that a branch requires
    comment_count: int = json_only(0)
    commit_sha: str | None = json_only(None)

    @classmethod
    def of(cls, repo: Repo, index: int, review: Json, offset: int = 0) -> Self:
        rest = repo.next("get_pull_review", index=index, review_id=review["id"])
        return cls(
            id=review["id"],
            author=TEAM + team["name"] if (team := review.get("team")) else login(review.get("user")),
            state=review.get("state") or "COMMENT",
            submitted=moment(review.get("submitted_at")),
            flags=[flag for flag in ("stale", "dismissed") if review.get(flag)],
            body=Text.window(review.get("body"), rest, offset),
            official=bool(review.get("official")),
            comment_count=review.get("comments_count", 0),
            commit_sha=review.get("commit_id"),
        )


async def review_entries(repo: Repo, index: int) -> list[Review]:
    """The reviews and, since the forge lists each as one, the requests for a review. Oldest first."""
    found = await below(repo, "pr", index, repo.every("pulls", index, "reviews"))
    return [Review.of(repo, index, entry) for entry in found]


def given(entries: Sequence[Review]) -> list[Review]:
    return [entry for entry in entries if entry.state != "REQUEST_REVIEW"]


def awaited(entries: Sequence[Review]) -> list[str]:
    """Who was asked and has not answered since. A pull's own `requested_reviewers` has whoever reviewed it too."""
    latest = {entry.author: entry.state for entry in entries if entry.state != "PENDING"}
    return [name for name, state in latest.items() if name and state == "REQUEST_REVIEW"]


async def all_reviews(repo: Repo, index: int) -> list[Review]:
    return given(await review_entries(repo, index))


async def inline_comments(repo: Repo, index: int, reviews: list[Review]) -> list[InlineComment]:
    """The comments of those reviews as threads: by file and line, and in each place oldest first."""
    commented = [review.id for review in reviews if review.comment_count]
    lists = await asyncio.gather(*(repo.get("pulls", index, "reviews", review, "comments") for review in commented))
    comments = [
        InlineComment.of(repo, index, review, comment)
        for review, found in zip(commented, lists, strict=True)
        for comment in found or []
    ]
    return sorted(comments, key=lambda comment: (comment.path, comment.line or 0, comment.side or "", comment.id))


@operation(Effect.READ, listed=True)
async def list_pull_reviews(repo: Repo, index: Id, paging: Paging) -> Page[Review]:
    """List a pull request's reviews with their inline comments, oldest first."""
    page = paging.slice(await all_reviews(repo, index))
    return replace(page, items=await asyncio.gather(*(_with_comments(repo, index, review) for review in page.items)))


@operation(Effect.READ)
async def get_pull_review(repo: Repo, index: Id, review_id: Id, offset: Offset = 0) -> Review:
    """Get one review with its inline comments. offset continues a cut body."""
    review = await fetch_review(repo, index, review_id, offset)
    return review if offset else await _with_comments(repo, index, review)


@operation(Effect.READ)
async def list_pull_review_comments(
    repo: Repo, index: Id, paging: Paging, review_id: Id | None = None
) -> Page[InlineComment]:
    """List the inline comments of a pull request, or of one review, by file and line."""
    reviews = [await fetch_review(repo, index, review_id)] if review_id else await all_reviews(repo, index)
    return paging.filling().slice(await inline_comments(repo, index, reviews))


@operation(Effect.READ)
async def get_pull_review_comment(
    repo: Repo, index: Id, review_id: Id, comment_id: Id, offset: Offset = 0
) -> InlineComment:
    """Get one inline comment of a review. offset continues a cut body."""
    for comment in await below(repo, "pr", index, repo.get("pulls", index, "reviews", review_id, "comments")) or []:
        if comment["id"] == comment_id:
            return InlineComment.of(repo, index, review_id, comment, offset)
    raise NotFound(f"Review {review_id} has no comment {comment_id}", "list_pull_reviews shows the ids")


async def fetch_review(repo: Repo, index: int, review_id: int, offset: int = 0) -> Review:
    return Review.of(
        repo, index, await below(repo, "pr", index, repo.get("pulls", index, "reviews", review_id)), offset
    )


async def _with_comments(repo: Repo, index: int, review: Review) -> Review:
    paging = Paging(repo.next("list_pull_review_comments", index=index, review_id=review.id)).filling()
    return replace(review, comments=paging.slice(await inline_comments(repo, index, [review])))
