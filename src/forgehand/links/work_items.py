"""One item that needs the caller's attention, on either back end."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from forgehand.core.operations import json_only

# Most urgent first. What blocks a finished change, or another person, comes before the caller's own plans.
REASONS = (
    "checks failed",
    "conflict",
    "possible conflict",
    "changes requested",
    "review requested",
    "overdue",
    "mentioned",
    "assigned",
)
UNCHECKED = "could not be checked"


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

    @property
    def urgency(self) -> tuple[int, int, date, str, int]:
        first = min((REASONS.index(reason) for reason in self.why if reason in REASONS), default=0)
        return first, -self.priority, self.due or date.max, self.place, self.number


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
