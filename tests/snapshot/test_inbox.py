"""Each caller's room for uploads. With --cache-mb 1, a caller who is the first has 500,000 bytes."""

import asyncio
import os
import time

import pytest

from forgehand.core.config.settings import Settings
from forgehand.core.errors import InvalidInput, NotFound
from forgehand.snapshot import inbox as inbox_module
from forgehand.snapshot import rooms
from forgehand.snapshot.inbox import Inbox
from forgehand.snapshot.rooms import RoomFull
from forgehand.snapshot.store import size_of


@pytest.fixture
def inbox(tmp_path):
    return Inbox(Settings(cache_dir=tmp_path, cache_mb=1))


async def chunks(size):
    for start in range(0, size, 50_000):
        yield b"x" * min(50_000, size - start)


async def sent_by(identity, inbox, size):
    handle, ticket = await inbox.open(identity)
    await inbox.receive(ticket, chunks(size), size)
    return handle


def pass_time(folder, seconds):
    for path in (folder / "uploads").iterdir():
        os.utime(path, (time.time(), path.stat().st_mtime - seconds))


@pytest.mark.parametrize("announced", [0, 200_000])
@pytest.mark.parametrize("callers", [[""], ["a", "b", "c"]])
async def test_parallel_uploads_never_pass_the_cap(inbox, tmp_path, callers, announced):
    sizes = []

    async def watched():
        async for chunk in chunks(200_000):
            yield chunk
            with rooms.opened_rooms(inbox.settings):
                sizes.append(size_of(tmp_path))

    addresses = [await inbox.open(callers[number % len(callers)]) for number in range(12)]
    uploads = (inbox.receive(ticket, watched(), announced) for _, ticket in addresses)
    ends = await asyncio.gather(*uploads, return_exceptions=True)
    kept = [handle for (handle, _), end in zip(addresses, ends, strict=True) if not isinstance(end, RoomFull)]
    assert kept and max(sizes) <= 1_000_000 and size_of(tmp_path) == 200_000 * len(kept)
    assert {await inbox.read(handle) for handle in kept} == {b"x" * 200_000}


async def test_a_full_room_blocks_only_its_owner_until_a_tool_takes_an_upload(inbox):
    first, second = [await sent_by("a", inbox, 200_000) for _ in range(2)]
    third, ticket = await inbox.open("a")
    with pytest.raises(RoomFull, match=r"try again in \d+ s"):
        await inbox.receive(ticket, chunks(200_000))
    others = await sent_by("b", inbox, 100_000)
    await inbox.read(others)
    await inbox.read(second)
    await inbox.receive(ticket, chunks(200_000))
    assert [len(await inbox.read(handle)) for handle in (first, third, others)] == [200_000, 200_000, 100_000]
    with pytest.raises(NotFound, match="made room"):
        await inbox.read(second)


async def test_an_unused_upload_gives_way_after_a_while_and_expires_after_an_hour(inbox, tmp_path):
    abandoned = await sent_by("a", inbox, 400_000)
    pass_time(tmp_path, rooms.SAFE_SECONDS)
    newer = await sent_by("a", inbox, 400_000)
    with pytest.raises(NotFound):
        await inbox.read(abandoned)
    assert await inbox.read(newer) == await inbox.read(newer)
    pass_time(tmp_path, rooms.LASTING_SECONDS + 1)
    with pytest.raises(NotFound):
        await inbox.read(newer)
    assert size_of(tmp_path) == 0


async def test_a_file_that_could_never_fit_is_refused_and_displaces_nothing(inbox):
    await inbox.read(used := await sent_by("a", inbox, 10))
    with pytest.raises(InvalidInput, match="--cache-mb"):
        await sent_by("a", inbox, 500_001)
    assert await inbox.read(used)


async def test_open_addresses_are_bounded_for_each_caller(inbox, tmp_path, monkeypatch):
    monkeypatch.setattr(rooms, "MOST_ENTRIES", 6)
    for _ in range(3):
        await inbox.open("a")
    with pytest.raises(RoomFull, match="3 upload addresses"):
        await inbox.open("a")
    await inbox.open("b")
    pass_time(tmp_path, rooms.SAFE_SECONDS)
    await inbox.open("a")
    assert len(list(tmp_path.glob("uploads/*.open"))) == 4


async def test_a_silent_sender_gives_its_room_back(inbox, tmp_path, monkeypatch):
    async def stalling():
        yield b"x"
        await asyncio.Event().wait()

    monkeypatch.setattr(inbox_module, "SILENT_SECONDS", 0.01)
    _, ticket = await inbox.open("a")
    with pytest.raises(TimeoutError):
        await inbox.receive(ticket, stalling(), 400_000)
    assert size_of(tmp_path) == 0


async def test_a_file_with_no_owner_in_its_name_is_read(inbox, tmp_path):
    (tmp_path / "uploads").mkdir()
    (tmp_path / "uploads" / inbox_module._ticket("upload:a")).write_bytes(b"Kept")
    assert await inbox.read("upload:a") == b"Kept"
