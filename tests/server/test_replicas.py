"""Two server processes that share nothing. `benchmarks.load` is the long form, behind nginx."""

import asyncio
from contextlib import ExitStack

import pytest

from tests.support.crowd.calling import Crowd
from tests.support.crowd.faults import Faults
from tests.support.crowd.members import Member
from tests.support.serving import http_client, running_replica


@pytest.fixture
def replicas(gitea, redmine, tmp_path):
    environment = {"FORGEJO_URL": gitea.url, "REDMINE_URL": redmine.url}
    with ExitStack() as stack:
        yield [
            stack.enter_context(running_replica(tmp_path / name, environment, "--auth", "per-user")) for name in "ab"
        ]


async def test_callers_keep_apart_and_lose_no_write_when_a_replica_is_killed(gitea, redmine, replicas):
    members = [Member.seeded(gitea, redmine) for _ in range(6)]
    crowd = Crowd(members, 300, lambda done: done == 150 and replicas[0].process.kill())
    await crowd.run([replica.url for replica in replicas])
    assert crowd.faults == [] and crowd.counts["calls"] == 300 and crowd.counts["cut off"] <= len(members)
    assert crowd.counts["refused"] > 20 and crowd.counts["writes done"] > 20


async def test_no_write_is_lost_doubled_or_falsely_reported_on_a_bad_network(gitea, redmine, proxy, tmp_path):
    faults, forge, tickets = Faults(0.1), proxy(gitea.url), proxy(redmine.url)
    forge.on("*", "", faults)
    tickets.on("*", "", faults)
    crowd = Crowd([Member.seeded(gitea, redmine) for _ in range(6)], 300, lambda _: None, has_faults=True)
    with running_replica(tmp_path, {"FORGEJO_URL": forge.url, "REDMINE_URL": tickets.url}, "--auth", "per-user") as one:
        await crowd.run([one.url])
    assert crowd.faults == [] and crowd.counts["twins"] and crowd.counts["writes done"] > 20
    assert set(faults.counts) == set(Faults.KINDS)


async def test_two_replicas_write_different_files_to_one_branch(replicas, developer, repo):
    async def write(replica, names):
        async with http_client(replica.url, {"X-Forgejo-Token": developer.token}) as client:
            calls = (client.call_tool("create_file", {**repo.address, "filepath": n, "content": n}) for n in names)
            assert not any(result.is_error for result in await asyncio.gather(*calls))

    await asyncio.gather(write(replicas[0], "abc"), write(replicas[1], "def"))
    assert set(repo.tree()) == {"README.md", *"abcdef"} and len(repo.api("GET", "/commits")) == 7
