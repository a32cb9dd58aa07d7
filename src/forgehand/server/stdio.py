"""Serves one client on standard input and output."""

from mcp.server.stdio import stdio_server

from forgehand.core.dispatch import Dispatcher
from forgehand.server.protocol import build_server


async def serve_stdio(dispatcher: Dispatcher) -> None:
    server = build_server(dispatcher)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
