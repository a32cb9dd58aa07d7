"""Finds the commits that match, that changed a path, or that added or removed a text."""

import asyncio
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from forgehand.gitstore.history import Logged, moment, with_mailmap
from forgehand.gitstore.history.files import parse_changes
from forgehand.gitstore.history.merge_changes import changing_text, files_written
from forgehand.gitstore.objects import read_commit
from forgehand.gitstore.program import Git, as_lines
from forgehand.gitstore.quoting import as_path


@dataclass(frozen=True)
class Filters:
    authors: Sequence[str] = ()  # a part of the name or address; any of them
    words: Sequence[str] = ()  # all of them, in the message
    since: datetime | None = None
    until: datetime | None = None
    no_merges: bool = False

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
        if self.no_merges:
            options.append("--no-merges")
        return options


@dataclass(frozen=True)
class Log:
    """The history of a commit, with the names that its .mailmap gives."""

    git: Git
    tip: str
    other_tips: Sequence[str] = ()  # whose histories are added
    excluded: Sequence[str] = ()  # whose histories are left out

    async def find(
        self, filters: Filters, *, path: str = "", touching: str | None = None, most: int | None = None
    ) -> list[str]:
        """Shas, newest first. A file is followed through its renames. The search may stop once it has `most`."""
        if path and (await self.git.run("cat-file", "-t", f"{self.tip}:{path}")).output != b"tree\n":
            found = await self._follow_everywhere(path, touching)
            if not found or not filters.options:
                return found
            # git loses track of a file if a filter hides its rename, so the filters are applied in a second pass.
            return await self.shas("--no-walk=unsorted", *filters.options, commits=found)
        paths = [path] if path else []
        if touching:
            return await self._touching(touching, filters, paths, most)
        return await self.shas(*filters.options, *_at_most(most), "--", *paths)

    async def describe(self, commits: Sequence[str]) -> list[Logged]:
        if not commits:
            return []
        output = await self._log("--no-walk=unsorted", "-z", "--format=%H%n%P%n%at%n%aN%n%B", commits=commits)
        rows = []
        for entry in output.decode(errors="replace").split("\0")[:-1]:
            sha, parents, time, author, message = entry.split("\n", 4)
            subject = message.strip().partition("\n")[0].strip()
            rows.append(Logged(sha, moment(time), author, subject, parents.split()))
        return rows

    async def count_authors(self, commits: Sequence[str]) -> Counter[str]:
        if not commits:
            return Counter()
        output = await self._log("--no-walk=unsorted", "-z", "--format=%aN", commits=commits)
        return Counter(output.decode(errors="replace").split("\0")[:-1])

    async def _touching(self, text: str, filters: Filters, paths: list[str], most: int | None) -> list[str]:
        """git's own search skips merges, so they are searched separately."""
        walk = (*filters.options, "--", *paths)

        async def search_merges(among: Collection[str] | None = None) -> set[str]:
            merges = [sha for sha in await self.shas("--merges", *walk) if among is None or sha in among]
            return await changing_text(self.git, merges, text, paths)

        in_all_merges = asyncio.ensure_future(search_merges())
        try:
            found = await self.shas(f"-S{text}", *_at_most(most), *walk)
            if len(found) != most:
                merges = await in_all_merges
                if not merges:
                    return found
                return _in_order(await self.shas(), {*found, *merges})
        finally:
            in_all_merges.cancel()
            await asyncio.gather(in_all_merges, return_exceptions=True)
        order = await self.shas()
        merges = await search_merges(among=set(order[: order.index(found[-1])]))
        return _in_order(order, {*found, *merges})[:most]

    async def _follow_everywhere(self, path: str, touching: str | None) -> list[str]:
        """git follows one name at a time, so a rename on one branch would hide commits on another."""
        found = await self.starting_at(self.tip).follow(path, touching)
        if not self.other_tips:
            return found
        unseen = replace(self, excluded=[*self.excluded, self.tip])
        while newest := await unseen.shas("--full-history", "--max-count=1", "--", path):
            branch = unseen.starting_at(newest[0])
            if await branch.shas("--full-history", "-m", "--no-patch", "--diff-filter=A", "--", path):
                branch = self.starting_at(newest[0])  # the shared history may have the file under another name
            found += await branch.follow(path, touching)
            unseen = replace(unseen, excluded=[*unseen.excluded, *newest])
        return _in_order(await self.shas(), set(found))

    async def follow(self, path: str, touching: str | None) -> list[str]:
        """git skips merges when it follows a file, so they are checked separately under each name that the file had."""
        listing = await self._log("--follow", "--name-status", "-z", "--format=%H", "--", path)
        changes = parse_changes(listing)
        found = list(changes)
        former_names = {sha: file.from_path for sha, files in changes.items() for file in files if file.from_path}
        names = {path, *former_names.values()}
        if touching:
            found = await self.shas(f"-S{touching}", "--follow", "--", path)
        merges = await self.shas("--merges", "--full-history", "--", *names)
        if not merges:
            return found

        order, written = await asyncio.gather(self.shas(), files_written(self.git, merges, names))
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
                    wanted.update(await self.starting_at(parent).follow(former, touching))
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

    def starting_at(self, start: str) -> "Log":
        return replace(self, tip=start, other_tips=())

    async def shas(self, *arguments: str, commits: Sequence[str] = ()) -> list[str]:
        return (await self._log("--format=%H", *arguments, commits=commits)).decode().split()

    async def _log(self, *arguments: str, commits: Sequence[str] = ()) -> bytes:
        """Runs on `commits`, or else on the whole history."""
        revisions = commits or [self.tip, *self.other_tips, *(f"^{sha}" for sha in self.excluded)]
        return await self.git.output(
            "log", "--stdin", *arguments, stdin=as_lines(revisions), config=with_mailmap(self.tip)
        )


def _git_time(time: datetime) -> str:
    return f"@{max(int(time.timestamp()), 0)} +0000"


def _in_order(order: list[str], wanted: set[str]) -> list[str]:
    return [sha for sha in order if sha in wanted]


def _at_most(count: int | None) -> list[str]:
    return [f"--max-count={count}"] if count else []
