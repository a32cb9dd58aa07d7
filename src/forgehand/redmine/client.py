"""Redmine's API as verbs. A path is given as segments, each of which is escaped; `.json` is added."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, TypeVar

from forgehand.core.call import Call
from forgehand.core.errors import (
    Conflict,
    Failure,
    Forbidden,
    NotFound,
    OutcomeUnknown,
    Unauthenticated,
    Unavailable,
    Unsupported,
)
from forgehand.core.http import Connection, Segment, build_path
from forgehand.core.instances import REDMINE
from forgehand.core.operation import Group
from forgehand.core.paging import OffsetPaging
from forgehand.core.parallel import each
from forgehand.core.replies import Next, Page
from forgehand.core.responses import CHECK_BEFORE_RESENDING, Response
from forgehand.redmine.narrowing import descendants, narrowed, with_subprojects

Json = dict[str, Any]
Value = TypeVar("Value")

PAGE_CAP = 100
MOST_LISTED = 50_000
ACTIVE_OR_CLOSED = "1|5"
_READINGS = 3
_ACROSS_PROJECTS = ("issues", "time_entries")
_NEVER_LOOKED_UP = ("issues", "journals", "relations", "uploads", "attachments", "time_entries")


def name_of(reference: Json | None) -> str | None:
    """The name in one of Redmine's `{id, name}` pairs."""
    return reference.get("name") if reference else None


def names_in(raw: Json, key: str) -> list[str]:
    return [entry["name"] for entry in raw.get(key, [])]


def full_name(user: Json) -> str:
    return f"{user['firstname']} {user['lastname']}"


@dataclass(frozen=True)
class Redmine(Group):
    """One instance. Keyword arguments are the query; None leaves one out."""

    call: Call
    http: Connection

    @classmethod
    def provide(cls, call: Call, instance: str | None = None) -> Self:
        return cls(call, call.connect(REDMINE, instance))

    async def me(self) -> Json:
        """The key's user, with their memberships and without their key."""
        return await self.once("me", self._load_me)

    async def request(self, method: str, *path: Segment, query: Json | None = None, **body: Any) -> Response:
        # Redmine serves a wrong key as anonymous, so a list would come back short with no error.
        if method == "GET":
            response, _ = await asyncio.gather(self.http.send(method, self.path(*path), query), self._confirm_key())
        else:
            await self._confirm_key()
            try:
                response = await self.http.send(method, self.path(*path), query, **body)
            finally:
                if path[0] not in _NEVER_LOOKED_UP and path[2:3] != ("wiki",):
                    self.call.forget()
        if not response.ok:
            raise self.failure(response, *path)
        return response

    async def write(self, method: str, *path: Segment, key: str, **fields: Any) -> Any:
        """Sends the fields that are not None, wrapped in `key`. Gives the answer's `key`, or None for a 204."""
        body = {name: value for name, value in fields.items() if value is not None}
        return ((await self.request(method, *path, json={key: body})).json() or {}).get(key)

    async def create(self, *path: Segment, key: str, body: Json) -> Json:
        """The new record that a POST is answered with."""
        if (answer := (await self.request("POST", *path, json=body)).json()) is None or key not in answer:
            raise OutcomeUnknown("Redmine's answer arrived without what it made", CHECK_BEFORE_RESENDING)
        return dict(answer[key])

    async def get(self, *path: Segment, **query: Any) -> Any:
        if path[-1] in _ACROSS_PROJECTS and len(path) in (1, 3) and "query_id" not in query:
            query = await self._scoped(path[1] if path[1:] else query.get("project_id"), query)
        if (answer := (await self.request("GET", *path, query=query)).json()) is None:
            raise Unavailable("Redmine's answer arrived with no body", "Try again")
        return answer

    async def find(self, *path: Segment, **query: Any) -> Any:
        """Like `get`, but None for what does not exist or is hidden."""
        try:
            return await self.get(*path, **query)
        except (NotFound, Forbidden):
            return None

    async def issue(self, issue_id: int, *include: str) -> Json:
        """One issue, with the lists that `include` names."""
        issue: Json = (await self.get("issues", issue_id, include=",".join(include) or None))["issue"]
        await self.require_reach(issue["project"]["id"], f"Issue {issue_id}")
        return issue

    async def projects(self) -> list[Json]:
        """The active and closed projects that the user sees and --allow admits."""
        return [raw for raw in await self.all_projects() if self.reaches(raw["identifier"])]

    async def all_projects(self) -> list[Json]:
        """Whether --allow admits them or not."""
        return await self.once("projects", lambda: self.every("projects", key="projects", status=ACTIVE_OR_CLOSED))

    async def subprojects(self, project_id: int) -> list[Json]:
        """At every depth, whether --allow admits them or not."""
        projects = await self.all_projects()
        below = descendants(projects, project_id)
        return [raw for raw in projects if raw["id"] in below]

    @property
    def is_confined(self) -> bool:
        return self.call.settings.allowlist.confines(REDMINE)

    def reaches(self, identifier: str) -> bool:
        return self.call.settings.allowlist.admits(REDMINE, identifier)

    async def require_reach(self, project_id: int, subject: str) -> None:
        if self.is_confined:  # an identifier never changes, and is not shown
            found = await self.remember(("identifier", project_id), lambda: self.get("projects", project_id))
            self.call.settings.allowlist.require(REDMINE, found["project"]["identifier"], subject)

    async def within_reach(self, entries: list[Json], home: Callable[[Json], int | None]) -> list[Json]:
        """Without those whose `home` is a project that --allow excludes."""
        if not self.is_confined:
            return entries
        admitted = {None, *(raw["id"] for raw in await self.projects())}
        return [entry for entry in entries if home(entry) in admitted]

    async def page(
        self, *path: Segment, key: str, paging: OffsetPaging, view: Callable[[Json], Value], **query: Any
    ) -> Page[Value]:
        """One page, of any size, of the list in the field `key`."""
        items, total = await self._window(path, key, paging.offset, paging.limit, query)
        return paging.wrap([view(item) for item in items], total)

    async def every(self, *path: Segment, key: str, **query: Any) -> list[Json]:
        """The whole of a paged list."""
        items, _ = await self._window(path, key, 0, None, query)
        return items

    async def remember(self, key: Hashable, load: Callable[[], Awaitable[Value]]) -> Value:
        """For a minute. Only for what every user may know, such as the statuses."""
        remembered, _ = await asyncio.gather(self.call.remember(self.http, key, load), self._confirm_key())
        return remembered

    async def once(self, key: Hashable, load: Callable[[], Awaitable[Value]]) -> Value:
        """For this call, so that a right that is revoked is gone with the next."""
        return await self.call.once(self.http, key, load)

    def path(self, *path: Segment) -> str:
        return build_path(*path) + ".json"

    def next(self, tool: str, **arguments: Any) -> Next:
        """A call of another tool on the same instance. Give its name and arguments as on the wire."""
        return Next(tool, {**arguments, "instance": self.call.arguments.get("instance")})

    def failure(self, response: Response, *path: Segment) -> Failure:
        """The error for an answer that is not a success."""
        wanted, status = "/".join(map(str, path)), response.status
        if status == 401:
            cause = "Redmine does not accept the API key" if self.http.token else "This needs an API key"
            next_step = f"{self.call.how_to_give_token(self.http.instance)}. The key is on the user's My account page"
            return Unauthenticated(cause, next_step, status=status)
        if status == 403:
            cause = f"Redmine refuses {wanted}: the user lacks the right, or the project or module is closed"
            return Forbidden(cause, "Ask a manager of the project", status=status)
        if status == 404:
            return NotFound(f"Redmine has no {wanted}", "Check the names and ids", status=status)
        return response.failure(response.reason("errors"))

    async def _confirm_key(self) -> None:
        if self.http.token:
            await self.me()

    async def _scoped(self, project_id: Segment | None, query: Json) -> Json:
        if not self.is_confined:
            return with_subprojects(query) if project_id else query
        if project_id is None:
            return narrowed(query, "project_id", [raw["id"] for raw in await self.projects()])
        below = await self.subprojects(int(project_id))
        return narrowed(query, "subproject_id", [raw["id"] for raw in below if self.reaches(raw["identifier"])])

    async def _load_me(self) -> Json:
        response = await self.http.send("GET", self.path("users", "current"), {"include": "memberships"})
        if response.status == 403:
            next_step = "An administrator can enable it under Administration, Settings, API"
            raise Forbidden("Redmine's REST API is switched off", next_step)
        if response.status == 404:
            raise Unavailable(f"No Redmine answers at {self.http.instance.url}", "Check the URL")
        if not response.ok:
            raise self.failure(response, "users", "current")
        user: Json = response.json()["user"]
        user.pop("api_key", None)
        return user

    async def _page_from(self, path: tuple[Segment, ...], query: Json, end: int, start: int) -> Any:
        return await self.get(*path, offset=start, limit=min(PAGE_CAP, end - start), **query)

    async def _window(
        self, path: tuple[Segment, ...], key: str, offset: int, limit: int | None, query: Json
    ) -> tuple[list[Json], int]:
        """Offsets shift when an entry comes or goes between two pages, so such a list is read again."""
        for _ in range(_READINGS):
            first = await self.get(*path, offset=offset, limit=min(limit or PAGE_CAP, PAGE_CAP), **query)
            total = first.get("total_count") or 0
            if limit is None and total > MOST_LISTED:
                raise Unsupported(f"{total:,} entries match, over the limit of {MOST_LISTED:,}", "Narrow the filters")
            end = total if limit is None else min(total, offset + limit)
            starts = range(offset + PAGE_CAP, end, PAGE_CAP)
            later = await each(partial(self._page_from, path, query, end), starts)
            if all(body["total_count"] == total for body in later):
                return [item for body in (first, *later) for item in body[key]], total
        raise Conflict("The list kept changing while its pages were read", "Try again, or narrow the filters")
