"""The key that guards a server on loopback when the operator has set none."""

import ipaddress
import os
import secrets
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from forgehand.core.config.instances import clean_token
from forgehand.core.config.settings import KEY_VARIABLE
from forgehand.core.errors import InvalidInput, Unavailable


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def key_file() -> Path:
    from platformdirs import user_config_path

    return user_config_path("forgehand", appauthor=False) / "http-key"


def own_key() -> str:
    """This OS user's key, which is made when it is first needed."""
    path, anew = key_file(), f"Delete it to have a new key made, or set {KEY_VARIABLE}"
    try:
        if not path.exists():
            _make(path)
        facts, text = path.stat(), path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise Unavailable(f"Cannot keep a key in {path}: {error.strerror}", f"Set {KEY_VARIABLE}") from None
    if sys.platform != "win32" and (facts.st_mode & 0o077 or facts.st_uid != os.geteuid()):
        raise InvalidInput(f"{path} is open to other users of this machine", anew)
    if key := clean_token(text, str(path)):
        return key
    raise InvalidInput(f"{path} is empty", anew)


def _make(path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:  # which only its owner can read
        draft.write(f"{secrets.token_urlsafe(32)}\n")
        draft.flush()
        with suppress(FileExistsError):  # of two that start at once, the first wins
            os.link(draft.name, path)
