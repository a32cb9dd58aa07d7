"""The part of the journal that belongs to the caller."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Self

from forgehand.changes.screening import screened
from forgehand.changes.visibility import readable
from forgehand.core.client import Client
from forgehand.core.config.instances import FORGEJO, Instance
from forgehand.core.config.settings import JOURNAL_KEY_VARIABLE
from forgehand.core.errors import Failure, NotFound, Unavailable
from forgehand.core.journal.entries import Entry, Item
from forgehand.core.journal.store import Found, Journal, Search
from forgehand.core.operations import Call, Group
from forgehand.core.parallel import gather_limited
from forgehand.core.writes.owners import owner_on
from forgehand.forgejo.client import Forge
from forgehand.redmine.client import Redmine

SEALED = f"encrypted with a key other than this server's {JOURNAL_KEY_VARIABLE}, or damaged"


@dataclass(frozen=True)
class OwnJournal(Group):
    call: Call
    journal: Journal
    clients: dict[str, Client]  # by the owner of the entries
    unasked: dict[Instance, Failure]  # these could not say who the caller is, or what they may read

    @classmethod
    async def provide(cls, call: Call) -> Self:
        connected: list[Client] = []
        refusals = []
        unasked = {}
        for instance in call.settings.instances:
            if instance.backend.name in call.denials.backends:
                continue
            try:
                connected.append((Forge if instance.backend is FORGEJO else Redmine).provide(call, instance.name))
            except Failure as refusal:
                refusals.append(refusal)
                if call.caller.tokens is None or instance in call.caller.tokens:  # or else they do not use it
                    unasked[instance] = refusal
        if refusals and not connected:
            raise refusals[0]
        owners = await gather_limited(lambda client: owner_on(call, client.http.instance), connected)
        clients: dict[str, Client] = {}
        for client, owner in zip(connected, owners, strict=True):
            if owner.failure:
                unasked[client.http.instance] = owner.failure
            else:
                clients |= dict.fromkeys(owner.keys, client)
        return cls(call, call.shared.stores(call.settings).journal, clients, unasked)

    @property
    def owners(self) -> list[str]:
        """On the instances that have not failed in this call."""
        return [owner for owner, client in self.clients.items() if client.http.instance not in self.unasked]

    def require_every_instance(self, next_step: str = "") -> None:
        for instance, failure in self.unasked.items():
            cause = f"Your changes on {instance.url} cannot be checked. {failure.cause}"
            raise type(failure)(cause, ". ".join(filter(None, [failure.next_step, next_step])))

    def client_for(self, entry: Entry) -> Client:
        return self.clients[entry.change.owner]

    def to_show(self, entry: Entry, items: Sequence[Item]) -> list[Item]:
        return [screened(self.client_for(entry), item) for item in items]

    async def find(self, search: Search, limit: int) -> list[Found]:
        """Nothing of these may be shown before `visible` has passed it."""
        oldest = time.time() - timedelta(days=self.call.settings.journal_days).total_seconds()
        return await self.journal.find(replace(search, owners=self.owners, since=max(search.since, oldest)), limit)

    async def named(self, change_id: str) -> Found:
        for found in await self.find(Search(id=change_id.strip().lower().replace("\0", "?")), 1):
            return found
        self.require_every_instance()
        raise unknown_change(change_id)

    async def opened(self, found: Found) -> tuple[Entry, list[Item]]:
        """The entry, and those of its items that the caller may see."""
        if found.entry is None:
            raise Unavailable(f"Change {found.position.id} is {SEALED}", "Ask this server's operator")
        (items,) = await self.visible([found.entry])
        if failure := self.unasked.get(self.client_for(found.entry).http.instance):
            raise failure
        return found.entry, items

    async def visible(self, entries: Sequence[Entry]) -> list[list[Item]]:
        """For each entry, the items that the caller may see. An instance that fails is added to `unasked`."""
        hidden: set[int] = set()
        for client in {id(client): client for client in map(self.client_for, entries)}.values():
            items = [item for entry in entries if self.client_for(entry) is client for item in entry.items]
            try:
                verdicts = await readable(client, items)
            except Failure as failure:
                self.unasked[client.http.instance] = failure
                verdicts = [False] * len(items)
            hidden |= {id(item) for item, is_readable in zip(items, verdicts, strict=True) if not is_readable}
        return [[item for item in entry.items if id(item) not in hidden] for entry in entries]


def unknown_change(change_id: str) -> NotFound:
    cause = f"You have no change {change_id[:40]!r}, or it has expired, or you can no longer read what it changed"
    return NotFound(cause, "list_my_changes gives the ids")
