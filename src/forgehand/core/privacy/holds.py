"""The table of the writes that wait for a person, and of what people have released."""

import time

import msgspec

from forgehand.core.journal.database import Query
from forgehand.core.journal.values import digest
from forgehand.core.privacy.held import Decision, Hold
from forgehand.core.privacy.store import PrivacyStore

HELD_SECONDS = 3_600
MOST_WAITING = 20  # of one caller


class Holds:
    def __init__(self, store: PrivacyStore) -> None:
        self._store = store

    async def add(self, hold: Hold) -> None:
        """Replaces an equal one that still waits."""
        row = (
            hold.id,
            hold.caller,
            hold.subject,
            "waiting",
            hold.time + HELD_SECONDS,
            self._store.packed(hold.id, hold),
        )

        def write(query: Query) -> None:
            query("DELETE FROM forgehand_holds WHERE expires < ?", time.time())
            waiting = "FROM forgehand_holds WHERE caller = ? AND state = 'waiting'"
            query(f"DELETE {waiting} AND subject = ?", hold.caller, hold.subject)
            query("INSERT INTO forgehand_holds VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", *row)
            for (id_,) in query(f"SELECT id {waiting} ORDER BY expires DESC", hold.caller)[MOST_WAITING:]:
                query("DELETE FROM forgehand_holds WHERE id = ?", id_)

        await self._store.database.run(write)

    async def waiting(self) -> list[Hold]:
        """Everyone's, the oldest first."""
        statement = "SELECT id, data FROM forgehand_holds WHERE state = 'waiting' AND expires > ? ORDER BY expires"
        return self._opened(await self._store.database.run(lambda query: query(statement, time.time())))

    async def decide(self, hold: Hold, decision: Decision, where: str) -> bool:
        """False if it no longer waits. Only code that has a person's answer may call this."""
        hold.decided = f"{decision} {where}"
        expires = time.time() + HELD_SECONDS
        kept = msgspec.structs.replace(hold, text="")
        rows = []
        if decision is not Decision.DECLINED:
            rows.append((hold.id, hold.caller, hold.subject, "approved", expires, self._store.packed(hold.id, kept)))
        if decision is Decision.FOR_THE_HOUR and hold.can_release_place:
            for place in hold.destinations:
                id_ = f"{hold.id} {len(rows)}"
                rows.append((id_, hold.caller, _released(place), "released", expires, self._store.packed(id_, kept)))

        def write(query: Query) -> bool:
            statement = "DELETE FROM forgehand_holds WHERE id = ? AND state = 'waiting' AND expires > ? RETURNING id"
            if not query(statement, hold.id, time.time()):
                return False
            for row in rows:
                query("INSERT INTO forgehand_holds VALUES (?, ?, ?, ?, ?, ?)", *row)
            return True

        return await self._store.database.run(write)

    async def take_approval(self, caller: str, subject: str) -> Hold | None:
        """Of several calls that try at once, one gets it."""
        first = "SELECT id FROM forgehand_holds WHERE caller = ? AND subject = ? AND state = 'approved' AND expires > ?"
        statement = f"DELETE FROM forgehand_holds WHERE id IN ({first} LIMIT 1) RETURNING id, data"
        taken = await self._store.database.run(lambda query: query(statement, caller, subject, time.time()))
        return next(iter(self._opened(taken)), None)

    async def give_back(self, approval: Hold) -> None:
        """For one that `take_approval` gave. That cannot go on for ever."""
        expires = min(time.time(), approval.time + HELD_SECONDS) + HELD_SECONDS
        row = (approval.id, approval.caller, approval.subject, "approved", expires)
        insert = "INSERT INTO forgehand_holds VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
        await self._store.database.run(lambda query: query(insert, *row, self._store.packed(approval.id, approval)))

    async def release_of(self, caller: str, place: str) -> Hold | None:
        statement = "SELECT id, data FROM forgehand_holds WHERE caller = ? AND subject = ? AND expires > ?"
        found = await self._store.database.run(lambda query: query(statement, caller, _released(place), time.time()))
        return next(iter(self._opened(found)), None)

    def _opened(self, rows: list[tuple[str, bytes]]) -> list[Hold]:
        return [hold for id_, data in rows if (hold := self._store.unpacked(id_, data, Hold))]


def _released(place: str) -> str:
    return digest("place", place)
