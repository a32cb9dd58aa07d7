"""The servers that are compared, and plain REST. Each keeps what it was sent and what it returned."""

import compileall
import json
import os
import shutil
import sys
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import httpx2
from mcp import Client, StdioServerParameters, stdio_client

import forgehand
from benchmarks.environments import installed
from tests.support.proxy import Answer, Request, running_proxy

OURS, REST = "forgehand", "REST"
PYTHON_PEERS = {
    "gitea-mcp": "0.5.1",
    "gitea-toolkit-mcp": "0.9.4",
    "redmine-mcp-server": "2.19.0",
    "mcp-redmine": "2026.10.15.204909",
}
GOERN, RAOHWORK, IGOROLV = "goern/forgejo-mcp", "raohwork/forgejo-mcp", "igorolv/redmine-mcp-server"
# These are built by hand. Each has the version for which its calls were written, and its arguments.
BUILT_PEERS = {GOERN: ("2.34.1", ["--transport", "stdio"]), RAOHWORK: ("0.0.7", ["stdio"]), IGOROLV: ("0.1.0", [])}
PEERS = PYTHON_PEERS | {name: version for name, (version, _) in BUILT_PEERS.items()}


def variable_of(name: str) -> str:
    return f"FORGEHAND_PEER_{name.partition('/')[0].upper()}"


def present(*names: str) -> list[str]:
    """Those that can be run. The output, and so the page, names each of the others."""
    absent = [name for name in names if name in BUILT_PEERS and not os.environ.get(variable_of(name))]
    for name in absent:
        print(f"{name} was skipped, since {variable_of(name)} is not set.\n")
    return [name for name in names if name not in absent]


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
            **dict.fromkeys(["FORGEJO_URL", "GITEA_URL", "GITEA_SERVER_URL", "FORGEJOMCP_SERVER"], self.forge_url),
            **dict.fromkeys(["FORGEJO_ACCESS_TOKEN", "GITEA_TOKEN", "FORGEJOMCP_TOKEN"], self.token),
            "REDMINE_URL": self.redmine_url,
            "REDMINE_API_KEY": self.key,
            "REDMINE_MCP_TRANSPORT": "stdio",
            "REDMINE_MCP_DATA_DIR": str(self.scratch / "data"),
            "REDMINE_MCP_RESPONSE_JOURNAL_TAIL_KEEP": "100",  # or each earlier journal would cost it a call
            "FASTMCP_CHECK_FOR_UPDATES": "off",
            "FORGEHAND_CACHE_DIR": str(self.scratch / "cache"),
            "FORGEHAND_JOURNAL_DATABASE": str(self.scratch / "journal.sqlite"),
        }


@contextmanager
def far_away(access: Access, seconds: float) -> Iterator[Access]:
    """The same instances behind proxies that delay each request."""

    def late(request: Request) -> Answer:
        time.sleep(seconds)
        return request.forward()

    with running_proxy(access.forge_url) as forge, running_proxy(access.redmine_url) as redmine:
        forge.on("*", "", late)
        redmine.on("*", "", late)
        yield replace(access, forge_url=forge.url, redmine_url=redmine.url)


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
    name: str
    client: Client
    pid: int
    tools: list
    listing_seconds: float  # from spawn to the answer to tools/list
    transcript: Transcript = field(default_factory=Transcript)

    async def __call__(self, tool: str, /, **arguments: object) -> str:
        began = time.perf_counter()
        result = await self.client.call_tool(tool, arguments)
        text = "\n".join(block.text for block in result.content if block.type == "text")
        self.transcript.add([tool, arguments], text, began)
        assert not result.is_error, f"{tool}: {text}"
        return text

    async def read(self, uri: str) -> None:
        began = time.perf_counter()
        self.transcript.add(uri, (await self.client.read_resource(uri)).contents[0].text, began)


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
    if name in BUILT_PEERS:
        path = os.environ[variable_of(name)]
        return [*[shutil.which("java") or "java", "-jar"] * path.endswith(".jar"), path, *BUILT_PEERS[name][1]]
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
            yield Server(name, client, int(pid_file.read_text()), tools, time.perf_counter() - began)
