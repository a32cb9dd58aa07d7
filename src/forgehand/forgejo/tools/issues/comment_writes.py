"""Writing to the thread of an issue or a pull request."""

from dataclasses import dataclass
from functools import partial
from typing import Self

from forgehand.core.edits import Edit, given_or_edited
from forgehand.core.errors import InvalidInput
from forgehand.core.operations import Effect, Id, operation
from forgehand.core.writes import Deleted
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.issues.comments import parent_of
from forgehand.forgejo.domain.issues.numbering import below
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
        return cls(comment["id"], parent_of(comment)[1], comment.get("html_url"))


@operation(Effect.WRITE, listed=True)
async def create_issue_comment(repo: Repo, index: Id, body: str) -> StoredComment:
    """Comment on an issue or pull request."""
    _require_text(body)
    return await add_comment(repo, index, body, await comments_before(repo, index))


async def comments_before(repo: Repo, index: int) -> list[RawComment]:
    """The thread as it is before a write, by which a new comment is told if the answer gets lost."""
    return await below(repo, "issue", index, repo.get("issues", index, "comments")) or []


async def add_comment(repo: Repo, index: int, body: str, before: list[RawComment]) -> StoredComment:
    path = ("issues", index, "comments")

    async def own() -> list[RawComment]:
        return [post for post in await repo.get(*path) or [] if await repo.forge.may_be_me(post["user"])]

    write = repo.write("POST", *path, body=body)
    stored = await write.add(
        {"body": body}, own, lambda new: f"comment {new['id']}", "list_issue_comments", before=before
    )
    repo.seen.note(f"Own comment {stored['id']}", None)  # for a token that may not ask whose it is
    repo.seen.note(f"Comment {stored['id']}", stored["body"])
    return StoredComment.of(stored)


@operation(Effect.WRITE, overwrites=True)
async def update_issue_comment(
    repo: Repo, comment_id: Id, body: str | None = None, edits: list[Edit] | None = None, index: Id | None = None
) -> StoredComment:
    """Edit a comment of an issue or pull request: body replaces its text, or edits change passages.
    Another person's needs --access full."""
    async with repo.lock("comment", comment_id):
        return await _update(repo, await fetch_comment(repo, comment_id, index), body, edits)


async def _update(repo: Repo, old: RawComment, body: str | None, edits: list[Edit] | None) -> StoredComment:
    comment_id, name = old["id"], f"Comment {old['id']}"
    body = given_or_edited(body, edits, old.get("body"), "body") or ""
    _require_text(body)
    if not repo.seen.has(f"Own comment {comment_id}") and author_of(old) != await repo.forge.me_if_known():
        repo.call.require_full_access(f"Changing a comment that stands in the name of {author_of(old)}")
    if not edits:
        repo.seen.require_unchanged(name, old.get("body"), "get_issue_comment")

    write = repo.write("PATCH", "issues", "comments", comment_id, body=body)
    read = partial(fetch_comment, repo, comment_id)
    stored = await write.save({"body": body}, read, f"{name} was updated", "get_issue_comment")
    repo.seen.advance(name, old.get("body") if edits else None, stored["body"])
    return StoredComment.of(stored)


@operation(Effect.DESTRUCTIVE, overwrites=True)
async def delete_issue_comment(repo: Repo, comment_id: Id, index: Id | None = None) -> Deleted:
    """Delete a comment of an issue or pull request, with its attachments."""
    _, parent = parent_of(await fetch_comment(repo, comment_id, index))
    what = f"comment {comment_id} of #{parent}"
    return await repo.delete("issues", "comments", comment_id, what=what, check_with="list_issue_comments")


def _require_text(body: str) -> None:
    if not body.strip():
        raise InvalidInput("The body is blank", "Pass some text")
