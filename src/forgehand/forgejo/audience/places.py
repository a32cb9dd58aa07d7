"""Finds out who can read a repository or an organization.

A read trusts a minute's memory that a repository is private, which errs towards keeping its text in. Nothing else is
trusted from one call to the next: a write asks again, and so does a read of what was public.
"""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol, Self, TypeVar

from forgehand.core.client import CACHED_SECONDS
from forgehand.core.config.credentials import across_renewals
from forgehand.core.errors import Failure
from forgehand.core.http.connection import Connection, Segment
from forgehand.core.http.responses import Response
from forgehand.core.journal.entries import User
from forgehand.core.operations import Call, Effect
from forgehand.core.parallel import both
from forgehand.core.privacy.reading import Audience
from forgehand.forgejo.policy import Policy
from forgehand.forgejo.products import Product
from forgehand.forgejo.records import RawRepository, RawUser

Value = TypeVar("Value")

FIRST_PAGE: dict[str, Any] = {"page": 1, "limit": 50}
_DAY = 86_400


class Reader(Protocol):
    """The client of a whole forge, whose reads are not noted."""

    @property
    def call(self) -> Call: ...

    @property
    def http(self) -> Connection: ...

    @property
    def policy(self) -> Policy: ...

    @property
    def anonymous(self) -> Self: ...

    def label(self, place: str) -> str: ...

    async def is_open(self, *path: Segment) -> bool: ...

    async def user(self) -> User | None: ...

    async def product(self) -> Product: ...

    async def response(self, *path: Segment, **query: Any) -> Response: ...

    async def get(self, kind: type[Value], *path: Segment, key: str | None = None, **query: Any) -> Value: ...

    async def get_all(self, kind: type[Value], *path: Segment, key: str | None = None, **query: Any) -> list[Value]: ...

    async def cached(self, key: Hashable, load: Callable[[], Awaitable[Value]]) -> Value: ...


@dataclass(frozen=True)
class Place:
    """A repository."""

    name: str
    audience: Audience
    record: RawRepository = field(default_factory=RawRepository)

    @property
    def is_private(self) -> bool:
        return self.audience is Audience.PRIVATE

    @property
    def path(self) -> tuple[str, ...]:
        return ("repos", *self.name.split("/", 1))


@dataclass
class _Lately:
    """What one token has learnt in this minute."""

    private: dict[str, Place] = field(default_factory=dict)
    has_listed_private: bool = False


@dataclass
class _Hints:
    """What was so the last time. It decides only which look-ups are sent first."""

    is_closed: bool = False
    lacks_scope: bool = False


def is_for_members(repository: RawRepository) -> bool:
    """A repository is no more visible than its owner. `internal` means that the owner is private."""
    return repository.private or repository.internal or repository.owner.visibility == "private"


class Places:
    """One call's look-ups on one instance. Each is sent once, and none raises a `Failure` but `record`."""

    def __init__(self, forge: Reader) -> None:
        self.forge = forge
        call, http = forge.call, forge.http
        self._lately = call.shared.kept((http.instance, http.token, "places"), CACHED_SECONDS, _Lately)
        self._hints = call.shared.kept((http.instance, across_renewals(http.token), "hints on places"), _DAY, _Hints)
        # Outsiders may have written in a repository that has just become public.
        self._trusts_memory = call.operation.effect is Effect.READ and not call.reading.hides_outsiders
        self._started: dict[Hashable, asyncio.Future[Any]] = {}
        self._told: dict[str, RawRepository] = {}

    def start(self, key: Hashable, load: Callable[[], Awaitable[object]]) -> None:
        async def finish(task: Awaitable[object]) -> None:
            with suppress(Failure):
                await task

        if key not in self._started:
            self._started[key] = asyncio.ensure_future(load())
            self.forge.call.reading.beside(finish(self._started[key]))

    async def once(self, key: Hashable, load: Callable[[], Awaitable[Value]]) -> Value:
        """A caller that is cancelled leaves the look-up to the others."""
        self.start(key, load)
        task: asyncio.Future[Value] = self._started[key]
        return task.result() if task.done() else await asyncio.shield(task)

    async def record(self, *path: str) -> Response:
        """The answer for a repository or an organization, which the call's own read of it shares."""
        return await self.once(("record", "/".join(path).casefold()), partial(self.forge.response, *path))

    def ask_if_open(self) -> None:
        self.start("is open", self._is_open)

    async def is_open(self) -> bool:
        return await self.once("is open", self._is_open)

    def look_up(self, name: str) -> None:
        self.start(name.casefold(), partial(self._repository, name))

    async def repository(self, name: str) -> Place:
        return await self.once(name.casefold(), partial(self._repository, name))

    def list_private(self) -> None:
        """Spares a list whose rows only name their repositories a look-up after its answer."""
        if not (self._trusts_memory and self._lately.has_listed_private):
            self.start("private ones", self._list_private)

    async def named(self, name: str) -> Place:
        """A repository that an answer names."""
        if "private ones" in self._started and name.casefold() not in self._started:
            await self.once("private ones", self._list_private)
        return await self.repository(name)

    async def mentioned(self, name: str) -> Place | None:
        """A repository that a text names, if there may be one. It is known too late to be asked about in parallel."""
        place = await self.repository(name)
        if place.audience is Audience.UNKNOWN:
            response = await or_else(None, self.record(*place.path))
            if response and response.status == 404:
                return None
        return place

    async def described(self, record: RawRepository) -> Place:
        """A repository whose record is at hand."""
        if not is_for_members(record) and await self.is_open():
            self._lately.private.pop(record.full_name.casefold(), None)
            return Place(record.full_name, Audience.PUBLIC, record)
        place = Place(record.full_name, Audience.PRIVATE, record)
        self._lately.private[place.name.casefold()] = place
        return place

    async def organization(self, name: str) -> Audience:
        return await self.once(("organization", name.casefold()), partial(self._owner, "orgs", name))

    async def own_account(self) -> Audience:
        return await self._owner("user")

    async def of_visibility(self, visibility: str | None) -> Audience:
        """An owner that is `limited` is seen by all who have signed in."""
        return Audience.PUBLIC if visibility != "private" and await self.is_open() else Audience.PRIVATE

    async def shows_visitors(self, read: Callable[[], Awaitable[object]]) -> bool:
        """Whether an anonymous read succeeds."""
        return not await self._is_still_closed() and bool(await or_else(None, read())) and await self.is_open()

    async def _is_open(self) -> bool:
        is_open = await self.forge.is_open("repos", "search")
        self._hints.is_closed = not is_open
        return is_open

    async def _is_still_closed(self) -> bool:
        """Unless it was closed the last time, that is asked beside the look-up and not before it."""
        self.ask_if_open()
        was_closed = self._hints.is_closed or self.forge.http.instance.is_open is False
        return was_closed and not await self.is_open()

    async def _repository(self, name: str) -> Place:
        key = name.casefold()
        if key in self._told:
            return await self.described(self._told[key])
        if self._trusts_memory and key in self._lately.private:
            return self._lately.private[key]
        if await self._is_still_closed():
            return Place(name, Audience.PRIVATE)
        unknown = Place(name, Audience.UNKNOWN)
        with suppress(Failure):
            if not self._hints.lacks_scope:
                response = await self.record(*unknown.path)
                if response.ok:
                    record = response.decode(RawRepository)
                    return await self.described(record) if record.full_name else unknown
                self._hints.lacks_scope = response.status == 403 and "scope" in response.reason("message")
            if self._hints.lacks_scope and (place := await self._as_a_visitor(unknown)):
                return place
        return unknown if await self.is_open() else Place(name, Audience.PRIVATE)

    async def _as_a_visitor(self, place: Place) -> Place | None:
        """For a token that may only read issues. What is hidden with its owner may still be instance-wide."""
        visitor = self.forge.anonymous
        repository, owner = await both(visitor.response(*place.path), visitor.response("users", place.path[1]))
        if repository.ok:
            return await self.described(repository.decode(RawRepository))
        if repository.status == 404 and owner.ok:
            return await self.described(RawRepository(full_name=place.name, private=True))
        return None

    async def _list_private(self) -> None:
        if self._hints.lacks_scope or await self._is_still_closed():
            return
        query = {"is_private": True, "sort": "updated", "order": "desc", **FIRST_PAGE}
        for record in await or_else([], self.forge.get(list[RawRepository], "repos", "search", key="data", **query)):
            self._told[record.full_name.casefold()] = record
            await self.described(record)
        self._lately.has_listed_private = True

    async def _owner(self, *path: str) -> Audience:
        if await self._is_still_closed():
            return Audience.PRIVATE
        with suppress(Failure):
            response = await self.record(*path)
            if response.ok:
                return await self.of_visibility(response.decode(RawUser).visibility)
        return Audience.UNKNOWN if await self.is_open() else Audience.PRIVATE


async def or_else(cautious: Value, look_up: Awaitable[Value]) -> Value:
    try:
        return await look_up
    except Failure:
        return cautious
