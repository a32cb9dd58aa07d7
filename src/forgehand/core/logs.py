"""The log: a line for each call and, on the level debug, for each request. It holds neither secrets nor content."""

import json
import logging
import time
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from forgehand.core.errors import Failure

log = logging.getLogger("forgehand")

# Any other segment of a path may be a name that someone chose.
_WORDS_OF_THE_APIS = """actions api assets assignees attachments blobs branches branch_protections collaborators
comments commits contents current custom_fields dependencies download enumerations files forks git groups hooks
issue_categories issue_statuses issues jobs journals labels logs media members memberships merge milestones
notifications orgs page projects pulls queries raw refs relations releases repos reviews roles runs search settings
status statuses tags teams time_entries times trackers trees uploads user users v1 version versions watchers wiki
workflows"""


@dataclass
class Entry:
    """A log entry. It holds only the name of a known operation, since anything else that a caller sends is content."""

    operation: str | None = None
    outcome: str = "cancelled"


@contextmanager
def logged(method: str) -> Iterator[Entry]:
    entry = Entry()
    start = time.perf_counter()
    try:
        yield entry
        entry.outcome = "ok"
    except Failure as failure:
        entry.outcome = failure.kind
        raise
    finally:
        fields = {name: value for name, value in vars(entry).items() if value is not None}
        fields["ms"] = _milliseconds_since(start)
        log.info(method, extra={"fields": fields})


def log_request(method: str, path: str, query: Iterable[str], outcome: object, start: float) -> None:
    """`query` holds only the names of the request's parameters."""
    if not log.isEnabledFor(logging.DEBUG):
        return
    fields = {
        "method": method,
        "path": _masked(path),
        "query": ",".join(query),
        "status": outcome,
        "ms": _milliseconds_since(start),
    }
    log.debug("request", extra={"fields": fields})


def _masked(path: str) -> str:
    known = _WORDS_OF_THE_APIS.split()
    segments = []
    for segment in path.removesuffix(".json").split("/"):
        if segment and segment not in known:
            segment = "*"
        segments.append(segment)
    return "/".join(segments)


def _milliseconds_since(start: float) -> int:
    return round((time.perf_counter() - start) * 1000)


def log_fault(operation: str, error: BaseException) -> None:
    """Omits the exception's message, which may quote a token or people's text."""
    frames = traceback.extract_tb(error.__traceback__)
    log.error("%s failed: %s at %s:%s", operation, type(error).__name__, frames[-1].filename, frames[-1].lineno)
    for frame in frames:
        log.debug("  in %s at %s:%s", frame.name, frame.filename, frame.lineno)


def log_to_stderr(*, as_json: bool, level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine(as_json))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    log.setLevel(level.upper())


class _OneLine(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self.as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        head = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": _message_of(record),
        }
        fields = getattr(record, "fields", {})
        if self.as_json:
            return json.dumps(head | fields)
        pairs = [f"{name}={value}".replace(" ", "-") for name, value in fields.items()]
        return " ".join([*head.values(), *pairs])


def _message_of(record: logging.LogRecord) -> str:
    if record.name == log.name:
        return record.getMessage()
    # A library's own message may quote a header or a request's body.
    message = f"{record.name} reported a problem at {Path(record.pathname).name}:{record.lineno}"
    if record.exc_info and record.exc_info[0]:
        message += f" ({record.exc_info[0].__name__})"
    return message
