"""The commits that Redmine has tied to an issue."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from forgehand.core.errors import NotFound
from forgehand.core.operations import Effect, Offset, OffsetPaging, Page, Text, operation
from forgehand.core.replies import Continuation
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.issues.argument import IssueRef
from forgehand.redmine.records import NEVER, RawChangeset, RawIssue, name_of


@dataclass(frozen=True)
class Changeset:
    revision: str
    author: str | None
    committed_on: datetime
    message: Text

    @classmethod
    def of(cls, raw: RawChangeset, rest: Continuation, offset: int = 0) -> Self:
        message = Text.window(raw.comments, rest.with_arguments(revision=raw.revision), offset)
        return cls(raw.revision, name_of(raw.user), raw.committed_on or NEVER, message)


def changesets_of(redmine: Redmine, issue: RawIssue) -> list[Changeset]:
    rest = redmine.continuation("getIssueChangeset", issueId=issue.id)
    changesets = (Changeset.of(raw, rest) for raw in issue.changesets)
    return sorted(changesets, key=lambda changeset: changeset.committed_on)


@operation(Effect.READ, words="ticket revisions associated", includes=("getIssueChangeset",))
async def list_issue_changesets(ref: IssueRef, paging: OffsetPaging) -> Page[Changeset]:
    """List the commits tied to an issue, oldest first."""
    return paging.slice_whole(changesets_of(ref.redmine, await ref.read("changesets")))


@operation(Effect.READ, words="ticket revision", includes=("listIssueChangesets",))
async def get_issue_changeset(ref: IssueRef, revision: str, offset: Offset = 0) -> Changeset:
    """Read the whole message of a commit tied to an issue."""
    for raw in (await ref.read("changesets")).changesets:
        if raw.revision == revision.strip():
            return Changeset.of(raw, ref.redmine.call.again(), offset)
    raise NotFound(f"Issue {ref.id} shows no revision {revision!r}", "Take it from getIssue")
