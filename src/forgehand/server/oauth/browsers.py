"""What a browser has proved. It is known by a cookie, and remembers the accounts that were connected in it.

A new client gets only those. Proving one account must not hand over the same person's accounts on other instances.
"""

import asyncio
import hashlib
import re
import secrets
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from starlette.requests import Request
from starlette.responses import Response

from forgehand.core.errors import Failure
from forgehand.server.oauth.provider import Provider
from forgehand.server.oauth.sign_ins import BROWSERS, Accounts, accounts_in
from forgehand.server.oauth.vault import IDLE_SECONDS, Account

_CHECK_SECONDS = 3
_NOTICE_SECONDS = 60


@dataclass(frozen=True)
class Notice:
    text: str
    place: str | None = None  # of the instance that it is about
    is_problem: bool = True
    offered: Sequence[str] = ()  # the sign-ins that get the account at that place if the person confirms


@dataclass(frozen=True)
class Browser:
    provider: Provider
    cookie: str

    @classmethod
    def of(cls, request: Request, provider: Provider) -> "Browser":
        cookie = request.cookies.get(_cookie_name(provider), "")
        return cls(provider, cookie if re.fullmatch("[0-9a-f]{64}", cookie) else secrets.token_hex(32))

    @property
    def id(self) -> str:
        return hashlib.sha256(self.cookie.encode()).hexdigest()

    def set_cookie(self, response: Response) -> Response:
        is_secure = self.provider.url.startswith("https:")
        name = _cookie_name(self.provider)
        response.set_cookie(name, self.cookie, IDLE_SECONDS, secure=is_secure, httponly=True, samesite="lax")
        return response

    def proof(self, page: str) -> str:
        """In each form. A cookie alone is also sent with a form from a neighbouring site, such as the forge."""
        return hashlib.sha256(f"{self.cookie} {page}".encode()).hexdigest()

    def has_sent(self, page: str, proof: str) -> bool:
        return secrets.compare_digest(proof.encode(), self.proof(page).encode())

    async def accounts(self) -> dict[str, Account]:
        """Without those that have been revoked. An instance that does not answer has revoked nothing."""
        remembered = await self._remembered()
        checked = await asyncio.gather(*map(self._checked, remembered, remembered.values()))
        return {place: account for place, account in zip(remembered, checked, strict=True) if account}

    async def remember(self, changes: dict[str, Account | None]) -> None:
        """None forgets the account at that place."""
        async with self.provider.store.locked(self._name, 10):
            before = await self._remembered()
            accounts = {place: asdict(account) for place, account in (before | changes).items() if account}
            if accounts:
                await self.provider.store.put(self._name, {"accounts": accounts}, IDLE_SECONDS, family=BROWSERS)
            else:
                await self.provider.store.delete(self._name)
        await self.provider.sign_ins.release(before.values())

    async def forget_all(self) -> None:
        await self.remember(dict.fromkeys(await self._remembered()))

    async def notices(self, page: str) -> list[Notice]:
        """What the last action on that page has to say. A reload still shows them, but a later visit does not."""
        record = await self.provider.store.get(f"notices {self.proof(page)}")
        if not record:
            return []
        is_recent = time.time() < record["at"] + _NOTICE_SECONDS
        notices = [Notice(**fields) for fields in record["notices"]]
        return [notice for notice in notices if is_recent or notice.offered]

    async def revocations(self, alive: Accounts) -> list[Notice]:
        """A notice for each account that was connected here, and is not among those that `accounts` gave."""
        text = "The access that you gave here has ended, so the clients that used it must sign in again."
        return [Notice(text, place, is_problem=False) for place in await self._remembered() if place not in alive]

    async def set_notices(self, page: str, *notices: Notice) -> None:
        record = {"at": time.time(), "notices": [asdict(notice) for notice in notices]}
        await self.provider.put_pending(f"notices {self.proof(page)}", record)

    @property
    def _name(self) -> str:
        return f"remembered {self.cookie}"

    async def _remembered(self) -> dict[str, Account]:
        record = await self.provider.store.get(self._name)
        accounts: Accounts = accounts_in(record) if record else {}
        return {place: account for place, account in accounts.items() if place in self.provider.sign_ins.instances}

    async def _checked(self, place: str, account: Account) -> Account | None:
        try:
            async with asyncio.timeout(_CHECK_SECONDS):
                return await self.provider.vault.confirmed(self.provider.sign_ins.instances[place], account)
        except (Failure, TimeoutError):
            return account


def _cookie_name(provider: Provider) -> str:
    return "__Host-forgehand" if provider.url.startswith("https:") else "forgehand"
