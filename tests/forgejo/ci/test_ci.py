"""CI on the real forge, with a runner that is played."""

import pytest

from forgehand.forgejo.products import JOB_LOGS, JOBS, RUNS
from tests.support.agent import next_call
from tests.support.forge import SeededRepo, skip_without
from tests.support.runner import Runner, eventually, jobs_of

pytestmark = pytest.mark.anyio

BUILD = """\
on: pull_request
jobs:
  test: {runs-on: played, steps: [{name: Install, run: a}, {name: Unit tests, run: b}]}
  lint: {runs-on: played, steps: [{run: a}]}
  slow: {runs-on: nobody, steps: [{run: a}]}
"""
DEPLOY = """\
on:
  workflow_dispatch:
    inputs:
      dry-run: {type: boolean}
      target: {type: string}
jobs:
  deploy: {runs-on: deployer, steps: [{run: a}]}
"""
PASSES = "".join(f"test_{number} passed ✓\n" for number in range(4_000))
FAILURE = "AssertionError: 1 != 2\n  ❌  Failure - Main Unit tests\nexitcode '1': failure\n"
CLEANUP = "Cleaning up the container\n" * 200


@pytest.fixture(scope="module")
def built(developer):
    """Pull request 1, where `test` failed, `lint` passed, `slow` still waits and an outside check is red."""
    repo = SeededRepo.create(developer, {".gitea/workflows/build.yml": BUILD, ".gitea/workflows/deploy.yml": DEPLOY})
    sha = repo.commit({"a.txt": "a"}, new_branch="fix")
    repo.api("POST", "/pulls", {"title": "Fix", "head": "fix", "base": "main"})
    runner = Runner.register(repo, "played")
    tasks = {task["context"]["job"]: task["id"] for task in (runner.fetch(), runner.fetch())}
    coloured = PASSES.replace("passed", "\x1b[1;32mpassed\x1b[0m") + FAILURE + CLEANUP
    runner.finish(tasks["test"], "failure", coloured)
    runner.finish(tasks["lint"], "success", "Clean\n")
    repo.api("POST", f"/statuses/{sha}", {"context": "scan", "state": "error", "target_url": "https://scan.example/7"})
    eventually(lambda: any(s["status"] == "failure" for s in repo.api("GET", f"/commits/{sha}/status")["statuses"]))
    return repo


@pytest.fixture(scope="module")
def jobs(built, product):
    skip_without(product, JOBS)
    first = min(run["id"] for run in built.api("GET", "/actions/runs")["workflow_runs"])
    return {job["name"]: job | {"run_id": first} for job in jobs_of(built, first)}


@pytest.fixture
def logs(product):
    skip_without(product, JOB_LOGS)


async def test_one_call_says_why_ci_failed(agent, built, jobs, logs):
    found = await agent.json("get_ci_failures", **built.address, index=1)
    (job,) = found["jobs"]
    assert (found["state"], job["name"], job["job_id"]) == ("failure", "test", jobs["test"]["id"])
    assert job["log"].startswith("test_")
    assert job["log"].endswith("test_3999 passed ✓\n" + FAILURE)
    assert [(check["context"], check["target_url"]) for check in found["checks"]] == [
        ("scan", "https://scan.example/7")
    ]
    text = await agent.text("get_ci_failures", **built.address, ref="fix")
    assert len(text) < 4_000
    assert next_call(text) == ("get_job_log", built.address | {"job_id": job["job_id"]})
    assert "get_ci_failures" in await agent.text("get_commit_statuses", **built.address, ref="fix")
    assert "get_ci_failures" not in await agent.text("get_commit_statuses", **built.address, ref="main")
    assert "Pass one" in await agent.error("get_ci_failures", **built.address, ref="fix", index=1)


async def test_a_log_is_read_whole_by_following_its_markers(agent, built, jobs, logs):
    arguments, parts = built.address | {"job_id": jobs["test"]["id"]}, []
    while arguments:
        text = await agent.text("get_job_log", **arguments)
        parts.append(text.partition("=== log\n")[2].partition("=== end")[0])
        arguments = "[truncated" in text and next_call(text)[1]
    assert len(parts) > 1
    assert "".join(parts) == PASSES + FAILURE + CLEANUP


async def test_a_log_is_searched(agent, built, jobs, logs):
    at = built.address | {"job_id": jobs["test"]["id"]}
    (match,) = (await agent.json("get_job_log", **at, query="assertionerror: 1 !="))["matches"]
    assert match == {"offset": len(PASSES), "line": "AssertionError: 1 != 2"}
    assert (await agent.json("get_job_log", **at, offset=match["offset"]))["log"] == FAILURE + CLEANUP
    tool, arguments = next_call(await agent.text("get_job_log", **at, query="PASSED"))
    assert (await agent.json(tool, **arguments))["matches"][0]["line"] == "test_100 passed ✓"
    assert "No line" in await agent.text("get_job_log", **at, query=".*")
    assert (await agent.json("get_job_log", **at, tail=True))["log"].endswith(FAILURE)


async def test_what_is_missing_is_named(agent, built, jobs, product):
    for job_id, cause in [(jobs["slow"]["id"], "it is waiting"), (999_999, "no such job")]:
        error = await agent.error("get_job_log", **built.address, job_id=job_id)
        assert (cause if product.has(JOB_LOGS) else "no API for job logs") in error
    assert "no run 999999" in await agent.error("get_workflow_run", **built.address, run_id=999_999)
    assert "from Forgejo 16" in await agent.error("cancel_workflow_run", **built.address, run_id=1)


async def test_a_run_shows_its_jobs(agent, built, jobs):
    run = await agent.json("get_workflow_run", **built.address, run_id=jobs["test"]["run_id"])
    assert (run["workflow"], run["ref"], run["sha"]) == ("build.yml", "#1", built.head("fix"))
    states = {job["name"]: job["state"] for job in run["jobs"]}
    assert states == {"test": "failure", "lint": "success", "slow": "waiting"}


async def test_a_workflow_is_started_and_found_by_each_filter(agent, built, product):
    skip_without(product, RUNS)
    inputs = {"dry-run": True, "target": "é"}
    started = await agent.json("dispatch_workflow", **built.address, workflow="Deploy", inputs=inputs)
    stored = built.api("GET", f"/actions/runs/{started['run_id']}")
    assert (
        stored.get("path") or f"{stored['workflow_id']}@refs/heads/{stored['prettyref']}"
    ) == "deploy.yml@refs/heads/main"

    async def listed(**filters):
        return [run["run_id"] for run in await agent.walk("list_workflow_runs", **built.address, **filters)]

    assert len(await listed(limit=1)) == 2
    assert started["run_id"] in await listed(state="waiting")
    runner = Runner.register(built, "deployer")
    task = runner.fetch()
    assert task["context"]["event"]["inputs"] == {"dry-run": "true", "target": "é"}
    for only in ({"state": "running"}, {"branch": "main"}, {"ref": "main"}, {"event": "Workflow dispatch"}):
        assert await listed(**only) == [started["run_id"]]
    assert (await agent.json("get_ci_failures", **built.address))["state"] == "pending"

    runner.finish(task["id"], "failure", "No space left\n")  # a run started by hand posts no status
    found = await agent.json("get_ci_failures", **built.address)
    assert found["state"] == "failure"
    assert not product.has(JOB_LOGS) or found["jobs"][0]["log"] == "No space left\n"
    await agent.json("dispatch_workflow", **built.address, workflow=".gitea/workflows/deploy.yml")
    runner.finish(runner.fetch()["id"], "success", "Done\n")
    assert (await agent.json("get_ci_failures", **built.address))["state"] == "success"


async def test_a_dispatch_that_the_forge_would_get_wrong_is_refused(agent, built, sent):
    for arguments, says in [
        ({"workflow": "build.yml"}, "not meant to be started by hand"),
        ({"workflow": "deploy.yml", "inputs": {"dry_run": True}}, "no input 'dry_run'"),
        ({"workflow": "ship.yml"}, "build.yml, deploy.yml"),
        ({"workflow": "deploy.yml", "ref": built.head()}, "on a sha"),
        ({"workflow": "deploy.yml", "ref": "gone"}, "no branch, tag or commit"),
    ]:
        assert says in await agent.error("dispatch_workflow", **built.address, **arguments)
    assert {request.method for request in sent} == {"GET"}


async def test_a_status_is_posted_once_and_only_if_valid(agent, connect, proxy, gitea, repo):
    at = repo.address | {"ref": "main", "context": "ci/lint"}
    assert "must be one of" in await agent.error("create_commit_status", **at, state="green")
    assert "web address" in await agent.error("create_commit_status", **at, state="success", target_url="ci/7")
    posted = await agent.json("create_commit_status", **at, state="FAILURE", target_url="https://ci.example/7")
    assert (posted["sha"], posted["state"]) == (repo.head(), "failure")

    front = proxy(gitea.url)
    front.on("POST", "/statuses/", lambda request: request.forward() and None)
    unlucky = await connect(forge=(front.url, repo.account.token))
    await unlucky.json("create_commit_status", **at, state="success", description="Clean")
    stored = repo.api("GET", f"/statuses/{repo.head()}")
    assert sorted((s["status"], s["description"]) for s in stored) == [("failure", ""), ("success", "Clean")]
