"""`forgehand config`: the entry for a client's settings. It holds no token, only a place for each."""

import json
import os
import re
import sys
from typing import Any
from urllib.parse import urlsplit

import click

from forgehand.cli.options import given_flags, settings_from, with_settings
from forgehand.cli.printing import show
from forgehand.core.config.instances import BACKENDS, DEFAULT
from forgehand.core.config.local_paths import expanded
from forgehand.core.config.settings import CONFIG_VARIABLE, KEY_VARIABLE, Settings, flag_of, options, variable_of
from forgehand.core.errors import InvalidInput, Unsupported
from forgehand.server.keys import is_loopback, own_key

Entry = dict[str, Any]

PLACES = {
    "claude-code": ".mcp.json in your project",
    "claude-desktop": "claude_desktop_config.json (Settings, Developer, Edit Config)",
    "cursor": "~/.cursor/mcp.json",
    "vscode": ".vscode/mcp.json in your project",
    "codex": "~/.codex/config.toml",
}


@click.command(epilog=f"CLIENT is one of: {', '.join(PLACES)}.")
@click.argument("client", nargs=-1, required=True)
@click.option("--url", metavar="URL", help="Connect to a team's server at this address, and start none.")
@with_settings
def config(client: tuple[str, ...], url: str | None, **flags: Any) -> None:
    """Print the entry that connects a client, with the instances and flags that are set now."""
    name, settings = _client_named(" ".join(client)), settings_from(flags)
    entry = _remote(name, url, settings) if url else _local(given_flags(flags), settings)
    secrets = list(dict.fromkeys(re.findall(r"<([\w-]+)>", json.dumps(entry.get("env") or entry.get("headers")))))
    show({"vscode": _for_vscode, "codex": _for_codex}.get(name, _for_most)(entry, secrets))
    to_replace = ", ".join(f"<{secret}>" for secret in secrets if name != "vscode")
    advice = f" Replace {to_replace}, and keep that file out of version control." if to_replace else ""
    if url and not secrets:
        advice = " It holds your key to the server on this machine: let nobody else read that file."
    show(f"Add this to {PLACES[name]}.{advice}", err=True)


def _client_named(typed: str) -> str:
    for name in PLACES:
        if re.sub("[^a-z]", "", typed.lower()) == name.replace("-", ""):
            return name
    raise InvalidInput(f"There is no entry for {typed!r}", f"Choose from: {', '.join(PLACES)}")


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
        if not settings.instances or os.environ.get(backend.url_variable, "").strip():
            url = settings.instance(backend, DEFAULT).url if settings.instances else f"<{backend.url_variable}>"
            environment[backend.url_variable] = url
        if os.environ.get(backend.token_variable) or (backend.url_variable in environment and not path):
            environment[backend.token_variable] = f"<{backend.token_variable}>"
    return {"type": "stdio", "command": sys.executable, "args": arguments, "env": environment}


def _remote(client: str, url: str, settings: Settings) -> Entry:
    if client == "claude-desktop":
        raise Unsupported("Claude Desktop's file takes no URL with headers", "Leave out --url, to start a server")
    address = url.strip().rstrip("/").removesuffix("/mcp")
    try:
        is_here = is_loopback(urlsplit(address if "://" in address else f"//{address}").hostname or "")
    except ValueError:
        raise InvalidInput(f"{url!r} is no URL", "Write it like https://mcp.example.org") from None
    # The key that was made for this machine goes to no other.
    key = own_key() if is_here and settings.auth == "server" and not settings.http_key else f"<{KEY_VARIABLE}>"
    headers = {"Authorization": f"Bearer {key}"} if settings.http_key or settings.auth == "server" else {}
    if settings.auth == "per-user":
        names = [instance.caller_header for instance in settings.instances]
        headers |= {name: f"<{name}>" for name in names or (backend.caller_header for backend in BACKENDS.values())}
    scheme = "" if "://" in address else "http://" if is_here else "https://"
    return {"type": "http", "url": f"{scheme}{address}/mcp", "headers": headers}


def _for_most(entry: Entry, _: list[str]) -> str:
    return json.dumps({"mcpServers": {"forgehand": entry}}, indent=2)


def _for_vscode(entry: Entry, secrets: list[str]) -> str:
    """VS Code asks for each secret once, and keeps it out of the file."""
    inputs = [{"type": "promptString", "id": secret, "description": secret, "password": True} for secret in secrets]
    text = json.dumps({"inputs": inputs, "servers": {"forgehand": entry}}, indent=2)
    for secret in secrets:
        text = text.replace(f"<{secret}>", f"${{input:{secret}}}")
    return text


def _for_codex(entry: Entry, _: list[str]) -> str:
    def lines(table: Entry) -> list[str]:  # a JSON string or list of strings is TOML too
        plain = {key: value for key, value in table.items() if key != "type" and not isinstance(value, dict)}
        return [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in plain.items()]

    name, table = ("env", entry["env"]) if "env" in entry else ("http_headers", entry["headers"])
    return "\n".join(["[mcp_servers.forgehand]", *lines(entry), "", f"[mcp_servers.forgehand.{name}]", *lines(table)])
