"""Reads and makes blobs, trees and commits. A path is text in which bytes that are not UTF-8 survive."""

import re
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from forgehand.gitstore.program import Git, GitFailed, Result
from forgehand.gitstore.store import Store

FILE, EXECUTABLE = "100644", "100755"


def as_path(name: bytes) -> str:
    return name.decode(errors="surrogateescape")


def as_bytes(path: str) -> bytes:
    return path.encode(errors="surrogateescape")


@dataclass(frozen=True)
class Entry:
    mode: str
    sha: str
    size: int = 0

    @property
    def is_file(self) -> bool:
        return self.mode in (FILE, EXECUTABLE)


@dataclass(frozen=True)
class Person:
    name: str
    email: str
    date: str | None = None  # in any form that git reads; None is now

    def variables(self, role: str) -> dict[str, str]:
        given = {"NAME": self.name or self.email, "EMAIL": self.email, "DATE": self.date}
        return {f"GIT_{role}_{key}": value for key, value in given.items() if value is not None}


@dataclass(frozen=True)
class Commit:
    sha: str
    parents: list[str]
    author: Person
    message: str

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]


async def read_commit(git: Git, sha: str) -> Commit:
    shown = await git.line("log", "-1", "--date=raw", "--format=%H%x00%P%x00%an%x00%ae%x00%ad%x00%B", sha, "--")
    _, parents, name, email, date, message = shown.split("\0", 5)
    return Commit(sha, parents.split(), Person(name, email, f"@{date}"), message.strip())


async def make_commit(
    git: Git, tree: str, parents: Sequence[str], message: str, committer: Person, author: Person | None = None
) -> str:
    people = committer.variables("COMMITTER") | (author or committer).variables("AUTHOR")
    options = [word for parent in parents for word in ("-p", parent)]
    text = message.replace("\0", "").strip() + "\n"
    return await git.line("commit-tree", *options, tree, stdin=text.encode(errors="replace"), variables=people)


async def tree_of(git: Git, commit: str | None) -> str:
    """With None, the empty tree."""
    return await (git.line("rev-parse", f"{commit}^{{tree}}") if commit else git.line("mktree"))


async def files_of(git: Git, tree: str, *paths: str) -> dict[str, Entry]:
    """All files, links and submodules, or those at or below `paths`."""
    listing = await git.output("ls-tree", "-r", "-l", "-z", tree, "--", *paths)
    rows = re.findall(rb"(\d+) \w+ (\w+) +(\d+|-)\t([^\0]*)\0", listing)
    return {
        as_path(path): Entry(mode.decode(), sha.decode(), int(size.strip(b"-") or 0)) for mode, sha, size, path in rows
    }


async def read_blobs(git: Git, shas: Iterable[str]) -> Iterator[bytes]:
    return _split(await git.output("cat-file", "--batch", stdin="".join(f"{sha}\n" for sha in shas).encode()))


def _split(batch: bytes) -> Iterator[bytes]:
    position = 0
    while position < len(batch):
        start = batch.index(b"\n", position) + 1
        if not (size := batch[position:start].split()[-1]).isdigit():
            raise GitFailed("git lacks a file's content", "Try again")
        position = start + int(size) + 1
        yield batch[start : position - 1]


@dataclass(frozen=True)
class Index:
    """A tree in the making."""

    git: Git
    scratch: Path

    async def run(self, *arguments: str, stdin: bytes = b"") -> Result:
        return await self.git.run(*arguments, stdin=stdin, variables=self._variables)

    async def output(self, *arguments: str, stdin: bytes = b"") -> bytes:
        return await self.git.output(*arguments, stdin=stdin, variables=self._variables)

    async def add_blobs(self, contents: Sequence[bytes]) -> list[str]:
        for number, data in enumerate(contents):
            (self.scratch / str(number)).write_bytes(data)
        names = b"".join(bytes(self.scratch / str(number)) + b"\n" for number in range(len(contents)))
        return (await self.git.line("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=names)).split()

    async def put(self, entries: Mapping[str, Entry | None], like: str) -> None:
        """None removes a path. `like` is any sha of the repository."""
        gone = Entry("0", "0" * len(like))
        ordered = sorted(entries.items(), key=lambda pair: pair[1] is not None)
        lines = (f"{(entry or gone).mode} {(entry or gone).sha}\t{path}\0" for path, entry in ordered)
        result = await self.run("update-index", "-z", "--index-info", stdin=as_bytes("".join(lines)))
        if result.status or result.errors:  # it only warns of a path that it leaves out
            raise GitFailed(f"git cannot store these paths: {result.reason}", "Choose other names")

    async def in_lfs(self, paths: Iterable[str]) -> set[str]:
        """Those of the paths that this tree's attributes send to LFS."""
        names = as_bytes("".join(f"{path}\0" for path in paths))
        fields = (await self.output("check-attr", "--cached", "-z", "--stdin", "filter", stdin=names)).split(b"\0")
        return {as_path(path) for path, value in zip(fields[::3], fields[2::3], strict=False) if value == b"lfs"}

    async def tree(self) -> str:
        return (await self.output("write-tree")).decode().strip()

    @property
    def _variables(self) -> dict[str, str]:
        return {"GIT_INDEX_FILE": str(self.scratch / "index")}


@asynccontextmanager
async def index_of(store: Store, tree: str) -> AsyncIterator[Index]:
    store.place.grew = True
    with store.place.slot.drafting() as scratch:
        scratch.mkdir()
        index = Index(store.git, scratch)
        await index.output("read-tree", tree)
        yield index
