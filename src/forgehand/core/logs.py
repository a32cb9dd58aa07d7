"""The log: a line for each call and, on the level debug, for each request. It holds neither secrets nor content."""

import json
import logging
import re
import time
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol

from forgehand.core.errors import Failure

log = logging.getLogger("forgehand")

# Any other segment of a path may be a name that someone chose.
_WORDS_OF_THE_APIS = """actions api assets assignees attachments blobs branches branch_protections collaborators
comments commits contents current custom_fields dependencies download enumerations files forks git groups hooks
issue_categories issue_statuses issues jobs journals labels logs media members memberships merge milestones
notifications orgs page projects pulls queries raw refs relations releases repos reviews roles runs search settings
status statuses tags teams time_entries times trackers trees uploads user users v1 version versions watchers wiki
workflows"""
MOST_CHARACTERS = 120  # of one name
MOST_NAMES = 3  # in one field


@dataclass
class Entry:
    """What is told of one call. Of what a caller sends it holds only names, since anything else is content."""

    operation: str | None = None  # only ever a known one
    outcome: str = "cancelled"
    user: str | None = None
    client: str | None = None
    instances: list[str] = field(default_factory=list)
    repositories: list[str] = field(default_factory=list)
    projects: dict[int, str] = field(default_factory=dict)  # by id, as Redmine has named them
    asked_project: str | None = None  # as a request named it, in case no answer does
    secrets: set[str | None] = field(default_factory=set, repr=False)  # which someone may give as a name

    def fields(self) -> dict[str, str]:
        names: dict[str, Iterable[str | None]] = {
            "operation": [self.operation],
            "outcome": [self.outcome],
            "user": [self.user],
            "client": [self.client],
            "instance": self.instances,
            "repository": self.repositories,
            "project": self.projects.values() or [self.asked_project],
        }
        listed = {key: self._listed(values) for key, values in names.items()}
        return {key: text for key, text in listed.items() if text}

    def _listed(self, names: Iterable[str | None]) -> str:
        distinct = [name for name in dict.fromkeys(names) if name]
        shown = [self._harmless(name) for name in distinct[:MOST_NAMES]]
        if len(distinct) > MOST_NAMES:
            shown.append(f"+{len(distinct) - MOST_NAMES}")
        return ",".join(shown)

    def _harmless(self, name: str) -> str:
        """Short, and with no character that could start a line, a field or another name."""
        for secret in self.secrets:
            if secret:
                name = name.replace(secret, "[secret]")
        if len(name) > MOST_CHARACTERS:
            name = name[:MOST_CHARACTERS] + "..."
        return re.sub(r"[^\w ./@()\[\]-]", "_", name)


class Observer(Protocol):
    """Is told what the log is told, whatever the log's level."""

    def call_ended(self, fields: Mapping[str, str]) -> None: ...

    def request_ended(self, method: str, masked_path: str, outcome: object, seconds: float) -> None: ...


observer: ContextVar[Observer | None] = ContextVar("observer", default=None)
_entry: ContextVar[Entry | None] = ContextVar("entry", default=None)


def current_entry() -> Entry:
    """The entry of the call that is running. Outside a call, one that is never logged."""
    return _entry.get() or Entry()


@contextmanager
def logged(method: str) -> Iterator[Entry]:
    entry = Entry()
    start = time.perf_counter()
    outer = _entry.set(entry)
    try:
        yield entry
        entry.outcome = "ok"
    except Failure as failure:
        entry.outcome = failure.kind
        raise
    finally:
        _entry.reset(outer)
        fields = entry.fields()
        log.info(method, extra={"fields": {**fields, "ms": _milliseconds_since(start)}})
        if watching := observer.get():
            watching.call_ended(fields)


def log_login(login: str, identity: str) -> None:
    """Ties the lines that could only give a caller's digest to their login."""
    log.info("identified", extra={"fields": {"user": Entry(user=login).fields()["user"], "digest": identity}})


def log_request(method: str, path: str, query: Iterable[str], outcome: object, start: float) -> None:
    """`query` holds only the names of the request's parameters."""
    if watching := observer.get():
        watching.request_ended(method, _masked(path), outcome, time.perf_counter() - start)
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
