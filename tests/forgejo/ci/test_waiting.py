"""Waiting for checks on the real forge, and with it the loop that all waits share."""

import asyncio
import re

import pytest

from forgehand.core import waiting
from forgehand.core.config.settings import load_settings
from forgehand.core.operations.call import Caller
from forgehand.core.operations.dispatch import Dispatcher
from forgehand.forgejo.products import JOB_LOGS, JOBS, RUNS
from tests.support.forge import SeededRepo, skip_without
from tests.support.proxy import Answer
from tests.support.runner import Runner
from tests.support.waiting import going_on, looks, quicken

pytestmark = pytest.mark.anyio

WORKFLOW = "on: pull_request\njobs:\n  test: {runs-on: played, steps: [{name: Tests, run: a}]}\n"


@pytest.fixture
def front(proxy, gitea, monkeypatch):
    quicken(monkeypatch)
    return proxy(gitea.url)


@pytest.fixture
async def agent(connect, front, developer):
    return await connect(forge=(front.url, developer.token))


@pytest.fixture(scope="module")
def silent(developer):
    """A repository on which no check ever reports."""
    return SeededRepo.create(developer, {"a.txt": "a"})


def begin(agent, repo, **arguments):
    return asyncio.create_task(agent.json("wait_for_checks", **repo.address, **arguments))


def post(repo, sha, context, state):
    repo.api("POST", f"/statuses/{sha}", {"context": context, "state": state})


async def test_a_new_push_is_followed_to_its_failure(agent, front, developer, product):
    repo = SeededRepo.create(developer, {".gitea/workflows/ci.yml": WORKFLOW})
    first = repo.commit({"a.txt": "a"}, new_branch="fix")
    repo.api("POST", "/pulls", {"title": "Fix", "head": "fix", "base": "main"})
    runner = Runner.register(repo, "played")
    task = runner.fetch()
    post(repo, first, "quick", "success")
    waiter = begin(agent, repo, index=1)
    await looks(front, "/status", waiter)
    second = repo.commit({"b.txt": "b"}, branch="fix")
    runner.finish(task["id"], "success", "Fine\n")
    await looks(front, f"{second}/status", waiter)
    post(repo, second, "slow", "pending")
    runner.finish(runner.fetch()["id"], "failure", "AssertionError: 1 != 2\n")
    found = await waiter
    assert (found["state"], found["sha"], found["new_push"]) == ("failure", second, f"{first[:10]} → {second[:10]}")
    assert "next" not in found
    if product.has(JOBS):
        (job,) = found["jobs"]
        assert job.get("log") == ("AssertionError: 1 != 2\n" if product.has(JOB_LOGS) else None)


async def test_a_run_that_has_posted_no_check_is_awaited(agent, developer, product):
    skip_without(product, RUNS)
    by_hand = WORKFLOW.replace("pull_request", "workflow_dispatch")
    repo = SeededRepo.create(developer, {".gitea/workflows/ci.yml": by_hand})
    await agent.json("dispatch_workflow", **repo.address, workflow="ci.yml", ref="main")
    post(repo, repo.head(), "quick", "success")
    found = await begin(agent, repo, seconds=0)
    assert (found["state"], [check["context"] for check in found["checks"]]) == ("pending", ["ci.yml"])
    runner = Runner.register(repo, "played")
    runner.finish(runner.fetch()["id"], "success", "Fine\n")
    assert (await begin(agent, repo))["state"] == "success"


async def test_success_needs_every_required_check(agent, front, repo):
    sha = repo.commit({"a.txt": "a"}, new_branch="topic/fix")
    repo.api("POST", "/pulls", {"title": "Fix", "head": "topic/fix", "base": "main"})
    required = ["ci/*", "build (pull_request)"]
    rule = {"rule_name": "main", "enable_status_check": True, "status_check_contexts": required}
    repo.api("POST", "/branch_protections", rule)
    for commit in (sha, repo.head()):
        post(repo, commit, "quick", "success")
    for target, missing in [({"index": 1}, required), ({"ref": "topic/fix"}, required), ({"ref": "main"}, ["ci/*"])]:
        found = await begin(agent, repo, **target, seconds=0)
        assert (found["state"], found["missing"]) == ("pending", missing)
        assert going_on(found) == ("wait_for_checks", repo.address | target | {"seconds": 0})
    waiter = begin(agent, repo, index=1)
    post(repo, sha, "ci/test", "success")
    await looks(front, "/status", waiter)
    post(repo, sha, "build (pull_request)", "success")
    assert await waiter == {"state": "success", "sha": sha, "counts": {"success": 3}}


async def test_a_fresh_green_is_looked_at_twice(agent, front, repo):
    sha = repo.head()
    post(repo, sha, "quick", "success")

    def then_a_slower_one_fails(request):
        answer = request.forward()
        post(repo, sha, "slow", "failure")
        return answer

    front.on("GET", "/status$", then_a_slower_one_fails, times=1)
    found = await begin(agent, repo, ref="main")
    assert (found["state"], [check["context"] for check in found["checks"]]) == ("failure", ["slow"])


async def test_no_checks_are_no_success_and_the_deadline_is_no_error(connect, front, developer, silent):
    agent = await connect(forge=(front.url, developer.token), deadline=3)
    heard = []

    async def listen(done, total, message):
        heard.append(message)

    result = await agent.client.call_tool(
        "wait_for_checks", silent.address | {"seconds": 600}, progress_callback=listen
    )
    assert not result.is_error and re.match("state: pending\nnote: No check has.*\nnext: ", result.content[0].text)
    assert set(heard) == {"Waiting for the checks"}
    assert waiting.DEFAULT_SECONDS + waiting.LAST_LOOK_SECONDS < 60


async def test_a_passing_fault_is_ridden_out_and_a_lasting_one_is_told(agent, front, repo):
    front.on("GET", "/status$", Answer(500), times=2)
    front.on("GET", "/repos/[^/]+/[^/]+$", Answer(500), times=1)  # which a call asks for only once
    post(repo, repo.head(), "test", "success")
    assert (await begin(agent, repo))["state"] == "success"
    post(repo, repo.head(), "test", "pending")
    front.on("GET", "/status$", Answer(500))
    front.on("GET", "/status$", lambda request: request.forward(), times=1)
    found = await begin(agent, repo, seconds=1)
    assert found["state"] == "pending" and "answered 500" in found["note"] and "next" in found
    assert "answered 500" in await agent.error("wait_for_checks", **repo.address, seconds=0)
    assert "no branch" in await agent.error("wait_for_checks", **repo.address, ref="nothing")
    assert "Pass one" in await agent.error("wait_for_checks", **repo.address, ref="main", index=1)


async def test_a_cancelled_wait_sends_no_more_requests(agent, front, silent, repo):
    """Another wait's looks are the clock."""
    cancelled, clock = begin(agent, silent), begin(agent, repo)
    await looks(front, f"{silent.name}/git/commits/HEAD", cancelled)
    cancelled.cancel()
    await looks(front, f"{repo.name}/git/commits/HEAD", clock)  # for a request that was under way
    front.requests.clear()
    await looks(front, f"{repo.name}/git/commits/HEAD", clock, 10)
    clock.cancel()
    assert not [request.path for request in front.requests if silent.name in request.path]


async def test_a_sleeping_wait_holds_no_connection_and_answers_at_a_stop(
    front, developer, silent, product, monkeypatch
):
    monkeypatch.setattr(waiting, "SHORTEST_PAUSE", 500)
    monkeypatch.setattr(waiting, "LONGEST_PAUSE", 500)
    environment = {"FORGEJO_URL": front.url, "FORGEJO_ACCESS_TOKEN": developer.token}
    dispatcher = Dispatcher(load_settings({"max_connections": 1}, environment))
    waiter = asyncio.create_task(dispatcher.call("wait_for_checks", silent.address | {"seconds": 500}, Caller()))
    await looks(front, "/actions/runs" if product.has(RUNS) else "/status", waiter, 1)
    assert not (await dispatcher.call("list_branches", silent.address, Caller())).is_error
    dispatcher.deadlines.stop(after=500)
    reply = await waiter
    await dispatcher.aclose()
    assert not reply.is_error and "the server is stopping" in reply.text and "next: wait_for_checks(" in reply.text
