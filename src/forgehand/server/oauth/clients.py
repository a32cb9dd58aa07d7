"""The applications that may ask a user to sign in."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from mcp.server.auth.provider import RegistrationError
from mcp.shared.auth import OAuthClientInformationFull
from pydantic import AnyUrl

from forgehand.core.config.settings import Settings
from forgehand.server.keys import is_loopback
from forgehand.server.oauth.store import Store
from forgehand.server.oauth.vault import IDLE_SECONDS

CLIENT_SECONDS = 3 * IDLE_SECONDS
_NO_APPLICATIONS = ("http", "javascript", "data", "file", "blob", "vbscript", "about", "ftp", "ws", "wss")


class _Client(OAuthClientInformationFull):
    def validate_scope(self, requested_scope: str | None) -> list[str] | None:
        """There are no scopes: rights come from the instances and from --access. Some clients ask for one anyway."""
        return (requested_scope or "").split()


@dataclass(frozen=True)
class Clients:
    store: Store
    settings: Settings

    async def find(self, client_id: str) -> OAuthClientInformationFull | None:
        record = await self.store.get(f"client {client_id}")
        return _Client.model_validate(record) if record else None

    async def register(self, client: OAuthClientInformationFull) -> None:
        if not all(map(_is_safe, client.redirect_uris or ())):
            why = "A redirect address must be https, on loopback or an application's own, and have no fragment"
            raise RegistrationError("invalid_redirect_uri", why)
        await self.store.sweep()
        await self.store.put(f"client {client.client_id}", client.model_dump(mode="json"), IDLE_SECONDS)

    async def keep(self, client_id: str) -> None:
        """Called whenever a user's sign-in gives it tokens."""
        await self.store.extend(f"client {client_id}", CLIENT_SECONDS)


def _is_safe(redirect_uri: AnyUrl) -> bool:
    parts = urlsplit(str(redirect_uri))
    is_here = parts.scheme == "http" and is_loopback(parts.hostname or "")
    return "#" not in str(redirect_uri) and not parts.username and (is_here or parts.scheme not in _NO_APPLICATIONS)
