"""The process that forks a document worker for each file, on Linux."""

import sys

from forgehand.core.encoding import decode
from forgehand.documents import worker
from forgehand.snapshot import forking

assert sys.platform == "linux"


def preload() -> None:
    from forgehand.documents import preloaded  # noqa: F401

    decode("Größe der Äpfel".encode("cp1252"))  # loads every codec and the detector's models


if __name__ == "__main__":
    forking.serve(worker.main, preload)
