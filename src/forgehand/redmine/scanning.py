"""Counts issues, or reads every one that matches, for the analyses."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeVar

from forgehand.core.errors import Unsupported
from forgehand.core.progress import reporting
from forgehand.redmine.client import PAGE_CAP, Json, Redmine

Item = TypeVar("Item")
Value = TypeVar("Value")

MOST_SCANNED = 20_000
# A page keeps one of Redmine's workers busy, and a request's timeout runs while it waits for one.
AT_ONCE = 4
_STRIDE = PAGE_CAP - 1


async def count(redmine: Redmine, **filters: Any) -> int:
    return int((await redmine.get("issues", limit=1, **filters))["total_count"])


def pages_for(total: int) -> int:
    return total // _STRIDE + 1


def require_scannable(total: int) -> None:
    if total > MOST_SCANNED:
        cause = f"This needs {total:,} issues to be read, over the limit of {MOST_SCANNED:,}"
        raise Unsupported(cause, "Ask about fewer, or filter them with listIssues")


async def each(ask: Callable[[Item], Awaitable[Value]], items: Iterable[Item]) -> list[Value]:
    """The answers in order, a few at a time. The first failure stops the rest."""
    turns = asyncio.Semaphore(AT_ONCE)

    async def in_turn(item: Item) -> Value:
        async with turns:
            return await ask(item)

    tasks = [asyncio.create_task(in_turn(item)) for item in items]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


async def scan(redmine: Redmine, view: Callable[[Json], Value], **filters: Any) -> list[Value]:
    """The `view` of each matching issue, once, in the order of ids. Nothing else of a page is kept.

    Offsets shift when an issue starts or stops matching meanwhile, even if `total_count` stays the same. So pages
    overlap by one issue, and where two do not meet, the gap is read by id.
    """
    found: dict[int, Value] = {}
    total = 0

    async def read(**position: Any) -> tuple[float, float]:
        """The first and last id that this page accounts for. A short page accounts for all that follow."""
        nonlocal total
        answer = await redmine.get("issues", sort="id", limit=PAGE_CAP, **filters, **position)
        issues, total = answer["issues"], answer["total_count"]
        require_scannable(max(total, len(found)))
        found.update((raw["id"], view(raw)) for raw in issues)
        return issues[0]["id"] if issues else math.inf, issues[-1]["id"] if len(issues) == PAGE_CAP else math.inf

    async with reporting(redmine.call, "Reading issues"):
        _, reached = await read()
        spans = await each(lambda page: read(offset=page * _STRIDE), range(1, pages_for(total)))
        for first, last in [*sorted(spans), (math.inf, math.inf)]:
            while reached < first:
                _, further = await read(issue_id=f">={reached}")
                if further <= reached:
                    raise Unsupported("This Redmine does not filter issues by id", "Use Redmine 5.0 or later")
                reached = further
            reached = max(reached, last)
    return [found[issue_id] for issue_id in sorted(found)]
