"""Signed-in callers make mixed calls to two replicas on one PostgreSQL and a bad network. One replica is killed."""

import argparse
import asyncio
import json
import logging
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.servers import behind_nginx, megabytes
from forgehand.sandbox.gitea import forge_binary, free_port, running_forge
from forgehand.snapshot.store import size_of
from tests.signin.clients import forge_application
from tests.signin.postgres import running_postgres
from tests.support.crowd import heap, mixes
from tests.support.crowd.calling import Crowd
from tests.support.crowd.faults import Faults
from tests.support.crowd.judging import faults_of_journal
from tests.support.crowd.members import HEAVY_BYTES, HEAVY_DOCUMENTS, Member
from tests.support.crowd.signing_in import SignIns
from tests.support.forge import with_direct_hooks
from tests.support.proxy import Answer, Request, running_proxy
from tests.support.redmine import running_redmine
from tests.support.runner import eventually
from tests.support.serving import FORGEHAND, Replica, running_replica

FAULTY = 0.02  # the share of the replicas' requests
TOKEN_SECONDS = 120
CACHED = 0.5  # the share of the documents that a replica's cache has room for
LEVEL = 0.03  # the growth over the second half up to which memory counts as level


@dataclass
class Team:
    """All that runs, with the members signed in and the network bad."""

    url: str
    members: list[Member]
    sign_ins: SignIns
    killed: Replica
    survivor: Replica
    environment: dict[str, str]
    cache_mb: int
    heap_report: Path | None
    faults: Faults = field(default_factory=lambda: Faults(FAULTY))
    renewals: int = 0

    def renew(self, request: Request) -> Answer | None:
        self.renewals += 1
        return self.faults(request)

    def journal(self) -> list[dict]:
        command = [*FORGEHAND, "journal", "--json"]
        return json.loads(subprocess.run(command, env=self.environment, stdout=subprocess.PIPE, check=True).stdout)


@contextmanager
def running_team(callers: int, *, with_heap: bool) -> Iterator[Team]:
    with ExitStack() as stack:
        start = stack.enter_context
        scratch, binary = Path(start(tempfile.TemporaryDirectory())), forge_binary()
        (folder := scratch / "forge").mkdir()
        settings = with_direct_hooks(binary, folder) | {"oauth2": {"ACCESS_TOKEN_EXPIRATION_TIME": TOKEN_SECONDS}}
        forge, redmine = start(running_forge(binary, folder, settings=settings)), start(running_redmine(scratch))
        members = [Member.seeded(forge, redmine) for _ in range(callers)]
        for member in members:
            member.seed_further(forge.admin)

        to_forge, to_redmine = start(running_proxy(forge.url)), start(running_proxy(redmine.url))
        # Browsers go straight to the forge, since the proxy would merge its cookies.
        to_forge.on(
            "GET", "/oauth/authorize", lambda asked: Answer(303, headers={"location": forge.url + asked.target})
        )
        port = free_port()
        server = f"http://127.0.0.1:{port}"
        environment = {"FORGEJO_URL": to_forge.url, "REDMINE_URL": to_redmine.url}
        environment |= forge_application(forge, f"{server}/callback/forgejo.default")
        environment |= {"FORGEHAND_OAUTH_DATABASE": start(running_postgres()), "FORGEHAND_OAUTH_KEY": "k" * 32}
        cache_mb = max(1, round(callers * HEAVY_DOCUMENTS * HEAVY_BYTES * CACHED / 1e6))
        flags = ("--auth", "oauth", "--public-url", server, "--cache-mb", str(cache_mb))
        report = scratch / "heap.txt" if with_heap else None
        program = (sys.executable, heap.__file__, report) if with_heap else FORGEHAND
        killed = start(running_replica(scratch / "killed", environment, *flags))
        survivor = start(running_replica(scratch / "survivor", environment, *flags, program=program))
        start(behind_nginx([killed.url, survivor.url], port, scratch))

        team = Team(f"{server}/mcp", members, SignIns(server, members), killed, survivor, environment, cache_mb, report)
        to_redmine.on("*", "", team.faults)
        to_forge.on("*", "", team.faults)
        to_forge.on("POST", "/oauth/access_token", team.renew)
        yield team


class Soak:
    def __init__(self, team: Team, calls: int) -> None:
        self.team, self.calls = team, calls - calls % len(team.members)
        headers = team.sign_ins.headers
        self.crowd = Crowd(team.members, self.calls, self._after_call, has_faults=True, mix=mixes.FULL, headers=headers)
        # Early enough that the survivor has all callers for the whole second half.
        self.fatal = random.randrange(calls * 35 // 100, calls * 45 // 100)
        self.memory: list[float] = []
        self.cache: list[float] = []
        self.entries: list[dict] = []
        self.began = time.monotonic()

    def run(self) -> None:
        team, crowd = self.team, self.crowd
        asyncio.run(crowd.run([team.url]))
        self.entries = team.journal()
        crowd.faults += faults_of_journal(team.members, self.entries)
        if crowd.counts["cut off"] > 2 * len(team.members):  # each has at most two calls under way
            crowd.faults.append(f"{crowd.counts['cut off']} calls got no answer, which the kill does not explain")

    def rows(self) -> dict[str, object]:
        team, counts = self.team, self.crowd.counts
        growth = self.memory[-1] - self.memory[4]
        is_level = growth <= self.memory[4] * LEVEL
        answered = ", ".join(f"{count:,} × {kind}" for kind, count in self.crowd.answered.most_common())
        ends = ("done", "undone", "failed", "unknown")
        return {
            f"Calls by {len(team.members)} callers": f"{counts['calls']:,}",
            "Answered": answered,
            "Faults put in": ", ".join(f"{team.faults.counts[kind]:,} × {kind}" for kind in Faults.KINDS),
            "Renewals": f"{team.renewals:,} of the forge's tokens, {team.sign_ins.refreshes:,} of the clients'",
            "Asked for a neighbour's data, and got none": f"{counts['refused']:,}",
            "Ended in an error that names the fault": f"{counts['failed']:,}",
            f"Cut off by the kill, after call {self.fatal:,}": f"{counts['cut off']:,}",
            "Writes reported": ", ".join(f"{counts[f'writes {end}']:,} {end}" for end in ends),
            "Pairs of equal writes": f"{counts['twins']:,}",
            "Journal entries compared with the servers": f"{len(self.entries):,}",
            "Leaks, and writes lost, doubled, crossed, falsely reported or falsely recorded": len(self.crowd.faults),
            f"The survivor's cache after each tenth of the calls, of {team.cache_mb} MB": _listed(self.cache),
            "The survivor's memory after each tenth of the calls, MB": _listed(self.memory),
            f"Level over the second half, within {LEVEL:.0%}": f"{'Yes' if is_level else 'No'}: {growth:+.1f} MB",
        }

    def _after_call(self, done: int) -> None:
        team, crowd = self.team, self.crowd
        if done == self.fatal:
            if crowd.counts["cut off"]:
                crowd.faults.append(f"{crowd.counts['cut off']} calls got no answer before the kill")
            team.killed.process.kill()
        if done >= self.calls * (len(self.memory) + 1) // 10:
            self.memory.append(megabytes(team.survivor.process.pid))
            self.cache.append(size_of(team.survivor.log.with_name("cache")) / 1e6)
            progress = f"{done:,} calls in {time.monotonic() - self.began:.0f} s, {self.memory[-1]:.0f} MB"
            print(f"{progress}, {len(crowd.faults)} faults of ours", *crowd.faults[-1:], file=sys.stderr, flush=True)
            if team.heap_report and len(self.memory) == 5:
                team.survivor.process.send_signal(signal.SIGUSR1)


def _listed(sizes: list[float]) -> str:
    return ", ".join(f"{size:.0f}" for size in sizes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("calls", type=int, nargs="?", default=100_000)
    parser.add_argument("--callers", type=int, default=50)
    parser.add_argument("--heap", action="store_true", help="name what the survivor kept from the second half")
    options = parser.parse_args()
    if options.callers < 2 or options.calls < 10 * options.callers:
        parser.error("it takes at least two callers, and ten calls for each")
    logging.disable(logging.ERROR)  # each client reports the killed replica
    with running_team(options.callers, with_heap=options.heap) as team:
        soak = Soak(team, options.calls)
        soak.run()
        faults = soak.crowd.faults
        print(*faults[:50], sep="\n", file=sys.stderr)
        rows = (f"| {name} | {value} |" for name, value in soak.rows().items())
        print("| Measure | Result |\n|---|---|", *rows, sep="\n")
        if team.heap_report:
            team.survivor.process.send_signal(signal.SIGUSR1)
            eventually(team.heap_report.exists)
            print(team.heap_report.read_text(), file=sys.stderr)
    if faults:
        sys.exit(f"{len(faults)} faults of ours")


if __name__ == "__main__":
    main()
