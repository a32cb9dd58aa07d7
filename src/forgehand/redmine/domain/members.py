"""A project's members."""

from dataclasses import dataclass
from typing import Self

from forgehand.core.operations import json_only
from forgehand.redmine.client import Redmine
from forgehand.redmine.records import RawMembership


@dataclass(frozen=True)
class Member:
    id: int  # of the user or group
    name: str
    group: bool | None
    roles: list[str]
    inherited_roles: list[str]  # from a group or the parent project
    membership_id: int = json_only()

    @classmethod
    def of(cls, raw: RawMembership) -> Self:
        inherited = [role.name for role in raw.roles if role.inherited]
        return cls(
            id=raw.member.id,
            name=raw.member.name,
            group=True if raw.group else None,
            roles=[role.name for role in raw.roles if not role.inherited],
            inherited_roles=list(dict.fromkeys(inherited)),
            membership_id=raw.id,
        )


async def memberships_of(redmine: Redmine, project_id: int) -> list[RawMembership]:
    return await redmine.get_all(RawMembership, "projects", project_id, "memberships", key="memberships")


async def members_of(redmine: Redmine, project_id: int) -> list[Member]:
    return [Member.of(membership) for membership in await memberships_of(redmine, project_id)]
