"""The issue that an operation is about."""

from dataclasses import dataclass
from typing import Self

from forgehand.core.operations import Group, Id
from forgehand.redmine.client import Redmine
from forgehand.redmine.records import RawIssue


@dataclass(frozen=True)
class IssueRef(Group):
    redmine: Redmine
    id: int

    @classmethod
    async def provide(cls, redmine: Redmine, issue_id: Id) -> Self:
        await redmine.policy.require_record("issues", issue_id)
        return cls(redmine, issue_id)

    async def read(self, *include: str) -> RawIssue:
        return await self.redmine.issue(self.id, *include)
