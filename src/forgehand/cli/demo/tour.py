"""The demo's tour: what an agent would send, and what it would get."""

import json
import subprocess
from dataclasses import dataclass
from textwrap import indent
from typing import Any, TextIO, cast

import click
from mcp import Client, StdioServerParameters, stdio_client
from mcp_types import TextContent, TextResourceContents

from forgehand.cli.printing import show
from forgehand.core.replies import compact_json
from forgehand.sandbox.sample import OWNER, REPO, TERMS_ID


async def tour(command: list[str], environment: dict[str, str]) -> None:
    server = StdioServerParameters(command=command[0], args=command[1:], env=environment)
    async with Client(stdio_client(server, errlog=cast(TextIO, subprocess.DEVNULL))) as client:  # no log in the tour
        guide = _Guide(client)
        await guide.read("Read the issue as a resource", "issue/1")
        await guide.call("Read the PDF attached to it", "read_attachment", index=1, attachment_id=TERMS_ID)
        await guide.call("Search the code", "search_code", pattern="FREE_SHIPPING_FROM")
        link = f"{environment['FORGEJO_URL']}/{OWNER}/{REPO}/src/branch/main/shop/prices.py#L7-L9"
        await guide.send("Open a pasted link to those lines", "open_link", {"link": link})
        written = await guide.call(
            "Mend it on a new branch",
            "edit_file",
            filepath="shop/prices.py",
            edits=[{"old": "goods > FREE", "new": "goods >= FREE"}],
            new_branch="free-shipping",
            message="Ship free from exactly 50",
        )
        await guide.read("Read the commit as a resource", f"commit/{json.loads(written)['commit']['sha']}")


@dataclass(frozen=True)
class _Guide:
    client: Client

    async def call(self, title: str, tool: str, **arguments: Any) -> str:
        return await self.send(title, tool, {"owner": OWNER, "repo": REPO, **arguments})

    async def send(self, title: str, tool: str, arguments: dict[str, Any]) -> str:
        result = await self.client.call_tool(tool, arguments)
        text = "\n".join(block.text for block in result.content if isinstance(block, TextContent))
        _show(title, f"{tool} {compact_json(arguments)}", text)
        if result.is_error:
            raise click.ClickException(f"{tool} failed")
        return text

    async def read(self, title: str, entity: str) -> None:
        uri = f"forgejo://repo/{OWNER}/{REPO}/{entity}"
        block = (await self.client.read_resource(uri)).contents[0]
        assert isinstance(block, TextResourceContents)
        fields = (f"{name}: {compact_json(value)}" for name, value in json.loads(block.text).items() if value)
        _show(title, uri, "\n".join(fields))


def _show(title: str, request: str, reply: str) -> None:
    click.secho(f"\n{title}", bold=True)
    click.secho(f"→ {request}", fg="cyan")
    show(indent(reply, "  "))
