"""Filters for lists of issues. The forge drops a filter that it does not understand, and returns everything."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, TypeVar

from forgehand.core.operations import Group, Page, Paging
from forgehand.forgejo.client import Json, Repo
from forgehand.forgejo.issues.word_search import WordSearch
from forgehand.forgejo.labels.milestones import every_milestone, resolve_milestone
from forgehand.forgejo.labels.usable import UsableLabels
from forgehand.forgejo.people.logins import logins, resolve_person
from forgehand.forgejo.records import RawIssue, login

Row = TypeVar("Row")


@dataclass(frozen=True)
class _Condition:
    holds: Callable[[RawIssue], bool]
    query: Json = field(default_factory=dict)
    exact: bool = True  # whether every forge applies all of it through `query`


@dataclass(frozen=True)
class IssueFilter(Group):
    labels: Annotated[list[str] | None, "All must match"] = None
    milestone: str | None = None
    assignee: str | None = None
    author: str | None = None

    async def page(
        self, repo: Repo, paging: Paging, view: Callable[[RawIssue], Row], words: str | None, **query: str | None
    ) -> Page[Row]:
        """The issues that hold those words, and pass this filter and the forge's own. An unknown name is refused."""
        search = WordSearch.of(repo, ("issues",), words)
        conditions = await self._conditions(repo)
        for condition in conditions:
            query |= condition.query

        def passes(issue: RawIssue) -> bool:
            return all(condition.holds(issue) for condition in conditions)

        if all(condition.exact for condition in conditions):
            page = await search.page(paging, query)
            if all(map(passes, page.items)):
                return paging.wrap([view(issue) for issue in page.items], page.total, more=page.more)
        return paging.slice([view(issue) for issue in await search.get_all(query) if passes(issue)])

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
    name = await resolve_person(repo, person)
    who = name.casefold()
    return _Condition(lambda issue: who in map(str.casefold, logins(issue.get("assignees"))), {"assigned_by": name})


async def _written_by(repo: Repo, person: str) -> _Condition:
    name = await resolve_person(repo, person)
    return _Condition(lambda issue: str(login(issue.get("user"))).casefold() == name.casefold(), {"created_by": name})
