"""Creating issues."""

import asyncio
from dataclasses import dataclass
from datetime import date
from typing import Self

from forgehand.core.operations import Effect, operation
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.issues.fields import IssueFields, stored_fields
from forgehand.forgejo.domain.issues.numbering import of_tracker, state_of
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
        return cls(issue["number"], issue["title"], state_of(issue), **stored_fields(issue), url=issue.get("html_url"))


@operation(Effect.WRITE, listed=True)
async def create_issue(repo: Repo, fields: IssueFields, title: str, body: str | None = None) -> StoredIssue:
    """Create an issue. Its labels, assignees and milestone take names."""
    text = {"title": await fitting_title(repo, title), "body": body}

    async def newest(limit: int = 50) -> list[RawIssue]:
        author = await repo.forge.me_if_known() if limit > 1 else None
        return await repo.get("issues", state="all", type="issues", page=1, limit=limit, created_by=author) or []

    resolved, before = await asyncio.gather(fields.resolve(repo), of_tracker(repo, None, "issues", newest(1)))
    write, asked = repo.write("POST", "issues", **text, **resolved.request), text | resolved.asked
    stored = await write.add(asked, newest, _named, "list_repo_issues", stored_fields, before=before, match_by=text)
    return StoredIssue.of(stored)


def _named(issue: RawIssue) -> str:
    return f"issue #{issue['number']}"
