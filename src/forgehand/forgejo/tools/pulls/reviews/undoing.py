"""Removes a new review or reply, unless someone has answered it."""

from dataclasses import dataclass
from typing import ClassVar

from forgehand.core.journal.values import Values
from forgehand.core.records import Empty
from forgehand.forgejo.domain.issues.switches import OfIssue
from forgehand.forgejo.records import login
from forgehand.forgejo.tools.pulls.records import RawReview, RawReviewComment
from forgehand.forgejo.tools.pulls.reviews.reading import all_reviews, fetch_comments, stored_comments


@dataclass(frozen=True)
class ReviewRecord(OfIssue):
    kind: ClassVar[str] = "review"

    review_id: int

    @property
    def what(self) -> str:
        return f"review {self.review_id} of pull request #{self.index}"

    @property
    def path(self) -> tuple[str | int, ...]:
        return ("pulls", self.index, "reviews", self.review_id)

    async def comments(self) -> list[RawReviewComment]:
        """The inline comments that its removal would take along."""
        return await fetch_comments(self.repo, self.index, self.review_id)

    async def read(self, names: list[str]) -> Values | None:
        review = await self.repo.find(RawReview, *self.path)
        if review is None:
            return None
        bodies = [comment.body for comment in await self.comments()]
        return {"state": review.state or "COMMENT", "body": review.body, "comments": bodies}

    async def why_kept(self, made_with: Values, now: Values) -> str | None:
        return await self._why_answered() or await super().why_kept(made_with, now)

    async def remove(self, now: Values) -> None:
        await self.repo.delete(*self.path, what=self.what, check_with="list_pull_reviews", old=now)

    async def _why_answered(self) -> str | None:
        own = await self.comments()
        if not own:
            return None
        everyones = await stored_comments(self.repo, self.index, await all_reviews(self.repo, self.index))
        for comment in own:
            for _, other in everyones:
                is_later = other.id > comment.id and _line_of(other) == _line_of(comment)
                if is_later and login(other.user) != login(comment.user):
                    return f"{login(other.user)} has answered comment {comment.id}"
            if comment.resolver:
                return f"{login(comment.resolver)} has resolved comment {comment.id}"
            if await self.repo.get(list[Empty], "issues", "comments", comment.id, "reactions"):
                return f"comment {comment.id} has reactions"
        return None


@dataclass(frozen=True)
class ReplyRecord(ReviewRecord):
    kind: ClassVar[str] = "review reply"

    comment_id: int

    @property
    def what(self) -> str:
        return f"inline comment {self.comment_id} of pull request #{self.index}"

    @property
    def path(self) -> tuple[str | int, ...]:
        return (*super().path, "comments", self.comment_id)

    async def comments(self) -> list[RawReviewComment]:
        return [comment for comment in await super().comments() if comment.id == self.comment_id]

    async def read(self, names: list[str]) -> Values | None:
        comment = await self.repo.find(RawReviewComment, *self.path)
        return {"body": comment.body} if comment else None


def _line_of(comment: RawReviewComment) -> tuple[str, int, int]:
    return comment.path, comment.position, comment.original_position
