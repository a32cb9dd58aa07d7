"""The instances that `forgehand login` has added, and their tokens.

`logins.json` is `{"version": 1, "logins": [...]}`, each with the fields of `Login`. One without a `grant` has that in
the system's keyring, under the service `forgehand` and its URL.
"""

import asyncio
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from forgehand.core.config.credentials import Application
from forgehand.core.config.instances import BACKENDS, Instance
from forgehand.core.config.private_files import require_private, settings_folder, write_whole
from forgehand.core.config.settings import Settings
from forgehand.core.errors import InvalidInput, Unauthenticated, Unavailable
from forgehand.signin.grants import Grant, OAuth
from forgehand.snapshot.locks import locked

VERSION = 1
_SERVICE = "forgehand"
_REMEMBERED_SECONDS = 60  # after which a running server notices a new login, or a logout


@dataclass(frozen=True)
class Login:
    backend: str
    name: str
    url: str
    client_id: str | None = None
    grant: dict[str, Any] | None = field(default=None, repr=False)


def logins_file() -> Path:
    return settings_folder() / "logins.json"


def logins() -> list[Login]:
    path = logins_file()
    if not path.exists():
        return []
    require_private(path, f"Run `chmod 600 {path}`")
    try:
        stored = json.loads(path.read_bytes())
        if stored["version"] > VERSION:
            raise InvalidInput(f"{path} is from a newer forgehand", "Upgrade this one")
        return [Login(**login) for login in stored["logins"]]
    except (OSError, ValueError, KeyError, TypeError):
        raise InvalidInput(f"{path} cannot be read", "Delete it, and run `forgehand login` again") from None


def with_logins(settings: Settings) -> Settings:
    """They are the instances if none is configured. Otherwise they only serve those that have no token."""
    if settings.instances and all(instance.token for instance in settings.instances):
        return settings
    known = {login.url: login for login in logins()}
    instances = settings.instances or [Instance(BACKENDS[one.backend], one.name, one.url) for one in known.values()]

    def signed_in(instance: Instance) -> Instance:
        login = known.get(instance.url)
        if instance.token or not login:
            return instance
        if login.client_id and not instance.application:
            instance = replace(instance, application=Application(login.client_id))
        return replace(instance, login=_Token(instance).current)

    return replace(settings, instances=tuple(map(signed_in, instances)))


@contextmanager
def changing() -> Iterator[None]:
    """Hold this to call `keep` or `forget`. All of this user's processes take turns."""
    try:
        settings_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(logins_file().with_suffix(".lock")):
            yield
    except OSError as error:
        raise Unavailable(f"Cannot write to {settings_folder()}: {error.strerror}", "Check its rights") from None


def keep(login: Login, grant: Grant) -> Login:
    import keyring

    try:
        keyring.set_password(_SERVICE, login.url, json.dumps(asdict(grant)))
        is_kept = keyring.get_password(_SERVICE, login.url) is not None
    except Exception:  # there is none, it is locked, or the token is too long for it; each says so in its own way
        is_kept = False
    login = replace(login, grant=None if is_kept else asdict(grant))
    _write([*(other for other in logins() if other.url != login.url), login])
    return login


def forget(login: Login) -> None:
    import keyring
    from keyring.errors import PasswordDeleteError

    if not login.grant:
        with _using_keyring(login), suppress(PasswordDeleteError):
            keyring.delete_password(_SERVICE, login.url)
    _write([other for other in logins() if other.url != login.url])


def _write(kept: list[Login]) -> None:
    stored = {"version": VERSION, "logins": [asdict(login) for login in sorted(kept, key=lambda login: login.url)]}
    write_whole(logins_file(), json.dumps(stored, indent=2).encode())


@contextmanager
def _using_keyring(login: Login) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = f"The keyring that holds the token for {login.url} cannot be opened ({type(error).__name__})"
        raise Unavailable(cause, "Unlock it, or run `forgehand login` again") from None


def _stored(url: str) -> tuple[Login, Grant]:
    login = next((login for login in logins() if login.url == url), None)
    fields = login and login.grant
    if login and not fields:
        import keyring

        with _using_keyring(login):
            fields = json.loads(keyring.get_password(_SERVICE, url) or "null")
    if not login or not fields:
        raise Unauthenticated(f"You are not signed in to {url}", f"Run `forgehand login {url}`")
    return login, Grant(**fields)


@dataclass
class _Token:
    instance: Instance
    grant: Grant | None = None
    until: float = 0

    async def current(self) -> str:
        if not self.grant or self.grant.is_due or self.until < time.monotonic():
            # A thread runs on when its call is cancelled, so a renewed token is always stored.
            self.grant = await asyncio.to_thread(self._load)
            self.until = time.monotonic() + _REMEMBERED_SECONDS
        return self.grant.token

    def _load(self) -> Grant:
        url = self.instance.url
        _, grant = _stored(url)
        if not grant.is_due:
            return grant
        with changing():
            login, grant = _stored(url)  # another process may have renewed it meanwhile
            if grant.is_due:
                try:
                    grant = asyncio.run(OAuth(self.instance).renewed(grant))
                    keep(login, grant)
                except Unauthenticated as failure:
                    raise Unauthenticated(failure.cause, f"Run `forgehand login {url}`") from None
        return grant
