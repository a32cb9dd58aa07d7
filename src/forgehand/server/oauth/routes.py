"""The authorization server's addresses."""

import json
from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

from mcp.server.auth.handlers.authorize import AuthorizationHandler
from mcp.server.auth.handlers.register import RegistrationHandler
from mcp.server.auth.handlers.revoke import RevocationHandler
from mcp.server.auth.handlers.token import TokenHandler
from mcp.server.auth.middleware.client_auth import ClientAuthenticator
from mcp.server.auth.provider import construct_redirect_uri
from mcp.server.auth.routes import build_metadata, cors_middleware
from mcp.server.auth.settings import ClientRegistrationOptions, RevocationOptions
from mcp.server.transport_security import RequestBodyLimitMiddleware
from pydantic import AnyHttpUrl
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp

from forgehand.core.config.instances import base_url
from forgehand.core.config.keys import is_loopback
from forgehand.core.config.settings import Settings
from forgehand.core.errors import Failure, InvalidInput
from forgehand.core.logs import log, log_fault
from forgehand.core.operations.dispatch import Dispatcher
from forgehand.server.oauth import client_documents, consent, pages
from forgehand.server.oauth.account import page as account
from forgehand.server.oauth.account.held_writes import HeldWrites
from forgehand.server.oauth.clients import Clients
from forgehand.server.oauth.connecting import Connector
from forgehand.server.oauth.provider import Provider
from forgehand.server.oauth.sign_ins import SignIns
from forgehand.server.oauth.store import Store
from forgehand.server.oauth.vault import Vault

RESOURCE_METADATA = "/.well-known/oauth-protected-resource/mcp"
_MOST_BODY_BYTES = 20_000

Endpoint = Callable[[Request], Awaitable[Response]]


def provider_for(settings: Settings) -> Provider:
    if not settings.public_url and not is_loopback(settings.host):
        raise InvalidInput("--auth oauth must know the server's address", "Set --public-url https://mcp.example.org")
    host = f"[{settings.host.strip('[]')}]" if ":" in settings.host else settings.host
    url = base_url(settings.public_url or f"http://{host}:{settings.port}", "--public-url").removesuffix("/mcp")
    if url.startswith("https:"):
        url = url.removesuffix(":443")
    parts = urlsplit(url)
    if parts.path or not (parts.scheme == "https" or is_loopback(parts.hostname or "")):
        raise InvalidInput("--public-url must be https, with no path", "Write it like https://mcp.example.org")
    store = Store(settings)
    vault = Vault(store, settings)
    return Provider(store, vault, Clients(store, settings), SignIns(store, vault), url)


def authorization_server(provider: Provider, dispatcher: Dispatcher) -> ASGIApp:
    connector = Connector(provider)
    signing_in = consent.Consent(provider, connector)
    own_page = account.AccountPage(provider, connector, HeldWrites(dispatcher))
    connector.handlers.update({consent.PATH: signing_in.connected, account.PATH: own_page.connected})
    clients = ClientAuthenticator(provider)
    registration = ClientRegistrationOptions(enabled=True)
    described = build_metadata(AnyHttpUrl(provider.url), None, registration, RevocationOptions(enabled=True))
    own = {"issuer": provider.url, "authorization_response_iss_parameter_supported": True}
    own |= client_documents.server_metadata(dispatcher.settings)
    resource = {"resource": provider.resource, "authorization_servers": [provider.url], "resource_name": "forgehand"}

    async def describe_server(request: Request) -> Response:
        metadata = described.model_dump(mode="json", exclude_none=True) | own
        if await provider.clients.are_documents_out_of_reach():
            metadata["client_id_metadata_document_supported"] = False
        return JSONResponse(metadata)

    async def describe_resource(request: Request) -> Response:
        return JSONResponse(resource | {"bearer_methods_supported": ["header"]})

    async def authorize(request: Request) -> Response:
        response = await AuthorizationHandler(provider).handle(request)
        if response.status_code >= 400:  # the client cannot be told, so the person is
            return await _client_refused(provider, request, json.loads(bytes(response.body))["error_description"])
        if (target := response.headers.get("location")) and not target.startswith(f"{provider.url}/signin?"):
            response.headers["location"] = construct_redirect_uri(target, iss=provider.url)
        return response

    async def token(request: Request) -> Response:
        if not provider.is_meant(str((await request.form()).get("resource", ""))):  # which the SDK does not check
            return JSONResponse({"error": "invalid_target"}, 400)
        response: Response = await TokenHandler(provider, clients).handle(request)
        return response

    async def welcome(request: Request) -> Response:
        return pages.welcome(provider.resource)

    for_any_page = [
        ("GET", "/.well-known/oauth-authorization-server", describe_server),
        ("GET", RESOURCE_METADATA, describe_resource),
        ("GET", RESOURCE_METADATA.removesuffix("/mcp"), describe_resource),
        ("POST", "/register", RegistrationHandler(provider, registration).handle),
        ("POST", "/token", token),
        ("POST", "/revoke", RevocationHandler(provider, clients).handle),
    ]
    routes = []
    for method, path, endpoint in for_any_page:
        routes.append(Route(path, cors_middleware(endpoint, [method]), methods=[method, "OPTIONS"]))
    for_people: list[tuple[str, str, Endpoint]] = [
        ("GET", "/", welcome),
        ("GET", "/mcp", welcome),
        ("GET", "/authorize", authorize),
        ("POST", "/authorize", authorize),
        ("GET", consent.PATH, signing_in.show),
        ("POST", consent.PATH, signing_in.submit),
        ("GET", account.PATH, own_page.show),
        ("POST", account.PATH, own_page.submit),
        ("GET", "/callback/{instance}", connector.returned),
        ("GET", "/{anything:path}", _not_found),
    ]
    for method, path, show in for_people:
        routes.append(Route(path, _explaining_failures(show), methods=[method]))
    return RequestBodyLimitMiddleware(Router(routes, redirect_slashes=False), _MOST_BODY_BYTES)


def _explaining_failures(show: Endpoint) -> Endpoint:
    async def explained(request: Request) -> Response:
        try:
            return await show(request)
        except Failure as failure:
            log.warning(str(failure))
        except Exception as error:
            log_fault("A page", error)
        next_step = "Reload this page in a moment. If it stays so, tell this server's operator: its log has the cause."
        return pages.message("The server could not finish that", next_step, status=503)

    return explained


async def _not_found(request: Request) -> Response:
    next_step = "Check the address. To sign a client in, start from that client."
    return pages.message("There is no such page", next_step, status=404)


async def _client_refused(provider: Provider, request: Request, reason: str) -> Response:
    client_id = request.query_params.get("client_id")
    title = "Your client’s request cannot be used"
    if client_id and not await provider.clients.find(client_id):
        return pages.message(title, await provider.clients.why_unknown(client_id))
    next_step = "In your client, remove this server or clear its sign-in, and then add it again."
    return pages.message(title, reason[:300], next_step)
