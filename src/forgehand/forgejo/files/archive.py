"""Brings a commit's text into the snapshot, once."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager

from forgehand.core.errors import Unsupported
from forgehand.documents.runner import limits_of
from forgehand.forgejo.client import Repo
from forgehand.forgejo.files.trees import Tree
from forgehand.gitstore.pack import Pack, make_pack
from forgehand.snapshot.downloads import RemoteFile, stored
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

    key = f"archive {repo.full_name.lower()} {commit}"
    async with stored(call, RemoteFile(repo.http.instance.url, key, f"{repo.name}.tar.gz", None, stream)) as place:
        folder = place.slot.made_by("code")
        async with call.shared.get_or_create(("packing", folder), asyncio.Lock):
            if not folder.is_dir():
                tree = await _blob_shas(repo, commit)
                archive = await place.file()
                await place.make(folder, lambda draft: make_pack(archive, tree, draft, limits_of(call.settings)))
        yield await asyncio.to_thread(Pack.load, folder)


async def _blob_shas(repo: Repo, commit: str) -> dict[str, str | None]:
    """The tree has the sizes too, so a repository past the limit is refused before the forge builds its archive."""
    entries = await Tree(repo, commit).listing("", recursive=True)
    size, most = sum(entry.size or 0 for entry in entries), repo.call.settings.extract_unpacked_mb
    if size > most * MEGABYTE:
        cause = f"{repo.full_name} holds {size / MEGABYTE:,.1f} MB of files, over the limit of {most:,} MB"
        raise Unsupported(cause, "Search a clone, or raise --extract-unpacked-mb")
    return {e.path: e.sha if e.type == "file" else None for e in entries if e.type in ("file", "submodule")}
