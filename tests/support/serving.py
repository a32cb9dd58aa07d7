"""A real `forgehand serve --transport http` process, and real clients of it."""

import re
import subprocess
import sys
import time
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

FORGEHAND = (sys.executable, "-m", "forgehand")
_OVER_HTTP = ("serve", "--transport", "http")
SERVE = [*FORGEHAND, *_OVER_HTTP]


@dataclass(frozen=True)
class Replica:
    process: subprocess.Popen
    url: str  # of /mcp
    log: Path
    home: Path  # of its OS user

    @property
    def key(self):
        """The header with the key that the server has made for itself."""
        (file,) = self.home.rglob("http-key")
        return {"Authorization": f"Bearer {file.read_text().strip()}"}


@contextmanager
def running_replica(folder, environment, *flags, program=FORGEHAND):
    """Listens on a free port of loopback, and keeps its log and its snapshot in `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    log = folder / "stderr.log"
    command = [*program, *_OVER_HTTP, "--port", "0", "--cache-dir", str(folder / "cache"), *flags]
    environment = {"HOME": str(folder / "home"), **environment}
    with log.open("wb") as stderr, subprocess.Popen(command, env=environment, stderr=stderr) as process:
        try:
            while not (listening := re.search(r"listening on http://\S+:(\d+)/mcp", log.read_text())):
                assert process.poll() is None, log.read_text()
                time.sleep(0.02)
            yield Replica(process, f"http://127.0.0.1:{listening[1]}/mcp", log, folder / "home")
        finally:
            process.kill()


@asynccontextmanager
async def http_client(url, headers=None, mode="auto", **options):
    async with (
        httpx2.AsyncClient(headers=headers, timeout=120, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode, cache=None, **options) as client,
    ):
        yield client
