"""Serves one client on standard input and output."""

import asyncio
from dataclasses import dataclass
from typing import IO, Any, Self, cast

import anyio
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage
from mcp_types import JSONRPCError, JSONRPCNotification, JSONRPCRequest, JSONRPCResponse

from forgehand.core.operations import Effect
from forgehand.core.operations.dispatch import Dispatcher
from forgehand.core.operations.index import all_tools
from forgehand.server.greeting import EarlyInput
from forgehand.server.protocol import build_server


async def serve_stdio(dispatcher: Dispatcher, early: EarlyInput | None) -> None:
    server = build_server(dispatcher)
    answered = early.hand_over() if early else None
    connecting = asyncio.create_task(dispatcher.shared.connect_early(dispatcher.settings))
    writes = _OpenWrites()
    async with stdio_server(anyio.wrap_file(cast(IO[str], early)) if early else None) as (incoming, outgoing):
        options = server.create_initialization_options()
        await server.run(_Incoming(incoming, writes), _Outgoing(outgoing, writes, answered), options)
    connecting.cancel()


class _OpenWrites:
    """The calls of write tools that the client still awaits an answer to."""

    def __init__(self) -> None:
        self._tools = {tool.name for tool in all_tools() if tool.effect is not Effect.READ}
        self._ids: set[str] = set()
        self._one_closed = asyncio.Event()

    def received(self, message: object) -> None:
        if isinstance(message, JSONRPCRequest) and message.method == "tools/call":
            if str((message.params or {}).get("name")) in self._tools:
                self._ids.add(str(message.id))
        elif isinstance(message, JSONRPCNotification) and message.method == "notifications/cancelled":
            self._close((message.params or {}).get("requestId"))

    def sent(self, message: object) -> None:
        if isinstance(message, JSONRPCResponse | JSONRPCError):
            self._close(message.id)

    async def wait_until_answered(self) -> None:
        while self._ids:
            self._one_closed.clear()
            await self._one_closed.wait()

    def _close(self, request_id: object) -> None:
        self._ids.discard(str(request_id))
        self._one_closed.set()


@dataclass
class _Stream:
    stream: Any
    writes: _OpenWrites

    async def aclose(self) -> None:
        await self.stream.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


class _Incoming(_Stream):
    """The stream from the client. It ends only once each write is answered, since the SDK then cancels every call."""

    async def receive(self) -> SessionMessage | Exception:
        try:
            item: SessionMessage | Exception = await self.stream.receive()
        except anyio.EndOfStream:
            await self.writes.wait_until_answered()
            raise
        if isinstance(item, SessionMessage):
            self.writes.received(item.message)
        return item

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> SessionMessage | Exception:
        try:
            return await self.receive()
        except anyio.EndOfStream:
            raise StopAsyncIteration from None


@dataclass
class _Outgoing(_Stream):
    """The stream to the client, less the SDK's answer to a request that was answered before it had loaded."""

    answered: int | str | None

    async def send(self, item: SessionMessage, /) -> None:
        if self.answered is not None and getattr(item.message, "id", None) == self.answered:
            self.answered = None
        else:
            await self.stream.send(item)
            self.writes.sent(item.message)
