"""Reads a part's text in windows, so that a large one is never whole in memory."""

from pathlib import Path
from typing import TextIO

CHUNK_CHARS = 1 << 20


def read_window(path: Path, chars: int) -> str:
    with _opened(path) as text:
        return text.read(chars)


def count_chars(path: Path) -> int:
    with _opened(path) as text:
        return sum(map(len, iter(lambda: text.read(CHUNK_CHARS), "")))


def _opened(path: Path) -> TextIO:
    # A kill may have left half a character at the end.
    return path.open(encoding="utf-8", errors="ignore", newline="")
