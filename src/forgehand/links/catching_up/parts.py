"""What each back end provides: the parts of an instance, each of which is read, and may fail, on its own."""

from collections.abc import Awaitable, Callable, Sized
from dataclasses import dataclass
from datetime import UTC, datetime

from forgehand.core.errors import Unsupported
from forgehand.core.http.responses import Response

MOST_ISSUES = 500
TEXT_START = 80


@dataclass(frozen=True)
class Scope:
    owner: str | None
    repo: str | None
    project: str | None


@dataclass(frozen=True)
class Window:
    """From one second up to, but not including, another."""

    start: int
    end: int

    @property
    def since(self) -> datetime:
        return datetime.fromtimestamp(self.start, UTC)

    def holds(self, time: datetime) -> bool:
        return self.start <= time.timestamp() < self.end


@dataclass(frozen=True)
class Row:
    item: str | None  # in text, this and the title are only on an item's first row
    title: str | None
    time: datetime
    by: str | None
    event: str
    detail: str | None = None
    instance: str | None = None


@dataclass(frozen=True)
class Part:
    place: str  # the repository or project
    kind: str  # such as "issues"
    tools: tuple[str, ...]  # whose data it shows, for --deny
    read: Callable[[Window], Awaitable[list[Row]]]  # at least the rows in that window

    @property
    def name(self) -> str:
        return f"{self.kind} of {self.place}"


@dataclass(frozen=True)
class Site:
    parts: list[Part]
    answer: Response  # a fresh one, which tells the instance's time
    name: str | None  # if a reply must name the instance


def require_few(changed: Sized) -> None:
    if len(changed) > MOST_ISSUES:
        raise Unsupported(f"Over {MOST_ISSUES} have changed", "Pass a later since")
