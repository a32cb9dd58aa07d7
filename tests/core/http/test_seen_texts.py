"""The bounds of what a process remembers."""

import time
import weakref

import pytest

from forgehand.core.errors import Conflict
from forgehand.core.http import seen_texts
from forgehand.core.http.seen_texts import Readers, SeenTexts
from forgehand.core.http.state import SharedState


@pytest.fixture
def seen():
    readers = Readers()
    return lambda user: SeenTexts(readers.of(user), "acme/web")


@pytest.fixture
def days_pass(monkeypatch):
    today = seen_texts._today()
    return lambda days: monkeypatch.setattr(seen_texts, "_today", lambda: today + days)


def test_another_users_reading_takes_no_room(seen):
    seen("ann").note("Body", "old")
    for number in range(2 * seen_texts.MOST_TEXTS):
        seen("bob").note(f"Comment {number}", "text")
    seen("ann").require_unchanged("Body", "old", "read")
    seen("ann").require_unchanged("Never read", "any", "read")
    with pytest.raises(Conflict, match="has changed"):
        seen("ann").require_unchanged("Body", "new", "read")
    assert sum(seen("bob").has(f"Comment {number}") for number in range(10_000)) == seen_texts.MOST_TEXTS


def test_an_expired_text_is_refused_until_it_is_read_again(seen, days_pass):
    seen("ann").note("Body", "old")
    days_pass(seen_texts.DIGEST_DAYS + 1)
    assert not seen("ann").has("Body")
    seen("ann").advance("Body", "theirs", "theirs, edited")  # an edit shows the caller no more than they knew
    with pytest.raises(Conflict, match="not read lately"):
        seen("ann").require_unchanged("Body", "theirs, edited", "read")
    seen("ann").require_unchanged("Body", "new", "read", given=seen_texts.digest("new"))
    seen("ann").note("Body", "new")
    seen("ann").require_unchanged("Body", "new", "read")


def test_a_user_who_is_crowded_out_must_read_again(seen):
    seen("ann").note("Body", "old")
    for user in range(seen_texts.MOST_USERS):
        seen(user).note("Body", "old")
    with pytest.raises(Conflict, match="not read lately"):
        seen("ann").require_unchanged("Body", "new", "read")


def test_an_idle_user_is_let_go(days_pass):
    readers = Readers()
    idle = weakref.ref(readers.of("ann"))
    days_pass(seen_texts.FORGOTTEN_DAYS + 1)
    readers.of("bob")
    assert idle() is None


def test_expired_look_ups_are_let_go(monkeypatch):
    shared = SharedState()
    expired = weakref.ref(shared.kept("old", 60, set))
    later = time.monotonic() + 120
    monkeypatch.setattr(time, "monotonic", lambda: later)
    shared.kept("new", 60, set)
    assert expired() is None
