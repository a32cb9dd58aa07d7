"""What the clients of both back ends share. A path is given as segments, each of which is escaped."""

import asyncio
import hashlib
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import httpx2

from forgehand.core.config.credentials import Bearer
from forgehand.core.config.instances import DEFAULT
from forgehand.core.errors import Failure
from forgehand.core.http.connection import Connection, Segment
from forgehand.core.http.responses import Response
from forgehand.core.http.seen_texts import SeenTexts
from forgehand.core.operations import Call, Resource
from forgehand.core.replies import Continuation, Delegation
from forgehand.core.writes import Deleted, Write

Json = dict[str, Any]
Raw = Mapping[str, Any]  # any record from a server; `records.py` of each back end types the main ones
Value = TypeVar("Value")

CACHED_SECONDS = 60


@dataclass(frozen=True)
class Client(ABC):
    """One call's access to one instance. Keyword arguments of a read are its query; None leaves one out."""

    call: Call
    http: Connection

    @abstractmethod
    def path(self, *path: Segment) -> str:
        """The path of a request's URL."""

    @abstractmethod
    async def authorise(self, method: str, path: Sequence[Segment]) -> None:
        """Refuses a request that the back end's policy forbids."""

    @abstractmethod
    async def failure(self, response: Response, *path: Segment) -> Failure:
        """The error for an answer that is not a success."""

    @abstractmethod
    async def get(self, *path: Segment, **query: Any) -> Any:
        """The decoded answer, without what --allow excludes."""

    async def send(self, method: str, *path: Segment, query: Json | None = None, **body: Any) -> Response:
        """The answer, whatever its status."""
        await self.authorise(method, path)
        return await self.http.send(method, self.path(*path), query, **body)

    async def request(self, method: str, *path: Segment, query: Json | None = None, **body: Any) -> Response:
        response = await self.send(method, *path, query=query, **body)
        if not response.ok:
            raise await self.failure(response, *path)
        return response

    @asynccontextmanager
    async def stream(self, *path: Segment, **query: Any) -> AsyncIterator[httpx2.Response]:
        """A successful read of a file whose body is still to come, from the instance or its storage."""
        await self.authorise("GET", path)
        async with self.http.download(self.path(*path), query) as answer:
            if not answer.is_success:
                raise await self.failure(await self.http.read(answer), *path)
            yield answer

    async def find(self, *path: Segment, **query: Any) -> Any:
        """Like `get`, but None for what does not exist."""
        return await _unless((404,), self.get(*path, **query))

    async def find_visible(self, *path: Segment, **query: Any) -> Any:
        """Like `find`, but also None for what this user may not see."""
        return await _unless((403, 404), self.get(*path, **query))

    def write_by(self, send: Callable[[], Awaitable[Any]]) -> Write:
        return Write(send, lambda name: name if "." in name else self.call.operation.naming(name))

    async def delete(
        self,
        *path: Segment,
        what: str,
        check_with: str,
        find: Callable[[], Awaitable[object]] | None = None,
        **query: Any,
    ) -> Deleted:
        """Deletes what is known to be there. `find` gives it while it is, where a GET of `path` cannot tell."""

        async def is_gone() -> bool:
            return not await (find() if find else self.find(*path))

        write = Write(lambda: self.request("DELETE", *path, query=query))
        await write.ensure(is_gone, check_with, otherwise=f"{what} is still there")
        return Deleted(what)

    async def cached(self, key: Hashable, load: Callable[[], Awaitable[Value]]) -> Value:
        """For a minute, and for this token. Only for what every user may know, or once access is confirmed."""
        return await self.call.shared.cached((self.http.instance, self.http.token, key), CACHED_SECONDS, load)

    async def cached_in_call(self, key: Hashable, load: Callable[[], Awaitable[Value]]) -> Value:
        """For anything else, so that a right that is revoked is gone with the next call."""
        return await self.call.cached((self.http.instance, key), load)

    def lock(self, *key: Hashable) -> asyncio.Lock:
        """Held from a read to its write, so that this process's parallel calls cannot undo one another."""
        return self.call.shared.get_or_create((self.http.instance, str(self.address).casefold(), *key), asyncio.Lock)

    @property
    def seen(self) -> SeenTexts:
        reader = self.call.shared.readers.of((self.http.instance, self._user))
        return SeenTexts(reader, str(self.address).casefold())

    @property
    def _user(self) -> str:
        """Who is calling, in a form that outlasts a token's renewal and takes no request."""
        token = self.http.token
        if self.call.caller.tokens is None:
            return "the server's own user"
        if isinstance(token, Bearer) and token.holder:
            return token.holder
        return hashlib.sha256((token or "").encode()).hexdigest()

    @property
    def address(self) -> Json:
        """The arguments that lead a tool here. The instance is named only if it is not the default."""
        instance = self.http.instance
        is_implied = instance.name == DEFAULT or len(self.call.settings.instances_of(instance.backend)) == 1
        return {"instance": None if is_implied else instance.name}

    def continuation(self, tool: str, **arguments: Any) -> Continuation:
        """For a marker. Give the tool's name and arguments as on the wire."""
        return Continuation(tool, self._with_address(arguments))

    def delegation(self, tool: str, **arguments: Any) -> Delegation:
        return Delegation(tool, self._with_address(arguments))

    def uri(self, resource: Resource, **variables: object) -> str:
        return resource.uri(**self._with_address(variables))

    def _with_address(self, arguments: Json) -> Json:
        given = self.address | arguments
        return given | {"instance": given.pop("instance")}  # last, as in a schema


async def _unless(statuses: tuple[int, ...], reading: Awaitable[Any]) -> Any:
    try:
        return await reading
    except Failure as failure:
        if failure.status not in statuses:
            raise
        return None
