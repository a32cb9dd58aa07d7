"""Reads and makes blobs, trees and commits."""

import re
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from forgehand.gitstore.attributes import Attributes, is_attributes_file
from forgehand.gitstore.conversion import converted
from forgehand.gitstore.lfs import LONGEST_POINTER, Pointer
from forgehand.gitstore.program import Git, GitFailed, Result, as_lines
from forgehand.gitstore.quoting import as_bytes, as_path
from forgehand.gitstore.store import Store

FILE = "100644"
EXECUTABLE = "100755"
SYMLINK = "120000"
SUBMODULE = "160000"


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
    options = []
    for parent in parents:
        options += ["-p", parent]
    text = message.replace("\0", "").strip() + "\n"
    return await git.line("commit-tree", *options, tree, stdin=text.encode(errors="replace"), variables=people)


async def tree_of(git: Git, commit: str | None) -> str:
    """With None, the empty tree."""
    if not commit:
        return await git.line("mktree")
    return await git.line("rev-parse", f"{commit}^{{tree}}")


async def files_of(git: Git, tree: str, *paths: str) -> dict[str, Entry]:
    """All files, links and submodules, or those at or below `paths`."""
    listing = await git.output("ls-tree", "-r", "-l", "-z", tree, "--", *paths)
    rows = re.findall(rb"(\d+) \w+ (\w+) +(\d+|-)\t([^\0]*)\0", listing)
    files = {}
    for mode, sha, size, path in rows:
        length = 0 if size == b"-" else int(size)  # a submodule has none
        files[as_path(path)] = Entry(mode.decode(), sha.decode(), length)
    return files


async def read_blobs(git: Git, shas: Iterable[str]) -> Iterator[bytes]:
    return _split(await git.output("cat-file", "--batch", stdin=as_lines(shas)))


async def attributes_of(git: Git, tree: str) -> Attributes:
    return await attributes_among(git, await files_of(git, tree))


async def attributes_among(git: Git, files: Mapping[str, Entry]) -> Attributes:
    """Like `attributes_of`, for a caller that has listed the tree already."""
    paths = [path for path, entry in files.items() if entry.is_file and is_attributes_file(path)]
    if not paths:
        return Attributes({})
    contents = await read_blobs(git, (files[path].sha for path in paths))
    return Attributes(dict(zip(paths, contents, strict=True)))


async def pointers_between(git: Git, old: str, new: str) -> list[Pointer]:
    """The LFS pointers that the history of `new` has and that of `old` lacks."""
    options = ["--objects", "--no-object-names", f"--filter=blob:limit={LONGEST_POINTER + 1}"]
    listed = await git.line("rev-list", *options, "--filter=object:type=blob", new, "--not", old)
    parsed = map(Pointer.parse, await read_blobs(git, listed.split()))
    return [pointer for pointer in parsed if pointer]


def _split(batch: bytes) -> Iterator[bytes]:
    position = 0
    while position < len(batch):
        start = batch.index(b"\n", position) + 1
        size = batch[position:start].split()[-1]
        if not size.isdigit():
            raise GitFailed("git lacks a file's content", "Try again")
        position = start + int(size) + 1
        yield batch[start : position - 1]


@dataclass(frozen=True)
class Index:
    """A tree that is being built."""

    git: Git
    scratch: Path
    lfs_data: dict[Pointer, bytes] = field(default_factory=dict)  # which must be uploaded before the tree is pushed

    async def run(self, *arguments: str, stdin: bytes = b"") -> Result:
        return await self.git.run(*arguments, stdin=stdin, variables=self._variables)

    async def output(self, *arguments: str, stdin: bytes = b"") -> bytes:
        return await self.git.output(*arguments, stdin=stdin, variables=self._variables)

    async def add_blobs(self, contents: Sequence[bytes]) -> list[str]:
        for number, data in enumerate(contents):
            (self.scratch / str(number)).write_bytes(data)
        names = b"".join(bytes(self.scratch / str(number)) + b"\n" for number in range(len(contents)))
        return (await self.git.line("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=names)).split()

    def checked_in(self, attributes: Attributes, path: str, data: bytes, before: bytes | None) -> bytes:
        """The blob that `git add` would make of a file. `before` is the path's current blob."""
        if attributes.in_lfs(path):
            return self.pointer_to(data)
        return converted(path, data, attributes.of(path), before)

    def pointer_to(self, data: bytes) -> bytes:
        """The blob of a file in LFS. Its data waits in `lfs_data`."""
        if not data or Pointer.parse(data):
            return data
        pointer = Pointer.to(data)
        self.lfs_data[pointer] = data
        return pointer.blob

    async def check_in(self, attributes: Attributes, path: str, data: bytes, before: bytes | None) -> str:
        """Stores that blob, and returns its sha."""
        return (await self.add_blobs([self.checked_in(attributes, path, data, before)]))[0]

    async def put(self, entries: Mapping[str, Entry | None], like: str) -> None:
        """None removes a path. `like` is any sha of the repository."""
        gone = Entry("0", "0" * len(like))
        ordered = sorted(entries.items(), key=lambda pair: pair[1] is not None)
        lines = []
        for path, entry in ordered:
            stored = entry or gone
            lines.append(f"{stored.mode} {stored.sha}\t{path}\0")
        result = await self.run("update-index", "-z", "--index-info", stdin=as_bytes("".join(lines)))
        if result.status or result.errors:  # it only warns of a path that it leaves out
            raise GitFailed(f"git cannot store these paths: {result.reason}", "Choose other names")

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
        index = Index(store.git, scratch, store.lfs_data)
        await index.output("read-tree", tree)
        yield index
