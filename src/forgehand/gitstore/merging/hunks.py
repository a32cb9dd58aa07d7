"""The conflicting passages of one file: how they are read from git's markers, and how they are shown."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from forgehand.core.encoding import decode, is_utf8
from forgehand.gitstore.store import MARKER_SIZE

CONTEXT_LINES = 3
# git lengthens the markers if it may merge the result again: by one for a renamed file, more for an ancestor.
RENAMED_MARKER_SIZE = MARKER_SIZE + 1

_ANY_OF_GITS_MARKERS = re.compile(rb"(?m)^([<|=>])\1{%d,}(?: [^\r\n]*)?" % (MARKER_SIZE - 1))
_LOOKS_LIKE_A_MARKER = re.compile(rb"(?m)^(?:(?:<{7,}|\|{7,}|>{7,})(?: [^\r\n]*)?|={7})(?=\r?$)")


@dataclass(frozen=True)
class Hunk:
    """git ends each passage with a line end, even where the file has none."""

    ours: bytes
    ancestor: bytes
    theirs: bytes


@dataclass(frozen=True)
class MarkedFile:
    settled: list[bytes]  # what merged cleanly: before, between and after the hunks
    hunks: list[Hunk]

    @classmethod
    def of(cls, content: bytes, size: int = MARKER_SIZE) -> Self:
        """Has no hunks unless the markers of that size come in git's order."""
        marker = re.compile(rb"(?m)^(?=(.))(?:(?:<{%d}|\|{%d}|>{%d}) .*|={%d}\r?)\n" % (size, size, size, size))
        parts = marker.split(content)
        pieces = parts[::2]
        signs = b"".join(parts[1::2])
        if signs != b"<|=>" * (len(signs) // 4):
            return cls([content], [])
        return cls(pieces[::4], [Hunk(*pieces[at : at + 3]) for at in range(1, len(pieces), 4)])

    def joined(self, texts: Sequence[bytes]) -> bytes:
        """The file, with one text in the place of each hunk."""
        return b"".join(before + text for before, text in zip(self.settled, [*texts, b""], strict=True))

    def excerpt(self) -> str:
        """Each hunk in git's notation, with the lines around it. The markers are longer than any in the text."""
        everything = _shortened(self.joined([hunk.ours + hunk.ancestor + hunk.theirs for hunk in self.hunks]))
        runs = re.findall(rb"(?m)^(<+|\|+|=+|>+)", everything)
        size = max([6, *map(len, runs)]) + 1
        shown = b"".join(self._pieces(size))
        if is_utf8(shown):
            return shown.decode()
        _, encoding = decode(everything)
        return shown.decode(encoding, "replace")

    def _pieces(self, size: int) -> Iterator[bytes]:
        line = 1
        for number, (before, hunk) in enumerate(zip(self.settled, self.hunks, strict=False), 1):
            lines = _lines(before)
            after_last = lines[:CONTEXT_LINES] if number > 1 else []
            lead = lines[len(after_last) :][-CONTEXT_LINES:]
            line += len(lines)
            yield from after_last
            yield b"@@ hunk %d, at line %d @@\n" % (number, line)
            yield from lead
            yield b"%b ours\n%b" % (b"<" * size, _shortened(hunk.ours))
            yield b"%b ancestor\n%b" % (b"|" * size, _shortened(hunk.ancestor))
            yield b"%b\n%b%b theirs\n" % (b"=" * size, _shortened(hunk.theirs), b">" * size)
            line += hunk.ours.count(b"\n")
        if self.hunks:
            yield from _lines(self.settled[-1])[:CONTEXT_LINES]


def has_gits_markers(content: bytes) -> bool:
    return _ANY_OF_GITS_MARKERS.search(content) is not None


def with_usual_markers(diff: bytes) -> bytes:
    return re.sub(rb"(?m)^([-+ ]([<|=>])\2{6})\2{%d,}(?: [0-9a-f]+)?" % (MARKER_SIZE - 7), rb"\1", diff)


def leftover_marker(content: bytes, sides: Sequence[bytes]) -> str | None:
    """A line that looks like a conflict marker, unless one of the sides already contains it."""
    own = {line for side in sides for line in _LOOKS_LIKE_A_MARKER.findall(side)}
    lines: list[bytes] = _LOOKS_LIKE_A_MARKER.findall(content)
    for line in lines:
        if line not in own:
            return line[:80].decode(errors="replace")
    return None


def _shortened(text: bytes) -> bytes:
    """Shortens the markers of a nested conflict to their usual length."""
    return _ANY_OF_GITS_MARKERS.sub(lambda marker: marker[1] * 7, text)


def _lines(text: bytes) -> list[bytes]:
    return re.findall(rb"[^\n]*\n|[^\n]+", text)
