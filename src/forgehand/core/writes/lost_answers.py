"""What can be said of a write whose answer was lost. It is never sent again."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from forgehand.core.errors import Failure, NotFound, OutcomeUnknown

Found = TypeVar("Found")


async def found_after_loss(lost: Failure, find: Callable[[], Awaitable[Found | None]], check_with: str) -> Found:
    """What `find` finds, which shows that the write was stored. Otherwise the outcome is unknown."""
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
    next_step = f"{seen}. Look with {check_with}, and send it again only if it is not there"
    raise OutcomeUnknown(lost.cause, next_step, status=lost.status) from None


async def possible_duplicate(
    lost: Failure, describe: Callable[[], Awaitable[str | None]], check_with: str
) -> OutcomeUnknown:
    """The error for a write that no read can tell from another caller's. `describe` names a new, equal entry."""
    match = await found_after_loss(lost, describe, check_with)
    next_step = (
        f"A match has turned up: {match}. That is this write unless the same was sent twice at once, so send it "
        "again only if you know that it was"
    )
    return OutcomeUnknown(lost.cause, next_step, status=lost.status)
