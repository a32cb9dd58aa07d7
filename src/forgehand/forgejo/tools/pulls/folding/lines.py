"""The line that stands for a folded file."""

from dataclasses import dataclass

from forgehand.core.operations import Page, json_only
from forgehand.core.replies import Continuation
from forgehand.forgejo.tools.pulls.folding.arranging import Arranged
from forgehand.forgejo.tools.pulls.folding.kinds import LOCK_FILE
from forgehand.forgejo.tools.pulls.folding.locks import summary

MOST_LINES = 1_000


@dataclass(frozen=True)
class FoldedFile:
    path: str
    status: str
    additions: int
    deletions: int
    reason: str
    from_path: str | None
    changes: str | None  # of a lock file
    open_with: str = json_only()  # a model gets the call once, in the list's note


def folded_lines(arranged: Arranged, again: Continuation, start: int = 0) -> Page[FoldedFile] | None:
    """From the line `start` on. `again` continues them with offsets that count on from the end of the shown diff."""
    if not arranged.folded:
        return None

    def opening(path: str) -> str:
        return str(again.with_arguments(filepath=path, offset=None, digest=None))

    locks_first = sorted(arranged.folded, key=lambda file: arranged.reasons[file.path] != LOCK_FILE)
    lines = []
    for file in locks_first[start : start + MOST_LINES]:
        reason = arranged.reasons[file.path]
        line = FoldedFile(
            path=file.path,
            status=file.status,
            additions=file.count("+"),
            deletions=file.count("-"),
            reason=reason,
            from_path=file.old_path if file.old_path != file.path else None,
            changes=summary(file) if reason == LOCK_FILE else None,
            open_with=opening(file.path),
        )
        lines.append(line)
    first_offset = len(arranged.text) + start
    total = len(arranged.folded)
    return Page(
        lines,
        total,
        lambda shown: again.with_arguments(offset=first_offset + shown),
        offset=start,
        more=start + len(lines) < total,
        note=f"Their diffs are not shown. {opening('PATH')} opens a file, a folder or a glob",
    )
