"""The flags that every command shares, made from the fields of `Settings`."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

import click

from forgehand.core.config.instances import BACKENDS
from forgehand.core.config.settings import (
    CONFIG_VARIABLE,
    Settings,
    flag_of,
    load_settings,
    not_configured,
    options,
    variable_of,
)
from forgehand.signin.renewing import with_logins

Command = TypeVar("Command", bound=Callable[..., Any])


def with_settings(command: Command) -> Command:
    for option in reversed(options()):
        schema = option.shape.schema
        is_list = schema["type"] == "array"
        metavar = "|".join(schema.get("enum", [])) or schema["type"].upper()
        default = option.default
        if is_list:
            metavar = "LIST"
            default = ",".join(default)
        text = schema["description"]
        if default:
            text += f" Default: {default}."
        add = click.option(flag_of(option), multiple=is_list, metavar=metavar, help=f"{text} [{variable_of(option)}]")
        command = add(command)
    return click.option("--config", metavar="FILE", help=f"A TOML settings file. [{CONFIG_VARIABLE}]")(command)


def given_flags(flags: dict[str, Any]) -> dict[str, Any]:
    """Flags may come before the command's name or after it."""
    earlier = click.get_current_context().find_root().params
    given = {name: value for name, value in flags.items() if value}
    # A repeated flag adds to its list, wherever it is.
    joined = {name: earlier[name] + value for name, value in given.items() if isinstance(value, tuple)}
    return earlier | given | joined


def settings_from(flags: dict[str, Any]) -> Settings:
    settings = load_settings(given_flags(flags), os.environ)
    return settings if settings.transport == "http" else with_logins(settings)  # a shared server never uses them


def configured_settings(flags: dict[str, Any]) -> Settings:
    settings = settings_from(flags)
    if not settings.instances:
        raise not_configured(*BACKENDS.values())
    return settings
