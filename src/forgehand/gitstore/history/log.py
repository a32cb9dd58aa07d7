"""Finds the commits that match, that changed a path, or that added or removed a text."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from forgehand.gitstore.history import Logged, moment, with_mailmap
from forgehand.gitstore.history.merge_changes import changing_text, files_written
from forgehand.gitstore.objects import read_commit
from forgehand.gitstore.program import Git
from forgehand.gitstore.quoting import as_path


@dataclass(frozen=True)
class Filters:
    authors: Sequence[str] = ()  # a part of the name or address; any of them
    words: Sequence[str] = ()  # all of them, in the message
    since: datetime | None = None
    until: datetime | None = None

    @property
    def options(self) -> list[str]:
        options = [f"--author={name}" for name in self.authors]
        options += [f"--grep={word}" for word in self.words]
        if options:
            options += ["--fixed-strings", "--regexp-ignore-case", "--all-match"]
        if self.since:
            options.append(f"--since-as-filter={_git_time(self.since)}")
        if self.until:
            options.append(f"--until={_git_time(self.until)}")
        return options


@dataclass(frozen=True)
class Log:
    """The history of one commit, with the names that its .mailmap gives."""

    git: Git
    tip: str

    async def find(
        self, filters: Filters, *, path: str = "", touching: str | None = None, most: int | None = None
    ) -> list[str]:
        """Shas, newest first. A file is followed through its renames. The search may stop once it has `most`."""
        if path and (await self.git.run("cat-file", "-t", f"{self.tip}:{path}")).output != b"tree\n":
            found = await self._follow(self.tip, path, touching)
            if not found or not filters.options:
                return found
            # git loses track of a file if a filter hides its rename, so the filters are applied in a second pass.
            return await self._shas("--no-walk=unsorted", "--stdin", *filters.options, commits=found)
        paths = [path] if path else []
        if touching:
            return await self._touching(touching, filters, paths, most)
        return await self._shas(*filters.options, *_at_most(most), self.tip, "--", *paths)

    async def describe(self, commits: Sequence[str]) -> list[Logged]:
        if not commits:
            return []
        output = await self._log("--no-walk=unsorted", "--stdin", "-z", "--format=%H%n%at%n%aN%n%B", commits=commits)
        rows = []
        for entry in output.decode(errors="replace").split("\0")[:-1]:
            sha, time, author, message = entry.split("\n", 3)
            rows.append(Logged(sha, moment(time), author, message.strip().partition("\n")[0].strip()))
        return rows

    async def _touching(self, text: str, filters: Filters, paths: list[str], most: int | None) -> list[str]:
        """git's own search skips merges, so they are searched separately."""
        walk = (*filters.options, self.tip, "--", *paths)

        async def search_merges(among: Collection[str] | None = None) -> set[str]:
            merges = [sha for sha in await self._shas("--merges", *walk) if among is None or sha in among]
            return await changing_text(self.git, merges, text, paths)

        in_all_merges = asyncio.ensure_future(search_merges())
        try:
            found = await self._shas(f"-S{text}", *_at_most(most), *walk)
            if len(found) != most:
                merges = await in_all_merges
                if not merges:
                    return found
                return _in_order(await self._shas(self.tip), {*found, *merges})
        finally:
            in_all_merges.cancel()
            await asyncio.gather(in_all_merges, return_exceptions=True)
        order = await self._shas(self.tip)
        merges = await search_merges(among=set(order[: order.index(found[-1])]))
        return _in_order(order, {*found, *merges})[:most]

    async def _follow(self, start: str, path: str, touching: str | None) -> list[str]:
        """git skips merges when it follows a file, so they are checked separately under each name that the file had."""
        listing = await self._log("--follow", "--name-status", "-z", "--format=%H", start, "--", path)
        found, former_names = _commits_and_renames(listing)
        names = {path, *former_names.values()}
        if touching:
            found = await self._shas(f"-S{touching}", "--follow", start, "--", path)
        merges = await self._shas("--merges", "--full-history", start, "--", *names)
        if not merges:
            return found

        order, written = await asyncio.gather(self._shas(start), files_written(self.git, merges, names))
        name_at = {}
        name = path
        for sha in order:
            name_at[sha] = name
            name = former_names.get(sha, name)
        # Another file may have one of these names at some other point in history. `path` may also be a folder that is
        # gone.
        written = [file for file in written if f"{file.path}/".startswith(f"{name_at[file.merge]}/")]

        wanted = set(found)
        for file in written:
            if file.is_new:
                for parent, former in await self._renamed_by(file.merge, file.path):
                    names.add(former)
                    wanted.update(await self._follow(parent, former, touching))
        if touching:
            wanted |= await changing_text(self.git, merges, touching, names)
        else:
            wanted.update(file.merge for file in written)
        return _in_order(order, wanted)

    async def _renamed_by(self, merge: str, path: str) -> list[tuple[str, str]]:
        """Each parent that has the file under another name, with that name."""
        found = []
        for parent in (await read_commit(self.git, merge)).parents:
            options = ("-r", "-z", "--find-renames", "--name-status", "--diff-filter=R")
            fields = (await self.git.output("diff-tree", *options, parent, merge)).split(b"\0")
            for old, new in zip(fields[1::3], fields[2::3], strict=True):
                if as_path(new) == path:
                    found.append((parent, as_path(old)))
        return found

    async def _shas(self, *arguments: str, commits: Sequence[str] = ()) -> list[str]:
        return (await self._log("--format=%H", *arguments, commits=commits)).decode().split()

    async def _log(self, *arguments: str, commits: Sequence[str] = ()) -> bytes:
        stdin = "".join(f"{commit}\n" for commit in commits).encode()
        return await self.git.output("log", *arguments, stdin=stdin, config=with_mailmap(self.tip))


def _git_time(time: datetime) -> str:
    return f"@{max(int(time.timestamp()), 0)} +0000"


def _in_order(order: list[str], wanted: set[str]) -> list[str]:
    return [sha for sha in order if sha in wanted]


def _at_most(count: int | None) -> list[str]:
    return [f"--max-count={count}"] if count else []


def _commits_and_renames(listing: bytes) -> tuple[list[str], dict[str, str]]:
    """The commits of a log with `--name-status`, and for those that renamed or copied a file, its former name."""
    commits: list[str] = []
    former_names = {}
    fields = iter(listing.split(b"\0")[:-1])
    for field in fields:
        word = field.strip().decode()
        if not word[0].isupper():  # a status is a capital letter, and no sha has one
            commits.append(word)
            continue
        path = next(fields)
        if word[0] in "RC":
            former_names[commits[-1]] = as_path(path)
            next(fields)
    return commits, former_names
