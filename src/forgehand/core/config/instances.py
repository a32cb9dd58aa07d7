"""The back ends, and the servers of each that the operator named."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from forgehand.core.arguments import shape_of
from forgehand.core.config.credentials import Application, ApplicationKeys, Bearer, KeptToken
from forgehand.core.config.network import Network, NetworkKeys
from forgehand.core.errors import InvalidInput

DEFAULT = "default"


@dataclass(frozen=True)
class Backend:
    name: str
    url_variable: str
    token_variable: str
    token_header: str
    caller_header: str  # the header in which a caller sends their own token
    token_prefix: str = ""
    camel_case: bool = False

    @property
    def title(self) -> str:
        return self.name.title()

    @property
    def noun(self) -> str:
        """What an error calls a server of this kind. A forge may be a Forgejo or a Gitea."""
        return "the forge" if self is FORGEJO else self.title

    def header_for(self, token: str) -> tuple[str, str]:
        if isinstance(token, Bearer):
            return "Authorization", f"Bearer {token}"
        return self.token_header, self.token_prefix + token


FORGEJO = Backend(
    "forgejo", "FORGEJO_URL", "FORGEJO_ACCESS_TOKEN", "Authorization", "X-Forgejo-Token", token_prefix="token "
)
REDMINE = Backend(
    "redmine", "REDMINE_URL", "REDMINE_API_KEY", "X-Redmine-API-Key", "X-Redmine-API-Key", camel_case=True
)
BACKENDS = {backend.name: backend for backend in (FORGEJO, REDMINE)}


@dataclass(frozen=True)
class Instance:
    backend: Backend
    name: str
    url: str
    token: str | None = field(default=None, repr=False)
    network: Network = Network()
    variables: tuple[str, ...] = ()  # the environment variables from which its table takes secrets
    application: Application | None = None
    is_open: bool | None = None  # whether anything on it can be public, if its table says so
    login: KeptToken | None = field(default=None, compare=False)

    @property
    def table(self) -> str:
        """Its heading in the settings file."""
        return f"[{self.backend.name}.{self.name}]"

    @property
    def caller_header(self) -> str:
        """Proxies drop a header whose name holds anything but letters, digits and hyphens."""
        if self.name.casefold() == DEFAULT:
            return self.backend.caller_header
        suffix = re.sub("[^A-Za-z0-9]", "-", self.name)
        return f"{self.backend.caller_header}-{suffix}"


@dataclass(frozen=True, kw_only=True)
class _Table(NetworkKeys, ApplicationKeys):
    """One `[forgejo.NAME]` or `[redmine.NAME]` table of the settings file."""

    url: str
    token: str | None = None
    token_env: str | None = None
    public: bool | None = None


def load_instances(backend: Backend, tables: Any, environment: Mapping[str, str], folder: Path) -> list[Instance]:
    """The instances in the file's tables, with the environment's variables overriding the default one."""
    if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
        raise InvalidInput(f"[{backend.name}] needs a name", f"Write [{backend.name}.{DEFAULT}]")
    instances = {}
    for name, table in tables.items():
        instances[name.casefold()] = _from_table(backend, name, table, environment, folder)
    if len(instances) < len(tables):
        raise InvalidInput(f"Two [{backend.name}.NAME] tables differ only in letter case", "Rename one")
    if default := _default_instance(backend, instances.get(DEFAULT), environment):
        instances[DEFAULT] = default
    return list(instances.values())


def _default_instance(backend: Backend, filed: Instance | None, environment: Mapping[str, str]) -> Instance | None:
    token = clean_token(environment.get(backend.token_variable), backend.token_variable)
    known = filed
    if pasted := environment.get(backend.url_variable, "").strip():
        url = base_url(pasted, backend.url_variable)
        # The file's token, headers and certificate belong to the file's address and go nowhere else.
        if filed is None or filed.url != url:
            known = Instance(backend, DEFAULT, url)
    if known is None:
        return None
    application = known.application
    prefix = backend.name.upper()
    if client_id := environment.get(f"{prefix}_CLIENT_ID"):
        keys = ApplicationKeys(client_id, environment.get(f"{prefix}_CLIENT_SECRET"))
        application = Application.of(keys, environment)
    return replace(known, name=DEFAULT, token=token or known.token, application=application)


def base_url(pasted: str, source: str) -> str:
    """The instance's root, from an address as people paste it."""
    text = pasted.strip()
    if "://" not in text:
        text = f"https://{text}"
    try:
        parts = urlsplit(text)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    # A mistyped scheme, as in `https//host`, would be mistaken for the host's name.
    if not valid or re.search(r"\s", parts.netloc) or parts.hostname in ("http", "https"):
        raise InvalidInput(f"{source} is not a web address", "Write it like https://git.example.org")
    if parts.username or parts.password:
        raise InvalidInput(f"{source} holds a user name or password", "Remove it, and set a token instead")
    path = re.sub(r"/api/v1$", "", parts.path.rstrip("/"), flags=re.IGNORECASE)
    return f"{parts.scheme}://{parts.netloc.lower()}{path}"


def clean_token(token: str | None, source: str) -> str | None:
    token = (token or "").strip()
    if not re.fullmatch(r"[!-~]*", token):
        raise InvalidInput(f"{source} holds characters that no token has", "Copy the token again")
    return token or None


def _from_table(
    backend: Backend, name: str, raw: dict[str, Any], environment: Mapping[str, str], folder: Path
) -> Instance:
    source = f"[{backend.name}.{name}]"
    for key, value in raw.items():
        # The parser's own message would quote the value, which may be a secret.
        if key.lower().startswith("headers"):
            if not isinstance(value, dict) or not all(isinstance(member, str) for member in value.values()):
                raise InvalidInput(f"{key} in {source} is no table of texts", f'Write {key} = {{ X-Name = "value" }}')
        elif not isinstance(value, str) and key.lower() != "public":
            raise InvalidInput(f"{key} in {source} is not text", "Write it as one value in quotes")
    try:
        table: _Table = shape_of(_Table).parse(raw)
        network = Network.of(table, folder, environment, backend.token_header)
        application = Application.of(table, environment)
    except InvalidInput as error:
        raise InvalidInput(f"In {source}: {error.cause}", error.next_step) from None
    if table.token and table.token_env:
        raise InvalidInput(f"{source} has both token and token_env", "Keep one")
    token = table.token
    if table.token_env:
        token = environment.get(table.token_env)
        if not token:
            raise InvalidInput(f"The variable that token_env names in {source} is not set", "Set it")
    url = base_url(table.url, f"url in {source}")
    token = clean_token(token, f"The token of {source}")
    return Instance(backend, name, url, token, network, _secret_variables(table), application, table.public)


def _secret_variables(table: _Table) -> tuple[str, ...]:
    names = [table.token_env, table.client_secret_env]
    if table.headers_env:
        names += table.headers_env.values()
    return tuple(name for name in names if name)
