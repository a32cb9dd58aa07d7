"""Answers the opening requests on standard input while the SDK is still being imported, which is most of a start.

Only a well-formed handshake and the tool list are answered here, and tests hold both equal to the SDK's. Every other
line waits for the SDK, which is also given the opening request, so that it knows the connection as its own.
"""

import json
import os
import sys
import threading
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from forgehand import __version__
from forgehand.core.operations.registry import Registry
from forgehand.server.applications import CLIENT_INFO, Application
from forgehand.server.instructions import instructions
from forgehand.server.listing import tool_list

HANDSHAKE_REVISIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
MODERN_REVISION = "2026-07-28"
_SERVER = {"name": "forgehand", "version": __version__}
_CAPABILITIES = {
    "completions": {},
    "prompts": {"listChanged": False},
    "resources": {"listChanged": False, "subscribe": False},
    "tools": {"listChanged": False},
}
_META = "io.modelcontextprotocol/"
_MODERN_RESULT = {
    "cacheScope": "private",
    "resultType": "complete",
    "ttlMs": 0,
    "_meta": {f"{_META}serverInfo": _SERVER},
}


class Greeter:
    """The answers to one client."""

    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        self.opening: dict[str, Any] | None = None  # the first request, which decides the revision
        self.has_greeted = False

    def reply_to(self, line: str) -> dict[str, Any] | None:
        try:
            request = json.loads(line)
        except (ValueError, RecursionError):
            return None
        if not (isinstance(request, dict) and "id" in request and "method" in request):
            return None
        self.opening = self.opening or request
        params = request.get("params", {})
        is_plain = request.get("jsonrpc") == "2.0" and type(request["id"]) in (int, str) and isinstance(params, dict)
        if not is_plain or not (request is self.opening or self.has_greeted):
            return None
        result = self._opened(request["method"], params) if request is self.opening else self._listed(request, params)
        self.has_greeted |= result is not None
        return result and {"jsonrpc": "2.0", "id": request["id"], "result": result}

    def _opened(self, method: str, params: dict[str, Any]) -> dict[str, Any] | None:
        told = instructions(self.registry.settings, brief=Application.of(params).repeats_instructions)
        about = {"capabilities": _CAPABILITIES, "instructions": told}
        revision = params.get("protocolVersion")
        if method == "initialize" and revision in HANDSHAKE_REVISIONS:
            is_whole = _introduces(params.get("clientInfo"), params.get("capabilities"))
            return about | {"protocolVersion": revision, "serverInfo": _SERVER} if is_whole else None
        if not _is_modern(params):
            return None
        if method == "server/discover":
            return about | {"supportedVersions": [MODERN_REVISION]} | _MODERN_RESULT
        return self._tools(params) | _MODERN_RESULT if method == "tools/list" else None

    def _listed(self, request: dict[str, Any], params: dict[str, Any]) -> dict[str, Any] | None:
        if request["method"] != "tools/list" or not self.opening:
            return None
        if self.opening["method"] != "initialize":
            return self._tools(params) | _MODERN_RESULT if _is_modern(params) else None
        meta = params.get("_meta", {})
        is_bare = params.keys() <= {"_meta"} and isinstance(meta, dict) and meta.keys() <= {"progressToken"}
        return self._tools(self.opening["params"]) if is_bare else None

    def _tools(self, params: dict[str, Any]) -> dict[str, Any]:
        return {"tools": tool_list(self.registry, structured=Application.of(params).takes_structure)}


class EarlyInput:
    """Standard input, read from now on by a thread that has the greeter answer until `hand_over`."""

    def __init__(self, greeter: Greeter) -> None:
        self._greeter: Greeter | None = greeter
        self._answered: int | str | None = None
        self._lines: SimpleQueue[str] = SimpleQueue()
        self._turn = threading.Lock()
        wire = os.dup(sys.stdin.fileno())
        with open(os.devnull, "rb") as nothing:  # noqa: PTH123
            os.dup2(nothing.fileno(), sys.stdin.fileno())  # so that no child process reads the client's messages
        threading.Thread(target=self._read, args=[wire], daemon=True).start()

    def hand_over(self) -> int | str | None:
        """Ends the greeting. Gives the id of the opening request, if that has had its answer."""
        with self._turn:
            self._greeter = None
            return self._answered

    def end(self) -> None:
        """As if the client had closed it. A signal handler may call this."""
        self._lines.put("")

    def readline(self) -> str:
        return self._lines.get()

    def _read(self, wire: int) -> None:
        try:
            with suppress(BrokenPipeError), open(wire, encoding="utf-8", errors="replace") as lines:
                for line in lines:
                    with self._turn:
                        self._take(line)
        finally:
            self._lines.put("")

    def _take(self, line: str) -> None:
        reply = self._greeter and self._greeter.reply_to(line)
        if not reply or self._answered is None:
            self._lines.put(line)
        if reply:
            self._answered = reply["id"] if self._answered is None else self._answered
            sys.stdout.buffer.write(json.dumps(reply, separators=(",", ":")).encode() + b"\n")
            sys.stdout.buffer.flush()


def _is_modern(params: dict[str, Any]) -> bool:
    meta = params.get("_meta")
    if params.keys() != {"_meta"} or not isinstance(meta, dict):
        return False
    is_whole = _introduces(meta.get(CLIENT_INFO), meta.get(f"{_META}clientCapabilities"))
    return is_whole and meta.get(f"{_META}protocolVersion") == MODERN_REVISION


def _introduces(client: Any, capabilities: Any) -> bool:
    is_named = isinstance(client, dict) and all(isinstance(client.get(key), str) for key in ("name", "version"))
    return is_named and isinstance(capabilities, dict)
