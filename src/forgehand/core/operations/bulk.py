"""One change made to many issues: all are checked before any is written, and each has its own outcome."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Generic, TypeVar

from forgehand.core.errors import Conflict, Failure, InvalidInput, OutcomeUnknown, RateLimited, Unavailable
from forgehand.core.operations.call import Call
from forgehand.core.operations.progress import reporting
from forgehand.core.parallel import gather_limited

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
    check: Callable[[int], Awaitable[object]],
    write: Callable[[int], Awaitable[Stored]],
    check_all: Callable[[], Awaitable[None]] | None = None,
) -> Updated[Stored]:
    """Writes one issue at a time, since a write may also change the next one. So `write` must read it again."""
    numbers = list(dict.fromkeys(numbers))
    if not 1 <= len(numbers) <= MOST_ISSUES:
        raise InvalidInput(f"{len(numbers)} issues were named", f"Pass 1 to {MOST_ISSUES}")
    failures: dict[int, Failure] = {}
    stored: dict[int, Stored] = {}

    async def checked(number: int) -> None:
        try:
            await check(number)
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
        for count, number in enumerate(numbers, 1):
            stage.doing = f"Updating issue {count} of {len(numbers)}"
            try:
                stored[number] = await write(number)
            except Failure as failure:
                failures[number] = failure
                if call.stored:
                    failure.cause += f". Already accepted: {', '.join(call.stored)}"
                if isinstance(failure, Unavailable | RateLimited):
                    call.stored.clear()
                    break
            except BaseException:  # the deadline, a stop or a fault, which the dispatcher reports
                call.steps_report.append(f"Updated: {_listed(list(stored)) or 'none'}")
                if failures:
                    call.steps_report.append(_described(failures))
                if numbers[count:]:
                    call.steps_report.append(f"Not tried: {_listed(numbers[count:])}")
                call.steps_report.append(f"Cut off: #{number}")
                raise
            call.stored.clear()
    if failures:
        raise _partial_failure(numbers, list(stored), failures)
    return Updated(list(stored.values()))


def _partial_failure(numbers: list[int], updated: list[int], failures: Mapping[int, Failure]) -> Failure:
    cause = f"Updated: {_listed(updated) or 'none'}. {_described(failures)}"
    untried = [number for number in numbers if number not in updated and number not in failures]
    if untried:
        cause += f" Not tried: {_listed(untried)}"
    if any(isinstance(failure, OutcomeUnknown) for failure in failures.values()):
        return OutcomeUnknown(cause, _REPEATABLE)
    return Conflict(cause, _REPEATABLE)


def _described(failures: Mapping[int, Failure]) -> str:
    alike = defaultdict(list)
    for number, failure in sorted(failures.items()):
        alike[str(failure)].append(number)
    return " ".join(f"{_listed(numbers)}: {message}" for message, numbers in alike.items())


def _listed(numbers: Sequence[int]) -> str:
    return ", ".join(f"#{number}" for number in numbers)
