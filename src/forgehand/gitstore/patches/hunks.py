"""Reads one hunk. Wrong counts in its header are corrected, unless they suggest that lines were lost."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from forgehand.core.errors import InvalidInput

CONTEXT, ADDED, REMOVED = b" ", b"+", b"-"

_HEADER = re.compile(rb"@@ +-(\d{1,9})(?:,(\d{1,9}))? +\+(\d{1,9})(?:,(\d{1,9}))? *@@")
_SIGNATURES = (b"-- ", b"--")  # the second, once an editor has trimmed it


@dataclass(frozen=True)
class Line:
    kind: bytes
    text: bytes  # with its line end, if it has one


@dataclass(frozen=True)
class Span:
    start: int  # the first line or, with none, the line before
    count: int


@dataclass(frozen=True)
class Hunk:
    header: str
    heading: bytes  # the start of an earlier line, such as its function's
    old: Span | None  # as declared. A model may write no numbers
    new: Span | None
    lines: list[Line]
    ends_text: bool

    @property
    def old_lines(self) -> list[bytes]:
        return [line.text for line in self.lines if line.kind != ADDED]

    @property
    def new_lines(self) -> list[bytes]:
        return [line.text for line in self.lines if line.kind != REMOVED]

    @property
    def shortfall(self) -> tuple[int, int]:
        """How many old and new lines the header promises beyond those that follow."""
        if not self.old or not self.new:
            return 0, 0
        return self.old.count - len(self.old_lines), self.new.count - len(self.new_lines)

    @property
    def is_counted(self) -> bool:
        return self.old is not None and self.shortfall == (0, 0)

    @property
    def seems_incomplete(self) -> bool:
        """Whether the counts are those of a hunk that lost a changed line, or of a text that was cut off."""
        old, new = self.shortfall
        if min(old, new) < 0 or old == new == 0:
            return False
        if min(old, new) == 0:
            return True
        lacks_only_context = old == new and self.lines[-1].kind == CONTEXT
        return self.ends_text and not lacks_only_context


def all_lines(hunks: list[Hunk]) -> Iterator[Line]:
    for hunk in hunks:
        yield from hunk.lines


def read_hunk(lines: list[bytes], at: int) -> tuple[Hunk, int]:
    """The hunk whose header is at that index, and the index after it. `lines` have no LF."""
    header = shown(lines[at])
    old = new = end = None
    if numbers := _HEADER.match(lines[at]):
        old = Span(int(numbers[1]), int(numbers[2] or 1))
        new = Span(int(numbers[3]), int(numbers[4] or 1))
        end = _end_by_counts(lines, at + 1, old.count, new.count)
    elif re.match(rb"@@[^@]*?[-+]\d", lines[at]):
        raise InvalidInput(f"{header!r} is no hunk header", "Write @@ -1,3 +1,3 @@")
    if end is None:
        end = _end_by_form(lines, at + 1)
    body: list[Line] = []
    for line in lines[at + 1 : end]:
        if line.startswith(b"\\") and body:  # "No newline at end of file", in any language
            body[-1] = Line(body[-1].kind, body[-1].text.removesuffix(b"\n"))
        elif _is_empty(line):  # context whose space was trimmed
            body.append(Line(CONTEXT, line + b"\n"))
        elif not line.startswith(b"\\"):
            body.append(Line(line[:1], line[1:] + b"\n"))
    if all(line.kind == CONTEXT for line in body):
        raise InvalidInput(f"The hunk {header!r} changes nothing", "Start each changed line with + or -")
    heading = lines[at].split(b"@@", 2)[-1].strip()
    ends_text = _past_empty(lines, end) == len(lines)
    return Hunk(header, heading, old, new, body, ends_text), end


def starts_file(lines: list[bytes], at: int) -> bool:
    if at + 3 > len(lines):
        return False
    old_name, new_name, hunk_header = lines[at : at + 3]
    return old_name.startswith(b"--- ") and new_name.startswith(b"+++ ") and hunk_header.startswith(b"@@")


def is_signature(lines: list[bytes], at: int) -> bool:
    """Whether this is a mail's signature line, rather than the removal of a line `- `."""
    if lines[at].removesuffix(b"\r") not in _SIGNATURES or at + 1 == len(lines):
        return False
    after = lines[at + 1]
    return not _is_empty(after) and not after.startswith((CONTEXT, ADDED, REMOVED, b"\\", b"@@", b"diff "))


def shown(line: bytes) -> str:
    return line[:120].decode(errors="replace").rstrip()


def _end_by_counts(lines: list[bytes], at: int, old: int, new: int) -> int | None:
    """None unless the header's counts are reached exactly where the hunk's lines end."""
    while old or new:
        if at == len(lines) or not _has_form(lines[at]):
            return None
        if not lines[at].startswith((ADDED, b"\\")):
            old -= 1
        if not lines[at].startswith((REMOVED, b"\\")):
            new -= 1
        at += 1
        if min(old, new) < 0:
            return None
    if at < len(lines) and lines[at].startswith(b"\\"):
        at += 1
    if _end_by_form(lines, at) != at:
        return None
    return at


def _end_by_form(lines: list[bytes], start: int) -> int:
    end = start
    while end < len(lines) and _has_form(lines[end]) and not starts_file(lines, end) and not is_signature(lines, end):
        end += 1
    while end > start and _is_empty(lines[end - 1]):
        end -= 1
    return end


def _past_empty(lines: list[bytes], at: int) -> int:
    while at < len(lines) and _is_empty(lines[at]):
        at += 1
    return at


def _has_form(line: bytes) -> bool:
    return _is_empty(line) or line.startswith((CONTEXT, ADDED, REMOVED, b"\\ "))


def _is_empty(line: bytes) -> bool:
    return line in (b"", b"\r")
