import os
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from forgehand.documents.manifest import MANIFEST
from forgehand.snapshot import store
from forgehand.snapshot.store import Snapshot
from tests.support.samples import serve_one_attachment


@pytest.fixture
def snapshot(tmp_path):
    return Snapshot(tmp_path)


def put(snapshot, key, used_at=1):
    with snapshot.slot("https://forge.example", key) as slot:
        slot.download_path(key).write_bytes(bytes(100))
    os.utime(slot.folder, (used_at, used_at))
    return slot.folder


def test_the_least_recently_used_go_first(snapshot):
    oldest, middle, newest = (put(snapshot, key, used_at) for used_at, key in enumerate("abc", 1))
    with snapshot.slot("https://forge.example", "a"):
        pass
    snapshot.trim(200)
    assert list(snapshot.usage()) == [newest, oldest] and not middle.exists()


def test_instances_share_nothing(snapshot):
    put(snapshot, "a")
    with snapshot.slot("https://other.example", "a") as slot:
        assert slot.download(None) is None


def test_another_process_clears_all_but_what_is_in_use(snapshot, tmp_path):
    def cache(*arguments):
        command = [sys.executable, "-m", "forgehand", "cache", *arguments, "--cache-dir", str(tmp_path)]
        return subprocess.check_output(command, text=True)

    used, idle = put(snapshot, "a"), put(snapshot, "b")
    (tmp_path / "notes.txt").write_text("not ours")
    assert "files: 2" in cache()
    with snapshot.slot("https://forge.example", "a"):
        assert "files: 1" in cache("clear")
    assert used.exists() and not idle.exists() and (tmp_path / "notes.txt").exists()


def test_what_a_killed_process_left_is_swept(snapshot):
    draft = put(snapshot, "a") / ".draft-left"
    draft.mkdir()
    with snapshot.slot("https://forge.example", "a"):
        snapshot.trim(1000)
        assert draft.exists()
    snapshot.trim(1000)
    assert [path.name for path in draft.parent.iterdir()] == ["file"]


def test_an_unknown_layout_is_never_read_and_goes_first(snapshot, tmp_path):
    other = tmp_path / "snapshot-v99"
    other.mkdir()
    (other / MANIFEST).write_text('{"shape": "unknown"}')
    kept = put(snapshot, "a")
    snapshot.trim(100)
    assert kept.exists() and not other.exists()
    with snapshot.slot("https://forge.example", "a") as slot:
        parts = slot.made_by("recipe")
        parts.mkdir()
        (parts / MANIFEST).write_text('{"shape": "unknown"}')
        assert not slot.made_by("recipe").exists()


def add(snapshot, key, most_bytes, size=100):
    """As a first read does."""
    with snapshot.slot("https://forge.example", key) as slot:
        slot.download_path(key).write_bytes(bytes(size))
        snapshot.keep_within(most_bytes)


@pytest.mark.parametrize("room", [1, 10], ids=["full", "not full"])
@pytest.mark.parametrize("files", [100, 400])
def test_a_new_file_costs_the_same_however_many_are_there(tmp_path, monkeypatch, files, room):
    for number in range(files):
        put(Snapshot(tmp_path), f"old {number}")
    add(Snapshot(tmp_path), "first", files * 100 * room)
    measured, size_of = [], store.size_of
    monkeypatch.setattr(store, "size_of", lambda folder: measured.append(folder) or size_of(folder))
    for number in range(100):
        add(Snapshot(tmp_path), f"new {number}", files * 100 * room)
    assert len(measured) / 100 < (16 if room == 1 else 5)


def test_the_cap_holds_as_files_come_grow_and_shrink_and_the_ledger_is_damaged(snapshot, tmp_path):
    chance = random.Random(1)
    for number in range(300):
        add(snapshot, str(chance.randrange(60)), 5000, size=chance.randrange(1, 400))
        assert sum(snapshot.usage().values()) <= 5000
        if number % 97 == 0:
            (tmp_path / "ledger/total.json").write_text('{"size": 1')
        if number % 131 == 0:
            shutil.rmtree(tmp_path / "ledger")
    assert sum(snapshot.usage().values()) > 4000


def test_what_a_killed_process_added_is_counted_and_swept_by_the_next(snapshot):
    add(snapshot, "first", 250)
    killed = put(snapshot, "killed")
    (killed / ".draft-left").mkdir()
    add(snapshot, "second", 1000)
    assert [path.name for path in killed.iterdir()] == ["file"]
    add(snapshot, "third", 350)
    assert sum(snapshot.usage().values()) == 300


def test_trims_of_a_full_snapshot_may_race(snapshot):
    def work(worker):
        for number in range(60):
            add(snapshot, f"{worker} {number}", 2000)
            snapshot.trim(1500)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(4)))
    assert sum(snapshot.usage().values()) <= 2000


async def test_upkeep_that_fails_fails_no_call(connect, proxy, monkeypatch):
    def failing(self):
        raise FileNotFoundError(2, "No such file or directory")

    monkeypatch.setattr(Snapshot, "usage", failing)
    agent = await connect(redmine=tuple(serve_one_attachment(proxy(), "notes.txt", b"The pump leaks").values()))
    assert "The pump leaks" in await agent.text("getAttachment", issueId=7, attachmentId=1)
