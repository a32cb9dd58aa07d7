"""Reads a part's text in windows, so that a large one is never whole in memory."""

from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

CHUNK_CHARS = 1 << 20


def read_window(path: Path, offset: int, chars: int) -> str:
    with _opened(path) as text:
        for skipped in range(0, offset, CHUNK_CHARS):
            text.read(min(CHUNK_CHARS, offset - skipped))
        return text.read(chars)


def chunks(path: Path) -> Iterator[str]:
    with _opened(path) as text:
        yield from iter(lambda: text.read(CHUNK_CHARS), "")


def count_chars(path: Path) -> int:
    return sum(map(len, chunks(path)))


def _opened(path: Path) -> TextIO:
    # A killed worker may have left half a character at the end.
    return path.open(encoding="utf-8", errors="ignore", newline="")
