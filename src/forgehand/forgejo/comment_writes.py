"""Writing to the thread of an issue or a pull request."""

from dataclasses import dataclass

from forgehand.core.arguments import Id
from forgehand.core.errors import InvalidInput
from forgehand.core.operation import Effect, operation
from forgehand.core.writes import Deleted, confirm, differences, or_look
from forgehand.forgejo.client import Json, Repo
from forgehand.forgejo.comments import fetch_comment, parent_of
from forgehand.forgejo.numbering import below
from forgehand.forgejo.outcomes import added, remove

AREA = "issues"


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

    async def look() -> Json | None:
        posts = [post for post in await repo.get(*path) or [] if await repo.forge.may_be_me(post["user"])]
        return added(before, posts, body=body)

    return _confirmed("created", body, await or_look(repo.write("POST", *path, body=body), look, "list_issue_comments"))


@operation(Effect.WRITE, overwrites=True)
async def update_issue_comment(repo: Repo, comment_id: Id, body: str, index: Id | None = None) -> StoredComment:
    """Edit a comment of an issue or pull request: body replaces its text."""
    _require_text(body)
    await fetch_comment(repo, comment_id, index)

    async def look() -> Json | None:
        now = await fetch_comment(repo, comment_id)
        return None if differences({"body": body}, now) else now

    write = repo.write("PATCH", "issues", "comments", comment_id, body=body)
    return _confirmed("updated", body, await or_look(write, look, "get_issue_comment"))


@operation(Effect.DESTRUCTIVE, overwrites=True)
async def delete_issue_comment(repo: Repo, comment_id: Id, index: Id | None = None) -> Deleted:
    """Delete a comment of an issue or pull request, with its attachments."""
    _, parent = parent_of(await fetch_comment(repo, comment_id, index))
    what = f"comment {comment_id} of #{parent}"
    return await remove(repo, "issues", "comments", comment_id, what=what, check_with="list_issue_comments")


def _require_text(body: str) -> None:
    if not body.strip():
        raise InvalidInput("The body is blank", "Pass some text")


def _confirmed(verb: str, body: str, stored: Json) -> StoredComment:
    confirm(f"Comment {stored['id']} was {verb}", {"body": body}, stored)
    return StoredComment(stored["id"], parent_of(stored)[1], stored.get("html_url"))
