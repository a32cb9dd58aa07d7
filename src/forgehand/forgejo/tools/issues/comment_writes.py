"""Writing to the thread of an issue or a pull request."""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Self

from forgehand.core.edits import Edit
from forgehand.core.errors import InvalidInput
from forgehand.core.journal.values import Values
from forgehand.core.operations import Effect, Id, Risk, operation
from forgehand.core.privacy.restoring import given_or_edited
from forgehand.core.records import Empty
from forgehand.core.writes import Deleted
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.issues.comments import fetch_comments, parent_of
from forgehand.forgejo.domain.issues.switches import OfIssue
from forgehand.forgejo.domain.logins import author_of
from forgehand.forgejo.records import RawComment
from forgehand.forgejo.tools.issues.comments import fetch_comment


@dataclass(frozen=True)
class StoredComment:
    id: int
    parent_index: int
    url: str | None

    @classmethod
    def of(cls, comment: RawComment) -> Self:
        _, index = parent_of(comment)
        return cls(comment.id, index, comment.html_url)


@dataclass(frozen=True)
class CommentRecord(OfIssue):
    kind: ClassVar[str] = "comment"

    comment_id: int

    @property
    def what(self) -> str:
        return f"comment {self.comment_id} of #{self.index}"

    @property
    def url(self) -> str:
        return f"{super().url}#issuecomment-{self.comment_id}"

    @property
    def path(self) -> tuple[str | int, ...]:
        return ("issues", "comments", self.comment_id)

    def locked(self) -> AbstractAsyncContextManager[object]:
        return self.repo.lock("comment", self.comment_id)

    async def read(self, names: list[str]) -> Values | None:
        comment = await self.repo.find(RawComment, *self.path)
        if comment is None:
            return None
        return {"body": comment.body, "attachments": [asset.name for asset in comment.assets]}

    async def edit(self, old: str, new: str) -> RawComment:
        write = self.repo.write("PATCH", *self.path, body=new)
        read = partial(fetch_comment, self.repo, self.comment_id)
        what = f"Comment {self.comment_id} was updated"
        with self.changing({"body": old}, {"body": new}):
            return await write.save({"body": new}, read, what, "get_issue_comment", answer=RawComment)

    async def restore(self, wanted: Values, now: Values) -> None:
        stored = await self.edit(now["body"], wanted["body"])
        self.repo.seen.advance(f"Comment {self.comment_id}", now["body"], stored.body)

    async def why_kept(self, made_with: Values, now: Values) -> str | None:
        if now["attachments"]:
            return "it was given attachments since"
        if await self.repo.get(list[Empty], *self.path, "reactions"):
            return "it was given reactions since"
        return await super().why_kept(made_with, now)

    async def remove(self, now: Values) -> None:
        await self.repo.delete(*self.path, what=self.what, check_with="list_issue_comments", old=now)


@operation(Effect.WRITE, listed=True, words="add post reply pr")
async def create_issue_comment(repo: Repo, index: Id, body: str) -> StoredComment:
    """Comment on an issue or pull request."""
    _require_text(body)
    return await add_comment(repo, index, body, await fetch_comments(repo, index))


async def add_comment(repo: Repo, index: int, body: str, before: list[RawComment]) -> StoredComment:
    """`before` is the thread as it was, by which the new comment is recognised if the answer is lost."""
    path = ("issues", index, "comments")

    async def own() -> list[RawComment]:
        comments = await repo.get(list[RawComment], *path)
        return [comment for comment in comments if await repo.forge.may_be_me(comment.user)]

    write = repo.write("POST", *path, body=body)
    write = write.making(lambda new: CommentRecord(repo, index, new.id).made({"body": new.body}))
    stored = await write.add(
        {"body": body}, own, lambda new: f"comment {new.id}", "list_issue_comments", answer=RawComment, before=before
    )
    repo.seen.note(f"Own comment {stored.id}", None)  # for a token that cannot look up its user
    repo.seen.note(f"Comment {stored.id}", stored.body)
    return StoredComment.of(stored)


@operation(Effect.WRITE, overwrites=True, full_access_if=(Risk.SPEAKS_FOR_OTHERS,), words="pr")
async def update_issue_comment(
    repo: Repo, comment_id: Id, body: str | None = None, edits: list[Edit] | None = None, index: Id | None = None
) -> StoredComment:
    """Edit a comment of an issue or pull request: body replaces its text, or edits change passages.
    Another person's needs --access full."""
    async with repo.lock("comment", comment_id):
        return await _update(repo, await fetch_comment(repo, comment_id, index), body, edits)


async def _update(repo: Repo, old: RawComment, body: str | None, edits: list[Edit] | None) -> StoredComment:
    comment_id = old.id
    name = f"Comment {comment_id}"
    body = given_or_edited(body, edits, old.body, "body") or ""
    _require_text(body)
    if not repo.seen.has(f"Own comment {comment_id}") and author_of(old) != await repo.forge.me_if_known():
        what = f"Changing a comment that stands in the name of {author_of(old)}"
        repo.call.require_full_access(Risk.SPEAKS_FOR_OTHERS, what)
    if not edits:
        repo.seen.require_unchanged(name, old.body, "get_issue_comment")

    _, index = parent_of(old)
    stored = await CommentRecord(repo, index, comment_id).edit(old.body, body)
    edited_from = old.body if edits else None
    repo.seen.advance(name, edited_from, stored.body)
    return StoredComment.of(stored)


@operation(
    Effect.DESTRUCTIVE, overwrites=True, one_way="A deleted comment cannot be put back in its place", words="remove pr"
)
async def delete_issue_comment(repo: Repo, comment_id: Id, index: Id | None = None) -> Deleted:
    """Delete a comment of an issue or pull request, with its attachments."""
    old = await fetch_comment(repo, comment_id, index)
    _, parent = parent_of(old)
    what = f"comment {comment_id} of #{parent}"
    return await repo.delete("issues", "comments", comment_id, what=what, check_with="list_issue_comments", old=old)


def _require_text(body: str) -> None:
    if not body.strip():
        raise InvalidInput("The body is blank", "Pass some text")
