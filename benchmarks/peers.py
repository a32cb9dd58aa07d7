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
    (BENCH / "replies").mkdir(exist_ok=True)
    (BENCH / "replies" / f"{job.title[:2]}-{name.replace('/', '-')}.txt").write_text("\n\n".join(last.returned))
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


def print_targets(results: list[tuple[Job, dict[str, Result]]]) -> None:
    print("| Job | Calls | Tokens | Target | Met | Time ÷ the fastest peer's | The same, 50 ms away |")
    print("|---|--:|--:|---|---|--:|--:|")
    for job, of in results:
        ours, floor = of[OURS], tokens(job.floor) or 1
        used = f"{ours.tokens:,}" + f" ({ours.tokens / floor:.2f} × content)" * bool(job.floor)
        target = f"{job.calls} call{'s' * (job.calls > 1)}, ≤ {job.most:,}{' × content' if job.floor else ''}"
        met = "yes" if ours.calls <= job.calls and ours.tokens <= job.most * floor else "**no**"
        peers = [other for name, other in of.items() if name in PEERS and not other.lacks]
        near = _against(ours.seconds, [peer.seconds for peer in peers])
        far = _against(ours.far_seconds, [peer.far_seconds for peer in peers])
        print(f"| {job.title} | {ours.calls} | {used} | {target} | {met} | {near} | {far} |")


def _against(ours: float, theirs: list[float]) -> str:
    if not theirs:
        return "none completes it"
    return f"**{ours / min(theirs):.2f}**" if ours > min(theirs) else f"{ours / min(theirs):.2f}"


def print_others(results: list[tuple[Job, dict[str, Result]]]) -> None:
    print(
        "\n| Job | Through | Calls | Tokens | Tokens ÷ ours | Time ÷ ours | The same, 50 ms away | Its replies lack |"
    )
    print("|---|---|--:|--:|--:|--:|--:|---|")
    for job, of in results:
        for name, other in of.items():
            ours = of[OURS]
            ratios = (other.tokens / ours.tokens, other.seconds / ours.seconds, other.far_seconds / ours.far_seconds)
            figures, lacks = " | ".join(f"{ratio:.2f}" for ratio in ratios), ", ".join(other.lacks)
            print(f"| {job.title[:2]} | {name} | {other.calls} | {other.tokens:,} | {figures} | {lacks} |")


def print_lists(contenders: dict) -> None:
    print("\n| Server | Tools listed | Their tokens |\n|---|--:|--:|")
    for name in (name for name in contenders if name != REST):
        tools = contenders[name].tools
        parts = ({"name": t.name, "description": t.description, "inputSchema": t.input_schema} for t in tools)
        count = tokens(json.dumps(part, separators=(",", ":"), ensure_ascii=False) for part in parts)
        ours = f"{name}, both back ends (target: 6,500, {'met' if count <= 6_500 else '**missed**'})"
        print(f"| {f'{name} {PEERS[name]}' if name in PEERS else ours} | {len(tools)} | {count:,} |")


async def compare(jobs: list[Job], access: Access) -> None:
    names = present(OURS, *PEERS, REST)
    async with AsyncExitStack() as stack:
        delayed = stack.enter_context(far_away(access, LATENCY_SECONDS))
        near = {name: await stack.enter_async_context(started(name, access)) for name in names}
        far = {name: await stack.enter_async_context(started(name, delayed)) for name in names}
        results = [(job, await run(job, near, far)) for job in jobs]
    print_targets(results)
    print_others(results)
    print_lists(near)


def main() -> None:
    with real_servers() as (forge, redmine, scratch):
        team, tickets = seeded_forge(forge, scratch), seeded_redmine(redmine)
        access = Access(forge.url, team.repo.account.token, redmine.url, tickets.user.key, scratch)
        asyncio.run(compare(all_jobs(team, tickets), access))


if __name__ == "__main__":
    main()
