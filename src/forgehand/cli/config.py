"""`forgehand config`: the entry for a client's settings. It holds no token, only a place for each."""

import os
import sys
from typing import Any
from urllib.parse import urlsplit

import click

from forgehand.cli.clients.files import as_text, merge
from forgehand.cli.clients.forms import NAMES, Entry, client_named, secrets_of
from forgehand.cli.options import given_flags, settings_from, with_settings
from forgehand.cli.printing import show
from forgehand.core.config.instances import BACKENDS, DEFAULT
from forgehand.core.config.local_paths import expanded
from forgehand.core.config.settings import CONFIG_VARIABLE, KEY_VARIABLE, Settings, flag_of, options, variable_of
from forgehand.core.errors import InvalidInput, Unsupported
from forgehand.server.keys import is_loopback, own_key

# A client may start the server without these, which lead to the logins and to the keyring.
_FOR_LOGINS = ("XDG_CONFIG_HOME", "DBUS_SESSION_BUS_ADDRESS", "PYTHON_KEYRING_BACKEND")


@click.command(epilog=f"CLIENT is one of: {NAMES}.")
@click.argument("client", nargs=-1, required=True)
@click.option("--url", metavar="URL", help="Connect to a team's server at this address, and start none.")
@click.option("--write", is_flag=True, help="Put the entry into the client's own file, and keep all else there.")
@with_settings
def config(client: tuple[str, ...], url: str | None, write: bool, **flags: Any) -> None:
    """Print the entry that connects a client, with the instances and flags that are set now."""
    chosen, settings = client_named(" ".join(client)), settings_from(flags)
    entry = _remote(chosen.name, url, settings) if url else _local(given_flags(flags), settings)
    document, secrets = chosen.document(entry), secrets_of(entry)
    has_key = bool(entry.get("headers")) and not secrets
    advice = " It holds your key to the server on this machine: let nobody else read that file." * has_key
    if write:
        stored, backup = merge(chosen, document)
        advice += f" The file as it was is now {backup}, which may hold a token." * bool(backup)
    else:
        show(as_text(chosen, stored := document))
    if to_replace := ", ".join(f"<{secret}>" for secret in secrets if f"<{secret}>" in str(stored)):
        advice += f" Replace {to_replace}, and keep that file out of version control."
    show(f"{'Wrote the entry to' if write else 'Add this to'} {chosen.file}.{advice}", err=True)


def _local(flags: dict[str, Any], settings: Settings) -> Entry:
    # A client starts the server in any folder, and often with another PATH.
    arguments = ["-m", "forgehand", "serve"]
    if path := flags.get("config") or os.environ.get(CONFIG_VARIABLE):
        arguments += ["--config", str(expanded(path).absolute())]
    for option in options():
        if flags.get(option.name) or os.environ.get(variable_of(option)):
            value = getattr(settings, option.name)
            arguments += [flag_of(option), ",".join(value) if isinstance(value, tuple) else str(value)]
    environment = {variable: f"<{variable}>" for instance in settings.instances for variable in instance.variables}
    for backend in BACKENDS.values():
        is_named = bool(os.environ.get(backend.url_variable, "").strip())
        instance = settings.instance(backend, DEFAULT) if is_named else None
        if instance or not settings.instances:
            environment[backend.url_variable] = instance.url if instance else f"<{backend.url_variable}>"
        needs_token = backend.url_variable in environment and not path and not (instance and instance.login)
        if needs_token or (os.environ.get(backend.token_variable) and (path or is_named)):
            environment[backend.token_variable] = f"<{backend.token_variable}>"
    if any(instance.login for instance in settings.instances):
        environment |= {name: os.environ[name] for name in _FOR_LOGINS if os.environ.get(name)}
    return {"type": "stdio", "command": sys.executable, "args": arguments, "env": environment}


def _remote(client: str, url: str, settings: Settings) -> Entry:
    if client == "claude-desktop":
        raise Unsupported("Claude Desktop's file takes no URL", "Add it under Settings, Connectors, or leave out --url")
    address = url.strip().rstrip("/").removesuffix("/mcp")
    try:
        is_here = is_loopback(urlsplit(address if "://" in address else f"//{address}").hostname or "")
    except ValueError:
        raise InvalidInput(f"{url!r} is no URL", "Write it like https://mcp.example.org") from None
    # The key that was made for this machine goes to no other.
    key = own_key() if is_here and settings.auth == "server" and not settings.http_key else f"<{KEY_VARIABLE}>"
    headers = (
        {"Authorization": f"Bearer {key}"}
        if settings.auth == "server" or (settings.http_key and settings.auth != "oauth")
        else {}
    )
    if settings.auth == "per-user":
        names = [instance.caller_header for instance in settings.instances]
        headers |= {name: f"<{name}>" for name in names or (backend.caller_header for backend in BACKENDS.values())}
    scheme = "" if "://" in address else "http://" if is_here else "https://"
    return {"type": "http", "url": f"{scheme}{address}/mcp", "headers": headers}
