"""One caller's small read while another keeps 30 heavy calls or 100 waits under way, against the same read alone."""

import asyncio
import os
import statistics
import tempfile
import time
from collections.abc import Awaitable, Callable
from itertools import cycle, islice
from pathlib import Path

import httpx2
from mcp import Client

from forgehand.sandbox.gitea import Account, forge_binary, running_forge
from tests.support.documents import pdf_of
from tests.support.forge import SeededRepo
from tests.support.proxy import Answer, Request, running_proxy
from tests.support.serving import http_client, running_replica

HEAVY_CALLS = 30
WAITERS = 100
WAITING_SECONDS = 50
PAGES = 100
HELD_SECONDS = 1
ALONE_SECONDS = 2
PAUSE_SECONDS = 0.02

Calls = list[tuple[str, dict]]


def attachments(repo: SeededRepo, files: dict[str, bytes]) -> tuple[Calls, set[str]]:
    """The calls that read those files, and the files' uuids."""
    index = repo.api("POST", "/issues", {"title": "Files"})["number"]
    assets = [repo.api("POST", f"/issues/{index}/assets", files={"attachment": file}) for file in files.items()]
    calls = [("read_attachment", repo.address | {"index": index, "attachment_id": asset["id"]}) for asset in assets]
    return calls, {asset["uuid"] for asset in assets}


def workloads(user: Account) -> tuple[dict[str, Calls], set[str]]:
    """The calls of each load, and the uuids of the attachments that are to be slow."""
    repos = [SeededRepo.create(user, auto_init=True, readme="Default") for _ in range(HEAVY_CALLS)]
    downloads, slow = attachments(repos[0], {f"{number}.txt": b"Text" for number in range(HEAVY_CALLS)})
    pdf = pdf_of(*(f"Page {page} " + "of words " * 8 for page in range(PAGES)))
    documents, _ = attachments(repos[0], {f"{number}.pdf": pdf for number in range(HEAVY_CALLS)})
    clones = [("blame", repo.address | {"filepath": "README.md"}) for repo in repos]
    for repo in repos:
        repo.api("POST", f"/statuses/{repo.head()}", {"context": "ci", "state": "pending"})
        repo.api("POST", "/issues", {"title": "Question"})
    waiters: Calls = []
    for repo in islice(cycle(repos), WAITERS // 2):
        at = repo.address | {"seconds": WAITING_SECONDS}
        for_reply = {"name": "wait_for_reply", "arguments": at | {"index": 1}}
        waiters += [("wait_for_checks", at), ("call_read_tool", for_reply)]
    return {"slow downloads": downloads, "documents": documents, "clones": clones, "waiters": waiters}, slow


async def call(client: Client, tool: str, arguments: dict) -> None:
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content[0].text


async def times_during(work: Awaitable, *reads: Callable[[], Awaitable]) -> list[list[float]]:
    """Each read's milliseconds. They take turns, so that all meet the same load."""
    running = asyncio.ensure_future(work)
    times = [[] for _ in reads]
    while not running.done():
        for read, own in zip(reads, times, strict=True):
            await asyncio.sleep(PAUSE_SECONDS)
            began = time.perf_counter()
            await read()
            own.append((time.perf_counter() - began) * 1000)
    await running
    return times


async def measure(url: str, forge_url: str, heavy_user: Account, loads: dict[str, Calls], repo: SeededRepo) -> None:
    token = repo.account.token
    async with (
        http_client(url, {"X-Forgejo-Token": heavy_user.token}) as heavy,
        http_client(url, {"X-Forgejo-Token": token}) as light,
        httpx2.AsyncClient(headers={"Authorization": f"token {token}"}, timeout=120, trust_env=False) as rest,
    ):

        async def ours() -> None:
            await call(light, "get_issue_by_index", repo.address | {"index": 1})

        async def plain() -> None:
            (await rest.get(f"{forge_url}/api/v1/repos/{repo.owner}/{repo.name}/issues/1")).raise_for_status()

        await ours()  # which imports the tool
        print("| Beside | Reads | Alone, ms | Beside, ms | Slowest, ms | Ratio | REST's ratio |")
        print("|---|--:|--:|--:|--:|--:|--:|")
        for name, calls in loads.items():
            alone, plain_alone = map(statistics.median, await times_during(asyncio.sleep(ALONE_SECONDS), ours, plain))
            load = asyncio.gather(*(call(heavy, *one) for one in calls))
            times, plain_times = await times_during(load, ours, plain)
            beside = statistics.median(times)
            ratio, plain_ratio = beside / alone, statistics.median(plain_times) / plain_alone
            figures = f"{alone:.0f} | {beside:.0f} | {max(times):.0f} | {ratio:.1f} | {plain_ratio:.1f}"
            print(f"| {len(calls)} {name} | {len(times)} | {figures} |")


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as scratch,
        running_forge(forge_binary(), Path(scratch)) as forge,
        running_proxy(forge.url) as front,
    ):
        heavy_user = forge.add_user("heavy")
        loads, slow = workloads(heavy_user)
        repo = SeededRepo.create(forge.add_user("light"))
        repo.api("POST", "/issues", {"title": "Small"})

        def held(request: Request) -> Answer:
            time.sleep(HELD_SECONDS)
            return request.forward()

        front.on("GET", f"/attachments/({'|'.join(slow)})", held)
        environment = {"FORGEJO_URL": front.url, "PATH": os.environ["PATH"]}
        with running_replica(Path(scratch, "server"), environment, "--auth", "per-user") as server:
            asyncio.run(measure(server.url, forge.url, heavy_user, loads, repo))


if __name__ == "__main__":
    main()
