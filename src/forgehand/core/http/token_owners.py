"""Whose the callers' own tokens are, for the log. No call ever waits for that."""

import asyncio
import hashlib
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from forgehand.core.config.instances import Instance
from forgehand.core.errors import Failure
from forgehand.core.logs import log_login

MOST_TOKENS = 10_000
ASK_AGAIN_SECONDS = 3_600
LOOK_UP_SECONDS = 5


@dataclass
class Owner:
    login: str | None = None
    next_look_up: float = 0.0

    def learn(self, login: str, identity: str) -> None:
        if login and login != self.login:
            self.login = login
            log_login(login, identity)


class TokenOwners:
    def __init__(self) -> None:
        self._owners: OrderedDict[tuple[Instance, bytes], Owner] = OrderedDict()
        self._looking_up: set[asyncio.Task[None]] = set()

    def of(self, instance: Instance, token: str) -> Owner:
        key = (instance, hashlib.sha256(token.encode()).digest())
        owner = self._owners.setdefault(key, Owner())
        self._owners.move_to_end(key)
        if len(self._owners) > MOST_TOKENS:
            self._owners.popitem(last=False)
        return owner

    def login(self, tokens: Mapping[Instance, str]) -> str | None:
        """The first login that is known for one of the tokens."""
        for instance, token in tokens.items():
            if login := self.of(instance, token).login:
                return login
        return None

    def look_up(self, owner: Owner, identity: str, ask: Callable[[], Awaitable[str]]) -> None:
        """Asks in the background, unless that was tried lately."""

        async def learn() -> None:
            with suppress(Failure, TimeoutError):
                owner.learn(await asyncio.wait_for(ask(), LOOK_UP_SECONDS), identity)

        if owner.next_look_up <= time.monotonic():
            owner.next_look_up = time.monotonic() + ASK_AGAIN_SECONDS
            task = asyncio.create_task(learn())
            self._looking_up.add(task)
            task.add_done_callback(self._looking_up.discard)

    def cancel_look_ups(self) -> None:
        for task in self._looking_up:
            task.cancel()
