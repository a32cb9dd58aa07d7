"""Reading Redmine's API. Each path gets `.json`. `client.py` adds the policy, which itself reads through this."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self, TypeVar

from forgehand.core.client import Client
from forgehand.core.config.credentials import Bearer
from forgehand.core.config.instances import REDMINE
from forgehand.core.errors import Conflict, Failure, Forbidden, NotFound, Unauthenticated, Unavailable, Unsupported
from forgehand.core.http.connection import Segment, build_path
from forgehand.core.http.responses import Response
from forgehand.core.journal.entries import User
from forgehand.core.operations import Effect, OffsetPaging, Page
from forgehand.core.parallel import gather_limited
from forgehand.core.records import Record, converted, list_of
from forgehand.core.writes import Fields
from forgehand.redmine.places import Places
from forgehand.redmine.records import RawIssue, RawProject, RawUser

Item = TypeVar("Item")
Value = TypeVar("Value")

PAGE_CAP = 100
MOST_LISTED = 50_000
ACTIVE_OR_CLOSED = "1|5"
_READINGS = 3


class RawCounted(Record, frozen=True):
    total_count: int = 0


class _Hit(Record, frozen=True):
    id: int = 0
    type: str = ""


@dataclass(frozen=True)
class Api(Client):
    places: Places = field(default_factory=Places, compare=False, repr=False)
    notes_reads: bool = True

    @property
    def unshown(self) -> Self:
        """For a read of which the reply shows no text. What it finds is neither noted nor screened."""
        return replace(self, notes_reads=False)

    async def me(self) -> RawUser:
        """The key's user, with their memberships."""
        return await self.cached_in_call("me", partial(self._user_at, "users", "current", include="memberships"))

    async def user(self) -> User:
        me = await self.me()
        return User(me.id, me.login)

    async def response(self, *path: Segment, **query: Any) -> Response:
        # Redmine serves a wrong key as anonymous, so a list would come back short with no error.
        return (await asyncio.gather(super().response(*path, **query), self.confirmed_user()))[0]

    async def cached(self, key: Hashable, load: Callable[[], Awaitable[Value]]) -> Value:
        return (await asyncio.gather(super().cached(key, load), self.confirmed_user()))[0]

    async def cached_unconfirmed(self, key: Hashable, load: Callable[[], Awaitable[Value]]) -> Value:
        """For a value that only serves another request, which confirms the key and so need not wait for that."""
        return await super().cached(key, load)

    async def issue(self, issue_id: int, *include: str) -> RawIssue:
        """One issue, with the lists that `include` names."""
        return await self.get(RawIssue, "issues", issue_id, key="issue", include=",".join(include) or None)

    async def issues_by_id(self, ids: Iterable[int], **filters: Any) -> list[RawIssue]:
        """The issues that the caller may see, that --allow admits and that match the filters."""
        wanted = sorted(set(ids))
        query = {"status_id": "*", "limit": PAGE_CAP, **filters}

        async def batch(start: int) -> list[RawIssue]:
            listed = ",".join(map(str, wanted[start : start + PAGE_CAP]))
            return await self.get(list[RawIssue], "issues", key="issues", issue_id=listed, **query)

        batches = await gather_limited(batch, range(0, len(wanted), PAGE_CAP))
        return [issue for found in batches for issue in found]

    async def count_issues(self, **filters: Any) -> int:
        """In any status, unless the filters say otherwise."""
        return (await self.get(RawCounted, "issues", limit=1, **{"status_id": "*", **filters})).total_count

    async def projects(self) -> list[RawProject]:
        """The active and closed projects that the user sees and --allow admits."""
        allowlist = self.call.settings.allowlist
        return [project for project in await self.all_projects() if allowlist.admits(REDMINE, project.identifier)]

    async def all_projects(self) -> list[RawProject]:
        """The projects, including those outside --allow."""
        return await self.cached_in_call(
            "projects", lambda: self.unshown.get_all(RawProject, "projects", key="projects", status=ACTIVE_OR_CLOSED)
        )

    async def subprojects(self, project_id: int) -> list[RawProject]:
        """The subprojects at every depth, including those outside --allow."""
        projects = await self.all_projects()
        below = _with_descendants({project_id}, projects)
        if self.call.settings.allowlist.confines(REDMINE):  # otherwise Redmine itself picks the subprojects of a list
            orphans = await self.cached_in_call(("orphans", project_id), partial(self._orphans, project_id, projects))
            below = _with_descendants(below | orphans, projects)
        return [project for project in projects if project.id in below and project.id != project_id]

    async def page(
        self,
        kind: type[Item],
        *path: Segment,
        key: str,
        paging: OffsetPaging,
        view: Callable[[Item], Value],
        **query: Any,
    ) -> Page[Value]:
        """One page, of any size, of the list of `kind` in the field `key`."""
        items, total = await self.window(kind, path, key, paging.offset, paging.limit, query)
        return paging.wrap([view(item) for item in items], total)

    async def get_all(self, kind: type[Item], *path: Segment, key: str, **query: Any) -> list[Item]:
        """The whole of a paged list."""
        items, _ = await self.window(kind, path, key, 0, None, query)
        return items

    async def window(
        self, kind: type[Item], path: Sequence[Segment], key: str, offset: int, limit: int | None, query: Fields
    ) -> tuple[list[Item], int]:
        """Some entries, and the list's total.

        Offsets shift if an entry is added or removed meanwhile, in which case the window is read again.
        """

        async def page(start: int, count: int) -> tuple[list[Item], int]:
            body = await self.get(object, *path, offset=start, limit=min(count, PAGE_CAP), **query)
            return converted(list_of(kind), body, key), converted(RawCounted, body).total_count

        for _ in range(_READINGS):
            first, total = await page(offset, limit or PAGE_CAP)
            if limit is None and total > MOST_LISTED:
                raise Unsupported(f"{total:,} entries match, over the limit of {MOST_LISTED:,}", "Narrow the filters")
            end = total if limit is None else min(total, offset + limit)
            spans = [(start, end - start) for start in range(offset + PAGE_CAP, end, PAGE_CAP)]
            later = await gather_limited(lambda span: page(*span), spans)
            if all(count == total for _, count in later):
                return first + [item for items, _ in later for item in items], total
        raise Conflict("The list kept changing while its pages were read", "Try again, or narrow the filters")

    def path(self, *path: Segment) -> str:
        return build_path(*path) + ".json"

    def place_of(self, path: Sequence[Segment]) -> str | None:
        project = self.places.home_of(path).project
        return project and self.places.identifier_of(project)

    def page_of(self, path: Sequence[Segment]) -> str:
        url = self.http.instance.url
        if len(path) > 1 and path[0] in ("issues", "versions", "news", "attachments", "groups"):
            return url + build_path(*path[:2])
        if issue_id := self.places.home_of(path).issue_id:
            return url + build_path("issues", issue_id)
        project = self.place_of(path)
        return url + build_path("projects", project) if project else url

    def from_root(self, path: Sequence[Segment]) -> Sequence[Segment]:
        return path

    def list_of_new(self, path: Sequence[Segment]) -> Sequence[Segment]:
        return path[-1:]

    async def failure(self, response: Response, *path: Segment) -> Failure:
        wanted, status = "/".join(map(str, path)), response.status
        if status == 401 and (failure := self.http.sign_in_failure()):
            return failure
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

    async def confirmed_user(self) -> RawUser | None:
        """Raises unless Redmine accepts the key. None if there is no key."""
        if not self.http.token:
            return None
        if self.call.operation.effect is Effect.READ and not isinstance(self.http.token, Bearer):
            # Asking for `me` makes Redmine count the user's issues. Asking for the account does not, but Redmine 7
            # refuses that to OAuth tokens.
            return await self.cached_in_call("account", partial(self._user_at, "my", "account"))
        return await self.me()  # a write nearly always needs this

    async def _user_at(self, *path: Segment, **query: Any) -> RawUser:
        response = await self.http.get(self.path(*path), query)
        if response.status == 403:
            next_step = "An administrator can enable it under Administration, Settings, API"
            raise Forbidden("Redmine's REST API is switched off", next_step)
        if response.status == 404:
            raise Unavailable(f"No Redmine answers at {self.http.instance.url}", "Check the URL")
        if not response.ok:
            raise await self.failure(response, *path)
        user = response.decode(RawUser, key="user")
        if owner := self.token_owner:
            owner.learn(user.login, self.call.caller.identity)
        return user

    async def _orphans(self, project_id: int, projects: list[RawProject]) -> set[int]:
        """Its subprojects whose parent the user cannot see.

        Redmine lists them without a parent, like top-level projects.
        """
        ids = [project.id for project in projects]
        later = projects[ids.index(project_id) + 1 :] if project_id in ids else []
        orphans: set[int] = set()
        for project in later:
            if project.parent:
                continue
            query: Fields = {"q": project.identifier, "projects": 1, "scope": "subprojects"}
            found = await self.unshown.get_all(_Hit, "projects", project_id, "search", key="results", **query)
            if _Hit(project.id, "project") not in found:
                break  # the list is in tree order, so no later project is below it either
            orphans.add(project.id)
        return orphans


def _with_descendants(ids: set[int], projects: list[RawProject]) -> set[int]:
    while True:
        children = {project.id for project in projects if project.parent and project.parent.id in ids}
        if children <= ids:
            return ids
        ids = ids | children
