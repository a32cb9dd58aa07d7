"""Exclusive locks between processes. The system releases one when its process ends."""

import asyncio
import errno
import os
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import IO

_POLL_SECONDS = 0.05  # Windows has no lock that waits without a limit


@contextmanager
def locked(path: Path) -> Iterator[None]:
    with open_lock_file(path) as file:
        while not _try_lock(file):
            time.sleep(_POLL_SECONDS)
        yield


@asynccontextmanager
async def locked_async(path: Path) -> AsyncIterator[None]:
    with open_lock_file(path) as file:
        while not _try_lock(file):
            await asyncio.sleep(_POLL_SECONDS)
        yield


def open_lock_file(path: Path) -> IO[bytes]:
    """Closing it releases the lock."""
    return os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "rb")


def _try_lock(file: IO[bytes]) -> bool:
    import portalocker  # on use, since most starts lock nothing

    try:
        portalocker.lock(file, portalocker.LockFlags.EXCLUSIVE | portalocker.LockFlags.NON_BLOCKING)
    except portalocker.AlreadyLocked:
        return False
    except portalocker.LockException as error:
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK)) from error
    return True
