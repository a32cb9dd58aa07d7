"""Codes and tokens, for the SDK's handlers."""

import asyncio
import secrets
import time
from dataclasses import dataclass, field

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

from forgehand.core.errors import Failure
from forgehand.server.callers import SignedIn
from forgehand.server.oauth.clients import Clients
from forgehand.server.oauth.sign_ins import Accounts, SignIn, SignIns, sign_in_id
from forgehand.server.oauth.store import Record, RowId, Store
from forgehand.server.oauth.vault import IDLE_SECONDS, Vault

ACCESS_SECONDS = 3600
CODE_SECONDS = 120
ATTEMPT_SECONDS = 1800
MOST_REQUEST_CHARS = 4_000
_PENDING = "pending"
_MOST_PENDING = 20_000


@dataclass(frozen=True)
class Provider(OAuthAuthorizationServerProvider[AuthorizationCode, RefreshToken, AccessToken]):
    store: Store
    vault: Vault
    clients: Clients
    sign_ins: SignIns
    url: str  # the server's public one, with no path
    _background: set[asyncio.Task[SignIn]] = field(default_factory=set)

    @property
    def resource(self) -> str:
        return f"{self.url}/mcp"

    def is_meant(self, resource: str | None) -> bool:
        return not resource or resource.rstrip("/").lower() in (self.url, self.resource)

    async def signed_in(self, token: str) -> SignedIn | None:
        """It never waits for an instance. A call waits only for the renewals of the instances that it uses."""
        sign_in = await self._sign_in_of(await self.store.get(f"access {token}"))
        if not sign_in:
            return None
        tokens = {}
        renewals = {}
        users = {}
        for place, instance in self.sign_ins.instances.items():
            if account := sign_in.accounts.get(place):
                grant = await self.vault.get(account.grant)
                if not grant:
                    return None
                tokens[instance] = grant.token_of(account.grant)
                if user := account.known_user:
                    users[instance] = user
                if grant.is_due and (renewal := self.vault.start_renewal(instance, account.grant, grant)):
                    renewals[instance] = renewal
        if not tokens:
            return None
        if await self.sign_ins.note_use(sign_in):
            task = asyncio.create_task(self.sign_ins.identified(sign_in))
            self._background.add(task)
            task.add_done_callback(self._background.discard)
        login = sign_in.accounts[min(sign_in.accounts)].login
        people = {place: one.person for place, one in sign_in.accounts.items() if place in self.sign_ins.instances}
        client = sign_in.client_name
        return SignedIn(sign_in.id, tokens, renewals, sign_in.identity, people, users, self.url, login, client)

    async def has_ended(self, caller: SignedIn) -> bool:
        """Whether an instance that refused the caller's token has really revoked it."""
        sign_in = await self.sign_ins.get(RowId(caller.sign_in))
        if not sign_in:
            return True
        for place, instance in self.sign_ins.instances.items():
            if instance in caller.contact.refused and place in sign_in.accounts:
                try:
                    is_revoked = not await self.vault.confirmed(instance, sign_in.accounts[place])
                except Failure:
                    continue
                if is_revoked:
                    await self.sign_ins.end(sign_in)
                    return True
        return False

    async def get_client(self, client_id: str) -> OAuthClientInformationFull | None:
        return await self.clients.find(client_id)

    async def register_client(self, client_info: OAuthClientInformationFull) -> None:
        await self.clients.register(client_info)

    async def authorize(self, client: OAuthClientInformationFull, params: AuthorizationParams) -> str:
        if not self.is_meant(params.resource):
            raise AuthorizeError("invalid_target", f"This server gives tokens only for {self.resource}")
        if len(params.model_dump_json()) > MOST_REQUEST_CHARS:
            raise AuthorizeError("invalid_request", f"The request is over {MOST_REQUEST_CHARS:,} characters")
        attempt = secrets.token_urlsafe(32)
        asked = {"client": client.client_id, "name": client.client_name, "params": params.model_dump(mode="json")}
        await self.store.sweep()
        await self.put_pending(f"attempt {attempt}", asked)
        return f"{self.url}/signin?attempt={attempt}"

    async def put_pending(self, name: str, record: Record, *, if_absent: bool = False) -> bool:
        """For what anyone can have stored, which must therefore be short-lived and bounded."""
        await self.store.trim(_PENDING, _MOST_PENDING)
        return await self.store.put(name, record, ATTEMPT_SECONDS, if_absent=if_absent, family=_PENDING)

    async def code_for(self, asked: Record, accounts: Accounts, browser_id: str) -> str:
        """Once the user has agreed to what `authorize` noted."""
        code = secrets.token_urlsafe(32)
        name = secrets.token_urlsafe(32)
        scopes = asked["params"]["scopes"] or []
        sign_in = SignIn(
            sign_in_id(name), asked["client"], asked["name"], self.resource, scopes, time.time(), accounts, browser_id
        )
        await self.sign_ins.add(sign_in, CODE_SECONDS)
        await self.clients.keep(sign_in.client)
        await self.store.put(f"code {code}", {"sign_in": name, "params": asked["params"]}, CODE_SECONDS)
        return code

    async def was_used(self, code: str) -> bool:
        return await self.store.get(f"used {code}") is not None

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
        is_first = await self.store.put(f"used {authorization_code.code}", {}, IDLE_SECONDS, if_absent=True)
        refresh = secrets.token_urlsafe(32) if is_first else None
        return await self._issue(authorization_code.subject or "", refresh)

    async def load_refresh_token(self, client: OAuthClientInformationFull, refresh_token: str) -> RefreshToken | None:
        record = await self.store.get(f"refresh {refresh_token}")
        sign_in = await self._sign_in_of(record)
        return RefreshToken(token=refresh_token, **_claims(record, sign_in)) if record and sign_in else None

    async def exchange_refresh_token(
        self, client: OAuthClientInformationFull, refresh_token: RefreshToken, scopes: list[str]
    ) -> OAuthToken:
        """A second window or a lost reply repeats a refresh, and gets the same successor until that has been used."""
        used = f"used {refresh_token.token}"
        await self.store.put(used, {"successor": secrets.token_urlsafe(32)}, IDLE_SECONDS, if_absent=True)
        successor = (await self.store.get(used) or {}).get("successor")
        if successor and await self.was_used(successor):
            successor = None
        return await self._issue(refresh_token.subject or "", successor)

    async def load_access_token(self, token: str) -> AccessToken | None:
        record = await self.store.get(f"access {token}")
        sign_in = await self._sign_in_of(record)
        return AccessToken(token=token, **_claims(record, sign_in)) if record and sign_in else None

    async def revoke_token(self, token: AccessToken | RefreshToken) -> None:
        if sign_in := await self.sign_ins.get(sign_in_id(token.subject or "")):
            await self.sign_ins.end(sign_in)

    async def _sign_in_of(self, token: Record | None) -> SignIn | None:
        sign_in = await self.sign_ins.get(sign_in_id(token["sign_in"])) if token else None
        return sign_in if sign_in and sign_in.resource == self.resource else None

    async def _issue(self, name: str, refresh: str | None) -> OAuthToken:
        """With no `refresh`, the client sent something spent. Someone else then has it too, so the sign-in ends."""
        sign_in = await self.sign_ins.get(sign_in_id(name))
        if not (sign_in and refresh and await self.sign_ins.extend(sign_in)):
            if sign_in:
                await self.sign_ins.end(sign_in)
            raise TokenError("invalid_grant", "It was used before, or its sign-in has ended. Sign in again")
        await self.clients.keep(sign_in.client)
        access = secrets.token_urlsafe(32)
        await self.store.put(f"access {access}", {"sign_in": name}, ACCESS_SECONDS)
        await self.store.put(f"refresh {refresh}", {"sign_in": name}, IDLE_SECONDS)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=ACCESS_SECONDS)


def _claims(token: Record, sign_in: SignIn) -> Record:
    return {"client_id": sign_in.client, "scopes": sign_in.scopes, "subject": token["sign_in"]}
