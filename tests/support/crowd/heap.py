"""`python heap.py REPORT serve …` is forgehand with a heap profile.

The first SIGUSR1 starts it. The second writes to REPORT which lines allocated what has stayed since.
"""

import gc
import runpy
import signal
import sys
import tracemalloc
from pathlib import Path

_LINES = 25


def profile(report):
    if not tracemalloc.is_tracing():
        tracemalloc.start()
        return
    gc.collect()
    lines = tracemalloc.take_snapshot().statistics("lineno")
    total = f"{sum(line.size for line in lines) / 1e6:.1f} MB of Python's heap have stayed, most of it from:"
    draft = report.with_suffix(".draft")
    draft.write_text("\n".join([total, *map(str, lines[:_LINES])]))
    draft.rename(report)


if __name__ == "__main__":
    target = Path(sys.argv.pop(1))
    signal.signal(signal.SIGUSR1, lambda *_: profile(target))
    runpy.run_module("forgehand", run_name="__main__")
