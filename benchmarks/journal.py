"""What the journal adds to a write, a read and a start, and what its size costs. An argument sets that size."""

import asyncio
import sqlite3
import statistics
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.contenders import OURS, Access, Server, started
from forgehand.sandbox.gitea import forge_binary, running_forge
from tests.support.forge import SeededRepo

STARTS, CALLS, ENTRIES = 7, 101, 1_000_000
Job = Callable[[Server], Awaitable[object]]


@dataclass(frozen=True)
class Journalled(Access):
    days: int = 30

    @property
    def environment(self) -> dict[str, str]:
        forge = {name: value for name, value in super().environment.items() if not name.startswith("REDMINE")}
        return forge | {"FORGEHAND_JOURNAL_DAYS": str(self.days)}


def print_row(what: str, first: float, second: float) -> None:
    print(f"| {what} | {first * 1000:.1f} | {second * 1000:.1f} | {second / first:.2f} |")


async def compare(what: str, servers: list[Server], job: Job, prepare: Job | None = None) -> None:
    seconds = ([], [])
    for turn in range(CALLS):
        for side in (turn % 2, 1 - turn % 2):  # neither always goes first
            if prepare:
                await prepare(servers[side])
            began = time.perf_counter()
            await job(servers[side])
            seconds[side].append(time.perf_counter() - began)
    print_row(what, *map(statistics.median, seconds))


def fill(file: Path, entries: int) -> None:
    """Adds copies of one entry, each a second older than the next."""
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("PRAGMA journal_mode = OFF")
        database.execute("PRAGMA synchronous = OFF")
        (model,) = database.execute("SELECT id FROM forgehand_changes LIMIT 1").fetchone()
        counting = (
            "WITH RECURSIVE copies (n, copy) AS (SELECT 1, 'c000000000000' UNION ALL "
            "SELECT n + 1, printf('c%012x', n) FROM copies WHERE n < :entries) "
        )
        for statement in (
            "INSERT INTO forgehand_changes SELECT copy, time - :entries + n - 1, expires, owner, login, awaits_undo, "
            "CAST(replace(CAST(data AS TEXT), id, copy) AS BLOB) FROM copies, forgehand_changes WHERE id = :model",
            "INSERT INTO forgehand_items SELECT copy, number, data "
            "FROM copies, forgehand_items WHERE change_id = :model",
        ):
            database.execute(counting + statement, {"entries": entries, "model": model})


async def measure(small: Journalled, repo: SeededRepo, entries: int) -> None:
    off = replace(small, days=0)
    large = replace(small, scratch=small.scratch / "large")
    large.scratch.mkdir()

    def comment(server: Server) -> Awaitable[str]:
        return server("create_issue_comment", **repo.address, index=1, body="Seen")

    def recolour(server: Server) -> Awaitable[str]:
        return server("update_label", **repo.address, label="bug", color=f"#{time.monotonic_ns() % 16**6:06x}")

    print("| | Journal off, ms | On, ms | Ratio |\n|---|--:|--:|--:|")
    async with started(OURS, off) as without, started(OURS, large) as journalled:
        servers = [without, journalled]
        await compare("`create_issue_comment`", servers, comment)
        await compare("`update_label`", servers, recolour)
        await compare("`get_repo`", servers, lambda server: server("get_repo", **repo.address))
    starts = ([], [])
    for _ in range(STARTS):
        for seconds, access in zip(starts, (off, small), strict=True):
            async with started(OURS, access) as server:
                seconds.append(server.listing_seconds)
    print_row("Start", *map(min, starts))

    fill(large.scratch / "journal.sqlite", entries)
    print(f"\n| | A new journal, ms | {entries:,} entries, ms | Ratio |\n|---|--:|--:|--:|")
    async with started(OURS, small) as few, started(OURS, large) as many:
        await compare("`undo_change`", [few, many], lambda server: server("undo_change"), prepare=comment)
        await compare("`list_my_changes`", [few, many], lambda server: server("list_my_changes"))


def main(entries: int) -> None:
    with tempfile.TemporaryDirectory() as scratch, running_forge(forge_binary(), Path(scratch)) as forge:
        repo = SeededRepo.create(forge.add_user("developer"))
        repo.api("POST", "/issues", {"title": "Pump"})
        repo.api("POST", "/labels", {"name": "bug", "color": "#ff0000"})
        asyncio.run(measure(Journalled(forge.url, repo.account.token, "", "", Path(scratch)), repo, entries))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else ENTRIES)
