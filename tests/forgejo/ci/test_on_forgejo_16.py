"""Job logs and cancelling came with Forgejo 16, of which only the specification was at hand. A stub follows it."""

import json
import os
from pathlib import Path

import pytest

from tests.support.agent import next_call
from tests.support.proxy import Answer
from tests.support.specification import Specification

pytestmark = pytest.mark.anyio

AT = {"owner": "acme", "repo": "web"}
SHA = "a" * 40
RUN = {
    "id": 70,
    "index_in_repo": 7,
    "title": "Fix",
    "status": "failure",
    "workflow_id": "ci.yml",
    "trigger_event": "push",
    "prettyref": "main",
    "commit_sha": SHA,
    "trigger_user": {"login": "developer"},
    "started": "2026-01-02T03:04:05Z",
    "stopped": "1970-01-01T00:00:00Z",
    "html_url": "https://forge.example/acme/web/actions/runs/7",
}
CHECK = {"context": "ci / test (push)", "status": "failure", "target_url": "/acme/web/actions/runs/7/jobs/0"}


@pytest.fixture
def forgejo(proxy):
    stub = proxy()
    for path, body in {
        "/v1/version$": {"version": "16.0.1+gitea-1.22.0"},
        "/web$": {"default_branch": "main"},
        "/git/commits/": {"sha": SHA},
        "/status$": {"statuses": [CHECK]},
        "/runs$": {"total_count": 1, "workflow_runs": [RUN]},
        "/runs/70$": RUN,
        "/runs/70/jobs$": [
            {"id": 1, "name": "e2e", "status": "cancelled"},
            {"id": 2, "name": "test", "status": "failure"},
        ],
        "/jobs/2/logs$": b"2026-01-02T03:04:05.0000000Z 10%\r\x1b[K\x1b]8;;http://x\x07boom\x1b(B\r\nend",
        "/contents/.forgejo/workflows$": [{"name": "ci.yml", "path": ".forgejo/workflows/ci.yml"}],
        "/raw/": b"on: [push, workflow_dispatch]",
    }.items():
        stub.on("GET", path, Answer(200, body))
    return stub


@pytest.fixture
async def agent(connect, forgejo):
    return await connect(forge=(forgejo.url, "secret-token"))


async def test_failures_come_with_their_logs_or_the_reason_for_none(agent):
    found = await agent.json("get_ci_failures", **AT)
    failed, cancelled = found["jobs"]
    assert failed["log"] == "10%\nboom\nend"
    assert "has not started" in cancelled["note"]
    assert not found.get("checks")
    assert next_call(await agent.text("get_ci_failures", **AT, limit=1))[1] == AT | {"ref": SHA, "limit": 1, "page": 2}


async def test_a_run_that_failed_without_a_job_or_a_check_is_still_a_failure(agent, forgejo):
    forgejo.on("GET", "/jobs$", Answer(200, []))
    forgejo.on("GET", "/status$", Answer(200, {"statuses": None}))
    found = await agent.json("get_ci_failures", **AT)
    assert (found["state"], found["checks"][0]["target_url"]) == ("failure", RUN["html_url"])


async def test_the_requests_are_in_the_published_specification(agent, forgejo, sent):
    if not (folder := os.environ.get("FORGEHAND_TEST_DATA")):
        pytest.skip("FORGEHAND_TEST_DATA is not set, so Forgejo 16's specification is missing")
    published = Specification(json.loads(Path(folder, "forgejo-16.0.1.swagger.json").read_bytes()))
    forgejo.on("GET", "/runs/70$", Answer(200, RUN | {"status": "running"}))
    await agent.json("get_ci_failures", **AT)
    await agent.error("cancel_workflow_run", **AT, run_id=70)
    assert {"logs", "cancel"} <= {request.url.path.rpartition("/")[2] for request in sent}
    assert not [departure for request in sent for departure in published.departures(request)]


async def test_a_dispatch_returns_its_run_or_shows_a_match(agent, forgejo):
    forgejo.on("POST", "/ci.yml/dispatches$", Answer(201, {"id": 71, "run_number": 8, "jobs": ["test"]}))
    assert (await agent.json("dispatch_workflow", **AT, workflow="ci.yml"))["run_id"] == 71
    assert forgejo.requests[-1].json() == {"ref": "main", "inputs": {}, "return_run_info": True}

    new = {"total_count": 2, "workflow_runs": [RUN | {"id": 72, "trigger_event": "workflow_dispatch"}, RUN]}
    forgejo.on("POST", "/dispatches$", lambda _: forgejo.on("GET", "/runs$", Answer(200, new)))
    assert "Found a possible duplicate: run 72" in await agent.error("dispatch_workflow", **AT, workflow="ci.yml")
    assert "has not shown up" in await agent.error("dispatch_workflow", **AT, workflow="ci.yml")


async def test_a_run_is_cancelled_only_if_it_then_is(agent, forgejo):
    assert "already ended: failure" in await agent.error("cancel_workflow_run", **AT, run_id=70)
    forgejo.on("POST", "/runs/70/cancel$", Answer(204))
    forgejo.on("GET", "/runs/70$", Answer(200, RUN | {"status": "running"}))
    assert "its state is running" in await agent.error("cancel_workflow_run", **AT, run_id=70)
    forgejo.on("GET", "/runs/70$", Answer(200, RUN | {"status": "cancelled"}))
    forgejo.on("GET", "/runs/70$", Answer(200, RUN | {"status": "running"}), times=1)
    assert (await agent.json("cancel_workflow_run", **AT, run_id=70))["state"] == "cancelled"


async def test_forgejo_15_gives_what_it_has_and_names_the_version_with_more(agent, forgejo):
    forgejo.on("GET", "/v1/version$", Answer(200, {"version": "15.0.3+gitea-1.22.0"}))
    found = await agent.json("get_ci_failures", **AT)
    assert "from Forgejo 16" in found["note"]
    assert [check["context"] for check in found["checks"]] == [CHECK["context"]]
    assert "from Forgejo 16" in (await agent.json("get_workflow_run", **AT, run_id=70))["note"]
    assert "from Forgejo 16" in await agent.error("get_job_log", **AT, job_id=2)


async def test_a_log_may_exceed_the_response_limit_but_not_break_off(connect, forgejo):
    agent = await connect(forge=(forgejo.url, "secret-token"), max_response_mb=1)
    forgejo.on("GET", "/logs$", Answer(200, b"line\n" * 500_000 + b"x" * 1_000 + b"needle\n"))
    (match,) = (await agent.json("get_job_log", **AT, job_id=2, query="needle"))["matches"]
    assert match == {"offset": 2_500_800, "line": "…" + "x" * 200 + "needle"}
    forgejo.on("GET", "/logs$", Answer(200, b"line\n" * 100, cut_after=50))
    assert "broke" in await agent.error("get_job_log", **AT, job_id=2)
    forgejo.on("GET", "/logs$", Answer(200, b"<p>Sign in", {"content-type": "text/html"}))
    assert "web page" in await agent.error("get_job_log", **AT, job_id=2)
