"""Runs the nine jobs through forgehand, its peers and plain REST, interleaved, and checks every reply."""

import asyncio
import json
import re
import statistics
from contextlib import AsyncExitStack
from dataclasses import dataclass

from benchmarks.contenders import OURS, PEERS, REST, Access, Transcript, started
from benchmarks.data import seeded_forge, seeded_redmine
from benchmarks.environments import BENCH
from benchmarks.jobs import Job, all_jobs
from benchmarks.servers import real_servers
from benchmarks.tokens import tokens

ROUNDS = 7


@dataclass(frozen=True)
class Result:
    calls: int
    tokens: int
    seconds: float
    lacks: list[str]


async def run(job: Job, contenders: dict) -> dict[str, Result]:
    transcripts: dict[str, list[Transcript]] = {name: [] for name in job.ways}
    for _ in range(ROUNDS):
        for name, way in job.ways.items():
            contenders[name].transcript = transcript = Transcript()
            is_stored = await way(contenders[name])
            assert is_stored is None or is_stored(), f"{name} did not store {job.title}: {transcript.returned}"
            transcripts[name].append(transcript)
    return {name: _result(job, name, runs) for name, runs in transcripts.items()}


def _result(job: Job, name: str, runs: list[Transcript]) -> Result:
    last = runs[-1]
    (BENCH / "replies").mkdir(exist_ok=True)
    (BENCH / "replies" / f"{job.title[:2]}-{name}.txt").write_text("\n\n".join(last.returned))
    counted = tokens(last.returned + last.sent * job.counts_sent)
    lacks = [what for what, values in job.needs.items() if not all(_holds(run, values) for run in runs)]
    assert not (lacks and name == OURS), f"{job.title} lacks {lacks}"
    return Result(len(last.sent), counted, statistics.median(run.seconds for run in runs), lacks)


def _holds(run: Transcript, values: list) -> bool:
    """In whatever form: JSON escapes line ends, and YAML folds long lines."""
    said = re.sub(r"(\\n|\\\n|\\ |\s)+", " ", " ".join(run.returned))
    numbers = set(re.findall(r"\d+", said))
    return all(str(v) in numbers if isinstance(v, int) else " ".join(v.split()) in said for v in values)


def print_targets(results: list[tuple[Job, dict[str, Result]]]) -> None:
    print("| Job | Calls | Tokens | Target | Met |\n|---|--:|--:|---|---|")
    for job, of in results:
        ours, floor = of[OURS], tokens(job.floor) or 1
        used = f"{ours.tokens:,}" + f" ({ours.tokens / floor:.2f} × content)" * bool(job.floor)
        most = f", ≤ {job.most:,}{' × content' if job.floor else ''}" if job.most else ""
        is_met = ours.calls <= job.calls and (not job.most or ours.tokens <= job.most * floor)
        calls = f"{job.calls} call{'s' * (job.calls > 1)}"
        print(f"| {job.title} | {ours.calls} | {used} | {calls}{most} | {'yes' if is_met else '**no**'} |")


def print_others(results: list[tuple[Job, dict[str, Result]]]) -> None:
    print("\n| Job | Through | Calls | Tokens | Tokens ÷ ours | Time ÷ ours | Its replies lack |")
    print("|---|---|--:|--:|--:|--:|---|")
    for job, of in results:
        for name, other in of.items():
            ratios = f"{other.tokens / of[OURS].tokens:.2f} | {other.seconds / of[OURS].seconds:.2f}"
            lacks = ", ".join(other.lacks)
            print(f"| {job.title[:2]} | {name} | {other.calls} | {other.tokens:,} | {ratios} | {lacks} |")


def print_lists(contenders: dict) -> None:
    print("\n| Server | Tools listed | Their tokens |\n|---|--:|--:|")
    for name in (OURS, *PEERS):
        tools = contenders[name].tools
        parts = ({"name": t.name, "description": t.description, "inputSchema": t.input_schema} for t in tools)
        count = tokens(json.dumps(part, separators=(",", ":"), ensure_ascii=False) for part in parts)
        label = f"{name} {PEERS[name]}" if name in PEERS else f"{name}, both back ends (target: under 5,000 tokens)"
        print(f"| {label} | {len(tools)} | {count:,} |")


async def compare(jobs: list[Job], access: Access) -> None:
    async with AsyncExitStack() as stack:
        contenders = {name: await stack.enter_async_context(started(name, access)) for name in (OURS, *PEERS, REST)}
        results = [(job, await run(job, contenders)) for job in jobs]
    print_targets(results)
    print_others(results)
    print_lists(contenders)


def main() -> None:
    with real_servers() as (forge, redmine, scratch):
        team, tickets = seeded_forge(forge, scratch), seeded_redmine(redmine)
        access = Access(forge.url, team.repo.account.token, redmine.url, tickets.user.key, scratch)
        asyncio.run(compare(all_jobs(team, tickets), access))


if __name__ == "__main__":
    main()
