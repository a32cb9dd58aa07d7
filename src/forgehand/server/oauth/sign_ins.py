"""A sign-in is one client's use of one person's accounts. Its code and all its tokens name it, so they end together."""

import hashlib
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Self

from forgehand.core.config.instances import Instance
from forgehand.core.errors import Failure
from forgehand.server.oauth.store import Record, RowId, Store, id_of
from forgehand.server.oauth.vault import IDLE_SECONDS, Account, Vault, place_of

FAMILY = "sign-ins"
BROWSERS = "browsers"  # the family of what browsers remember
_USES = "uses"

Accounts = Mapping[str, Account]  # by place


def accounts_in(record: Record) -> dict[str, Account]:
    return {place: Account(**fields) for place, fields in record["accounts"].items()}


@dataclass(frozen=True)
class SignIn:
    id: RowId
    client: str
    client_name: str | None
    resource: str
    scopes: list[str]
    began: float | None
    accounts: Accounts
    browser: str | None = None  # the id of the one in which it was allowed

    @classmethod
    def of(cls, id_: RowId, record: Record) -> Self:
        fields: Record = record | {"accounts": accounts_in(record)}
        return cls(id_, **fields)

    @property
    def record(self) -> Record:
        return {name: value for name, value in asdict(self).items() if name != "id"}

    @property
    def identity(self) -> str:
        """The same for all of one person's clients."""
        place, account = min(self.accounts.items())
        return hashlib.sha256(f"{place} {account.person}".encode()).hexdigest()[:16]

    def belongs_to(self, accounts: Accounts) -> bool:
        """Two people may share a bot's account. Different accounts on another instance then tell them apart."""
        common = self.accounts.keys() & accounts.keys()
        return bool(common) and all(self.accounts[place].user == accounts[place].user for place in common)


@dataclass
class SignIns:
    store: Store
    vault: Vault
    _minute: int = 0
    _used_this_minute: set[RowId] = field(default_factory=set)

    @property
    def instances(self) -> dict[str, Instance]:
        return {place_of(instance): instance for instance in self.vault.settings.instances}

    async def get(self, id_: RowId) -> SignIn | None:
        record = await self.store.get(id_)
        return SignIn.of(id_, record) if record else None

    async def add(self, sign_in: SignIn, seconds: float) -> None:
        await self.store.put(sign_in.id, sign_in.record, seconds, family=FAMILY)

    async def all(self) -> list[SignIn]:
        """The oldest first."""
        found = [SignIn.of(id_, record) for id_, record in (await self.store.members(FAMILY)).items()]
        return sorted(found, key=lambda sign_in: sign_in.began or 0)

    async def last_uses(self) -> dict[str, float]:
        """By the sign-in's id."""
        return {use["sign_in"]: use["at"] for use in (await self.store.members(_USES)).values()}

    async def note_use(self, sign_in: SignIn) -> bool:
        """Whether it was noted, which happens once a minute at most."""
        now = time.time()
        if self._minute != now // 60:
            self._minute = int(now // 60)
            self._used_this_minute.clear()
        if sign_in.id in self._used_this_minute:
            return False
        self._used_this_minute.add(sign_in.id)
        await self.store.put(f"use {sign_in.id}", {"sign_in": sign_in.id, "at": now}, IDLE_SECONDS, family=_USES)
        return True

    async def extend(self, sign_in: SignIn) -> bool:
        """Whether it and all its grants still exist."""
        names: list[str] = [sign_in.id]
        names += [account.grant for place, account in sign_in.accounts.items() if place in self.instances]
        extended = [await self.store.extend(name, IDLE_SECONDS) for name in names]
        return all(extended)

    async def identified(self, sign_in: SignIn) -> SignIn:
        """With the logins looked up that it does not name yet, as far as the instances answer."""
        for place, account in sign_in.accounts.items():
            if account.login is None and place in self.instances:
                with suppress(Failure):
                    if known := await self.vault.looked_up(self.instances[place], account):
                        sign_in = await self.set_account(sign_in, place, known, if_grant=account.grant)
        return sign_in

    async def set_account(
        self, sign_in: SignIn, place: str, account: Account | None, *, if_grant: str | None = None
    ) -> SignIn:
        """None disconnects the instance. A sign-in that is left with none ends."""
        async with self.store.locked(sign_in.id, 10):
            sign_in = await self.get(sign_in.id) or sign_in
            accounts = dict(sign_in.accounts)
            old = accounts.pop(place, None)
            if if_grant and (not old or old.grant != if_grant):
                return sign_in
            if account:
                accounts[place] = account
            changed = replace(sign_in, accounts=accounts)
            if accounts:
                await self.store.replace(changed.id, changed.record)
            else:
                await self.store.delete(changed.id)
            return changed

    async def end(self, sign_in: SignIn) -> None:
        await self.store.delete(sign_in.id)
        await self.release(sign_in.accounts.values())

    async def forget_in_browsers(self, accounts: Iterable[Account]) -> None:
        names = {account.grant for account in accounts}
        for id_, record in (await self.store.members(BROWSERS)).items():
            kept = {place: fields for place, fields in record["accounts"].items() if fields["grant"] not in names}
            if kept != record["accounts"]:
                await self.store.replace(id_, {"accounts": kept})

    async def release(self, accounts: Iterable[Account]) -> None:
        """Deletes the grants of those that no sign-in and no browser has any longer."""
        unused = {account.grant for account in accounts}
        for family in (FAMILY, BROWSERS):
            for record in (await self.store.members(family)).values():
                unused -= {account.grant for account in accounts_in(record).values()}
        for name in unused:
            await self.store.delete(name)


def sign_in_id(name: str) -> RowId:
    """`name` is what its tokens hold."""
    return id_of(f"sign-in {name}")
