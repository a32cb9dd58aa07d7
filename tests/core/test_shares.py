"""The fair semaphore, the threads that it guards, and the count of calls."""

import asyncio
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from forgehand.core.errors import RateLimited
from forgehand.core.operations import rates
from forgehand.core.operations.call import Caller
from forgehand.core.shares import ALONE, MOST_THREADS, FairSemaphore, in_thread, on_behalf_of


async def settled():
    for _ in range(4):
        await asyncio.sleep(0)


class Users:
    """Tasks that each hold a slot until they are cancelled."""

    def __init__(self, capacity):
        self.semaphore, self.tasks, self.holding = FairSemaphore(capacity, "a slot"), {}, []

    def ask(self, identity, times=1):
        with on_behalf_of(identity):
            self.tasks |= {asyncio.create_task(self._hold()): identity for _ in range(times)}

    async def _hold(self):
        async with self.semaphore.slot():
            self.holding.append(asyncio.current_task())
            try:
                await asyncio.Event().wait()
            finally:
                self.holding.remove(asyncio.current_task())

    def end(self, task):
        del self.tasks[task]
        task.cancel()

    @property
    def held(self):
        return Counter(self.tasks[task] for task in self.holding)

    async def end_all(self):
        for task in list(self.tasks):
            self.end(task)
        await settled()


@pytest.mark.parametrize("seed", range(30))
async def test_no_order_of_requests_and_cancellations_loses_a_slot_or_gives_one_caller_all(seed):
    dice = random.Random(seed)
    capacity = dice.randint(1, 9)
    users = Users(capacity)
    for _ in range(100):
        for _ in range(dice.randint(1, 4)):  # so close together that a cancellation can meet its slot's arrival
            if users.tasks and dice.random() < 0.5:
                users.end(dice.choice(list(users.tasks)))
            else:
                users.ask(dice.choice("aaabbcd"))
            if dice.random() < 0.5:
                await asyncio.sleep(0)
        await settled()
        held = users.held
        free = capacity - held.total()
        assert free >= 0 and max(held.values(), default=0) <= (capacity + 1) // 2
        assert all(held[waiting] >= free for waiting in Counter(users.tasks.values()) - held)
        assert users.semaphore._held == held
    await users.end_all()
    assert not users.semaphore._held and not users.semaphore._waiting


async def test_a_waiter_that_is_cancelled_as_its_slot_arrives_passes_it_on():
    users = Users(1)
    release = await users.semaphore.acquire()
    users.ask("a")
    users.ask("b")
    await settled()
    release()
    users.end(next(iter(users.tasks)))
    await settled()
    assert users.held == {"b": 1}
    await users.end_all()


@pytest.mark.parametrize(("callers", "expected"), [([ALONE], [16]), ("abc", [8, 4, 2])])
async def test_a_lone_user_has_everything_and_each_of_several_half_of_what_is_left(callers, expected):
    users = Users(16)
    for identity in callers:
        users.ask(identity, 30)
    await settled()
    assert list(users.held.values()) == expected
    await users.end_all()


async def test_callers_take_turns_however_many_requests_each_has_queued():
    users, served = Users(1), ""
    for identity, times in (("a", 5), ("b", 2), ("c", 2)):
        users.ask(identity, times)
    for _ in range(9):
        await settled()
        served += "".join(users.held)
        users.end(users.holding[0])
    assert served == "aabcabcaa"


async def test_heavy_work_leaves_threads_for_others_even_once_it_is_cancelled():
    asyncio.get_running_loop().set_default_executor(pool := ThreadPoolExecutor(MOST_THREADS + 1))
    go, begun = threading.Event(), []

    def work():
        begun.append(1)
        go.wait()

    try:
        for _ in range(5):
            with on_behalf_of("heavy"):
                tasks = [asyncio.create_task(in_thread(work)) for _ in range(6)]
            await settled()
            for task in tasks:
                task.cancel()
        with on_behalf_of("light"):
            assert await asyncio.wait_for(in_thread(str, 1), 60) == "1"
    finally:
        go.set()
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor())
        pool.shutdown()
    assert len(begun) == MOST_THREADS // 2


def remote(identity):
    return Caller(local=False, identity=identity)


def test_a_refused_caller_is_admitted_after_the_wait_that_it_was_told():
    now = 0
    counted = rates.CallRates(7, lambda: now * 10**9)
    for _ in range(7):
        counted.count(remote("a"))
    for now, wait in ((0, 9), (8, 1)):  # noqa: B007
        with pytest.raises(RateLimited, match=f"Try again in {wait} s"):
            counted.count(remote("a"))
    counted.count(remote("b"))
    now = 9
    counted.count(remote("a"))
    with pytest.raises(RateLimited):
        counted.count(remote("a"))


@pytest.mark.parametrize(("per_minute", "caller"), [(0, remote("a")), (1, Caller())])
def test_nothing_is_counted_on_stdio_or_with_no_limit(per_minute, caller):
    counted = rates.CallRates(per_minute)
    for _ in range(3):
        counted.count(caller)
    assert not counted._rested_at


def test_the_count_keeps_only_so_many_callers_and_no_idle_ones():
    now = 0
    counted = rates.CallRates(10, lambda: now)
    for number in range(rates.MOST_CALLERS + 5):
        counted.count(remote(str(number)))
    assert len(counted._rested_at) == rates.MOST_CALLERS
    now = 60 * 10**9
    counted.count(remote("late"))
    assert list(counted._rested_at) == ["late"]
