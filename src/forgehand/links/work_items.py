"""One item that needs the caller's attention, on either back end."""

import re
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple, Self
from urllib.parse import quote, unquote

from forgehand.core.operations import json_only

# Most urgent first. What blocks a finished change, or another person, comes before the caller's own plans.
TROUBLES = ("checks failed", "conflict", "possible conflict", "changes requested")
REASONS = (*TROUBLES, "review requested", "overdue", "mentioned", "assigned")
UNCHECKED = "could not be checked"


class Position(NamedTuple):
    """Where an item stands in the list. It depends on no other item, so a later page can start behind it."""

    rank: int
    calmness: int  # steps below the default priority
    due: date
    place: str
    number: int
    source: str  # the back end and the instance

    def __str__(self) -> str:
        return ",".join(quote(str(part)) for part in self)

    @classmethod
    def parse(cls, typed: str) -> Self:
        try:
            rank, calmness, due, place, number, source = map(unquote, typed.split(","))
            return cls(int(rank), int(calmness), date.fromisoformat(due), place, int(number), source)
        except ValueError:
            raise ValueError("must be copied from the end of the page before") from None


@dataclass(frozen=True)
class WorkItem:
    item: str  # acme/web#7, or Redmine #7
    why: list[str]
    title: str
    due: date | None
    instance: str | None
    backend: str = json_only()
    place: str = json_only()  # the repository or project
    number: int = json_only()
    kind: str = json_only()
    url: str | None = json_only()
    priority: int = json_only(0)  # steps above the default

    def position_for(self, reasons: Iterable[str]) -> Position | None:
        """None if there is no reason to list it."""
        ranks = [REASONS.index(reason) for reason in reasons if reason in REASONS]
        if not ranks:
            return None
        source = f"{self.backend}.{self.instance or ''}".rstrip(".")
        return Position(min(ranks), -self.priority, self.due or date.max, self.place, self.number, source)


@dataclass(frozen=True)
class Candidate:
    """What a search has found. More requests may be needed to tell where it belongs in the list, if anywhere."""

    item: WorkItem  # with the reasons that the search proves
    doubts: tuple[str, ...] = ()  # the reasons that it may have too
    check: Callable[[], Awaitable[list[str]]] | None = None  # gives all its reasons
    title: Callable[[], Awaitable[str]] | None = None  # gives the title, if that is still to be screened

    @property
    def positions(self) -> list[Position]:
        """Those that it may turn out to have, in order."""
        possible = [self.item.why, *([*self.item.why, doubt] for doubt in self.doubts)]
        return sorted(filter(None, map(self.item.position_for, possible)))


def assignment(due: date | None, today: date) -> str:
    return "overdue" if due and due < today else "assigned"


def is_unanswered(login: str, posts: Iterable[tuple[bool, str | None]]) -> bool | None:
    """Whether the caller has written nothing since the last post that mentions them. None if no post does.

    Each post is given as whether it is the caller's, and its text.
    """
    mention = re.compile(rf"(?<![\w/])@{re.escape(login)}(?![\w@-]|\.\w)", re.IGNORECASE)
    waits = None
    for is_mine, text in posts:
        if mention.search(text or "") or (is_mine and waits):
            waits = not is_mine
    return waits
