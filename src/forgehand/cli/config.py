"""`forgehand config`: the entry for a client's settings. It holds no token, only a place for each."""

import os
import sys
from typing import Any
from urllib.parse import urlsplit

import click

from forgehand.cli.clients.entries import RIGHTS, Joiner
from forgehand.cli.clients.files import as_text, merge
from forgehand.cli.clients.forms import NAMES, Entry, client_named, secrets_of
from forgehand.cli.options import given_flags, settings_from, with_settings
from forgehand.cli.printing import show
from forgehand.core.config.instances import BACKENDS, DEFAULT
from forgehand.core.config.keys import is_loopback, key_file, own_key
from forgehand.core.config.local_paths import expanded
from forgehand.core.config.settings import (
    CONFIG_VARIABLE,
    JOURNAL_KEY_VARIABLE,
    JOURNAL_VARIABLE,
    KEY_VARIABLE,
    Settings,
    flag_of,
    is_postgres,
    options,
    variable_of,
)
from forgehand.core.errors import InvalidInput, Unsupported

# A client may start the server without these, which lead to the logins and to the keyring.
_FOR_LOGINS = ("XDG_CONFIG_HOME", "DBUS_SESSION_BUS_ADDRESS", "PYTHON_KEYRING_BACKEND")


@click.command(epilog=f"CLIENT is one of: {NAMES}.")
@click.argument("client", nargs=-1, required=True)
@click.option("--url", metavar="URL", help="Connect to a team's server at this address, and start none.")
@click.option("--write", is_flag=True, help="Put the entry into the client's own file, and keep all else there.")
@with_settings
def config(client: tuple[str, ...], url: str | None, write: bool, **flags: Any) -> None:
    """Print the entry that connects a client, with the instances and flags that are set now."""
    chosen = client_named(" ".join(client))
    settings = settings_from(flags)
    entry = _remote(chosen.name, url, settings) if url else _local(given_flags(flags), settings)
    document = chosen.document(entry)
    secrets = secrets_of(entry)
    typed = [f"--{name.replace('_', '-')}" for name, value in given_flags(flags).items() if value]
    if write:
        joiner = Joiner(typed)
        stored, backup = merge(chosen, document, joiner.joined)
        advice = [f"Wrote the entry to {chosen.file}.", *joiner.notes]
    else:
        show(as_text(chosen, document))
        stored = document
        backup = None
        advice = [f"Add this to {chosen.file}."]
    if entry.get("headers") and not secrets:
        advice.append("It holds your key to the server on this machine: let nobody else read that file.")
    if url and any(flag in typed for flag in RIGHTS if flag != "--config"):
        advice.append("The rights that you passed are not in it: a team's server sets its own.")
    if backup:
        advice.append(f"The file as it was is now {backup}, which may hold a token.")
    placeholders = [f"<{secret}>" for secret in secrets]
    unfilled = [placeholder for placeholder in placeholders if placeholder in str(stored)]
    if unfilled:
        advice.append(f"Replace {', '.join(unfilled)}, and keep that file out of version control.")
    show(" ".join(advice), err=True)


def _local(flags: dict[str, Any], settings: Settings) -> Entry:
    # A client starts the server in any folder, and often with another PATH.
    arguments = ["-m", "forgehand", "serve"]
    if path := flags.get("config") or os.environ.get(CONFIG_VARIABLE):
        arguments += ["--config", str(expanded(path).absolute())]
    for option in options():
        if flags.get(option.name) or os.environ.get(variable_of(option)):
            value = getattr(settings, option.name)
            arguments += [flag_of(option), ",".join(value) if isinstance(value, tuple) else str(value)]
    environment = _environment(settings, has_file=bool(path)) | _for_journal(settings)
    return {"type": "stdio", "command": sys.executable, "args": arguments, "env": environment}


def _environment(settings: Settings, *, has_file: bool) -> dict[str, str]:
    environment: dict[str, str] = {}
    for instance in settings.instances:
        environment |= {variable: f"<{variable}>" for variable in instance.variables}
    for backend in BACKENDS.values():
        is_named = bool(os.environ.get(backend.url_variable, "").strip())
        is_signed_in = False
        if is_named:
            instance = settings.instance(backend, DEFAULT)
            environment[backend.url_variable] = instance.url
            is_signed_in = bool(instance.login)
        elif not settings.instances:
            environment[backend.url_variable] = f"<{backend.url_variable}>"
        needs_token = backend.url_variable in environment and not has_file and not is_signed_in
        uses_token = os.environ.get(backend.token_variable) and (has_file or is_named)
        if needs_token or uses_token:
            environment[backend.token_variable] = f"<{backend.token_variable}>"
    if any(instance.login for instance in settings.instances):
        environment |= {name: os.environ[name] for name in _FOR_LOGINS if os.environ.get(name)}
    return environment


def _for_journal(settings: Settings) -> dict[str, str]:
    """So that the client's server and `forgehand journal` use the same one."""
    environment: dict[str, str] = {}
    if not settings.journal_days:
        return environment
    database = settings.journal_database or ""
    if is_postgres(database or settings.oauth_database or ""):  # its URL may hold a password
        environment[JOURNAL_VARIABLE] = f"<{JOURNAL_VARIABLE}>"
    elif database:
        environment[JOURNAL_VARIABLE] = str(expanded(database).absolute())
    elif os.environ.get("XDG_DATA_HOME"):
        environment["XDG_DATA_HOME"] = os.environ["XDG_DATA_HOME"]
    if settings.journal_key or settings.oauth_key:
        environment[JOURNAL_KEY_VARIABLE] = f"<{JOURNAL_KEY_VARIABLE}>"
    elif os.environ.get("XDG_CONFIG_HOME") and key_file(JOURNAL_KEY_VARIABLE).exists():
        environment["XDG_CONFIG_HOME"] = os.environ["XDG_CONFIG_HOME"]
    return environment


def _remote(client: str, url: str, settings: Settings) -> Entry:
    if client == "claude-desktop":
        raise Unsupported("Claude Desktop's file takes no URL", "Add it under Settings, Connectors, or leave out --url")
    address = url.strip().rstrip("/").removesuffix("/mcp")
    try:
        is_here = is_loopback(urlsplit(address if "://" in address else f"//{address}").hostname or "")
    except ValueError:
        raise InvalidInput(f"{url!r} is no URL", "Write it like https://mcp.example.org") from None
    if "://" not in address:
        address = f"http://{address}" if is_here else f"https://{address}"
    return {"type": "http", "url": f"{address}/mcp", "headers": _headers(settings, is_here=is_here)}


def _headers(settings: Settings, *, is_here: bool) -> dict[str, str]:
    headers = {}
    if settings.auth == "server" and is_here and not settings.http_key:
        headers["Authorization"] = f"Bearer {own_key()}"  # this machine's key is sent to no other
    elif settings.auth == "server" or (settings.http_key and settings.auth != "oauth"):
        headers["Authorization"] = f"Bearer <{KEY_VARIABLE}>"
    if settings.auth == "per-user":
        names = [instance.caller_header for instance in settings.instances]
        if not names:
            names = [backend.caller_header for backend in BACKENDS.values()]
        headers |= {name: f"<{name}>" for name in names}
    return headers
