"""`forgehand serve` as a client starts it, spoken to in plain JSON-RPC."""

import json
import subprocess
import sys

import pytest
from mcp_types.version import KNOWN_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS

from tests.support.samples import serve_one_issue

CLIENT = {"name": "test", "version": "1"}


class Session:
    def __init__(self, process, revision):
        self.process, self.revision, self.last_id = process, revision, 0

    def send(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def ask(self, method, **params):
        if self.revision in MODERN_PROTOCOL_VERSIONS:
            envelope = {"protocolVersion": self.revision, "clientInfo": CLIENT, "clientCapabilities": {}}
            params["_meta"] = {f"io.modelcontextprotocol/{key}": value for key, value in envelope.items()}
        self.last_id += 1
        self.send(id=self.last_id, method=method, params=params)
        answer = json.loads(self.process.stdout.readline())
        assert answer["id"] == self.last_id
        return answer.get("result") or answer["error"]

    def open(self):
        if self.revision in MODERN_PROTOCOL_VERSIONS:
            greeting = self.ask("server/discover")
            assert self.revision in greeting["supportedVersions"]
        else:
            greeting = self.ask("initialize", protocolVersion=self.revision, capabilities={}, clientInfo=CLIENT)
            assert greeting["protocolVersion"] == self.revision
            self.send(method="notifications/initialized")
        return greeting


@pytest.mark.parametrize("revision", KNOWN_PROTOCOL_VERSIONS)
def test_a_whole_session(proxy, revision):
    environment = serve_one_issue(proxy()) | {"PYTHONIOENCODING": "ascii"}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-m", "forgehand", "serve"], env=environment, **pipes) as process:
        session = Session(process, revision)

        instructions = session.open()["instructions"]
        assert "Redmine" in instructions and "Forgejo" not in instructions
        tools = {tool["name"]: tool for tool in session.ask("tools/list")["tools"]}
        assert tools["getIssue"]["annotations"]["readOnlyHint"]
        assert "listIssueJournals" not in tools
        read = session.ask("tools/call", name="getIssue", arguments={"issue_id": "7"})
        assert "subject: Größe" in read["content"][0]["text"] and "structuredContent" not in read
        assert not session.ask("tools/call", name="listIssueJournals", arguments={"issueId": 7})["isError"]
        refused = session.ask("tools/call", name="getIssue")
        assert refused["isError"] and "Missing issueId" in refused["content"][0]["text"]
        assert session.ask("resources/read", uri="nothing://here")["code"] == -32602

        unasked, log = process.communicate(timeout=60)
        assert not unasked and log.count(b"\n") == 4 and b"operation=getIssue outcome=invalid-input" in log
        assert process.returncode == 0
