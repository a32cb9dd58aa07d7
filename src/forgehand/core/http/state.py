"""What the calls of one process share: connection pools, remembered answers and queues."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable
from typing import TYPE_CHECKING, Any, TypeVar, cast
from weakref import WeakValueDictionary

import httpx2

from forgehand.core.config.instances import Instance
from forgehand.core.config.settings import Settings
from forgehand.core.http.addresses import Rule
from forgehand.core.http.pools import new_pool, new_storage_pool
from forgehand.core.http.seen_texts import Readers
from forgehand.core.http.token_owners import TokenOwners
from forgehand.core.shares import current_identity

if TYPE_CHECKING:
    from forgehand.core.privacy.stores import Stores

Value = TypeVar("Value")

MOST_REMEMBERED = 1_000
_SWEEP_SECONDS = 10


class SharedState:
    def __init__(self) -> None:
        self._pools: dict[Instance | tuple[Instance, Rule], httpx2.AsyncClient] = {}
        self._remembered: OrderedDict[Hashable, tuple[float, Any]] = OrderedDict()
        self._in_use: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()
        self._next_sweep = 0.0
        self._stores: Stores | None = None
        self.readers = Readers()
        self.owners = TokenOwners()

    def pool(self, instance: Instance, settings: Settings) -> httpx2.AsyncClient:
        if instance not in self._pools:
            self._pools[instance] = new_pool(instance, settings.max_connections)
        return self._pools[instance]

    def stores(self, settings: Settings) -> "Stores":
        """Opened on first use, so that start-up pays nothing for them."""
        from forgehand.core.privacy.stores import Stores

        self._stores = self._stores or Stores(settings)
        return self._stores

    def storage_pool(self, instance: Instance, settings: Settings, rule: Rule) -> httpx2.AsyncClient:
        if (instance, rule) not in self._pools:
            self._pools[instance, rule] = new_storage_pool(instance, settings.max_connections, rule)
        return self._pools[instance, rule]

    async def connect_early(self, settings: Settings) -> None:
        """Spares the first call the handshakes. No token is sent, and a failure is left for a call to report."""

        async def connect(instance: Instance) -> None:
            await self.pool(instance, settings).head(f"{instance.url}/favicon.ico", timeout=settings.timeout)

        await asyncio.gather(*map(connect, settings.instances), return_exceptions=True)

    def get_or_create(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """The one object under `key`, such as a lock. It lives for as long as some call holds it."""
        value: Value = self._in_use.setdefault(key, make())
        return value

    def cancellation(self, request: Hashable) -> asyncio.Event:
        """For a cancellation that arrives as an HTTP request of its own, which the SDK cannot match to its call."""
        return self.get_or_create(("cancellation", request), asyncio.Event)

    def kept(self, key: Hashable, seconds: float, make: Callable[[], Value]) -> Value:
        """Like `cached`, for an object that its users fill. It may be dropped early, so it cannot hold a guard."""
        expiry, value = self._remembered.get(key, (0.0, None))
        if expiry <= time.monotonic():
            expiry = time.monotonic() + seconds
            value = make()
        return cast(Value, self._keep(key, expiry, value))

    def drop(self, key: Hashable) -> None:
        self._remembered.pop(key, None)

    async def cached(self, key: Hashable, seconds: float, load: Callable[[], Awaitable[Value]]) -> Value:
        """What `load` returns, at most `seconds` old. A caller's calls that arrive together load it once."""
        # The load may wait in its caller's queue, and must not keep other callers waiting there too.
        async with self.get_or_create(("remember", key, current_identity()), asyncio.Lock):
            expiry, value = self._remembered.get(key, (0.0, None))
            if expiry <= time.monotonic():
                expiry = time.monotonic() + seconds
                value = await load()
            return cast(Value, self._keep(key, expiry, value))

    def _keep(self, key: Hashable, expiry: float, value: object) -> object:
        self._drop_expired()
        self._remembered[key] = (expiry, value)
        self._remembered.move_to_end(key)
        if len(self._remembered) > MOST_REMEMBERED:
            self._remembered.popitem(last=False)
        return value

    def _drop_expired(self) -> None:
        now = time.monotonic()
        if now >= self._next_sweep:
            self._next_sweep = now + _SWEEP_SECONDS
            for key, (expiry, _) in list(self._remembered.items()):
                if expiry <= now:
                    del self._remembered[key]

    async def aclose(self) -> None:
        self.owners.cancel_look_ups()
        for pool in self._pools.values():
            await pool.aclose()
        if self._stores:
            self._stores.close()
            self._stores = None
