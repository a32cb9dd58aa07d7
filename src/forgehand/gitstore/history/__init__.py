"""History from git: who wrote each line, and how two commits differ."""

import codecs
import re
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from forgehand.core.errors import InvalidInput
from forgehand.gitstore.history import mailmap
from forgehand.gitstore.program import Config, Git, GitFailed, as_lines
from forgehand.gitstore.quoting import as_path

IGNORED_REVS = ".git-blame-ignore-revs"

_LISTED_SHA = re.compile(rb"(?m)^[ \t]*([0-9a-fA-F]{4,64})\b")
_BLAMED_LINE = re.compile(rb"(\w+) \d+ (\d+)[ \d]*\n((?:[^\t].*\n)*)\t(.*\n)")


@dataclass(frozen=True)
class Logged:
    sha: str
    date: datetime
    author: str
    subject: str
    parents: Sequence[str] = ()


@dataclass
class Run:
    """Neighbouring lines that one commit wrote."""

    commit: Logged
    start: int
    lines: list[bytes] = field(default_factory=list)


def with_mailmap(commit: str) -> Config:
    return [("mailmap.blob", f"{commit}:{mailmap.FILE_NAME}")]


async def ignored_by_blame(git: Git, commit: str) -> list[str]:
    """The commits in that commit's IGNORED_REVS. git itself fails on a short sha, or on a comment without #."""
    listed = (await git.run("cat-file", "blob", f"{commit}:{IGNORED_REVS}")).output
    shas = _LISTED_SHA.findall(listed.removeprefix(codecs.BOM_UTF8))
    if not shas:
        return []
    names = b"".join(sha + b"^{commit}\n" for sha in shas)
    answers = await git.line("cat-file", "--batch-check=%(objectname)", stdin=names)
    return list(dict.fromkeys(line for line in answers.split("\n") if " " not in line))  # else "NAME missing"


async def blame(
    git: Git, commit: str, path: str, first: int, last: int | None, ignored: Sequence[str]
) -> list[Run] | None:
    """None if the commit has no such file."""
    options = ["--porcelain", "--no-textconv"]
    if last or first > 1:
        options.append(f"-L{first},{last or ''}")
    with ExitStack() as stack:
        if ignored:  # in a file, since there may be more than a command line holds
            file = Path(stack.enter_context(TemporaryDirectory())) / "ignored"
            file.write_text("\n".join(ignored))
            options.append(f"--ignore-revs-file={file}")
        result = await git.run("blame", *options, commit, "--", path, config=with_mailmap(commit))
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
            commits[sha] = _blamed_commit(sha, details)
        if not runs or runs[-1].commit is not commits[sha]:
            runs.append(Run(commits[sha], int(number)))
        runs[-1].lines.append(line)
    return runs


def _blamed_commit(sha: bytes, details: bytes) -> Logged:
    headers = {}
    for row in details.decode(errors="replace").split("\n"):
        name, _, value = row.partition(" ")
        headers[name] = value
    return Logged(sha.decode(), moment(headers["author-time"]), headers["author"], headers["summary"])


async def diff(git: Git, old: str, new: str) -> bytes:
    """The diff of two commits or trees."""
    return await git.output("diff-tree", "-r", "-p", "-M", "--no-ext-diff", "--no-textconv", old, new)


async def changed_paths(git: Git, old: str, new: str) -> list[str]:
    listing = await git.output("diff-tree", "-r", "-z", "--name-only", old, new)
    return [as_path(name) for name in listing.split(b"\0")[:-1]]


async def kinds_of_change(git: Git, old: str, new: str) -> set[str]:
    """Which of "create", "update" and "delete" happen to files. A move is a delete and a create."""
    listing = await git.output("diff-tree", "-r", "-z", "--name-status", old, new)
    return {{b"A": "create", b"D": "delete"}.get(status, "update") for status in listing.split(b"\0")[:-1:2]}


async def merge_base(git: Git, one: str, other: str) -> str | None:
    result = await git.run("merge-base", one, other)
    if result.status > 1:
        raise GitFailed(f"git merge-base failed: {result.reason}", "Try again")
    return result.output.decode().strip() or None


async def tips_containing(git: Git, commit: str, tips: Collection[str]) -> set[str]:
    """Those with the commit in their history. A tip may be a tag's object, even one that leads to no commit."""
    names = as_lines(f"{tip}^{{commit}}" for tip in tips)
    answers = await git.line("cat-file", "--batch-check=%(objectname)", stdin=names)
    commit_of = {tip: line for tip, line in zip(tips, answers.splitlines(), strict=True) if " " not in line}
    walk = as_lines([*commit_of.values(), f"^{commit}"])
    descendants = {commit, *(await git.line("rev-list", "--ancestry-path", "--stdin", stdin=walk)).split()}
    return {tip for tip, sha in commit_of.items() if sha in descendants}


def moment(seconds: str) -> datetime:
    return datetime.fromtimestamp(min(int(seconds or 0), 253_402_214_400), UTC)  # a commit may claim any year
