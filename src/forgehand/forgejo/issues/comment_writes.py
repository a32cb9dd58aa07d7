"""Writing to the thread of an issue or a pull request."""

from dataclasses import dataclass
from functools import partial

from forgehand.core.errors import InvalidInput
from forgehand.core.operations import Effect, Id, operation
from forgehand.core.writes import Deleted
from forgehand.forgejo.client import Json, Repo
from forgehand.forgejo.issues.comments import fetch_comment, parent_of
from forgehand.forgejo.issues.numbering import below
from forgehand.forgejo.people.logins import author_of
from forgehand.forgejo.records import RawComment


@dataclass(frozen=True)
class StoredComment:
    id: int
    parent_index: int
    url: str | None


@operation(Effect.WRITE, listed=True)
async def create_issue_comment(repo: Repo, index: Id, body: str) -> StoredComment:
    """Comment on an issue or pull request."""
    _require_text(body)
    path = ("issues", index, "comments")
    before = await below(repo, "issue", index, repo.get(*path)) or []

    async def own() -> list[Json]:
        return [post for post in await repo.get(*path) or [] if await repo.forge.may_be_me(post["user"])]

    write = repo.write("POST", *path, body=body)
    stored = await write.add(
        {"body": body}, own, lambda new: f"comment {new['id']}", "list_issue_comments", before=before
    )
    repo.seen.note(f"Own comment {stored['id']}", None)  # for a token that may not ask whose it is
    return await _noted(repo, stored)


@operation(Effect.WRITE, overwrites=True)
async def update_issue_comment(repo: Repo, comment_id: Id, body: str, index: Id | None = None) -> StoredComment:
    """Edit a comment of an issue or pull request: body replaces its text. Another person's needs --access full."""
    _require_text(body)
    old = await fetch_comment(repo, comment_id, index)
    if not repo.seen.has(f"Own comment {comment_id}") and author_of(old) != await repo.forge.me_if_known():
        repo.call.require_full_access(f"Changing a comment that stands in the name of {author_of(old)}")
    repo.seen.require_unchanged(f"Comment {comment_id}", old.get("body"), "get_issue_comment")

    write = repo.write("PATCH", "issues", "comments", comment_id, body=body)
    read, what = partial(fetch_comment, repo, comment_id), f"Comment {comment_id} was updated"
    return await _noted(repo, await write.save({"body": body}, read, what, "get_issue_comment"))


@operation(Effect.DESTRUCTIVE, overwrites=True)
async def delete_issue_comment(repo: Repo, comment_id: Id, index: Id | None = None) -> Deleted:
    """Delete a comment of an issue or pull request, with its attachments."""
    _, parent = parent_of(await fetch_comment(repo, comment_id, index))
    what = f"comment {comment_id} of #{parent}"
    return await repo.delete("issues", "comments", comment_id, what=what, check_with="list_issue_comments")


def _require_text(body: str) -> None:
    if not body.strip():
        raise InvalidInput("The body is blank", "Pass some text")


async def _noted(repo: Repo, stored: RawComment) -> StoredComment:
    repo.seen.note(f"Comment {stored['id']}", stored["body"])
    return StoredComment(stored["id"], parent_of(stored)[1], stored.get("html_url"))
