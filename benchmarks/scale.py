"""The same reads on ten times the data, each in a new server process."""

import asyncio
import statistics

from benchmarks.contenders import OURS, Access, Transcript, started
from benchmarks.data import PULL, THREAD, ForgeData, seeded_forge
from benchmarks.servers import megabytes, real_servers

RUNS = 5
READS = [
    ("80 → 800 comments", "get_issue_by_index", {"index": THREAD}),
    ("2,000 → 20,000 files", "get_repo_tree", {}),
    ("12 → 120 changed files", "get_pull_request_diff", {"index": PULL}),
    ("12 → 120 changed files", "get_pull_request_by_index", {"index": PULL}),
]


async def cost(access: Access, data: ForgeData, tool: str, arguments: dict) -> tuple[int, float, float]:
    """The reply's bytes, the median seconds, and the server's peak megabytes."""
    async with started(OURS, access) as server:
        seconds = []
        for _ in range(RUNS):
            server.transcript = Transcript()
            reply = await server(tool, **data.repo.address, **arguments)
            seconds.append(server.transcript.seconds)
        return len(reply.encode()), statistics.median(seconds), megabytes(server.pid, peak=True)


def main() -> None:
    with real_servers() as (forge, redmine, scratch):
        sizes = [seeded_forge(forge, scratch, f"x{scale}", scale, 2_000 * scale) for scale in (1, 10)]
        print("| Data | Tool | Reply, bytes | Time grows | Peak memory grows |")
        print("|---|---|--:|--:|--:|")
        for title, tool, arguments in READS:
            small, large = (
                asyncio.run(cost(Access(forge.url, d.repo.account.token, redmine.url, "", scratch), d, tool, arguments))
                for d in sizes
            )
            time, memory = large[1] / small[1], large[2] / small[2]
            figures = f"{small[0]:,} → {large[0]:,} | {time:.1f} × | {memory:.2f} ×"
            print(f"| {title} | `{tool}` | {figures} |", flush=True)


if __name__ == "__main__":
    main()
