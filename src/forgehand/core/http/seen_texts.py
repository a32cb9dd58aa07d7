"""Keeps a write from replacing a text that has changed since the caller read it. No back end has such a guard.

A caller can pass the digest that came with the read. Otherwise this process goes by what it last showed that user.
What it has had to forget is never taken for unread: such a text must be read again before it is replaced.
"""

import hashlib
import struct
import time
from array import array
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass

from forgehand.core.errors import Conflict
from forgehand.core.replies import Altered

MOST_TEXTS = 5_000  # for each user
MOST_USERS = 2_000
DIGEST_DAYS = 7
FORGOTTEN_DAYS = 30  # after which a text counts as never read
_BUCKETS = 65_536

# A team's server may hold millions of entries, so they are packed.
_ENTRY = struct.Struct("8sH")  # a text's digest, and the day on which it was shown


def digest(text: str | None) -> str:
    if isinstance(text, Altered):
        text = text.original
    return hashlib.sha256((text or "").encode(errors="replace")).hexdigest()[:8]


def _hashed(name: str) -> bytes:
    return hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=7).digest()


def _today() -> int:
    return int(time.time() // 86_400)


class _Forgotten:
    """Keys that were dropped lately, in constant space. It may name a key that was not, which only costs a read."""

    def __init__(self) -> None:
        self._last_days = array("H")

    def add(self, key: Hashable) -> None:
        if not self._last_days:
            self._last_days = array("H", [0]) * _BUCKETS
        self._last_days[hash(key) % _BUCKETS] = _today() + FORGOTTEN_DAYS

    def __contains__(self, key: Hashable) -> bool:
        return bool(self._last_days) and self._last_days[hash(key) % _BUCKETS] >= _today()


class _Reader:
    """What one user was shown, the oldest first."""

    def __init__(self, *, was_dropped: bool) -> None:
        self.entries: dict[bytes, bytes] = {}
        self.forgotten = _Forgotten()
        self.was_dropped = was_dropped
        self.last_day = _today()

    def note(self, key: bytes, text_digest: str) -> None:
        self.entries.pop(key, None)  # so that it goes to the end
        self.entries[key] = _ENTRY.pack(text_digest.encode(), _today())
        self.prune()

    def digest_of(self, key: bytes) -> str | None:
        if key not in self.entries:
            return None
        text_digest, _ = _ENTRY.unpack(self.entries[key])
        return str(text_digest, "ascii")

    def prune(self) -> None:
        while self.entries:
            key, entry = next(iter(self.entries.items()))
            _, day = _ENTRY.unpack(entry)
            if len(self.entries) <= MOST_TEXTS and day + DIGEST_DAYS >= _today():
                return
            del self.entries[key]
            self.forgotten.add(key)


class Readers:
    """The guard's own table. Each user has their own room in it, which nobody else's reading takes."""

    def __init__(self) -> None:
        self._readers: OrderedDict[Hashable, _Reader] = OrderedDict()
        self._dropped = _Forgotten()

    def of(self, user: Hashable) -> _Reader:
        self._drop_idle()
        if user not in self._readers:
            self._readers[user] = _Reader(was_dropped=user in self._dropped)
        self._readers.move_to_end(user)
        if len(self._readers) > MOST_USERS:
            oldest, _ = self._readers.popitem(last=False)
            self._dropped.add(oldest)
        reader = self._readers[user]
        reader.last_day = _today()
        reader.was_dropped = reader.was_dropped and user in self._dropped
        reader.prune()
        return reader

    def _drop_idle(self) -> None:
        while self._readers:
            oldest = next(iter(self._readers.values()))
            if oldest.last_day + FORGOTTEN_DAYS >= _today():
                return
            self._readers.popitem(last=False)


@dataclass(frozen=True)
class SeenTexts:
    """One user's texts in one place. Each goes by its name in a message, such as "The body of #7"."""

    _reader: _Reader
    place: str

    def note(self, name: str, text: str | None) -> None:
        self._reader.note(self._key(name), digest(text))

    def advance(self, name: str, old: str | None, new: str) -> None:
        """Notes a change of the caller's own, unless they knew an earlier version than `old`."""
        if old is None or not self.was_shown(name) or self._digest(name) == digest(old):
            self.note(name, new)

    def has(self, name: str) -> bool:
        """Whether it was noted for certain."""
        return self._digest(name) is not None

    def was_shown(self, name: str) -> bool:
        """Whether it may have been noted, even if its digest is forgotten."""
        return self.has(name) or self._reader.was_dropped or self._key(name) in self._reader.forgotten

    def require_unchanged(self, name: str, text: str | None, read_with: str, given: str | None = None) -> None:
        expected = (given or "").strip().lower() or self._digest(name)
        next_step = f"Read it again with {read_with}, and keep what was changed"
        if expected is None and self.was_shown(name):
            raise Conflict(f"{name} was not read lately and may have changed, so it was not replaced", next_step)
        if expected not in (None, digest(text)):
            raise Conflict(f"{name} has changed since it was read, so it was not replaced", next_step)

    def carry_to(self, renamed: "SeenTexts") -> None:
        """Keeps the texts guarded under their place's new name."""
        reader, old, new = self._reader, _hashed(self.place), _hashed(renamed.place)
        carried = {new + key.removeprefix(old): reader.digest_of(key) for key in reader.entries if key.startswith(old)}
        for key, text_digest in carried.items():
            if text_digest and key not in reader.entries:
                reader.note(key, text_digest)

    def _key(self, name: str) -> bytes:
        return _hashed(self.place) + _hashed(name)

    def _digest(self, name: str) -> str | None:
        return self._reader.digest_of(self._key(name))


def body_of(index: int) -> str:
    return f"The body of #{index}"
