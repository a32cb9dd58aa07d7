import asyncio

from forgehand.core.operations import progress
from forgehand.core.operations.call import Call, Caller
from tests.support.samples import dispatcher_of


async def test_progress_only_rises_over_the_stages_of_a_call(monkeypatch):
    monkeypatch.setattr(progress, "REPORT_SECONDS", 0)
    heard = []

    async def listen(done, total, message):
        heard.append(done)

    async def work(call: Call) -> list[str]:
        """Has two stages."""
        for stage in (1, 2):
            async with progress.reporting(call, "Working"):
                while len(heard) < 2 * stage:
                    await asyncio.sleep(0)
        return []

    await dispatcher_of(work).call("work", {}, Caller(listen))
    assert heard == sorted(set(heard)) and len(heard) >= 4
