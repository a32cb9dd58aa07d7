"""Each caller's room in the folder of uploads. The files' names and sizes are the only record, so replicas agree.

    <cache>/uploads/<ticket>-<owner>.<state>

An upload reserves its bytes by growing its file before they arrive. All of this blocks, so call it in a thread.
"""

import hashlib
import math
import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path
from typing import Self

from forgehand.core.config.settings import Settings
from forgehand.core.errors import InvalidInput, Unavailable
from forgehand.core.shares import ALONE, share_of
from forgehand.snapshot.limits import MEGABYTE
from forgehand.snapshot.locks import locked
from forgehand.snapshot.store import Snapshot

LASTING_SECONDS = 3600
SAFE_SECONDS = 300  # for which an entry that is not yet used never gives way
MOST_ENTRIES = 2_000
_NAME = re.compile(r"([0-9a-f]{32})(?:-([0-9a-f]+))?(|\.open|\.draft|\.used)")
_in_this_process = threading.Lock()  # wakes a thread at once, while the lock between processes is polled


class State(Enum):
    OPEN = ".open"
    DRAFT = ".draft"
    ARRIVED = ""
    USED = ".used"


class RoomFull(Unavailable):
    """The same request can succeed later."""


@dataclass(frozen=True)
class Entry:
    """An address, or the file that was sent to it."""

    path: Path
    ticket: str
    owner: str
    state: State
    size: int
    age: float

    @property
    def safe_for(self) -> float:
        """The seconds until it may give way to another of its owner's."""
        if self.state is State.USED:
            return 0
        return max(SAFE_SECONDS - self.age, 0)

    def moved_to(self, state: State) -> Self:
        return replace(self, path=self.path.replace(self.path.with_suffix(state.value)), state=state)

    def resized(self, size: int) -> Self:
        os.truncate(self.path, size)
        os.utime(self.path)
        return replace(self, size=size, age=0)


@dataclass(frozen=True)
class Rooms:
    folder: Path
    entries: list[Entry]
    most_bytes: int

    def find(self, ticket: str, *states: State) -> Entry | None:
        return next((entry for entry in self.entries if entry.ticket == ticket and entry.state in states), None)

    def add_address(self, ticket: str, identity: str) -> None:
        owner = ALONE
        name = ticket
        if identity != ALONE:
            owner = hashlib.sha256(identity.encode()).hexdigest()[:16]
            name = f"{ticket}-{owner}"
        own = [entry for entry in self.entries if entry.owner == owner]
        room = share_of(owner, MOST_ENTRIES, len(self.entries) - len(own))
        _make_room(own, len(own) + 1 - room, lambda _: 1, f"Your room for {room:,} upload addresses is full")
        (self.folder / f"{name}{State.OPEN.value}").touch(mode=0o600)

    def reserve(self, draft: Entry, needed: int, wanted: int) -> int:
        """Grows the draft to `needed` bytes, or up to `wanted` if they are free. Returns its new size."""
        if needed > (most := share_of(draft.owner, self.most_bytes, 0)):
            raise InvalidInput(f"The file is over your room of {most / MEGABYTE:g} MB for uploads", "Raise --cache-mb")
        own = [entry for entry in self.entries if entry.owner == draft.owner and entry.ticket != draft.ticket]
        others = sum(entry.size for entry in self.entries if entry.owner != draft.owner)
        room = share_of(draft.owner, self.most_bytes, others)
        free = room - sum(entry.size for entry in own)
        cause = f"The file does not fit into what is left of your room of {max(room, 0) / MEGABYTE:,.1f} MB for uploads"
        _make_room([entry for entry in own if entry.size], needed - free, lambda entry: entry.size, cause)
        return draft.resized(max(needed, min(wanted, free))).size


def _make_room(own: list[Entry], lacking: int, weight: Callable[[Entry], int], cause: str) -> None:
    """Removes used entries before unused ones, the oldest first. It removes none unless that makes enough room."""
    leaving = []
    for entry in sorted(own, key=lambda entry: (entry.state is not State.USED, -entry.age)):
        if lacking > 0:
            leaving.append(entry)
            lacking -= weight(entry)
    if lacking > 0:
        raise RoomFull(f"{cause}, since other callers' uploads take the rest", "Try again later")
    if seconds := max((entry.safe_for for entry in leaving), default=0):
        raise RoomFull(cause, f"Pass your earlier uploads to a tool, or try again in {math.ceil(seconds)} s")
    for entry in leaving:
        entry.path.unlink(missing_ok=True)


@contextmanager
def opened_rooms(settings: Settings) -> Iterator[Rooms]:
    """No other thread or replica changes an entry's name or size until the block ends."""
    folder = Snapshot(settings.cache_dir).root.with_name("uploads")
    with disk_errors():
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)  # fails on a folder that is another user's
        with _in_this_process, locked(folder / "lock"):
            yield Rooms(folder, list(_unexpired(folder)), settings.cache_mb * MEGABYTE)


@contextmanager
def disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"Cannot use the folder for uploads: {error.strerror}"
        raise Unavailable(cause, "Make room, or set --cache-dir to a folder that this user may write") from None


def _unexpired(folder: Path) -> Iterator[Entry]:
    """Removes the expired ones."""
    now = time.time()
    for path in folder.iterdir():
        if name := _NAME.fullmatch(path.name):
            with suppress(FileNotFoundError):  # a failed upload removes its draft without the lock
                facts = path.stat()
                age = max(now - facts.st_mtime, 0)
                if age > LASTING_SECONDS:
                    path.unlink()
                else:
                    yield Entry(path, name[1], name[2] or ALONE, State(name[3]), facts.st_size, age)
