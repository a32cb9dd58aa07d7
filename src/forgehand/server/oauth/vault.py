"""Users' grants on the instances, kept fresh."""

import asyncio
import secrets
from collections.abc import Mapping
from dataclasses import asdict, dataclass

from forgehand.core.config.instances import Instance
from forgehand.core.config.settings import Settings
from forgehand.core.errors import Failure, Unauthenticated
from forgehand.core.logs import log
from forgehand.server.oauth.store import Store
from forgehand.signin.grants import EXCHANGE_SECONDS, Grant, OAuth
from forgehand.signin.users import User

IDLE_SECONDS = 30 * 86_400  # a sign-in that is not used for so long ends
_LOCK_SECONDS = 3 * EXCHANGE_SECONDS


def place_of(instance: Instance) -> str:
    """Its name alone could come to mean another address, which must not get the old one's tokens."""
    return f"{instance.backend.name} {instance.url}"


@dataclass(frozen=True)
class Vault:
    store: Store
    settings: Settings

    async def add(self, instance: Instance, user: User, grant: Grant) -> str:
        """Returns its name. A forge has one grant per user, which their clients share. A pasted token is not shared."""
        is_shared = grant.refresh and user.id is not None
        name = f"grant {place_of(instance)} {user.id}" if is_shared else f"pasted {secrets.token_urlsafe()}"
        async with self.store.locked(name, _LOCK_SECONDS):
            await self.store.put(name, asdict(grant), IDLE_SECONDS)
        return name

    async def release(self, names: Mapping[str, str]) -> None:
        for name in names.values():
            if name.startswith("pasted "):
                await self.store.delete(name)

    async def tokens(self, names: Mapping[str, str]) -> dict[Instance, str] | None:
        """`names` has a grant's name for each place. None if one of them has ended."""
        meant = {one: names[place_of(one)] for one in self.settings.instances if place_of(one) in names}
        grants = await asyncio.gather(*map(self._current, meant, meant.values()))
        tokens = {}
        for (instance, name), grant in zip(meant.items(), grants, strict=True):
            if grant:
                tokens[instance] = grant.token_of(name)
        return tokens if tokens and len(tokens) == len(meant) else None

    async def _current(self, instance: Instance, name: str) -> Grant | None:
        grant = await self._stored(name)
        if grant and grant.is_due:
            # A renewed grant must be stored even if the caller disconnects, because the old one is now invalid.
            return await asyncio.shield(self._renew(instance, name))
        return grant

    async def _renew(self, instance: Instance, name: str) -> Grant | None:
        async with self.store.locked(name, _LOCK_SECONDS):
            grant = await self._stored(name)
            if not grant or not grant.is_due:
                return grant
            try:
                grant = await OAuth(instance).renewed(grant)
            except Unauthenticated:
                await self.store.delete(name)
                return None
            except Failure as failure:  # an instance that is down signs nobody out
                log.warning(f"A grant was not renewed. {failure.cause}")
                return grant
            await self.store.put(name, asdict(grant), IDLE_SECONDS)
            return grant

    async def _stored(self, name: str) -> Grant | None:
        record = await self.store.get(name)
        return Grant(**record) if record else None
