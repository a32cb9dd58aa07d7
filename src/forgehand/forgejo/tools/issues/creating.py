"""Creating issues."""

import asyncio
from dataclasses import dataclass
from datetime import date
from typing import Self

from forgehand.core.operations import Effect, operation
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


@operation(Effect.WRITE, listed=True, words="new open file report bug")
async def create_issue(repo: Repo, fields: IssueFields, title: str, body: str | None = None) -> StoredIssue:
    """Create an issue. Its labels, assignees and milestone take names."""
    text = {"title": await fitting_title(repo, title), "body": body}

    async def newest(limit: int, author: str | None = None) -> list[RawIssue]:
        query: Fields = {"state": "all", "type": "issues", "page": 1, "limit": limit, "created_by": author}
        return await repo.get(list[RawIssue], "issues", **query)

    async def own() -> list[RawIssue]:
        return await newest(50, await repo.forge.me_if_known())

    resolved, before = await asyncio.gather(fields.resolve(repo), of_tracker(repo, None, "issues", newest(1)))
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
    return StoredIssue.of(stored)
