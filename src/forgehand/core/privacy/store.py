"""The tables of what each caller has read and of the held writes. They are in the journal's database.

In version 1, each `data` column holds a record from `memory.py` or `held.py` as MessagePack, sealed as the journal's.
"""

import time
from typing import TypeVar

import msgspec

from forgehand.core.config.settings import Settings
from forgehand.core.journal.database import Database, Query, location_of, tables
from forgehand.core.journal.sealing import Sealer

Stored = TypeVar("Stored")

VERSION = 1
_TABLES = """
CREATE TABLE IF NOT EXISTS forgehand_readings (
    id TEXT PRIMARY KEY, caller TEXT NOT NULL, kind TEXT NOT NULL, first_time DOUBLE PRECISION NOT NULL,
    time DOUBLE PRECISION NOT NULL, weight INTEGER NOT NULL, data BYTEA NOT NULL);
CREATE INDEX IF NOT EXISTS forgehand_readings_by_caller ON forgehand_readings (caller, kind, time);
CREATE INDEX IF NOT EXISTS forgehand_readings_by_time ON forgehand_readings (time);
CREATE TABLE IF NOT EXISTS forgehand_holds (
    id TEXT PRIMARY KEY, caller TEXT NOT NULL, subject TEXT NOT NULL, state TEXT NOT NULL,
    expires DOUBLE PRECISION NOT NULL, data BYTEA NOT NULL);
CREATE INDEX IF NOT EXISTS forgehand_holds_by_caller ON forgehand_holds (caller, subject)
"""


def drop_expired_holds(query: Query) -> None:
    query("DELETE FROM forgehand_holds WHERE expires < ?", time.time())


def _set_up(query: Query) -> None:
    tables("forgehand_privacy", VERSION, _TABLES)(query)
    drop_expired_holds(query)  # the process that added them may have ended


class PrivacyStore:
    def __init__(self, settings: Settings) -> None:
        self.database = Database(location_of(settings), _set_up)
        self._sealer = Sealer(settings, is_shared=self.database.is_shared)

    def packed(self, name: str, record: msgspec.Struct) -> bytes:
        return self._sealer.seal(name, msgspec.msgpack.encode(record))

    def unpacked(self, name: str, data: bytes, kind: type[Stored]) -> Stored | None:
        """None if it was sealed with another key, or is damaged."""
        plain = self._sealer.open(name, data)
        try:
            return None if plain is None else msgspec.msgpack.decode(plain, type=kind)
        except msgspec.DecodeError:
            return None
