"""The changes that a merge commit made itself, such as resolving a conflict, as opposed to those it merged in."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from forgehand.gitstore.program import Git, as_lines
from forgehand.gitstore.quoting import as_path, unquoted

_PATCH = ("--patch", "--find-renames", "--no-ext-diff", "--no-textconv", "--format=commit %H")
# With the usual style, a conflict would also hold the lines that both sides removed.
_TWO_SIDED_CONFLICTS = (("merge.conflictStyle", "merge"),)
_CONFLICT = re.compile(rb"(?ms)^<{7,} [^\n]*\n(.*?)^={7,}\r?\n(.*?)^>{7,} [^\n]*\n")
_CONFLICT_CONTEXT = 50  # lines, so that the side of a conflict that was kept is seen too


@dataclass(frozen=True)
class Written:
    merge: str
    path: str
    is_new: bool  # no parent has a file of that name


async def files_written(git: Git, merges: Sequence[str], paths: Collection[str]) -> list[Written]:
    """The files in which `git show` has something to show for these merges: a passage that is in no parent."""
    output = await _log(git, merges, "--cc", "--unified=0", *_PATCH, "--", *paths)
    written = []
    for merge, section in _sections(output):
        header, hunk, _ = section.partition(b"\n@@@")
        is_new = b"\nnew file " in header
        if hunk or is_new or b"\nBinary files " in header or b"\ndeleted file " in header:
            name = header.partition(b"\n")[0].removeprefix(b"--cc ")
            written.append(Written(merge, as_path(unquoted(name)), is_new))
    return written


async def changing_text(git: Git, merges: Sequence[str], text: str, paths: Collection[str]) -> set[str]:
    """The merges that hold the text more often than their parents account for, or that dropped it."""
    pickaxe = f"-S{text}"
    if paths:  # in a few files, comparing with each parent is far cheaper than merging again
        differing = await _log(git, merges, "-m", pickaxe, "--no-patch", "--format=%H", "--", *paths)
        merges = list(dict.fromkeys(differing.decode().split()))
    context = text.count("\n") + _CONFLICT_CONTEXT
    patch = (f"--unified={context}", *_PATCH, "--", *paths)
    output = await _log(git, merges, "--max-parents=2", "--remerge-diff", pickaxe, *patch)
    output += await _log(git, merges, "--min-parents=3", "--cc", *patch)  # git cannot merge these again
    return {merge for merge, section in _sections(output) if _changes_count(section, text.encode())}


def _changes_count(section: bytes, text: bytes) -> bool:
    if b"\n@@" not in section:  # no hunks, so git counted the text in a binary file
        return b"\nBinary files " in section and not section.startswith(b"--cc ")
    before, after = _before_and_after(section)
    # What both sides of a conflict hold may be kept once or twice. Markers do not count: they quote subjects.
    ours, theirs, both = (_CONFLICT.sub(kept, before).count(text) for kept in (rb"\1", rb"\2", rb"\1\2"))
    return not max(ours, theirs) <= after.count(text) <= max(ours, theirs, both)


def _before_and_after(section: bytes) -> tuple[bytes, bytes]:
    """The text of the hunks. With a column for each parent, only what differs from them all counts as changed."""
    before = bytearray()
    after = bytearray()
    columns = 0
    for line in section.split(b"\n"):
        if line.startswith(b"@@"):
            columns = line.index(b" ") - 1
        elif columns and not line.startswith(b"\\"):
            signs = line[:columns]
            content = line[columns:] + b"\n"
            if signs == b"-" * columns:
                before += content
            elif signs == b"+" * columns:
                after += content
            elif b"-" not in signs:
                before += content
                after += content
    return bytes(before), bytes(after)


async def _log(git: Git, commits: Sequence[str], *options: str) -> bytes:
    if not commits:
        return b""
    arguments = ("--no-walk=unsorted", "--full-history", "--stdin", *options)
    return await git.output("log", *arguments, stdin=as_lines(commits), config=_TWO_SIDED_CONFLICTS)


def _sections(output: bytes) -> Iterator[tuple[str, bytes]]:
    """Each file's part of the patches, with its commit. No line of a hunk starts with a letter."""
    pieces = re.split(rb"(?m)^commit (\w+)$", output)
    for merge, patch in zip(pieces[1::2], pieces[2::2], strict=True):
        for section in patch.split(b"\ndiff ")[1:]:
            yield merge.decode(), section
