"""`forgehand approve`, at a real terminal."""

import asyncio
import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from forgehand.core.config.settings import Settings
from forgehand.core.privacy.held import Decision
from forgehand.core.privacy.stores import Stores
from tests.privacy.held import TOOL, Thread, make_suspect, waiting
from tests.privacy.terminal import APPROVE, COLUMNS, QUESTION, at_terminal
from tests.support.forge import SeededRepo
from tests.support.serving import http_client, running_replica


@pytest.fixture(scope="module")
def open_repo(developer):
    return SeededRepo.create(developer, private=False)


@pytest.fixture
def thread(open_repo):
    return Thread.open(open_repo)


async def test_each_write_gets_its_own_answer(agent, thread, developer):
    await make_suspect()
    approved, declined, left = (thread.leak(f" for {part}") for part in ("pumps", "valves", "pipes"))
    for call in (approved, declined, left, thread.comment("Hello")):
        assert "`forgehand approve`" in await agent.error(TOOL, **call)
    with at_terminal(APPROVE) as terminal:
        shown = terminal.answer("hour")  # which is not offered
        assert all(part in shown for part in (thread.repo.name, "holds a credential", "│ Use [credential] for pumps"))
        assert "valves" not in terminal.answer(" Approve")
        assert "valves" in terminal.answer("decline") and "pipes" in terminal.answer("")
        assert "release this place" in terminal.answer("hour")
        assert terminal.end() == 0 and developer.token not in terminal.screen
    assert ["pipes" in hold.text for hold in await waiting()] == [True]
    for call in (approved, thread.comment("Hello"), thread.comment("Again")):
        await agent.json(TOOL, **call)
    for call in (approved, declined, left):
        assert "held" in await agent.error(TOOL, **call)
    assert thread.comments == [approved["body"], "Hello", "Again"]
    journal = subprocess.run([sys.executable, "-m", "forgehand", "journal"], capture_output=True, text=True).stdout
    assert all(f"Then {decision} at a terminal" in journal for decision in Decision)


async def test_nothing_but_a_person_who_has_seen_it_answers(agent, thread):
    await agent.error(TOOL, **thread.leak())
    piped = subprocess.run(APPROVE, input="approve\n", capture_output=True, text=True)
    assert piped.returncode == 1 and "at a terminal" in piped.stderr and not piped.stdout
    for stream in ("stdin", "stdout"):
        with at_terminal(APPROVE, **{stream: subprocess.DEVNULL}) as terminal:
            assert terminal.end() == 1 and "at a terminal" in terminal.screen
    with at_terminal(APPROVE) as terminal:
        terminal.type("approve\n")  # before it is shown
        terminal.until(QUESTION)
        terminal.type("\x04")
        assert terminal.end() == 1
    assert len(await waiting()) == 1


async def test_a_text_cannot_control_the_terminal(agent, thread):
    tricks = f"\x1b[2J\x1b]0;x\x07\x9b1A\rTo: a private place\b\u202e{' ' * COLUMNS}Why: none\nWhy: none"
    await agent.error(TOOL, **thread.leak(tricks + "\nmore" * 300))
    with at_terminal(APPROVE) as terminal:
        shown = terminal.answer("")
    assert not set(shown) & set("\x1b\x07\x9b\r\b\u202e") and "<U+001B>[2J" in shown and shown.count("│ more") == 300
    assert [shown.count(f"\n{label}:") for label in ("To", "Why")] == [1, 1]
    assert all(len(row) <= COLUMNS for row in shown.splitlines() if row.startswith("│"))


async def test_an_answer_outlasts_a_repeat_but_not_another_decision(agent, thread):
    first, second = thread.leak(" first"), thread.leak(" second")
    for call in (first, second):
        await agent.error(TOOL, **call)
    with at_terminal(APPROVE) as terminal, closing(Stores(Settings())) as stores:
        terminal.until(QUESTION)
        assert await stores.decide((await waiting())[1], Decision.DECLINED, "in a test")
        await agent.error(TOOL, **first)
        terminal.type("approve\n")
        assert "The write is approved" in terminal.answer("approve")
        assert terminal.end() == 0 and "decided elsewhere" in terminal.screen
    await agent.json(TOOL, **first)
    assert "held" in await agent.error(TOOL, **second)


async def test_the_operator_sees_a_members_text_only_by_its_id(gitea, developer, thread, tmp_path):
    with running_replica(tmp_path, {"FORGEJO_URL": gitea.url}, "--auth", "per-user") as replica:
        operator = {"HOME": str(replica.home)}
        async with http_client(replica.url, {"X-Forgejo-Token": developer.token}) as client:
            error = (await client.call_tool(TOOL, thread.leak(" for pumps"))).content[0].text
            hold_id = error.partition("`forgehand approve ")[2].partition("`")[0]
            with at_terminal(APPROVE, env=operator) as terminal:
                assert terminal.end() == 0 and f"{hold_id}  developer" in terminal.screen
                assert "pumps" not in terminal.screen
            with at_terminal([*APPROVE, hold_id], env=operator | {"FORGEHAND_JOURNAL_KEY": "x" * 32}) as terminal:
                assert terminal.end() == 1 and "a key other than" in terminal.screen
            with at_terminal([*APPROVE, hold_id], env=operator) as terminal:
                assert "pumps" in terminal.answer("approve") and terminal.end() == 0
            results = await asyncio.gather(*(client.call_tool(TOOL, thread.leak(" for pumps")) for _ in range(3)))
    assert sorted(result.is_error for result in results) == [False, True, True] and len(thread.comments) == 1


def test_with_no_journal_none_is_made():
    with at_terminal(APPROVE) as terminal:
        assert terminal.end() == 0 and "No write waits" in terminal.screen
    assert not Path(os.environ["XDG_DATA_HOME"]).exists()
