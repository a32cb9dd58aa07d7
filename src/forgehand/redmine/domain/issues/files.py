"""The files of an issue, those in custom fields included."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from msgspec.structs import replace

from forgehand.core.parallel import gather_limited
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import web
from forgehand.redmine.domain.custom_fields.labels import files_in_fields, find_labels, values_of
from forgehand.redmine.records import RawAttachment, RawIssue


@dataclass(frozen=True)
class AttachedFile:
    id: int
    filename: str
    filesize: int | None
    description: str | None

    @classmethod
    def all_of(cls, attachments: Iterable[RawAttachment]) -> list[Self]:
        oldest_first = sorted(attachments, key=lambda raw: raw.id)
        return [cls(raw.id, raw.filename, raw.filesize, raw.description) for raw in oldest_first]


async def with_all_files(redmine: Redmine, issue_id: int) -> RawIssue:
    issue = await redmine.issue(issue_id, "attachments")
    await find_labels(redmine, "issue", [issue])  # this also finds out which fields hold files
    return replace(issue, attachments=issue.attachments + await files_in_fields(redmine, issue))


async def files_in_fields_of(redmine: Redmine, issues: Sequence[RawIssue]) -> list[list[RawAttachment]]:
    """For each issue. A field's format is found out from one issue that has a value in it."""
    learnt = web.Learnt.by(redmine)
    asked: set[int] = set()
    for issue in issues:
        unknown = [field for field in issue.custom_fields if field.id not in learnt.formats and field.id not in asked]
        if ids := {field.id for field in unknown if learnt.may_be_ids(field.id, values_of(field))}:
            asked |= ids
            await find_labels(redmine, "issue", [issue])
    return await gather_limited(lambda issue: files_in_fields(redmine, issue), issues)
