"""Names in the snapshot that a worker and the server must agree on."""

import re
from pathlib import PurePosixPath

PASSING = "passing"  # an empty file, left where reading failed in a way that may not recur


def safe_suffix(name: str) -> str:
    """All that a file on disk takes from a name that someone else chose, so that other programs can open it."""
    suffix = PurePosixPath(name).suffix.lower()
    return suffix if re.fullmatch(r"\.[a-z0-9]{1,10}", suffix) else ""
