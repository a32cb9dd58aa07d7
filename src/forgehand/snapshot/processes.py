"""Runs work in a process of its own. Native code cannot be interrupted, but a process can be killed."""

import asyncio
import json
import os
import signal
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL

from forgehand.core.errors import Unavailable

# A worker parses other people's files, so it is not given the rest of the environment, which holds tokens.
_INHERITED = ("PATH", "PYTHON", "LANG", "LC_", "LD_LIBRARY_PATH", "DYLD_", "HOME", "APPDATA", "SYSTEMROOT", "TESSDATA_")
_FROM_OUTSIDE = [-number for number in signal.Signals if number.name in ("SIGKILL", "SIGTERM", "SIGINT", "SIGHUP")]

_running: set[int] = set()


def inherited(prefixes: tuple[str, ...]) -> dict[str, str]:
    return {key: value for key, value in os.environ.items() if key.startswith(prefixes)}


@asynccontextmanager
async def started(
    command: Sequence[str], environment: Mapping[str, str], streams: int, folder: Path | None = None
) -> AsyncIterator[asyncio.subprocess.Process]:
    """A process that is killed, with all that it started, if it outlasts the block."""
    process = await asyncio.create_subprocess_exec(
        *command, stdin=streams, stdout=streams, stderr=streams, env=environment, cwd=folder, start_new_session=True
    )
    _running.add(process.pid)
    try:
        yield process
    finally:
        _running.discard(process.pid)
        if process.returncode is None:
            _kill(process.pid)
            await process.communicate()


async def run_module(module: str, job: Mapping[str, object], seconds: float) -> int | None:
    """The exit status of `python -m module JOB`, or None if it was killed for taking too long."""
    command = (sys.executable, "-P", "-m", module, json.dumps(job, default=str))
    async with started(command, inherited(_INHERITED), DEVNULL) as worker:
        try:
            status = await asyncio.wait_for(worker.wait(), seconds)
        except TimeoutError:
            return None
    if status in _FROM_OUTSIDE:
        cause = f"The process that read the file was stopped from outside ({signal.Signals(-status).name})"
        raise Unavailable(cause, "Try again. If it recurs, the machine may be short of memory")
    return status


def kill_workers() -> None:
    """For a process that is about to end at once. Its signals do not reach them."""
    for pid in _running:
        _kill(pid)


def _kill(pid: int) -> None:
    with suppress(OSError):  # it has just ended
        if sys.platform == "win32":
            os.kill(pid, signal.SIGTERM)
        else:
            os.killpg(pid, signal.SIGKILL)  # with any program that it started
