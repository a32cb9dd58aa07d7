"""A write that is cut off still says what it had stored."""

import asyncio
import json
import signal
import subprocess
import sys
import threading

import pytest

from tests.server.wire import Session
from tests.support import serving
from tests.support.forge import SeededRepo
from tests.support.proxy import Answer

FORGEHAND = [sys.executable, "-m", "forgehand"]
REPORT = "Updated: #1. Not tried: #3. Cut off: #2"


class StalledBulk:
    """A comment on three issues, which the forge holds up at the second. Its mention keeps them in order."""

    def __init__(self, front, repo, token):
        self.arrived, self.released = threading.Event(), threading.Event()
        self.environment = {"FORGEJO_URL": front.url, "FORGEJO_ACCESS_TOKEN": token}
        self.arguments = {
            **repo.address,
            "indexes": [1, 2, 3],
            "comment": f"See #1, through port {front.server_port}",
        }
        self._repo = repo
        front.on("POST", "/issues/2/comments$", self._hold)

    def _hold(self, request):
        self.arrived.set()
        return request.forward() if self.released.wait(60) else None

    def commented(self):
        comments = self._repo.api("GET", "/issues/comments")
        return [int(one["issue_url"][-1]) for one in comments if one["body"] == self.arguments["comment"]]


@pytest.fixture(scope="module")
def backlog(developer):
    repo = SeededRepo.create(developer)
    for number in range(3):
        repo.api("POST", "/issues", {"title": f"Issue {number}"})
    return repo


@pytest.fixture
def bulk(proxy, gitea, developer, backlog):
    stalled = StalledBulk(proxy(gitea.url), backlog, developer.token)
    yield stalled
    stalled.released.set()


@pytest.fixture
def stdio(bulk):
    """A server that has got as far as the second issue."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    # It must end because it has answered, and not because its time to do so ran out.
    patient = "from forgehand.cli import main, stopping; stopping.REPORT_SECONDS = 600; main.main()"
    with subprocess.Popen([sys.executable, "-c", patient, "serve"], env=bulk.environment, **pipes) as process:
        session = Session(process, "2025-11-25")
        session.open()
        session.send(id=9, method="tools/call", params={"name": "update_issues", "arguments": bulk.arguments})
        assert bulk.arrived.wait(60)
        yield session
        process.kill()


def answer_of(session):
    return json.loads(session.process.stdout.readline())["result"]["content"][0]["text"]


async def test_the_deadline(connect, bulk):
    agent = await connect(forge=tuple(bulk.environment.values()), deadline=5)
    error = await agent.error("update_issues", **bulk.arguments)
    assert error.startswith("outcome unknown") and REPORT in error
    assert bulk.commented() == [1]


def test_a_closed_input_lets_the_write_finish(stdio, bulk):
    stdio.process.stdin.close()
    with pytest.raises(subprocess.TimeoutExpired):
        stdio.process.wait(1)
    bulk.released.set()
    assert len(json.loads(answer_of(stdio))["updated"]) == 3
    assert stdio.process.wait(60) == 0 and bulk.commented() == [1, 2, 3]


def test_a_cancelled_write_is_not_waited_for(stdio):
    stdio.send(method="notifications/cancelled", params={"requestId": 9})
    stdio.process.stdin.close()
    assert stdio.process.wait(30) == 0


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
class TestASignal:
    def test_on_stdio(self, stdio):
        stdio.process.send_signal(signal.SIGTERM)
        assert REPORT in answer_of(stdio)
        assert stdio.process.wait(60) == 128 + signal.SIGTERM

    def test_on_the_command_line(self, bulk):
        command = [*FORGEHAND, "call", "update_issues", *(f"{key}={value}" for key, value in bulk.arguments.items())]
        with subprocess.Popen(command, env=bulk.environment, stderr=subprocess.PIPE, text=True) as process:
            assert bulk.arrived.wait(60)
            process.send_signal(signal.SIGINT)
            assert REPORT in process.communicate(timeout=60)[1]
        assert process.returncode == 128 + signal.SIGINT

    async def test_over_http(self, bulk, tmp_path, monkeypatch):
        impatient = (
            "from forgehand.server import http; http.DRAIN_SECONDS = 0; from forgehand.cli import main; main.main()"
        )
        monkeypatch.setattr(serving, "SERVE", [sys.executable, "-c", impatient, "serve", "--transport", "http"])
        with serving.running_replica(tmp_path, bulk.environment) as replica:
            async with serving.http_client(replica.url, replica.key) as client:
                call = asyncio.create_task(client.call_tool("update_issues", bulk.arguments))
                assert await asyncio.to_thread(bulk.arrived.wait, 60)
                replica.process.send_signal(signal.SIGTERM)
                assert REPORT in (await call).content[0].text


@pytest.mark.parametrize(
    ("tool", "arguments", "status"),
    [
        ("create_issue_comment", {"index": 1, "body": "Once"}, 502),
        ("create_file", {"filepath": "a.txt", "content": "A"}, 502),
        ("create_file", {"filepath": "b.txt", "content": "B"}, 500),
    ],
)
async def test_a_look_that_failed_is_not_said_to_have_found_nothing(
    connect, proxy, gitea, developer, backlog, tool, arguments, status
):
    def store_and_go_down(request):
        request.forward()
        front.on("GET", "", Answer(503, headers={"retry-after": 0}))
        return Answer(status)

    front = proxy(gitea.url)
    front.on("POST", "", store_and_go_down)
    agent = await connect(forge=(front.url, developer.token))
    error = await agent.error(tool, **backlog.address, **arguments)
    assert error.startswith("outcome unknown") and "could not be checked" in error
