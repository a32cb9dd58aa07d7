"""Finds the lines of a pack that match a pattern.

RE2 takes time in proportion to the text times the pattern. The scan runs in short slices on a thread, so that other
calls can run, and so that it ends when its call does.
"""

import mmap
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from forgehand.core.errors import InvalidInput
from forgehand.core.shares import in_thread
from forgehand.gitstore.text.pack import Pack

MOST_PATTERN_CHARS = 2_000
LINE_CHARS = 300

_TURN_SECONDS = 0.05
# Work is bytes times the size of the compiled pattern. A stretch of text grows to the end of its last line.
_STRETCH_WORK = 10_000_000
_MOST_WORK = 500_000_000
_LINE_ANCHORS = {r"\A": "^", r"\z": "$", r"\Z": "$"}


def line_pattern(pattern: str, *, literal: bool, ignore_case: bool = False, to_replace: bool = False) -> Any:
    """A compiled pattern, for bytes or text, which never matches across lines."""
    import re2

    if len(pattern) > MOST_PATTERN_CHARS:
        raise InvalidInput(f"pattern has over {MOST_PATTERN_CHARS:,} characters", "Search for a part of it")
    pattern = pattern.strip("\r\n")
    if not pattern or "\n" in pattern:
        raise InvalidInput("pattern must be one line", "Search for one of its lines, with context")
    options = re2.Options()
    options.case_sensitive = not ignore_case
    options.never_nl = True
    options.never_capture = not to_replace
    options.log_errors = False
    if literal:
        pattern = re2.escape(pattern)
    else:
        pattern = re.sub(r"\\Q.*?(?:\\E|$)|\\.", lambda escape: _LINE_ANCHORS.get(escape[0], escape[0]), pattern)
    try:
        return re2.compile("(?m)" + pattern, options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace").replace("(?m)", "", 1)[:200]
        next_step = "Pass literal=true for plain text. The syntax is RE2's: no lookaround or backreference"
        raise InvalidInput(f"pattern is no regular expression: {reason}", next_step) from None


@dataclass
class Hit:
    """A matching line, with the context that no earlier hit has."""

    path: str
    number: int
    lines: dict[int, str]


@dataclass
class Scan:
    """Collects the hits whose positions are `wanted`, and stops there."""

    pattern: Any
    includes: Callable[[str], bool]
    context: int
    wanted: range
    files_only: bool = False  # one hit for each file, with no lines
    prefix: str = ""  # of each hit's path
    hits: list[Hit] = field(default_factory=list)
    seen: int = 0
    files: int = 0

    async def run(self, pack: Pack, seconds: float) -> None:
        """Raises `TimeoutError` after that many seconds of work. A wait for a thread does not count."""
        steps = self._steps(pack)

        def take_turn() -> bool:
            nonlocal seconds
            start = time.monotonic()
            end = start + min(_TURN_SECONDS, seconds)
            has_more = any(time.monotonic() > end for _ in steps)
            seconds -= time.monotonic() - start
            return has_more

        while await in_thread(take_turn):
            if seconds <= 0:
                raise TimeoutError

    def _steps(self, pack: Pack) -> Iterator[None]:
        files = [file for file in pack.files if self.includes(file[0])]
        self.files += len(files)
        if not files:
            return
        stretch = _STRETCH_WORK // self.pattern.programsize
        with pack.text.open("rb") as stored, mmap.mmap(stored.fileno(), 0, access=mmap.ACCESS_READ) as text:
            clean = range(0)  # known to have no match, so that one search can skip many small files
            for path, start, size in files:
                if self.seen == self.wanted.stop:
                    return
                if start not in clean and size < stretch:
                    end = min(start + stretch, len(text))
                    match = self.pattern.search(text, start, end)
                    clean_end = match.start() if match else text.rfind(b"\n", start, end) + 1
                    clean = range(start, clean_end)
                    yield
                if start not in clean or start + size not in clean:
                    yield from self._search(path, text[start : start + size])

    def _search(self, path: str, data: bytes) -> Iterator[None]:
        weight = self.pattern.programsize
        last = len(data) - 1 if data.endswith(b"\n") else len(data)
        position = counted = covered = 0
        number = 1
        while position <= last and self.seen < self.wanted.stop:
            end = _line_end(data, min(position + _STRETCH_WORK // weight, last))
            if (end - position) * weight > _MOST_WORK:
                cause = f"pattern is too complex for the very long lines of {path}"
                raise InvalidInput(cause, "Simplify it, or leave that file out with a glob such as !*.min.js")
            if match := self.pattern.search(data, position, end):
                if self.files_only:
                    if self.seen in self.wanted:
                        self.hits.append(Hit(self.prefix + path, 0, {}))
                    self.seen += 1
                    return
                at = match.start()
                number += data.count(b"\n", counted, at)
                counted = at
                end = _line_end(data, at)
                if self.seen in self.wanted:
                    lines = self._lines(data, at, number, max(number - self.context, covered + 1))
                    self._keep(self.prefix + path, number, lines)
                self.seen += 1
                covered = number + self.context
            position = end + 1
            yield

    def _lines(self, data: bytes, at: int, number: int, first: int) -> dict[int, str]:
        start = data.rfind(b"\n", 0, at) + 1
        first = min(first, number)
        for _ in range(first, number):
            start = data.rfind(b"\n", 0, start - 1) + 1
        lines = {}
        for current in range(first, number + self.context + 1):
            if start < len(data):
                end = _line_end(data, start)
                focus = at - start if current == number else 0
                lines[current] = _window(data[start:end], focus)
                start = end + 1
        return lines

    def _keep(self, path: str, number: int, lines: dict[int, str]) -> None:
        if self.hits and self.hits[-1].path == path:
            earlier = self.hits[-1]
            earlier.lines = {n: line for n, line in earlier.lines.items() if n < number}
        self.hits.append(Hit(path, number, lines))


def _line_end(data: bytes, position: int) -> int:
    end = data.find(b"\n", position)
    return len(data) if end < 0 else end


def _window(line: bytes, at: int) -> str:
    """The line, or the part of a long one around byte `at`."""
    text = line.decode()
    if len(text) <= LINE_CHARS:
        return text
    column = len(line[:at].decode(errors="ignore"))
    start = max(min(column - LINE_CHARS // 3, len(text) - LINE_CHARS), 0)
    end = start + LINE_CHARS
    return _omitted(start) + text[start:end] + _omitted(len(text) - end)


def _omitted(count: int) -> str:
    return f"[… {count} characters]" if count else ""
