"""Serves one client on standard input and output."""

import asyncio
from dataclasses import dataclass
from typing import IO, Any, Self, cast

import anyio
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from forgehand.core.operations.dispatch import Dispatcher
from forgehand.server.greeting import EarlyInput
from forgehand.server.protocol import build_server


async def serve_stdio(dispatcher: Dispatcher, early: EarlyInput | None) -> None:
    server = build_server(dispatcher)
    answered = early.hand_over() if early else None
    connecting = asyncio.create_task(dispatcher.shared.connect_early(dispatcher.settings))
    async with stdio_server(anyio.wrap_file(cast(IO[str], early)) if early else None) as (incoming, outgoing):
        await server.run(incoming, _WithoutRepeat(outgoing, answered), server.create_initialization_options())
    connecting.cancel()


@dataclass
class _WithoutRepeat:
    """The stream to the client, less the SDK's answer to a request that was answered before it had loaded."""

    stream: Any
    answered: int | str | None

    async def send(self, item: SessionMessage, /) -> None:
        if self.answered is not None and getattr(item.message, "id", None) == self.answered:
            self.answered = None
        else:
            await self.stream.send(item)

    async def aclose(self) -> None:
        await self.stream.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
