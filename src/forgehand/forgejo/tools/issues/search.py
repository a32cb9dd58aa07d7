"""Issues and pull requests across repositories."""

import asyncio
from dataclasses import dataclass, replace
from datetime import date
from itertools import chain
from typing import Annotated, Any, Literal, Self

from forgehand.core.errors import InvalidInput, Unauthenticated
from forgehand.core.names import Choice, resolve_each
from forgehand.core.operations import Effect, Page, Paging, json_only, operation
from forgehand.core.times import Moment
from forgehand.forgejo import uris
from forgehand.forgejo.client import Forge
from forgehand.forgejo.domain.archived import archived_among
from forgehand.forgejo.domain.issues.labels import label_names
from forgehand.forgejo.domain.issues.numbering import kind_of, list_type
from forgehand.forgejo.domain.owners import owners_to_search
from forgehand.forgejo.records import RawIssue, login
from forgehand.forgejo.tools.issues.reading import IssueRow, State
from forgehand.forgejo.tools.issues.word_search import Found, WordSearch


@dataclass(frozen=True)
class FoundIssue:
    repository: str
    index: int
    kind: uris.Kind
    state: str
    title: str
    labels: list[str]
    assignees: list[str]
    author: str | None
    updated: date | None
    archived: bool | None  # whether its repository is archived; looked up only for `mine`
    uri: str = json_only()

    @classmethod
    def of(cls, forge: Forge, issue: RawIssue, archived: set[str]) -> Self:
        home = forge.repo(issue.repository.owner, issue.repository.name)
        row = IssueRow.of(home, issue)
        return cls(
            repository=home.full_name,
            index=row.index,
            kind=kind_of(issue),
            state=row.state,
            title=row.title,
            labels=row.labels,
            assignees=row.assignees,
            author=row.author,
            updated=row.updated,
            archived=True if issue.repository.full_name in archived else None,
            uri=row.uri,
        )


@operation(Effect.READ, words="prs", includes=("list_repo_issues",))
async def search_issues(
    forge: Forge,
    paging: Paging,
    query: str | None = None,
    owner: Annotated[str | None, "A user or organization"] = None,
    kind: uris.Kind | None = None,
    state: State = "open",
    labels: Annotated[list[str] | None, "All must match"] = None,
    mine: Literal["assigned", "created", "mentioned", "review_requested", "reviewed"] | None = None,
    since: Annotated[Moment | None, "Updated since"] = None,
    before: Moment | None = None,
) -> Page[FoundIssue]:
    """Search issues and pull requests across all repositories, or an owner's. mine finds those that are assigned
    to me, mention me or wait for my review."""
    if mine and not forge.http.token:  # the forge would return everyone's
        raise Unauthenticated("mine needs a token", forge.call.how_to_give_token(forge.http.instance))
    if labels and not (owner or mine or query):
        raise InvalidInput("labels alone would read every issue of the instance", "Add owner, mine or query")
    if kind != "issue":
        forge.call.denials.require("list_repo_pull_requests", subject="Unless kind is issue, this call")
    filters: dict[str, Any] = {"type": list_type(kind), "state": state}
    if since:
        filters["since"] = since.isoformat()
    if before:
        filters["before"] = before.isoformat()
    if mine:
        filters[mine] = True

    owners = [login(account) for account in await owners_to_search(forge, owner)]
    search = WordSearch.of(forge, ("repos", "issues", "search"), query)
    if not labels and not forge.policy.is_confined:
        page = await search.page(paging, filters | {"owner": owners[0]})
    else:
        lists = await asyncio.gather(*(search.get_all(filters | {"owner": name}) for name in owners))
        page = _merged_page(lists, labels or [], paging)
    archived: set[str] = set()
    if mine:
        archived = await archived_among(forge, {issue.repository.full_name for issue in page.items})

    rows = [FoundIssue.of(forge, issue, archived) for issue in page.items]
    return replace(paging.wrap(rows, page.total, more=page.more), note=page.note)


def _merged_page(lists: list[Found], labels: list[str], paging: Paging) -> Page[RawIssue]:
    """One page of several owners' results, with each distinct note."""
    issues = list(chain.from_iterable(found.issues for found in lists))
    page = _labelled_page(issues, labels, paging)
    notes = [page.note] + [found.note for found in lists]
    distinct = dict.fromkeys(note for note in notes if note)
    return replace(page, note=". ".join(distinct) or None)


def _labelled_page(issues: list[RawIssue], labels: list[str], paging: Paging) -> Page[RawIssue]:
    """The forge's own filter matches any one label, is case-sensitive, and drops names that it does not know."""
    names = set(chain.from_iterable(_folded_labels(issue) for issue in issues))
    choices = [Choice(name, name) for name in sorted(names)]
    try:
        wanted = {label.name for label in resolve_each("label", labels, choices)}
    except InvalidInput as miss:
        return replace(paging.slice([]), note=f"{miss.cause} on what the other filters find. {miss.next_step}")
    return paging.slice([issue for issue in issues if wanted <= _folded_labels(issue)])


def _folded_labels(issue: RawIssue) -> set[str]:
    return {name.casefold() for name in label_names(issue)}
