"""What reading one file may cost."""

from dataclasses import dataclass

MEGABYTE = 1_000_000


@dataclass(frozen=True)
class Limits:
    download_mb: int = 500
    seconds: float = 120
    memory_mb: int = 2_000
    text_chars: int = 200_000_000  # over all parts
    entries: int = 10_000  # over all archives
    depth: int = 5  # archives within archives
    unpacked_mb: int = 1_000
    workers: int = 4  # at one time, in one server
