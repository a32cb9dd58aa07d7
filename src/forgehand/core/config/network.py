"""How to connect to an instance: trusted authorities, client certificate, proxy and extra headers."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from forgehand.core.config.local_paths import expanded
from forgehand.core.errors import InvalidInput

DIRECT = "none"
_SHORTEST_SECRET = 8  # hiding a value such as "1" would garble messages


@dataclass(frozen=True)
class NetworkKeys:
    """The network settings, as written in an instance's table."""

    ca_bundle: str | None = None
    client_cert: str | None = None
    client_key: str | None = None
    proxy: str | None = None
    headers: dict[str, Any] | None = None
    headers_env: dict[str, Any] | None = None


@dataclass(frozen=True)
class Network:
    ca_bundle: Path | None = None
    client_cert: Path | None = None
    client_key: Path | None = None
    proxy: str | None = field(default=None, repr=False)  # None means use the environment's proxy
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    @classmethod
    def of(cls, keys: NetworkKeys, folder: Path, environment: Mapping[str, str], token_header: str) -> Self:
        """Relative paths are resolved from `folder`, the folder of the settings file."""
        if keys.client_key and not keys.client_cert:
            raise InvalidInput("client_key is set without client_cert", "Set both")
        headers = _headers(keys, environment)
        if token_header.lower() in (name.lower() for name, _ in headers):
            raise InvalidInput(f"The header {token_header} carries the token", "Set token or token_env instead")
        return cls(
            ca_bundle=_file("ca_bundle", keys.ca_bundle, folder),
            client_cert=_file("client_cert", keys.client_cert, folder),
            client_key=_file("client_key", keys.client_key, folder),
            proxy=_proxy(keys.proxy),
            headers=headers,
        )

    @property
    def secrets(self) -> list[str]:
        proxy_password = urlsplit(self.proxy or "").password or ""
        values = [unquote(proxy_password)]
        values += [value for _, value in self.headers]
        return [value for value in values if len(value) >= _SHORTEST_SECRET]


def _file(key: str, typed: str | None, folder: Path) -> Path | None:
    if not typed:
        return None
    path = folder / expanded(typed.strip())
    if not path.is_file():
        raise InvalidInput(f"{key} names no file: {path}", "Correct the path")
    return path


def _proxy(typed: str | None) -> str | None:
    if not typed:
        return None
    url = typed.strip()
    if url.lower() in (DIRECT, "direct"):
        return DIRECT
    if "://" not in url:
        url = f"http://{url}"
    if not re.fullmatch(r"(?i)https?://([^\s/]+@)?([\w.-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?/?", url):
        next_step = f'Write it like http://proxy.example.org:3128, or "{DIRECT}"'
        raise InvalidInput("proxy is no HTTP proxy's address", next_step)
    return url


def _headers(keys: NetworkKeys, environment: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    pairs = list((keys.headers or {}).items())
    for name, variable in (keys.headers_env or {}).items():
        if not environment.get(variable):
            raise InvalidInput(f"The variable that headers_env names for {name} is not set", "Set it")
        pairs.append((name, environment[variable]))
    for name, value in pairs:
        if not re.fullmatch(r"[A-Za-z0-9_-]+", name) or not re.fullmatch(r"[ -~]+", value.strip()):
            raise InvalidInput(f"The header {name[:80]!r} cannot be sent", "Its name and value must be plain ASCII")
    if len({name.lower() for name, _ in pairs}) < len(pairs):
        raise InvalidInput("A header is given twice", "Keep one")
    return tuple((name, value.strip()) for name, value in pairs)
