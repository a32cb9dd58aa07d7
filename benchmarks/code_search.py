"""Searches 2,000 files of 30 MB through a real server process and a real forge, beside `git grep` on a checkout.

The files are Python source from this environment's packages.
"""

import asyncio
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

from mcp import Client, StdioServerParameters

from forgehand.sandbox.gitea import forge_binary, running_forge
from tests.support.agent import next_call
from tests.support.forge import SeededRepo

FILES, FILE_BYTES, RUNS = 2_000, 15_000, 11
SEARCHES = [
    ("Rare literal", "ZeroDivisionError", {"literal": True}, "-F"),
    ("Common literal", "return", {"literal": True}, "-F"),
    ("Regex", r"def \w+_timeout\(", {}, "-E"),
    ("Regex with no fixed start", r"[A-Z]\w+Error\(.*[0-9]{3}", {}, "-E"),
    ("Ignoring case", "deadlock", {"ignore_case": True}, "-Ei"),
]


def fill(folder: Path, git) -> None:
    sources = sorted(Path(sysconfig.get_path("purelib")).rglob("*.py"))
    lines = (line for source in sources for line in source.read_bytes().splitlines() if len(line) <= 300)
    for number in range(FILES):
        content = bytearray()
        while len(content) < FILE_BYTES:
            content += next(lines) + b"\n"
        path = folder / f"package{number // 50:02}" / f"module{number:04}.py"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
    git("add", ".")


async def timed(client: Client, arguments: dict) -> tuple[float, str]:
    began = time.perf_counter()
    result = await client.call_tool("search_code", arguments)
    assert not result.is_error, result.content[0].text
    return time.perf_counter() - began, result.content[0].text


async def walk(client: Client, arguments: dict) -> tuple[float, list[str]]:
    """The seconds for all pages, and their lines as `git grep -n` prints them."""
    spent, lines = 0.0, []
    while True:
        seconds, text = await timed(client, arguments)
        spent += seconds
        _, opening, *body = text.split("\n")[0 if "\ntotal: " not in text[:60] else 1 :]
        end = body.index(opening.replace("matches", "end"))
        for file in "\n".join(body[:end]).split("\n\n"):
            path, *found = file.split("\n")
            lines += [f"{path}:{line}" for line in found]
        if end == len(body) - 1:
            return spent, lines
        _, arguments = next_call(body[-1])


async def compare(server: StdioServerParameters, address: dict, checkout: Path) -> None:
    async with Client(server) as client:
        await timed(client, address | {"pattern": "x"})
        print("| Pattern | Lines | git grep, ms | One call, ms | Ratio | All pages, ms |\n|---|---|---|---|---|---|")
        for title, pattern, options, flags in SEARCHES:
            arguments, ours, theirs = address | options | {"pattern": pattern}, [], []
            for _ in range(RUNS):
                began = time.perf_counter()
                printed = subprocess.check_output(["git", "grep", "-n", flags, pattern], cwd=checkout)
                theirs.append(time.perf_counter() - began)
                ours.append((await timed(client, arguments))[0])
            spent, lines = await walk(client, arguments | {"limit": 1000})
            assert lines == printed.decode().split("\n")[:-1], f"The matches of {pattern} differ"
            call, grep = statistics.median(ours) * 1000, statistics.median(theirs) * 1000
            print(f"| {title} | {len(lines):,} | {grep:.0f} | {call:.0f} | {call / grep:.1f} | {spent * 1000:,.0f} |")


async def first_searches(servers: dict[str, StdioServerParameters], repo: SeededRepo) -> None:
    print("| The text comes | First search, s | After a new commit, s |\n|---|--:|--:|")
    for title, server in servers.items():
        async with Client(server) as client:
            seconds = []
            for number in range(2):
                repo.commit({"README.md": f"{title} {number}\n"})
                seconds.append((await timed(client, repo.address | {"pattern": "x"}))[0])
        print(f"| {title} | {seconds[0]:.1f} | {seconds[1]:.1f} |")
    print()


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        forge_folder, checkout, cache = (Path(scratch, name) for name in ("forge", "checkout", "cache"))
        forge_folder.mkdir()
        with running_forge(forge_binary(), forge_folder) as forge:
            user = forge.add_user("developer")
            repo = SeededRepo.create(user, {"README.md": "# Sample\n"})
            repo.push(checkout, fill)
            arguments = ["-m", "forgehand", "serve", "--cache-dir", str(cache)]
            environment = {"FORGEJO_URL": forge.url, "FORGEJO_ACCESS_TOKEN": user.token}
            server = StdioServerParameters(command=sys.executable, args=arguments, env=environment)
            without_git = server.model_copy(update={"args": [*arguments, "--git", "none"]})
            asyncio.run(first_searches({"Through git": server, "As an archive": without_git}, repo))
            asyncio.run(compare(server, repo.address, checkout))


if __name__ == "__main__":
    main()
