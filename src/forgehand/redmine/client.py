"""One Redmine, as operations use it: each request is checked against --allow."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from forgehand.core.config.instances import REDMINE
from forgehand.core.errors import Unavailable
from forgehand.core.http.connection import Segment
from forgehand.core.http.responses import Response
from forgehand.core.journal.entries import Item
from forgehand.core.journal.recording import open_item
from forgehand.core.logs import current_entry
from forgehand.core.operations import Call, Effect, Group
from forgehand.core.operations.call import Target
from forgehand.core.records import converted
from forgehand.core.writes import Fields, Write
from forgehand.core.writes.judging import require_effects
from forgehand.redmine.api import Api
from forgehand.redmine.effects import effects_of
from forgehand.redmine.policy import Policy

Value = TypeVar("Value")

_ACROSS_PROJECTS = ("issues", "time_entries")
_NEVER_LOOKED_UP = ("issues", "journals", "relations", "uploads", "attachments", "time_entries")


@dataclass(frozen=True)
class Redmine(Api, Group):
    """One instance."""

    @classmethod
    def provide(cls, call: Call, instance: str | None = None) -> Self:
        return cls(call, call.connect(REDMINE, instance))

    @property
    def policy(self) -> Policy:
        return Policy(self)

    async def judge(self, target: Target) -> None:
        if self.call.denials:
            require_effects(self.call, *effects_of(target))

    async def authorise(self, method: str, path: Sequence[Segment]) -> None:
        _log_asked_project(path[1] if len(path) > 1 and path[0] == "projects" else None)
        await self.policy.check_request(method, path)

    async def get(self, kind: type[Value], *path: Segment, key: str | None = None, **query: Any) -> Value:
        _log_asked_project(query.get("project_id"))
        if path[-1] in _ACROSS_PROJECTS and len(path) in (1, 3) and "query_id" not in query:
            query = await self.policy.scoped(path[1] if path[1:] else query.get("project_id"), query)
        answer = (await self.success(*path, **query)).json()
        if answer is None:
            raise Unavailable("Redmine's answer arrived with no body", "Try again")
        if len(path) == 2:
            _log_project_of(answer)
        await self.policy.check_answer(path, answer)
        if self.call.operation.effect is not Effect.READ:
            self.places.learn(path, answer)
        return converted(kind, answer, key)

    def write(self, method: str, *path: Segment, key: str, **fields: Any) -> Write:
        """A write of the fields that are not None, wrapped in `key`. A PUT always gets an empty response."""
        given = {name: value for name, value in fields.items() if value is not None}
        return self.write_request(method, *path, key=key, json={key: given})

    async def _change(self, method: str, path: Sequence[Segment], query: Fields | None, body: Fields) -> Response:
        await self._confirm_key()
        if item := open_item():
            self._place(item, path, body.get("json") or {})
        try:
            return await super()._change(method, path, query, body)
        finally:
            if path[0] not in _NEVER_LOOKED_UP and "wiki" not in path[2:3]:
                self.call.forget()

    def _place(self, item: Item, path: Sequence[Segment], sent: Fields) -> None:
        home = self.places.home_of(path)
        project = item.place or home.project
        if len(path) == 1:  # a new issue, time entry or project
            for record in sent.values():
                project = project or record.get("project_id") or record.get("identifier")
        item.issue_id = item.issue_id or home.issue_id
        if project:
            item.place = self.places.identifier_of(str(project))
            item.place_name = self.places.name_of(str(project))


class WholeRedmine(Redmine):
    """For records whose project Redmine does not reveal. --allow cannot confine those."""

    needs_whole_instance = True


def _log_asked_project(project: Segment | None) -> None:
    entry = current_entry()
    if project and not entry.asked_project:
        entry.asked_project = str(project)


def _log_project_of(answer: object) -> None:
    """A single record, such as an issue, gives its project's name but not its identifier."""
    if isinstance(answer, dict):
        for record in answer.values():
            match record:
                case {"project": {"id": int(project_id), "name": str(name)}}:
                    current_entry().projects.setdefault(project_id, name)
