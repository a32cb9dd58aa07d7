"""Where each client keeps its servers, and in what form."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from forgehand.core.config.local_paths import expanded
from forgehand.core.errors import InvalidInput

Entry = dict[str, Any]  # with `type`, and either `command`, `args` and `env`, or `url` and `headers`

NAME = "forgehand"
PLACEHOLDER = re.compile(r"<([\w-]+)>")


@dataclass(frozen=True)
class Client:
    name: str
    key: str  # under which its file has the servers
    place: str  # of that file: from the project's folder, or from ~
    home: str | None = None  # a variable that moves it
    home_is: str = "~"  # the start of `place` for which that variable stands

    @property
    def file(self) -> Path:
        if self.name == "claude-desktop":
            from platformdirs import user_config_path

            return user_config_path("Claude", appauthor=False, roaming=True) / self.place
        moved = self.home and os.environ.get(self.home)
        if moved:
            path = (expanded(moved) / Path(self.place).relative_to(self.home_is)).absolute()
        else:
            path = Path(self.place).expanduser().absolute()
        return _file_of_opencode(path) if self.name == "opencode" else path

    def document(self, entry: Entry) -> Entry:
        """What its file must hold."""
        if self.name == "vscode":
            return _asking_for_secrets(entry)
        return {self.key: {NAME: _FORMS.get(self.name, dict)(entry)}}


CLIENTS = (
    Client("claude-code", "mcpServers", ".mcp.json"),
    Client("claude-desktop", "mcpServers", "claude_desktop_config.json"),
    Client("cursor", "mcpServers", "~/.cursor/mcp.json"),
    Client("vscode", "servers", ".vscode/mcp.json"),
    Client("codex", "mcp_servers", "~/.codex/config.toml", "CODEX_HOME", "~/.codex"),
    Client("gemini", "mcpServers", "~/.gemini/settings.json", "GEMINI_CLI_HOME"),
    Client("opencode", "mcp", "~/.config/opencode/opencode.json", "XDG_CONFIG_HOME", "~/.config"),
)
NAMES = ", ".join(client.name for client in CLIENTS)


def client_named(typed: str) -> Client:
    for client in CLIENTS:
        if re.sub("[^a-z]|cli$", "", typed.lower()) == client.name.replace("-", ""):
            return client
    raise InvalidInput(f"There is no entry for {typed!r}", f"Choose from: {NAMES}")


def _file_of_opencode(usual: Path) -> Path:
    """It reads all three, so a second entry would override the limits of the first."""
    with_comments = usual.with_suffix(".jsonc")
    for path in (with_comments, usual, usual.with_name("config.json")):
        with suppress(OSError):
            if re.search(rf'"{NAME}"\s*:'.encode(), path.read_bytes()):
                return path
    return with_comments if with_comments.exists() else usual


def secrets_of(entry: Entry) -> list[str]:
    members = entry.get("env") or entry.get("headers") or {}
    names = []
    for value in members.values():
        names += PLACEHOLDER.findall(value)
    return list(dict.fromkeys(names))


def _asking_for_secrets(entry: Entry) -> Entry:
    """VS Code asks for each secret once, and keeps it out of the file."""
    key = "env" if "env" in entry else "headers"
    asked = {name: PLACEHOLDER.sub(r"${input:\1}", value) for name, value in entry[key].items()}
    inputs = [{"type": "promptString", "id": name, "description": name, "password": True} for name in secrets_of(entry)]
    return {"inputs": inputs, "servers": {NAME: entry | {key: asked}}}


def _renamed(entry: Entry, **names: str) -> Entry:
    return {names.get(key, key): value for key, value in entry.items() if key != "type"}


def _for_codex(entry: Entry) -> Entry:
    # Without `required`, it begins its first turn with no tools of ours.
    return {"required": True, **_renamed(entry, headers="http_headers")}


def _for_opencode(entry: Entry) -> Entry:
    if "url" in entry:
        return entry | {"type": "remote"}
    return {"type": "local", "command": [entry["command"], *entry["args"]], "environment": entry["env"]}


_FORMS = {"codex": _for_codex, "gemini": lambda entry: _renamed(entry, url="httpUrl"), "opencode": _for_opencode}
