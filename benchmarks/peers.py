"""Runs the nine jobs through forgehand, its peers and plain REST, interleaved, and checks every reply."""

import asyncio
import itertools
import json
import re
import statistics
from contextlib import AsyncExitStack
from dataclasses import dataclass

from benchmarks.contenders import OURS, PEERS, REST, Access, Transcript, far_away, present, started
from benchmarks.data import seeded_forge, seeded_redmine
from benchmarks.environments import BENCH
from benchmarks.jobs import Job, all_jobs
from benchmarks.pages import begin_part
from benchmarks.servers import real_servers
from benchmarks.tokens import tokens

ROUNDS = 7
LATENCY_SECONDS = 0.05


@dataclass(frozen=True)
class Result:
    calls: int
    tokens: int
    seconds: float
    far_seconds: float  # with the added latency
    lacks: list[str]


async def run(job: Job, near: dict, far: dict) -> dict[str, Result]:
    transcripts: dict[str, list[Transcript]] = {name: [] for name in job.ways if name in near}
    for contenders, _, name in itertools.product((near, far), range(ROUNDS), transcripts):
        contenders[name].transcript = transcript = Transcript()
        is_stored = await job.ways[name](contenders[name])
        assert is_stored is None or is_stored(), f"{name} did not store {job.title}: {transcript.returned}"
        transcripts[name].append(transcript)
    return {name: _result(job, name, runs) for name, runs in transcripts.items()}


def _result(job: Job, name: str, runs: list[Transcript]) -> Result:
    last = runs[ROUNDS - 1]
    folder = BENCH / "replies" / job.title
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name.replace('/', '-')}.txt").write_text("\n\n".join(last.returned))
    counted = tokens(last.returned + last.sent * job.counts_sent)
    lacks = [what for what, values in job.needs.items() if not all(_holds(run, values) for run in runs)]
    assert not (lacks and name == OURS), f"{job.title} lacks {lacks}"
    near, far = (statistics.median(run.seconds for run in part) for part in (runs[:ROUNDS], runs[ROUNDS:]))
    return Result(len(last.sent), counted, near, far, lacks)


def _holds(run: Transcript, values: list) -> bool:
    """In whatever form: JSON escapes line ends, and YAML folds long lines."""
    said = re.sub(r"(\\n|\\\n|\\ |\s)+", " ", " ".join(run.returned))
    numbers = set(re.findall(r"\d+", said))
    return all(str(v) in numbers if isinstance(v, int) else " ".join(v.split()) in said for v in values)


def print_summary(results: list[tuple[Job, dict[str, Result]]]) -> None:
    print(
        "| Job | Calls | Tokens | Best peer | Its calls | Its tokens | REST's tokens"
        " | Our time ÷ the fastest peer's | The same, 50 ms away |"
    )
    print("|---|--:|--:|---|--:|--:|--:|--:|--:|")
    for job, of in results:
        ours = of[OURS]
        peers = {name: other for name, other in of.items() if name in PEERS and not other.lacks}
        best, times, rest = "none completes it | |", "|", ""
        if peers:
            name = min(peers, key=lambda name: peers[name].tokens)
            best = f"{name} | {peers[name].calls} | {peers[name].tokens:,}"
            near = _against(ours.seconds, [peer.seconds for peer in peers.values()])
            far = _against(ours.far_seconds, [peer.far_seconds for peer in peers.values()])
            times = f"{near} | {far}"
        if REST in of:
            rest = f"{of[REST].tokens:,}"
        print(f"| {job.title} | {ours.calls} | {ours.tokens:,} | {best} | {rest} | {times} |")


def _against(ours: float, theirs: list[float]) -> str:
    return f"**{ours / min(theirs):.2f}**" if ours > min(theirs) else f"{ours / min(theirs):.2f}"


def print_every_server(results: list[tuple[Job, dict[str, Result]]]) -> None:
    begin_part("every server")
    print("| Job | Through | Calls | Tokens | Time, ms | The same, 50 ms away | Its replies lack |")
    print("|---|---|--:|--:|--:|--:|---|")
    for job, of in results:
        title = job.title
        if job.content:
            title += f" (content: {tokens(job.content):,} tokens)"
        for name, one in of.items():
            figures = f"{one.calls} | {one.tokens:,} | {one.seconds * 1000:,.0f} | {one.far_seconds * 1000:,.0f}"
            print(f"| {title} | {name} | {figures} | {', '.join(one.lacks)} |")
            title = ""


def print_lists(contenders: dict) -> None:
    begin_part("tool lists")
    print("| Server | Tools listed | Their tokens |\n|---|--:|--:|")
    for name in (name for name in contenders if name != REST):
        tools = contenders[name].tools
        parts = ({"name": t.name, "description": t.description, "inputSchema": t.input_schema} for t in tools)
        count = tokens(json.dumps(part, separators=(",", ":"), ensure_ascii=False) for part in parts)
        version = PEERS.get(name, "with both back ends")
        print(f"| {name} {version} | {len(tools)} | {count:,} |")


async def compare(jobs: list[Job], access: Access) -> None:
    names = present(OURS, *PEERS, REST)
    async with AsyncExitStack() as stack:
        delayed = stack.enter_context(far_away(access, LATENCY_SECONDS))
        near = {name: await stack.enter_async_context(started(name, access)) for name in names}
        far = {name: await stack.enter_async_context(started(name, delayed)) for name in names}
        results = [(job, await run(job, near, far)) for job in jobs]
    print_summary(results)
    print_every_server(results)
    print_lists(near)


def main() -> None:
    with real_servers() as (forge, redmine, scratch):
        team, tickets = seeded_forge(forge, scratch), seeded_redmine(redmine)
        access = Access(forge.url, team.repo.account.token, redmine.url, tickets.user.key, scratch)
        asyncio.run(compare(all_jobs(team, tickets), access))


if __name__ == "__main__":
    main()
