"""What is shown of one part: a window of its text, or the matches in it."""

from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path

from forgehand.core.invisible import clean_cut
from forgehand.core.replies import Continuation, marker
from forgehand.documents.extraction import Extraction
from forgehand.documents.manifest import Record
from forgehand.documents.search import MOST_MATCHES, Found, Match, Phrase, search
from forgehand.documents.windows import read_window


@dataclass(frozen=True)
class Shown:
    content: str = ""
    matches: list[Match] = field(default_factory=list)
    marker: str | None = None


@dataclass
class Window:
    record: Record
    path: Path
    offset: int
    _read: str = ""  # kept, since fitting a reply tries many lengths

    @property
    def wants(self) -> int:
        return self.record.chars - self.offset

    def show(self, share: int, again: Continuation) -> Shown:
        if min(share + 1, self.wants) > len(self._read):
            self._read = read_window(self.path, self.offset, share + 1)
        if share >= self.wants:
            return Shown(content=self._read[:share])
        content = self._read[: clean_cut(self._read, share)]
        end = self.offset + len(content)
        rest = marker(f"characters {self.offset}-{end} of {self.record.chars}", again.with_arguments(offset=end))
        return Shown(content=content, marker=rest)


@dataclass(frozen=True)
class Matches:
    record: Record
    found: Found

    @classmethod
    def of(cls, extraction: Extraction, record: Record, phrase: Phrase, offset: int) -> "Matches":
        return cls(record, search(extraction.text_of(record), extraction.folder / record.marks_file, phrase, offset))

    @property
    def wants(self) -> int:
        return sum(len(match.text) for match in self.found.matches[:MOST_MATCHES])

    def show(self, share: int, again: Continuation) -> Shown:
        matches = self.found.matches
        lengths = accumulate(len(match.text) for match in matches[:MOST_MATCHES])
        count = max(sum(length <= share for length in lengths), 1)
        if count >= len(matches):
            return Shown(matches=matches)
        shown = f"{count} places for {self.found.occurrences} occurrences"
        return Shown(matches=matches[:count], marker=marker(shown, again.with_arguments(offset=matches[count].offset)))


Excerpt = Window | Matches
