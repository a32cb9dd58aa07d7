"""The log: one line for each call, which holds neither secrets nor content."""

import json
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from forgehand.core.errors import Failure

log = logging.getLogger("forgehand")


@dataclass
class Entry:
    """Only the name of a known operation goes in: anything else that a caller sends is content."""

    operation: str | None = None
    outcome: str = "cancelled"


@contextmanager
def logged(method: str) -> Iterator[Entry]:
    entry, start = Entry(), time.perf_counter()
    try:
        yield entry
        entry.outcome = "ok"
    except Failure as failure:
        entry.outcome = failure.kind
        raise
    finally:
        fields = {**vars(entry), "ms": round((time.perf_counter() - start) * 1000)}
        log.info(method, extra={"fields": {name: value for name, value in fields.items() if value is not None}})


def log_to_stderr(*, as_json: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine(as_json))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    log.setLevel(logging.INFO)


class _OneLine(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self.as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        head = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage() if record.name == log.name else _place_of(record),
        }
        fields = getattr(record, "fields", {})
        if self.as_json:
            return json.dumps(head | fields)
        return " ".join([*head.values(), *(f"{name}={value}".replace(" ", "-") for name, value in fields.items())])


def _place_of(record: logging.LogRecord) -> str:
    """A library's own words may quote a header or a request's body."""
    error = f" ({record.exc_info[0].__name__})" if record.exc_info and record.exc_info[0] else ""
    return f"{record.name} reported a problem at {Path(record.pathname).name}:{record.lineno}{error}"
