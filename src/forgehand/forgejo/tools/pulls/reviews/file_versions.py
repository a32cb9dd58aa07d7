"""A file's lines at several commits, and which of them differ between two."""

import asyncio
import difflib
from dataclasses import dataclass, field

from forgehand.core.errors import NotFound, Unsupported
from forgehand.core.shares import in_thread
from forgehand.forgejo.client import Repo

Lines = list[bytes]


@dataclass(frozen=True)
class Change:
    """A range of old lines and the new lines that replaced it, counted from 0."""

    old: range
    new: range


@dataclass(frozen=True)
class FileVersions:
    """Fetches each version once."""

    repo: Repo
    _fetched: dict[tuple[str, str], asyncio.Future[Lines | None]] = field(default_factory=dict)
    _compared: dict[tuple[str, str, str], asyncio.Future[list[Change] | None]] = field(default_factory=dict)

    async def lines(self, path: str, commit: str) -> Lines | None:
        """None if the commit lacks the file, or if it is too large to read."""
        if (path, commit) not in self._fetched:
            self._fetched[path, commit] = asyncio.ensure_future(self._fetch(path, commit))
        return await self._fetched[path, commit]

    async def changes(self, path: str, earlier: str, later: str) -> list[Change] | None:
        if (path, earlier, later) not in self._compared:
            self._compared[path, earlier, later] = asyncio.ensure_future(self._compare(path, earlier, later))
        return await self._compared[path, earlier, later]

    async def _fetch(self, path: str, commit: str) -> Lines | None:
        try:
            return (await self.repo.download("raw", *path.split("/"), ref=commit)).split(b"\n")
        except (NotFound, Unsupported):
            return None

    async def _compare(self, path: str, earlier: str, later: str) -> list[Change] | None:
        old, new = await asyncio.gather(self.lines(path, earlier), self.lines(path, later))
        if old is None or new is None:
            return None
        return await in_thread(_changes, old, new)


def _same_start(old: Lines, new: Lines) -> int:
    for at, (old_line, new_line) in enumerate(zip(old, new, strict=False)):
        if old_line != new_line:
            return at
    return min(len(old), len(new))


def _changes(old: Lines, new: Lines) -> list[Change]:
    # difflib is slow on long files, and most of a file is usually unchanged at both ends.
    start = _same_start(old, new)
    end = _same_start(old[start:][::-1], new[start:][::-1])
    steps = difflib.SequenceMatcher(None, old[start : len(old) - end], new[start : len(new) - end]).get_opcodes()
    return [
        Change(range(start + old_from, start + old_to), range(start + new_from, start + new_to))
        for kind, old_from, old_to, new_from, new_to in steps
        if kind != "equal"
    ]
