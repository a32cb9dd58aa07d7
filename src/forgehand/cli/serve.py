"""`forgehand serve`."""

import asyncio
from contextlib import ExitStack
from typing import Any

import click

from forgehand.cli.options import configured_settings, with_settings
from forgehand.cli.starting import importing
from forgehand.cli.stopping import stopping_on_signals
from forgehand.core.config.settings import Settings
from forgehand.core.errors import InvalidInput
from forgehand.core.logs import log_to_stderr
from forgehand.core.operations.dispatch import Dispatcher
from forgehand.snapshot.processes import kill_workers


@click.command()
@with_settings
def serve(**flags: Any) -> None:
    """Run the MCP server, on standard input and output or over HTTP."""
    settings = configured_settings(flags)
    log_to_stderr(as_json=settings.log_format == "json", level=settings.log_level)
    if settings.transport == "http":
        _over_http(settings)
    else:
        _on_stdio(settings)


def _on_stdio(settings: Settings) -> None:
    if settings.auth != "server":
        raise InvalidInput(f"--auth {settings.auth} takes tokens from HTTP headers", "Add --transport http")
    with importing():  # the SDK, which the other commands do not need
        from forgehand.server.stdio import serve_stdio
        from forgehand.server.telemetry import configured_telemetry

        dispatcher = Dispatcher(settings)
    with configured_telemetry(settings) as telemetry, stopping_on_signals(dispatcher.deadlines, telemetry.finish):
        asyncio.run(serve_stdio(dispatcher, telemetry))


def _over_http(settings: Settings) -> None:
    with ExitStack() as ending:
        with importing():
            from forgehand.server.http import serve_http
            from forgehand.server.telemetry import configured_telemetry

            serving = serve_http(settings, ending.enter_context(configured_telemetry(settings)))
        ending.callback(kill_workers)
        asyncio.run(serving)  # which handles the signals itself, to finish the calls under way
