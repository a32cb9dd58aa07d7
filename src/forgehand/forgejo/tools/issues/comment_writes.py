"""Writing to the thread of an issue or a pull request."""

from dataclasses import dataclass
from functools import partial
from typing import Self

from forgehand.core.edits import Edit, given_or_edited
from forgehand.core.errors import InvalidInput
from forgehand.core.operations import Effect, Id, Risk, operation
from forgehand.core.writes import Deleted
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.issues.comments import fetch_comments, parent_of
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

    write = repo.write("PATCH", "issues", "comments", comment_id, body=body)
    read = partial(fetch_comment, repo, comment_id)
    stored = await write.save({"body": body}, read, f"{name} was updated", "get_issue_comment", answer=RawComment)
    edited_from = old.body if edits else None
    repo.seen.advance(name, edited_from, stored.body)
    return StoredComment.of(stored)


@operation(Effect.DESTRUCTIVE, overwrites=True, words="remove pr")
async def delete_issue_comment(repo: Repo, comment_id: Id, index: Id | None = None) -> Deleted:
    """Delete a comment of an issue or pull request, with its attachments."""
    _, parent = parent_of(await fetch_comment(repo, comment_id, index))
    what = f"comment {comment_id} of #{parent}"
    return await repo.delete("issues", "comments", comment_id, what=what, check_with="list_issue_comments")


def _require_text(body: str) -> None:
    if not body.strip():
        raise InvalidInput("The body is blank", "Pass some text")
