"""Redmine's API as verbs. Each path gets `.json`."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, TypeVar

from forgehand.core.client import Client
from forgehand.core.client import Json as Json
from forgehand.core.client import Raw as Raw
from forgehand.core.config.credentials import Bearer
from forgehand.core.config.instances import REDMINE
from forgehand.core.errors import Conflict, Failure, Forbidden, NotFound, Unauthenticated, Unavailable, Unsupported
from forgehand.core.http.connection import Segment, build_path
from forgehand.core.http.responses import Response
from forgehand.core.operations import Call, Effect, Group, OffsetPaging, Page
from forgehand.core.parallel import gather_limited
from forgehand.core.writes import Write
from forgehand.redmine.policy import Policy
from forgehand.redmine.records import RawIssue

Value = TypeVar("Value")

PAGE_CAP = 100
MOST_LISTED = 50_000
ACTIVE_OR_CLOSED = "1|5"
_READINGS = 3
_ACROSS_PROJECTS = ("issues", "time_entries")
_NEVER_LOOKED_UP = ("issues", "journals", "relations", "uploads", "attachments", "time_entries")


def names_in(raw: Json, key: str) -> list[str]:
    return [entry["name"] for entry in raw.get(key, [])]


def full_name(user: Json) -> str:
    return f"{user['firstname']} {user['lastname']}"


def _with_descendants(ids: set[int], projects: list[Json]) -> set[int]:
    while more := {raw["id"] for raw in projects if raw.get("parent", {}).get("id") in ids} - ids:
        ids = ids | more
    return ids


@dataclass(frozen=True)
class Redmine(Client, Group):
    """One instance."""

    @classmethod
    def provide(cls, call: Call, instance: str | None = None) -> Self:
        return cls(call, call.connect(REDMINE, instance))

    async def me(self) -> Json:
        """The key's user, with their memberships and without their key."""
        return await self.cached_in_call("me", partial(self._user_at, "users", "current", include="memberships"))

    @property
    def policy(self) -> Policy:
        return Policy(self)

    async def authorise(self, method: str, path: Sequence[Segment]) -> None:
        await self.policy.check_request(method, path)

    async def send(self, method: str, *path: Segment, query: Json | None = None, **body: Any) -> Response:
        # Redmine serves a wrong key as anonymous, so a list would come back short with no error.
        if method == "GET":
            return (await asyncio.gather(super().send(method, *path, query=query), self._confirm_key()))[0]
        await self._confirm_key()
        try:
            return await super().send(method, *path, query=query, **body)
        finally:
            if path[0] not in _NEVER_LOOKED_UP and path[2:3] != ("wiki",):
                self.call.forget()

    def write(self, method: str, *path: Segment, key: str, **fields: Any) -> Write:
        """With the fields that are not None wrapped in `key`. A PUT is answered with nothing, whatever was stored."""
        given = {name: value for name, value in fields.items() if value is not None}
        return self.write_json(method, *path, key=key, body={key: given})

    def write_json(self, method: str, *path: Segment, key: str, body: Json) -> Write:
        async def send() -> Any:
            return ((await self.request(method, *path, json=body)).json() or {}).get(key)

        return self.write_by(send)

    async def get(self, *path: Segment, **query: Any) -> Any:
        if path[-1] in _ACROSS_PROJECTS and len(path) in (1, 3) and "query_id" not in query:
            query = await self.policy.scoped(path[1] if path[1:] else query.get("project_id"), query)
        if (answer := (await self.request("GET", *path, query=query)).json()) is None:
            raise Unavailable("Redmine's answer arrived with no body", "Try again")
        await self.policy.check_answer(path, answer)
        return answer

    async def issue(self, issue_id: int, *include: str) -> RawIssue:
        """One issue, with the lists that `include` names."""
        issue: RawIssue = (await self.get("issues", issue_id, include=",".join(include) or None))["issue"]
        return issue

    async def issues_by_id(self, ids: Iterable[int], **filters: Any) -> list[RawIssue]:
        """Those that the caller may see, that --allow admits and that match."""
        wanted = sorted(set(ids))
        batches = (",".join(map(str, wanted[start : start + PAGE_CAP])) for start in range(0, len(wanted), PAGE_CAP))
        query = {"status_id": "*", "limit": PAGE_CAP, **filters}
        answers = await gather_limited(lambda batch: self.get("issues", issue_id=batch, **query), batches)
        return [issue for answer in answers for issue in answer["issues"]]

    async def count_issues(self, **filters: Any) -> int:
        """In any status, unless the filters say otherwise."""
        return int((await self.get("issues", limit=1, **{"status_id": "*", **filters}))["total_count"])

    async def projects(self) -> list[Json]:
        """The active and closed projects that the user sees and --allow admits."""
        return [raw for raw in await self.all_projects() if self.policy.allows(raw["identifier"])]

    async def all_projects(self) -> list[Json]:
        """Whether --allow admits them or not."""
        load = partial(self.get_all, "projects", key="projects", status=ACTIVE_OR_CLOSED)
        return await self.cached_in_call("projects", load)

    async def subprojects(self, project_id: int) -> list[Json]:
        """At every depth, whether --allow admits them or not."""
        projects = await self.all_projects()
        below = _with_descendants({project_id}, projects)
        if self.policy.is_confined:  # otherwise Redmine itself picks the subprojects of a list
            orphans = await self.cached_in_call(("orphans", project_id), partial(self._orphans, project_id, projects))
            below = _with_descendants(below | orphans, projects)
        return [raw for raw in projects if raw["id"] in below and raw["id"] != project_id]

    async def _orphans(self, project_id: int, projects: list[Json]) -> set[int]:
        """Its subprojects whose parent the user cannot see. They are listed with none, as top projects are."""
        ids = [raw["id"] for raw in projects]
        later = projects[ids.index(project_id) + 1 :] if project_id in ids else []
        orphans: set[int] = set()
        for raw in later:
            if "parent" in raw:
                continue
            query = {"q": raw["identifier"], "projects": 1, "scope": "subprojects"}
            found = await self.get_all("projects", project_id, "search", key="results", **query)
            if not any(hit["type"] == "project" and hit["id"] == raw["id"] for hit in found):
                break  # the list is in the tree's order, so no later one is below it either
            orphans.add(raw["id"])
        return orphans

    async def page(
        self, *path: Segment, key: str, paging: OffsetPaging, view: Callable[[Any], Any] = dict, **query: Any
    ) -> Page[Any]:
        """One page, of any size, of the list in the field `key`."""
        items, total = await self._window(path, key, paging.offset, paging.limit, query)
        return paging.wrap([view(item) for item in items], total)

    async def get_all(self, *path: Segment, key: str, **query: Any) -> list[Any]:
        """The whole of a paged list."""
        items, _ = await self._window(path, key, 0, None, query)
        return items

    async def cached(self, key: Hashable, load: Callable[[], Awaitable[Value]]) -> Value:
        return (await asyncio.gather(super().cached(key, load), self._confirm_key()))[0]

    def path(self, *path: Segment) -> str:
        return build_path(*path) + ".json"

    async def failure(self, response: Response, *path: Segment) -> Failure:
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
        if not self.http.token:
            return
        if self.call.operation.effect is Effect.READ and not isinstance(self.http.token, Bearer):
            # `me` makes Redmine count the user's issues. The account does not, but Redmine 7 closes that to OAuth.
            await self.cached_in_call("account", partial(self._user_at, "my", "account"))
        else:
            await self.me()  # which a write nearly always needs

    async def _user_at(self, *path: Segment, **query: Any) -> Json:
        response = await self.http.send("GET", self.path(*path), query)
        if response.status == 403:
            next_step = "An administrator can enable it under Administration, Settings, API"
            raise Forbidden("Redmine's REST API is switched off", next_step)
        if response.status == 404:
            raise Unavailable(f"No Redmine answers at {self.http.instance.url}", "Check the URL")
        if not response.ok:
            raise await self.failure(response, *path)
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
            later = await gather_limited(partial(self._page_from, path, query, end), starts)
            if all(body["total_count"] == total for body in later):
                return [item for body in (first, *later) for item in body[key]], total
        raise Conflict("The list kept changing while its pages were read", "Try again, or narrow the filters")


class WholeRedmine(Redmine):
    """For what Redmine does not tell the project of. --allow cannot confine that."""

    needs_whole_instance = True
