"""The journal's tables.

In version 1, each `data` column holds the JSON of a type from `entries.py`, sealed or plain. The other columns exist to
find rows, and hold only ids, digests and Unix times.
"""

import os
import time
from collections.abc import Collection, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec

from forgehand.core.config.local_paths import expanded
from forgehand.core.config.settings import Settings, is_postgres
from forgehand.core.journal.database import Database, Query, location_of, tables
from forgehand.core.journal.entries import Change, Entry, Item, Outcome, User
from forgehand.core.journal.sealing import Sealer
from forgehand.core.journal.values import digest

Stored = TypeVar("Stored")

VERSION = 1
_DAY = 86_400
_INSTANT = 0.000_01
_SWEEP_SECONDS = 60
_SWEPT_AT_ONCE = 200  # so that no write waits long for it
_TABLES = """
CREATE TABLE IF NOT EXISTS forgehand_changes (
    id TEXT PRIMARY KEY, time DOUBLE PRECISION NOT NULL, expires DOUBLE PRECISION NOT NULL,
    owner TEXT NOT NULL, login TEXT NOT NULL, awaits_undo INTEGER NOT NULL, data BYTEA NOT NULL);
CREATE INDEX IF NOT EXISTS forgehand_changes_by_owner ON forgehand_changes (owner, time, id);
CREATE INDEX IF NOT EXISTS forgehand_changes_by_login ON forgehand_changes (login, time, id);
CREATE INDEX IF NOT EXISTS forgehand_changes_by_time ON forgehand_changes (time, id);
CREATE INDEX IF NOT EXISTS forgehand_changes_by_expiry ON forgehand_changes (expires);
CREATE TABLE IF NOT EXISTS forgehand_items (
    change_id TEXT NOT NULL, number INTEGER NOT NULL, data BYTEA NOT NULL, PRIMARY KEY (change_id, number));
CREATE TABLE IF NOT EXISTS forgehand_users (
    token TEXT PRIMARY KEY, expires DOUBLE PRECISION NOT NULL, data BYTEA NOT NULL)
"""


@dataclass(frozen=True, order=True)
class Position:
    """A place in the journal's order."""

    time: float
    id: str


@dataclass(frozen=True)
class Found:
    position: Position
    entry: Entry | None  # None if it was sealed with another key, or is damaged


@dataclass(frozen=True)
class Search:
    owners: Collection[str] | None = None
    login: str | None = None
    since: float = 0.0
    before: Position | None = None
    id: str | None = None
    awaits_undo: bool = False


class _KnownToken(msgspec.Struct):
    user: User | None


async def has_journal(settings: Settings) -> bool:
    """Creates none."""
    location = location_of(settings)
    if not is_postgres(location):
        return os.access(expanded(location), os.F_OK)
    with closing(Database(location, lambda query: None)) as database:
        return bool(await database.run(lambda query: query("SELECT to_regclass('forgehand_journal')")[0][0]))


class Journal:
    def __init__(self, settings: Settings) -> None:
        self.database = Database(location_of(settings), tables("forgehand_journal", VERSION, _TABLES))
        self._sealer = Sealer(settings, is_shared=self.database.is_shared)
        self._seconds = settings.journal_days * _DAY
        self._next_sweep = 0.0

    async def save(self, change: Change, items: Mapping[int, Item]) -> None:
        """Adds or replaces the change, and those of its items, by number, in one transaction."""
        login = digest((change.user or "").casefold())
        row = (change.time + self._seconds, change.owner, login, int(change.awaits_undo))
        data = self._packed(change.id, change)
        item_rows = [(change.id, number, self._packed(f"{change.id} {number}", items[number])) for number in items]

        def write(query: Query) -> None:
            # Clocks are set back, and those of replicas differ, but an undo must find what was really the last change.
            latest = query("SELECT MAX(time) FROM forgehand_changes")[0][0] or 0
            query(
                "INSERT INTO forgehand_changes VALUES (?, ?, ?, ?, ?, ?, ?) "
                "ON CONFLICT (id) DO UPDATE SET awaits_undo = excluded.awaits_undo, data = excluded.data",
                change.id,
                max(change.time, latest + _INSTANT),
                *row,
                data,
            )
            for item_row in item_rows:
                query(
                    "INSERT INTO forgehand_items VALUES (?, ?, ?) "
                    "ON CONFLICT (change_id, number) DO UPDATE SET data = excluded.data",
                    *item_row,
                )
            self._sweep(query)

        # Only an intent waits for the disk. If a power cut loses the outcome, the entry says that it is unknown.
        await self.database.run(write, must_sync=change.outcome is Outcome.UNKNOWN)

    async def check(self) -> None:
        """Raises whatever would refuse a write."""
        self._sealer.seal("", b"")
        await self.database.run(lambda query: query("UPDATE forgehand_journal SET version = version"))

    async def find(self, search: Search, limit: int) -> list[Found]:
        """The newest first."""

        def read(query: Query) -> list[Found]:
            rows = []
            for owner in [None] if search.owners is None else search.owners:  # one at a time, to walk the index
                conditions, values = self._conditions(search, owner)
                matching = f"SELECT time, id, data FROM forgehand_changes WHERE {conditions}"
                rows += query(f"{matching} ORDER BY time DESC, id DESC LIMIT ?", *values, limit)
            newest = sorted(rows, reverse=True)[:limit]
            return [Found(Position(time_, id_), self._entry(query, id_, data)) for time_, id_, data in newest]

        return await self.database.run(read)

    async def knows(self, token: str) -> tuple[bool, User | None]:
        """Whether the instance was asked whose the token is, and its answer. `token` is a digest."""
        statement = "SELECT data FROM forgehand_users WHERE token = ? AND expires > ?"
        for (data,) in await self.database.run(lambda query: query(statement, token, time.time())):
            if known := self._unpacked(token, data, _KnownToken):
                return True, known.user
        return False, None

    async def learn(self, token: str, user: User | None) -> None:
        statement = (
            "INSERT INTO forgehand_users VALUES (?, ?, ?) "
            "ON CONFLICT (token) DO UPDATE SET expires = excluded.expires, data = excluded.data"
        )
        data = self._packed(token, _KnownToken(user))
        await self.database.run(lambda query: query(statement, token, time.time() + _DAY, data))

    def _conditions(self, search: Search, owner: str | None) -> tuple[str, list[Any]]:
        conditions: dict[str, list[Any]] = {"time >= ?": [search.since]}
        conditions["expires + 0 > ?"] = [time.time()]  # the sum keeps the database from choosing that column's index
        if owner:
            conditions["owner = ?"] = [owner]
        if search.login:
            conditions["login = ?"] = [digest(search.login.casefold())]
        if search.id is not None:
            conditions["id = ?"] = [search.id]
        if search.before:
            conditions["(time, id) < (?, ?)"] = [search.before.time, search.before.id]
        if search.awaits_undo:
            conditions["awaits_undo = 1"] = []
        return " AND ".join(conditions), [value for values in conditions.values() for value in values]

    def _entry(self, query: Query, id_: str, data: bytes) -> Entry | None:
        change = self._unpacked(id_, data, Change)
        items = []
        for number, packed in query("SELECT number, data FROM forgehand_items WHERE change_id = ? ORDER BY 1", id_):
            item = self._unpacked(f"{id_} {number}", packed, Item)
            if item is None:
                return None
            items.append(item)
        return Entry(change, items) if change else None

    def _sweep(self, query: Query) -> None:
        now = time.time()
        if now < self._next_sweep:
            return
        expired = query(
            "SELECT id FROM forgehand_changes WHERE expires < ? ORDER BY expires LIMIT ?", now, _SWEPT_AT_ONCE
        )
        for (id_,) in expired:
            query("DELETE FROM forgehand_items WHERE change_id = ?", id_)
            query("DELETE FROM forgehand_changes WHERE id = ?", id_)
        query("DELETE FROM forgehand_users WHERE expires < ?", now)
        if len(expired) < _SWEPT_AT_ONCE:
            self._next_sweep = now + _SWEEP_SECONDS

    def _packed(self, name: str, record: msgspec.Struct) -> bytes:
        return self._sealer.seal(name, msgspec.json.encode(record))

    def _unpacked(self, name: str, data: bytes, kind: type[Stored]) -> Stored | None:
        plain = self._sealer.open(name, data)
        try:
            return None if plain is None else msgspec.json.decode(plain, type=kind)
        except msgspec.DecodeError:  # one damaged row must not hide the others
            return None
