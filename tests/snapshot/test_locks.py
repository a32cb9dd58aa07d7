"""A lock has one holder at a time."""

import asyncio

import pytest

from forgehand.snapshot.locks import locked, locked_async


async def test_a_second_holder_waits_and_may_be_cancelled(tmp_path):
    async def take():
        async with locked_async(tmp_path / "lock"):
            return True

    with locked(tmp_path / "lock"):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(take(), 0.2)
        waiting = asyncio.create_task(take())
        await asyncio.sleep(0)
    assert await waiting
