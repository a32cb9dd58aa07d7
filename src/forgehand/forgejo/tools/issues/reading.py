"""Listing a repository's issues, and reading one."""

import asyncio
from dataclasses import dataclass, replace
from datetime import date
from typing import Annotated, Literal, Self

from forgehand.core.operations import Effect, Id, Offset, Page, Paging, Range, Resource, json_only, operation
from forgehand.core.replies import start_of
from forgehand.forgejo import uris
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.deadlines import due_day
from forgehand.forgejo.domain.issues.comments import all_comments
from forgehand.forgejo.domain.issues.labels import label_names
from forgehand.forgejo.domain.issues.milestones import milestone_title
from forgehand.forgejo.domain.issues.numbering import fetch_issue, kind_of, state_of
from forgehand.forgejo.domain.issues.views import Issue
from forgehand.forgejo.domain.logins import author_of, logins
from forgehand.forgejo.records import RawIssue, day
from forgehand.forgejo.tools.issues.filters import IssueFilter

State = Literal["open", "closed", "all"]

ISSUES = Resource(uris.REPO.template + "/issues{?state,labels,page,limit}")


@dataclass(frozen=True)
class IssueRow:
    index: int
    title: str
    labels: list[str]
    assignees: list[str]
    author: str | None
    comment_count: int
    updated: date | None
    milestone: str | None
    closed: date | None  # shows the state, and costs no tokens in a list of open issues
    created: date | None = None  # these three are set only if the call asked about them
    due_date: date | None = None
    body_start: str | None = None
    state: str = json_only()
    uri: str = json_only()

    @classmethod
    def of(cls, repo: Repo, issue: RawIssue) -> Self:
        closed = None
        if issue.state == "closed":
            closed = day(issue.closed_at or issue.updated_at)
        return cls(
            index=issue.number,
            title=issue.title,
            labels=label_names(issue),
            assignees=logins(issue.assignees),
            author=author_of(issue),
            comment_count=issue.comments,
            updated=day(issue.updated_at),
            milestone=milestone_title(issue),
            closed=closed,
            state=state_of(issue),
            uri=repo.uri(uris.BY_KIND[kind_of(issue)], index=issue.number),
        )


@operation(
    Effect.READ,
    listed=True,
    resource=ISSUES,
    words="bugs filter repository",
    includes_if={"body_chars": "get_issue_by_index"},
)
async def list_repo_issues(
    repo: Repo,
    filters: IssueFilter,
    paging: Paging,
    state: State | None = None,
    query: str | None = None,
    body_chars: Annotated[int, Range(0, 2_000), "Show the start of each body, at most 2000"] = 0,
) -> Page[IssueRow]:
    """List issues, open ones by default. query searches bodies too.

    Newest first.
    """

    def view(issue: RawIssue) -> IssueRow:
        row = IssueRow.of(repo, issue)
        if filters.created or filters.sort == "oldest":
            row = replace(row, created=day(issue.created_at))
        if filters.due or filters.sort == "due":
            row = replace(row, due_date=due_day(issue.due_date))
        if body_chars:
            row = replace(row, body_start=start_of(issue.body, body_chars))
        return row

    if state is None:
        asks_for_closed = filters.closed and not filters.closed.is_none
        state = "closed" if asks_for_closed else "open"
    return await filters.page(repo, paging, view, query, type="issues", state=state)


@operation(Effect.READ, listed=True, resource=uris.ISSUE, words="read details number show")
async def get_issue_by_index(repo: Repo, index: Id, offset: Annotated[Offset, "Continues a cut body"] = 0) -> Issue:
    """Get an issue with its attachments and comments."""
    if "get_pull_request_by_index" in repo.call.denials and (await fetch_issue(repo, index)).pull_request:
        repo.call.denials.require("get_pull_request_by_index")
    if offset:  # the thread was already sent with the start of the body
        return await Issue.of(repo, await fetch_issue(repo, index), [], offset)
    issue, comments = await asyncio.gather(fetch_issue(repo, index), all_comments(repo, index))
    return await Issue.of(repo, issue, comments)
