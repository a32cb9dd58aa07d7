"""Creating issues."""

import asyncio
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Self

from forgehand.core.names import is_same_name
from forgehand.core.operations import Effect, operation
from forgehand.core.parallel import if_available
from forgehand.core.writes import Fields
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.issues.fields import IssueFields, stored_fields
from forgehand.forgejo.domain.issues.numbering import of_tracker, state_of
from forgehand.forgejo.domain.issues.undoing import IssueRecord
from forgehand.forgejo.domain.titles import fitting_title
from forgehand.forgejo.records import RawIssue


@dataclass(frozen=True)
class StoredIssue:
    index: int
    title: str
    state: str
    labels: list[str]
    assignees: list[str]
    milestone: str | None
    due_date: date | None
    url: str | None

    @classmethod
    def of(cls, issue: RawIssue) -> Self:
        return cls(issue.number, issue.title, state_of(issue), **stored_fields(issue), url=issue.html_url)


@dataclass(frozen=True)
class NewIssue(StoredIssue):
    open_with_same_title: list[int] = field(default_factory=list)


@operation(Effect.WRITE, listed=True, words="new open file report bug")
async def create_issue(repo: Repo, fields: IssueFields, title: str, body: str | None = None) -> NewIssue:
    """Create an issue. Its labels, assignees and milestone take names."""
    text = {"title": await fitting_title(repo, title), "body": body}

    async def newest(limit: int, author: str | None = None) -> list[RawIssue]:
        query: Fields = {"state": "all", "type": "issues", "page": 1, "limit": limit, "created_by": author}
        return await repo.get(list[RawIssue], "issues", **query)

    async def own() -> list[RawIssue]:
        return await newest(50, await repo.forge.me_if_known())

    resolved, before, namesakes = await asyncio.gather(
        fields.resolve(repo), of_tracker(repo, None, "issues", newest(1)), _open_with_title(repo, title)
    )
    write = repo.write("POST", "issues", **text, **resolved.request)
    stored = await write.making(lambda new: IssueRecord(repo, new.number).opened(new)).add(
        text | resolved.asked,
        own,
        lambda issue: f"issue #{issue.number}",
        "list_repo_issues",
        answer=RawIssue,
        fields=stored_fields,
        before=before,
        match_by=text,
    )
    return replace(NewIssue.of(stored), open_with_same_title=namesakes)


async def _open_with_title(repo: Repo, title: str) -> list[int]:
    if "list_repo_issues" in repo.call.denials:
        return []

    async def search(q: str | None) -> list[RawIssue]:
        query: Fields = {"state": "open", "type": "issues", "q": q, "page": 1, "limit": 50}
        return await if_available(repo.unnoted.find_visible(list[RawIssue], "issues", **query)) or []

    # The index lags, so the newest issues are read too. Some forges need the quotation marks and others look for them,
    # and asking which this is would take a round trip.
    words = " ".join(title.replace('"', " ").replace("\\", " ").split())
    found = await asyncio.gather(search(None), search(words), search(f'"{words}"'))
    return sorted({issue.number for issues in found for issue in issues if is_same_name(issue.title, title)})
