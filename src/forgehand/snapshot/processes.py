"""Runs work in a process of its own. Native code cannot be interrupted, but a process can be killed."""

import asyncio
import json
import os
import signal
import socket
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

from forgehand.core.errors import Unavailable

# A worker parses other people's files, so it is not given the rest of the environment, which holds tokens.
_INHERITED = ("PATH", "PYTHON", "LANG", "LC_", "LD_LIBRARY_PATH", "DYLD_", "HOME", "APPDATA", "SYSTEMROOT", "TESSDATA_")
_FROM_OUTSIDE = [-number for number in signal.Signals if number.name in ("SIGKILL", "SIGTERM", "SIGINT", "SIGHUP")]

_running: set[int] = set()
_parents: dict[str, tuple[Popen[bytes], socket.socket]] = {}


def inherited(prefixes: tuple[str, ...]) -> dict[str, str]:
    return {key: value for key, value in os.environ.items() if key.startswith(prefixes)}


@asynccontextmanager
async def started(
    command: Sequence[str],
    environment: Mapping[str, str],
    streams: int,
    folder: Path | None = None,
    *,
    stdin: int | None = None,
) -> AsyncIterator[asyncio.subprocess.Process]:
    """A process that is killed, with all that it started, if it outlasts the block."""
    process = await asyncio.create_subprocess_exec(
        *command,
        stdin=stdin or streams,
        stdout=streams,
        stderr=streams,
        env=environment,
        cwd=folder,
        start_new_session=True,
    )
    _running.add(process.pid)
    try:
        yield process
    finally:
        _running.discard(process.pid)
        if process.returncode is None:
            _kill(process.pid)
            await process.communicate()


async def run_module(
    module: str, job: Mapping[str, object], seconds: float, *, fork_server: str | None = None
) -> int | None:
    """The exit status of `python -m module`, or None if it was killed for taking too long.

    The job goes to its standard input, since it may hold a password and anyone can see a command line.
    `fork_server` is a module that runs `forking.serve` for the same work, which starts it faster. Only Linux can
    fork safely.
    """
    arguments = json.dumps(job, default=str)
    try:
        async with asyncio.timeout(seconds):
            if fork_server and sys.platform == "linux":
                status = await _forked(fork_server, arguments)
            else:
                status = await _spawned(module, arguments)
    except TimeoutError:
        return None
    if status in _FROM_OUTSIDE:
        cause = f"The process that read the file was stopped from outside ({signal.Signals(-status).name})"
        raise Unavailable(cause, "Try again. If it recurs, the machine may be short of memory")
    return status


async def _spawned(module: str, arguments: str) -> int:
    async with started((sys.executable, "-P", "-m", module), inherited(_INHERITED), DEVNULL, stdin=PIPE) as worker:
        await worker.communicate(arguments.encode())
        return await worker.wait()


async def _forked(module: str, arguments: str) -> int:
    if sys.platform != "linux":  # for the type checks of other platforms
        raise AssertionError("run_module forks only on Linux")
    loop = asyncio.get_running_loop()
    own, other = socket.socketpair()
    with own:
        with other:
            socket.send_fds(_parent_of(module), [b"."], [other.fileno()])
        own.setblocking(False)
        try:
            job = json.dumps([arguments, inherited(_INHERITED), str(Path.cwd())])
            await loop.sock_sendall(own, f"{job}\n".encode())
            return int(await loop.sock_recv(own, 16) or -signal.SIGTERM)  # nothing comes if the parent was stopped
        except ConnectionError:
            return -signal.SIGTERM
        except asyncio.CancelledError:
            with suppress(OSError, TimeoutError):  # its folder is read or removed next, so it must have ended
                own.shutdown(socket.SHUT_WR)
                await asyncio.wait_for(loop.sock_recv(own, 16), 5)
            raise


def _parent_of(module: str) -> socket.socket:
    """It ends by itself when this process does."""
    if module not in _parents or _parents[module][0].poll() is not None:
        stop_parent(module)
        own, other = socket.socketpair()
        with other:
            command = (sys.executable, "-P", "-m", module)
            quiet: dict[str, Any] = {"stdout": DEVNULL, "stderr": DEVNULL, "start_new_session": True}
            process = Popen(command, stdin=other.fileno(), env=inherited(_INHERITED), **quiet)
        _parents[module] = (process, own)
    return _parents[module][1]


def stop_parent(module: str) -> None:
    if module in _parents:
        process, control = _parents.pop(module)
        control.close()
        process.wait()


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
