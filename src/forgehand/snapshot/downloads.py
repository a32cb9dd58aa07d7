"""Brings a remote file into the snapshot, once, and has workers make things of it, once."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from forgehand.core.errors import Unavailable, Unsupported
from forgehand.core.logs import log_fault
from forgehand.core.operations import Call
from forgehand.core.operations.progress import Stage, reporting
from forgehand.core.shares import FairSemaphore
from forgehand.snapshot.limits import MEGABYTE
from forgehand.snapshot.store import Slot, Snapshot

_TIDY_SECONDS = 5  # after which it goes on in the background
_tidiers = ThreadPoolExecutor(2)  # they wait for each other's lock, and so could fill asyncio's own pool


@dataclass(frozen=True)
class RemoteFile:
    instance: str  # its URL
    key: str  # on that instance, always identifies the same bytes
    name: str
    size: int | None  # None where the instance does not say
    stream: Callable[[], AsyncGenerator[bytes, None]]


@dataclass
class Place:
    """A folder of the snapshot while a call uses it."""

    slot: Slot
    stage: Stage
    grew: bool = False


@asynccontextmanager
async def occupied(call: Call, instance: str, key: str, doing: str) -> AsyncIterator[Place]:
    """Reports progress meanwhile, and afterwards brings the snapshot back within its size."""
    snapshot = Snapshot(call.settings.cache_dir)
    try:
        with snapshot.slot(instance, key) as slot:
            async with reporting(call, doing) as stage:
                place = Place(slot, stage)
                try:
                    yield place
                finally:
                    if place.grew:
                        await _tidy(snapshot, call.settings.cache_mb * MEGABYTE)
    except OSError as error:
        cause = f"Cannot use the folder for downloads: {error.strerror}"
        raise Unavailable(cause, "Make room, or set --cache-dir to a folder that this user may write") from None


async def _tidy(snapshot: Snapshot, most_bytes: int) -> None:
    """Neither fails the call nor holds it up for long, since it may have stored something that it must report."""

    def tidy() -> None:
        try:
            snapshot.keep_within(most_bytes)
        except Exception as error:
            log_fault("Trimming the cache", error)

    tidying = asyncio.get_running_loop().run_in_executor(_tidiers, tidy)
    task = asyncio.current_task()
    if task and not task.cancelling():
        await asyncio.wait([tidying], timeout=_TIDY_SECONDS)


@dataclass(frozen=True)
class Stored:
    """A remote file's place in the snapshot."""

    call: Call
    remote: RemoteFile
    place: Place

    @property
    def slot(self) -> Slot:
        return self.place.slot

    async def file(self) -> Path:
        async with self.call.shared.get_or_create(self.slot, asyncio.Lock):
            return self.slot.download(self.remote.size) or await self.call.downloading(self._download)

    async def make(self, folder: Path, work: Callable[[Path], Awaitable[None]]) -> Path:
        """Has `work` make `folder`, unless it is there, and says where it is. Only so many workers run at one time."""
        shared = self.call.shared
        workers = partial(FairSemaphore, self.call.settings.extract_workers, "a worker", "--extract-workers")
        async with shared.get_or_create((folder, self.call.caller.identity), asyncio.Lock):
            if folder.is_dir():
                return folder
            self.place.stage.doing = "Waiting for other files to be read"
            # The lock that all callers share comes last, so that nobody holds it while they wait in their own queue.
            async with shared.get_or_create("workers", workers).slot(), shared.get_or_create(folder, asyncio.Lock):
                if folder.is_dir():
                    return folder
                self.place.stage.doing = f"Reading {self.remote.name}"
                self.place.grew = True
                with self.slot.drafting() as draft:
                    await work(draft)
                    return await asyncio.to_thread(self.slot.keep, draft, folder)

    def check_size(self, size: int) -> None:
        most = self.call.settings.max_download_mb
        if size > most * MEGABYTE:
            cause = f"{self.remote.name} is over the limit of {most} MB"
            raise Unsupported(cause, "Download it yourself, or raise --max-download-mb")

    async def _download(self) -> Path:
        remote = self.remote
        received = 0
        self.check_size(remote.size or 0)
        self.place.grew = True
        with self.slot.drafting() as draft:
            with draft.open("wb") as file:
                draft.chmod(0o600)
                async with aclosing(remote.stream()) as chunks:
                    async for chunk in chunks:
                        received += len(chunk)
                        if remote.size is not None and received > remote.size:
                            raise _wrong_size(remote, "more")
                        self.check_size(received)
                        file.write(chunk)
                        self.place.stage.doing = f"Downloading {remote.name}: {received // MEGABYTE} MB"
            if remote.size not in (None, received):
                raise _wrong_size(remote, f"{received:,}")
            return draft.replace(self.slot.download_path(remote.name))


@asynccontextmanager
async def stored(call: Call, remote: RemoteFile) -> AsyncIterator[Stored]:
    """Confirm first that the caller may read the file: the snapshot serves whoever asks."""
    async with occupied(call, remote.instance, remote.key, f"Downloading {remote.name}") as place:
        yield Stored(call, remote, place)


def _wrong_size(remote: RemoteFile, received: str) -> Unavailable:
    return Unavailable(
        f"{remote.name} should have {remote.size:,} bytes, but {received} arrived. Nothing was kept",
        "Try again, and check any proxy in front of the instance",
    )
