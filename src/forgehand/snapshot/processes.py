"""Runs work in a process of its own. Native code cannot be interrupted, but a process can be killed."""

import asyncio
import json
import os
import signal
import sys
from collections.abc import Mapping
from contextlib import suppress
from subprocess import DEVNULL

from forgehand.core.errors import Unavailable

# A worker parses other people's files, so it is not given the rest of the environment, which holds tokens.
_INHERITED = ("PATH", "PYTHON", "LANG", "LC_", "LD_LIBRARY_PATH", "DYLD_", "HOME", "APPDATA", "SYSTEMROOT", "TESSDATA_")
_FROM_OUTSIDE = [-number for number in signal.Signals if number.name in ("SIGKILL", "SIGTERM", "SIGINT", "SIGHUP")]

_running: set[int] = set()


async def run_module(module: str, job: Mapping[str, object], seconds: float) -> int | None:
    """The exit status of `python -m module JOB`, or None if it was killed for taking too long."""
    environment = {key: value for key, value in os.environ.items() if key.startswith(_INHERITED)}
    command = (sys.executable, "-P", "-m", module, json.dumps(job, default=str))
    worker = await asyncio.create_subprocess_exec(
        *command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, env=environment, start_new_session=True
    )
    _running.add(worker.pid)
    try:
        status = await asyncio.wait_for(worker.wait(), seconds)
    except TimeoutError:
        return None
    finally:
        _running.discard(worker.pid)
        if worker.returncode is None:
            _kill(worker.pid)
            await worker.wait()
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
