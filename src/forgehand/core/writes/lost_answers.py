"""Works out the outcome of a write whose response was lost. The write is never sent again."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from forgehand.core.errors import OUTAGES, Failure, NotFound, OutcomeUnknown

Found = TypeVar("Found")


@contextmanager
def checking_accepted() -> Iterator[None]:
    """An outage's own advice is to try again, which would double a write that the server has accepted."""
    try:
        yield
    except OUTAGES as outage:
        cause = f"A write was accepted, but could not be checked, so any later step was left out. {outage.cause}"
        raise OutcomeUnknown(cause, "Look in a moment, and repeat only what is missing") from outage


async def found_after_loss(lost: Failure, find: Callable[[], Awaitable[Found | None]], check_with: str) -> Found:
    """Returns what `find` finds, which proves that the write was stored.

    If it finds nothing, the outcome is unknown.
    """
    seen = "It has not shown up so far"
    try:
        found = await find()
        if found is not None:
            return found
    except NotFound:
        if isinstance(lost, NotFound):
            raise lost from None
    except Failure as failure:
        seen = f"Whether it was stored could not be checked ({failure.kind})"
    next_step = f"{seen}. Look with {check_with}, and send it again only if the change is missing"
    raise OutcomeUnknown(lost.cause, next_step, status=lost.status) from None


async def possible_duplicate(
    lost: Failure, describe: Callable[[], Awaitable[str | None]], check_with: str
) -> OutcomeUnknown:
    """The error for a write that looks the same as another caller's would. `describe` names a possible duplicate."""
    match = await found_after_loss(lost, describe, check_with)
    next_step = (
        f"Found a possible duplicate: {match}. It is this write, unless an identical one was sent at the same time. "
        "Send it again only if you know that one was"
    )
    return OutcomeUnknown(lost.cause, next_step, status=lost.status)
