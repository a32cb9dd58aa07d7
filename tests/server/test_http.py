"""The HTTP transport, through real processes and real clients."""

import asyncio
import base64
import json
import signal
import subprocess
import threading
from contextlib import ExitStack

import httpx2
import pytest
from mcp.shared.exceptions import MCPError

from tests.support.forge import SeededRepo
from tests.support.proxy import Answer
from tests.support.samples import KEY, serve_one_issue
from tests.support.serving import SERVE, http_client, running_replica

PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
ACCEPT = {"Accept": "application/json, text/event-stream"}


@pytest.fixture
def serve(tmp_path):
    with ExitStack() as stack:
        yield lambda environment, *flags: stack.enter_context(running_replica(tmp_path, environment, *flags))


def status_of(replica, **headers):
    return httpx2.post(replica.url, json=PING, headers=ACCEPT | headers, trust_env=False).status_code


def text_of(result):
    return result.content[0].text


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_call_is_answered_and_logged_in_one_line_without_content(serve, proxy, mode):
    replica = serve(serve_one_issue(proxy()), "--log-format", "json")
    async with http_client(replica.url, replica.key, mode) as client:
        assert "subject: Größe" in text_of(await client.call_tool("getIssue", {"issueId": 7}))
        await client.call_tool("call_read_tool", {"name": "getIssue", "arguments": {"issueId": 8}})
        await client.call_tool("Größe", {})
    malformed = {**PING, "method": "tools/call", "params": {"name": ["Größe", KEY]}}
    httpx2.post(replica.url, json=malformed, headers=ACCEPT | replica.key, trust_env=False)
    log = replica.log.read_text()
    calls = [line for line in map(json.loads, log.splitlines()) if line["message"] == "tools/call"]
    expected = [("getIssue", "ok"), ("getIssue", "not found"), (None, "not found")]
    assert [(line.get("operation"), line["outcome"]) for line in calls] == expected
    assert KEY not in log and "Gr" not in log


async def test_the_debug_log_shows_requests_and_tracebacks_without_values(serve, proxy):
    stub = proxy()
    replica = serve(serve_one_issue(stub, updated_on="0001-01-01T00:00:00+05:00"), "--log-level", "debug")
    async with http_client(replica.url, replica.key) as client:
        assert "does not handle (OverflowError)" in text_of(await client.call_tool("getIssue", {"issueId": 7}))
    log = replica.log.read_text()
    assert "request method=GET path=/issues/* query=include status=200" in log
    assert "in get_issue at" in log and "in _perform at" in log
    assert KEY not in log and "Gr" not in log


@pytest.mark.parametrize("host", ["127.0.0.1", "0.0.0.0"])
def test_host_origin_and_key_are_checked_on_every_address(serve, proxy, host):
    flags = ["--host", host, "--allowed-hosts", "https://MCP.example.org/", "--allowed-origins", "chat.example.org"]
    replica = serve(serve_one_issue(proxy()) | {"FORGEHAND_HTTP_KEY": "sesame"}, *flags)
    key = {"Authorization": "bearer sesame"}
    assert status_of(replica, **key) == 200
    assert status_of(replica, **key, Host="mcp.example.org:8443", Origin="https://chat.example.org") == 200
    assert status_of(replica, **key, Host="other.example.org") == 421
    assert status_of(replica, **key, Origin="https://other.example.org") == 403
    assert [status_of(replica), status_of(replica, Authorization="Bearer sesam")] == [401, 401]
    assert httpx2.get(replica.url, headers=key, trust_env=False).status_code == 405
    health = httpx2.get(replica.url.replace("/mcp", "/health"), headers={"Host": "10.0.0.5"}, trust_env=False)
    assert health.json() == {"status": "ok"}


def test_loopback_needs_a_key_too_which_only_its_user_can_read_and_config_knows(serve, proxy):
    environment = serve_one_issue(proxy())
    replica = serve(environment)
    assert [status_of(replica), status_of(replica, **replica.key)] == [401, 200]
    assert next(replica.home.rglob("http-key")).stat().st_mode & 0o077 == 0
    assert replica.key["Authorization"].split()[1] not in replica.log.read_text()

    def headers_for(url):
        command = [*SERVE[:3], "config", "cursor", "--url", url]
        printed = subprocess.run(command, env={"HOME": str(replica.home)}, capture_output=True, check=True).stdout
        return json.loads(printed)["mcpServers"]["forgehand"]["headers"]

    assert headers_for(replica.url) == replica.key
    assert headers_for("https://mcp.example.org") == {"Authorization": "Bearer <FORGEHAND_HTTP_KEY>"}


def test_a_token_that_would_not_be_used_is_refused(serve, proxy):
    replica = serve(serve_one_issue(proxy()))
    for header in ("X-Redmine-API-Key", "X-Forgejo-Token"):
        assert status_of(replica, **replica.key, **{header: "mine"}) == 400
    per_user = serve(serve_one_issue(proxy()), "--auth", "per-user")
    assert status_of(per_user, **{"X-Redmine-API-Key": "mine"}) == 200
    assert status_of(per_user, **{"X-Redmine-API-Key-mistyped": "mine"}) == 400


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--host", "0.0.0.0"], "FORGEHAND_HTTP_KEY"),
        (["--auth", "per-user", "--transport", "stdio"], "--transport http"),
    ],
)
def test_an_unsafe_start_is_refused(proxy, flags, said):
    command = [*SERVE, "--port", "0", *flags]
    refused = subprocess.run(command, env=serve_one_issue(proxy()), capture_output=True, text=True, timeout=60)
    assert refused.returncode == 1 and said in refused.stderr and "Traceback" not in refused.stderr


async def test_a_stop_lets_the_calls_under_way_finish(serve, proxy):
    stub, arrived, released = proxy(), threading.Event(), threading.Event()
    replica = serve(serve_one_issue(stub))
    stub.on("GET", "/my/account", lambda _: (arrived.set(), released.wait(), Answer(body={"user": {"id": 1}}))[2])
    async with http_client(replica.url, replica.key, "legacy") as client:
        await client.list_tools()
        call = asyncio.create_task(client.call_tool("getIssue", {"issueId": 7}))
        await asyncio.to_thread(arrived.wait)
        replica.process.send_signal(signal.SIGTERM)
        await asyncio.sleep(1.5)
        released.set()
        assert "Größe" in text_of(await call)
    assert replica.process.wait(60) == 0


async def test_each_caller_acts_with_their_own_token(serve, gitea, developer, reviewer):
    repo = SeededRepo.create(developer, {"plan.txt": "Private plan"})
    replica = serve({"FORGEJO_URL": gitea.url, "FORGEJO_ACCESS_TOKEN": developer.token}, "--auth", "per-user")
    async with http_client(replica.url, {"X-Forgejo-Token": developer.token}) as owner:
        search = {**repo.address, "pattern": "plan"}
        assert "Private plan" in text_of(await owner.call_tool("search_code", search))
        uri = f"{repo.uri}/commit/{repo.head()}"
        await owner.read_resource(uri)
    for headers, said in [
        ({"X-Forgejo-Token": reviewer.token}, "not found"),
        ({}, "Send the header X-Forgejo-Token"),
        ({"Authorization": f"token {developer.token}"}, "Send the header X-Forgejo-Token"),
    ]:
        async with http_client(replica.url, headers) as other:
            assert said in text_of(await other.call_tool("search_code", search))
            with pytest.raises(MCPError, match=said):
                await other.read_resource(uri)


async def test_a_token_goes_only_to_the_instance_that_its_header_names(serve, proxy, tmp_path):
    stubs = {"default": proxy(), "old_tickets": proxy()}
    tables = (
        f'[redmine.{name}]\nurl = "{serve_one_issue(s)["REDMINE_URL"]}"\ntoken = "own"\n' for name, s in stubs.items()
    )
    (tmp_path / "settings.toml").write_text("".join(tables))
    replica = serve({}, "--auth", "per-user", "--config", str(tmp_path / "settings.toml"))
    old = {"issueId": 7, "instance": "old_tickets"}
    async with http_client(replica.url, {"X-Redmine-API-Key": "first"}) as client:
        assert not (await client.call_tool("getIssue", {"issueId": 7})).is_error
        assert "X-Redmine-API-Key-old-tickets" in text_of(await client.call_tool("getIssue", old))
    async with http_client(replica.url, {"X-Redmine-API-Key-old-tickets": "second"}) as client:
        assert not (await client.call_tool("getIssue", old)).is_error
    seen = [{request.headers.get("x-redmine-api-key") for request in stub.requests} - {None} for stub in stubs.values()]
    assert seen == [{"first"}, {"second"}]


async def test_a_large_upload_fits_and_no_reply_shows_a_path_of_the_host(serve, gitea, developer, repo, tmp_path):
    replica = serve({"FORGEJO_URL": gitea.url, "FORGEJO_ACCESS_TOKEN": developer.token}, "--upload-root", str(tmp_path))
    async with http_client(replica.url, replica.key) as client:

        async def call(tool, **arguments):
            text = text_of(await client.call_tool(tool, {**repo.address, **arguments}))
            assert str(tmp_path) not in text and "local path" not in text.lower() and "localPath" not in text
            return text

        await call("create_issue", title="Dump")
        data = base64.b64encode(bytes(range(256)) * (25 * 4096)).decode()
        upload = json.loads(await call("upload_attachment", index=1, filename="dump.zip", content_base64=data))
        assert repo.api("GET", "/issues/1/assets")[0]["size"] == 25 * 2**20
        assert "binary" in await call("read_attachment", index=1, attachment_id=upload["id"])
        assert "not found" in await call("upload_attachment", index=1, filename="a.txt", local_path="missing")
    too_large = httpx2.post(
        replica.url, json={**PING, "x": "x" * 40_000_000}, headers=ACCEPT | replica.key, trust_env=False
    )
    assert too_large.status_code == 413


def test_an_allowed_page_passes_its_preflight_and_can_read_the_answer(serve, proxy):
    replica = serve(serve_one_issue(proxy()), "--allowed-origins", "https://app.example.org")
    asked = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization,mcp-method"}
    page = {"Origin": "https://app.example.org"}
    preflight = httpx2.options(replica.url, headers=asked | page)
    assert preflight.is_success and "mcp-method" in preflight.headers["access-control-allow-headers"]
    answer = httpx2.post(replica.url, json=PING, headers=ACCEPT | page | replica.key)
    assert answer.is_success and "access-control-allow-origin" in answer.headers
    other = httpx2.options(replica.url, headers=asked | {"Origin": "https://other.example.org"})
    assert other.status_code == 403 and "access-control-allow-origin" not in other.headers
