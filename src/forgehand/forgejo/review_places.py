"""Where an inline comment goes: on a line that the diff shows, or into a thread."""

from dataclasses import dataclass
from typing import Annotated, Self

from forgehand.core.arguments import Id
from forgehand.core.errors import Failure, InvalidInput, NotFound
from forgehand.forgejo.client import Json, Repo
from forgehand.forgejo.diffs import FileDiff, Side, parse_diff, sections_of
from forgehand.forgejo.pull_diffs import fetch_diff
from forgehand.forgejo.reviews import InlineComment, Review, inline_comments


@dataclass(frozen=True)
class NewComment:
    body: str
    path: str | None = None
    line: Annotated[Id | None, "In the file"] = None
    side: Side | None = None
    reply_to: Annotated[Id | None, "An inline comment's id, in place of path and line"] = None


@dataclass(frozen=True)
class Placed:
    path: str
    line: int | None
    side: str
    body: str

    @classmethod
    def of(cls, comment: InlineComment, body: str) -> Self:
        return cls(comment.path, comment.line, comment.side or "new", body)

    @property
    def request(self) -> Json:
        return {"path": self.path, f"{self.side}_position": self.line or 0, "body": self.body}

    def __str__(self) -> str:
        return f"{self.path}:{self.line} ({self.side}) " + self.body.replace("\r\n", "\n").strip()


async def place(repo: Repo, index: int, comments: list[NewComment], reviews: list[Review]) -> list[Placed]:
    """The forge takes any path and line, and then shows the comment beside no code."""
    answers = [comment.reply_to for comment in comments]
    files = parse_diff((await fetch_diff(repo, index)).decode(errors="replace")) if None in answers else []
    threads = await inline_comments(repo, index, reviews) if any(answers) else []
    placed = []
    for number, comment in enumerate(comments, 1):
        try:
            if not comment.body.strip():
                raise InvalidInput("Its body is blank", "Write something")
            placed.append(_in_thread(comment, threads) if comment.reply_to else _in_diff(comment, files))
        except Failure as failure:
            failure.cause = f"Nothing was stored, because of comment {number}: {failure.cause}"
            raise
    return placed


def _in_thread(comment: NewComment, threads: list[InlineComment]) -> Placed:
    """A thread is all the comments on one line."""
    earlier = next((other for other in threads if other.id == comment.reply_to), None)
    if earlier is None:
        raise NotFound(f"There is no inline comment {comment.reply_to}", "list_pull_reviews shows the ids")
    placed = Placed.of(earlier, comment.body)
    place = (placed.path, placed.line, placed.side)
    if (comment.path or placed.path, comment.line or placed.line, comment.side or placed.side) != place:
        cause = f"Comment {earlier.id} is on {placed.side} line {placed.line} of {placed.path}"
        raise InvalidInput(cause, "Pass reply_to without path, line and side")
    return placed


def _in_diff(comment: NewComment, files: list[FileDiff]) -> Placed:
    if not comment.path or not comment.line:
        raise InvalidInput("It has no place", "Pass path and line, or reply_to")
    sections, side = sections_of(files, comment.path), comment.side or "new"

    def shown(side: Side) -> str:
        return ", ".join(f"{span[0]}-{span[-1]}" for file in sections for span in file.spans(side)) or "none"

    if not any(comment.line in span for file in sections for span in file.spans(side)):
        cause = f"The diff does not show {side} line {comment.line} of {sections[0].path}"
        raise InvalidInput(cause, f"New lines shown: {shown('new')}. With side old: {shown('old')}")
    return Placed(sections[0].path, comment.line, side, comment.body)
