"""What git tells of a history: who wrote each line, which commits match, and how two commits differ."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from forgehand.core.errors import InvalidInput
from forgehand.gitstore.program import Git, GitFailed
from forgehand.gitstore.quoting import as_path

_ROW = "--format=%H%x00%at%x00%an%x00%s"
_BLAMED_LINE = re.compile(rb"(\w+) \d+ (\d+)[ \d]*\n((?:[^\t].*\n)*)\t(.*\n)")


@dataclass(frozen=True)
class Logged:
    sha: str
    date: datetime
    author: str
    subject: str


@dataclass
class Run:
    """Neighbouring lines that one commit wrote."""

    commit: Logged
    start: int
    lines: list[bytes] = field(default_factory=list)


@dataclass(frozen=True)
class Filters:
    authors: Sequence[str] = ()  # a part of the name or address; any of them
    words: Sequence[str] = ()  # all of them, in the message
    since: datetime | None = None
    until: datetime | None = None

    @property
    def options(self) -> list[str]:
        options = [*(f"--author={name}" for name in self.authors), *(f"--grep={word}" for word in self.words)]
        options += ["--fixed-strings", "--regexp-ignore-case", "--all-match"] if options else []
        bounds = {"since-as-filter": self.since, "until": self.until}
        return options + [f"--{name}=@{max(int(at.timestamp()), 0)} +0000" for name, at in bounds.items() if at]


async def blame(git: Git, commit: str, path: str, first: int, last: int | None) -> list[Run] | None:
    """None if the commit has no such file."""
    span = [f"-L{first},{last or ''}"] if last or first > 1 else []
    result = await git.run("blame", "--porcelain", "--no-textconv", *span, commit, "--", path)
    if length := re.search(r"has only (\d+) line", result.errors):
        raise InvalidInput(f"start_line {first} is past the file's {length[1]} lines", "Lower it")
    if "no such path" in result.errors:
        return None
    if result.status:
        raise GitFailed(f"git blame failed: {result.reason}", "Try again")
    commits: dict[bytes, Logged] = {}
    runs: list[Run] = []
    for sha, number, details, line in _BLAMED_LINE.findall(result.output):
        if sha not in commits:
            told = dict(row.partition(" ")[::2] for row in details.decode(errors="replace").split("\n"))
            commits[sha] = Logged(sha.decode(), _moment(told["author-time"]), told["author"], told["summary"])
        if not runs or runs[-1].commit is not commits[sha]:
            runs.append(Run(commits[sha], int(number)))
        runs[-1].lines.append(line)
    return runs


async def log(
    git: Git, commit: str, filters: Filters, *, path: str = "", touching: str | None = None, most: int | None = None
) -> list[Logged]:
    """Newest first. The history of a file follows its renames."""
    pickaxe = [f"-S{touching}"] if touching else []
    is_folder = not path or (await git.run("cat-file", "-t", f"{commit}:{path}")).output == b"tree\n"
    if is_folder:
        count = [f"--max-count={most}"] if most else []
        return await _rows(git, *pickaxe, *filters.options, *count, commit, "--", *filter(None, [path]))
    # git loses the trail at a rename that a filter hides, so the filters get a second pass.
    rows = await _rows(git, *pickaxe, "--follow", commit, "--", path)
    if rows and filters.options:
        shas = "".join(f"{row.sha}\n" for row in rows).encode()
        return await _rows(git, "--no-walk=unsorted", "--stdin", *filters.options, stdin=shas)
    return rows


async def diff(git: Git, old: str, new: str) -> bytes:
    """Of two commits or trees."""
    return await git.output("diff-tree", "-r", "-p", "-M", "--no-ext-diff", "--no-textconv", old, new)


async def changed_paths(git: Git, old: str, new: str) -> list[str]:
    return list(map(as_path, (await git.output("diff-tree", "-r", "-z", "--name-only", old, new)).split(b"\0")[:-1]))


async def merge_base(git: Git, one: str, other: str) -> str | None:
    result = await git.run("merge-base", one, other)
    if result.status > 1:
        raise GitFailed(f"git merge-base failed: {result.reason}", "Try again")
    return result.output.decode().strip() or None


async def _rows(git: Git, *arguments: str, stdin: bytes = b"") -> list[Logged]:
    fields = (await git.output("log", "-z", _ROW, *arguments, stdin=stdin)).decode(errors="replace").split("\0")
    rows = zip(*(fields[column::4] for column in range(4)), strict=False)
    return [Logged(sha, _moment(time), author, subject) for sha, time, author, subject in rows]


def _moment(seconds: str) -> datetime:
    return datetime.fromtimestamp(min(int(seconds or 0), 253_402_214_400), UTC)  # a commit may claim any year
