"""Paths on this machine, as people type them."""

import os
from pathlib import Path


def expanded(path: str) -> Path:
    # Path.expanduser raises RuntimeError for the home of an unknown user.
    return Path(os.path.expanduser(path))  # noqa: PTH111
