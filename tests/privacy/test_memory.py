"""What is remembered of a caller's reads, against a plain model and with a database that fails."""

import asyncio
import random
import sqlite3
import time
from contextlib import ExitStack, closing

import pytest

from forgehand.core.config.settings import Settings
from forgehand.core.errors import Unavailable
from forgehand.core.privacy import memory as limits
from forgehand.core.privacy.memory import Kind, Sight
from forgehand.core.privacy.reading import Audience, Reading
from forgehand.core.privacy.sights import Exchange, sights_of
from forgehand.core.privacy.stores import Stores

PASSAGE = "The merger with Initech closes before the spring audit begins"


@pytest.fixture
def file(tmp_path):
    return tmp_path / "data" / "journal.sqlite"


@pytest.fixture
async def process(file):
    """Makes the memory of another process."""
    with ExitStack() as stack:
        yield lambda **keys: stack.enter_context(closing(Stores(Settings(journal_database=str(file), **keys)))).memory


@pytest.fixture
def clock(monkeypatch):
    now = [time.time()]
    monkeypatch.setattr(time, "time", lambda: now[0])
    return now


async def only_private(memory, caller, probes):
    return await memory.only_in_private(caller, await memory.recall(caller), probes)


@pytest.mark.parametrize("seed", range(5))
async def test_processes_agree_with_a_model(process, clock, seed):
    chance, memories, history = random.Random(seed), [process(), process()], []

    def first(caller, kind, mark):
        return min(
            (at for who, what, marks, at in history if (who, what) == (caller, kind) and mark in marks), default=9e99
        )

    for _ in range(60):
        clock[0] += chance.choice([1, 60, 1_500])
        caller, kind = chance.choice("ab"), chance.choice([Kind.PRIVATE, Kind.PUBLIC, Kind.WRITTEN, Kind.OUTSIDER])
        marks = [] if kind is Kind.OUTSIDER else chance.sample(range(20), 2)
        await chance.choice(memories).remember(caller, [Sight(kind, "there", marks)])
        history.append((caller, kind, marks, clock[0]))
        expected = set()
        for mark in range(20):
            private, public, written = (first(caller, one, mark) for one in (Kind.PRIVATE, Kind.PUBLIC, Kind.WRITTEN))
            if private < 9e99 and not public < written and not clock[0] - 3_600 < written < private:
                expected.add(mark)
        memory = chance.choice(memories)
        assert set(await only_private(memory, caller, range(20))) == expected
        lately = {what for who, what, _, at in history if who == caller and at > clock[0] - 3_600}
        recalled = await memory.recall(caller)
        assert (bool(recalled.private), bool(recalled.outsiders)) == (Kind.PRIVATE in lately, Kind.OUTSIDER in lately)


async def test_it_is_bounded_for_each_caller_and_kind_and_expires(process, file, clock, monkeypatch):
    monkeypatch.setattr(limits, "MOST_FINGERPRINTS", 1_000)
    monkeypatch.setattr(limits, "_TRIM_AFTER", 500)
    memory = process()
    await memory.remember("quiet", [Sight(Kind.PRIVATE, "there", [1])])
    await memory.remember("busy", [Sight(Kind.PRIVATE, "there", [1])])
    for number in range(1, 60):
        clock[0] += 1
        await memory.remember("busy", [Sight(Kind.PUBLIC, "", range(number * 100, number * 100 + 100))])
    with closing(sqlite3.connect(file)) as database:
        assert database.execute("SELECT SUM(weight) FROM forgehand_readings").fetchone()[0] < 2_000
    assert await memory.in_public("busy", {100, 5_900}) == {5_900}
    assert await only_private(memory, "quiet", [1]) == await only_private(memory, "busy", [1]) == {1: "there"}
    clock[0] += limits.PASSAGE_SECONDS
    assert await only_private(memory, "quiet", [1]) == {}


async def test_it_holds_no_text(process, file):
    reading = Reading()
    reading.note("acme/plans", Audience.PRIVATE)
    await process().remember("", sights_of(reading, Exchange([PASSAGE], [], [PASSAGE], is_read=True)))
    stored = b"".join(path.read_bytes() for path in file.parent.iterdir()).lower()
    assert b"acme/plans" in stored and not [word for word in (b"merger", b"initech", b"audit") if word in stored]


async def test_what_cannot_be_saved_stops_a_check_and_is_saved_later(process, file, monkeypatch):
    monkeypatch.setattr(limits, "RETRY_SECONDS", 0.01)
    file.parent.write_text("")
    memory = process()
    await memory.remember("", [Sight(Kind.PRIVATE, "there", [1])])
    with pytest.raises(Unavailable):
        await memory.recall("")
    file.parent.unlink()
    await asyncio.wait_for(memory._retrying, 30)
    assert await only_private(process(), "", [1]) == {1: "there"}


async def test_what_is_lost_or_sealed_with_another_key_leaves_a_known_gap(process, file, monkeypatch):
    monkeypatch.setattr(limits, "MOST_UNSAVED", 200)
    file.parent.write_text("")
    memory = process(journal_key="a" * 32)
    for caller in "abcdef":
        await memory.remember(caller, [Sight(Kind.PRIVATE, "there", [1])])
    file.parent.unlink()
    assert (await memory.recall("a")).has_gaps and not (await memory.recall("f")).has_gaps
    assert (await process(journal_key="b" * 32).recall("f")).has_gaps
