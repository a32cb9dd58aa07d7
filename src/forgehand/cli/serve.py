"""`forgehand serve`."""

import asyncio
import gc
from typing import Any

import click

from forgehand.cli.options import configured_settings, with_settings
from forgehand.core.dispatch import Dispatcher
from forgehand.core.settings import Settings


@click.command()
@click.option("--transport", type=click.Choice(["stdio"], case_sensitive=False), default="stdio")
@with_settings
def serve(transport: str, **flags: Any) -> None:
    """Run the MCP server."""
    run_on_stdio(configured_settings(flags))


def run_on_stdio(settings: Settings) -> None:
    # Importing the SDK is most of the start, makes no garbage, and is spared the other commands.
    gc.disable()
    from forgehand.server.stdio import serve_stdio

    dispatcher = Dispatcher(settings)
    gc.freeze()
    gc.enable()
    asyncio.run(serve_stdio(dispatcher))
