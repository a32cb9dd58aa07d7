"""What a commit holds, folder by folder. The contents endpoint can take a minute over a large folder."""

import asyncio
import math
from dataclasses import dataclass, field, replace
from typing import Annotated, Self

from forgehand.core.errors import InvalidInput, NotFound, Unsupported
from forgehand.core.globs import glob_matcher
from forgehand.core.names import suggestion
from forgehand.core.operations import Effect, Page, Paging, json_only, operation
from forgehand.forgejo.client import Json, Repo
from forgehand.forgejo.files.paths import FolderPath
from forgehand.forgejo.git.refs import resolve_ref

MOST_ENTRIES = 500_000
# The forge lists the whole tree again for each page, so reading all pages takes quadratic time.
ALWAYS_READ_WHOLE = 5_000
_TYPES = {"040000": "dir", "120000": "symlink", "160000": "submodule"}


@dataclass(frozen=True)
class Entry:
    path: str
    type: str  # file, dir, symlink or submodule
    size: int | None
    sha: str = json_only()
    executable: bool | None = json_only(None)

    @classmethod
    def of(cls, entry: Json, folder: str) -> Self:
        kind = _TYPES.get(entry["mode"].zfill(6), "file")
        path = f"{folder}/{entry['path']}" if folder else entry["path"]
        size = entry.get("size", 0) if kind == "file" else None
        return cls(path, kind, size, sha=entry["sha"], executable=entry["mode"] == "100755" or None)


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
            return await self._fetch(self.commit, "", recursive, files) if self.commit else ([], 0)
        entry = await self.entry(path)
        if entry is None:
            raise await self.missing(path)
        if entry.type != "dir":
            raise InvalidInput(f"{path} is a {entry.type}, not a directory", "Read it with get_file_contents")
        return await self._fetch(entry.sha, path, recursive, files)

    async def _folder(self, path: str) -> dict[str, Entry]:
        async def load() -> dict[str, Entry]:
            entry = await self.entry(path) if path else None
            if path and (entry is None or entry.type != "dir"):
                return {}
            return {child.path: child for child in await self.listing(path)}

        if path not in self._folders:
            self._folders[path] = asyncio.create_task(load())
        return await self._folders[path]

    async def _fetch(self, sha: str, folder: str, recursive: bool, files: int | None) -> tuple[list[Entry], int]:
        async def page(number: int) -> Json:
            found: Json = await self.repo.get("git", "trees", sha, recursive=recursive, per_page=1000, page=number)
            return found

        # Forgejo calls the last page truncated too, so only the total tells where the list ends.
        first = await page(1)
        total, size = first.get("total_count") or 0, len(first.get("tree") or []) or 1
        if total > MOST_ENTRIES:
            raise Unsupported(f"The tree has {total:,} entries, over the limit of {MOST_ENTRIES:,}", "Pass a path")
        entries = [Entry.of(entry, folder) for entry in first.get("tree") or []]
        numbers = range(2, math.ceil(total / size) + 1)
        while numbers:
            lacking = files + 1 - len(_files(entries)) if files and total > ALWAYS_READ_WHOLE else total
            if lacking <= 0:
                return entries, total
            count = math.ceil(lacking / size)
            later, numbers = await asyncio.gather(*map(page, numbers[:count])), numbers[count:]
            entries += [Entry.of(entry, folder) for found in later for entry in found.get("tree") or []]
        return entries, len(entries)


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
    glob: Annotated[str | None, "e.g. src/**/*.py"] = None,
) -> Page[Entry]:
    """List all files below a path, recursively."""
    matches = glob_matcher(glob)
    tree = await _tree_at(repo, ref)
    enough = None if glob else paging.whole_by_default().offset + paging.whole_by_default().limit
    entries, total = await tree.leading(path, recursive=True, files=enough)
    found = [f for f in _files(entries) if matches(f.path) or matches(f.path.removeprefix(f"{path}/"))]
    page = _page(found, paging, tree)
    if len(entries) == total:
        return page
    return replace(page, total=None, note=f"There are {total} files and folders in all. path or glob narrows the list")


def _files(entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry.type != "dir"]


async def _tree_at(repo: Repo, ref: str | None) -> Tree:
    return Tree(repo, await resolve_ref(repo, ref))


def _page(entries: list[Entry], paging: Paging, tree: Tree) -> Page[Entry]:
    # The marker names the commit, so that a push between two pages loses no entry.
    return paging.with_arguments(ref=tree.commit).slice_whole(entries)
