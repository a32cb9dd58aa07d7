"""`forgehand serve` as a client starts it, spoken to in plain JSON-RPC."""

import subprocess
import sys

import pytest
from mcp_types.version import KNOWN_PROTOCOL_VERSIONS

from tests.server.wire import Session
from tests.support.samples import serve_one_issue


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
