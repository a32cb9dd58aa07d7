"""A client of a stdio server, in plain JSON-RPC."""

import json

from mcp_types.version import MODERN_PROTOCOL_VERSIONS


class Session:
    def __init__(self, process, revision, name="test"):
        self.process, self.revision, self.last_id = process, revision, 0
        self.client = {"name": name, "version": "1"}

    def send(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def ask(self, method, **params):
        if self.revision in MODERN_PROTOCOL_VERSIONS:
            envelope = {"protocolVersion": self.revision, "clientInfo": self.client, "clientCapabilities": {}}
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
            greeting = self.ask("initialize", protocolVersion=self.revision, capabilities={}, clientInfo=self.client)
            assert greeting["protocolVersion"] == self.revision
            self.send(method="notifications/initialized")
        return greeting
