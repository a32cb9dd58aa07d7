import asyncio

import pytest

from forgehand.core.parallel import both

pytestmark = pytest.mark.anyio


async def test_both_run_together_and_the_error_is_that_of_the_first():
    has_failed = asyncio.Event()

    async def first():
        await has_failed.wait()
        raise KeyError

    async def second():
        has_failed.set()
        raise ValueError

    with pytest.raises(KeyError):
        await both(first(), second())
    with pytest.raises(ValueError):
        await both(asyncio.sleep(0), second())
    with pytest.raises(ValueError):
        await both(second(), never := asyncio.Future())
    assert not never.done()  # the first error does not wait for it
    assert await both(asyncio.sleep(0, "one"), asyncio.sleep(0, "two")) == ("one", "two")
