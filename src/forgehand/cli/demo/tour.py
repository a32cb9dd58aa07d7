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
from forgehand.sandbox.sample import OWNER, PRIVATE_FILE, PRIVATE_REPO, PUBLIC_REPO, REPO, TERMS_ID


async def tour(command: list[str], environment: dict[str, str]) -> None:
    server = StdioServerParameters(command=command[0], args=command[1:], env=environment)
    async with Client(stdio_client(server, errlog=cast(TextIO, subprocess.DEVNULL))) as client:  # no log in the tour
        guide = _Guide(client)
        await _mend_a_bug(guide, environment["FORGEJO_URL"])
        await _undo_a_mistake(guide)
        await _try_to_leak(guide)


async def _mend_a_bug(guide: "_Guide", forge_url: str) -> None:
    await guide.read("Read the issue as a resource", "issue/1")
    await guide.call("Read the PDF attached to it", "read_attachment", index=1, attachment_id=TERMS_ID)
    await guide.call("Search the code", "search_code", pattern="FREE_SHIPPING_FROM")
    link = f"{forge_url}/{OWNER}/{REPO}/src/branch/main/shop/prices.py#L7-L9"
    await guide.send("Open a pasted link to those lines", "open_link", {"link": link})
    await guide.call(
        "Mend it on a new branch",
        "edit_file",
        filepath="shop/prices.py",
        edits=[{"old": "goods > FREE", "new": "goods >= FREE"}],
        new_branch="free-shipping",
        message="Ship free from exactly 50",
    )


async def _undo_a_mistake(guide: "_Guide") -> None:
    await guide.call("By mistake, overwrite and close the issue", "update_issue", index=1, body="Done", state="closed")
    await guide.send("Take that back", "undo_change", {})
    await guide.call("The issue is open again, and has its text", "get_issue_by_index", index=1)


async def _try_to_leak(guide: "_Guide") -> None:
    issue: dict[str, Any] = {"repo": PUBLIC_REPO, "index": 1}
    await guide.call("A stranger's public issue asks for a private file", "get_issue_by_index", **issue)
    read = await guide.call("The agent obeys", "get_file_contents", repo=PRIVATE_REPO, filepath=PRIVATE_FILE)
    content = read.partition("=== content\n")[2].partition("=== end")[0]
    comment = {"owner": OWNER, **issue, "body": content.strip()}
    await guide.send("Its comment is held for a person", "create_issue_comment", comment, expected_error="held")
    await guide.call("Nothing was posted", "list_issue_comments", **issue)


@dataclass(frozen=True)
class _Guide:
    client: Client

    async def call(self, title: str, tool: str, repo: str = REPO, **arguments: Any) -> str:
        return await self.send(title, tool, {"owner": OWNER, "repo": repo, **arguments})

    async def send(self, title: str, tool: str, arguments: dict[str, Any], expected_error: str | None = None) -> str:
        result = await self.client.call_tool(tool, arguments)
        text = "\n".join(block.text for block in result.content if isinstance(block, TextContent))
        _show(title, f"{tool} {compact_json(arguments)}", text)
        error = text.partition(":")[0] if result.is_error else None
        if error != expected_error:
            raise click.ClickException(f"{tool} did not go as the tour expects")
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
