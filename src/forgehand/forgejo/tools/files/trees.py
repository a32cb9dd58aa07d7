"""Lists the files of a commit."""

from dataclasses import replace
from typing import Annotated

from forgehand.core.globs import glob_matcher
from forgehand.core.operations import Effect, Page, Paging, operation
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.files.paths import FolderPath
from forgehand.forgejo.domain.files.trees import Entry, Tree, without_folders
from forgehand.forgejo.domain.git.refs import resolve_ref


@operation(Effect.READ, listed=True, words="folder browse files contents", includes=("get_repo_tree",))
async def list_directory(repo: Repo, paging: Paging, path: FolderPath = "", ref: str | None = None) -> Page[Entry]:
    """List one directory."""
    tree = await _tree_at(repo, ref)
    return _page(await tree.listing(path), paging, tree)


@operation(Effect.READ, listed=True, words="repository structure layout find glob", includes=("list_directory",))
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
    enough = None
    if not glob:
        wanted = paging.whole_by_default()
        enough = wanted.offset + wanted.limit
    entries, total = await tree.leading(path, recursive=True, files=enough)
    files = without_folders(entries)
    found = [file for file in files if matches(file.path) or matches(file.path.removeprefix(f"{path}/"))]
    page = _page(found, paging, tree)
    if len(entries) == total:
        return page
    return replace(page, total=None, note=f"There are {total} files and folders in all. path or glob narrows the list")


async def _tree_at(repo: Repo, ref: str | None) -> Tree:
    return Tree(repo, await resolve_ref(repo, ref))


def _page(entries: list[Entry], paging: Paging, tree: Tree) -> Page[Entry]:
    # The marker names the commit, so that a push between two pages loses no entry.
    return paging.with_arguments(ref=tree.commit).slice_whole(entries)
