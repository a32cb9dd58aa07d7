"""The real servers for a benchmark, and what a process takes of memory."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from forgehand.sandbox.gitea import Sandbox, forge_binary, running_forge
from tests.support.redmine import RedmineServer, running_redmine


@contextmanager
def real_servers() -> Iterator[tuple[Sandbox, RedmineServer, Path]]:
    """A forge, a Redmine and a scratch folder."""
    with tempfile.TemporaryDirectory() as scratch:
        forge_folder, redmine_folder = Path(scratch, "forge"), Path(scratch, "redmine")
        forge_folder.mkdir()
        redmine_folder.mkdir()
        with running_forge(forge_binary(), forge_folder) as forge, running_redmine(redmine_folder) as redmine:
            yield forge, redmine, Path(scratch)


def megabytes(pid: int, *, peak: bool = False) -> float:
    """Resident memory, as Linux tells it."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(rf"{'VmHWM' if peak else 'VmRSS'}:\s+(\d+)", status)[0]) / 1024
