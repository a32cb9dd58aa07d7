"""What an undo works on, and the rule that it never overwrites later work."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from contextlib import AbstractAsyncContextManager, AbstractContextManager, nullcontext
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Self

from forgehand.core.client import Client
from forgehand.core.journal.entries import Action, Item, Outcome
from forgehand.core.journal.values import (
    Values,
    as_values,
    differing,
    in_words,
    is_withheld,
    same,
    shown_pair,
    without,
)

CHANGED_SINCE = "changed since, to "  # what follows quotes the values


@dataclass
class Undone:
    """What undoing one item did or, in a dry run, would do."""

    did: str | None = None  # such as "removed", where no fields tell it
    replaced: dict[str, Any] = field(default_factory=dict)  # what the restored fields held
    restored: dict[str, Any] = field(default_factory=dict)
    left: list[str] = field(default_factory=list)  # each says what stays as it is, and why


@dataclass(frozen=True)
class Subject(ABC):
    """One thing on an instance. Its first field is a client, and the others are its address, which the journal stores.

    A tool wraps its requests in `changing` or `removing`, or gives `made` to `Write.making`.
    """

    kind: ClassVar[str]  # part of the stored format

    @classmethod
    def at(cls, client: Any, address: Values) -> Self:
        """`client` is that of the whole instance."""
        arguments = {fields(cls)[0].name: client, **address}
        return cls(**arguments)

    @property
    def client(self) -> Client:
        client: Client = getattr(self, fields(self)[0].name)
        return client

    @property
    def address(self) -> dict[str, Any]:
        return {member.name: getattr(self, member.name) for member in fields(self)[1:]}

    @property
    @abstractmethod
    def what(self) -> str:
        """Such as "issue #7"."""

    @property
    @abstractmethod
    def url(self) -> str:
        """Its web page."""

    @abstractmethod
    async def undo(self, item: Item, *, dry_run: bool) -> Undone:
        """Its own writes are verified and recorded like any others."""

    def changing(
        self, before: Values, intended: Values, by_member: Collection[str] = ()
    ) -> AbstractContextManager[Item]:
        """In the block, pass what the server then holds to the item's `stored`, if that can differ from `intended`."""
        item = self._item(Action.CHANGED, before, intended)
        item.by_member = list(by_member)
        return self.client.call.recorder.writing(item)

    def making(self, intended: Values) -> AbstractContextManager[Item]:
        """For a thing whose address is known before it is made, such as a branch."""
        return self.client.call.recorder.writing(self.made(intended))

    def removing(self, before: Values) -> AbstractContextManager[Item]:
        return self.client.call.recorder.writing(self._item(Action.REMOVED, before, {}))

    def made(self, values: Values) -> Item:
        return self._item(Action.MADE, {}, values)

    def _item(self, action: Action, before: Values, after: Values) -> Item:
        return Item(action, self.what, self.kind, self.address, as_values(before), as_values(after), url=self.url)


@dataclass(frozen=True)
class Stateful(Subject):
    """A subject with fields. A field is restored only if it still holds what was written."""

    removal: ClassVar[str] = "removed"  # what `remove` does

    @abstractmethod
    async def read(self, names: list[str]) -> Values | None:
        """At least those fields as they are now, or None if it does not exist."""

    async def restore(self, wanted: Values, now: Values) -> dict[str, str] | None:
        """Writes the `wanted` fields. It may return the obstacles that showed only in the attempt."""
        raise TypeError(f"{self.kind} records no edits")

    async def remove(self, now: Values) -> None:
        raise TypeError(f"{self.kind} records nothing as made")

    async def bring_back(self, before: Values) -> None:
        raise TypeError(f"{self.kind} records no removals")

    async def obstacles(self, wanted: Values, now: Values) -> dict[str, str]:
        """Why some of the wanted fields cannot be written, so that the others can be."""
        return {}

    async def why_kept(self, made_with: Values, now: Values) -> str | None:
        """Why a thing that the call made must stay, such as that someone has worked on it."""
        changed = [name for name, value in made_with.items() if not same(value or None, now.get(name) or None)]
        return f"it was changed since ({', '.join(changed)})" if changed else None

    def locked(self) -> AbstractAsyncContextManager[object]:
        """The lock that this process's own writes to it hold, if any."""
        return nullcontext()

    async def undo(self, item: Item, *, dry_run: bool) -> Undone:
        async with self.locked():
            now = await self.read(list({**item.before, **item.after}))
            if item.action is Action.MADE:
                return await self._unmake(item, now, dry_run=dry_run)
            if item.action is Action.REMOVED:
                return await self._unremove(item, now, dry_run=dry_run)
            if now is None:
                return Undone(left=["it no longer exists"])
            return await self._unchange(item, now, dry_run=dry_run)

    async def _unmake(self, item: Item, now: Values | None, *, dry_run: bool) -> Undone:
        if now is None:
            return Undone()
        if why := await self.why_kept(item.after, now):
            return Undone(left=[why])
        if not dry_run:
            await self.remove(now)
        return Undone(self.removal)

    async def _unremove(self, item: Item, now: Values | None, *, dry_run: bool) -> Undone:
        if now is not None:
            is_as_before = all(same(value, now.get(name)) for name, value in item.before.items())
            return Undone() if is_as_before else Undone(left=["another one is in its place"])
        if not dry_run:
            await self.bring_back(item.before)
        return Undone("brought back")

    async def _unchange(self, item: Item, now: Values, *, dry_run: bool) -> Undone:
        undone = Undone()
        wanted = {}
        for name in differing(item.before, item.after):
            before, held = item.before.get(name), now.get(name)
            if name in item.restored or same(held, before):
                continue
            if is_withheld(before):
                undone.left.append(f"{name}: the journal does not keep its old value")
            elif same(held, item.after.get(name)):
                wanted[name] = before
            elif name not in item.by_member or (members := _members_back(item, name, held)) is None:
                old, new = map(in_words, shown_pair(before, held))
                undone.left.append(f"{name}: {CHANGED_SINCE}{new}; before the call it was {old}")
            elif not same(members, held):
                wanted[name] = members
        obstacles = await self.obstacles(wanted, now) if wanted else {}
        undone.left += [f"{name}: {why}" for name, why in obstacles.items()]
        undone.restored = {name: value for name, value in wanted.items() if name not in obstacles}
        undone.replaced = {name: now.get(name) for name in undone.restored}
        if undone.restored and not dry_run:
            for name, why in (await self.restore(dict(undone.restored), now) or {}).items():
                undone.left.append(f"{name}: {why}")
                del undone.restored[name]
        return undone


def _members_back(item: Item, name: str, now: list[Any] | None) -> list[Any] | None:
    """The list without what was added and with what was taken, or None if someone has redone part of that choice."""
    before, after = item.before.get(name), item.after.get(name)
    added, taken = without(after, before), without(before, after)
    missing, back = without(added, now), without(taken, without(taken, now))
    if len(missing) == len(added) and len(back) == len(taken):
        return now or []
    if (missing or back) and item.outcome is Outcome.DONE:  # otherwise the call itself may have stopped halfway
        return None
    return without(now, added) + without(taken, now)
