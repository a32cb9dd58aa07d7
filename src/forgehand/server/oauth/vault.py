"""Users' grants on the instances, kept fresh."""

import asyncio
import hashlib
import secrets
import time
from dataclasses import asdict, dataclass, field, replace

from forgehand.core.config.instances import Instance
from forgehand.core.config.settings import Settings
from forgehand.core.errors import Failure, Unauthenticated
from forgehand.core.journal import entries
from forgehand.core.logs import log
from forgehand.server.oauth.store import Store
from forgehand.signin.grants import EXCHANGE_SECONDS, Grant, OAuth
from forgehand.signin.users import User, user_of

IDLE_SECONDS = 30 * 86_400  # a sign-in that is not used for so long ends
ASKING_SECONDS = 10  # for a request that a person or another call is waiting behind
_LOCK_SECONDS = 3 * EXCHANGE_SECONDS
_BACK_OFF_SECONDS = 30
_HANGING_SECONDS = 5


def place_of(instance: Instance) -> str:
    """Its name alone could come to mean another address, which must not get the old one's tokens."""
    return f"{instance.backend.name} {instance.url}"


@dataclass(frozen=True)
class Account:
    """A person's connection to one instance."""

    grant: str  # its name in the store
    user: str | None = None  # their id there
    login: str | None = None  # None until it has been looked up

    @property
    def person(self) -> str:
        return self.user or self.grant

    @property
    def known_user(self) -> entries.User | None:
        """None for a narrow token, whose `user` is a digest."""
        if self.user and self.user.isdecimal() and self.login:
            return entries.User(int(self.user), self.login)
        return None


@dataclass(frozen=True)
class Vault:
    store: Store
    settings: Settings
    _renewals: dict[str, asyncio.Task[str | None]] = field(default_factory=dict)
    _failed_at: dict[Instance, float] = field(default_factory=dict)

    async def add(self, instance: Instance, grant: Grant) -> Account:
        """Raises unless the instance accepts it."""
        user = await self._user(instance, grant)
        name = f"grant {secrets.token_urlsafe()}"
        if grant.refresh and grant.agreement is not None:
            # Each new token ends the user's previous one, so their clients must share it. The agreement is in the name
            # so that a grant made after a revocation never reaches the clients that were revoked.
            name = f"grant {place_of(instance)} {user.id} {grant.agreement}"
        async with self.store.locked(name, _LOCK_SECONDS):
            await self.store.put(name, asdict(grant), IDLE_SECONDS)
        return _account(name, user, grant)

    async def get(self, name: str) -> Grant | None:
        record = await self.store.get(name)
        return Grant(**record) if record else None

    async def looked_up(self, instance: Instance, account: Account) -> Account | None:
        """With its user and login. It never renews or deletes the grant, so any process may ask."""
        grant = await self.get(account.grant)
        if not grant:
            return None
        return _account(account.grant, await self._user(instance, grant), grant)

    async def confirmed(self, instance: Instance, account: Account) -> Account | None:
        """Asks the instance. None if it has revoked the grant, which is then deleted. Raises if it does not tell."""
        grant = await self.get(account.grant)
        if grant and grant.is_due:
            grant = await self._renewed(instance, account.grant, grant)
        user = grant and await self._user_unless_refused(instance, grant)
        if grant and not user and grant.refresh:  # only the access token may have ended
            grant = await self._renewed(instance, account.grant, grant)
            user = grant and await self._user_unless_refused(instance, grant)
        if not grant or not user:
            await self.store.delete(account.grant)
            return None
        return _account(account.grant, user, grant)

    def start_renewal(self, instance: Instance, name: str, grant: Grant) -> asyncio.Task[str | None] | None:
        """Renews it in the background. The task gives the token to use, or None if the grant has ended.

        There is no task to wait for while the instance is known to hang.
        """
        failed_at = self._failed_at.get(instance)
        if failed_at is not None and time.monotonic() < failed_at + _BACK_OFF_SECONDS:
            return None
        if name not in self._renewals:
            self._renewals[name] = asyncio.create_task(self._next_token(instance, name, grant))
            self._renewals[name].add_done_callback(lambda _: self._renewals.pop(name))
        return self._renewals[name]

    async def _next_token(self, instance: Instance, name: str, old: Grant) -> str | None:
        began = time.monotonic()
        try:
            grant = await self._renew(instance, name, old)
        except Failure as failure:  # an instance that is down signs nobody out
            log.warning(f"A grant was not renewed. {failure.cause}")
            # The pause leaves everyone with their old tokens, so one passing error must not start it.
            if time.monotonic() - began >= _HANGING_SECONDS:
                self._failed_at[instance] = time.monotonic()
            return old.token_of(name)
        self._failed_at.pop(instance, None)
        return grant.token_of(name) if grant else None

    async def _renewed(self, instance: Instance, name: str, old: Grant) -> Grant | None:
        # A renewed grant must be stored even if the caller disconnects, because the old one is now invalid.
        return await asyncio.shield(self._renew(instance, name, old))

    async def _renew(self, instance: Instance, name: str, old: Grant) -> Grant | None:
        async with self.store.locked(name, _LOCK_SECONDS):
            if (stored := await self.get(name)) != old:  # another call or replica came first
                return stored
            try:
                grant = await OAuth(instance).renewed(old)
            except Unauthenticated:
                await self.store.delete(name)
                return None
            await self.store.replace(name, asdict(grant))  # it may have been disconnected meanwhile
            return grant if await self.store.extend(name, IDLE_SECONDS) else None

    async def _user(self, instance: Instance, grant: Grant) -> User:
        return await user_of(instance, grant.token, replace(self.settings, timeout=ASKING_SECONDS))

    async def _user_unless_refused(self, instance: Instance, grant: Grant) -> User | None:
        try:
            return await self._user(instance, grant)
        except Unauthenticated as failure:
            if failure.status != 401:  # a proxy's login page says nothing about the token
                raise
            return None


def _account(name: str, user: User, grant: Grant) -> Account:
    if user.id is None:  # a narrow token cannot tell whose it is, so only the same token counts as the same person
        return Account(name, hashlib.sha256(grant.access.encode()).hexdigest(), user.login)
    return Account(name, str(user.id), user.login)
