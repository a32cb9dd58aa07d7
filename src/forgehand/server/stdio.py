"""Serves one client on standard input and output."""

import asyncio
import sys
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import anyio
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage
from mcp_types import CONNECTION_CLOSED, ErrorData, JSONRPCError, JSONRPCNotification, JSONRPCRequest, JSONRPCResponse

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
    """The calls of write tools that the client still awaits an answer to, and their questions to it."""

    def __init__(self) -> None:
        self._tools = {tool.name for tool in all_tools() if tool.effect is not Effect.READ}
        self._ids: set[str] = set()
        self._questions: set[str | int | None] = set()
        self._changed = asyncio.Event()

    def received(self, message: object) -> None:
        if isinstance(message, JSONRPCRequest) and message.method == "tools/call":
            if str((message.params or {}).get("name")) in self._tools:
                self._ids.add(str(message.id))
        elif isinstance(message, JSONRPCNotification) and message.method == "notifications/cancelled":
            self._close((message.params or {}).get("requestId"))
        elif isinstance(message, JSONRPCResponse | JSONRPCError):
            self._questions.discard(message.id)

    def sent(self, message: object) -> None:
        if isinstance(message, JSONRPCResponse | JSONRPCError):
            self._close(message.id)
        elif isinstance(message, JSONRPCRequest):
            self._questions.add(message.id)
            self._changed.set()

    async def next_refusal(self) -> JSONRPCError | None:
        """Once the input has ended, this answers each question in the client's place. None when no write is open."""
        while self._ids:
            if self._questions:
                error = ErrorData(code=CONNECTION_CLOSED, message="The input has ended")
                return JSONRPCError(jsonrpc="2.0", id=self._questions.pop(), error=error)
            self._changed.clear()
            await self._changed.wait()
        return None

    def _close(self, request_id: object) -> None:
        self._ids.discard(str(request_id))
        self._changed.set()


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
            if refusal := await self.writes.next_refusal():
                return SessionMessage(refusal)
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
