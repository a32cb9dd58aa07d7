"""What an operator sees of the calls: in the log, in a real Prometheus, and at an OTLP receiver."""

import asyncio
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from forgehand.core.logs import Entry
from tests.server.wire import Session
from tests.support.proxy import Answer
from tests.support.redmine import Board
from tests.support.samples import KEY, serve_one_issue
from tests.support.serving import http_client, running_replica

MANUAL = (Path(__file__).parents[2] / "docs/monitoring.md").read_text()
STDIO = [sys.executable, "-m", "forgehand", "serve"]
IN_MESSAGE = f"00-{'a' * 32}-{'1' * 16}-01"
IN_HEADER = f"00-{'b' * 32}-{'2' * 16}-01"


@pytest.fixture
def serve(tmp_path):
    with ExitStack() as stack:
        yield lambda environment, *flags: stack.enter_context(running_replica(tmp_path, environment, *flags))


@pytest.fixture
def receiver(proxy):
    stub = proxy()
    stub.on("POST", "^/v1/(traces|metrics)$", Answer())
    return stub


def received(receiver, signal_name, kind):
    return [kind.FromString(one.body) for one in receiver.requests if one.path == f"/v1/{signal_name}"]


def spans_at(receiver):
    spans = []
    for export in received(receiver, "traces", ExportTraceServiceRequest):
        for resource in export.resource_spans:
            assert attributes(resource.resource)["service.name"] == "forgehand"
            spans += [span for scope in resource.scope_spans for span in scope.spans]
    return spans


def attributes(owner):
    return {pair.key: pair.value.string_value or pair.value.int_value for pair in owner.attributes}


def calls_in(replica, *fields):
    lines = map(json.loads, replica.log.read_text().splitlines())
    return [tuple(map(line.get, fields)) for line in lines if line["message"] == "tools/call"]


def metrics_address(replica):
    return re.search(r"metrics are at http://(127\.0\.0\.1:\d+)/metrics", replica.log.read_text())[1]


def eventually(find):
    deadline = time.monotonic() + 60
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


@contextmanager
def stdio_session(environment):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(STDIO, env=environment, **pipes) as process:
        session = Session(process, "2025-11-25", name="an editor")
        session.open()
        yield session


async def test_the_log_says_who_called_and_where(serve, proxy, gitea, developer, repo, redmine, project):
    front = proxy(gitea.url)
    issue = Board(redmine, project).add(subject="Planted")
    flags = ["--auth", "per-user", "--log-format", "json"]
    replica = serve({"FORGEJO_URL": front.url, "REDMINE_URL": redmine.url}, *flags)
    async with http_client(
        replica.url, {"X-Forgejo-Token": developer.token, "User-Agent": "ide/1"}, "legacy"
    ) as client:
        await client.call_tool("get_repo", repo.address)
        await asyncio.to_thread(eventually, lambda: "identified" in replica.log.read_text())
        await client.call_tool("get_file_contents", {**repo.address, "filepath": "README.md"})
        await client.call_tool("get_repo", {"owner": "acme", "repo": developer.token})
    async with http_client(replica.url, {"X-Redmine-API-Key": redmine.developer.key}) as client:
        await client.call_tool("getIssue", {"issueId": issue})
        await client.call_tool("listIssues", {"projectId": project["identifier"]})

    assert calls_in(replica, "user", "client", "repository", "project")[1:] == [
        (developer.login, "ide/1", f"{repo.owner}/{repo.name}", None),
        (developer.login, "ide/1", "acme/[secret]", None),
        (redmine.developer.login, "mcp", None, project["name"]),
        (redmine.developer.login, "mcp", None, project["identifier"]),
    ]
    assert [one.path for one in front.requests].count("/api/v1/user") == 1
    assert not re.search(f"Planted|README|{developer.token}|{redmine.developer.key}", replica.log.read_text())


async def test_a_forge_that_does_not_tell_the_login_is_asked_once_and_holds_up_no_call(serve, proxy, tmp_path):
    stub = proxy()
    stub.on("GET", "/api/v1/user$", stub.silence)
    config = tmp_path / "two.toml"
    config.write_text(f'[forgejo.one]\nurl = "{stub.url}"\n[forgejo.two]\nurl = "{stub.url}/two"\n')
    replica = serve({}, "--config", str(config), "--auth", "per-user", "--log-format", "json")
    async with http_client(replica.url, {"X-Forgejo-Token-two": KEY}) as client:
        for _ in range(3):
            await client.call_tool("get_repo", {"owner": "acme", "repo": "web", "instance": "two"})
    ((user, *rest),) = set(calls_in(replica, "user", "instance", "repository", "outcome"))
    assert re.fullmatch("[0-9a-f]{16}", user) and user != KEY and rest == ["two", "acme/web", "not found"]
    assert [one.path for one in stub.requests].count("/two/api/v1/user") == 1


@given(st.lists(st.text(st.characters() | st.sampled_from('\n\r\x1b\u2028\u202e=,"+'), min_size=1), min_size=1))
def test_no_name_can_forge_a_field_or_fill_the_log(names):
    shown = Entry(repositories=[name * 50 for name in names]).fields()["repository"]
    assert shown.isprintable() and len(shown) < 400 and not set(shown) & set('="')
    assert shown.count(",") <= min(len(names) - 1, 3)


async def test_a_receiver_gets_each_calls_span_in_the_callers_trace(serve, proxy, receiver):
    replica = serve(serve_one_issue(proxy()) | {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url})
    async with http_client(replica.url, replica.key | {"traceparent": IN_HEADER}) as client:
        behind = {"name": "getIssue", "arguments": {"issueId": 7}}
        await client.call_tool("call_read_tool", behind, meta={"traceparent": IN_MESSAGE})
        await client.call_tool("getIssue", {"issueId": 8}, meta={"traceparent": "damaged"})
    replica.process.terminate()
    assert replica.process.wait(60) == 0

    spans = spans_at(receiver)
    found, missed = (span for span in spans if span.name == "tools/call getIssue")
    assert (found.trace_id.hex(), found.parent_span_id.hex()) == ("a" * 32, "1" * 16)
    assert (missed.trace_id.hex(), missed.parent_span_id.hex()) == ("b" * 32, "2" * 16)
    assert [link.trace_id.hex() for link in found.links] == ["b" * 32]
    expected = {"mcp.method.name": "tools/call", "gen_ai.tool.name": "getIssue", "forgehand.project": "Web"}
    assert attributes(found).items() >= expected.items() and "error.type" not in attributes(found)
    assert attributes(missed)["error.type"] == "tool_error" and missed.status.code == missed.status.STATUS_CODE_ERROR
    requests = {span.name: attributes(span) for span in spans if span.parent_span_id == found.span_id}
    assert requests["GET /issues/*"]["http.response.status_code"] == 200

    (metric,) = (
        received(receiver, "metrics", ExportMetricsServiceRequest)[-1].resource_metrics[0].scope_metrics[0].metrics
    )
    assert (metric.name, metric.unit) == ("mcp.server.operation.duration", "s")
    points = [point for point in metric.histogram.data_points if "gen_ai.tool.name" in attributes(point)]
    assert {attributes(point)["forgehand.outcome"]: point.count for point in points} == {"ok": 1, "not found": 1}
    assert points[0].explicit_bounds == [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300]


def test_planted_secrets_and_content_reach_no_log_span_or_metric(serve, proxy, receiver):
    stub = proxy()
    environment = serve_one_issue(stub, description="planted") | {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url}
    stub.on("GET", "/issues/9.json", Answer(422, {"errors": [f"planted {KEY}"]}))
    replica = serve(environment | {"FORGEHAND_HTTP_KEY": "sesame"}, "--metrics-port", "0", "--log-level", "debug")
    context = {"traceparent": IN_MESSAGE, "tracestate": "planted=planted", "baggage": "planted=planted"}
    headers = {"Accept": "application/json, text/event-stream", "Authorization": "Bearer sesame", **context}
    headers["User-Agent"] = "sesame user=root"
    messages = [
        ("tools/call", {"name": "getIssue", "arguments": {"issueId": 7}}),
        ("tools/call", {"name": "getIssue", "arguments": {"issueId": 9}}),
        ("tools/call", {"name": "getIssue", "arguments": {"issueId": "planted"}}),
        ("tools/call", {"name": "getIssue", "arguments": {"planted": KEY}}),
        ("tools/call", {"name": "listIssues", "arguments": {"projectId": KEY}}),
        ("tools/call", {"name": "call_read_tool", "arguments": {"name": "planted"}}),
        ("tools/call", {"name": "planted"}),
        ("tools/call", {"name": ["planted"]}),
        ("prompts/get", {"name": "planted"}),
        ("resources/read", {"uri": "planted://planted"}),
        ("planted", {}),
    ]
    for method, params in messages:
        message = {"jsonrpc": "2.0", "id": "planted", "method": method, "params": {**params, "_meta": context}}
        httpx2.post(replica.url, json=message, headers=headers, trust_env=False)
    page = httpx2.get(f"http://{metrics_address(replica)}/metrics", trust_env=False).content
    replica.process.terminate()
    replica.process.wait(60)

    assert len([span for span in spans_at(receiver) if span.kind == span.SPAN_KIND_SERVER]) == len(messages)
    assert sum(map(float, re.findall(rb"duration_seconds_count\{.*\} (.*)", page))) == len(messages)
    log = replica.log.read_bytes()
    assert b"client=[secret]-user_root" in log
    for told in (log, page, *(one.body for one in receiver.requests)):
        assert not re.search(f"planted|sesame|{KEY}|Größe".encode(), told)


@pytest.mark.parametrize("ending", ["input closed", "signal"])
def test_on_stdio_the_last_span_is_sent_and_the_output_stays_clean(proxy, receiver, ending):
    variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url, "OTEL_METRICS_EXPORTER": "none"}
    with stdio_session(serve_one_issue(proxy()) | variables) as session:
        session.ask("tools/call", name="getIssue", arguments={"issueId": 7})
        if ending == "signal":
            session.process.send_signal(signal.SIGTERM)
            session.process.wait(60)
        unasked, log = session.process.communicate(timeout=60)
    assert not unasked and log.count(b"\n") == 1 and b" client=an-editor project=Web " in log
    (span,) = (span for span in spans_at(receiver) if span.name == "tools/call getIssue")
    assert attributes(span)["network.transport"] == "pipe"
    assert {one.path for one in receiver.requests} == {"/v1/traces"}


def test_a_silent_receiver_holds_up_neither_a_call_nor_the_exit(proxy, receiver):
    receiver.on("POST", "", receiver.silence)
    variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url, "OTEL_EXPORTER_OTLP_TIMEOUT": "600"}
    with stdio_session(serve_one_issue(proxy()) | variables) as session:
        assert not session.ask("tools/call", name="getIssue", arguments={"issueId": 7})["isError"]
        _, log = session.process.communicate(timeout=25)
    assert b"did not take the last spans" in log and session.process.returncode == 0


def test_nothing_is_loaded_unless_it_is_asked_for(proxy, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import atexit, sys\natexit.register(lambda: print(*sys.modules, file=sys.stderr))\n"
    )
    with stdio_session(serve_one_issue(proxy()) | {"PYTHONPATH": str(tmp_path)}) as session:
        session.ask("tools/call", name="getIssue", arguments={"issueId": 7})
        _, modules = session.process.communicate(timeout=60)
    assert b"forgehand.server.telemetry" in modules
    assert not re.search(rb"opentelemetry\.(sdk|exporter)|prometheus_client", modules)


def test_what_cannot_work_is_refused_at_the_start(receiver, tmp_path):
    def refusal(variables, *flags):
        environment = serve_one_issue(receiver) | variables
        result = subprocess.run([*STDIO, *flags], env=environment, input="", capture_output=True, text=True)
        assert result.returncode == 1 and not result.stdout and "Traceback" not in result.stderr
        return result.stderr

    endpoint = {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url}
    busy = str(receiver.server_port)
    assert f"Cannot serve metrics on 127.0.0.1, port {busy}" in refusal({}, "--metrics-port", busy)
    assert "only as http/protobuf" in refusal(endpoint | {"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"})
    assert "otlp or none" in refusal({"OTEL_TRACES_EXPORTER": "console"})
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['opentelemetry.sdk'] = None\n")
    assert "`telemetry` extra" in refusal(endpoint | {"PYTHONPATH": str(tmp_path)})


@contextmanager
def running_prometheus(folder, config):
    """Yields a function that runs a query."""
    if not shutil.which("prometheus"):
        assert not os.environ.get("CI"), "Prometheus is not installed"
        pytest.skip("Prometheus is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    (folder / "prometheus.yml").write_text("global: {scrape_interval: 500ms}\n" + config)
    command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]

    def query(text):
        assert process.poll() is None
        with suppress(httpx2.HTTPError):  # while it starts
            answer = httpx2.get(f"http://{address}/api/v1/query", params={"query": text}, trust_env=False)
            return answer.raise_for_status().json()["data"]["result"]

    with subprocess.Popen([*command, f"--web.listen-address={address}"], cwd=folder) as process:
        try:
            yield query
        finally:
            process.kill()


async def test_prometheus_shows_the_calls_with_the_manuals_configuration_and_query(serve, proxy, tmp_path):
    config, question = (re.search(rf"```{kind}\n(.*?)```", MANUAL, re.DOTALL)[1] for kind in ("yaml", "promql"))
    replica = serve(serve_one_issue(proxy()), "--metrics-port", "0")
    async with http_client(replica.url, replica.key) as client:
        for issue_id in (7, 7, 8):
            await client.call_tool("getIssue", {"issueId": issue_id})
    with running_prometheus(tmp_path, config.replace("127.0.0.1:9464", metrics_address(replica))) as query:
        rows = eventually(lambda: query(question))
    counts = {(row["metric"]["gen_ai_tool_name"], row["metric"]["forgehand_outcome"]): row["value"][1] for row in rows}
    assert counts == {("getIssue", "ok"): "2", ("getIssue", "not found"): "1"}
    assert httpx2.get(replica.url.replace("/mcp", "/metrics"), headers=replica.key, trust_env=False).status_code == 404
