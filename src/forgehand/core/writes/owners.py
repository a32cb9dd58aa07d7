"""Whose a journal entry is. It belongs to a user of the instance, so that it outlasts their token."""

import time
from dataclasses import dataclass

from forgehand.core.config.credentials import across_renewals
from forgehand.core.config.instances import Instance
from forgehand.core.errors import Failure, Forbidden, NotFound
from forgehand.core.journal.entries import Change, User
from forgehand.core.journal.recording import new_change_id
from forgehand.core.journal.values import digest
from forgehand.core.operations import Call

_CACHED_SECONDS = 3_600
_MOST_CLIENT_CHARACTERS = 120  # a client chooses its own name


@dataclass(frozen=True)
class Owner:
    token: str  # a digest, which stands in for the user where the instance does not say who that is
    user: str | None = None
    login: str | None = None
    failure: Failure | None = None  # why the instance could not be asked

    @property
    def keys(self) -> list[str]:
        """New entries get the first."""
        return [self.user, self.token] if self.user else [self.token]


async def owner_on(call: Call, instance: Instance) -> Owner:
    """The instance is asked about a token once a day, however often a team's server renews it."""
    journal = call.shared.stores(call.settings).journal
    site = call.sites[instance]
    token = site.http.token
    key = digest("token", instance.url, across_renewals(token))

    async def load() -> User | None:
        is_known, user = await journal.knows(key)
        if not is_known:
            user = call.caller.users.get(instance) or await site.user()
            await journal.learn(key, user)
        return user

    try:
        user = await call.shared.cached(("user", key), _CACHED_SECONDS, load) if token else None
    except (Forbidden, NotFound):  # such as a proxy that lets only some routes through
        user = None
    except Failure as failure:  # a write goes ahead under its token
        return Owner(key, failure=failure)
    if user is None:
        return Owner(key)
    return Owner(key, digest("user", instance.url, user.id), user.login)


async def new_change(call: Call, instance: Instance) -> Change:
    owner = await owner_on(call, instance)
    return Change(
        id=new_change_id(),
        time=time.time(),
        tool=call.operation.name,
        backend=instance.backend.name,
        url=instance.url,
        owner=owner.keys[0],
        user=owner.login,
        client=(call.caller.client or "")[:_MOST_CLIENT_CHARACTERS] or None,
        one_way=call.operation.one_way or None,
        undoes=call.recorder.undoes,
    )
