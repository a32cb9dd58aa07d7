"""`forgehand cache`."""

from typing import Any

import click

from forgehand.cli.options import settings_from, with_settings
from forgehand.cli.printing import show
from forgehand.snapshot.limits import MEGABYTE
from forgehand.snapshot.store import Snapshot


@click.command()
@click.argument("action", type=click.Choice(["show", "clear"], case_sensitive=False), default="show")
@click.option("--clear", is_flag=True, help="The same as `cache clear`.")
@with_settings
def cache(action: str, clear: bool, **flags: Any) -> None:
    """Show or clear the downloads and their text. Files that a server is reading stay."""
    settings = settings_from(flags)
    snapshot = Snapshot(settings.cache_dir)
    if clear or action == "clear":
        snapshot.trim(0)
    sizes = [size for size in snapshot.usage().values() if size]
    show(f"{snapshot.root}\nfiles: {len(sizes)}\nsize: {sum(sizes) / MEGABYTE:,.1f} of {settings.cache_mb:,} MB")
