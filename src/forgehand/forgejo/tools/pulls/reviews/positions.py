"""Where an inline comment goes: on a line that the diff shows, or into a thread."""

from dataclasses import dataclass, field
from itertools import chain
from typing import Annotated

from forgehand.core.errors import Failure, InvalidInput, NotFound
from forgehand.core.operations import Id
from forgehand.core.writes import Fields
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.diffs import FileDiff, Side, decode_diff, parse_diff, sections_of
from forgehand.forgejo.products import RANGES, REPLIES
from forgehand.forgejo.records import RawPull
from forgehand.forgejo.tools.pulls.diffs import fetch_diff
from forgehand.forgejo.tools.pulls.reviews.lines import stored_place
from forgehand.forgejo.tools.pulls.reviews.reading import (
    InlineComment,
    Review,
    StoredComment,
    comment_among,
    located,
    stored_comments,
)


@dataclass(frozen=True)
class NewComment:
    body: str
    path: str | None = None
    line: Annotated[Id | None, "In the file"] = None
    end_line: Id | None = None
    side: Side | None = None
    reply_to: Annotated[Id | None, "Comment id, in place of path and line"] = None


@dataclass(frozen=True)
class Placed:
    path: str
    line: int | None
    side: str
    body: str
    end_line: int | None = field(default=None, kw_only=True)
    twin: int | None = field(default=None, kw_only=True)  # the new number of an old line that both sides have
    thread: int | None = field(default=None, kw_only=True)  # the review that a reply goes into
    # Set if the forge knows the thread by another line number.
    sent_line: int | None = field(default=None, kw_only=True)

    @property
    def request(self) -> Fields:
        request = {"path": self.path, f"{self.side}_position": self.sent_line or self.line or 0, "body": self.body}
        if self.end_line and self.line:
            request["extra_lines_count"] = self.end_line - self.line
        return request

    def as_stored(self, comment: InlineComment) -> "Placed":
        """Converts a stored comment to this form.

        Newer Forgejo moves a comment on an unchanged old line to the new side.
        """
        body = comment.body.content
        if self.twin is not None and comment.line == self.twin and comment.side is None:
            return Placed(comment.path, self.line, self.side, body, end_line=comment.end_line)
        return Placed(comment.path, comment.line, comment.side or "new", body, end_line=comment.end_line)

    def __str__(self) -> str:
        end = f"-{self.end_line}" if self.end_line else ""
        return f"{self.path}:{self.line}{end} ({self.side}) " + self.body.replace("\r\n", "\n").strip()


async def place(repo: Repo, pull: RawPull, comments: list[NewComment], reviews: list[Review]) -> list[Placed]:
    """Validates the position: the forge accepts any path and line, and then shows the comment without code."""
    files = []
    if any(comment.reply_to is None for comment in comments):
        diff, _ = decode_diff(await fetch_diff(repo, pull.number))
        files = parse_diff(diff)
    earlier = []
    if any(comment.reply_to for comment in comments):
        earlier = await stored_comments(repo, pull.number, reviews)
    placed = []
    for number, comment in enumerate(comments, 1):
        try:
            if not comment.body.strip():
                raise InvalidInput("Its body is blank", "Write something")
            if comment.end_line not in (None, comment.line):
                (await repo.product()).require(RANGES, "comment on one line, and name the range in the body")
            if comment.reply_to is None:
                placed.append(_in_diff(comment, files))
            else:
                placed.append(await _in_thread(repo, pull, comment, earlier))
        except Failure as failure:
            failure.cause = f"Nothing was stored, because of comment {number}: {failure.cause}"
            raise
    return placed


async def _in_thread(repo: Repo, pull: RawPull, reply: NewComment, earlier: list[StoredComment]) -> Placed:
    """On Forgejo a thread is the comments of one review on one line. On Gitea it is all those on the line."""
    found = comment_among(earlier, reply.reply_to)
    if not found:
        raise NotFound(f"There is no inline comment {reply.reply_to}", "list_pull_reviews shows the ids")
    (first,) = await located(repo, pull, [found])
    side = first.side or "new"
    for given, actual in [(reply.path, first.path), (reply.line, first.line), (reply.side, side)]:
        if given and given != actual:
            cause = f"Comment {first.id} is on {side} line {first.line} of {first.path}"
            raise InvalidInput(cause, "Pass reply_to without path, line and side")
    if not (await repo.product()).has(REPLIES):
        return Placed(first.path, first.line, side, reply.body)
    # The forge finds a thread on the new side by its stored number, but recomputes the number on the old side.
    _, stored = found
    sent_line = stored_place(stored).line if side == "new" else None
    return Placed(first.path, first.line, side, reply.body, thread=first.review_id, sent_line=sent_line)


def _in_diff(comment: NewComment, files: list[FileDiff]) -> Placed:
    if not comment.path or not comment.line:
        raise InvalidInput("It has no place", "Pass path and line, or reply_to")
    sections = sections_of(files, comment.path)
    side = comment.side or "new"
    line = comment.line
    end = comment.end_line or line
    if end < line:
        raise InvalidInput("Its end_line is before its line", "Swap them")
    path = sections[0].path

    def spans(side: Side) -> list[range]:
        return list(chain.from_iterable(file.spans(side) for file in sections))

    def shown(side: Side) -> str:
        return ", ".join(f"{span[0]}-{span[-1]}" for span in spans(side)) or "none"

    if not any(line in span and end in span for span in spans(side)):
        lines = f"{line} to {end}" if end > line else str(line)
        cause = f"The diff does not show {side} line {lines} of {path}"
        raise InvalidInput(cause, f"New lines shown: {shown('new')}. With side old: {shown('old')}")
    if end > line:
        return Placed(path, line, side, comment.body, end_line=end)
    twin = sections[0].new_number_of(line) if side == "old" else None
    return Placed(path, line, side, comment.body, twin=twin)
