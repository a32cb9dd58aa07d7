"""`forgehand call`, `read` and `tools`: the server's operations from a shell."""

import asyncio
import json
import sys
from collections.abc import Awaitable
from contextlib import aclosing
from pathlib import Path
from typing import Any, TypeVar

import click

from forgehand.cli.options import configured_settings, settings_from, with_settings
from forgehand.cli.printing import show
from forgehand.cli.reference import reference
from forgehand.cli.stopping import stopping_on_signals
from forgehand.core.config.local_paths import expanded
from forgehand.core.errors import InvalidInput, NotFound
from forgehand.core.logs import log_to_stderr
from forgehand.core.names import suggestion
from forgehand.core.operations.call import Caller
from forgehand.core.operations.dispatch import Dispatcher
from forgehand.core.operations.index import all_tools
from forgehand.core.operations.registry import Registry

Result = TypeVar("Result")


@click.command()
@click.argument("tool")
@click.argument("pairs", metavar="[KEY=VALUE]...", nargs=-1)
@click.option("--json", "as_json", is_flag=True, help="The same as --format json.")
@with_settings
def call(tool: str, pairs: tuple[str, ...], as_json: bool, **flags: Any) -> None:
    """Run one operation. KEY=@FILE reads the value from a file; KEY=@@TEXT is the text @TEXT."""
    if as_json:
        flags["format"] = "json"
    dispatcher = Dispatcher(configured_settings(flags))
    arguments = _arguments(pairs)
    with stopping_on_signals(dispatcher.deadlines):
        reply = _run(dispatcher, dispatcher.call(tool, arguments, Caller()))
        show(reply.text, err=reply.is_error)
    for image in reply.images:
        show(f"[{image.mime_type}, {len(image.data)} bytes: an MCP client gets the image]", err=True)
    sys.exit(reply.is_error)


@click.command()
@click.argument("uri")
@with_settings
def read(uri: str, **flags: Any) -> None:
    """Print a resource's JSON, such as that of forgejo://repo/acme/web/issue/7."""
    dispatcher = Dispatcher(configured_settings(flags))
    with stopping_on_signals(dispatcher.deadlines):
        show(_run(dispatcher, dispatcher.read(uri, Caller())).blocks[0].text)


@click.command()
@click.argument("name", required=False)
@click.option("--markdown", is_flag=True, help="Print the reference of all operations.")
@with_settings
def tools(name: str | None, markdown: bool, **flags: Any) -> None:
    """List the operations, or describe one."""
    settings = settings_from(flags)
    everything = {tool.name: tool for tool in all_tools()}
    if markdown:
        show(reference(list(everything.values())).rstrip())
    elif name is None:
        registry = Registry(settings)
        for tool in (registry.tools if settings.instances else everything).values():
            if tool.name in registry.denials:
                continue
            summary = tool.description.replace(": {areas}", "").split(". ")[0]
            show(f"{tool.name:32} {tool.effect.name.lower():12} {summary}")
    elif name in everything:
        tool = everything[name]
        show(f"{tool.name} ({tool.effect.name.lower()})\n\n{tool.description}\n")
        show(json.dumps(tool.input_schema, indent=2, ensure_ascii=False))
    else:
        raise NotFound(f"There is no tool {name!r}", f"{suggestion(name, everything)}Run `forgehand tools`")


def _run(dispatcher: Dispatcher, work: Awaitable[Result]) -> Result:
    async def run() -> Result:
        async with aclosing(dispatcher):
            return await work

    if dispatcher.settings.log_level == "debug":
        log_to_stderr(as_json=dispatcher.settings.log_format == "json", level="debug")
    return asyncio.run(run())


def _arguments(pairs: tuple[str, ...]) -> dict[str, str]:
    arguments: dict[str, str] = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise InvalidInput(f"{pair!r} is not KEY=VALUE", "Write arguments like owner=acme")
        if key in arguments:
            raise InvalidInput(f"{key} was given twice", f'Write a list as {key}=\'["a","b"]\'')
        is_file = value.startswith("@") and not value.startswith("@@")
        arguments[key] = _text_of(expanded(value[1:])) if is_file else value.removeprefix("@")
    return arguments


def _text_of(path: Path) -> str:
    try:
        return path.read_bytes().decode()
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}", "For a literal @, write @@") from None
    except UnicodeDecodeError:
        raise InvalidInput(f"{path} is not UTF-8 text", "Send its bytes as base64 instead") from None
