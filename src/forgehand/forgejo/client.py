"""The forge's API as verbs."""

import re
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self, TypeVar, cast

import httpx2

from forgehand.core.client import Client
from forgehand.core.config.instances import FORGEJO
from forgehand.core.errors import Failure, InvalidInput, NotFound, Unauthenticated
from forgehand.core.http.connection import Segment, build_path
from forgehand.core.http.responses import Response
from forgehand.core.journal.entries import User
from forgehand.core.logs import current_entry
from forgehand.core.operations import Call, Group, Page, Paging
from forgehand.core.operations.call import Target
from forgehand.core.records import Record, converted, list_of
from forgehand.core.writes import Fields, Write
from forgehand.forgejo.audience.authors import Authors
from forgehand.forgejo.audience.destinations import Destinations
from forgehand.forgejo.audience.noting import Notes
from forgehand.forgejo.audience.places import Places
from forgehand.forgejo.audience.routes import Route
from forgehand.forgejo.effects import judge
from forgehand.forgejo.paging import MOST_LISTED, PagedList, Span, too_long
from forgehand.forgejo.policy import Policy
from forgehand.forgejo.products import Product
from forgehand.forgejo.records import RawIssue, RawRepository, RawUser, login
from forgehand.forgejo.refusals import MissingScope, refusal, renamed_by

Item = TypeVar("Item")
Value = TypeVar("Value")

_USUAL_PAGE_CAP = 50


class _ApiSettings(Record, frozen=True):
    max_response_items: int = 0


@dataclass(frozen=True)
class Api(Client):
    """The endpoints below one prefix."""

    prefix: tuple[Segment, ...]
    is_noted: bool = field(default=True, kw_only=True)

    async def judge(self, target: Target) -> None:
        await judge(self.forge, target)

    async def authorise(self, method: str, path: Sequence[Segment]) -> None:
        self.policy.check_request(method, (*self.prefix, *path))

    def place_of(self, path: Sequence[Segment]) -> str | None:
        match (*self.prefix, *path):
            case ("repos", owner, name, *_) | ("teams", _, "repos", owner, name):
                return f"{owner}/{name}"
        return None

    async def user(self) -> User | None:
        """A token limited to chosen repositories cannot look up its user, but it can list what that user opened."""

        async def load() -> RawUser | None:
            with suppress(MissingScope):
                return await self.forge.get(RawUser, "user")
            with suppress(MissingScope):
                query = {"created": True, "state": "all", "page": 1, "limit": 1}
                opened = (await self.forge.unnoted.success("repos", "issues", "search", **query)).decode(list[RawIssue])
                return opened[0].user if opened else None
            return None

        found = await self.cached("me", load)
        return User(found.id, found.login) if found else None

    async def public_destination(self, target: Target) -> str | None:
        return await self.destinations.public(target)

    @property
    def notes(self) -> Notes:
        """For what is read past this client, such as by git."""
        return Notes(self.call, *self._first.look_ups)

    @property
    def destinations(self) -> Destinations:
        return Destinations(self.call, *self._first.look_ups)

    @property
    def unnoted(self) -> Self:
        """For a read of which no reply shows any text, and that should not count as reading something private."""
        return replace(self, is_noted=False)

    @property
    def anonymous(self) -> Self:
        return replace(self, http=self.http.anonymous, is_noted=False)

    @property
    def _first(self) -> "Api":
        """The call's first client of this instance, which keeps the look-ups for all."""
        return cast(Api, self.call.sites[self.http.instance])

    @cached_property
    def look_ups(self) -> tuple[Places, Authors]:
        places = Places(self.forge.unnoted)
        return places, Authors(places)

    @property
    def _is_noting(self) -> bool:
        return self.is_noted and self.call.operation.kind != "completion"  # which a person's client shows, not a model

    async def response(self, *path: Segment, **query: Any) -> Response:
        if not self._is_noting:
            return await super().response(*path, **query)
        route = await self._begin_reading(path)
        is_looked_up = route.inside("") or route.outside("orgs/[^/]+")
        if is_looked_up and not self.call.recorder.items:  # and no write has changed it since
            response = await self.notes.places.record(*map(str, self.from_root(path)))
        else:
            response = await super().response(*path, **query)
        if response.ok:
            await self.notes.answered(route, query, response.json)
        return response

    @asynccontextmanager
    async def stream(self, *path: Segment, **query: Any) -> AsyncIterator[httpx2.Response]:
        route = await self._begin_reading(path)
        async with super().stream(*path, **query) as answer:
            await self.notes.answered(route, query, lambda: None)
            yield answer

    async def _begin_reading(self, path: Sequence[Segment]) -> Route:
        self.path(*path)  # an unusable name starts no look-up
        await self.authorise("GET", path)
        route = Route.of(self.from_root(path))
        self.notes.begin(route)
        return route

    async def _change(self, method: str, path: Sequence[Segment], query: Fields | None, body: Fields) -> Response:
        await self.authorise(method, path)
        route = Route.of(self.from_root(path))
        await self.destinations.note_copies(method, route, body.get("json") or {})
        response = await super()._change(method, path, query, body)
        if response.ok and self.is_noted:
            self.notes.screen_stored(route, response)
        return response

    def page_of(self, path: Sequence[Segment]) -> str:
        match self.from_root(path):
            case ("repos", owner, name, "issues" | "pulls" as area, int(index), *_):
                return self.http.instance.url + build_path(owner, name, area, index)
            case ("repos", owner, name, *_):
                return self.http.instance.url + build_path(owner, name)
            case ("orgs", owner, *_):
                return self.http.instance.url + build_path(owner)
        return self.http.instance.url

    def from_root(self, path: Sequence[Segment]) -> Sequence[Segment]:
        return (*self.prefix, *path)

    def list_of_new(self, path: Sequence[Segment]) -> Sequence[Segment]:
        match self.from_root(path):
            case ("repos", owner, name, "issues", _, "comments"):
                return ("repos", owner, name, "issues", "comments")
        return self.from_root(path)

    async def get(self, kind: type[Value], *path: Segment, key: str | None = None, **query: Any) -> Value:
        return await self._screened(kind, path, (await self.success(*path, **query)).json(), key)

    async def find(self, kind: type[Value], *path: Segment, key: str | None = None, **query: Any) -> Value | None:
        response = await self.response(*path, **query)  # building the error for a 404 would cost another request
        if response.status in (204, 404):
            return None
        if not response.ok:
            raise await self.failure(response, *path)
        return await self._screened(kind, path, response.json(), key)

    async def download(self, *path: Segment, **query: Any) -> bytes:
        """A file's bytes. The forge may redirect to its object storage."""

        async def attempt() -> Response:
            async with self.stream(*path, **query) as answer:
                return await self.http.read(answer)

        return (await self.call.downloading(attempt)).body

    def write(self, method: str, *path: Segment, **fields: Any) -> Write:
        """A write whose JSON body holds the fields that are not None."""
        body = {name: value for name, value in fields.items() if value is not None}
        return self.write_request(method, *path, json=body if fields else None)

    async def has_access(self, *path: Segment) -> bool:
        """Like `exists`, for a membership. A user who has removed their own gets a redirect or a refusal."""
        response = await self.response(*path)
        if not response.ok and response.status not in (303, 403, 404):
            raise await self.failure(response, *path)
        return response.ok

    async def page(
        self,
        kind: type[Item],
        *path: Segment,
        paging: Paging,
        view: Callable[[Item], Value],
        key: str | None = None,
        **query: Any,
    ) -> Page[Value]:
        """One page, of any size, of a paged list of `kind`. `key` names the field that holds it, if it is wrapped."""
        if self.policy.spans_repositories((*self.prefix, *path)):
            return paging.slice([view(item) for item in await self.get_all(kind, *path, key=key, **query)])
        items, total, more = await self._span(path, range(paging.offset, paging.offset + paging.limit), key, query)
        return paging.wrap([view(item) for item in await self._screened_list(kind, path, items)], total, more=more)

    async def page_where(
        self,
        kind: type[Item],
        *path: Segment,
        paging: Paging,
        view: Callable[[Item], Value],
        keep: Callable[[Item], bool],
        key: str | None = None,
        **query: Any,
    ) -> Page[Value]:
        """A page of the items that `keep` accepts, for a filter that the forge lacks. Reads no further than needed."""
        kept: list[Item] = []
        read, batch = 0, await self.page_cap()
        while len(kept) <= paging.offset + paging.limit:
            if read >= MOST_LISTED:
                raise too_long()
            items, total, more = await self._span(path, range(read, read + batch), key, query)
            kept += filter(keep, await self._screened_list(kind, path, items))
            read += batch
            if total is not None:
                more = read < total
            if not more:
                return paging.slice([view(item) for item in kept])
            batch = min(read, 10 * await self.page_cap())  # a long search reads several pages at once
        return paging.wrap([view(item) for item in kept[paging.offset :][: paging.limit]], None, more=True)

    async def get_all(self, kind: type[Item], *path: Segment, key: str | None = None, **query: Any) -> list[Item]:
        """A whole paged list."""
        items, _, more = await self._span(path, range(MOST_LISTED), key, query)
        if more:
            raise too_long()
        return await self._screened_list(kind, path, items)

    async def get_first(self, kind: type[Item], *path: Segment, count: int, **query: Any) -> tuple[list[Item], int]:
        """The start of a paged list, and how many items are left.

        If the total is unknown and more may follow, that is 1.
        """
        items, total, more = await self._span(path, range(count), None, query)
        left = int(more) if total is None else max(total - count, 0)
        return await self._screened_list(kind, path, items), left

    async def page_cap(self) -> int:
        # The forge silently lowers a larger limit, which would shift every later page.
        async def load() -> int:
            limits = await self.forge.find(_ApiSettings, "settings", "api") or _ApiSettings()
            return limits.max_response_items or _USUAL_PAGE_CAP

        return await self.call.shared.cached((self.http.instance, "page cap"), 3600, load)

    async def product(self) -> Product:
        async def load() -> Product:
            version, _, suffix = (await self.forge.get(str, "version", key="version")).partition("+")
            # Forgejo's version suffix names the Gitea it came from. A build may lack the suffix, but always has
            # Forgejo's own API.
            if "gitea" in suffix or (await self.http.get(build_path("api", "forgejo", "v1", "version"))).ok:
                return Product("Forgejo", version)
            return Product("Gitea", version)

        return await self.forge.cached("product", load)

    @property
    def policy(self) -> Policy:
        return Policy(self.call.settings.allowlist)

    def path(self, *path: Segment) -> str:
        return build_path("api", "v1", *self.prefix, *path)

    @property
    def forge(self) -> "Forge":
        return Forge(self.call, self.http, (), is_noted=self.is_noted)

    async def failure(self, response: Response, *path: Segment) -> Failure:
        status = response.status
        if status in (301, 307, 308) and (renamed := renamed_by(self.path(*path), response)):
            if "/" in renamed[1] and not self.policy.allows(renamed[1]):
                return self.call.settings.allowlist.refusal(FORGEJO, f"{renamed[0]} was moved, and")
            if "/" in renamed[1]:
                before, after = (self.forge.repo(*name.split("/", 1)) for name in renamed)
                before.seen.carry_to(after.seen)
            return NotFound(f"{renamed[0]} was renamed to {renamed[1]}", "Call again with the new name")
        if status == 401 and (failure := self.http.sign_in_failure()):
            return failure
        if status in (401, 403) and not self.http.token:
            return Unauthenticated("This needs a token", self.call.how_to_give_token(self.http.instance), status=status)
        if status == 404:
            wanted = "/".join(map(str, (*self.prefix, *path)))
            cause = f"The forge has no {wanted}, or hides it from this token"
            return NotFound(cause, "Check the names and numbers", status=status)
        return refusal(response)

    async def _screened(self, kind: type[Value], path: Sequence[Segment], answer: object, key: str | None) -> Value:
        if key and isinstance(answer, dict):
            answer = answer.get(key)
        answer = self.policy.filtered(self.from_root(path), answer)
        if self._is_noting:
            await self.notes.screen(Route.of(self.from_root(path)), answer)
        return converted(kind, answer)

    async def _screened_list(self, kind: type[Item], path: Sequence[Segment], items: list[object]) -> list[Item]:
        return await self._screened(list_of(kind), path, items, None)

    async def _span(self, path: Sequence[Segment], span: range, key: str | None, query: Fields) -> Span:
        paged = PagedList(partial(self.success, *path, **query), key)
        return await paged.span(span, await self.page_cap())


@dataclass(frozen=True)
class Forge(Api, Group):
    """One instance."""

    @classmethod
    def provide(cls, call: Call, instance: str | None = None) -> Self:
        forge = cls(call, call.connect(FORGEJO, instance), ())

        async def ask() -> str:
            return (await forge.get(RawUser, "user")).login

        if owner := forge.token_owner:
            call.shared.owners.look_up(owner, call.caller.identity, ask)
        return forge

    def repo(self, owner: str, name: str) -> "Repo":
        return Repo.provide(self, owner, name)

    async def me(self) -> str:
        """The login of the token's user."""
        if name := await self.me_if_known():
            return name
        cause = "The token lacks the scope read:user, so the forge does not tell whose it is"
        raise MissingScope(cause, "Pass a login in place of me, or make a token that has it", status=403)

    async def me_if_known(self) -> str | None:
        user = await self.user()
        return user.login if user else None

    async def may_be_me(self, user: RawUser | None) -> bool:
        return await self.me_if_known() in (None, login(user))


class WholeForge(Forge):
    """For things outside any repository, such as a team. --allow cannot confine that."""

    needs_whole_instance = True


@dataclass(frozen=True)
class Repo(Api, Group):
    """One repository. Paths are relative to it."""

    owner: str
    name: str

    @classmethod
    def provide(cls, forge: Forge, owner: str, repo: str) -> Self:
        owner, name = owner.strip(), repo.strip().removesuffix(".git")
        name = re.sub(f"^{re.escape(owner)}/", "", name, flags=re.IGNORECASE)
        for part in (owner, name):
            if not re.fullmatch(r"(?!\.\.?$)[\w.-]{1,100}", part):
                raise InvalidInput(f"{part[:100]!r} is no owner or repository name", "Pass each on its own")
        current_entry().repositories.append(f"{owner}/{name}")
        forge.policy.require(f"{owner}/{name}")
        return cls(forge.call, forge.http, ("repos", owner, name), owner, name, is_noted=forge.is_noted)

    @property
    def full_name(self) -> str:
        return f"{self.owner}/{self.name}"

    async def about(self) -> RawRepository:
        """The repository's own record, asked for once in a call."""
        return await self.cached_in_call(("about", self.full_name), lambda: self.get(RawRepository))

    async def new_name(self) -> str | None:
        """The full name to which the forge redirects, if the repository or its owner was renamed."""
        response = await self.cached_in_call(("new name", self.full_name), self.response)
        renamed = renamed_by(self.path(), response)
        return renamed[1] if renamed and "/" in renamed[1] else None

    async def failure(self, response: Response, *path: Segment) -> Failure:
        if response.status == 404 and (not path or (await self.response()).status == 404):
            cause = f"There is no repository {self.full_name}, or it is hidden from this token"
            return NotFound(cause, "Check the owner and name", status=404)
        return await super().failure(response, *path)

    @property
    def address(self) -> dict[str, Any]:
        return {"owner": self.owner, "repo": self.name, **super().address}
