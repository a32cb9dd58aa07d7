"""The files that commits changed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from forgehand.core.shares import in_thread
from forgehand.gitstore.program import Git, as_lines
from forgehand.gitstore.quoting import as_path

_STATUSES = {"A": "added", "C": "copied", "D": "removed", "R": "renamed"}


@dataclass(frozen=True)
class FileChange:
    path: str
    status: str
    from_path: str | None = None


async def files_changed(git: Git, commits: Sequence[str]) -> dict[str, list[FileChange]]:
    """Each commit's files. A merge is compared with its first parent."""
    listing = await _log(git, commits, "--format=%H", "--name-status", "--diff-merges=first-parent")
    return await in_thread(parse_changes, listing)


async def count_files(git: Git, commits: Sequence[str], *paths: str) -> Counter[str]:
    """How many of the commits changed each file. Merges do not count, since they repeat their branches' changes."""
    listing = await _log(git, commits, "--format=", "--name-only", "--no-merges", "--", *paths)
    return await in_thread(_count_names, listing)


def parse_changes(listing: bytes) -> dict[str, list[FileChange]]:
    """Reads a log with `-z --name-status --format=%H`."""
    changes: dict[str, list[FileChange]] = {}
    files: list[FileChange] = []
    fields = iter(listing.split(b"\0")[:-1])
    for field in fields:
        word = field.strip().decode()
        if not word[0].isupper():  # a status is a capital letter, and no sha has one
            files = changes[word] = []
            continue
        from_path = None
        if word[0] in "RC":
            from_path = as_path(next(fields))
        files.append(FileChange(as_path(next(fields)), _STATUSES.get(word[0], "modified"), from_path))
    return changes


def _count_names(listing: bytes) -> Counter[str]:
    return Counter(as_path(name) for name in listing.split(b"\0") if name)


async def _log(git: Git, commits: Sequence[str], *options: str) -> bytes:
    if not commits:
        return b""
    arguments = ("--no-walk=unsorted", "--stdin", "-z", "--find-renames", *options)
    return await git.output("log", *arguments, stdin=as_lines(commits))
