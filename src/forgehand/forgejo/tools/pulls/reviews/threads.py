"""Acting on an inline comment: applying what it suggests, and marking its thread as resolved."""

import asyncio
import re
from dataclasses import dataclass
from typing import ClassVar

from forgehand.core.encoding import is_utf8
from forgehand.core.errors import Conflict, InvalidInput, NotFound
from forgehand.core.operations import Effect, Id, operation
from forgehand.core.writes import Write
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.files.blobs import file_bytes
from forgehand.forgejo.domain.files.changes import Change
from forgehand.forgejo.domain.files.trees import Tree
from forgehand.forgejo.domain.files.writing import FileWritten, write_file
from forgehand.forgejo.domain.git.destinations import Destination
from forgehand.forgejo.domain.issues.numbering import fetch_pull
from forgehand.forgejo.domain.issues.switches import Switch
from forgehand.forgejo.products import RESOLVING
from forgehand.forgejo.tools.pulls.branches import head_repo, require_open
from forgehand.forgejo.tools.pulls.reviews.reading import (
    StoredComment,
    all_reviews,
    comment_among,
    located,
    stored_comments,
)

_SUGGESTION = re.compile(r"(?ms)^ {0,3}(`{3,}|~{3,}) *suggestion(\S*) *\n(.*?)^ {0,3}\1[`~]* *$")


@dataclass(frozen=True)
class Thread:
    comment_id: int
    resolved: bool


@dataclass(frozen=True)
class ThreadResolution(Switch):
    kind: ClassVar[str] = "thread resolution"
    field: ClassVar[str] = "resolved"
    check_with: ClassVar[str] = "list_pull_review_comments"

    comment_id: int

    @property
    def what(self) -> str:
        return f"thread {self.comment_id} of pull request #{self.index}"

    async def is_on(self) -> bool:
        _, comment = await _inline_comment(self.repo, self.index, self.comment_id)
        return comment.resolver is not None

    async def request(self, *, on: bool) -> Write:
        return self.repo.write("POST", "pulls", "comments", self.comment_id, "resolve" if on else "unresolve")


@operation(Effect.WRITE, overwrites=True, words="pr change", includes=("update_file", "edit_file"))
async def apply_suggestion(repo: Repo, index: Id, comment_id: Id, message: str | None = None) -> FileWritten:
    """Apply (accept) the suggestion block of a reviewer's inline comment, as a commit on the pull request's branch."""
    pull, found = await asyncio.gather(fetch_pull(repo, index), _inline_comment(repo, index, comment_id))
    require_open(pull, "apply a suggestion")
    home = head_repo(repo, pull)
    head = pull.head.sha
    (comment,) = await located(repo, pull, [found])
    blocks = _SUGGESTION.findall(comment.body.content.replace("\r\n", "\n"))
    if len(blocks) != 1 or blocks[0][1]:
        cause = f"Comment {comment_id} has {len(blocks)} suggestion blocks, and only a single plain one can be applied"
        raise InvalidInput(cause, "Make the change with edit_file")
    entry = await Tree(home, head).entry(comment.path)
    if comment.outdated or comment.side or not comment.line or not entry:
        raise Conflict(f"The code of comment {comment_id} is no longer in the head", "Make the change with edit_file")
    data = await file_bytes(home, head, comment.path, entry.sha)
    if not is_utf8(data):
        raise InvalidInput(f"{comment.path} is not UTF-8", "Make the change with edit_file")
    _, _, suggested = blocks[0]
    content = _with_lines_replaced(data.decode(), comment.line, comment.end_line or comment.line, suggested)
    message = message or f"Apply the suggestion of {comment.author} to {comment.path}"
    change = Change("update", comment.path, content, sha=entry.sha)
    return await write_file(home, change, Destination(message, pull.head.ref))


@operation(Effect.WRITE, overwrites=True, words="pr unresolve discussion")
async def resolve_review_thread(repo: Repo, index: Id, comment_id: Id, undo: bool = False) -> Thread:
    """Mark the conversation that starts with an inline comment as resolved, or with undo as open. Not on Forgejo."""
    (await repo.product()).require(RESOLVING)
    resolution = ThreadResolution(repo, index, comment_id)
    await resolution.turn(on=not undo, was_on=await resolution.is_on())
    return Thread(comment_id, resolved=not undo)


async def _inline_comment(repo: Repo, index: int, comment_id: int) -> StoredComment:
    stored = await stored_comments(repo, index, await all_reviews(repo, index))
    if found := comment_among(stored, comment_id):
        return found
    raise NotFound(f"Pull request #{index} has no inline comment {comment_id}", "list_pull_reviews shows the ids")


def _with_lines_replaced(text: str, first: int, last: int, new: str) -> str:
    """Keeps the line ends, a byte order mark, and the lack of a final line end."""
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    old = "".join(lines[first - 1 : last])
    if "\r\n" in old:
        new = new.replace("\n", "\r\n")
    if not old.endswith("\n"):
        new = re.sub(r"\r?\n\Z", "", new)
    if old.startswith("\ufeff"):
        new = "\ufeff" + new
    lines[first - 1 : last] = [new]
    return "".join(lines)
