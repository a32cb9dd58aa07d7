"""Ends a command, and its workers with it, on a signal."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from forgehand.core.operations.deadlines import Deadlines
from forgehand.snapshot.processes import kill_workers

REPORT_SECONDS = 5


@contextmanager
def stopping_on_signals(deadlines: Deadlines, before_exit: Callable[[], None] = lambda: None) -> Iterator[None]:
    """A write that is cut off first gets a moment to report what it had stored. A second signal does not wait."""
    received: list[int] = []

    def stop(number: int, frame: object) -> None:
        if received or not deadlines.has_admitted_write:
            _exit(number, before_exit)
        received.append(number)
        deadlines.stop()
        threading.Timer(REPORT_SECONDS, _exit, [number, before_exit]).start()

    numbers = [signal.SIGINT, signal.SIGTERM]
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        numbers.append(signal.SIGHUP)
    with ExitStack() as restoring:
        for number in numbers:
            restoring.callback(signal.signal, number, signal.signal(number, stop))
        yield
    if received:
        _exit(received[0], before_exit)


def _exit(number: int, before_exit: Callable[[], None]) -> None:
    kill_workers()
    before_exit()
    os._exit(128 + number)  # an orderly exit would wait for the thread that reads standard input
