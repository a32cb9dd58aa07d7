"""The one way out to an instance. It follows no redirect and takes no URL, only a path."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any
from urllib.parse import quote

import httpx2

from forgehand import __version__
from forgehand.core.errors import (
    Conflict,
    Failure,
    Forbidden,
    InvalidInput,
    NotFound,
    OutcomeUnknown,
    RateLimited,
    Unauthenticated,
    Unavailable,
    Unsupported,
)
from forgehand.core.instances import Instance
from forgehand.core.settings import Settings

Segment = str | int

CHECK_BEFORE_RESENDING = "Read it back to see whether it was stored, and send it again only if it was not"


def build_path(*segments: Segment) -> str:
    """A URL path in which each value is exactly one segment, whatever it holds."""
    for segment in segments:
        if any(part in (".", "..") for part in str(segment).split("/")) or segment == "":
            raise InvalidInput(f"{segment!r} is not a usable name", "Give it without empty, . or .. parts")
    return "".join(f"/{quote(str(segment), safe='')}" for segment in segments)


def new_pool(instance: Instance, settings: Settings) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(
        headers={"User-Agent": f"forgehand/{__version__}"},
        # Callers share the pool, so it must not keep one caller's session cookie for the next.
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        limits=httpx2.Limits(
            max_connections=settings.max_connections, max_keepalive_connections=settings.max_connections
        ),
    )


@dataclass(frozen=True)
class Response:
    source: str  # who answered, for messages
    method: str
    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    def json(self) -> Any:
        """The decoded body, or None if there is none."""
        try:
            return json.loads(self.body) if self.body.strip() else None
        except ValueError:
            cause = f"{self.source} answered with something other than JSON, such as a login page"
            if self.method != "GET":
                raise OutcomeUnknown(cause, CHECK_BEFORE_RESENDING) from None
            raise Unavailable(cause, "Check the instance's URL, and any proxy in front of it") from None

    def reason(self, key: str) -> str:
        """The instance's own words for a refusal, from that JSON field or plain text. Never an HTML page."""
        try:
            said = json.loads(self.body).get(key) or ""
        except (ValueError, AttributeError):
            said = "" if re.search(rb"<[a-zA-Z!]", self.body) else self.body.decode(errors="replace")
        return " ".join(("; ".join(map(str, said)) if isinstance(said, list) else str(said)).split())[:600]

    def failure(self, reason: str = "") -> Failure:
        """What this status means anywhere. A back end says more where it knows more."""
        kind, next_step = _MEANINGS.get(self.status, (Unavailable, "Try again later"))
        if 300 <= self.status < 400:
            target = self.headers.get("location", "").partition("?")[0][:200]
            reason, next_step = f"it redirects to {target}", "Set the instance's URL to its final address"
        elif self.status == 429 and self.headers.get("retry-after", "").isdecimal():
            next_step = f"Wait {self.headers['retry-after']} s, then try again"
        elif self.status >= 500 and self.method != "GET":
            kind, next_step = OutcomeUnknown, CHECK_BEFORE_RESENDING
        cause = f"{self.source} answered {self.status}" + (f": {reason}" if reason else "")
        return kind(cause, next_step, status=self.status)


_MEANINGS: dict[int, tuple[type[Failure], str]] = {
    400: (InvalidInput, "Correct the arguments"),
    401: (Unauthenticated, "Check that the token is set and still valid"),
    403: (Forbidden, "Ask for the right, or use a token that has it"),
    404: (NotFound, "Check the names and ids"),
    405: (Unsupported, "Check that this version of the product offers it"),
    409: (Conflict, "Read it again, then retry"),
    412: (Conflict, "Settle that first, then retry"),
    413: (InvalidInput, "It is larger than the instance or its quota allows"),
    422: (InvalidInput, "Correct the arguments"),
    429: (RateLimited, "Wait, then try again"),
}


@dataclass(frozen=True)
class Connection:
    """One call's line to one instance."""

    instance: Instance
    token: str | None
    settings: Settings
    pool: httpx2.AsyncClient
    stored: list[str]  # the writes that the instance has acknowledged during this call

    @property
    def title(self) -> str:
        return self.instance.backend.title

    async def send(self, method: str, path: str, query: Mapping[str, Any] | None = None, **body: Any) -> Response:
        """Sends a request and reads the whole answer. `body` is httpx's: `json`, `content`, `files`, `headers`."""
        try:
            async with (
                asyncio.timeout(self.settings.timeout),
                self.stream(method, path, query, **body) as answer,
            ):
                return await self.read(answer)
        except TimeoutError as error:
            raise self._broken(method, error) from None

    @asynccontextmanager
    async def stream(
        self, method: str, path: str, query: Mapping[str, Any] | None = None, **body: Any
    ) -> AsyncIterator[httpx2.Response]:
        """An answer whose body is still to be read. The timeout applies to each silence, not to the whole."""
        headers = dict(body.pop("headers", {}))
        if (fields := body.pop("json", None)) is not None:
            # As ASCII: Gitea ruins a character whose bytes straddle its read buffer.
            body["content"], headers["Content-Type"] = json.dumps(fields, separators=(",", ":")), "application/json"
        if self.token:
            headers[self.instance.backend.token_header] = self.instance.backend.token_prefix + self.token
        params = {name: value for name, value in (query or {}).items() if value is not None}
        try:
            async with self.pool.stream(
                method,
                self.instance.url + path,
                params=params,
                headers=headers,
                timeout=self.settings.timeout,
                **body,
            ) as answer:
                if method != "GET" and answer.is_success:
                    self.stored.append(f"{method} {path}")
                yield answer
        except httpx2.InvalidURL:
            raise InvalidInput("A name or filter is too long for a URL", "Shorten it") from None
        except httpx2.HTTPError as error:
            raise self._broken(method, error) from None

    async def read(self, answer: httpx2.Response) -> Response:
        most = self.settings.max_response_mb * 1_000_000
        announced = int(answer.headers.get("content-length", 0))
        body = bytearray()
        async for chunk in answer.aiter_bytes():
            body += chunk
            if max(announced, len(body)) > most:
                raise Unsupported(
                    f"{self.title}'s answer is over the limit of {self.settings.max_response_mb} MB",
                    "Ask for less, or raise --max-response-mb",
                )
        if self.token and not answer.is_success:  # a refusal may quote it, and is itself quoted
            body = body.replace(self.token.encode(), b"[secret]")
        return Response(self.title, answer.request.method, answer.status_code, answer.headers, bytes(body))

    def _broken(self, method: str, error: Exception) -> Failure:
        where = f"{self.title} at {self.instance.url}"
        if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.PoolTimeout):
            cause = f"Cannot connect to {where}: {str(error) or 'timed out'}"
            return Unavailable(cause, "Check the URL and that the server is up")
        if isinstance(error, TimeoutError | httpx2.TimeoutException):
            cause = f"{where} did not answer within {self.settings.timeout:g} s"
        else:
            cause = f"The connection to {where} broke"
        if method == "GET":
            return Unavailable(cause, "Try again, or raise --timeout")
        return OutcomeUnknown(cause, CHECK_BEFORE_RESENDING)
