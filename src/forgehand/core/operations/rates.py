"""`--calls-per-minute`: a caller may spend a minute's calls at once, and regains them evenly."""

import math
import time
from collections import OrderedDict
from collections.abc import Callable

from forgehand.core.errors import RateLimited
from forgehand.core.operations.call import Caller

MOST_CALLERS = 10_000
_SECOND = 10**9
_MINUTE = 60 * _SECOND


class CallRates:
    def __init__(self, per_minute: int, nanoseconds: Callable[[], int] = time.monotonic_ns) -> None:
        self._per_minute = per_minute
        self._now = nanoseconds
        # When each caller will have regained all their calls. The one who called longest ago is first.
        self._rested_at: OrderedDict[str, int] = OrderedDict()

    def count(self, caller: Caller) -> None:
        """Raises if that is one call too many. A refused call is not counted."""
        if caller.local or not self._per_minute:
            return
        now = self._now()
        rested_at = max(self._rested_at.get(caller.identity, now), now) + _MINUTE // self._per_minute
        early = rested_at - now - _MINUTE
        if early > 0:
            raise RateLimited(
                f"This server takes {self._per_minute:,} calls a minute from each caller, so the call was not begun",
                f"Try again in {math.ceil(early / _SECOND)} s, or raise --calls-per-minute",
            )
        self._rested_at[caller.identity] = rested_at
        self._rested_at.move_to_end(caller.identity)
        while len(self._rested_at) > MOST_CALLERS or next(iter(self._rested_at.values())) < now:
            self._rested_at.popitem(last=False)
