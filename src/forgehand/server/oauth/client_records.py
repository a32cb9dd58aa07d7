"""What is known of a client, whether it registered or has a metadata document."""

import re
from urllib.parse import urlsplit

from mcp.server.auth.provider import RegistrationError
from mcp.shared.auth import DEFAULT_GRANT_TYPES, OAuthClientInformationFull
from pydantic import AnyUrl

from forgehand.core.config.keys import is_loopback
from forgehand.server.oauth.store import Record

MOST_NAME_CHARS = 200
MOST_REDIRECTS = 20
MOST_REDIRECT_CHARS = 2_000  # of all together
_USED_FIELDS = {"client_id", "client_secret", "client_name", "redirect_uris", "token_endpoint_auth_method"}
_NO_APPLICATIONS = ("http", "javascript", "data", "file", "blob", "vbscript", "about", "ftp", "ws", "wss")
_LOOPBACK_PORT = re.compile(r"^(http://(?:127\.0\.0\.1|\[::1\]|localhost)):\d+(?=/)")


class Client(OAuthClientInformationFull):
    def validate_scope(self, requested_scope: str | None) -> list[str] | None:
        """There are no scopes: rights come from the instances and from --access. Some clients ask for one anyway."""
        return (requested_scope or "").split()

    def validate_redirect_uri(self, redirect_uri: AnyUrl | None) -> AnyUrl:
        """On loopback any port matches, since an application takes one that is free (RFC 8252)."""
        registered = map(_without_loopback_port, self.redirect_uris or ())
        if redirect_uri and _without_loopback_port(redirect_uri) in registered:
            return redirect_uri
        return super().validate_redirect_uri(redirect_uri)


def record_of(client: OAuthClientInformationFull) -> Record:
    record = client.model_dump(mode="json", include=_USED_FIELDS, exclude_none=True)
    record["grant_types"] = [grant for grant in DEFAULT_GRANT_TYPES if grant in client.grant_types]
    return record


def check(client: OAuthClientInformationFull) -> None:
    if len(client.client_name or "") > MOST_NAME_CHARS:
        raise RegistrationError("invalid_client_metadata", f"client_name is over {MOST_NAME_CHARS} characters")
    addresses = [str(address) for address in client.redirect_uris or ()]
    if not 1 <= len(addresses) <= MOST_REDIRECTS or sum(map(len, addresses)) > MOST_REDIRECT_CHARS:
        why = f"redirect_uris takes 1 to {MOST_REDIRECTS} addresses, of up to {MOST_REDIRECT_CHARS} characters in all"
        raise RegistrationError("invalid_redirect_uri", why)
    if not all(map(_is_safe, addresses)):
        why = "A redirect address must be https, on loopback or an application's own, and have no fragment"
        raise RegistrationError("invalid_redirect_uri", why)


def _is_safe(redirect_uri: str) -> bool:
    parts = urlsplit(redirect_uri)
    is_here = parts.scheme == "http" and is_loopback(parts.hostname or "")
    return "#" not in redirect_uri and "@" not in parts.netloc and (is_here or parts.scheme not in _NO_APPLICATIONS)


def _without_loopback_port(redirect_uri: AnyUrl) -> str:
    normal = str(AnyUrl(str(redirect_uri)))  # in which an empty path is a slash
    return _LOOPBACK_PORT.sub(r"\1", normal)
