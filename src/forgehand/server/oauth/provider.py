"""Clients, codes and tokens, for the SDK's handlers.

A sign-in is one client's use of one user's grants. Its code and all its tokens name it, so they end together.
"""

import hashlib
import secrets
import time
from dataclasses import dataclass

from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    AuthorizationParams,
    AuthorizeError,
    OAuthAuthorizationServerProvider,
    RefreshToken,
    TokenError,
)
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken

from forgehand.server.callers import SignedIn
from forgehand.server.oauth.clients import Clients
from forgehand.server.oauth.store import Record, Store
from forgehand.server.oauth.vault import IDLE_SECONDS, Vault

ACCESS_SECONDS = 3600
CODE_SECONDS = 120
ATTEMPT_SECONDS = 1800


@dataclass(frozen=True)
class Provider(OAuthAuthorizationServerProvider[AuthorizationCode, RefreshToken, AccessToken]):
    store: Store
    vault: Vault
    clients: Clients
    url: str  # the server's public one, with no path

    @property
    def resource(self) -> str:
        return f"{self.url}/mcp"

    def is_meant(self, resource: str | None) -> bool:
        return not resource or resource.rstrip("/").lower() in (self.url, self.resource)

    async def signed_in(self, token: str) -> SignedIn | None:
        sign_in = await self._sign_in_of(await self.store.get(f"access {token}"))
        tokens = await self.vault.tokens(sign_in["grants"]) if sign_in else None
        if not sign_in or not tokens:
            return None
        identity = hashlib.sha256(min(sign_in["grants"].values()).encode()).hexdigest()[:16]
        return SignedIn(tokens, identity, None, None)

    async def get_client(self, client_id: str) -> OAuthClientInformationFull | None:
        return await self.clients.find(client_id)

    async def register_client(self, client_info: OAuthClientInformationFull) -> None:
        await self.clients.register(client_info)

    async def authorize(self, client: OAuthClientInformationFull, params: AuthorizationParams) -> str:
        if not self.is_meant(params.resource):
            raise AuthorizeError("invalid_target", f"This server gives tokens only for {self.resource}")
        attempt = secrets.token_urlsafe(32)
        asked = {"client": client.client_id, "name": client.client_name, "params": params.model_dump(mode="json")}
        await self.store.sweep()
        await self.store.put(f"attempt {attempt}", asked, ATTEMPT_SECONDS)
        return f"{self.url}/signin?attempt={attempt}"

    async def code_for(self, asked: Record, grants: dict[str, str]) -> str:
        """Once the user has agreed to what `authorize` noted."""
        code = secrets.token_urlsafe(32)
        sign_in = secrets.token_urlsafe(32)
        record = {"client": asked["client"], "resource": self.resource, "grants": grants}
        await self.store.put(f"sign-in {sign_in}", record | {"scopes": asked["params"]["scopes"] or []}, CODE_SECONDS)
        await self.store.put(f"code {code}", {"sign_in": sign_in, "params": asked["params"]}, CODE_SECONDS)
        return code

    async def load_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: str
    ) -> AuthorizationCode | None:
        record = await self.store.get(f"code {authorization_code}")
        if not record or not (sign_in := await self._sign_in_of(record)):
            return None
        fields = record["params"] | _claims(record, sign_in)
        return AuthorizationCode(code=authorization_code, expires_at=time.time() + CODE_SECONDS, **fields)

    async def exchange_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: AuthorizationCode
    ) -> OAuthToken:
        return await self._exchange(authorization_code.code, authorization_code.subject or "")

    async def load_refresh_token(self, client: OAuthClientInformationFull, refresh_token: str) -> RefreshToken | None:
        record = await self.store.get(f"refresh {refresh_token}")
        sign_in = await self._sign_in_of(record)
        return RefreshToken(token=refresh_token, **_claims(record, sign_in)) if record and sign_in else None

    async def exchange_refresh_token(
        self, client: OAuthClientInformationFull, refresh_token: RefreshToken, scopes: list[str]
    ) -> OAuthToken:
        return await self._exchange(refresh_token.token, refresh_token.subject or "")

    async def load_access_token(self, token: str) -> AccessToken | None:
        record = await self.store.get(f"access {token}")
        sign_in = await self._sign_in_of(record)
        return AccessToken(token=token, **_claims(record, sign_in)) if record and sign_in else None

    async def revoke_token(self, token: AccessToken | RefreshToken) -> None:
        await self._end(token.subject or "")

    async def _sign_in_of(self, token: Record | None) -> Record | None:
        sign_in = token and await self.store.get(f"sign-in {token['sign_in']}")
        return sign_in if sign_in and sign_in["resource"] == self.resource else None

    async def _exchange(self, used: str, name: str) -> OAuthToken:
        """A second use means that someone else has it too, so it ends the sign-in."""
        sign_in = await self.store.get(f"sign-in {name}")
        is_first = await self.store.put(f"used {used}", {}, IDLE_SECONDS, if_absent=True)
        if not (sign_in and is_first and await self._extend(name, sign_in)):
            await self._end(name)
            raise TokenError("invalid_grant", "It was used before, or its sign-in has ended. Sign in again")
        await self.clients.keep(sign_in["client"])
        access = secrets.token_urlsafe(32)
        refresh = secrets.token_urlsafe(32)
        await self.store.put(f"access {access}", {"sign_in": name}, ACCESS_SECONDS)
        await self.store.put(f"refresh {refresh}", {"sign_in": name}, IDLE_SECONDS)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=ACCESS_SECONDS)

    async def _extend(self, name: str, sign_in: Record) -> bool:
        """Whether the sign-in and all its grants still exist."""
        records = [f"sign-in {name}", *sign_in["grants"].values()]
        extended = [await self.store.extend(record, IDLE_SECONDS) for record in records]
        return all(extended)

    async def _end(self, name: str) -> None:
        if sign_in := await self.store.get(f"sign-in {name}"):
            await self.store.delete(f"sign-in {name}")
            await self.vault.release(sign_in["grants"])


def _claims(token: Record, sign_in: Record) -> Record:
    return {"client_id": sign_in["client"], "scopes": sign_in["scopes"], "subject": token["sign_in"]}
