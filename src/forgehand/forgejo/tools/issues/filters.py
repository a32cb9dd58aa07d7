"""Filters for lists of issues. The forge drops a filter that it does not understand, and returns everything."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import Annotated, Any, Literal, TypeVar

from forgehand.core.operations import Group, Page, Paging
from forgehand.core.times import Days
from forgehand.core.untyped import Json
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.deadlines import due_day
from forgehand.forgejo.domain.issues.labels import UsableLabels
from forgehand.forgejo.domain.issues.milestones import every_milestone, resolve_milestone
from forgehand.forgejo.domain.logins import logins, resolve_person
from forgehand.forgejo.records import RawIssue, day, login
from forgehand.forgejo.tools.issues.word_search import WordSearch

Row = TypeVar("Row")
Order = Literal["oldest", "updated", "stale", "comments", "due"]


@dataclass(frozen=True)
class _Order:
    key: Callable[[RawIssue], Any]
    word: str | None  # Forgejo's


def _updated(issue: RawIssue) -> float:
    return datetime.fromisoformat(issue["updated_at"]).timestamp()


_ORDERS = {
    "oldest": _Order(lambda issue: (datetime.fromisoformat(issue["created_at"]), issue["id"]), "oldest"),
    "updated": _Order(lambda issue: -_updated(issue), "recentupdate"),
    "stale": _Order(_updated, "leastupdate"),
    "comments": _Order(lambda issue: -issue["comments"], "mostcomment"),
    "due": _Order(lambda issue: (due_day(issue.get("due_date")) or date.max).toordinal(), None),
}


@dataclass(frozen=True)
class _Condition:
    holds: Callable[[RawIssue], bool]
    query: Json = field(default_factory=dict)
    exact: bool = True  # whether every forge applies all of it through `query`


@dataclass(frozen=True)
class IssueFilter(Group):
    labels: Annotated[list[str] | None, "All must match"] = None
    milestone: str | None = None
    assignee: Annotated[str | None, "A login, me or none"] = None
    author: str | None = None
    created: Annotated[Days | None, "Days, as are the next: 2026-01-05..2026-01-09, >2026-01-05, none"] = None
    updated: Days | None = None
    closed: Days | None = None
    due: Days | None = None
    sort: Order | None = None

    async def page(
        self, repo: Repo, paging: Paging, view: Callable[[RawIssue], Row], words: str | None, **query: str | None
    ) -> Page[Row]:
        """The issues that hold those words, and pass this filter and the forge's own. An unknown name is refused."""
        search = WordSearch.of(repo, ("issues",), words)
        conditions = [*await self._conditions(repo), *self._by_days()]
        for condition in conditions:
            query |= condition.query
        order = _ORDERS.get(self.sort or "")
        is_sorted = not order or (order.word and not search.terms and (await repo.product()).sorts_issues)

        def passes(issue: RawIssue) -> bool:
            return all(condition.holds(issue) for condition in conditions)

        if is_sorted and all(condition.exact for condition in conditions):
            page = await search.page(paging, query | {"sort": order and order.word})
            if all(map(passes, page.items)):
                rows = paging.wrap([view(issue) for issue in page.items], page.total, more=page.more)
                return replace(rows, note=page.note)
        found = await search.get_all(query)
        issues = list(filter(passes, found.issues))
        page = paging.slice(sorted(issues, key=order.key) if order else issues)
        return replace(paging.wrap([view(issue) for issue in page.items], page.total), note=found.note)

    def _by_days(self) -> list[_Condition]:
        """The forge filters only by the last update, which is never before the other two."""
        ranges = [days for days in (self.created, self.updated, self.closed) if days]
        since = max((days.first for days in ranges if days.first and days.first.year > 1970), default=None)

        def holds(issue: RawIssue) -> bool:
            closed_at = issue.get("closed_at") if issue["state"] == "closed" else None
            held = *map(day, (issue["created_at"], issue["updated_at"], closed_at)), due_day(issue.get("due_date"))
            wanted = (self.created, self.updated, self.closed, self.due)
            return all(days.holds(its) for days, its in zip(wanted, held, strict=True) if days)

        query = {"since": f"{since}T00:00:00Z"} if since else {}
        return [_Condition(holds, query, exact=False)] if ranges or self.due else []

    async def _conditions(self, repo: Repo) -> list[_Condition]:
        return await asyncio.gather(
            *([_labelled(repo, self.labels)] if self.labels else []),
            *([_in_milestone(repo, self.milestone)] if self.milestone else []),
            *([_assigned_to(repo, self.assignee)] if self.assignee else []),
            *([_written_by(repo, self.author)] if self.author else []),
        )


async def _labelled(repo: Repo, names: Sequence[str]) -> _Condition:
    usable = await UsableLabels.load(repo, names)
    wanted = usable.resolve(names)
    ids = {label["id"] for label in wanted}
    # The forge takes names, split at commas, and demands every label that bears one of them.
    known = [label["name"].casefold() for label in usable.all]
    sent = [label for label in wanted if "," not in label["name"] and known.count(label["name"].casefold()) == 1]
    return _Condition(
        lambda issue: ids <= {label["id"] for label in issue.get("labels") or []},
        {"labels": ",".join(label["name"] for label in sent) or None},
        exact=sent == wanted and all(label in usable.own for label in wanted),  # Gitea drops an organisation's
    )


async def _in_milestone(repo: Repo, title: str) -> _Condition:
    milestones = await every_milestone(repo)
    wanted = resolve_milestone(title, milestones)["id"]
    condition = _Condition(lambda issue: (issue.get("milestone") or {}).get("id") == wanted, exact=False)
    if any(milestone["title"] == str(wanted) for milestone in milestones):
        return condition  # the forge would take the id for that title
    return replace(condition, query={"milestones": wanted}, exact=True)


async def _assigned_to(repo: Repo, person: str) -> _Condition:
    if person.strip().casefold() in ("none", "nobody", "unassigned"):  # a user of such a name is written with @
        return _Condition(lambda issue: not issue.get("assignees"), exact=False)
    name = await resolve_person(repo, person)
    who = name.casefold()
    return _Condition(lambda issue: who in map(str.casefold, logins(issue.get("assignees"))), {"assigned_by": name})


async def _written_by(repo: Repo, person: str) -> _Condition:
    name = await resolve_person(repo, person)
    return _Condition(lambda issue: str(login(issue.get("user"))).casefold() == name.casefold(), {"created_by": name})
