"""Filters for lists of issues. The forge drops a filter that it does not understand, and returns everything."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, TypeVar

from forgehand.core.operations import Group, Page, Paging
from forgehand.core.times import Days
from forgehand.core.writes import Fields
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.deadlines import due_day
from forgehand.forgejo.domain.issues.labels import UsableLabels
from forgehand.forgejo.domain.issues.milestones import every_milestone, resolve_milestone
from forgehand.forgejo.domain.logins import resolve_person
from forgehand.forgejo.records import RawIssue, day
from forgehand.forgejo.tools.issues.orders import SORTINGS, Order, Sorting
from forgehand.forgejo.tools.issues.word_search import WordSearch

Row = TypeVar("Row")


@dataclass(frozen=True)
class _Condition:
    holds: Callable[[RawIssue], bool]
    query: Fields = field(default_factory=dict)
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
        filters: dict[str, Any] = dict(query)
        for condition in conditions:
            filters.update(condition.query)
        sorting = SORTINGS[self.sort] if self.sort else None
        forge_sorts = await _forge_can_sort(repo, sorting, search)

        def passes(issue: RawIssue) -> bool:
            return all(condition.holds(issue) for condition in conditions)

        if forge_sorts and all(condition.exact for condition in conditions):
            sort = sorting.parameter if sorting else None
            page = await search.page(paging, filters | {"sort": sort})
            if all(map(passes, page.items)):
                rows = paging.wrap([view(issue) for issue in page.items], page.total, more=page.more)
                return replace(rows, note=page.note)
        found = await search.get_all(filters)
        issues = [issue for issue in found.issues if passes(issue)]
        if sorting:
            issues.sort(key=sorting.key)
        page = paging.slice(issues)
        return replace(paging.wrap([view(issue) for issue in page.items], page.total), note=found.note)

    def _by_days(self) -> list[_Condition]:
        """The forge filters only by the last update, which is never before the creation or the closing."""
        ranges = [days for days in (self.created, self.updated, self.closed) if days]
        if not ranges and not self.due:
            return []
        first_days = [days.first for days in ranges if days.first and days.first.year > 1970]
        query = {"since": f"{max(first_days)}T00:00:00Z"} if first_days else {}
        return [_Condition(self._is_within_days, query, exact=False)]

    def _is_within_days(self, issue: RawIssue) -> bool:
        closed_at = issue.closed_at if issue.state == "closed" else None
        pairs = [
            (self.created, day(issue.created_at)),
            (self.updated, day(issue.updated_at)),
            (self.closed, day(closed_at)),
            (self.due, due_day(issue.due_date)),
        ]
        return all(wanted.holds(actual) for wanted, actual in pairs if wanted)

    async def _conditions(self, repo: Repo) -> list[_Condition]:
        lookups = []
        if self.labels:
            lookups.append(_labelled(repo, self.labels))
        if self.milestone:
            lookups.append(_in_milestone(repo, self.milestone))
        if self.assignee:
            lookups.append(_assigned_to(repo, self.assignee))
        if self.author:
            lookups.append(_written_by(repo, self.author))
        return await asyncio.gather(*lookups)


async def _forge_can_sort(repo: Repo, sorting: Sorting | None, search: WordSearch) -> bool:
    if sorting is None:
        return True
    if sorting.parameter is None or search.terms:
        return False
    return (await repo.product()).sorts_issues


async def _labelled(repo: Repo, names: Sequence[str]) -> _Condition:
    usable = await UsableLabels.load(repo, names)
    wanted = usable.resolve(names)
    ids = {label.id for label in wanted}
    # The forge takes comma-separated names, and requires every label that has one of them.
    known = [label.name.casefold() for label in usable.all]
    sent = [label for label in wanted if "," not in label.name and known.count(label.name.casefold()) == 1]
    return _Condition(
        lambda issue: ids <= {label.id for label in issue.labels},
        {"labels": ",".join(label.name for label in sent) or None},
        exact=sent == wanted and all(label in usable.own for label in wanted),  # Gitea ignores an organisation's label
    )


async def _in_milestone(repo: Repo, title: str) -> _Condition:
    milestones = await every_milestone(repo)
    wanted = resolve_milestone(title, milestones).id

    def holds(issue: RawIssue) -> bool:
        return issue.milestone is not None and issue.milestone.id == wanted

    if any(milestone.title == str(wanted) for milestone in milestones):
        return _Condition(holds, exact=False)  # the forge would treat the id as that title
    return _Condition(holds, {"milestones": wanted})


async def _assigned_to(repo: Repo, person: str) -> _Condition:
    if person.strip().casefold() in ("none", "nobody", "unassigned"):  # a user with such a name is written with @
        return _Condition(lambda issue: not issue.assignees, exact=False)
    name = await resolve_person(repo, person)

    def holds(issue: RawIssue) -> bool:
        return any(user.login.casefold() == name.casefold() for user in issue.assignees)

    return _Condition(holds, {"assigned_by": name})


async def _written_by(repo: Repo, person: str) -> _Condition:
    name = await resolve_person(repo, person)

    def holds(issue: RawIssue) -> bool:
        return issue.user is not None and issue.user.login.casefold() == name.casefold()

    return _Condition(holds, {"created_by": name})
