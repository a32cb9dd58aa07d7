"""The instances that `forgehand login` has added, and their tokens.

`logins.json` is `{"version": 1, "logins": [...]}`, each with the fields of `Login`. One without a `grant` has that in
the system's keyring, under the service `forgehand` and its URL.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from forgehand.core.config.private_files import require_private, settings_folder, write_whole
from forgehand.core.errors import InvalidInput, Unauthenticated, Unavailable
from forgehand.signin.grants import Grant
from forgehand.snapshot.locks import locked

VERSION = 1
_SERVICE = "forgehand"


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
        content = json.loads(path.read_bytes())
        if content["version"] > VERSION:
            raise InvalidInput(f"{path} is from a newer forgehand", "Upgrade this one")
        return [Login(**login) for login in content["logins"]]
    except (OSError, ValueError, KeyError, TypeError):
        raise InvalidInput(f"{path} cannot be read", "Delete it, and run `forgehand login` again") from None


@contextmanager
def changing(what: str = "logins") -> Iterator[None]:
    """Hold this to call `keep` or `forget`. All of this user's processes take turns, for each `what`."""
    try:
        settings_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(settings_folder() / f"{what}.lock"):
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
    content = {"version": VERSION, "logins": [asdict(login) for login in sorted(kept, key=lambda login: login.url)]}
    write_whole(logins_file(), json.dumps(content, indent=2).encode())


@contextmanager
def _using_keyring(login: Login) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = f"The keyring that holds the token for {login.url} cannot be opened ({type(error).__name__})"
        raise Unavailable(cause, "Unlock it, or run `forgehand login` again") from None


def stored(url: str) -> tuple[Login, Grant]:
    login = next((login for login in logins() if login.url == url), None)
    fields = login and login.grant
    if login and not fields:
        import keyring

        with _using_keyring(login):
            fields = json.loads(keyring.get_password(_SERVICE, url) or "null")
    if not login or not fields:
        raise Unauthenticated(f"You are not signed in to {url}", f"Run `forgehand login {url}`")
    return login, Grant(**fields)
