"""Concurrent requests."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from forgehand.core.errors import Failure

Item = TypeVar("Item")
Value = TypeVar("Value")
Other = TypeVar("Other")

# A page keeps one of the server's workers busy, and a request's timeout runs while it waits for one.
AT_ONCE = 4
RECORDS_AT_ONCE = 10  # a single record spends longer on its way than with a worker
_OPTIONAL_SECONDS = 3


async def both(first: Awaitable[Value], second: Awaitable[Other]) -> tuple[Value, Other]:
    """Awaits both concurrently, but raises the error that awaiting them in order would."""
    one = asyncio.ensure_future(first)
    other = asyncio.ensure_future(second)
    other.add_done_callback(_retrieve_exception)
    try:
        return await one, await other
    except asyncio.CancelledError:
        other.cancel()
        raise


async def if_available(read: Awaitable[Value]) -> Value | None:
    """For a read that the call can do without. None if it fails or is slow."""
    task = asyncio.ensure_future(read)
    task.add_done_callback(_retrieve_exception)
    try:
        # Cancelling it would also cancel the look-ups that it shares with the rest of the call.
        return await asyncio.wait_for(asyncio.shield(task), _OPTIONAL_SECONDS)
    except (Failure, TimeoutError):
        return None


def _retrieve_exception(future: asyncio.Future[Value]) -> None:
    """Reads the exception, since asyncio would otherwise log it as never retrieved."""
    if not future.cancelled():
        future.exception()


async def gather_limited(
    ask: Callable[[Item], Awaitable[Value]], items: Iterable[Item], at_once: int = AT_ONCE
) -> list[Value]:
    """Runs a few at a time and returns the results in order. The first failure stops the rest."""
    turns = asyncio.Semaphore(at_once)

    async def in_turn(item: Item) -> Value:
        async with turns:
            return await ask(item)

    tasks = [asyncio.create_task(in_turn(item)) for item in items]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
