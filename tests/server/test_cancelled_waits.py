"""Over HTTP, a client of 2026 cancels by hanging up, and an older one by a request of its own."""

import asyncio

import pytest
import uvicorn

from forgehand.core.config.instances import REDMINE
from forgehand.core.config.settings import load_settings
from forgehand.server.http import build_app
from tests.support.proxy import Answer
from tests.support.serving import http_client
from tests.support.waiting import looks, quicken

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_cancelled_wait_sends_no_more_requests(proxy, monkeypatch, mode):
    """Another caller's wait, whose request has the same id, goes on and is the clock."""
    quicken(monkeypatch)
    stub = proxy()
    stub.on("GET", "/issues/", Answer(200, {"issue": {"id": 1}}))
    stub.on("GET", "/my/account", Answer(200, {"user": {"id": 1}}))
    app, _ = build_app(load_settings({"auth": "per-user"}, {"REDMINE_URL": stub.url}))
    server = uvicorn.Server(uvicorn.Config(app, port=0, log_config=None, ws="none"))
    serving = asyncio.create_task(server.serve())
    while not server.started:
        await asyncio.sleep(0.01)
    url = f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}/mcp"
    header = REDMINE.caller_header
    async with http_client(url, {header: "one"}, mode) as one, http_client(url, {header: "other"}, mode) as other:
        cancelled = asyncio.create_task(one.call_tool("waitForReply", {"issueId": 1}))
        clock = asyncio.create_task(other.call_tool("waitForReply", {"issueId": 2}))
        await looks(stub, "/issues/1.json", cancelled)
        cancelled.cancel()
        await looks(stub, "/issues/2.json", clock, 10)  # for the cancellation to arrive
        stub.requests.clear()
        await looks(stub, "/issues/2.json", clock, 10)
        later = {request.path for request in stub.requests}
        clock.cancel()
    server.should_exit = True
    await serving
    assert later == {"/issues/2.json"}
