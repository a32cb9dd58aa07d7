"""When a read is tried again. A write never is."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import TypeVar

from forgehand.core.errors import Interrupted

Value = TypeVar("Value")

MOST_TRIES = 3
FIRST_PAUSE = 0.25
PASSING_STATUSES = (429, 502, 503, 504)


def asked_pause(headers: Mapping[str, str]) -> float | None:
    """`Retry-After`, which holds seconds or a date."""
    asked = headers.get("retry-after", "").strip()
    if asked.isdecimal():
        return float(asked)
    moment = parsedate_tz(asked)
    if not moment:
        return None
    return max(mktime_tz(moment) - time.time(), 0)


class Retries:
    """The tries of one request, which together have `seconds`."""

    def __init__(self, method: str, seconds: float) -> None:
        self._left = MOST_TRIES - 1 if method == "GET" else 0
        self._end = time.monotonic() + seconds
        self._backoff = FIRST_PAUSE

    def pause(self, headers: Mapping[str, str] | None = None) -> float | None:
        """How long to wait before the next try, or None if there is to be none."""
        asked = asked_pause(headers or {}) or 0
        pause = max(asked, self._backoff * random.uniform(0.5, 1.5))
        if not self._left or time.monotonic() + pause >= self._end:
            return None
        self._left -= 1
        self._backoff *= 3
        return pause

    async def past_interruptions(self, attempt: Callable[[], Awaitable[Value]]) -> Value:
        while True:
            try:
                return await attempt()
            except Interrupted:
                pause = self.pause()
                if pause is None:
                    raise
            await asyncio.sleep(pause)
