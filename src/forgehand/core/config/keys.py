"""The keys that a server makes for itself when the operator has set none."""

import ipaddress
import secrets
from pathlib import Path

from forgehand.core.config.instances import clean_token
from forgehand.core.config.private_files import require_private, settings_folder, write_whole
from forgehand.core.config.settings import KEY_VARIABLE
from forgehand.core.errors import InvalidInput, Unavailable

LEAST_KEY_CHARS = 32


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def key_file(variable: str = KEY_VARIABLE) -> Path:
    """`http-key` stands in for FORGEHAND_HTTP_KEY, and so on."""
    return settings_folder() / variable.removeprefix("FORGEHAND_").lower().replace("_", "-")


def require_long(key: str, variable: str) -> None:
    if len(key) < LEAST_KEY_CHARS:
        next_step = "Give every replica the same one, such as what `openssl rand -hex 32` prints"
        raise InvalidInput(f"{variable} needs {LEAST_KEY_CHARS} random characters or more", next_step)


def own_key(variable: str = KEY_VARIABLE) -> str:
    """This OS user's key, which is made when it is first needed."""
    path = key_file(variable)
    next_step = f"Delete it to have a new key made, or set {variable}"
    try:
        if not path.exists():
            write_whole(path, f"{secrets.token_urlsafe(32)}\n".encode(), keep_first=True)
        require_private(path, next_step)
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise Unavailable(f"Cannot keep a key in {path}: {error.strerror}", f"Set {variable}") from None
    if key := clean_token(text, str(path)):
        return key
    raise InvalidInput(f"{path} is empty", next_step)
