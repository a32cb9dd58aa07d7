import pytest

from forgehand.forgejo.products import JOB_LOGS, JOBS, RUNS
from tests.support.forge import SeededRepo, skip_without
from tests.support.runner import Runner, eventually

pytestmark = pytest.mark.anyio

JOB = "jobs: {test: {runs-on: played, steps: [{run: a}]}}\n"
DEPLOY = """\
on:
  workflow_dispatch:
    inputs:
      dry_run: {type: boolean, default: false}
      notify: {type: boolean, default: true}
      stage: {type: choice, options: [test, live], required: true}
"""


async def test_a_workflow_runs_with_the_inputs_given(agent, site, repo):
    repo.commit({".gitea/workflows/deploy.yml": DEPLOY + JOB})
    start = {**repo.address, "workflow": "deploy.yml"}
    for inputs, says in [
        ({"stage": "test", "dry_run": "maybe"}, "is a boolean"),
        ({"stage": "prod"}, "test, live"),
        ({"dry_run": True}, "requires the input stage"),
        ({"stage": "test", "options": "x"}, "no input 'options'"),
    ]:
        assert says in await agent.error("dispatch_workflow", **start, inputs=inputs)
    started = await agent.json("dispatch_workflow", **start, inputs={"dry_run": True, "notify": "No", "stage": "Live"})
    runner = Runner.register(repo, "played")
    task = runner.fetch()
    assert task["context"]["event"]["inputs"] == {"dry_run": "true", "notify": "false", "stage": "live"}
    runner.finish(task["id"], "failure", "No space left\n")

    product, run = site.product, {**repo.address, "run_id": started["run_id"]}
    if not product.has(RUNS):
        assert "from Forgejo 14" in await agent.error("get_workflow_run", **run)
        assert "from Forgejo 14" in await agent.error("list_workflow_runs", **repo.address)
        assert "could not be read" in (await agent.json("get_ci_failures", **repo.address))["note"]
    skip_without(product, RUNS)
    found = await agent.json("get_workflow_run", **run)
    assert (found["state"], found["event"], found["ref"]) == ("failure", "workflow_dispatch", "main")
    if product.has(JOBS):
        (job,) = (await agent.json("get_ci_failures", **repo.address))["jobs"]
        assert [(one["job_id"], one["state"]) for one in found["jobs"]] == [(job["job_id"], "failure")]
        assert job["log"] == "No space left\n" if product.has(JOB_LOGS) else "no API for job logs" in job["note"]


async def test_each_filter_finds_all_its_runs_and_no_others(agent, site, developer):
    skip_without(site.product, RUNS)

    def runs():
        return repo.api("GET", "/actions/runs", params={"page": 1, "limit": 50})["workflow_runs"]

    def scheduled():
        site.forge.admin.api("POST", "/admin/cron/start_schedule_tasks")
        return len(runs()) > 1

    triggers = {"ci": "{push: {branches: [main]}, pull_request: }", "nightly": "{schedule: [{cron: '@every 1s'}]}"}
    files = {f".gitea/workflows/{name}.yml": f"on: {on}\n{JOB}" for name, on in triggers.items()}
    repo = SeededRepo.create(developer, files, name="shop")
    eventually(scheduled)
    repo.commit({".gitea/workflows/nightly.yml": f"on: release\n{JOB}"})
    eventually(lambda: repo.head() in [run.get("commit_sha") or run["head_sha"] for run in runs()])
    repo.commit({"a.txt": "a"}, new_branch="work")
    repo.api("POST", "/pulls", {"title": "Work", "head": "work", "base": "main"})
    sha = repo.commit({"b.txt": "b"}, branch="work")
    eventually(lambda: sha in [run.get("commit_sha") or run["head_sha"] for run in runs()])

    async def listed(**filters):
        found = await agent.walk("list_workflow_runs", **repo.address, **filters, limit=2)
        return [(run["workflow"], run["event"], run["ref"]) for run in found]

    pulled, pushed = [("ci.yml", "pull_request", "#1")] * 2, [("ci.yml", "push", "main")] * 2
    nightly = [("nightly.yml", "schedule", "main")] * (len(runs()) - 4)
    assert nightly
    assert await listed(event="pull_request") == pulled
    assert await listed(event="push") == pushed
    assert await listed(event="schedule") == await listed(workflow="nightly.yml") == nightly
    assert sorted(await listed(branch="main")) == pushed + nightly
    assert sorted(await listed()) == pulled + pushed + nightly
    assert (await agent.json("list_workflow_runs", **repo.address, limit=1))["total"] == len(runs())
