"""The files of an issue, those in custom fields included."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from msgspec.structs import replace

from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.custom_fields.labels import files_in_fields, find_labels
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
