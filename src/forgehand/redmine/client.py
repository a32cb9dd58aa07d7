"""One Redmine, as operations use it: each request is checked against --allow, and each answer is noted."""

import asyncio
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar
from urllib.parse import unquote

from forgehand.core.config.instances import REDMINE
from forgehand.core.errors import Failure, Unavailable
from forgehand.core.http.connection import Segment
from forgehand.core.http.responses import Response
from forgehand.core.journal.entries import Item
from forgehand.core.journal.recording import open_item
from forgehand.core.logs import current_entry
from forgehand.core.operations import Call, Effect, Group
from forgehand.core.operations.call import Target
from forgehand.core.records import Empty, converted
from forgehand.core.writes import Fields, Write
from forgehand.core.writes.holding import require_release
from forgehand.core.writes.judging import require_effects
from forgehand.redmine.api import Api, RawCounted
from forgehand.redmine.audience.destinations import Destination, Request
from forgehand.redmine.audience.lookups import Audiences
from forgehand.redmine.audience.noting import SETTINGS, Noting
from forgehand.redmine.effects import effects_of
from forgehand.redmine.long_filters import is_too_long, long_list
from forgehand.redmine.places import Places
from forgehand.redmine.policy import Policy
from forgehand.redmine.records import RawIssue, RawNamed, RawTimeEntry

Value = TypeVar("Value")

_ACROSS_PROJECTS = ("issues", "time_entries")
_NEVER_LOOKED_UP = ("issues", "journals", "relations", "uploads", "attachments", "time_entries")


@dataclass(frozen=True)
class Redmine(Api, Group):
    """One instance."""

    holder: RawIssue | RawTimeEntry | None = field(default=None, compare=False, repr=False)
    _ahead: dict[Hashable, asyncio.Future[Response | None]] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def provide(cls, call: Call, instance: str | None = None) -> Self:
        http = call.connect(REDMINE, instance)
        first = call.sites.get(http.instance)  # the one that the gate asks
        return cls(call, http, first.places if isinstance(first, Api) else Places())

    @property
    def policy(self) -> Policy:
        return Policy(self)

    async def judge(self, target: Target) -> None:
        if self.call.denials:
            require_effects(self.call, *effects_of(target))

    @property
    def audiences(self) -> Audiences:
        return Audiences(self.unshown)

    def in_fields_of(self, holder: RawIssue | RawTimeEntry) -> Self:
        """For reading the files in a record's custom fields. Redmine does not say what a file belongs to."""
        return replace(self, holder=holder)

    async def response(self, *path: Segment, **query: Any) -> Response:
        early = self._ahead.pop((self.path(*path), str(query)), None)
        if early and (response := await early):
            await self.confirmed_user()
            await self.authorise("GET", path)
            return response
        return await super().response(*path, **query)

    def ask_ahead(self, *path: Segment, **query: Any) -> None:
        """Sends a GET that the call will probably need. An equal read before the call's next write gets its answer.

        Until then nothing of it is noted or logged, and a failure is left for that read to meet again.
        """

        async def ask() -> Response | None:
            with suppress(Failure):
                return await self.http.get(self.path(*path), query)
            return None

        if not self.policy.is_confined:  # a guess may be outside --allow
            early = self._ahead[self.path(*path), str(query)] = asyncio.ensure_future(ask())
            self.call.reading.beside(early)

    async def authorise(self, method: str, path: Sequence[Segment]) -> None:
        _log_asked_project(path[1] if len(path) > 1 and path[0] == "projects" else None)
        await self.policy.check_request(method, path)
        if method == "GET" and self.notes_reads and path[0] not in SETTINGS:
            self.audiences.start()

    async def get(self, kind: type[Value], *path: Segment, key: str | None = None, **query: Any) -> Value:
        _log_asked_project(query.get("project_id"))
        if path[-1] in _ACROSS_PROJECTS and len(path) in (1, 3) and "query_id" not in query:
            query = await self.policy.scoped(path[1] if path[1:] else query.get("project_id"), query)
            if self.policy.is_confined and is_too_long(query):
                return await self.decoded(kind, await long_list(self, path, query), path, key, query)
        return await self.decoded(kind, await self.success(*path, **query), path, key, query)

    async def decoded(
        self, kind: type[Value], response: Response, path: Sequence[Segment], key: str | None, query: Fields
    ) -> Value:
        """Every answer that holds people's text must pass here, to be noted and screened."""
        answer = response.json()
        if answer is None:
            raise Unavailable("Redmine's answer arrived with no body", "Try again")
        if len(path) == 2:
            _log_project_of(answer)
        await self.policy.check_answer(path, answer)
        if self.call.operation.effect is not Effect.READ or (path[0] == "projects" and len(path) <= 2):
            self.places.learn(path, answer)
        has_texts = path[0] not in SETTINGS and kind not in (Empty, RawCounted)
        if self.notes_reads and has_texts and isinstance(answer, dict):
            converted(kind, answer, key)  # which refuses an answer of another form
            await Noting(self.unshown).answer(path, query, answer, self.holder)
        return converted(kind, answer, key)

    async def note_projects(self, projects: Iterable[RawNamed]) -> None:
        """For projects that were read `unshown`, and whose names the reply then shows."""
        await Noting(self.unshown).projects({raw.id: raw.name for raw in projects})

    async def public_destination(self, target: Target) -> str | None:
        path = [unquote(segment) for segment in target.path.removesuffix(".json").split("/")[1:]]
        return await Destination(self.audiences, Request(target.action, path, target.fields)).public()

    async def require_release(self, *requests: Request) -> None:
        """Holds the call if any of those requests would be. Ask before an upload, and before the first of several."""
        if self.call.settings.private_to_public != "allow":
            places = [await Destination(self.audiences, request).public() for request in requests]
            await require_release(self.call, self.http.instance, [place for place in places if place])

    def write(self, method: str, *path: Segment, key: str, **fields: Any) -> Write:
        """A write of the fields that are not None, wrapped in `key`. A PUT always gets an empty response."""
        given = {name: value for name, value in fields.items() if value is not None}
        return self.write_request(method, *path, key=key, json={key: given})

    async def _change(self, method: str, path: Sequence[Segment], query: Fields | None, body: Fields) -> Response:
        await self.confirmed_user()
        await self.authorise(method, path)  # before its destination is looked up
        self._ahead.clear()
        if self.call.settings.private_to_public != "allow":  # the gate must already know what the request copies
            await Destination(self.audiences, Request(method, path, body.get("json") or {})).public()
        if item := open_item():
            self._place(item, path, body.get("json") or {})
        try:
            response = await super()._change(method, path, query, body)
            with suppress(Failure):  # a further request may go to the new record
                self.places.learn(path, response.json() if response.status == 201 else None)
            return response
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
