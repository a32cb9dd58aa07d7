"""The part of the journal that belongs to the caller."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from forgehand.changes.visibility import readable
from forgehand.core.client import Client
from forgehand.core.config.instances import FORGEJO
from forgehand.core.config.settings import JOURNAL_KEY_VARIABLE
from forgehand.core.errors import NotFound, Unauthenticated, Unavailable
from forgehand.core.journal.entries import Entry, Item
from forgehand.core.journal.store import Found, Journal, Search
from forgehand.core.operations import Call, Group
from forgehand.core.parallel import gather_limited
from forgehand.core.writes.owners import owner_on
from forgehand.forgejo.client import Forge
from forgehand.redmine.client import Redmine

SEALED = f"encrypted with a key other than this server's {JOURNAL_KEY_VARIABLE}"


@dataclass(frozen=True)
class OwnJournal(Group):
    call: Call
    journal: Journal
    clients: dict[str, Client]  # by the owner of the entries

    @classmethod
    async def provide(cls, call: Call) -> Self:
        connected: list[Client] = []
        refusals = []
        for instance in call.settings.instances:
            try:
                connected.append((Forge if instance.backend is FORGEJO else Redmine).provide(call, instance.name))
            except Unauthenticated as refusal:  # the caller may use only some of the instances
                refusals.append(refusal)
        if refusals and not connected:
            raise refusals[0]
        owners = await gather_limited(lambda client: owner_on(call, client.http.instance), connected)
        clients = {key: client for client, owner in zip(connected, owners, strict=True) for key in owner.keys}
        return cls(call, call.shared.journal(call.settings), clients)

    def client_for(self, entry: Entry) -> Client:
        return self.clients[entry.change.owner]

    async def find(self, search: Search, limit: int) -> list[Found]:
        """Nothing of these may be shown before `visible` has passed it."""
        return await self.journal.find(replace(search, owners=list(self.clients)), limit)

    async def named(self, change_id: str) -> Found:
        for found in await self.find(Search(id=change_id.strip().lower()), 1):
            return found
        raise unknown_change(change_id)

    async def opened(self, found: Found) -> tuple[Entry, list[Item]]:
        """The entry, and those of its items that the caller may see."""
        if found.entry is None:
            raise Unavailable(f"Change {found.position.id} is {SEALED}", "Ask this server's operator")
        return found.entry, (await self.visible([found.entry]))[0]

    async def visible(self, entries: Sequence[Entry]) -> list[list[Item]]:
        """For each entry, the items that the caller may see."""
        hidden: set[int] = set()
        for client in {id(client): client for client in map(self.client_for, entries)}.values():
            items = [item for entry in entries if self.client_for(entry) is client for item in entry.items]
            verdicts = await readable(client, items)
            hidden |= {id(item) for item, is_readable in zip(items, verdicts, strict=True) if not is_readable}
        return [[item for item in entry.items if id(item) not in hidden] for entry in entries]


def unknown_change(change_id: str) -> NotFound:
    cause = f"You have no change {change_id[:40]!r}, or it has expired, or you can no longer read what it changed"
    return NotFound(cause, "list_my_changes gives the ids")
