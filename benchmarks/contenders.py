"""The servers that are compared, and plain REST. Each keeps what it was sent and what it returned."""

import compileall
import json
import os
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

import httpx2
from mcp import Client, StdioServerParameters, stdio_client

import forgehand
from benchmarks.environments import installed

OURS, REST = "forgehand", "REST"
PEERS = {
    "gitea-mcp": "0.5.1",
    "gitea-toolkit-mcp": "0.9.4",
    "redmine-mcp-server": "2.19.0",
    "mcp-redmine": "2026.10.15.204909",
}


@dataclass(frozen=True)
class Access:
    forge_url: str
    token: str
    redmine_url: str
    key: str
    scratch: Path

    @property
    def environment(self) -> dict[str, str]:
        """Under every name that one of the servers reads."""
        return {
            **dict.fromkeys(["FORGEJO_URL", "GITEA_URL", "GITEA_SERVER_URL"], self.forge_url),
            **dict.fromkeys(["FORGEJO_ACCESS_TOKEN", "GITEA_TOKEN"], self.token),
            "REDMINE_URL": self.redmine_url,
            "REDMINE_API_KEY": self.key,
            "REDMINE_MCP_TRANSPORT": "stdio",
            "FASTMCP_CHECK_FOR_UPDATES": "off",
            "FORGEHAND_CACHE_DIR": str(self.scratch / "cache"),
        }


@dataclass
class Transcript:
    sent: list[str] = field(default_factory=list)
    returned: list[str] = field(default_factory=list)
    seconds: float = 0

    def add(self, sent: object, returned: str, began: float) -> None:
        self.seconds += time.perf_counter() - began
        self.sent.append(json.dumps(sent, separators=(",", ":")))
        self.returned.append(returned)


@dataclass
class Server:
    client: Client
    pid: int
    tools: list
    start_seconds: float  # from spawn to the answer to tools/list
    transcript: Transcript = field(default_factory=Transcript)

    async def __call__(self, tool: str, /, **arguments: object) -> str:
        began = time.perf_counter()
        result = await self.client.call_tool(tool, arguments)
        text = "\n".join(block.text for block in result.content if block.type == "text")
        self.transcript.add([tool, arguments], text, began)
        assert not result.is_error, f"{tool}: {text}"
        return text


@dataclass
class Rest:
    client: httpx2.AsyncClient
    access: Access
    transcript: Transcript = field(default_factory=Transcript)

    async def __call__(self, method: str, path: str, body: object = None) -> object:
        """A path that starts with /repos goes to the forge, and any other to Redmine."""
        if path.startswith("/repos"):
            url, headers = f"{self.access.forge_url}/api/v1{path}", {"Authorization": f"token {self.access.token}"}
        else:
            url, headers = self.access.redmine_url + path, {"X-Redmine-API-Key": self.access.key}
        began = time.perf_counter()
        response = (await self.client.request(method, url, json=body, headers=headers)).raise_for_status()
        is_json = "json" in response.headers.get("content-type", "") and response.content
        parsed = response.json() if is_json else None
        self.transcript.add([method, path, body], response.text, began)
        return parsed


def command_of(name: str) -> list[str]:
    if name != OURS:
        return [str(installed(name, PEERS[name]) / name)]
    compileall.compile_dir(Path(forgehand.__file__).parent, quiet=1)  # as an install does, and a checkout may not
    return [str(Path(sys.executable).with_name(OURS)), "serve"]


@asynccontextmanager
async def started(name: str, access: Access) -> AsyncIterator[Server | Rest]:
    if name == REST:
        async with httpx2.AsyncClient(timeout=120) as client:
            yield Rest(client, access)
        return
    pid_file = access.scratch / "pid"
    arguments = ["-c", 'echo $$ > "$0"; exec "$@"', str(pid_file), *command_of(name)]
    parameters = StdioServerParameters(command="sh", args=arguments, env=access.environment, cwd=access.scratch)
    with Path(os.devnull).open("w") as quiet:
        began = time.perf_counter()
        # The handshake that all of them speak.
        async with Client(stdio_client(parameters, errlog=quiet), mode="legacy", cache=None) as client:
            tools = (await client.list_tools()).tools
            yield Server(client, int(pid_file.read_text()), tools, time.perf_counter() - began)
