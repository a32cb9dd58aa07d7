"""Prints anything that an instance or its people wrote."""

import click

from forgehand.core.escapes import for_terminal


def show(text: object, *, err: bool = False) -> None:
    """Control characters are escaped in a pipe too, since it may well end at a terminal."""
    # As bytes, so that neither the locale nor click alters a file's characters or line ends.
    click.echo(for_terminal(str(text)).encode(errors="replace"), err=err)
