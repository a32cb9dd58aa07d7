"""What reading one file may cost. The operator sets each through an `--extract-…` flag."""

import errno
import math
import mmap
import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

MEGABYTE = 1_000_000

_OF_THE_MACHINE = ("ENOSPC", "EDQUOT", "EIO", "EMFILE", "ENFILE", "ENOMEM", "EAGAIN", "ENOENT", "EACCES", "ESTALE")
_UNITS = {
    "seconds": "s",
    "memory_mb": "MB of memory",
    "chars": "characters",
    "entries": "entries",
    "depth": "archives within one another",
    "unpacked_mb": "MB unpacked",
}


@dataclass(frozen=True)
class Limits:
    seconds: float
    memory_mb: int
    chars: int  # over all parts
    entries: int  # over all archives
    depth: int  # archives within archives
    unpacked_mb: int

    def reached(self, limit: str) -> str:
        """The note for a part that was stopped by the field named `limit`."""
        amount = f"{getattr(self, limit):,.10g} {_UNITS[limit]}"
        flag = f"--extract-{limit.replace('_', '-')}"
        return f"Reading stopped at the limit of {amount}. {flag} raises it."


def is_not_about_the_file(error: BaseException) -> bool:
    """Such an error ends the worker, so that it is neither taken for damage nor cached."""
    if isinstance(error, OSError):
        return errno.errorcode.get(error.errno or 0) in _OF_THE_MACHINE
    return isinstance(error, ImportError | KeyboardInterrupt)


def _held() -> int:
    """The bytes of data that this process has before it reads anything, such as its libraries'."""
    pages = 0
    if sys.platform == "linux":
        pages = int(Path("/proc/self/statm").read_text().split()[5])
    return pages * mmap.PAGESIZE


def confine(limits: Limits) -> None:
    """Holds this process, which is a worker, to the limits."""
    os.umask(0o077)
    if sys.platform != "win32":
        import resource

        # The runner keeps the time. The cap on CPU ends a worker whose server has died.
        cpu_seconds = math.ceil(limits.seconds) * (os.cpu_count() or 1) + 1
        caps = {
            resource.RLIMIT_DATA: limits.memory_mb * MEGABYTE + _held(),
            resource.RLIMIT_CPU: cpu_seconds,
            resource.RLIMIT_CORE: 0,
        }
        for kind, most in caps.items():
            with suppress(ValueError):  # the system's own cap is lower
                resource.setrlimit(kind, (most, most))
