"""Writing to the thread of an issue or a pull request."""

from dataclasses import dataclass

from forgehand.core.arguments import Id
from forgehand.core.errors import InvalidInput
from forgehand.core.operation import Effect, operation
from forgehand.core.writes import Deleted, confirm, differences, or_look, or_unknown
from forgehand.forgejo.client import Json, Repo
from forgehand.forgejo.comments import fetch_comment, parent_of
from forgehand.forgejo.numbering import below
from forgehand.forgejo.outcomes import added, described, remove
from forgehand.forgejo.people import author_of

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

    async def look() -> str | None:
        posts = [post for post in await repo.get(*path) or [] if await repo.forge.may_be_me(post["user"])]
        return described("comment", added(before, posts, body=body))

    stored = await or_unknown(repo.write("POST", *path, body=body), look, "list_issue_comments")
    (await repo.read_texts()).note(f"Own comment {stored['id']}", None)  # for a token that may not ask whose it is
    return await _confirmed(repo, "created", body, stored)


@operation(Effect.WRITE, overwrites=True)
async def update_issue_comment(repo: Repo, comment_id: Id, body: str, index: Id | None = None) -> StoredComment:
    """Edit a comment of an issue or pull request: body replaces its text. Another person's needs --access full."""
    _require_text(body)
    old, read = await fetch_comment(repo, comment_id, index), await repo.read_texts()
    if not read.has(f"Own comment {comment_id}") and author_of(old) != await repo.forge.me_if_known():
        repo.call.require_full_access(f"Changing a comment that stands in the name of {author_of(old)}")
    read.require_unchanged(f"Comment {comment_id}", old.get("body"), "get_issue_comment")

    async def look() -> Json | None:
        now = await fetch_comment(repo, comment_id)
        return None if differences({"body": body}, now) else now

    write = repo.write("PATCH", "issues", "comments", comment_id, body=body)
    return await _confirmed(repo, "updated", body, await or_look(write, look, "get_issue_comment"))


@operation(Effect.DESTRUCTIVE, overwrites=True)
async def delete_issue_comment(repo: Repo, comment_id: Id, index: Id | None = None) -> Deleted:
    """Delete a comment of an issue or pull request, with its attachments."""
    _, parent = parent_of(await fetch_comment(repo, comment_id, index))
    what = f"comment {comment_id} of #{parent}"
    return await remove(repo, "issues", "comments", comment_id, what=what, check_with="list_issue_comments")


def _require_text(body: str) -> None:
    if not body.strip():
        raise InvalidInput("The body is blank", "Pass some text")


async def _confirmed(repo: Repo, verb: str, body: str, stored: Json) -> StoredComment:
    confirm(f"Comment {stored['id']} was {verb}", {"body": body}, stored)
    (await repo.read_texts()).note(f"Comment {stored['id']}", stored["body"])
    return StoredComment(stored["id"], parent_of(stored)[1], stored.get("html_url"))
