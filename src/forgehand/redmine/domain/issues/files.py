"""The files of an issue, those in custom fields included."""

from dataclasses import dataclass
from typing import Self

from forgehand.core.untyped import Raw
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.custom_fields.labels import files_in_fields
from forgehand.redmine.records import RawIssue


@dataclass(frozen=True)
class AttachedFile:
    id: int
    filename: str
    filesize: int | None
    description: str | None

    @classmethod
    def all_of(cls, issue: Raw) -> list[Self]:
        files = sorted(issue.get("attachments", []), key=lambda raw: raw["id"])
        return [cls(raw["id"], raw["filename"], raw.get("filesize"), raw.get("description")) for raw in files]


async def with_all_files(redmine: Redmine, issue_id: int) -> RawIssue:
    issue = await redmine.issue(issue_id, "attachments")
    return issue | {"attachments": [*issue.get("attachments", []), *await files_in_fields(redmine, issue)]}
