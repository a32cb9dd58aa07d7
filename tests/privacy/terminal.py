"""A program at a real terminal, and a person who types there."""

import os
import pty
import re
import select
import signal
import subprocess
import sys
import termios
from contextlib import contextmanager, suppress
from dataclasses import dataclass

APPROVE = [sys.executable, "-m", "forgehand", "approve"]
QUESTION = "to leave it: "
COLUMNS = 80
_SILENT_SECONDS = 120


@dataclass
class Terminal:
    process: subprocess.Popen
    descriptor: int
    output: bytes = b""
    seen: int = 0

    @property
    def screen(self):
        return self.output.decode(errors="replace").replace("\r\n", "\n")

    def type(self, keys):
        os.write(self.descriptor, keys.encode())

    def until(self, pattern):
        """What was printed since the last time, up to the pattern."""
        while not (found := re.search(pattern, self.screen[self.seen :])):
            assert self._read(), self.screen
        self.seen += found.end()
        return found.string[: found.end()]

    def answer(self, word):
        shown = self.until(QUESTION)
        self.type(f"{word}\n")
        return shown

    def end(self):
        """The exit status."""
        while self._read():
            pass
        return self.process.wait()

    def _read(self):
        assert select.select([self.descriptor], [], [], _SILENT_SECONDS)[0], self.screen
        try:
            part = os.read(self.descriptor, 65_536)
        except OSError:  # the program has ended
            return False
        self.output += part
        return bool(part)


@contextmanager
def at_terminal(command, **options):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, COLUMNS))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(command, start_new_session=True, **streams | options) as process:
        os.close(theirs)
        try:
            yield Terminal(process, ours)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            os.close(ours)
