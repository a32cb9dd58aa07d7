"""Each caller's share of what a process has only so much of: connections, workers, git processes and threads."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import partial
from typing import ParamSpec, TypeVar
from weakref import WeakKeyDictionary

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")

ALONE = ""  # the identity of a process's only user
# Fewer than asyncio's pool has on any machine, so that name look-ups and the sign-ins' database find a thread.
MOST_THREADS = 4


@dataclass
class Claimant:
    """For whom a call takes its slots, and the longest that it has waited for one."""

    identity: str
    waited_seconds: float = 0
    waited_for: "FairSemaphore | None" = None


_claimant: ContextVar[Claimant | None] = ContextVar("claimant", default=None)


@contextmanager
def on_behalf_of(identity: str) -> Iterator[Claimant]:
    """Slots that are taken in the block, or in tasks that it starts, count for that caller."""
    claimant = Claimant(identity)
    token = _claimant.set(claimant)
    try:
        yield claimant
    finally:
        _claimant.reset(token)


def current_identity() -> str:
    claimant = _claimant.get()
    return claimant.identity if claimant else ALONE


def share_of(identity: str, capacity: int, held_by_others: int) -> int:
    """The most that a caller may hold: half of what the others leave, so that something is left for the next."""
    left = capacity - held_by_others
    if identity == ALONE:
        return left
    return (left + 1) // 2


class FairSemaphore:
    """A semaphore that keeps each caller to their share. A free slot goes to the waiting caller who holds fewest.

    A holder must not wait for a second slot of the same semaphore.
    """

    def __init__(self, capacity: int, what: str, flag: str | None = None) -> None:
        self.what = what  # one slot, as a message names it
        self.flag = flag  # which sets the capacity
        self._capacity = capacity
        self._held: Counter[str] = Counter()
        self._waiting: dict[str, deque[asyncio.Future[None]]] = {}  # in the order of their turns

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        release = await self.acquire()
        try:
            yield
        finally:
            release()

    async def acquire(self) -> Callable[[], None]:
        """Takes a slot for the current caller, and returns the function that gives it back."""
        claimant = _claimant.get() or Claimant(ALONE)
        turn = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(claimant.identity, deque()).append(turn)
        self._serve()
        if not turn.done():
            await self._wait(claimant, turn)
        return partial(self._release, claimant.identity)

    async def _wait(self, claimant: Claimant, turn: asyncio.Future[None]) -> None:
        start = time.monotonic()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():  # the slot came at the same moment
                self._release(claimant.identity)
            elif turn in self._waiting.get(claimant.identity, ()):
                self._waiting[claimant.identity].remove(turn)
                if not self._waiting[claimant.identity]:
                    del self._waiting[claimant.identity]
            raise
        finally:
            seconds = time.monotonic() - start
            if seconds > claimant.waited_seconds:
                claimant.waited_seconds = seconds
                claimant.waited_for = self

    def _release(self, identity: str) -> None:
        self._held[identity] -= 1
        if not self._held[identity]:
            del self._held[identity]
        self._serve()

    def _serve(self) -> None:
        while entitled := [identity for identity in self._waiting if self._is_below_share(identity)]:
            identity = min(entitled, key=lambda identity: self._held[identity])
            turns = self._waiting.pop(identity)
            turn = turns.popleft()
            if turns:
                self._waiting[identity] = turns  # behind the other callers
            if not turn.cancelled():
                self._held[identity] += 1
                turn.set_result(None)

    def _is_below_share(self, identity: str) -> bool:
        own = self._held[identity]
        return own < share_of(identity, self._capacity, self._held.total() - own)


_threads: WeakKeyDictionary[asyncio.AbstractEventLoop, FairSemaphore] = WeakKeyDictionary()


async def in_thread(work: Callable[Arguments, Value], *args: Arguments.args, **kwargs: Arguments.kwargs) -> Value:
    """`asyncio.to_thread` within the caller's share, for work that grows with its input."""
    loop = asyncio.get_running_loop()
    release = await _threads.setdefault(loop, FairSemaphore(MOST_THREADS, "a thread")).acquire()
    running = loop.run_in_executor(None, copy_context().run, partial(work, *args, **kwargs))
    # A thread cannot be cancelled, so it keeps its slot until it ends.
    running.add_done_callback(lambda _: release())
    return await asyncio.shield(running)
