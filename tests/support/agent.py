"""Drives the server as an agent does: through a real MCP client."""

import json
import re
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from mcp import Client

from forgehand.core.config.settings import load_settings
from forgehand.core.operations.dispatch import Dispatcher
from forgehand.server.protocol import build_server


def next_call(marker):
    """The tool and arguments that the last truncation marker in a text names."""
    tool, arguments = re.findall(r"\[truncated: .*?next: (\w+)\((\{.*\})\)\]", marker)[-1]
    return tool, json.loads(arguments)


@dataclass(frozen=True)
class Agent:
    """Two clients with equal settings, but for the format of replies."""

    client: Client
    json_client: Client

    async def text(self, tool, /, **arguments):
        return _succeeded(await self.client.call_tool(tool, arguments))

    async def json(self, tool, /, **arguments):
        return json.loads(_succeeded(await self.json_client.call_tool(tool, arguments)))

    async def error(self, tool, /, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error, result.content[0].text
        return result.content[0].text

    async def walk(self, tool, /, **arguments):
        """Every item of a list, by following its markers."""
        page = await self.json(tool, **arguments)
        if "truncated" not in page:
            return page["items"]
        tool, arguments = next_call(page["truncated"])
        return page["items"] + await self.walk(tool, **arguments)

    async def resource(self, uri):
        return json.loads((await self.client.read_resource(uri)).contents[0].text)


class _CheckingClient(Client):
    """Checks each reply that has a schema. The SDK's own check fetches the tool list after every unlisted tool."""

    def __init__(self, dispatcher, mode):
        super().__init__(build_server(dispatcher), mode=mode, cache=None, validate_tool_results=False)
        self.registry = dispatcher.registry

    async def call_tool(self, name, *arguments, **options):
        result = await super().call_tool(name, *arguments, **options)
        if not result.is_error and any(tool.name == name and tool.output_schema for tool in self.registry.listed()):
            await self.session.validate_tool_result(name, result)
        return result


@asynccontextmanager
async def connected(environment, *, mode="auto", **flags):
    settings = load_settings(flags, environment)

    def client(form):
        return _CheckingClient(Dispatcher(replace(settings, format=flags.get("format", form))), mode)

    async with client("text") as text_client, client("json") as json_client:
        yield Agent(text_client, json_client)


def _succeeded(result):
    assert not result.is_error, result.content[0].text
    return result.content[0].text
