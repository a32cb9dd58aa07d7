"""`forgehand demo`: a throwaway real forge, toured or served."""

import asyncio
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from forgehand.core.config.instances import BACKENDS, FORGEJO
from forgehand.core.config.settings import JOURNAL_VARIABLE


@click.command()
@click.option("--serve", is_flag=True, help="Offer the sandbox to an MCP client on stdio, instead of touring it.")
def demo(serve: bool) -> None:
    """Start a throwaway forge with sample data, and tour it through a real MCP client."""
    from forgehand.sandbox.gitea import forge_binary, running_forge
    from forgehand.sandbox.sample import seed

    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))  # so that the forge is stopped
    _progress("Finding Gitea (the first run downloads it)")
    binary = forge_binary()
    _progress("Starting it on loopback")
    with tempfile.TemporaryDirectory(prefix="forgehand-demo-") as folder, running_forge(binary, Path(folder)) as forge:
        _progress("Adding sample data")
        user = seed(forge)
        command = [sys.executable, "-m", "forgehand", "serve", "--cache-dir", f"{folder}/snapshot"]
        environment = _without_own_settings() | {FORGEJO.url_variable: forge.url, FORGEJO.token_variable: user.token}
        environment[JOURNAL_VARIABLE] = f"{folder}/journal.sqlite"
        if serve:
            _progress(f"Serving on stdio. To watch, sign in at {forge.url} as {user.login} with {user.password}")
            subprocess.run(command, env=environment, check=False)
            return
        from forgehand.cli.demo.tour import tour

        asyncio.run(tour(command, environment))
    _progress("Stopped the forge and removed its data")
    _show_how_to_connect()


def _without_own_settings() -> dict[str, str]:
    """The demo must never reach the user's real instances."""
    prefixes = ("FORGEHAND_", *(f"{name.upper()}_" for name in BACKENDS))
    return {name: value for name, value in os.environ.items() if not name.startswith(prefixes)}


def _progress(step: str) -> None:
    click.secho(f"· {step}", err=True, dim=True)


def _show_how_to_connect() -> None:
    program = Path(sys.executable).with_name("forgehand")
    click.secho("\nTo let an agent try the same sandbox:", bold=True)
    click.echo(f"  claude mcp add forgehand-demo -- {program} demo --serve")
    click.secho("To connect it to your own forge:", bold=True)
    click.echo(f"  {program} login https://git.example.org")
    click.echo(f"  {program} config claude-code --write")
