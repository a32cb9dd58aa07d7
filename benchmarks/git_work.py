"""The git tools on a real history, and on its first tenth, beside git itself in a clone of the same forge."""

import asyncio
import os
import re
import statistics
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

from benchmarks.contenders import GOERN, OURS, Access, present, started
from benchmarks.servers import megabytes
from forgehand.sandbox.gitea import forge_binary, running_forge
from tests.support.clones import Clone
from tests.support.forge import SeededRepo

RUNS = 5


def timed(work) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


async def measure(source: Clone, access: Access, commits: list[str]) -> dict[str, tuple[float, float]]:
    """For each job, our seconds and git's."""
    repo, head, earlier = source.repo, commits[0], commits[50]
    paths = source.git("log", "--format=", "--name-only", "-300", head).split()
    path = next(
        p for p, _ in Counter(paths).most_common() if not source.run("cat-file", "-e", f"{head}:{p}").returncode
    )
    word = max(re.findall(r"\w+", source.git("show", f"{head}:{path}")), key=len)
    clones, firsts = [], []
    for number in range(3):
        local = Clone(repo, access.scratch / f"{repo.name}-{number}")
        clones.append(timed(partial(source.git, "clone", "--bare", source.url, str(local.folder))))
        async with started(OURS, Access(**vars(access) | {"scratch": local.folder})) as server:
            await server("get_diff", **repo.address, base=head, head=head)
            firsts.append(server.transcript.seconds)
    results = {"The first call, against `git clone --bare`": (min(firsts), min(clones))}

    def pick_by_git(branch: str) -> None:
        source.git("checkout", "--detach", commits[1])
        source.git("cherry-pick", "--mainline=1", head)
        source.git("push", source.url, f"HEAD:refs/heads/{branch}")

    source.push(f"{commits[1]}:refs/heads/stable")
    jobs = {
        "`blame`": ("blame", {"filepath": path}, ["blame", head, "--", path]),
        "A file's history": ("list_commits", {"path": path}, ["log", "--follow", head, "--", path]),
        "`touching`": ("list_commits", {"touching": word}, ["log", f"-S{word}", head]),
        "`get_diff` over 50 commits": ("get_diff", {"base": earlier, "head": head}, ["diff", earlier, head]),
        "`cherry_pick`, against a pick and a push": ("cherry_pick", {"sha": head, "branch": "stable"}, None),
    }
    async with started(OURS, Access(**vars(access) | {"scratch": local.folder})) as server:
        await server("get_diff", **repo.address, base=earlier, head=commits[1])
        for title, (tool, arguments, command) in jobs.items():
            ours, theirs = [], []
            for number in range(1 if title == "`touching`" else RUNS):
                before = server.transcript.seconds
                await server(tool, **repo.address, **arguments, **({} if command else {"new_branch": f"ours-{number}"}))
                ours.append(server.transcript.seconds - before)
                by_git = partial(local.git, *command) if command else partial(pick_by_git, f"git-{number}")
                theirs.append(timed(by_git))
            results[title] = statistics.median(ours), statistics.median(theirs)
        print(f"With {len(commits):,} commits, the server's peak memory is {megabytes(server.pid, peak=True):.0f} MB.")
    for name in present(GOERN):  # the one git job that a peer has a tool for
        async with started(name, access) as peer:
            for _ in range(RUNS):
                await peer("list_repo_commits", **repo.address, path=path, page=1, limit=30)
        ratio = peer.transcript.seconds / RUNS / results["A file's history"][0]
        print(f"There {name} takes {ratio:.2f} times our time for a file's history, and follows no rename.")
    print()
    return results


def main() -> None:
    if not (history := os.environ.get("FORGEHAND_TEST_HISTORY")):
        sys.exit("Skipped: FORGEHAND_TEST_HISTORY names no git repository")
    with tempfile.TemporaryDirectory() as name, running_forge(forge_binary(), Path(name)) as forge:
        user, scratch, sizes = forge.add_user("developer"), Path(name), []
        whole = Clone.start(SeededRepo.create(user), scratch / "source")
        whole.git("pull", "--no-tags", history, "HEAD")
        commits = whole.git("rev-list", "--first-parent", "HEAD").split()
        for part in (commits[-len(commits) // 10 :], commits):
            source = Clone(SeededRepo.create(user), whole.folder)
            source.push(f"{part[0]}:refs/heads/main")
            sizes.append(asyncio.run(measure(source, Access(forge.url, user.token, forge.url, "", scratch), part)))
    print("| Job | Ours, s | git's, s | Ratio | Ratio at a tenth | Our time grows | git's grows |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for title, (ours, theirs) in sizes[1].items():
        small_ours, small_theirs = sizes[0][title]
        ratios = f"{ours / theirs:.2f} | {small_ours / small_theirs:.2f}"
        growth = f"{ours / small_ours:.1f} × | {theirs / small_theirs:.1f} ×"
        print(f"| {title} | {ours:.2f} | {theirs:.2f} | {ratios} | {growth} |")


if __name__ == "__main__":
    main()
