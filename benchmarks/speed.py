"""Start, memory, the cost of one read, round trips on a slow link, and the cache of commits."""

import asyncio
import statistics
import subprocess
import threading
import time
from dataclasses import replace

from benchmarks.contenders import OURS, PEERS, REST, Access, Transcript, command_of, started
from benchmarks.data import BIG_FILE, PULL, ForgeData, RedmineData, seeded_forge, seeded_redmine
from benchmarks.servers import megabytes, real_servers
from tests.support.proxy import Request, running_proxy

STARTS, READS = 25, 101
LINK_SECONDS = 0.5


def row(measure: str, figure: str, target: str, is_met: bool) -> None:
    print(f"| {measure} | {figure} | {target} | {'yes' if is_met else '**no**'} |", flush=True)


async def starts(access: Access, team: ForgeData, tickets: RedmineData) -> None:
    program = command_of(OURS)[0]
    shell_calls = {
        "get_repo": [program, "call", "get_repo", f"owner={team.repo.owner}", f"repo={team.repo.name}"],
        "listProjects": [program, "call", "listProjects"],
    }
    seconds, memory = {name: [] for name in (OURS, *PEERS, *shell_calls)}, {name: [] for name in (OURS, *PEERS)}
    for _ in range(STARTS):
        for name in (OURS, *PEERS):
            async with started(name, access) as server:
                seconds[name].append(server.start_seconds)
                memory[name].append(megabytes(server.pid))
        for name, command in shell_calls.items():
            began = time.perf_counter()
            subprocess.run(command, env=access.environment, check=True, capture_output=True)
            seconds[name].append(time.perf_counter() - began)
    best = {name: min(runs) for name, runs in seconds.items()}  # a start is the same work each time; the rest is noise
    peer = min(PEERS, key=best.get)
    ours, theirs = (statistics.median(memory[name]) for name in (OURS, peer))
    start, size = best[OURS] / best[peer], ours / theirs
    row(f"Start ÷ the fastest peer's ({peer})", f"{start:.2f} ({best[OURS]:.2f} s)", "≤ 1", start <= 1)
    row("Memory after the start ÷ that peer's", f"{size:.3f} ({ours:.0f} MB)", "≤ 1.05", size <= 1.05)
    for name in shell_calls:
        share = best[name] / best[OURS]
        row(f"`forgehand call {name}` ÷ the server's start", f"{share:.2f}", "< 0.5", share < 0.5)


async def one_request(access: Access, team: ForgeData, tickets: RedmineData) -> None:
    at, home = team.repo.address, f"/repos/{team.repo.owner}/{team.repo.name}"
    reads = [
        ("get_file_contents", at | {"filepath": BIG_FILE}, f"{home}/contents/{BIG_FILE}"),
        ("list_repo_issues", at, f"{home}/issues?type=issues&limit=30"),
        ("call_read_tool", {"name": "get_repo", "arguments": at}, home),
        ("listIssues", {"projectId": tickets.project}, f"/projects/{tickets.project}/issues.json"),
    ]
    async with started(OURS, access) as server, started(REST, access) as rest:
        for tool, arguments, path in reads:
            ours, plain = [], []
            for _ in range(READS):
                server.transcript, rest.transcript = Transcript(), Transcript()
                await server(tool, **arguments)
                await rest("GET", path)
                ours.append(server.transcript.seconds)
                plain.append(rest.transcript.seconds)
            call, request = statistics.median(ours), statistics.median(plain)
            figure = f"{call / request:.2f} ({request * 1000:.0f} ms, {(call - request) * 1000:+.1f})"
            row(f"`{arguments.get('name', tool)}` ÷ the same REST call", figure, "≤ 1.15", call / request <= 1.15)
        refusals = []
        for _ in range(READS):
            began = time.perf_counter()
            await server.client.call_tool("get_file_contents", {})
            refusals.append(time.perf_counter() - began)
        print(f"| An MCP call that is refused at once | {statistics.median(refusals) * 1000:.1f} ms | | |")


class SlowLink:
    """Delays each request. One is a round trip deeper than the deepest that had ended before it came."""

    def __init__(self) -> None:
        self.depth, self.lock = 0, threading.Lock()

    def __call__(self, request: Request):
        depth = self.depth + 1
        answer = request.forward()
        time.sleep(LINK_SECONDS)
        with self.lock:
            self.depth = max(self.depth, depth)
        return answer


async def round_trips(access: Access, team: ForgeData, tickets: RedmineData) -> None:
    at, link = team.repo.address, SlowLink()
    with running_proxy(access.forge_url) as forge, running_proxy(access.redmine_url) as redmine:
        forge.on("GET", "", link)
        redmine.on("GET", "", link)
        async with started(OURS, replace(access, forge_url=forge.url, redmine_url=redmine.url)) as server:
            for tool, arguments in [
                ("get_pull_request_by_index", at | {"index": PULL}),
                ("getIssue", {"issueId": tickets.ticket["id"]}),
            ]:
                depths = []
                for _ in range(2):
                    link.depth = 0
                    await server(tool, **arguments)
                    depths.append(link.depth)
                row(f"Round trips of `{tool}`", "{} at first, then {}".format(*depths), "≤ 3", max(depths) <= 3)


def main() -> None:
    with real_servers() as (forge, redmine, scratch):
        team, tickets = seeded_forge(forge, scratch), seeded_redmine(redmine)
        access = Access(forge.url, team.repo.account.token, redmine.url, tickets.user.key, scratch)
        print("| Measure | Result | Target | Met |\n|---|---|---|---|")
        for measure in (round_trips, one_request, starts):
            asyncio.run(measure(access, team, tickets))


if __name__ == "__main__":
    main()
