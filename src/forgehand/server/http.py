"""Serves many clients over stateless streamable HTTP."""

import signal
import socket
import sys
from collections import Counter
from collections.abc import Coroutine, Iterable
from dataclasses import replace

import uvicorn
from mcp.server.transport_security import TransportSecuritySettings
from sse_starlette.sse import AppStatus
from starlette.types import ASGIApp

from forgehand.core.config.keys import is_loopback, key_file, own_key
from forgehand.core.config.settings import KEY_VARIABLE, Settings
from forgehand.core.errors import Failure, InvalidInput, Unavailable
from forgehand.core.journal.sealing import require_key
from forgehand.core.logs import log
from forgehand.core.operations.deadlines import Deadlines
from forgehand.core.operations.dispatch import Dispatcher
from forgehand.server.back_channel import BackChannel
from forgehand.server.elicitation import Approvals
from forgehand.server.gate import Gate
from forgehand.server.protocol import build_server
from forgehand.server.telemetry import NO_TELEMETRY, Telemetry

DRAIN_SECONDS = 25  # within the 30 s that orchestrators commonly allow
_REPORT_SECONDS = 3  # extra time for the calls that were cut off to report what they had stored
IDLE_SECONDS = 75  # longer than a load balancer keeps a connection, so that it never writes to a closing one
_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")


def build_app(settings: Settings, telemetry: Telemetry = NO_TELEMETRY) -> tuple[ASGIApp, Deadlines]:
    if settings.auth == "oauth" and settings.http_key:
        raise InvalidInput(f"With --auth oauth, no caller could send {KEY_VARIABLE}", "Unset it")
    if settings.auth != "server":
        _check_headers_differ(settings)
        settings = replace(settings, instances=tuple(replace(i, token=None) for i in settings.instances))
    elif not settings.http_key and not is_loopback(settings.host):
        raise InvalidInput(
            f"On {settings.host}, anyone who reaches the port could act with the server's tokens",
            f"Set {KEY_VARIABLE} to a long random key, or use --auth per-user",
        )
    elif not settings.http_key:
        settings = replace(settings, http_key=own_key())
        log.info(f"callers need the key in {key_file()}, which `forgehand config CLIENT --url URL` fills in")
    security = _security(settings)
    dispatcher = Dispatcher(settings)
    app = build_server(dispatcher, telemetry).streamable_http_app(
        stateless_http=True, transport_security=security, max_request_body_size=settings.max_request_mb * 1_000_000
    )
    return Gate(BackChannel(app, Approvals(dispatcher)), dispatcher, security), dispatcher.deadlines


def serve_http(settings: Settings, telemetry: Telemetry = NO_TELEMETRY) -> Coroutine[None, None, None]:
    listener = _listening(settings.host, settings.port)
    settings = replace(settings, port=listener.getsockname()[1])
    try:
        app, deadlines = build_app(settings, telemetry)
        if settings.journal_days and settings.access != "read":
            require_key(settings)
        return _serve(app, deadlines, listener, settings)
    except Failure:
        listener.close()
        raise


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, deadlines: Deadlines) -> None:
        super().__init__(config)
        self._deadlines = deadlines

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._deadlines.stop(after=DRAIN_SECONDS)
        await super().shutdown(sockets)


async def _serve(app: ASGIApp, deadlines: Deadlines, listener: socket.socket, settings: Settings) -> None:
    # Otherwise a signal would cut off the replies that are under way.
    AppStatus.enable_automatic_graceful_drain = False
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        timeout_keep_alive=IDLE_SECONDS,
        timeout_graceful_shutdown=DRAIN_SECONDS + _REPORT_SECONDS,
    )
    server = _Server(config, deadlines)
    for stop in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises it again after an orderly stop, which is no failure
        signal.signal(stop, server.handle_exit)
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        signal.signal(signal.SIGHUP, server.handle_exit)
    with listener:
        log.info(f"listening on http://{_in_url(settings.host)}:{settings.port}/mcp")
        await server.serve([listener])


def _security(settings: Settings) -> TransportSecuritySettings:
    names = [*_LOOPBACK_NAMES, _in_url(settings.host)]
    for address in (*settings.allowed_hosts, settings.public_url):
        if address:
            names.append(_authority(address))
    origins = [f"{_scheme(origin)}://{_authority(origin)}" for origin in settings.allowed_origins]
    if is_loopback(settings.host):
        origins += [f"http://{host}" for host in _on_any_port(_LOOPBACK_NAMES)]
    return TransportSecuritySettings(allowed_hosts=_on_any_port(names), allowed_origins=origins)


def _on_any_port(names: Iterable[str]) -> list[str]:
    hosts = []
    for name in names:
        hosts += [name, f"{name}:*"]
    return hosts


def _authority(typed: str) -> str:
    """The host and port of an address, given alone or as a URL."""
    return typed.rpartition("://")[2].partition("/")[0].lower()


def _scheme(typed: str) -> str:
    return typed.rpartition("://")[0] or "https"


def _check_headers_differ(settings: Settings) -> None:
    headers = Counter(instance.caller_header.lower() for instance in settings.instances)
    if shared := [header for header, count in headers.items() if count > 1]:
        raise InvalidInput(f"Two instances would both take their token from {shared[0]}", "Rename one")


def _in_url(host: str) -> str:
    return f"[{host.strip('[]')}]" if ":" in host else host


def _listening(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), port), family=family, backlog=2048)
    except OSError as error:
        raise Unavailable(
            f"Cannot listen on {host}, port {port}: {error.strerror}", "Change --host or --port"
        ) from None
    # Connections inherit it. Without it, a reply's second packet waits some 40 ms for the first one's ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
