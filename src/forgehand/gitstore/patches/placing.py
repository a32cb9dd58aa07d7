"""Applies a file's hunks. Each goes where its header says if it fits there, or else to the only place where it fits."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from forgehand.core.errors import Conflict, Failure, InvalidInput
from forgehand.gitstore.patches.hunks import ADDED, CONTEXT, REMOVED, Hunk, Span, all_lines

LF, CRLF = b"\n", b"\r\n"

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_SHOWN_BYTES = 2_000
_MORE_CONTEXT = "Give it more lines of context"


@dataclass(frozen=True)
class _Edit:
    start: int
    end: int
    added: list[bytes]
    line_end: bytes | None  # that the added lines should get; None keeps their own


class Patched:
    def __init__(self, path: str, data: bytes, hunks: list[Hunk], *, trusts_numbers: bool, has_changed: bool) -> None:
        """`has_changed` says that the patch is known to be for another version of the file."""
        self.doubt: Failure | None = None  # raised unless the patch's hash shows that the result is right
        self._path = path
        self._trusts_numbers = trusts_numbers
        self._has_changed = has_changed
        is_mark_shown = any(line.text.startswith(_BYTE_ORDER_MARK) for line in all_lines(hunks))
        self._mark = b""
        if data.startswith(_BYTE_ORDER_MARK) and not is_mark_shown:
            self._mark = _BYTE_ORDER_MARK
        self._lines = re.findall(rb"[^\n]*\n|[^\n]+", data[len(self._mark) :])
        self._keys = _keys(self._lines)
        self._headings: dict[bytes, int] = {}
        self._offset = 0  # how far the last hunk was from where its header said
        self._growth = 0  # how much the hunks so far have grown the file
        self._edits: list[_Edit] = []
        for hunk in hunks:
            self._edits += self._placed(hunk)
        self._edits.sort(key=lambda edit: (edit.start, edit.end))
        for edit, following in pairwise(self._edits):
            if following.start < edit.end or following.start == edit.start:
                cause = f"Two hunks change line {following.start + 1} of {path}"
                raise InvalidInput(cause, "Combine them into one")

    def likeliest(self) -> bytes:
        return self._joined([_with_line_end(edit.added, edit.line_end) for edit in self._edits])

    def with_line_end(self, line_end: bytes | None) -> bytes:
        """An alternative version of the added lines, for a patch whose line ends may have been converted."""
        return self._joined([_with_line_end(edit.added, line_end) for edit in self._edits])

    def _joined(self, additions: list[list[bytes]]) -> bytes:
        lines: list[bytes] = []
        position = 0
        for edit, added in zip(self._edits, additions, strict=True):
            lines += self._lines[position : edit.start] + added
            position = edit.end
        lines += self._lines[position:]
        if not all(line.endswith(LF) for line in lines[:-1]):
            cause = f"The patch would join two lines of {self._path}, since one has no line end"
            raise Conflict(cause, "Check its '\\ No newline at end of file' lines")
        return self._mark + b"".join(lines)

    def _placed(self, hunk: Hunk) -> list[_Edit]:
        if hunk.seems_incomplete:
            counts = f"{len(hunk.old_lines)} old and {len(hunk.new_lines)} new lines"
            cause = f"{self._name(hunk)} has only {counts}, so some may be lost"
            self._note(InvalidInput(cause, "Add them or, if it is whole, correct the counts in its header"))
        if hunk.old_lines:
            position = self._found(hunk)
        else:
            position = self._insertion_point(hunk)
        self._growth += len(hunk.new_lines) - len(hunk.old_lines)
        if self._seems_applied(hunk, position):
            self._note(Conflict(f"{self._name(hunk)} adds lines that already stand there", _MORE_CONTEXT))
        line_end = self._line_end(hunk, position)
        edits: list[_Edit] = []
        start = position
        added = []
        for line in hunk.lines:
            if line.kind == ADDED:
                added.append(line.text)
                continue
            if line.kind == CONTEXT:
                if added or start < position:
                    edits.append(_Edit(start, position, added, line_end))
                start = position + 1
                added = []
            position += 1
        if added or start < position:
            edits.append(_Edit(start, position, added, line_end))
        return edits

    def _found(self, hunk: Hunk) -> int:
        wanted = _keys(hunk.old_lines)
        declared = 0
        if hunk.old:
            declared = max(hunk.old.start - 1, 0)
        places = []
        if hunk.old and self._trusts_numbers:
            places = [at for at in {declared, declared + self._offset} if self._stands_at(wanted, at)]
        first = max(self._heading_line(hunk.heading) - len(wanted), 0)  # a model may show it in the hunk too
        below_heading = [at for at in places if at >= first] or self._search(wanted, first)
        places = below_heading or places or self._search(wanted)
        if not places:
            sought = b"".join(hunk.old_lines)[:_SHOWN_BYTES].decode(errors="replace")
            cause = f"{self._name(hunk)} does not fit, so nothing was stored. It failed while searching for:\n{sought}"
            raise Conflict(cause + self._hint(wanted), "Read those lines, and make it anew")
        if len(places) > 1:
            lines = " and ".join(str(at + 1) for at in sorted(places))
            raise Conflict(f"{self._name(hunk)} fits in several places, such as at the lines {lines}", _MORE_CONTEXT)
        if self._is_misleading(hunk) and len(self._search(wanted)) > 1:
            cause = f"{self._name(hunk)} fits in several places, and its line numbers cannot be relied on"
            self._note(Conflict(cause, _MORE_CONTEXT))
        self._offset = places[0] - declared
        return places[0]

    def _is_misleading(self, hunk: Hunk) -> bool:
        """Whether the hunk may fit at its line number by mere chance."""
        if self._has_changed and all(line.kind != CONTEXT for line in hunk.lines):
            return True
        return hunk.is_counted and not self._numbers_agree(hunk)

    def _insertion_point(self, hunk: Hunk) -> int:
        """With no line to search for, only the header's numbers give the position."""
        if not self._lines:
            return 0
        if hunk.old and hunk.old.start > len(self._lines):
            cause = f"{self._name(hunk)} adds lines after line {hunk.old.start}, but the file has {len(self._lines)}"
            raise Conflict(cause, "Read the file, and make it anew")
        unsure = Conflict(f"{self._name(hunk)} has no context, and its line numbers cannot be relied on", _MORE_CONTEXT)
        if not hunk.old or hunk.old.count or self._offset or not self._trusts_numbers:
            raise unsure
        if self._has_changed or not self._numbers_agree(hunk):
            self._note(unsure)
        return hunk.old.start

    def _numbers_agree(self, hunk: Hunk) -> bool:
        assert hunk.old and hunk.new
        return _lines_before(hunk.new) == _lines_before(hunk.old) + self._growth

    def _seems_applied(self, hunk: Hunk, position: int) -> bool:
        """Detects a repeated patch: an addition with context on at most one side would still fit a second time."""
        if any(line.kind == REMOVED for line in hunk.lines):
            return False
        new = _keys(hunk.new_lines)
        if hunk.lines[-1].kind == ADDED:
            return self._stands_at(new, position)
        return hunk.lines[0].kind == ADDED and self._stands_at(new, position + len(hunk.old_lines) - len(new))

    def _line_end(self, hunk: Hunk, position: int) -> bytes | None:
        """The file's line end, if the hunk's own lines show that the hunk was written with a different one."""
        held = self._lines[position : position + len(hunk.old_lines)]
        if not _line_ends(held):
            held = self._lines[max(position - 1, 0) : position + 1]
            if len(_line_ends(hunk.new_lines)) > 1:
                return None
        elif held == hunk.old_lines:
            return None
        ends = _line_ends(held)
        if len(ends) > 1 and hunk.old_lines:
            cause = f"{self._name(hunk)} has other line ends than the file, which mixes LF and CRLF there"
            self._note(Conflict(cause, "Give each line with its own line end, or use edit_file"))
        if len(ends) == 1:
            return ends.pop()
        return None

    def _stands_at(self, wanted: list[bytes], at: int) -> bool:
        return at >= 0 and self._keys[at : at + len(wanted)] == wanted

    def _heading_line(self, heading: bytes) -> int:
        """The number of the first line that starts with the heading, or 0."""
        if not heading:
            return 0
        if heading not in self._headings:
            self._headings[heading] = 0
            if found := re.search(rb"\n[ \t]*" + re.escape(heading), self._text):
                self._headings[heading] = self._text.count(LF, 0, found.end())
        return self._headings[heading]

    def _search(self, wanted: list[bytes], first_line: int = 0) -> list[int]:
        """The first two matching positions from that line on."""
        sought = LF + b"".join(wanted)
        if not sought.endswith(LF):  # only the file's last line can lack its line end
            if self._text.endswith(sought):
                return [len(self._keys) - len(wanted)]
            return []
        start = sum(map(len, self._keys[:first_line]))
        first = self._text.find(sought, start)
        if first < 0:
            return []
        found = [first, self._text.find(sought, first + 1)]
        return [self._text.count(LF, 0, at) for at in found if at >= 0]

    @cached_property
    def _text(self) -> bytes:
        return LF + b"".join(self._keys)

    def _hint(self, wanted: list[bytes]) -> str:
        if not self._lines:
            return "\nThe file is new or empty: start each line with +, empty ones too"
        if not self._text.endswith(LF) and (self._text + LF).endswith(LF + b"".join(wanted)):
            return "\nThe file has no final line end: add the line '\\ No newline at end of file'"
        return ""

    def _name(self, hunk: Hunk) -> str:
        return f"The hunk {hunk.header!r} of {self._path}"

    def _note(self, doubt: Failure) -> None:
        self.doubt = self.doubt or doubt


def _lines_before(span: Span) -> int:
    if span.count:
        return span.start - 1
    return span.start


def _keys(lines: list[bytes]) -> list[bytes]:
    """Lines are compared whatever their line ends."""
    return _with_line_end(lines, LF)


def _with_line_end(lines: list[bytes], line_end: bytes | None) -> list[bytes]:
    if line_end is None:
        return lines
    converted = []
    for line in lines:
        if line.endswith(LF):
            line = line[:-1].removesuffix(b"\r") + line_end
        converted.append(line)
    return converted


def _line_ends(lines: list[bytes]) -> set[bytes]:
    ends = set()
    for line in lines:
        if line.endswith(CRLF):
            ends.add(CRLF)
        elif line.endswith(LF):
            ends.add(LF)
    return ends
