"""Runs work in a process of its own. Native code cannot be interrupted, but a process can be killed."""

import asyncio
import json
import os
import signal
import sys
from collections.abc import Mapping
from contextlib import suppress
from subprocess import DEVNULL

# A worker parses other people's files, so it is not given the rest of the environment, which holds tokens.
_INHERITED = ("PATH", "PYTHON", "LANG", "LC_", "LD_LIBRARY_PATH", "DYLD_", "HOME", "APPDATA", "SYSTEMROOT", "TESSDATA_")


async def run_module(module: str, job: Mapping[str, object], seconds: float) -> int | None:
    """The exit status of `python -m module JOB`, or None if it was killed for taking too long."""
    environment = {key: value for key, value in os.environ.items() if key.startswith(_INHERITED)}
    command = (sys.executable, "-P", "-m", module, json.dumps(job, default=str))
    worker = await asyncio.create_subprocess_exec(
        *command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, env=environment, start_new_session=True
    )
    try:
        return await asyncio.wait_for(worker.wait(), seconds)
    except TimeoutError:
        return None
    finally:
        if worker.returncode is None:
            with suppress(ProcessLookupError):
                if sys.platform == "win32":
                    worker.kill()
                else:
                    os.killpg(worker.pid, signal.SIGKILL)  # with any program that it started
            await worker.wait()
