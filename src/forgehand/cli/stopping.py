"""Ends a command, and its workers with it, on a signal."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from forgehand.snapshot.processes import kill_workers


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    numbers = [signal.SIGINT, signal.SIGTERM]
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        numbers.append(signal.SIGHUP)
    with ExitStack() as restoring:
        for number in numbers:
            restoring.callback(signal.signal, number, signal.signal(number, _stop))
        yield


def _stop(number: int, frame: object) -> None:
    kill_workers()
    os._exit(128 + number)  # an orderly exit would wait for the thread that reads standard input
