"""Rejects unauthorised requests before any body is read, and answers those that are not MCP."""

import hmac
from typing import TYPE_CHECKING

from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from forgehand.core.errors import Failure, InvalidInput, NotFound
from forgehand.core.logs import log
from forgehand.core.operations.dispatch import Dispatcher
from forgehand.server.callers import SIGNED_IN, why_token_is_unused
from forgehand.snapshot.inbox import Inbox

if TYPE_CHECKING:
    from forgehand.server.oauth.provider import Provider


class Gate:
    def __init__(self, app: ASGIApp, dispatcher: Dispatcher, security: TransportSecuritySettings) -> None:
        settings = dispatcher.settings
        self._app = app
        self._settings = settings
        self._security = TransportSecurityMiddleware(security)
        self._provider: Provider | None = None
        self._sign_in: ASGIApp | None = None
        if settings.auth == "oauth":
            from forgehand.server.oauth.routes import authorization_server, provider_for

            self._provider = provider_for(settings)
            self._sign_in = authorization_server(self._provider, dispatcher)
        # Only an origin that is allowed gets as far as this.
        exposed = ["WWW-Authenticate", "MCP-Protocol-Version", "MCP-Session-Id"]
        self._for_pages = CORSMiddleware(self._admit, ["*"], ["POST", "PUT"], ["*"], expose_headers=exposed)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            app = self._app
            if scope["type"] == "http":
                app = await self._route(Request(scope))
            await app(scope, receive, send)
        except Failure as failure:
            await _refused(_status_of(failure), str(failure))(scope, receive, send)

    async def _route(self, request: Request) -> ASGIApp:
        path = request.scope["path"]
        if path == "/health":  # a load balancer asks by IP address, and has no key
            return JSONResponse({"status": "ok"})
        is_served = path.rstrip("/") == "/mcp" or path.startswith("/uploads/")
        if request.method == "GET" and "text/html" in request.headers.get("accept", ""):  # a person has opened it
            is_served = False
        app: ASGIApp = self._for_pages
        if self._sign_in and not is_served:  # its forms guard themselves, and the rest is public
            app = self._sign_in
            headers = [(name, value) for name, value in request.scope["headers"] if name != b"origin"]
            request = Request({**request.scope, "headers": headers})
        if refusal := await self._security.validate_request(request):
            header = "Host" if refusal.status_code == 421 else "Origin"
            return _refused(refusal.status_code, f"The {header} header is not among --allowed-{header.lower()}s")
        return app

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = await self._own_answer(Request(scope, receive))
        app = answer or self._app
        if self._provider and not answer:
            from forgehand.server.oauth.revocations import RevocationWatch

            app = RevocationWatch(app, self._provider, scope[SIGNED_IN], _sign_in_first(self._provider, had_token=True))
        await app(scope, receive, send)

    async def _own_answer(self, request: Request) -> Response | None:
        path = request.scope["path"]
        if path.startswith("/uploads/") and request.method == "PUT":  # the address is its own key
            return await self._receive_file(path.removeprefix("/uploads/"), request)
        if refusal := await self._authenticate(request):
            return refusal
        if reason := why_token_is_unused(request.headers, self._settings):
            return _refused(400, reason)
        if path.rstrip("/") != "/mcp":
            return _refused(404, "The MCP endpoint is /mcp")
        if request.method != "POST":  # there is no session to listen to or to end
            return _refused(405, "The MCP endpoint takes POST", {"Allow": "POST"})
        request.scope["path"] = "/mcp"
        return None

    async def _authenticate(self, request: Request) -> Response | None:
        scheme, _, sent = request.headers.get("authorization", "").partition(" ")
        sent = sent.strip() if scheme.lower() == "bearer" else ""
        key = self._settings.http_key
        if self._provider:
            request.scope[SIGNED_IN] = sent and await self._provider.signed_in(sent)
            if not request.scope[SIGNED_IN]:
                log.warning("The caller is not signed in", extra={"fields": {"status": 401}})
                return _sign_in_first(self._provider, had_token=bool(sent))
        elif key and not hmac.compare_digest(sent.encode(), key.encode()):
            return _refused(401, "Send the server's key as Authorization: Bearer KEY", {"WWW-Authenticate": "Bearer"})
        return None

    async def _receive_file(self, ticket: str, request: Request) -> Response:
        announced = int(request.headers.get("content-length", 0))
        try:
            size, digest = await Inbox(self._settings).receive(ticket, request.stream(), announced)
        except (ClientDisconnect, TimeoutError):
            return _refused(400, "The upload broke off")
        return JSONResponse({"size": size, "sha256": digest}, 201)


def _sign_in_first(provider: "Provider", *, had_token: bool) -> Response:
    metadata = f'resource_metadata="{provider.url}/.well-known/oauth-protected-resource/mcp"'
    error = 'error="invalid_token", ' if had_token else ""
    return PlainTextResponse("Sign in from your client", 401, {"WWW-Authenticate": f"Bearer {error}{metadata}"})


def _status_of(failure: Failure) -> int:
    if isinstance(failure, NotFound):
        return 404
    if isinstance(failure, InvalidInput):
        return 413
    return 503


def _refused(status: int, reason: str, headers: dict[str, str] | None = None) -> Response:
    log.warning(reason, extra={"fields": {"status": status}})
    return PlainTextResponse(reason, status, headers)
