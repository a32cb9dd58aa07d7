"""Files that a client's shell has sent to an upload address, until a tool takes them.

An address is the digest of its handle. So whoever sees the address, as in a proxy's log, cannot read the file.
"""

import hashlib
import re
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from forgehand.core.config.settings import Settings
from forgehand.core.errors import InvalidInput, NotFound, Unavailable
from forgehand.snapshot.limits import MEGABYTE
from forgehand.snapshot.store import Snapshot, size_of

SCHEME = "upload:"
LASTING_SECONDS = 3600
_ELSEWHERE = "Get a new one from create_upload_address. Replicas know each other's only if they share --cache-dir"


@dataclass(frozen=True)
class Inbox:
    settings: Settings

    def open(self) -> tuple[str, str]:
        """A new handle, and the last segment of its address."""
        handle = SCHEME + secrets.token_urlsafe(16)
        (self._folder() / f"{_ticket(handle)}.open").touch(mode=0o600)
        return handle, _ticket(handle)

    async def receive(self, ticket: str, chunks: AsyncIterator[bytes]) -> tuple[int, str]:
        """The size and the SHA-256. Whatever happens, the address is used up."""
        found = re.search("[0-9a-f]{32}", ticket)
        place = self._folder() / (found[0] if found else "-")
        most = self.settings.max_upload_mb
        try:
            draft = place.with_suffix(".open").rename(place.with_suffix(".draft"))
        except OSError:
            raise NotFound("This upload address is unknown, used or expired", _ELSEWHERE) from None
        digest = hashlib.sha256()
        size = 0
        try:
            if size_of(place.parent) > self.settings.cache_mb * MEGABYTE:
                raise Unavailable("Too many uploads are waiting", "Try again in an hour, or raise --cache-mb")
            with draft.open("wb") as file:
                async for chunk in chunks:
                    size += len(chunk)
                    if size > most * MEGABYTE:
                        raise InvalidInput(f"The file is over the limit of {most} MB", "Raise --max-upload-mb")
                    digest.update(chunk)
                    file.write(chunk)
            draft.rename(place)
        finally:
            draft.unlink(missing_ok=True)
        return size, digest.hexdigest()

    def read(self, handle: str) -> bytes:
        try:
            return (self._folder() / _ticket(handle)).read_bytes()
        except FileNotFoundError:
            raise NotFound("No whole file has arrived at that upload address, or it has expired", _ELSEWHERE) from None

    def _folder(self) -> Path:
        """Removes expired files from it first."""
        folder = Snapshot(self.settings.cache_dir).root.with_name("uploads")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)  # fails on a folder that is another user's
        for path in folder.iterdir():
            with suppress(FileNotFoundError):
                if re.fullmatch("[0-9a-f]{32}", path.stem) and path.stat().st_mtime < time.time() - LASTING_SECONDS:
                    path.unlink()
        return folder


def _ticket(handle: str) -> str:
    return hashlib.sha256(handle.encode(errors="replace")).hexdigest()[:32]
