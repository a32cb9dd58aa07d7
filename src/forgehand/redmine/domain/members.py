"""A project's members."""

from dataclasses import dataclass
from typing import Self

from forgehand.core.operations import json_only
from forgehand.core.untyped import Json
from forgehand.redmine.client import Redmine


@dataclass(frozen=True)
class Member:
    id: int  # of the user or group
    name: str
    group: bool | None
    roles: list[str]
    inherited_roles: list[str]  # from a group or the parent project
    membership_id: int = json_only()

    @classmethod
    def of(cls, raw: Json) -> Self:
        who = raw.get("user") or raw["group"]
        own = [role["name"] for role in raw["roles"] if not role.get("inherited")]
        inherited = list(dict.fromkeys(role["name"] for role in raw["roles"] if role.get("inherited")))
        return cls(who["id"], who["name"], "group" in raw or None, own, inherited, membership_id=raw["id"])


async def members_of(redmine: Redmine, project_id: int) -> list[Member]:
    return [Member.of(raw) for raw in await redmine.get_all("projects", project_id, "memberships", key="memberships")]
