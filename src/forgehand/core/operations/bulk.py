"""One change made to many issues: all are checked before any is written, and each has its own outcome."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Generic, TypeVar

from forgehand.core.errors import Conflict, Failure, InvalidInput, OutcomeUnknown, RateLimited, Unavailable
from forgehand.core.operations.call import Call, Part, Target, current_part
from forgehand.core.operations.progress import Stage, reporting
from forgehand.core.parallel import AT_ONCE, gather_limited

Stored = TypeVar("Stored")

MOST_ISSUES = 200
REPEAT_WINDOW = timedelta(days=1)
_REPEATABLE = "The call can be repeated: it doubles no comment"


@dataclass(frozen=True)
class Updated(Generic[Stored]):
    updated: list[Stored]


def is_recent(created: datetime | None) -> bool:
    """Whether an identical comment from that time is assumed to come from an earlier attempt of this call."""
    return created is not None and datetime.now(UTC) - created < REPEAT_WINDOW


async def update_each(
    call: Call,
    numbers: Sequence[int],
    check: Callable[[int], Awaitable[Collection[int]]],
    write: Callable[[int], Awaitable[Stored]],
    goes_alone: Callable[[Target], bool],
    check_all: Callable[[], Awaitable[None]] | None = None,
) -> Updated[Stored]:
    """Writes a few issues at a time. An issue may change after its check, so `write` must read it again.

    `check` returns the issues that may affect one another, if it finds any. Those are written one after another, in
    the order given. `goes_alone` picks the requests that the server cannot take together.
    """
    numbers = list(dict.fromkeys(numbers))
    if not 1 <= len(numbers) <= MOST_ISSUES:
        raise InvalidInput(f"{len(numbers)} issues were named", f"Pass 1 to {MOST_ISSUES}")
    failures: dict[int, Failure] = {}
    tied: set[int] = set()

    async def checked(number: int) -> None:
        try:
            tied.update(await check(number))
        except (Unavailable, RateLimited):
            raise
        except Failure as failure:
            failures[number] = failure

    async with reporting(call, "Checking the issues") as stage:
        await gather_limited(checked, numbers)
        if failures:
            first = failures[min(failures)]
            raise type(first)(f"No issue was changed. {_described(failures)}")
        if check_all:
            await check_all()
        return await _Writing(call, stage, numbers, write, goes_alone).run(tied)


@dataclass
class _Writing(Generic[Stored]):
    call: Call
    stage: Stage
    numbers: list[int]
    write: Callable[[int], Awaitable[Stored]]
    goes_alone: Callable[[Target], bool]
    started: dict[int, Part] = field(default_factory=dict)
    updated: dict[int, Stored] = field(default_factory=dict)
    failures: dict[int, Failure] = field(default_factory=dict)
    is_halted: bool = False  # the issues that are under way finish, and no other starts
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def run(self, tied: Collection[int]) -> Updated[Stored]:
        in_order = [number for number in self.numbers if number in tied]
        lanes = iter([in_order, *([number] for number in self.numbers if number not in tied)])

        async def work() -> None:
            for lane in lanes:
                for number in lane:
                    if not self.is_halted:
                        await self._write_one(number)

        try:
            # Even if it is cancelled, this waits for every worker, so nothing is sent after the report.
            for fault in await asyncio.gather(*(work() for _ in range(AT_ONCE)), return_exceptions=True):
                if fault:
                    raise fault
        except BaseException:  # the deadline, a stop or a fault, which the dispatcher reports
            self._report_cut_off()
            raise
        if any(isinstance(failure, OutcomeUnknown) for failure in self.failures.values()):
            raise OutcomeUnknown(self._outcomes(), _REPEATABLE)
        if self.failures:
            raise Conflict(self._outcomes(), _REPEATABLE)
        return Updated([self.updated[number] for number in self.numbers])

    async def _write_one(self, number: int) -> None:
        part = self.started[number] = Part(self._turn_for)
        self.stage.doing = f"Updating issue {len(self.started)} of {len(self.numbers)}"
        current_part.set(part)  # for this worker's task alone
        try:
            self.updated[number] = await self.write(number)
        except Failure as failure:
            # A copy, since a look-up that the issues share gives them all the same error.
            cause = failure.cause
            if part.stored:
                cause += f". Already accepted: {', '.join(part.stored)}"
            self.failures[number] = type(failure)(cause, failure.next_step)
            if isinstance(failure, Unavailable | RateLimited):
                self.is_halted = True
        except BaseException:
            self.is_halted = True
            raise

    def _turn_for(self, target: Target) -> AbstractAsyncContextManager[None]:
        return self.turn if self.goes_alone(target) else nullcontext()

    def _outcomes(self) -> str:
        updated = [number for number in self.numbers if number in self.updated]
        unknown = [number for number in self.numbers if isinstance(self.failures.get(number), OutcomeUnknown)]
        sentences = []
        if updated or not unknown:
            sentences.append(f"Updated: {_listed(updated) or 'none'}.")
        if unknown:
            sentences.append(f"Perhaps updated: {_listed(unknown)}.")
        if self.failures:
            sentences.append(_described(self.failures))
        if untried := [number for number in self.numbers if number not in self.started]:
            sentences.append(f"Not tried: {_listed(untried)}")
        return " ".join(sentences)

    def _report_cut_off(self) -> None:
        self.call.steps_report.append(self._outcomes())
        unfinished = self.started.keys() - self.updated.keys() - self.failures.keys()
        if cut_off := [number for number in self.numbers if number in unfinished]:
            self.call.steps_report.append(f"Cut off: {_listed(cut_off)}")
        for number in cut_off:
            self.call.stored.extend(self.started[number].stored)


def _described(failures: Mapping[int, Failure]) -> str:
    alike = defaultdict(list)
    for number, failure in sorted(failures.items()):
        alike[str(failure)].append(number)
    return " ".join(f"{_listed(numbers)}: {message}" for message, numbers in alike.items())


def _listed(numbers: Sequence[int]) -> str:
    return ", ".join(f"#{number}" for number in numbers)
