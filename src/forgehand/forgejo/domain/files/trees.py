"""A commit's files, folder by folder. The contents endpoint can take a minute on a large folder."""

import asyncio
import math
from dataclasses import dataclass, field
from typing import Self

from forgehand.core.errors import InvalidInput, NotFound, Unsupported
from forgehand.core.names import suggestion
from forgehand.core.operations import json_only
from forgehand.core.records import Record
from forgehand.forgejo.client import Repo

MOST_ENTRIES = 500_000
# The forge lists the whole tree again for each page, so reading all pages takes quadratic time.
ALWAYS_READ_WHOLE = 5_000
_TYPES = {"040000": "dir", "120000": "symlink", "160000": "submodule"}


class RawTreeEntry(Record, frozen=True):
    path: str = ""
    mode: str = ""
    size: int = 0
    sha: str = ""


class RawTree(Record, frozen=True):
    tree: list[RawTreeEntry] = []
    total_count: int = 0


@dataclass(frozen=True)
class Entry:
    path: str
    type: str  # file, dir, symlink or submodule
    size: int | None
    sha: str = json_only()
    executable: bool | None = json_only(None)

    @classmethod
    def of(cls, entry: RawTreeEntry, folder: str) -> Self:
        kind = _TYPES.get(entry.mode.zfill(6), "file")
        path = f"{folder}/{entry.path}" if folder else entry.path
        size = entry.size if kind == "file" else None
        return cls(path, kind, size, sha=entry.sha, executable=entry.mode == "100755" or None)


@dataclass(frozen=True)
class Tree:
    """One commit's files. Each folder is fetched once. With no commit, it is an empty repository's."""

    repo: Repo
    commit: str | None
    _folders: dict[str, asyncio.Task[dict[str, Entry]]] = field(default_factory=dict)

    async def entry(self, path: str) -> Entry | None:
        return (await self._folder(path.rpartition("/")[0])).get(path)

    async def missing(self, path: str) -> NotFound:
        siblings = await self._folder(path.rpartition("/")[0])
        hint = suggestion(path, siblings)
        return NotFound(f"{self.repo.full_name} has no {path} there", f"{hint}get_repo_tree lists the files")

    async def listing(self, path: str, *, recursive: bool = False) -> list[Entry]:
        return (await self.leading(path, recursive=recursive))[0]

    async def leading(self, path: str, *, recursive: bool, files: int | None = None) -> tuple[list[Entry], int]:
        """The entries and their total. In a large tree it may stop once it has more than `files` files."""
        if not path:
            if not self.commit:
                return [], 0
            return await self._fetch(self.commit, "", recursive, files)
        entry = await self.entry(path)
        if entry is None:
            raise await self.missing(path)
        if entry.type != "dir":
            raise InvalidInput(f"{path} is a {entry.type}, not a directory", "Read it with get_file_contents")
        return await self._fetch(entry.sha, path, recursive, files)

    async def _folder(self, path: str) -> dict[str, Entry]:
        async def load() -> dict[str, Entry]:
            if path:
                entry = await self.entry(path)
                if entry is None or entry.type != "dir":
                    return {}
            return {child.path: child for child in await self.listing(path)}

        if path not in self._folders:
            self._folders[path] = asyncio.create_task(load())
        return await self._folders[path]

    async def _fetch(self, sha: str, folder: str, recursive: bool, files: int | None) -> tuple[list[Entry], int]:
        async def page(number: int) -> RawTree:
            return await self.repo.get(RawTree, "git", "trees", sha, recursive=recursive, per_page=1000, page=number)

        # Forgejo calls the last page truncated too, so only the total tells where the list ends.
        first = await page(1)
        total = first.total_count
        if total > MOST_ENTRIES:
            raise Unsupported(f"The tree has {total:,} entries, over the limit of {MOST_ENTRIES:,}", "Pass a path")
        entries = [Entry.of(entry, folder) for entry in first.tree]
        page_size = len(first.tree) or 1
        unread = range(2, math.ceil(total / page_size) + 1)
        while unread:
            lacking = total
            if files and total > ALWAYS_READ_WHOLE:
                lacking = files + 1 - len(without_folders(entries))
            if lacking <= 0:
                return entries, total
            count = math.ceil(lacking / page_size)
            for found in await asyncio.gather(*map(page, unread[:count])):
                entries += [Entry.of(entry, folder) for entry in found.tree]
            unread = unread[count:]
        return entries, len(entries)


def without_folders(entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry.type != "dir"]
