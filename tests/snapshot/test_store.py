import os
import subprocess
import sys

import pytest

from forgehand.documents.manifest import MANIFEST
from forgehand.snapshot.store import Snapshot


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
