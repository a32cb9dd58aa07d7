"""Who is asking, as far as the transport tells."""

import asyncio
import hashlib
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from mcp.server.context import ServerRequestContext

from forgehand.core.config.instances import BACKENDS, Instance, base_url
from forgehand.core.config.keys import is_loopback
from forgehand.core.config.settings import Settings
from forgehand.core.journal.entries import User
from forgehand.core.operations.call import Caller, Contact

SIGNED_IN = "forgehand.signed_in"  # its key in a request's scope


@dataclass(frozen=True)
class SignedIn:
    """Whom an access token of `--auth oauth` stands for."""

    sign_in: str
    tokens: Mapping[Instance, str] = field(repr=False)
    renewals: Mapping[Instance, asyncio.Task[str | None]]
    identity: str
    accounts: Mapping[str, str]
    users: Mapping[Instance, User]
    server_url: str
    user: str | None
    client: str | None
    contact: Contact = field(default_factory=Contact)


def caller_of(context: ServerRequestContext[Any], settings: Settings) -> Caller:
    introduced = context.session.client_params
    client = introduced.client_info.name if introduced else None
    if context.request is None:
        return Caller(context.session.report_progress, client=client)
    caller = caller_over_http(context.request, settings, client)
    request = request_key(context.request, caller, context.request_id)
    return replace(caller, progress=context.session.report_progress, request=request)


def request_key(request: Any, caller: Caller, request_id: object) -> Hashable:
    """Two clients of one caller may use the same id. Then one can end the other's wait, which only replies early."""
    return caller.identity, request.headers.get("mcp-session-id"), str(request_id)


def caller_over_http(request: Any, settings: Settings, client: str | None = None) -> Caller:
    # Before 2026 only the handshake names the client, and a stateless server does not keep that.
    client = client or request.headers.get("user-agent")
    caller = Caller(local=False, server_url=_own_url(request, settings), client=client)
    if settings.auth == "per-user":
        tokens = _tokens(request.headers, settings)
        return replace(caller, tokens=tokens, identity=_digest(tokens))
    if settings.auth == "oauth":
        known: SignedIn = request.scope[SIGNED_IN]
        caller = replace(caller, tokens=known.tokens, renewals=known.renewals, users=known.users, contact=known.contact)
        caller = replace(caller, server_url=known.server_url)  # its pages work under no other name
        return replace(caller, identity=known.identity, accounts=known.accounts, user=known.user, client=known.client)
    return caller


def _digest(tokens: Mapping[Instance, str]) -> str:
    return hashlib.sha256(" ".join(tokens.values()).encode()).hexdigest()[:16]


def _own_url(request: Any, settings: Settings) -> str:
    if settings.public_url:
        return base_url(settings.public_url, "--public-url").removesuffix("/mcp")
    # The server speaks no TLS, so any name other than its own means that a proxy is in front of it.
    is_direct = request.url.port == settings.port or is_loopback(request.url.hostname or "")
    return f"{'http' if is_direct else 'https'}://{request.url.netloc}"


def why_token_is_unused(headers: Mapping[str, str], settings: Settings) -> str | None:
    """A caller whose token was ignored would believe that they act as themselves."""
    used = _tokens(headers, settings)
    for backend in BACKENDS.values():
        instances = settings.instances_of(backend)
        for header, token in headers.items():
            if not token or not header.lower().startswith(backend.caller_header.lower()):
                continue
            if settings.auth != "per-user":
                whose = "its own tokens" if settings.auth == "server" else "the tokens of your sign-in"
                cause = f"This server acts with {whose}, and would ignore {backend.caller_header}"
                return f"{cause}. Leave that header out, or run the server with --auth per-user"
            meant = [instance for instance in instances if _takes_header(instance, header, settings)]
            if instances and not any(used.get(instance) == token for instance in meant):
                names = ", ".join(instance.caller_header for instance in instances)
                return f"A token for {backend.noun} would be ignored. Send one for each instance, in: {names}"
    return None


def _tokens(headers: Mapping[str, str], settings: Settings) -> dict[Instance, str]:
    tokens = {}
    for instance in settings.instances:
        for header in _headers_of(instance, settings):
            if headers.get(header):
                tokens[instance] = headers[header]
                break
    return tokens


def _takes_header(instance: Instance, header: str, settings: Settings) -> bool:
    return header.lower() in [name.lower() for name in _headers_of(instance, settings)]


def _headers_of(instance: Instance, settings: Settings) -> list[str]:
    """Each header belongs to one instance, so that no token is sent to another."""
    is_only = len(settings.instances_of(instance.backend)) == 1
    return [instance.caller_header, instance.backend.caller_header] if is_only else [instance.caller_header]
