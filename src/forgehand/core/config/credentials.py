"""The inputs and the result of a sign-in through the browser."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Protocol, Self

from forgehand.core.errors import Failure, InvalidInput


class Bearer(str):
    """A token from OAuth. Redmine gives it only the rights that both its scopes and the user's roles have."""

    scopes: frozenset[str]
    holder: str | None  # stays the same when the token is renewed
    is_due: bool  # for a renewal, so it may have expired

    def __new__(cls, token: str, scopes: Iterable[str], holder: str | None = None, *, is_due: bool = False) -> Self:
        made = super().__new__(cls, token)
        made.scopes = frozenset(scopes)
        made.holder = holder
        made.is_due = is_due
        return made


def across_renewals(token: str | None) -> str | None:
    """What stands for the token in a key that must outlast it."""
    if isinstance(token, Bearer) and token.holder:
        return token.holder
    return token


class KeptToken(Protocol):
    """What `forgehand login` keeps for an instance."""

    async def token(self, *, is_needed: bool) -> str:
        """A call that may not need it does not wait long for a renewal."""

    def refusal(self) -> Failure:
        """What it means that the instance answers 401 to that token."""


@dataclass(frozen=True)
class ApplicationKeys:
    """The OAuth application's keys, as written in an instance's table."""

    client_id: str | None = None
    client_secret: str | None = None
    client_secret_env: str | None = None
    scopes: str | None = None


@dataclass(frozen=True)
class Application:
    """forgehand as it is registered on an instance."""

    client_id: str
    client_secret: str | None = field(default=None, repr=False)
    scopes: str | None = None  # overrides the default scopes

    @classmethod
    def of(cls, keys: ApplicationKeys, environment: Mapping[str, str]) -> Self | None:
        secret = keys.client_secret
        if keys.client_secret_env:
            secret = environment.get(keys.client_secret_env)
            if not secret:
                raise InvalidInput("The variable that client_secret_env names is not set", "Set it")
        if not keys.client_id:
            if secret or keys.scopes:
                raise InvalidInput("client_secret and scopes need a client_id", "Set it")
            return None
        if secret:
            secret = secret.strip()
        scopes = keys.scopes
        if scopes:
            scopes = " ".join(scopes.replace(",", " ").split())
        return cls(keys.client_id.strip(), secret, scopes)
