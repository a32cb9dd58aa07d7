"""Importing is most of a start."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing() -> Iterator[None]:
    """Imports make next to no garbage, so the collector neither runs meanwhile nor looks at their objects later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
