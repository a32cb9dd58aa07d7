"""Unified diffs as git writes them: their files and hunks, and windows that end at a file or hunk boundary."""

import codecs
import difflib
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal, Self

from forgehand.core.encoding import decode, is_utf8
from forgehand.core.errors import InvalidInput, Unavailable
from forgehand.core.globs import glob_matcher
from forgehand.core.http.responses import Response
from forgehand.core.names import MOST_CANDIDATES
from forgehand.core.operations import Text
from forgehand.core.replies import Continuation

Side = Literal["new", "old"]
Counts = tuple[int, int, int]  # files, added lines, removed lines

# Every line inside a hunk starts with a sign or a space, so a file's content cannot be mistaken for the start of a file
# or hunk.
_BORDERS = ("\ndiff --git ", "\n@@ ", "\n")
_HUNK_HEADER = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_STATUSES = {"new file": "added", "deleted file": "removed", "rename from": "renamed", "copy from": "copied"}


@dataclass(frozen=True)
class Hunk:
    """The line numbers that a hunk shows, context included."""

    old: range
    new: range


@dataclass(frozen=True)
class FileDiff:
    path: str
    old_path: str  # differs after a rename or a copy
    text: str

    @classmethod
    def of(cls, text: str) -> Self:
        header = text.partition("\n@@ ")[0]
        moved = re.findall(r"^(?:rename|copy) (?:from|to) (.+)$", header, re.MULTILINE)
        if moved:
            old_path, path = map(_unquoted, moved)
        else:  # "a/PATH b/PATH", where PATH may itself hold " b/"
            both = header.partition("\n")[0].removeprefix("diff --git ")
            old_path = path = _unquoted(both[len(both) // 2 + 1 :]).removeprefix("b/")
        return cls(path, old_path, text)

    @cached_property
    def hunks(self) -> list[Hunk]:
        return [Hunk(_span(*found[:2]), _span(*found[2:])) for found in _HUNK_HEADER.findall(self.text)]

    def spans(self, side: Side) -> list[range]:
        spans = [hunk.new if side == "new" else hunk.old for hunk in self.hunks]
        return [span for span in spans if span]

    @property
    def status(self) -> str:
        header = self.text.partition("\n@@ ")[0]
        for words, status in _STATUSES.items():
            if f"\n{words} " in header:
                return status
        return "modified"

    def count(self, sign: Literal["+", "-"]) -> int:
        return self.text.partition("\n@@ ")[2].count(f"\n{sign}")

    def new_number_of(self, old_line: int) -> int | None:
        """None unless the diff shows that line unchanged."""
        old = new = 0
        for line in self.text.split("\n"):
            if header := _HUNK_HEADER.match(line):
                old, new = int(header[1]), int(header[3])
            elif old and line.startswith((" ", "+", "-")):
                if old == old_line and line[0] == " ":
                    return new
                if line[0] != "+":
                    old += 1
                if line[0] != "-":
                    new += 1
        return None


def last_line_of(excerpt: str, side: Side) -> tuple[int | None, str | None]:
    """The number and the text of the line at which one hunk's excerpt ends."""
    header = _HUNK_HEADER.match(excerpt)
    if not header:
        return None, None
    numbers = header.groups("")
    if side == "new":
        declared = _span(*numbers[2:])
        other_sign = "-"
    else:
        declared = _span(*numbers[:2])
        other_sign = "+"
    lines = [line for line in excerpt.split("\n")[1:] if not line.startswith(other_sign)]
    code = [line for line in lines if not line.startswith("\\")]
    if not code:
        return None, None
    # Where the forge has shortened the hunk, it counts the "No newline at end of file" remark as a line.
    count = len(lines) if len(lines) == len(declared) else len(code)
    return declared.start + count - 1, code[-1][1:]


def decode_diff(data: bytes) -> tuple[str, str | None]:
    """The diff's text, and notes about it for the caller."""
    if not data:
        return "", "It changes no file"
    if is_utf8(data):
        return data.decode(), None
    lines: list[str] = []
    for section in re.split(b"^(?=diff --git )", data, flags=re.MULTILINE):  # each file has its own encoding
        legacy = dict.fromkeys(line for line in section.splitlines(keepends=True) if not is_utf8(line))
        encoding = decode(b"".join(legacy))[1]
        for line in section.splitlines(keepends=True):
            line_encoding = encoding if line in legacy else "utf-8"
            lines.append(line.decode(line_encoding, "replace"))
    return "".join(lines), "Lines that are not UTF-8 are shown decoded"


def parse_diff(diff: str) -> list[FileDiff]:
    starts = [found.start() for found in re.finditer("\ndiff --git ", f"\n{diff}")]  # far quicker than ^
    return [FileDiff.of(diff[start:end]) for start, end in pairwise([*starts, len(diff)])]


def sections_of(files: list[FileDiff], filepath: str) -> list[FileDiff]:
    """What the diff says of one path, old or new. A file that becomes a link has two sections."""
    for wanted in _spellings(filepath):
        if found := _of_file(files, wanted):
            return found
    raise _not_in(files, filepath)


def selected(files: list[FileDiff], filepath: str) -> list[FileDiff]:
    """The sections of a file, or else of a folder, or else of what a glob matches."""
    for wanted in _spellings(filepath):
        folder = wanted.rstrip("/") + "/"
        inside = [file for file in files if file.path.startswith(folder) or file.old_path.startswith(folder)]
        if found := _of_file(files, wanted) or inside:
            return found
    if re.search(r"[*?\[{]|^!", filepath):
        matches = glob_matcher(filepath)
        if found := [file for file in files if matches(file.path)]:
            return found
    raise _not_in(files, filepath)


def _spellings(filepath: str) -> tuple[str, str, str]:
    tidied = filepath.strip().replace("\\", "/").removeprefix("./").lstrip("/")
    return filepath, tidied, re.sub("^[ab]/", "", tidied)


def _of_file(files: list[FileDiff], path: str) -> list[FileDiff]:
    return [file for file in files if file.path == path] or [file for file in files if file.old_path == path]


def _not_in(files: list[FileDiff], filepath: str) -> InvalidInput:
    paths = list(dict.fromkeys(file.path for file in files))
    if not paths:
        next_step = "It changes no file"
    elif len(paths) <= MOST_CANDIDATES:
        next_step = f"Choose from: {', '.join(paths)}"
    else:
        nearest = difflib.get_close_matches(_spellings(filepath)[1], paths, n=MOST_CANDIDATES, cutoff=0)
        next_step = f"The nearest {len(nearest)} of {len(paths)}: {', '.join(nearest)}"
    return InvalidInput(f"The diff has no file {filepath!r}", next_step)


def diff_text(diff: str, filepath: str | None, again: Continuation, offset: int) -> Text:
    """The diff, or the selected part, from `offset` on. If it is cut, `again` continues it through its `offset`."""
    if filepath:
        diff = "".join(file.text for file in selected(parse_diff(diff), filepath))
    if offset and offset >= len(diff):
        raise InvalidInput(f"offset {offset} is past the diff's {len(diff)} characters", "Start again without it")
    return Text.window(diff, again, offset, _BORDERS).exact(lambda position: _line_at(diff, offset + position))


def _line_at(diff: str, position: int) -> str:
    """The line of a file that a diff shows at that position."""
    line_end = diff.find("\n", position) % (len(diff) + 1)
    section = diff[diff.rfind("\ndiff --git ", 0, line_end) + 1 : line_end]
    is_removed = diff[diff.rfind("\n", 0, position) + 1] == "-"
    hunk = section[section.rfind("\n@@ ") + 1 :]
    number, _ = last_line_of(hunk, "old" if is_removed else "new")
    if number is None:  # in a header
        return str(diff.count("\n", 0, position) + 1) + " of the diff"
    return f"{number} of {'the old ' if is_removed else ''}{FileDiff.of(section).path}"


def _span(start: str, count: str) -> range:
    return range(int(start), int(start) + int(count or 1))


def _unquoted(path: str) -> str:
    """Git quotes an unusual path as C does, with its bytes in octal."""
    if not path.startswith('"'):
        return path
    return codecs.decode(path[1:-1].encode(), "unicode_escape").encode("latin-1").decode(errors="replace")


async def whole_diff(response: Response, *countings: Callable[[], Awaitable[Counts]]) -> bytes:
    """The diff, checked for completeness against the forge's own `countings`.

    It must have at least as much as one of them, since they can differ over renames. A proxy that sends no length can
    make a truncated diff look complete.
    """
    if int(response.headers.get("content-length", 0)):
        return response.body
    text = decode_diff(response.body)[0]
    files = parse_diff(text)
    held = len(files), sum(file.count("+") for file in files), sum(file.count("-") for file in files)
    if not text or (text.endswith("\n") and files and _is_complete(files[-1])):
        for counting in countings:
            if all(own >= told for own, told in zip(held, await counting(), strict=True)):
                return response.body
    cause = f"The diff was cut on its way, after {len(response.body):,} bytes, or it has just changed"
    raise Unavailable(cause, "Try again, and check any proxy in front of the instance")


def _is_complete(file: FileDiff) -> bool:
    unchanged = file.text.partition("\n@@ ")[2].count("\n ")
    old_lines = sum(len(hunk.old) for hunk in file.hunks)
    new_lines = sum(len(hunk.new) for hunk in file.hunks)
    return old_lines == unchanged + file.count("-") and new_lines == unchanged + file.count("+")
