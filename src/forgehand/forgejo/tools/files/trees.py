"""Lists the files of a commit."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Annotated

from forgehand.core.arguments import Range
from forgehand.core.globs import glob_matcher
from forgehand.core.operations import Effect, Page, Paging, operation
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.files.paths import FolderPath
from forgehand.forgejo.domain.files.trees import Entry, Tree, without_folders
from forgehand.forgejo.domain.git.refs import resolve_ref

_WHEN_CUT = "depth=2 gives an overview, and path or glob narrows the list"


@dataclass(frozen=True)
class TreeRow(Entry):
    files: int | None = None  # in a folded folder, at any depth


@operation(Effect.READ, listed=True, words="folder browse files contents", includes=("get_repo_tree",))
async def list_directory(repo: Repo, paging: Paging, path: FolderPath = "", ref: str | None = None) -> Page[Entry]:
    """List one directory."""
    tree = await _tree_at(repo, ref)
    return _pinned(paging, tree).slice_whole(await tree.listing(path))


@operation(Effect.READ, listed=True, words="repository structure layout find glob", includes=("list_directory",))
async def get_repo_tree(
    repo: Repo,
    paging: Paging,
    ref: str | None = None,
    path: FolderPath = "",
    glob: Annotated[str | None, "e.g. src/**/*.py"] = None,
    depth: Annotated[int | None, Range(1), "Fold deeper folders into counts"] = None,
) -> Page[TreeRow] | Page[Entry]:
    """List all files below a path, recursively."""
    matches = glob_matcher(glob)
    tree = await _tree_at(repo, ref)
    enough = None
    if not glob and not depth:
        wanted = paging.whole_by_default()
        enough = wanted.offset + wanted.limit
    entries, total = await tree.leading(path, recursive=True, files=enough)
    files = without_folders(entries)
    found = [file for file in files if matches(file.path) or matches(file.path.removeprefix(f"{path}/"))]
    if depth:
        return _pinned(paging, tree).slice_whole(_folded(entries, found, path, depth))
    page = _pinned(paging, tree).slice_whole(found)
    if len(entries) < total:
        return replace(page, total=None, note=f"There are {total} files and folders in all. {_WHEN_CUT}")
    if page.more or repo.call.size_of(page) > repo.call.settings.max_reply_bytes:
        return replace(page, note=_WHEN_CUT)
    return page


def _folded(entries: list[Entry], files: list[Entry], top: str, depth: int) -> list[TreeRow]:
    """`files` down to `depth` levels below `top`. Each folder of `entries` on the last level stands for its own."""
    levels = depth
    if top:
        levels += len(top.split("/"))
    files_at = defaultdict(list)
    for file in files:
        files_at["/".join(file.path.split("/")[:levels])].append(file)
    rows = []
    for entry in entries:
        if inside := files_at.get(entry.path):
            row = TreeRow(**vars(entry))
            if entry.type == "dir":
                row = replace(row, size=sum(file.size or 0 for file in inside), files=len(inside))
            rows.append(row)
    return rows


async def _tree_at(repo: Repo, ref: str | None) -> Tree:
    return Tree(repo, await resolve_ref(repo, ref))


def _pinned(paging: Paging, tree: Tree) -> Paging:
    # The marker names the commit, so that a push between two pages loses no entry.
    return paging.with_arguments(ref=tree.commit)
