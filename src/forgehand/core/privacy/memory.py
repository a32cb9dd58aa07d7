"""What each caller has read, without the text, for all processes and replicas."""

import time
from array import array
from collections import OrderedDict
from collections.abc import Collection, Set
from dataclasses import dataclass
from enum import StrEnum

import msgspec

from forgehand.core.errors import Failure
from forgehand.core.journal.database import Query
from forgehand.core.journal.values import digest
from forgehand.core.privacy.store import PrivacyStore

RECENT_SECONDS = 3_600
PASSAGE_SECONDS = 7 * 86_400
MOST_FINGERPRINTS = 1_000_000  # of one caller and kind: about as many words
_ROW_WEIGHT = 50  # so that rows without fingerprints are bounded too
_TRIM_AFTER = 50_000
_MOST_UNSAVED = 1_000


class Kind(StrEnum):
    PRIVATE = "private"
    PUBLIC = "public"
    OUTSIDER = "outsider"


class _Read(msgspec.Struct):
    source: str
    fingerprints: bytes


@dataclass(frozen=True)
class Sight:
    kind: Kind
    source: str
    fingerprints: Collection[int] = ()


@dataclass(frozen=True)
class Recalled:
    """Each list names sources, the latest first."""

    repeated: list[str]  # private ones, of a passage that was not read in public too
    private: list[str]  # read lately
    outsiders: list[str]


class Memory:
    def __init__(self, store: PrivacyStore) -> None:
        self._store = store
        self._unsaved: OrderedDict[str, tuple[str, str, float, int, _Read]] = OrderedDict()
        self._since_trim = _TRIM_AFTER

    async def remember(self, caller: str, sights: Collection[Sight]) -> None:
        """Reads must work without a database, so what cannot be saved waits here for the next attempt."""
        for sight in sights:
            read = _Read(sight.source, array("Q", sorted(sight.fingerprints)).tobytes())
            id_ = digest(caller, sight.kind, sight.source, read.fingerprints.hex())
            self._unsaved[id_] = (caller, sight.kind, time.time(), len(sight.fingerprints) + _ROW_WEIGHT, read)
        try:
            await self._save()
        except Failure:
            while len(self._unsaved) > _MOST_UNSAVED:
                self._unsaved.popitem(last=False)

    async def recall(self, caller: str, probes: Set[int]) -> Recalled:
        """`probes` are the fingerprints of what is about to be written."""
        await self._save()
        now = time.time()

        def search(query: Query) -> Recalled:
            recent: dict[str, dict[str, None]] = {kind: {} for kind in Kind}
            in_private: dict[int, str] = {}
            in_public: set[int] = set()
            statement = "SELECT id, kind, time, data FROM forgehand_readings WHERE caller = ? AND time > ?"
            for id_, kind, seen, data in query(f"{statement} ORDER BY time DESC", caller, now - PASSAGE_SECONDS):
                read = self._store.unpacked(id_, data, _Read) or _Read(
                    "a source that is encrypted with another key", b""
                )
                if seen > now - RECENT_SECONDS:
                    recent[kind][read.source] = None
                matches = probes & set(array("Q", read.fingerprints))
                if kind == Kind.PUBLIC:
                    in_public |= matches
                else:
                    in_private = dict.fromkeys(matches, read.source) | in_private
            repeated = dict.fromkeys(source for match, source in in_private.items() if match not in in_public)
            return Recalled(list(repeated), list(recent[Kind.PRIVATE]), list(recent[Kind.OUTSIDER]))

        return await self._store.database.run(search, must_sync=False)

    async def _save(self) -> None:
        waiting = dict(self._unsaved)
        if not waiting:
            return
        rows = [(id_, *row[:-1], self._store.packed(id_, row[-1])) for id_, row in waiting.items()]
        self._since_trim += sum(row[3] for row in waiting.values())
        must_trim = self._since_trim >= _TRIM_AFTER

        def write(query: Query) -> None:
            for row in rows:
                insert = "INSERT INTO forgehand_readings VALUES (?, ?, ?, ?, ?, ?)"
                query(f"{insert} ON CONFLICT (id) DO UPDATE SET time = excluded.time", *row)
            if must_trim:
                _trim(query)

        await self._store.database.run(write, must_sync=False)
        if must_trim:
            self._since_trim = 0
        for id_ in waiting:
            self._unsaved.pop(id_, None)


def _trim(query: Query) -> None:
    query("DELETE FROM forgehand_readings WHERE time < ?", time.time() - PASSAGE_SECONDS)
    newer = "SUM(weight) OVER (PARTITION BY caller, kind ORDER BY time DESC) - weight"
    ranked = f"SELECT id, {newer} AS newer FROM forgehand_readings"
    query(
        f"DELETE FROM forgehand_readings WHERE id IN (SELECT id FROM ({ranked}) AS r WHERE newer > ?)",
        MOST_FINGERPRINTS,
    )
