"""What a commit holds, folder by folder. The contents endpoint can take a minute over a large folder."""

import asyncio
import math
from dataclasses import dataclass, field
from typing import Annotated, Self

from forgehand.core.errors import InvalidInput, NotFound, Unsupported
from forgehand.core.globs import glob_matcher
from forgehand.core.names import suggestion
from forgehand.core.operation import Effect, operation
from forgehand.core.paging import Paging
from forgehand.core.replies import Page, json_only
from forgehand.forgejo.client import Json, Repo
from forgehand.forgejo.paths import FolderPath
from forgehand.forgejo.refs import resolve_ref

AREA = "files"

MOST_ENTRIES = 500_000
_TYPES = {"040000": "dir", "120000": "symlink", "160000": "submodule"}


@dataclass(frozen=True)
class Entry:
    path: str
    type: str  # file, dir, symlink or submodule
    size: int | None
    sha: str = json_only()

    @classmethod
    def of(cls, entry: Json, folder: str) -> Self:
        kind = _TYPES.get(entry["mode"].zfill(6), "file")
        path = f"{folder}/{entry['path']}" if folder else entry["path"]
        return cls(path, kind, entry.get("size", 0) if kind == "file" else None, sha=entry["sha"])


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
        if not path:
            return await self._fetch(self.commit, "", recursive) if self.commit else []
        entry = await self.entry(path)
        if entry is None:
            raise await self.missing(path)
        if entry.type != "dir":
            raise InvalidInput(f"{path} is a {entry.type}, not a directory", "Read it with get_file_contents")
        return await self._fetch(entry.sha, path, recursive)

    async def _folder(self, path: str) -> dict[str, Entry]:
        async def load() -> dict[str, Entry]:
            entry = await self.entry(path) if path else None
            if path and (entry is None or entry.type != "dir"):
                return {}
            return {child.path: child for child in await self.listing(path)}

        if path not in self._folders:
            self._folders[path] = asyncio.create_task(load())
        return await self._folders[path]

    async def _fetch(self, sha: str, folder: str, recursive: bool) -> list[Entry]:
        async def page(number: int) -> Json:
            found: Json = await self.repo.get("git", "trees", sha, recursive=recursive, per_page=1000, page=number)
            return found

        # Forgejo calls the last page truncated too, so only the total tells where the list ends.
        first = await page(1)
        total, size = first.get("total_count") or 0, len(first.get("tree") or []) or 1
        if total > MOST_ENTRIES:
            raise Unsupported(f"The tree has {total:,} entries, over the limit of {MOST_ENTRIES:,}", "Pass a path")
        later = await asyncio.gather(*(page(number) for number in range(2, math.ceil(total / size) + 1)))
        return [Entry.of(entry, folder) for found in (first, *later) for entry in found.get("tree") or []]


@operation(Effect.READ, listed=True)
async def list_directory(repo: Repo, paging: Paging, path: FolderPath = "", ref: str | None = None) -> Page[Entry]:
    """List one directory."""
    tree = await _tree_at(repo, ref)
    return _page(await tree.listing(path), paging, tree)


@operation(Effect.READ, listed=True)
async def get_repo_tree(
    repo: Repo,
    paging: Paging,
    ref: str | None = None,
    path: FolderPath = "",
    glob: Annotated[str | None, "e.g. *.py or src/**/*.{js,ts}"] = None,
) -> Page[Entry]:
    """List all files below a path, recursively."""
    matches = glob_matcher(glob)
    tree = await _tree_at(repo, ref)
    files = [entry for entry in await tree.listing(path, recursive=True) if entry.type != "dir"]
    return _page([f for f in files if matches(f.path) or matches(f.path.removeprefix(f"{path}/"))], paging, tree)


async def _tree_at(repo: Repo, ref: str | None) -> Tree:
    return Tree(repo, await resolve_ref(repo, ref))


def _page(entries: list[Entry], paging: Paging, tree: Tree) -> Page[Entry]:
    # The marker names the commit, so that a push between two pages loses no entry.
    return paging.but(ref=tree.commit).filling().slice(entries)
