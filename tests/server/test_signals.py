"""Workers and servers that are stopped from outside, and a cache that is damaged."""

import asyncio
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.server.test_stdio import Session
from tests.support.documents import pdf_of
from tests.support.samples import serve_one_attachment

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds the worker in /proc")

READ = {"issueId": 7, "attachmentId": 1}
SLOW = pdf_of(*(f"Section {number}" for number in range(6_000)))


def descendants(parent):
    for children in Path(f"/proc/{parent}/task").glob("*/children"):
        for pid in map(int, children.read_text().split()):
            yield from (pid, *descendants(pid))


def frozen_worker(parent):
    """The id of that process's worker, once it has begun to write. It is paused, so that it cannot finish first."""
    while True:
        with suppress(FileNotFoundError, ProcessLookupError):  # a thread or a process ended meanwhile
            for pid in descendants(parent):
                if any("manifest" in os.path.realpath(fd) for fd in Path(f"/proc/{pid}/fd").glob("*")):
                    os.kill(pid, signal.SIGSTOP)
                    return pid
        time.sleep(0.002)


def is_running(pid):
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV], ids=lambda number: number.name)
async def test_a_killed_worker_leaves_no_verdict_in_the_cache(connect, proxy, number):
    agent = await connect(redmine=tuple(serve_one_attachment(proxy(), "manual.pdf", SLOW).values()))
    call = asyncio.create_task(agent.client.call_tool("getAttachment", READ))
    worker = await asyncio.to_thread(frozen_worker, os.getpid())
    os.killpg(worker, number)
    with suppress(ProcessLookupError):  # SIGKILL ends a paused process too
        os.killpg(worker, signal.SIGCONT)
    await call
    assert (await agent.json("getAttachment", **READ, query="Section 5999"))["parts"][0]["matches"]


async def test_a_cached_text_that_is_cut_is_read_anew(connect, proxy):
    agent = await connect(redmine=tuple(serve_one_attachment(proxy(), "a.pdf", pdf_of("One", "Two")).values()))
    (part,) = (await agent.json("getAttachment", **READ, maxChars=5))["parts"]
    os.truncate(part["localPath"], 6)
    assert "Two" in (await agent.json("getAttachment", **READ))["parts"][0]["content"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=lambda number: number.name)
def test_a_signal_ends_a_stdio_server_and_its_worker(proxy, tmp_path, number):
    command = [sys.executable, "-m", "forgehand", "serve", "--cache-dir", str(tmp_path)]
    environment = serve_one_attachment(proxy(), "manual.pdf", SLOW)
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        session = Session(process, "2025-11-25")
        session.open()
        session.send(id=9, method="tools/call", params={"name": "getAttachment", "arguments": READ})
        worker = frozen_worker(process.pid)
        try:
            process.send_signal(number)
            process.wait(30)
            assert any(time.sleep(0.1) or not is_running(worker) for _ in range(100))
        finally:
            process.kill()
            if is_running(worker):
                os.kill(worker, signal.SIGKILL)
