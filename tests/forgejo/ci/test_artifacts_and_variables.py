import json

import pytest

from forgehand.forgejo.products import ARTIFACTS, RERUNNING
from tests.support.forge import SeededRepo, skip_without
from tests.support.proxy import Answer
from tests.support.runner import Runner

STEPS = {"runs-on": "any", "steps": [{"run": "make"}]}
WORKFLOW = {".gitea/workflows/ci.yml": json.dumps({"on": ["push"], "jobs": {"test": STEPS}})}


async def test_an_artifact_is_listed_and_read(agent, developer, product):
    repo = SeededRepo.create(developer, WORKFLOW)
    if not product.has(ARTIFACTS):
        assert (await agent.error("list_artifacts", **repo.address)).startswith("unsupported")
    skip_without(product, ARTIFACTS)
    runner = Runner.register(repo, "any")
    task = runner.fetch()
    runner.upload(task, "coverage", {"total.txt": "Covered: 87 %", "lines.csv": "a.py,12"})
    runner.finish(task["id"], "success", "Done\n")
    (run,) = await agent.walk("list_workflow_runs", **repo.address)
    (artifact,) = await agent.walk("list_artifacts", **repo.address, run_id=run["run_id"])
    assert (artifact["name"], artifact["run_id"]) == ("coverage", run["run_id"])
    text = await agent.text("read_artifact", **repo.address, artifact_id=artifact["artifact_id"])
    assert "Covered: 87 %" in text and "a.py,12" in text
    other = SeededRepo.create(developer)
    assert "not found" in await agent.error("read_artifact", **other.address, artifact_id=artifact["artifact_id"])


async def test_a_secret_is_stored_and_never_shown(agent, connect, gitea, developer, proxy):
    repo = SeededRepo.create(developer)
    await agent.json("set_ci_variable", **repo.address, name="node_version", value="20")
    assert (await agent.json("set_ci_variable", **repo.address, name="NODE_VERSION", value="22"))[
        "previous_value"
    ] == "20"
    await agent.json("set_ci_secret", **repo.address, name="npm_token", secret="s3cret value")
    repo.commit(WORKFLOW)
    task = Runner.register(repo, "any").fetch()
    assert (task["secrets"]["NPM_TOKEN"], task["vars"]["NODE_VERSION"]) == ("s3cret value", "22")
    listed = await agent.walk("list_ci_variables", **repo.address)
    assert listed == [{"name": "NODE_VERSION", "value": "22"}, {"name": "NPM_TOKEN", "secret": True}]

    front = proxy(gitea.url)
    front.on("PUT", "/secrets/", Answer(400, {"message": "s3cret value is too short"}))
    careful = await connect(forge=(front.url, developer.token), access="write")
    assert "--access full" in await careful.error("set_ci_secret", **repo.address, name="npm_token", secret="other")
    assert "s3cret" not in await careful.error("set_ci_secret", **repo.address, name="new", secret="s3cret value")

    await agent.json("delete_ci_variable", **repo.address, name="npm_token", secret=True)
    await agent.json("delete_ci_variable", **repo.address, name="node_version")
    assert repo.api("GET", "/actions/secrets") == repo.api("GET", "/actions/variables") == []


async def test_a_rerun_is_refused_where_there_is_no_api(agent, repo, product):
    assert not product.has(RERUNNING)
    assert "Gitea 1.26" in await agent.error("rerun_workflow_run", **repo.address, run_id=1)


@pytest.mark.parametrize(("job", "path"), [({}, "/runs/7/rerun"), ({"job_id": 9}, "/runs/7/jobs/9/rerun")])
async def test_a_rerun_on_a_stub_of_gitea_1_26(connect, proxy, job, path):
    stub, run = proxy(), {"id": 7, "status": "completed", "conclusion": "failure"}
    stub.on("GET", "/api/v1/version$", Answer(200, {"version": "1.26.0"}))
    stub.on("GET", "/runs/7$", lambda _: Answer(200, run))
    agent, at = await connect(forge=(stub.url, "token")), {"owner": "acme", "repo": "web", "run_id": 7, **job}
    stub.on("POST", f"{path}$", Answer(201, run))
    assert "as it was" in await agent.error("rerun_workflow_run", **at)
    stub.on("POST", f"{path}$", lambda _: run.update(status="queued", conclusion=None) or Answer(201, run))
    assert (await agent.json("rerun_workflow_run", **at))["state"] == "waiting"
