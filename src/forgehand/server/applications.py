"""The quirks of client applications. `make clients` checks each against the real one."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

CLIENT_INFO = "io.modelcontextprotocol/clientInfo"
OWN_ARGUMENTS = ("wait_for_previous",)  # Gemini CLI adds it to each tool for its own use, and passes it on
# These show their model `structuredContent` in place of the text or beside it, and Codex then drops the image.
_SHOW_STRUCTURE = ("claude-code", "codex-mcp-client", "gemini-cli-mcp-client", "opencode")


@dataclass(frozen=True)
class Application:
    name: str = ""

    @classmethod
    def of(cls, params: Mapping[str, Any] | None) -> Self:
        """The one that a request names: a handshake, or any request from 2026 on."""
        params = params or {}
        meta = params.get("_meta")
        info = params.get("clientInfo")
        if isinstance(meta, dict) and meta.get(CLIENT_INFO):
            info = meta[CLIENT_INFO]
        return cls(str(info.get("name"))) if isinstance(info, dict) else cls()

    @property
    def takes_structure(self) -> bool:
        return self.name not in _SHOW_STRUCTURE

    @property
    def cuts_dialogs(self) -> bool:
        """It shows four lines of a question, with no way to see the rest."""
        return self.name == "claude-code"

    @property
    def repeats_instructions(self) -> bool:
        """After the description of each tool."""
        return self.name == "codex-mcp-client"
