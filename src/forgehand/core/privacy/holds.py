"""The table of the writes that wait for a person, of the questions about them, and of what people have decided."""

import asyncio
import secrets
import time
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from forgehand.core.errors import Failure
from forgehand.core.journal.database import Query
from forgehand.core.journal.values import digest
from forgehand.core.privacy.held import Decision, Hold
from forgehand.core.privacy.store import PrivacyStore, drop_expired_holds

HELD_SECONDS = 3_600
MOST_WAITING = 20  # of one caller
SWEEP_SECONDS = 60

_COLUMNS = "id, caller, subject, state, data"
_INSERT = f"INSERT INTO forgehand_holds ({_COLUMNS}, expires) VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
_WAITING = "FROM forgehand_holds WHERE caller = ? AND state = 'waiting'"


class Holds:
    def __init__(self, store: PrivacyStore) -> None:
        self._store = store
        self._sweeper: asyncio.Task[None] | None = None

    async def add(self, hold: Hold) -> Hold:
        """An equal write that still waits is replaced but keeps its id, since a person may be looking at it."""

        def write(query: Query) -> Hold:
            drop_expired_holds(query)
            equal = query(f"DELETE {_WAITING} AND subject = ? RETURNING id", hold.caller, hold.subject)
            added = replace(hold, id=equal[0][0]) if equal else hold
            self._insert(query, added.id, added.subject, "waiting", added)
            for (id_,) in query(f"SELECT id {_WAITING} ORDER BY expires DESC", hold.caller)[MOST_WAITING:]:
                query("DELETE FROM forgehand_holds WHERE id = ?", id_)
            return added

        added = await self._store.database.run(write)
        if not self._sweeper or self._sweeper.done():
            self._sweeper = asyncio.create_task(self._sweep_while_any_waits())
        return added

    async def waiting(self, callers: Collection[str] | None = None) -> list[Hold]:
        """Those callers', or else everyone's. The oldest first."""
        if callers is None:
            return await self._select("state = 'waiting'")
        if not callers:
            return []
        return await self._select(f"state = 'waiting' AND caller IN ({', '.join('?' * len(callers))})", *callers)

    async def count_waiting(self) -> int:
        """With those that are sealed with another key."""

        def count(query: Query) -> int:
            drop_expired_holds(query)
            return int(query("SELECT COUNT(*) FROM forgehand_holds WHERE state = 'waiting'")[0][0])

        return await self._store.database.run(count)

    async def find(self, id_: str) -> Hold | None:
        """Whether it waits or is decided. None once it has expired, or its approval is used."""
        return next(iter(await self._select("id = ?", id_)), None)

    async def decide(self, hold: Hold, decision: Decision, where: str) -> bool:
        """False if it no longer waits. Only code that has a person's answer may call this."""
        if decision not in hold.choices:
            return False
        decided = replace(hold, text="", decision=decision, decided=f"{decision} {where}")

        def write(query: Query) -> bool:
            drop_expired_holds(query)
            if not query(f"DELETE {_WAITING} AND id = ? RETURNING id", hold.caller, hold.id):
                return False
            query(f"DELETE {_WAITING} AND subject = ?", hold.caller, hold.subject)  # two replicas may each add one
            state = "declined" if decision is Decision.DECLINED else "approved"
            self._insert(query, hold.id, hold.subject, state, decided)
            if decision is Decision.FOR_THE_HOUR:
                for place in hold.destinations:
                    self._insert(query, digest(hold.id, place), _released(place), "released", decided)
            return True

        return await self._store.database.run(write)

    async def take_approval(self, caller: str, subject: str) -> Hold | None:
        """Of several calls that try at once, one gets it."""
        first = "SELECT id FROM forgehand_holds WHERE caller = ? AND subject = ? AND state = 'approved' AND expires > ?"
        statement = f"DELETE FROM forgehand_holds WHERE id IN ({first} LIMIT 1) RETURNING {_COLUMNS}"
        taken = await self._store.database.run(lambda query: query(statement, caller, subject, time.time()))
        return next(iter(self._opened(taken)), None)

    async def give_back(self, approval: Hold) -> None:
        """For one that `take_approval` gave. That cannot go on for ever."""
        expires = min(time.time(), approval.time + HELD_SECONDS) + HELD_SECONDS
        columns = (approval.id, approval.caller, approval.subject, "approved")
        data = self._store.packed(digest(*columns), approval)
        await self._store.database.run(lambda query: query(_INSERT, *columns, data, expires))

    async def release_of(self, caller: str, place: str) -> Hold | None:
        return next(iter(await self._select("caller = ? AND subject = ?", caller, _released(place))), None)

    async def was_declined(self, hold: Hold) -> bool:
        """Whether an equal write was, in the last hour."""
        return bool(await self._select("caller = ? AND subject = ? AND state = 'declined'", hold.caller, hold.subject))

    async def open_question(self, hold: Hold) -> str:
        """A secret ticket, with which the caller's client can bring a person's answer to any replica."""
        ticket = secrets.token_urlsafe(32)
        asked = replace(hold, text="")
        await self._store.database.run(lambda query: self._insert(query, digest(ticket), hold.id, "asked", asked))
        return ticket

    async def asked_about(self, caller: str, ticket: str) -> Hold | None:
        """The hold as it was when the question was put, without its text. None unless that question is open."""
        return next(iter(await self._select("id = ? AND caller = ? AND state = 'asked'", digest(ticket), caller)), None)

    async def close_question(self, ticket: str) -> None:
        statement = "DELETE FROM forgehand_holds WHERE id = ? AND state = 'asked'"
        await self._store.database.run(lambda query: query(statement, digest(ticket)))

    def close(self) -> None:
        if self._sweeper:
            self._sweeper.cancel()

    async def _sweep_while_any_waits(self) -> None:
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            with suppress(Failure):
                if not await self.count_waiting():
                    return

    def _insert(self, query: Query, id_: str, subject: str, state: str, hold: Hold) -> None:
        columns = (id_, hold.caller, subject, state)
        # The seal covers the columns, so that no edit of the table turns a waiting write into an approved one.
        query(_INSERT, *columns, self._store.packed(digest(*columns), hold), time.time() + HELD_SECONDS)

    async def _select(self, condition: str, *values: str) -> list[Hold]:
        statement = f"SELECT {_COLUMNS} FROM forgehand_holds WHERE {condition} AND expires > ? ORDER BY expires"
        return await self._store.database.run(lambda query: self._opened(query(statement, *values, time.time())))

    def _opened(self, rows: list[Any]) -> list[Hold]:
        return [hold for *columns, data in rows if (hold := self._store.unpacked(digest(*columns), data, Hold))]


def _released(place: str) -> str:
    return digest("place", place)
