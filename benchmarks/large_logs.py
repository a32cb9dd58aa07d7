"""Reads and searches logs of 5 and 50 MB through a real server process, fed by a stub of Redmine."""

import asyncio
import sys
import tempfile
import time
from pathlib import Path

from mcp import Client, StdioServerParameters

from benchmarks import servers
from tests.support.proxy import Answer, running_proxy

LINE = "2026-01-02 03:04:05 INFO worker-{0} served /orders/{0} in 12 ms\n"


async def measure(megabytes: int, folder: Path) -> tuple[float, float, float]:
    """Seconds for the first read and for a later search, and the server's peak memory."""
    log = "".join(LINE.format(n) for n in range(100_000, 100_000 + megabytes * 1_000_000 // 70 + 1))
    data = f"{log}FATAL the pump leaks\n".encode()
    with running_proxy() as stub:
        listed = {"id": 1, "filename": "server.log", "filesize": len(data)}
        stub.on("GET", "/issues/1", Answer(body={"issue": {"project": {"id": 1}, "attachments": [listed]}}))
        stub.on("GET", "/download/", Answer(body=data))
        script = 'echo $$ > "$1/pid"; exec "$0" -m forgehand serve --cache-dir "$1"'
        arguments = ["-c", script, sys.executable, str(folder)]
        async with Client(StdioServerParameters(command="sh", args=arguments, env={"REDMINE_URL": stub.url})) as client:
            seconds = []
            for _ in range(4):
                began = time.perf_counter()
                result = await client.call_tool("getAttachment", {"issueId": 1, "attachmentId": 1, "query": "fatal"})
                seconds.append(time.perf_counter() - began)
                assert result.structured_content["parts"][0]["matches"][0]["offset"] == len(log)
            return seconds[0], min(seconds[1:]), servers.megabytes(int((folder / "pid").read_text()), peak=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        small, large = asyncio.run(measure(5, Path(one))), asyncio.run(measure(50, Path(other)))
    print("| A log, searched for its last line | 5 MB | 50 MB | Ratio |\n|---|---|---|---|")
    for title, few, many in zip(("First call, s", "Once cached, s", "Server's peak, MB"), small, large, strict=True):
        print(f"| {title} | {few:.2f} | {many:.2f} | {many / few:.1f} |")


if __name__ == "__main__":
    main()
