"""Brings a commit's text into the snapshot, once: through git, or else as the forge's archive."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from forgehand.core.errors import Failure, Unsupported
from forgehand.core.shares import in_thread
from forgehand.documents.runner import limits_of
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.files.trees import Tree
from forgehand.forgejo.domain.git.store import store_of
from forgehand.gitstore.objects import SYMLINK, files_of
from forgehand.gitstore.quoting import as_bytes
from forgehand.gitstore.store import Store
from forgehand.gitstore.text.pack import Pack, make_pack
from forgehand.snapshot.downloads import RemoteFile, Stored, stored
from forgehand.snapshot.limits import MEGABYTE


@asynccontextmanager
async def packed(repo: Repo, commit: str) -> AsyncIterator[Pack]:
    """Resolve `commit` in this call first: that is what confirms the caller's access."""
    call = repo.call

    async def stream() -> AsyncGenerator[bytes, None]:
        async with repo.stream("archive", f"{commit}.tar.gz") as answer:
            place.check_size(int(answer.headers.get("content-length", 0)))
            async for chunk in answer.aiter_bytes():
                yield chunk

    key = f"archive {commit}"  # a sha stands for the same files in every repository
    async with stored(call, RemoteFile(repo.http.instance.url, key, f"{repo.name}.tar.gz", None, stream)) as place:
        folder = place.slot.made_by("code", call.settings.git)
        async with call.shared.get_or_create(("packing", folder), asyncio.Lock), AsyncExitStack() as stack:
            if not folder.is_dir():
                if store := await _fetched(repo, commit, stack):
                    await place.make(folder, lambda draft: _from_git(repo, commit, store, draft))
                else:
                    await _from_archive(repo, commit, place, folder)
        yield await in_thread(Pack.load, folder)


async def _fetched(repo: Repo, commit: str, stack: AsyncExitStack) -> Store | None:
    """A search needs no history, but reuses a store with history if there is one. None if git cannot be used."""
    try:
        store = await stack.enter_async_context(store_of(repo, commit))
        if not store.exists:
            store = await stack.enter_async_context(store_of(repo, commit, with_history=False))
        await store.fetch(commit)
    except Failure:
        return None
    return store


async def _from_git(repo: Repo, commit: str, store: Store, draft: Path) -> None:
    files = await files_of(store.git, commit)
    _check_size(repo, (entry.size for entry in files.values()))
    archive = draft.with_name("files.tar")
    await store.git.output("archive", "--format=tar", f"--output={archive}", commit)
    tree: dict[str, str | None] = {}
    for path, entry in files.items():
        if entry.mode != SYMLINK:
            name = as_bytes(path).decode(errors="replace")
            tree[name] = entry.sha if entry.is_file else None
    await make_pack(archive, tree, draft, limits_of(repo.call.settings))


async def _from_archive(repo: Repo, commit: str, place: Stored, folder: Path) -> None:
    entries = await Tree(repo, commit).listing("", recursive=True)
    _check_size(repo, (entry.size or 0 for entry in entries))  # before the forge builds its archive
    tree: dict[str, str | None] = {}
    for entry in entries:
        if entry.type == "file":
            tree[entry.path] = entry.sha
        elif entry.type == "submodule":
            tree[entry.path] = None
    archive = await place.file()
    await place.make(folder, lambda draft: make_pack(archive, tree, draft, limits_of(repo.call.settings)))


def _check_size(repo: Repo, sizes: Iterable[int]) -> None:
    size = sum(sizes)
    most = repo.call.settings.extract_unpacked_mb
    if size > most * MEGABYTE:
        cause = f"{repo.full_name} holds {size / MEGABYTE:,.1f} MB of files, over the limit of {most:,} MB"
        raise Unsupported(cause, "Search a clone, or raise --extract-unpacked-mb")
