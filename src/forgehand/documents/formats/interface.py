"""What a format module is given, and what it must offer."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, Protocol

from forgehand.snapshot.limits import Limits

HEAD_BYTES = 8192
BLOCK_BYTES = 1 << 18
DELETIONS = "Tracked changes are given as if accepted: deleted text is left out."
CONTROLS = "The state of form controls, such as check boxes, is left out. Ask for a copy as PDF."
NO_RESULT = "Cells that begin with = hold a formula whose result was never stored."


class Incomplete(Exception):
    """The rest of this part cannot be read. The message becomes its note; what was written is kept."""


class Passing(Incomplete):
    """A temporary failure, so the result is not cached."""


def damaged(detail: str) -> str:
    return f"The file is damaged or cut short ({detail}). Ask for a new copy."


@dataclass(frozen=True)
class Source:
    path: Path
    name: str  # chosen by a user, so it is used only to break a tie between formats
    limits: Limits
    ocr: bool = False  # whether the caller asked for the text in pictures, and in scans however long they take
    ocr_languages: str = "eng"
    cut: bool = False  # whether these are only the first bytes of the file
    password: str | None = field(default=None, repr=False)

    def locked(self, what: str) -> Incomplete:
        """The error for a file that the password, if there is one, does not open."""
        if self.password:
            return Incomplete(f"The password does not open {what}. Check it, or ask for a copy without one.")
        return Incomplete(f"A password protects {what}. Pass it as `password`, or ask for a copy without one.")

    @cached_property
    def head(self) -> bytes:
        with self.path.open("rb") as file:
            return file.read(HEAD_BYTES)


class Sink(Protocol):
    def write(self, text: str) -> None:
        """Adds to the part's text."""

    def mark(self, location: str) -> None:
        """Says that what is written next is at this location, such as `page 3`. Adds no text."""

    def note(self, text: str, *, passing: bool = False, gap: bool = False) -> None:
        """Tells the caller, in whole sentences, what the text lacks and what to do. See `Passing`.

        With `gap`, words that a person would see may be missing, so a search of many files names this one.
        """

    def child(self, name: str, size: int, opener: Callable[[], IO[bytes]]) -> None:
        """Hands back a file inside this one, to become a part. `size` is what it declares, or 0."""

    def aside(self, name: str, write: Callable[["Sink"], None], *, searched: bool) -> str:
        """Adds a part of text that a reply shows only on request, or where a query finds it. Returns its name."""

    def skip(self, name: str, why: str) -> None:
        """Lists an entry that has no bytes to read, such as a link."""

    def has_room_for(self, size: int) -> bool:
        """Whether the limit allows this many more bytes to be unpacked."""


class Format(Protocol):
    """A module that reads one family of files. It imports its libraries on use."""

    def kind_of(self, source: Source) -> str | None:
        """The `extractionType`, if the bytes are of this family."""

    def read(self, source: Source, kind: str, sink: Sink) -> None:
        """Any exception but `Incomplete` is reported as damage to the file."""
