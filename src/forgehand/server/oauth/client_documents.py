"""Client ID metadata documents: a client's id is the https address of a description of it.

Anyone may name such an address, so it is fetched only from a public one, and within tight limits.
"""

import asyncio
import re
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import unquote
from urllib.request import getproxies

import httpx2
from mcp.server.auth.provider import RegistrationError
from pydantic import ValidationError
from pydantic_core import from_json

from forgehand import __version__
from forgehand.core.config.settings import Settings
from forgehand.core.errors import InvalidInput, Unavailable
from forgehand.core.http.addresses import Address, guarded, is_public
from forgehand.core.http.network_errors import causes
from forgehand.server.oauth.client_records import Client, check, record_of
from forgehand.server.oauth.store import Record

MOST_URL_CHARS = 500
MOST_BYTES = 10_000
MOST_AT_ONCE = 16
TIMEOUT_SECONDS = 5
LEAST_FRESH_SECONDS = 60
MOST_FRESH_SECONDS = 3600
_URL = re.compile(r"https://(?:[A-Za-z0-9.-]+|\[[0-9A-Fa-f:.]+\])(?::[0-9]{1,5})?(?P<path>/[^?]+)(?:\?.*)?")
_HEADERS = {"User-Agent": f"forgehand/{__version__}", "Accept": "application/json", "Accept-Encoding": "identity"}


@dataclass(frozen=True)
class Document:
    record: Record
    fresh_seconds: int


def is_document(client_id: str) -> bool:
    """Whether it is meant as one. A registration's id has no colon."""
    return ":" in client_id


def server_metadata(settings: Settings) -> Record:
    """A proxy would hide the address that is connected to, so none is used. Behind one, clients must register."""
    is_behind_proxy = bool(getproxies().keys() & {"https", "all"})
    methods = ["none", "client_secret_post", "client_secret_basic"]
    return {
        "client_id_metadata_document_supported": settings.client_documents == "offer" and not is_behind_proxy,
        "token_endpoint_auth_methods_supported": methods,
        "revocation_endpoint_auth_methods_supported": methods,
    }


class Documents:
    def __init__(self) -> None:
        self._fetches: dict[str, asyncio.Task[Document]] = {}
        # A lookup cannot be cancelled, so slow ones must not take the threads that the database needs.
        self._lookups = ThreadPoolExecutor(MOST_AT_ONCE)

    async def read(self, url: str) -> Document:
        """Raises InvalidInput if the client's own word rules it out, and Unavailable if there was no such word."""
        _check_url(url)
        if url not in self._fetches:
            if len(self._fetches) >= MOST_AT_ONCE:
                raise Unavailable("Too many other documents are being fetched")
            self._fetches[url] = asyncio.create_task(self._fetch(url))
            self._fetches[url].add_done_callback(lambda _: self._fetches.pop(url))
        return await asyncio.shield(self._fetches[url])

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return httpx2.create_ssl_context()

    async def _fetch(self, url: str) -> Document:
        client = httpx2.AsyncClient(verify=self._tls, trust_env=False, headers=_HEADERS, timeout=None)
        try:
            async with (
                guarded(client, _require_public, self._lookups),
                asyncio.timeout(TIMEOUT_SECONDS),
                client.stream("GET", url) as answer,
            ):
                body = await _body_of(answer)
        except TimeoutError:
            raise Unavailable(f"Its host did not answer within {TIMEOUT_SECONDS} s") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:  # the last two: a malformed redirect
            raise _broken(error) from None
        return Document(_record_in(body, url), _fresh_seconds(answer.headers))


def _check_url(url: str) -> None:
    form = "https with a path, and have no user name, fragment or dot segment"
    failure = InvalidInput(f"Its address must be {form}, in at most {MOST_URL_CHARS} characters")
    if len(url) > MOST_URL_CHARS or not re.fullmatch(r"[!-~]+", url) or "#" in url or "\\" in url:
        raise failure
    match = _URL.fullmatch(url)
    if not match or {".", ".."} & set(unquote(match["path"]).split("/")):
        raise failure
    try:
        parsed = httpx2.URL(url)
        if not parsed.host or (parsed.port or 0) > 65_535:
            raise failure
    except (httpx2.InvalidURL, UnicodeError):
        raise failure from None


def _require_public(host: str, addresses: list[Address]) -> None:
    if not all(map(is_public, addresses)):
        raise _not_public()


def _not_public() -> Unavailable:
    """The same for an unknown name and a private one, so that nobody learns which private names exist."""
    return Unavailable("Its host is unknown, or has an address that is not public")


def _broken(error: Exception) -> Unavailable:
    for cause in causes(error):
        if isinstance(cause, socket.gaierror):
            return _not_public()
        if isinstance(cause, ssl.SSLCertVerificationError):
            return Unavailable("Its host's certificate is not trusted")
    return Unavailable("The connection to its host failed")


async def _body_of(answer: httpx2.Response) -> bytes:
    if answer.status_code in (404, 410):
        raise InvalidInput(f"Its host says that it does not exist ({answer.status_code})")
    if answer.is_redirect:
        raise Unavailable("Its host answered with a redirect, which is not followed")
    if answer.status_code != 200:
        raise Unavailable(f"Its host answered {answer.status_code}")
    body = b""
    async for chunk in answer.aiter_raw():  # never unpacked, so that the limit holds
        body += chunk
        if len(body) > MOST_BYTES:
            raise Unavailable(f"It is over {MOST_BYTES} bytes")
    return body


def _record_in(body: bytes, url: str) -> Record:
    try:
        fields = from_json(body)
    except ValueError:
        raise Unavailable("It is not JSON") from None  # such as the page of a host that is down
    if not isinstance(fields, dict) or fields.get("client_id") != url:
        raise InvalidInput("Its client_id is not the address that it is at")
    _require_no_secret(fields)
    used = {name: fields.get(name) for name in ("client_id", "client_name", "redirect_uris", "grant_types")}
    try:
        client = Client.model_validate(used | {"token_endpoint_auth_method": "none"})
        check(client)
    except ValidationError as error:
        raise InvalidInput(f"Its {error.errors()[0]['loc'][0]} is malformed") from None
    except RegistrationError as error:
        raise InvalidInput(error.error_description or error.error) from None
    if not (client.client_name or "").strip():
        raise InvalidInput("It has no client_name")
    if "authorization_code" not in client.grant_types:
        raise InvalidInput("Its grant_types lacks authorization_code")
    return record_of(client)


def _require_no_secret(fields: Record) -> None:
    method = fields.get("token_endpoint_auth_method") or "none"
    if "client_secret" in fields or "client_secret_expires_at" in fields or str(method).startswith("client_secret"):
        raise InvalidInput("It is public, so it must not have or ask for a client secret")
    choices = fields.get("token_endpoint_auth_methods_supported")  # of a client that can also do without its key
    if method != "none" and not (isinstance(choices, list) and "none" in choices):
        raise InvalidInput("Its token_endpoint_auth_method is not none, the only one that is supported")


def _fresh_seconds(headers: httpx2.Headers) -> int:
    control = headers.get("cache-control", "").lower()
    if "no-store" in control or "no-cache" in control:
        return LEAST_FRESH_SECONDS
    if age := re.search(r"max-age=([0-9]{1,12})", control):
        return min(max(int(age[1]), LEAST_FRESH_SECONDS), MOST_FRESH_SECONDS)
    return MOST_FRESH_SECONDS
