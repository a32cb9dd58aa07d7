"""Collects what one call writes, and saves it before each request and when the call ends."""

import json
import secrets
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from msgspec import structs

from forgehand.core.errors import Failure, OutcomeUnknown
from forgehand.core.journal.entries import Change, Item, Outcome
from forgehand.core.journal.values import withheld
from forgehand.core.logs import log

if TYPE_CHECKING:
    from forgehand.core.journal.store import Journal

_LEAST_SECRET_CHARACTERS = 8  # a shorter one, such as a header's value, would match ordinary text

_open_item: ContextVar[Item | None] = ContextVar("open item", default=None)


def new_change_id() -> str:
    """Random, so that an id from one journal names nothing in another."""
    return f"c{secrets.token_hex(6)}"


def open_item() -> Item | None:
    """The item to which a request that is sent now belongs."""
    return _open_item.get()


class Recorder:
    def __init__(self) -> None:
        self.change: Change | None = None  # from the first request on, unless the journal is off
        self.items: list[Item] = []
        self.undoes: str | None = None
        self.needs_full_access = False
        self.is_dry_run = False
        self.decision: str | None = None
        self.outsiders_texts: Mapping[str, str] = {}  # with whose each is
        self.is_private: Callable[[str], bool] = lambda text: False
        self._journal: Journal | None = None
        self._numbers: dict[int, int] = {}  # each item's place in `items`, by its id()
        self._accepted: set[int] = set()
        self._unsaved: set[int] = set()
        self._companions: dict[int, tuple[Item, ...]] = {}

    @contextmanager
    def writing(self, item: Item, *companions: Item) -> Iterator[Item]:
        """The requests sent in this block belong to the item. If none is sent, it is not recorded.

        `companions` are the other things that the same requests write to.
        """
        self._companions[id(item)] = companions
        outer = _open_item.set(item)
        outcome = Outcome.DONE
        try:
            yield item
        except BaseException as error:
            outcome = _after_error(error, has_stored=id(item) in self._accepted)
            raise
        finally:
            _open_item.reset(outer)
            for written in (item, *self._companions.pop(id(item), ())):
                if written.outcome is Outcome.UNKNOWN:
                    written.outcome = outcome
                if id(written) in self._numbers:
                    self._unsaved.add(self._numbers[id(written)])

    def begin(self, journal: "Journal", change: Change) -> None:
        if self.change is None:  # two first requests may have been sent together
            self._journal = journal
            self.change = change

    async def will_send(self, item: Item, request: str, hidden: Collection[str]) -> None:
        """Raises unless the intent is on disk."""
        for written in (item, *self._companions.get(id(item), ())):
            if id(written) not in self._numbers:
                self._numbers[id(written)] = len(self.items)
                self.items.append(written)
            written.requests.append(request)
            self._unsaved.add(self._numbers[id(written)])
        await self._save(hidden)

    def accepted(self, item: Item) -> None:
        self._accepted.add(id(item))

    async def finish(self, hidden: Collection[str], *, has_failed: bool) -> None:
        """The writes have happened, so a failure here only leaves the entry at "outcome unknown"."""
        if self.change is None:
            return
        outcomes = {item.outcome for item in self.items if item.counts}
        if not outcomes:
            self.change.outcome = Outcome.REFUSED
        elif Outcome.UNKNOWN in outcomes:
            self.change.outcome = Outcome.UNKNOWN
        else:
            self.change.outcome = Outcome.PARTLY if has_failed else Outcome.DONE
        self._unsaved.update(range(len(self.items)))  # a tool may have completed an item after its block
        try:
            await self._save(hidden)
        except Failure as failure:
            log.warning("journal", extra={"fields": {"outcome": failure.kind, "change": self.change.id}})

    async def _save(self, hidden: Collection[str]) -> None:
        if self._journal and self.change:
            self.change.needs_full_access = self.needs_full_access
            self.change.decision = self.decision
            hidden = [secret for secret in hidden if len(secret) >= _LEAST_SECRET_CHARACTERS]
            for number in self._unsaved:
                self._mark_origins(self.items[number])
            items = {number: _without_secrets(self.items[number], hidden) for number in self._unsaved}
            self._unsaved = set()
            await self._journal.save(self.change, items)

    def _mark_origins(self, item: Item) -> None:
        for name, value in (*item.before.items(), *item.after.items()):
            if isinstance(value, str) and value.strip() and value in self.outsiders_texts:
                item.outsiders[name] = self.outsiders_texts[value]
        item.is_private = any(isinstance(value, str) and self.is_private(value) for value in item.before.values())


def _after_error(error: BaseException, *, has_stored: bool) -> Outcome:
    if isinstance(error, OutcomeUnknown) or not isinstance(error, Failure):
        return Outcome.UNKNOWN
    return Outcome.PARTLY if has_stored else Outcome.REFUSED


def _without_secrets(item: Item, hidden: Collection[str]) -> Item:
    def holds_one(value: Any) -> bool:
        text = json.dumps(value)
        return any(json.dumps(secret)[1:-1] in text for secret in hidden)

    def masked(text: str) -> str:
        for secret in hidden:
            text = text.replace(secret, "[secret]")
        return text

    def kept(values: dict[str, Any]) -> dict[str, Any]:
        return {name: withheld(value) if holds_one(value) else value for name, value in values.items()}

    item = structs.replace(item, what=masked(item.what), requests=[masked(request) for request in item.requests])
    item.before = kept(item.before)
    item.after = kept(item.after)
    if holds_one([item.address, item.url]):
        return structs.replace(item, kind=None, address={}, url=None, one_way="Its name holds a secret")
    return item
