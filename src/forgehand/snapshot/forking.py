"""A process that has a worker's libraries loaded, and forks a worker for each job. It never opens a job's file.

Its standard input is a socket, over which it is sent one further socket for each job. There it reads a line with the
job, and writes the worker's exit status. If either socket is closed from the other end, it kills that socket's workers.
"""

import gc
import json
import os
import selectors
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

assert sys.platform == "linux"


def serve(work: Callable[[str], None], preload: Callable[[], None]) -> None:
    control = socket.socket(fileno=os.dup(0))
    wakeup, alarm = socket.socketpair()
    alarm.setblocking(False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(alarm.fileno())
    jobs: dict[int, socket.socket] = {}
    is_loaded = False
    selector = selectors.PollSelector()
    for each in (control, wakeup):
        selector.register(each, selectors.EVENT_READ)
    while True:
        key, _ = selector.select()[0]
        if key.fileobj is wakeup:
            wakeup.recv(4096)
            _report_ended(jobs, selector)
        elif key.fileobj is not control:
            _kill(key.data)
            selector.unregister(key.fileobj)
        elif descriptors := socket.recv_fds(control, 1, 1)[1]:
            line = socket.socket(fileno=descriptors[0])
            with line.makefile("rb") as asked:
                job = asked.readline()
            pid = os.fork()
            if pid == 0:
                _work(work, job, [control, wakeup, alarm, line, *jobs.values()])
            jobs[pid] = line
            selector.register(line, selectors.EVENT_READ, pid)
            if not is_loaded:  # after the first fork, so that the first file waits only for what it needs
                with suppress(ImportError):  # the worker that needs it will say so
                    preload()
                gc.freeze()
                is_loaded = True
        else:
            for pid in jobs:
                _kill(pid)
            return


def _work(work: Callable[[str], None], job: bytes, inherited: list[socket.socket]) -> NoReturn:
    status = 1
    try:
        os.setsid()
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        for each in inherited:
            each.close()
        arguments, environment, folder = json.loads(job)
        os.chdir(folder)
        if environment != os.environ:
            os.environ.clear()
            os.environ.update(environment)
        work(arguments)
        status = 0
    finally:
        os._exit(status)


def _report_ended(jobs: dict[int, socket.socket], selector: selectors.BaseSelector) -> None:
    while jobs:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid == 0:
            return
        with jobs.pop(pid) as line, suppress(OSError):
            with suppress(KeyError):
                selector.unregister(line)
            line.sendall(b"%d" % os.waitstatus_to_exitcode(status))


def _kill(pid: int) -> None:
    for kill in (os.kill, os.killpg):  # the second reaches any program that it started
        with suppress(OSError):
            kill(pid, signal.SIGKILL)
