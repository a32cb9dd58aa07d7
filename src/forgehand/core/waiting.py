"""The one loop that waits for something to happen on an instance. Between two looks it holds only a timer."""

import asyncio
import random
import time
from bisect import bisect_right
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Annotated, Generic, TypeVar

from forgehand.core.errors import Failure, RateLimited, Unavailable
from forgehand.core.operations import Call, Range
from forgehand.core.operations.progress import reporting

Seconds = Annotated[int, Range(0)]

# With the time for the last look, this stays under the 60 s after which many clients give up.
DEFAULT_SECONDS = 50
LAST_LOOK_SECONDS = 7
SHORTEST_PAUSE = 4.0
LONGEST_PAUSE = 25.0
PROGRESS_SECONDS = 5.0
MOST_NEWS = 50  # in one reply


@dataclass(frozen=True, kw_only=True)
class Waited:
    """What the reply of every wait holds."""

    state: str
    note: str | None = None
    next: str | None = None  # the call that goes on


Reply = TypeVar("Reply", bound=Waited)


@dataclass(frozen=True)
class Sight(Generic[Reply]):
    """What one look has found. A wait that is cut short gives the latest `reply`, so each must be fit to show."""

    reply: Reply
    is_final: bool
    changed_at: datetime | None = None  # the longer a thing has been quiet, the less often it is looked at


async def wait(call: Call, seconds: int, doing: str, look: Callable[[bool], Awaitable[Sight[Reply]]]) -> Reply:
    """Looks until a sight is final or the time is up. `look` is told whether this is the last time.

    What a call learns of a place's audience holds until its end. So `look` should read through a client that notes
    nothing, until it reads what the reply will show.
    """
    deadline = call.settings.deadline
    limit = call.began + min(deadline * 0.95, max(seconds, DEFAULT_SECONDS) + LAST_LOOK_SECONDS)
    end = min(call.began + seconds, limit - min(LAST_LOOK_SECONDS, deadline / 4))
    latest: Sight[Reply] | None = None
    async with reporting(call, doing, every=PROGRESS_SECONDS):
        with call.deadlines.announcing_stop(call.shared.cancellation(call.caller.request)) as interruption:
            while True:
                is_last = time.monotonic() >= end
                found = await _attempt(call, look(is_last), limit)
                if isinstance(found, Sight):
                    latest = found
                    if found.is_final or is_last:
                        return found.reply
                elif is_last or time.monotonic() >= limit:
                    return _cut_short(latest, found, f"This is from earlier, as the last look failed: {found.cause}")
                if await _is_set_within(interruption, min(_pause(call, found), end - time.monotonic())):
                    why = "The wait ended early: the server is stopping, or the call was cancelled"
                    return _cut_short(latest, Unavailable(why, "Try again"), why)


def as_much_as_fits(call: Call, total: int, showing: Callable[[int], Reply]) -> Reply:
    """The reply with the most entries that fit whole, and at least one. Cut later, its cursor would skip the rest."""
    counts = range(1, min(total, MOST_NEWS) + 1)
    fitting = bisect_right(counts, call.settings.max_reply_bytes, key=lambda count: call.size_of(showing(count)))
    return showing(max(fitting, 1))


def more_news(left: int) -> str | None:
    return f"{left} more came after these, and the next call gives them at once" if left > 0 else None


async def _attempt(call: Call, looking: Awaitable[Sight[Reply]], limit: float) -> Sight[Reply] | Failure:
    """Gives a fault that may pass, and raises any other."""
    try:
        async with asyncio.timeout(limit - time.monotonic()):
            return await looking
    except TimeoutError:
        return Unavailable("The instance did not answer in time", "Try again")
    except (Unavailable, RateLimited) as fault:
        if fault.status and fault.status < 500 and fault.status not in (408, 429):
            raise
        call.forget()  # or a look-up that has failed would fail for the rest of the call
        return fault


def _pause(call: Call, found: Sight[Reply] | Failure) -> float:
    """As long as it has been quiet, so pauses double. A call that continues a long wait starts at the slowest pace."""
    quiet = time.monotonic() - call.began
    if isinstance(found, RateLimited):
        quiet = LONGEST_PAUSE
    elif isinstance(found, Sight) and found.changed_at:
        quiet = max(quiet, (datetime.now(UTC) - found.changed_at).total_seconds())
    spread = random.uniform(1, 1.2)  # so that waits which began together do not ask together
    return min(max(quiet, SHORTEST_PAUSE), LONGEST_PAUSE) * spread


async def _is_set_within(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


def _cut_short(latest: Sight[Reply] | None, failure: Failure, note: str) -> Reply:
    if latest is None:
        raise failure
    return replace(latest.reply, note=". ".join(filter(None, [latest.reply.note, note])))
