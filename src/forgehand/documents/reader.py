"""The way in for every back end: download a file once, extract it once, and answer from the snapshot."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path

from forgehand.core.call import Call
from forgehand.core.errors import Unavailable, Unsupported
from forgehand.documents.limits import MEGABYTE, Limits
from forgehand.documents.manifest import read_records
from forgehand.documents.options import ReadOptions
from forgehand.documents.reply import AttachmentFacts, Document, Extraction, compose
from forgehand.documents.runner import limits_of, run_worker
from forgehand.documents.store import Slot, stored_records


@dataclass(frozen=True)
class RemoteFile:
    instance: str  # its URL
    key: str  # on that instance, always stands for the same bytes
    name: str
    size: int | None  # None where the instance does not say
    stream: Callable[[], AsyncGenerator[bytes, None]]


async def read_document(
    call: Call, remote: RemoteFile, options: ReadOptions, attachment: AttachmentFacts | None = None
) -> Document:
    """The file's text. Confirm first that the caller may read it: the snapshot serves whoever asks."""
    try:
        extraction = await _extract(call, remote, limits_of(call.settings))
        return await asyncio.to_thread(compose, call, extraction, options, attachment)
    except OSError as error:
        cause = f"Cannot use the folder for downloads: {error.strerror}"
        raise Unavailable(cause, "Make room, or set --cache-dir to a folder that this user may write") from None


async def _extract(call: Call, remote: RemoteFile, limits: Limits) -> Extraction:
    _check_size(remote, remote.size or 0, limits)
    slot = Slot.open(call.settings.cache_dir, remote.instance, remote.key)
    async with call.shared.while_used(slot, asyncio.Lock):
        file = slot.download(remote.size) or await _download(remote, slot, limits)
        folder = slot.parts_folder(limits)
        records = await asyncio.to_thread(stored_records, folder)
        if records is None:
            async with call.shared.while_used(
                "document workers", lambda: asyncio.Semaphore(call.settings.extract_workers)
            ):
                with slot.publishing(folder) as draft:
                    await run_worker(file, remote.name, draft, limits)
            records = await asyncio.to_thread(read_records, folder)
    records[0].name = remote.name  # it may have been renamed since it was read
    return Extraction(file, folder, records)


async def _download(remote: RemoteFile, slot: Slot, limits: Limits) -> Path:
    target, received = slot.download_path(remote.name), 0
    with slot.publishing(target) as draft, draft.open("wb") as file:
        draft.chmod(0o600)
        async with aclosing(remote.stream()) as chunks:
            async for chunk in chunks:
                received += len(chunk)
                if remote.size is not None and received > remote.size:
                    raise _wrong_size(remote, "more")
                _check_size(remote, received, limits)
                file.write(chunk)
        if remote.size not in (None, received):
            raise _wrong_size(remote, f"{received:,}")
    return target


def _check_size(remote: RemoteFile, size: int, limits: Limits) -> None:
    if size > 500 * MEGABYTE:
        raise Unsupported(f"{remote.name} is over the limit of {500} MB", "Download it in a browser")


def _wrong_size(remote: RemoteFile, received: str) -> Unavailable:
    return Unavailable(
        f"{remote.name} should have {remote.size:,} bytes, but {received} arrived. Nothing was kept",
        "Try again, and check any proxy in front of the instance",
    )
