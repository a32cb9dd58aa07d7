"""Finds the line that an inline comment is on now.

The forge stores the line's number at the time of the comment or, on newer Forgejo, in the commit that wrote the line.
"""

import re
from dataclasses import dataclass

from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.diffs import Side, last_line_of
from forgehand.forgejo.records import RawPull
from forgehand.forgejo.tools.pulls.records import RawReviewComment
from forgehand.forgejo.tools.pulls.reviews.file_versions import FileVersions


@dataclass(frozen=True)
class Place:
    line: int | None
    side: Side
    outdated: bool = False  # the line has since changed, and `line` is the number it had then


def stored_place(comment: RawReviewComment) -> Place:
    if comment.position:
        return Place(comment.position, "new")
    if comment.original_position:
        return Place(comment.original_position, "old")
    return Place(None, "new")


class CommentLines:
    """New lines are those of the pull request's head, and old ones those of its merge base."""

    def __init__(self, repo: Repo, pull: RawPull) -> None:
        self._repo = repo
        self._versions = FileVersions(repo)
        self._head = pull.head.sha
        self._ends = {"new": self._head, "old": pull.merge_base or pull.base.sha}

    async def place_of(self, comment: RawReviewComment, reviewed: str | None) -> Place:
        """`reviewed` is the head at the time of the comment's review."""
        stored = stored_place(comment)
        if stored.line is None or not comment.path:
            return stored
        side = stored.side
        end = self._ends[side]
        # The diff excerpt ends at the commented line, with the number it had then.
        written, text = last_line_of(comment.diff_hunk, side)
        if written == stored.line and reviewed == self._head:
            return stored
        if written != stored.line and not (await self._repo.product()).stores_blame_lines:
            written = stored.line
            text = None
        written_at = reviewed if side == "new" else end
        candidates = [(written_at, written)]
        if text is not None or not written:
            candidates.append((comment.commit_id, stored.line))  # as blamed
        for commit, line in candidates:
            if commit and line and await self._holds(comment.path, commit, line, text):
                now = await self._follow(comment.path, commit, line, end)
                return Place(now or written or line, side, outdated=now is None)
        # Under a renamed file's new name, the merge base has no lines to compare.
        return Place(written or stored.line, side, outdated=reviewed != self._head)

    async def _holds(self, path: str, commit: str, line: int, text: str | None) -> bool:
        lines = await self._versions.lines(path, commit) or []
        if line > len(lines):
            return False
        return text is None or _gist(lines[line - 1]) == _gist(text.encode(errors="replace"))

    async def _follow(self, path: str, commit: str, line: int, end: str) -> int | None:
        changes = await self._versions.changes(path, commit, end)
        if changes is None or any(line - 1 in change.old for change in changes):
            return None
        return line + sum(len(change.new) - len(change.old) for change in changes if change.old.stop < line)


def _gist(line: bytes) -> bytes:
    """Reduces a line for comparison, since the excerpt keeps neither line ends nor a legacy encoding's letters."""
    return re.sub(rb"[^!-~]", b"", line)
