"""Reports the progress of long work to the caller."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from forgehand.core.operations.call import Call

REPORT_SECONDS = 1.0


@dataclass
class Stage:
    doing: str


@asynccontextmanager
async def reporting(call: Call, doing: str, *, every: float | None = None) -> AsyncIterator[Stage]:
    """Reports the stage once a second by default, so quick work reports nothing. No total is known."""
    stage = Stage(doing)

    async def report() -> None:
        while True:
            await asyncio.sleep(every or REPORT_SECONDS)
            await call.caller.progress(next(call.caller.beats), None, stage.doing)

    reporter = asyncio.create_task(report())
    try:
        yield stage
    finally:
        reporter.cancel()
