"""The project that an operation works in, however it was named."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from forgehand.core.errors import NotFound
from forgehand.core.names import resolve
from forgehand.core.operation import Group
from forgehand.redmine import lookups
from forgehand.redmine.client import Json, Redmine


@dataclass(frozen=True)
class Project(Group):
    redmine: Redmine
    id: int
    identifier: str
    name: str
    raw: Json  # with its trackers, categories, custom fields, modules and activities

    @classmethod
    async def provide(cls, redmine: Redmine, project_id: str) -> Self:
        """By number, identifier or name, in any letter case."""
        typed = project_id.strip()
        raw = None
        if re.fullmatch(r"[a-z0-9_-]{1,100}", typed.lower()) and typed.lower() != "new":
            with suppress(NotFound):
                raw = await lookups.project(redmine, typed.lower())
        if raw is None:
            raw = await lookups.project(redmine, resolve("project", typed, await lookups.projects(redmine))["id"])
        return cls(redmine, raw["id"], raw["identifier"], raw["name"], raw)

    @property
    def path(self) -> tuple[str, int]:
        return ("projects", self.id)

    @classmethod
    async def of(cls, redmine: Redmine, entity: Json) -> Self:
        """The project of an issue, a version or a time entry."""
        return await cls.provide(redmine, str(entity["project"]["id"]))
