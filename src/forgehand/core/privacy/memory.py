"""What each caller has read, without the text, for all processes and replicas."""

import asyncio
import hashlib
import math
import time
from array import array
from collections.abc import Collection, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum

import msgspec

from forgehand.core.errors import Failure
from forgehand.core.journal.database import Query
from forgehand.core.journal.values import digest
from forgehand.core.logs import log
from forgehand.core.privacy.store import PrivacyStore
from forgehand.core.shares import in_thread

RECENT_SECONDS = 3_600
PASSAGE_SECONDS = 7 * 86_400
MOST_FINGERPRINTS = 1_000_000  # of one caller and kind: about as many words
MOST_UNSAVED = 1_000_000  # of all callers
SAVE_SECONDS = 2  # for which a reply waits
RETRY_SECONDS = 5
_ROW_WEIGHT = 50  # so that rows without fingerprints are bounded too
_TRIM_AFTER = 50_000


class Kind(StrEnum):
    PRIVATE = "private"
    PUBLIC = "public"
    OUTSIDER = "outsider"
    WRITTEN = "written"  # by the caller, to a place that is not public
    LOST = "lost"  # stands for what could not be saved


class _Stored(msgspec.Struct):
    source: str
    fingerprints: bytes


@dataclass(frozen=True)
class Sight:
    kind: Kind
    source: str
    fingerprints: Collection[int] = ()


@dataclass(frozen=True)
class _Row:
    caller: str
    kind: str
    first: float
    last: float
    stored: _Stored

    @property
    def fingerprints(self) -> Sequence[int]:
        return memoryview(self.stored.fingerprints).cast("Q")

    @property
    def weight(self) -> int:
        return len(self.fingerprints) + _ROW_WEIGHT


@dataclass(frozen=True)
class Recalled:
    """Each list names sources, the latest first."""

    private: list[str]  # read lately
    outsiders: list[str]
    has_gaps: bool  # some of what was read is lost, or cannot be decrypted
    rows: Sequence[_Row]  # the private ones


class Memory:
    def __init__(self, store: PrivacyStore) -> None:
        self._store = store
        self._unsaved: dict[str, _Row] = {}
        self._retrying: asyncio.Task[None] | None = None
        self._since_trim = _TRIM_AFTER

    async def remember(self, caller: str, sights: Collection[Sight]) -> None:
        """Reads must work without a database, so what cannot be saved now is kept for later."""
        rows = dict(_row_of(caller, sight) for sight in sights)
        if not self._unsaved:
            with suppress(Failure, TimeoutError):
                await asyncio.wait_for(self._save(rows), SAVE_SECONDS)
                return
            log.warning("privacy", extra={"fields": {"outcome": "what was read is not saved yet"}})
        self._unsaved = rows | {id_: row for id_, row in self._unsaved.items() if id_ not in rows}
        self._bound_unsaved()
        if not self._retrying or self._retrying.done():
            self._retrying = asyncio.create_task(self._retry())

    async def recall(self, caller: str) -> Recalled:
        """Raises a `Failure` unless all that was read is saved."""
        await self._save_the_rest()
        rows, has_gaps = await self._load(caller, Kind.PRIVATE, Kind.OUTSIDER, Kind.LOST)
        recent = [row for row in rows if row.last > time.time() - RECENT_SECONDS]

        def sources(kind: Kind) -> list[str]:
            return list(dict.fromkeys(row.stored.source for row in recent if row.kind == kind))

        has_gaps = has_gaps or any(row.kind == Kind.LOST for row in rows)
        private = [row for row in rows if row.kind == Kind.PRIVATE]
        return Recalled(sources(Kind.PRIVATE), sources(Kind.OUTSIDER), has_gaps, private)

    async def only_in_private(self, caller: str, recalled: Recalled, probes: Sequence[int]) -> dict[int, str]:
        """Those of the probes that the caller knows from a private place alone, each with that place."""
        matches = await in_thread(_matches, recalled.rows, probes)
        if not matches:
            return {}
        public, written = await self._elsewhere(caller, matches.keys())

        def is_own(match: int) -> bool:
            """What it wrote before it had read it. A later conversation knows that only from the private place."""
            return time.time() - RECENT_SECONDS < written.get(match, math.inf) < matches[match].first

        return {match: row.stored.source for match, row in matches.items() if not (match in public or is_own(match))}

    async def in_public(self, caller: str, fingerprints: Set[int]) -> set[int]:
        public, _ = await self._elsewhere(caller, fingerprints)
        return public

    def close(self) -> None:
        if self._retrying:
            self._retrying.cancel()

    async def _elsewhere(self, caller: str, wanted: Set[int]) -> tuple[set[int], dict[int, float]]:
        """Which were read in public, and when each was first written.

        A public read after the write does not count: it may be the caller's own text, in a corner that only it sees.
        """
        rows, _ = await self._load(caller, Kind.PUBLIC, Kind.WRITTEN)
        probes = list(wanted)
        own = await in_thread(_matches, [row for row in rows if row.kind == Kind.WRITTEN], probes)
        read = await in_thread(_matches, [row for row in rows if row.kind == Kind.PUBLIC], probes)
        written = {match: row.first for match, row in own.items()}
        return {match for match, row in read.items() if row.first < written.get(match, math.inf)}, written

    async def _load(self, caller: str, *kinds: Kind) -> tuple[list[_Row], bool]:
        """The rows, the latest first, and whether any others could not be decrypted."""
        statement = "SELECT id, kind, first_time, time, data FROM forgehand_readings WHERE caller = ? AND time > ?"
        statement += f" AND kind IN ({', '.join('?' * len(kinds))})"
        values = (caller, time.time() - PASSAGE_SECONDS, *map(str, kinds))
        found = await self._store.database.run(lambda query: query(statement, *values), must_sync=False)

        def opened() -> tuple[list[_Row], bool]:
            rows = []
            has_gaps = False
            for id_, kind, first, last, data in found:
                if stored := self._store.unpacked(id_, data, _Stored):
                    rows.append(_Row(caller, kind, first, last, stored))
                elif kind == Kind.OUTSIDER:  # of which only the time matters
                    rows.append(_Row(caller, kind, first, last, _Stored("an outsider", b"")))
                else:
                    has_gaps = True
            return sorted(rows, key=lambda row: row.last, reverse=True), has_gaps

        return await in_thread(opened)

    async def _save(self, rows: Mapping[str, _Row]) -> None:
        packed = {id_: self._store.packed(id_, row.stored) for id_, row in rows.items()}
        self._since_trim += sum(row.weight for row in rows.values())
        must_trim = self._since_trim >= _TRIM_AFTER
        if must_trim:
            self._since_trim = 0

        def write(query: Query) -> None:
            insert = "INSERT INTO forgehand_readings VALUES (?, ?, ?, ?, ?, ?, ?)"
            insert += " ON CONFLICT (id) DO UPDATE SET time = excluded.time, data = excluded.data"
            for id_, row in rows.items():
                query(insert, id_, row.caller, row.kind, row.first, row.last, row.weight, packed[id_])
            if must_trim:
                for caller in {row.caller for row in rows.values()}:
                    _trim(query, caller)
                query("DELETE FROM forgehand_readings WHERE time < ?", time.time() - PASSAGE_SECONDS)

        await self._store.database.run(write, must_sync=False)

    async def _save_the_rest(self) -> None:
        if waiting := dict(self._unsaved):
            await self._save(waiting)
            self._unsaved = {id_: row for id_, row in self._unsaved.items() if waiting.get(id_) is not row}

    async def _retry(self) -> None:
        while self._unsaved:
            await asyncio.sleep(RETRY_SECONDS)
            with suppress(Failure):
                await self._save_the_rest()

    def _bound_unsaved(self) -> None:
        weight = 0
        for id_, row in list(self._unsaved.items()):
            weight += row.weight
            if weight > MOST_UNSAVED and row.kind != Kind.LOST:
                del self._unsaved[id_]
                self._unsaved.update([_row_of(row.caller, Sight(Kind.LOST, ""))])


def _row_of(caller: str, sight: Sight) -> tuple[str, _Row]:
    """With an id by which a repeated read takes no more room. Sorting also keeps the words' order from the disk."""
    stored = _Stored(sight.source, array("Q", sorted(sight.fingerprints)).tobytes())
    id_ = digest(caller, sight.kind, sight.source, hashlib.sha256(stored.fingerprints).hexdigest())
    return id_, _Row(caller, str(sight.kind), time.time(), time.time(), stored)


def _matches(rows: Sequence[_Row], probes: Sequence[int]) -> dict[int, _Row]:
    """For each probe that any row holds, the one that had it first."""
    if len(probes) > MOST_FINGERPRINTS:  # a set of them would be larger than the whole memory
        wanted = {fingerprint for row in rows for fingerprint in row.fingerprints}.intersection(probes)
    else:
        wanted = set(probes)
    newest_first = sorted(rows, key=lambda row: row.first, reverse=True)
    return {match: row for row in newest_first for match in wanted.intersection(row.fingerprints)}


def _trim(query: Query, caller: str) -> None:
    newer = "SUM(weight) OVER (PARTITION BY kind ORDER BY time DESC) - weight"
    ranked = f"SELECT id, {newer} AS newer FROM forgehand_readings WHERE caller = ?"
    excess = f"SELECT id FROM ({ranked}) AS ranked WHERE newer > ?"
    query(f"DELETE FROM forgehand_readings WHERE id IN ({excess})", caller, MOST_FINGERPRINTS)
