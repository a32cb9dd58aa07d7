"""Start, memory, the cost of one read, and round trips on a slow link."""

import asyncio
import statistics
import subprocess
import threading
import time
from dataclasses import replace

from benchmarks.contenders import OURS, PEERS, REST, Access, Transcript, command_of, present, started
from benchmarks.data import BIG_FILE, PULL, ForgeData, RedmineData, seeded_forge, seeded_redmine
from benchmarks.jobs import list_issues, list_tickets
from benchmarks.pages import begin_part
from benchmarks.servers import megabytes, real_servers
from tests.support.proxy import Request, running_proxy

STARTS, READS = 11, 101
LINK_SECONDS = 0.5


async def starts(access: Access, team: ForgeData, tickets: RedmineData, names: list[str]) -> None:
    """From spawn to the first real answer: the handshake, the tool list, and then a list of issues."""
    jobs = {"forge": list_issues(team), "Redmine": list_tickets(tickets)}
    seconds = {(backend, name): [] for backend, job in jobs.items() for name in names if name in job.ways}
    memory = {}
    shell = []
    command = [command_of(OURS)[0], "call", "get_repo", f"owner={team.repo.owner}", f"repo={team.repo.name}"]
    for _ in range(STARTS):
        for backend, name in seconds:
            async with started(name, access) as server:
                memory[name] = megabytes(server.pid)
                await jobs[backend].ways[name](server)
                seconds[backend, name].append(server.listing_seconds + server.transcript.seconds)
        began = time.perf_counter()
        subprocess.run(command, env=access.environment, check=True, capture_output=True)
        shell.append(time.perf_counter() - began)
    best = {key: min(runs) for key, runs in seconds.items()}  # a start is the same work each time; the rest is noise
    print("| Server | Back end | First answer, s | Memory at rest, MB |\n|---|---|--:|--:|")
    for backend, name in best:
        print(f"| {name} | {backend} | {best[backend, name]:.2f} | {memory[name]:.0f} |")
    print(f"\nFrom the shell, `forgehand call get_repo` takes {min(shell):.2f} s.")


async def one_request(access: Access, team: ForgeData, tickets: RedmineData) -> None:
    at, home = team.repo.address, f"/repos/{team.repo.owner}/{team.repo.name}"
    reads = [
        ("get_file_contents", at | {"filepath": BIG_FILE}, f"{home}/contents/{BIG_FILE}"),
        ("list_repo_issues", at, f"{home}/issues?type=issues&limit=30"),
        ("call_read_tool", {"name": "get_repo", "arguments": at}, home),
        ("listIssues", {"projectId": tickets.project}, f"/projects/{tickets.project}/issues.json"),
    ]
    print("| Read | The REST call, ms | Through forgehand, ms | Ratio |\n|---|--:|--:|--:|")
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
            figures = f"{request * 1000:.1f} | {call * 1000:.1f} | {call / request:.2f}"
            print(f"| `{arguments.get('name', tool)}` | {figures} |")
        refusals = []
        for _ in range(READS):
            began = time.perf_counter()
            await server.client.call_tool("get_file_contents", {})
            refusals.append(time.perf_counter() - began)
        print(f"| A call that is refused at once | | {statistics.median(refusals) * 1000:.1f} | |")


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
    print("\n| Read | Round trips at first | After that |\n|---|--:|--:|")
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
                print(f"| `{tool}` | {depths[0]} | {depths[1]} |")


async def measure(access: Access, team: ForgeData, tickets: RedmineData) -> None:
    await starts(access, team, tickets, present(OURS, *PEERS))
    begin_part("one read")
    await one_request(access, team, tickets)
    await round_trips(access, team, tickets)


def main() -> None:
    with real_servers() as (forge, redmine, scratch):
        team, tickets = seeded_forge(forge, scratch), seeded_redmine(redmine)
        access = Access(forge.url, team.repo.account.token, redmine.url, tickets.user.key, scratch)
        asyncio.run(measure(access, team, tickets))


if __name__ == "__main__":
    main()
