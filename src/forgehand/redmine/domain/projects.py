"""The project that an operation works in, however it was named."""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol, Self, TypeVar

from forgehand.core.errors import Forbidden, InvalidInput, NotFound, Unauthenticated
from forgehand.core.http.connection import Segment
from forgehand.core.logs import current_entry
from forgehand.core.names import resolve
from forgehand.core.operations import Effect, Group
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.records import RawNamed, RawProject

Value = TypeVar("Value")


class InProject(Protocol):
    @property
    def project(self) -> RawNamed: ...


@dataclass(frozen=True)
class Project(Group):
    redmine: Redmine
    id: int
    identifier: str
    name: str
    raw: RawProject  # with its trackers, categories, custom fields, modules and activities

    @classmethod
    async def provide(cls, redmine: Redmine, project_id: str) -> Self:
        """By number, identifier or name, in any letter case."""
        typed = project_id.strip()
        raw: RawProject | None = None
        hidden: Forbidden | None = None
        if _may_be_identifier(typed.lower()):
            try:
                with suppress(NotFound):
                    raw = await lookups.project(redmine, typed.lower())
            except Forbidden as refusal:  # it may still be the name of another project
                hidden = refusal
        if raw and raw.identifier != typed and redmine.call.operation.effect is Effect.DESTRUCTIVE:
            await _refuse_namesake(redmine, typed, raw)
        if raw is None:
            raw = await lookups.project(redmine, await _id_of(redmine, typed, hidden))
        current_entry().projects[raw.id] = raw.identifier
        return cls(redmine, raw.id, raw.identifier, raw.name, raw)

    @property
    def path(self) -> tuple[str, int]:
        return ("projects", self.id)

    @classmethod
    async def of(cls, redmine: Redmine, entity: InProject) -> Self:
        """The project of an issue, a version or a time entry."""
        raw = await lookups.project(redmine, str(entity.project.id))
        current_entry().projects[raw.id] = raw.identifier
        return cls(redmine, raw.id, raw.identifier, raw.name, raw)


@dataclass(frozen=True)
class ProjectRef(Group):
    """The same argument as `Project`, for a list that needs only the project's URL segment."""

    redmine: Redmine
    project_id: str

    async def read(self, load: Callable[[Segment], Awaitable[Value]]) -> Value:
        """Calls `load` with the project's identifier or id. Trying what was typed first saves a round trip."""
        if _may_be_identifier(self.project_id) and not self.redmine.policy.is_confined:
            # After a refusal, the look-up below tries it as a name, and explains the error.
            with suppress(NotFound, Forbidden, Unauthenticated):
                return await load(self.project_id)
        project = await Project.provide(self.redmine, self.project_id)
        return await load(project.id)


def _may_be_identifier(typed: str) -> bool:
    """Whether it may be an identifier or a number. Redmine accepts both in the same places."""
    return bool(re.fullmatch(r"[a-z0-9_-]{1,100}", typed)) and typed != "new"


async def _refuse_namesake(redmine: Redmine, typed: str, meant: RawProject) -> None:
    for other in await redmine.projects():
        if other.id != meant.id and other.name.casefold() == typed.casefold():
            cause = f"{typed!r} could be the project {meant.identifier} or the project {other.identifier}"
            raise InvalidInput(cause, "Pass the exact identifier")


async def _id_of(redmine: Redmine, name: str, hidden: Forbidden | None) -> int:
    projects = await redmine.projects()
    try:
        return resolve("project", name, projects).id
    except InvalidInput as unknown:
        raise hidden or unknown from None
