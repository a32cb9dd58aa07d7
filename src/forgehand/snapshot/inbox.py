"""Files that a client's shell has sent to an upload address, until a tool takes them.

An address is the digest of its handle. So whoever sees the address, as in a proxy's log, cannot read the file.
"""

import asyncio
import hashlib
import re
import secrets
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from forgehand.core.config.settings import Settings
from forgehand.core.errors import NotFound
from forgehand.core.operations.uploads import require_within_limit
from forgehand.core.shares import in_thread, on_behalf_of
from forgehand.snapshot.rooms import Entry, RoomFull, State, disk_errors, opened_rooms

SCHEME = "upload:"
SILENT_SECONDS = 60  # after which an upload gives up the room that it has reserved
_ELSEWHERE = "Get a new one from create_upload_address. Replicas know each other's only if they share --cache-dir"


@dataclass(frozen=True)
class Inbox:
    settings: Settings

    async def open(self, identity: str) -> tuple[str, str]:
        """A new handle for that caller, and the last segment of its address."""
        handle = SCHEME + secrets.token_urlsafe(16)

        def add() -> None:
            with opened_rooms(self.settings) as rooms:
                rooms.add_address(_ticket(handle), identity)

        await in_thread(add)
        return handle, _ticket(handle)

    async def receive(self, ticket: str, chunks: AsyncIterator[bytes], announced: int = 0) -> tuple[int, str]:
        """The size and the SHA-256. The address is used up, unless the file is refused for want of room.

        Raises `TimeoutError` if the sender falls silent.
        """
        with on_behalf_of("senders of uploads"):  # anyone can send to an address, so together they have one share
            draft = await in_thread(self._begin, ticket)
            try:
                size, digest = await self._fill(draft, chunks, announced)
                await in_thread(self._keep, draft, size)
            except RoomFull:
                raise  # the draft is an open address again
            except BaseException:
                await asyncio.to_thread(draft.path.unlink, missing_ok=True)
                raise
        return size, digest

    async def read(self, handle: str) -> bytes:
        return await in_thread(self._read, _ticket(handle))

    def _begin(self, typed: str) -> Entry:
        found = re.search("[0-9a-f]{32}", typed)
        with opened_rooms(self.settings) as rooms:
            address = rooms.find(found[0] if found else "", State.OPEN)
            if not address:
                raise NotFound("This upload address is unknown, used or expired", _ELSEWHERE)
            return address.resized(0).moved_to(State.DRAFT)

    async def _fill(self, draft: Entry, chunks: AsyncIterator[bytes], announced: int) -> tuple[int, str]:
        digest = hashlib.sha256()
        size = 0
        reserved = 0
        if announced:
            reserved = await in_thread(self._reserve, draft, announced, announced)
        async for chunk in _until_silent(chunks):
            end = size + len(chunk)
            require_within_limit(end, self.settings)
            if end > reserved:
                reserved = await in_thread(self._reserve, draft, end, 2 * end)
            await asyncio.to_thread(_write_at, draft.path, size, chunk)
            digest.update(chunk)
            size = end
        return size, digest.hexdigest()

    def _reserve(self, draft: Entry, needed: int, wanted: int) -> int:
        require_within_limit(needed, self.settings)
        with opened_rooms(self.settings) as rooms:
            try:
                return rooms.reserve(draft, needed, wanted)
            except RoomFull:
                draft.resized(0).moved_to(State.OPEN)  # under the same lock, or rival uploads could all be refused
                raise

    def _keep(self, draft: Entry, size: int) -> None:
        with opened_rooms(self.settings):
            draft.resized(size).moved_to(State.ARRIVED)

    def _read(self, ticket: str) -> bytes:
        with opened_rooms(self.settings) as rooms:
            upload = rooms.find(ticket, State.ARRIVED, State.USED)
            if not upload:
                cause = "No whole file has arrived at that upload address, or it has expired or made room for another"
                raise NotFound(cause, _ELSEWHERE)
            file = upload.moved_to(State.USED).path.open("rb")
        with file:
            return file.read()


async def _until_silent(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    while True:
        async with asyncio.timeout(SILENT_SECONDS):
            chunk = await anext(chunks, None)
        if chunk is None:
            return
        yield chunk


def _write_at(path: Path, offset: int, chunk: bytes) -> None:
    with disk_errors(), path.open("r+b") as file:
        file.seek(offset)
        file.write(chunk)


def _ticket(handle: str) -> str:
    return hashlib.sha256(handle.encode(errors="replace")).hexdigest()[:32]
