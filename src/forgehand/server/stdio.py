"""Serves one client on standard input and output."""

import asyncio
import sys
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import anyio
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage
from mcp_types import JSONRPCError, JSONRPCNotification, JSONRPCRequest, JSONRPCResponse

from forgehand.core.operations import Effect
from forgehand.core.operations.deadlines import Deadlines
from forgehand.core.operations.dispatch import Dispatcher
from forgehand.core.operations.index import all_tools
from forgehand.server.protocol import build_server
from forgehand.server.telemetry import NO_TELEMETRY, Telemetry


async def serve_stdio(dispatcher: Dispatcher, telemetry: Telemetry = NO_TELEMETRY) -> None:
    server = build_server(dispatcher, telemetry)
    connecting = asyncio.create_task(dispatcher.shared.connect_early(dispatcher.settings))
    writes = _OpenWrites()
    # On Windows only the SDK can read safely: a thread that waits on descriptor 0 blocks the loading of libraries.
    stdin = None if sys.platform == "win32" else _StoppableInput(dispatcher.deadlines)
    async with stdio_server(stdin) as (incoming, outgoing):
        options = server.create_initialization_options()
        await server.run(_Incoming(incoming, writes), _Outgoing(outgoing, writes), options)
    connecting.cancel()


class _StoppableInput(anyio.AsyncFile[str]):
    """Standard input that ends when the process is told to stop. The SDK's own reader cannot be interrupted."""

    def __init__(self, deadlines: Deadlines) -> None:
        super().__init__(open(sys.stdin.fileno(), encoding="utf-8", errors="replace", closefd=False))  # noqa: SIM115
        self._deadlines = deadlines

    async def readline(self) -> str:
        with suppress(TimeoutError):
            async with self._deadlines.until_stopped():
                return await anyio.to_thread.run_sync(self.wrapped.readline, abandon_on_cancel=True)
        return ""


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


class _Outgoing(_Stream):
    """The stream to the client."""

    async def send(self, item: SessionMessage, /) -> None:
        await self.stream.send(item)
        self.writes.sent(item.message)
