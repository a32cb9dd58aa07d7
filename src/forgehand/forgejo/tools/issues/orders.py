"""The orders in which issues can be listed."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from forgehand.forgejo.domain.deadlines import due_day
from forgehand.forgejo.records import RawIssue

Order = Literal["oldest", "updated", "stale", "comments", "due"]


@dataclass(frozen=True)
class Sorting:
    key: Callable[[RawIssue], float] | Callable[[RawIssue], tuple[float, int]]
    parameter: str | None  # Forgejo's value for `sort`, if it has one


def by_creation(issue: RawIssue) -> tuple[float, int]:
    return _seconds(issue.created_at), issue.id


def by_update(issue: RawIssue) -> float:
    return _seconds(issue.updated_at)


def _by_due_date(issue: RawIssue) -> float:
    return (due_day(issue.due_date) or date.max).toordinal()


def _seconds(time: datetime | None) -> float:
    return time.timestamp() if time else 0


SORTINGS: dict[Order, Sorting] = {
    "oldest": Sorting(by_creation, "oldest"),
    "updated": Sorting(lambda issue: -by_update(issue), "recentupdate"),
    "stale": Sorting(by_update, "leastupdate"),
    "comments": Sorting(lambda issue: -issue.comments, "mostcomment"),
    "due": Sorting(_by_due_date, None),
}
