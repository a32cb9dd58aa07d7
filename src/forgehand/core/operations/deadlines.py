"""Deadlines for a process's calls. A call that is cut off still replies with what it had stored."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress


class Deadlines:
    def __init__(self, seconds: float) -> None:
        self.has_admitted_write = False
        self._seconds = seconds
        self._stop_at = math.inf
        self._running: set[asyncio.Timeout] = set()
        self._listeners: list[asyncio.Event] = []
        self._loop: asyncio.AbstractEventLoop | None = None

    @property
    def has_stopped(self) -> bool:
        return self._stop_at <= time.monotonic()

    def limit(self, *, is_write: bool) -> AbstractAsyncContextManager[None]:
        """Raises `TimeoutError` at the call's deadline, or when the process stops."""
        self.has_admitted_write |= is_write
        return self.until_stopped(self._seconds)

    @asynccontextmanager
    async def until_stopped(self, seconds: float | None = None) -> AsyncIterator[None]:
        """Raises `TimeoutError` when the process stops, or after that many seconds."""
        self._loop = asyncio.get_running_loop()
        async with asyncio.timeout(seconds) as timeout:
            self._running.add(timeout)
            try:
                self._bring_forward(timeout)
                yield
            finally:
                self._running.remove(timeout)

    @contextmanager
    def announcing_stop(self, event: asyncio.Event) -> Iterator[asyncio.Event]:
        """Sets the event as soon as the process is told to stop, while a call still has time to reply."""
        if self._stop_at < math.inf:
            event.set()
        self._listeners.append(event)
        try:
            yield event
        finally:
            self._listeners.remove(event)

    def stop(self, *, after: float = 0) -> None:
        """Ends every call within that many seconds. A signal handler may call this."""
        self._stop_at = min(self._stop_at, time.monotonic() + after)
        if self._loop:
            with suppress(RuntimeError):  # the loop has closed, so no call is left
                self._loop.call_soon_threadsafe(self._bring_all_forward)

    def _bring_all_forward(self) -> None:
        for event in self._listeners:
            event.set()
        for timeout in self._running:
            self._bring_forward(timeout)

    def _bring_forward(self, timeout: asyncio.Timeout) -> None:
        if not timeout.expired() and self._stop_at < (timeout.when() or math.inf):
            timeout.reschedule(self._stop_at)
