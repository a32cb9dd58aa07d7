"""Where an inline comment goes: on a line that the diff shows, or into a thread."""

from dataclasses import dataclass, field
from typing import Annotated

from forgehand.core.errors import Failure, InvalidInput, NotFound
from forgehand.core.operations import Id
from forgehand.core.untyped import Json
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.diffs import FileDiff, Side, decode_diff, parse_diff, sections_of
from forgehand.forgejo.products import RANGES, REPLIES
from forgehand.forgejo.records import RawPull
from forgehand.forgejo.tools.pulls.diffs import fetch_diff
from forgehand.forgejo.tools.pulls.reviews.lines import stored_place
from forgehand.forgejo.tools.pulls.reviews.reading import InlineComment, Review, located, stored_comments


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
    sent_line: int | None = field(default=None, kw_only=True)  # where the forge knows the thread by another

    @property
    def request(self) -> Json:
        extent = {"extra_lines_count": self.end_line - self.line} if self.end_line and self.line else {}
        return {
            "path": self.path,
            f"{self.side}_position": self.sent_line or self.line or 0,
            "body": self.body,
        } | extent

    def as_stored(self, comment: InlineComment) -> "Placed":
        """That comment in these terms. Newer Forgejo moves one on an unchanged old line to the new side."""
        is_twin = self.twin is not None and (comment.line, comment.side) == (self.twin, None)
        line, side = (self.line, self.side) if is_twin else (comment.line, comment.side or "new")
        return Placed(comment.path, line, side, comment.body.content, end_line=comment.end_line)

    def __str__(self) -> str:
        end = f"-{self.end_line}" if self.end_line else ""
        return f"{self.path}:{self.line}{end} ({self.side}) " + self.body.replace("\r\n", "\n").strip()


async def place(repo: Repo, pull: RawPull, comments: list[NewComment], reviews: list[Review]) -> list[Placed]:
    """The forge takes any path and line, and then shows the comment beside no code."""
    index, answers = pull["number"], [comment.reply_to for comment in comments]
    files = parse_diff(decode_diff(await fetch_diff(repo, index))[0]) if None in answers else []
    earlier = await stored_comments(repo, index, reviews) if any(answers) else []
    placed = []
    for number, comment in enumerate(comments, 1):
        try:
            if not comment.body.strip():
                raise InvalidInput("Its body is blank", "Write something")
            if comment.end_line not in (None, comment.line):
                (await repo.product()).require(RANGES, "comment on one line, and name the range in the body")
            is_reply = comment.reply_to is not None
            placed.append(await _in_thread(repo, pull, comment, earlier) if is_reply else _in_diff(comment, files))
        except Failure as failure:
            failure.cause = f"Nothing was stored, because of comment {number}: {failure.cause}"
            raise
    return placed


async def _in_thread(repo: Repo, pull: RawPull, reply: NewComment, earlier: list[tuple[Review, Json]]) -> Placed:
    """On Forgejo a thread is the comments of one review on one line. On Gitea it is all those on the line."""
    found = [(review, stored) for review, stored in earlier if stored["id"] == reply.reply_to]
    if not found:
        raise NotFound(f"There is no inline comment {reply.reply_to}", "list_pull_reviews shows the ids")
    (first,) = await located(repo, pull, found)
    place = path, line, side = first.path, first.line, first.side or "new"
    if (reply.path or path, reply.line or line, reply.side or side) != place:
        cause = f"Comment {first.id} is on {side} line {line} of {path}"
        raise InvalidInput(cause, "Pass reply_to without path, line and side")
    if not (await repo.product()).has(REPLIES):
        return Placed(*place, reply.body)
    # The forge finds a thread on the new side by its stored number, and works one on the old side out again.
    sent_line = stored_place(found[0][1]).line if side == "new" else None
    return Placed(*place, reply.body, thread=first.review_id, sent_line=sent_line)


def _in_diff(comment: NewComment, files: list[FileDiff]) -> Placed:
    if not comment.path or not comment.line:
        raise InvalidInput("It has no place", "Pass path and line, or reply_to")
    sections, side = sections_of(files, comment.path), comment.side or "new"

    def shown(side: Side) -> str:
        return ", ".join(f"{span[0]}-{span[-1]}" for file in sections for span in file.spans(side)) or "none"

    end = comment.end_line if comment.end_line != comment.line else None
    if end and end < comment.line:
        raise InvalidInput("Its end_line is before its line", "Swap them")
    if not any(comment.line in span and (end or comment.line) in span for f in sections for span in f.spans(side)):
        cause = f"The diff does not show {side} line {comment.line}{f' to {end}' if end else ''} of {sections[0].path}"
        raise InvalidInput(cause, f"New lines shown: {shown('new')}. With side old: {shown('old')}")
    twin = sections[0].new_number_of(comment.line) if side == "old" else None
    return Placed(sections[0].path, comment.line, side, comment.body, end_line=end, twin=None if end else twin)
