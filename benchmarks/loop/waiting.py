"""Push, wait for CI, and read why it failed."""

import asyncio
import time

from benchmarks.contenders import Server
from forgehand.forgejo.products import JOB_LOGS
from forgehand.sandbox.gitea import Account
from tests.support.forge import SeededRepo, product_of
from tests.support.runner import Runner

RUNNING_SECONDS = 10
WORKFLOW = """\
on: pull_request
jobs:
  lint: {runs-on: played, steps: [{name: Lint, run: make lint}]}
  test: {runs-on: played, steps: [{name: Unit tests, run: make test}]}
"""
PASSES = "".join(f"test_{number} passed\n" for number in range(2_000))
FAILURE = "test_shipping failed\nAssertionError: 40 != 50\n  ❌  Failure - Main Unit tests\n"


def _play(runner: Runner, *, fails: bool) -> None:
    """The lint passes at once, and the tests end later."""
    tasks = {task["context"]["job"]: task["id"] for task in (runner.fetch(), runner.fetch())}
    runner.finish(tasks["lint"], "success", "Clean\n")
    if fails:
        time.sleep(RUNNING_SECONDS)
        runner.finish(tasks["test"], "failure", PASSES + FAILURE + "Cleaning up\n" * 200)
    else:
        runner.finish(tasks["test"], "success", PASSES)


async def push_and_wait(ask: Server, me: Account) -> None:
    """The pull request is green before the push, so a wait that looks at the old commit gives the wrong answer."""
    repo = SeededRepo.create(me, {".gitea/workflows/ci.yml": WORKFLOW})
    repo.commit({"prices.py": "FREE_SHIPPING_FROM = 50\n"}, new_branch="work")
    repo.api("POST", "/pulls", {"title": "Free shipping", "head": "work", "base": "main"})
    runner = Runner.register(repo, "played")
    _play(runner, fails=False)
    await ask("edit_file", **repo.address, branch="work", filepath="prices.py", edits=[{"old": "50", "new": "40"}])
    reply, _ = await asyncio.gather(
        ask("wait_for_checks", **repo.address, index=1), asyncio.to_thread(_play, runner, fails=True)
    )
    assert "state: failure" in reply and repo.head("work") in reply, reply
    assert FAILURE in reply or not product_of(me).has(JOB_LOGS), reply
