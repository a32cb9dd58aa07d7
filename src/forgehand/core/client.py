"""What the clients of both back ends share. A path is given as segments, each of which is escaped."""

import asyncio
import hashlib
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import httpx2

from forgehand.core.config.credentials import across_renewals
from forgehand.core.config.instances import DEFAULT
from forgehand.core.errors import Failure, Unauthenticated
from forgehand.core.http.connection import Connection, Segment
from forgehand.core.http.responses import Response
from forgehand.core.http.seen_texts import Readers, SeenTexts
from forgehand.core.http.token_owners import Owner
from forgehand.core.journal.entries import User
from forgehand.core.operations import Call, Resource
from forgehand.core.operations.call import Target
from forgehand.core.replies import Continuation, Delegation
from forgehand.core.writes import Deleted, Fields, Write
from forgehand.core.writes.gate import request_through_gate
from forgehand.core.writes.holding import foresee
from forgehand.core.writes.tracking import Shape

Value = TypeVar("Value")

CACHED_SECONDS = 60


@dataclass(frozen=True)
class Client(ABC):
    """One call's access to one instance. Keyword arguments of a read are its query; None leaves one out."""

    call: Call
    http: Connection

    def __post_init__(self) -> None:
        self.call.sites.setdefault(self.http.instance, self)

    @abstractmethod
    async def user(self) -> User | None:
        """The token's user, if the instance tells."""

    @abstractmethod
    async def public_destination(self, target: Target) -> str | None:
        """The place's `label` if what the request stores may be read in public."""

    def label(self, place: str) -> str:
        """A place as people and the memory of what was read name it."""
        return f"{place} on {self.http.instance.url.partition('://')[2]}"

    async def is_open(self, *path: Segment) -> bool:
        """Whether anything on the instance can be public. `path` is one that it then shows to anonymous visitors."""
        instance = self.http.instance
        if instance.is_open is not None:
            return instance.is_open

        async def ask() -> bool:
            try:
                response = await self.http.anonymous.get(self.path(*path), {"page": 1, "limit": 1})
            except Unauthenticated:  # a login page
                return False
            return response.status not in (401, 403)

        try:
            return await self.call.shared.cached((instance, "is open"), CACHED_SECONDS, ask)
        except Failure:
            return True

    @abstractmethod
    def page_of(self, path: Sequence[Segment]) -> str:
        """The web page nearest to what a path names."""

    @abstractmethod
    def from_root(self, path: Sequence[Segment]) -> Sequence[Segment]:
        """The path as the client of the whole instance takes it."""

    @abstractmethod
    def list_of_new(self, path: Sequence[Segment]) -> Sequence[Segment]:
        """The path from the root below which a record that is posted to `path` is then found by its id."""

    @abstractmethod
    def path(self, *path: Segment) -> str:
        """The path of a request's URL."""

    @abstractmethod
    async def judge(self, target: Target) -> None:
        """Refuses a write that --deny or --branches forbids."""

    @abstractmethod
    async def authorise(self, method: str, path: Sequence[Segment]) -> None:
        """Refuses a request that the back end's policy forbids."""

    @abstractmethod
    async def failure(self, response: Response, *path: Segment) -> Failure:
        """The error for an answer that is not a success."""

    @abstractmethod
    def place_of(self, path: Sequence[Segment]) -> str | None:
        """The repository or project that a path names."""

    @abstractmethod
    async def get(self, kind: type[Value], *path: Segment, key: str | None = None, **query: Any) -> Value:
        """The response as a `Record` or a list of them, without what --allow excludes.

        `key` names any wrapping field.
        """

    async def find(self, kind: type[Value], *path: Segment, key: str | None = None, **query: Any) -> Value | None:
        """Like `get`, but None for what does not exist."""
        return await _unless((404,), self.get(kind, *path, key=key, **query))

    async def find_visible(
        self, kind: type[Value], *path: Segment, key: str | None = None, **query: Any
    ) -> Value | None:
        """Like `find`, but also None for what this user may not see."""
        return await _unless((403, 404), self.get(kind, *path, key=key, **query))

    async def exists(self, *path: Segment) -> bool:
        """Checks only the status, so it also works for a route that returns 204."""
        response = await self.response(*path)
        if not response.ok and response.status != 404:
            raise await self.failure(response, *path)
        return response.ok

    async def response(self, *path: Segment, **query: Any) -> Response:
        """The answer to a GET, whatever its status."""
        await self.authorise("GET", path)
        return await self.http.get(self.path(*path), query)

    async def success(self, *path: Segment, **query: Any) -> Response:
        """Like `response`, but a refusal raises."""
        response = await self.response(*path, **query)
        if not response.ok:
            raise await self.failure(response, *path)
        return response

    @asynccontextmanager
    async def stream(self, *path: Segment, **query: Any) -> AsyncIterator[httpx2.Response]:
        """Starts downloading a file from the instance or its storage. The body has not been read yet."""
        await self.authorise("GET", path)
        async with self.http.download(self.path(*path), query) as answer:
            if not answer.is_success:
                raise await self.failure(await self.http.read(answer), *path)
            yield answer

    def write_request(
        self, method: str, *path: Segment, query: Fields | None = None, key: str | None = None, **body: Any
    ) -> Write:
        """Any write. `body` is httpx's: `json`, `content`, `files`, `headers`. `key` wraps the answer, if anything."""

        def naming(name: str) -> str:
            return name if "." in name else self.call.operation.naming(name)

        def refusal(response: Response) -> Awaitable[Failure]:
            return self.failure(response, *path)

        sent = body.get("json") or {}
        fields = sent.get(key, sent)
        shape = Shape(method, self.from_root(path), self.list_of_new(path), key, fields, self.page_of(path))
        return Write(lambda: self._change(method, path, query, body), refusal, naming, self.call.recorder, shape)

    async def _change(self, method: str, path: Sequence[Segment], query: Fields | None, body: Fields) -> Response:
        await self.authorise(method, path)
        target = Target(
            self.http.instance, self.place_of(path), method, self.path(*path), fields=body.get("json") or {}
        )
        return await request_through_gate(self.call, self.http, target, query, **body)

    async def foresee_hold(self, method: str, *paths: Sequence[Segment], **fields: Any) -> None:
        """For a dry run, whose reply then says whether those requests would be held."""
        instance = self.http.instance
        targets = (Target(instance, self.place_of(path), method, self.path(*path), fields=fields) for path in paths)
        await foresee(self.call, targets)

    async def delete(
        self,
        *path: Segment,
        what: str,
        check_with: str,
        find: Callable[[], Awaitable[object]] | None = None,
        old: object = None,
        **query: Any,
    ) -> Deleted:
        """Deletes something known to exist. If a GET of `path` cannot show whether it still exists, pass `find`.

        `old` is the record, whose values the journal then keeps.
        """

        async def is_gone() -> bool:
            return not await (find() if find else self.exists(*path))

        write = self.write_request("DELETE", *path, query=query)
        with write.tracked(write.shape.removing(what, old)):
            await write.ensure(is_gone, check_with, otherwise=f"{what} is still there")
        return Deleted(what)

    async def cached(self, key: Hashable, load: Callable[[], Awaitable[Value]]) -> Value:
        """Caches for a minute, per token. Use it only for data that every user may see, or after confirming access."""
        return await self.call.shared.cached((self.http.instance, self.http.token, key), CACHED_SECONDS, load)

    async def cached_in_call(self, key: Hashable, load: Callable[[], Awaitable[Value]]) -> Value:
        """Caches for this call only, so that a revoked permission takes effect in the next call."""
        return await self.call.cached((self.http.instance, key), load)

    def lock(self, *key: Hashable) -> asyncio.Lock:
        """Held from a read to its write, so that this process's parallel calls cannot undo one another."""
        return self.call.shared.get_or_create((self.http.instance, str(self.address).casefold(), *key), asyncio.Lock)

    @property
    def seen(self) -> SeenTexts:
        readers = self.call.shared.readers if self.call.shows_texts else Readers()
        reader = readers.of((self.http.instance, self._user))
        return SeenTexts(reader, str(self.address).casefold())

    @property
    def token_owner(self) -> Owner | None:
        """Under --auth per-user, where only the instance can tell the log who is calling."""
        token = (self.call.caller.tokens or {}).get(self.http.instance)
        if token and self.call.settings.auth == "per-user":
            return self.call.shared.owners.of(self.http.instance, token)
        return None

    @property
    def _user(self) -> str:
        """Identifies the caller without a request, in a form that stays the same when the token is renewed."""
        if self.call.caller.tokens is None:
            return "the server's own user"
        return hashlib.sha256((across_renewals(self.http.token) or "").encode()).hexdigest()

    @property
    def address(self) -> dict[str, Any]:
        """The arguments that point a tool at this place. The instance is named only if it is not the default."""
        instance = self.http.instance
        is_implied = instance.name == DEFAULT or len(self.call.settings.instances_of(instance.backend)) == 1
        return {"instance": None if is_implied else instance.name}

    def continuation(self, tool: str, **arguments: Any) -> Continuation:
        """The follow-up call for a truncation marker. Give the tool's name and arguments as on the wire."""
        return Continuation(tool, self._with_address(arguments))

    def delegation(self, tool: str, **arguments: Any) -> Delegation:
        return Delegation(tool, self._with_address(arguments))

    def uri(self, resource: Resource, **variables: object) -> str:
        return resource.uri(**self._with_address(variables))

    def _with_address(self, arguments: dict[str, Any]) -> dict[str, Any]:
        given = self.address | arguments
        return given | {"instance": given.pop("instance")}  # last, as in a schema


async def _unless(statuses: tuple[int, ...], reading: Awaitable[Value]) -> Value | None:
    try:
        return await reading
    except Failure as failure:
        if failure.status not in statuses:
            raise
        return None
