"""The commits that Redmine has tied to an issue."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from forgehand.core.arguments import Id, Offset
from forgehand.core.errors import NotFound
from forgehand.core.operation import Effect, operation
from forgehand.core.paging import OffsetPaging
from forgehand.core.replies import Next, Page, Text
from forgehand.redmine.client import Json, Redmine, name_of

AREA = "issues"


@dataclass(frozen=True)
class Changeset:
    revision: str
    author: str | None
    committed_on: datetime
    message: Text

    @classmethod
    def of(cls, raw: Json, rest: Next, offset: int = 0) -> Self:
        revision = str(raw["revision"])
        message = Text.window(raw.get("comments"), rest.but(revision=revision), offset)
        return cls(revision, name_of(raw.get("user")), datetime.fromisoformat(raw["committed_on"]), message)


def changesets_of(redmine: Redmine, issue: Json) -> list[Changeset]:
    rest = redmine.next("getIssueChangeset", issueId=issue["id"])
    changesets = (Changeset.of(raw, rest) for raw in issue.get("changesets", []))
    return sorted(changesets, key=lambda changeset: changeset.committed_on)


@operation(Effect.READ, confined=True)
async def list_issue_changesets(redmine: Redmine, issue_id: Id, paging: OffsetPaging) -> Page[Changeset]:
    """List the commits tied to an issue, oldest first."""
    return paging.filling().slice(changesets_of(redmine, await redmine.issue(issue_id, "changesets")))


@operation(Effect.READ, confined=True)
async def get_issue_changeset(redmine: Redmine, issue_id: Id, revision: str, offset: Offset = 0) -> Changeset:
    """Read the whole message of a commit tied to an issue."""
    for raw in (await redmine.issue(issue_id, "changesets")).get("changesets", []):
        if str(raw["revision"]) == revision.strip():
            return Changeset.of(raw, redmine.call.again(), offset)
    raise NotFound(f"Issue {issue_id} shows no revision {revision!r}", "Take it from getIssue")
