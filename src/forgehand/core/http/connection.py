"""The one way out to an instance. It takes no URL, only a path, and only a download follows a redirect."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from urllib.parse import quote

import httpx2

from forgehand.core.config.credentials import Bearer
from forgehand.core.config.instances import Instance
from forgehand.core.config.settings import Settings
from forgehand.core.errors import Failure, InvalidInput, Unavailable, Unsupported, as_sentence
from forgehand.core.http import redirects
from forgehand.core.http.network_errors import explained
from forgehand.core.http.responses import Response, sign_on_failure
from forgehand.core.http.resuming import resumed
from forgehand.core.http.retries import PASSING_STATUSES, Retries
from forgehand.core.http.state import SharedState
from forgehand.core.logs import log_request
from forgehand.core.shares import FairSemaphore

Segment = str | int


def build_path(*segments: Segment) -> str:
    """A URL path in which each value is exactly one segment, whatever it holds."""
    for segment in segments:
        if any(part in (".", "..") for part in str(segment).split("/")) or segment == "":
            raise InvalidInput(f"{segment!r} is not a usable name", "Give it without empty, . or .. parts")
    return "".join(f"/{quote(str(segment), safe='')}" for segment in segments)


@dataclass(frozen=True)
class Connection:
    """One call's line to one instance."""

    instance: Instance
    token: str | None
    settings: Settings
    shared: SharedState
    on_refused_token: Callable[[Instance], None] | None = None

    @property
    def anonymous(self) -> "Connection":
        return replace(self, token=None, on_refused_token=None)

    @property
    def noun(self) -> str:
        return self.instance.backend.noun

    @property
    def pool(self) -> httpx2.AsyncClient:
        return self.shared.pool(self.instance, self.settings)

    def sign_in_failure(self) -> Failure | None:
        """What a 401 means, where the state of a sign-in tells more than that the token is wrong."""
        if self.instance.login:
            return self.instance.login.refusal()
        if isinstance(self.token, Bearer) and self.token.is_due:
            return Unavailable(f"The sign-in to {self.instance.url} could not be renewed just now", "Try again")
        return None

    async def get(
        self, path: str, query: Mapping[str, Any] | None = None, headers: Mapping[str, str] | None = None
    ) -> Response:
        """The whole answer, whatever its status."""
        return await self._exchange("GET", path, query, {"headers": headers or {}}, lambda: None)

    async def get_with_body(self, path: str, query: Mapping[str, Any], fields: Mapping[str, Any]) -> Response:
        """For parameters that are too long for a URL. A proxy may drop the body, or refuse the request."""
        return await self._exchange("GET", path, query, {"json": fields}, lambda: None)

    async def _exchange(
        self,
        method: str,
        path: str,
        query: Mapping[str, Any] | None,
        body: Mapping[str, Any],
        accepted: Callable[[], None],
    ) -> Response:
        """`body` is httpx's: `json`, `content`, `files`, `headers`."""
        request = self._request(method, path, query, body)

        async def attempt() -> Response:
            async with self._answer(request, path, retries) as answer:
                if answer.is_success:
                    accepted()
                return await self.read(answer)

        # The timeout starts once a connection is free: a queue says nothing about the server's health.
        async with self._slot("a request to"):
            retries = Retries(method, self.settings.timeout)
            try:
                async with asyncio.timeout(self.settings.timeout):
                    return await retries.past_interruptions(attempt)
            except TimeoutError as error:
                raise self._broken(method, error) from None

    @asynccontextmanager
    async def download(
        self, path: str, query: Mapping[str, Any] | None = None, *, follow: Callable[[str], bool] = bool
    ) -> AsyncIterator[httpx2.Response]:
        """A read whose body is still to come. The timeout applies to each silence, not to the whole.

        A redirect is followed with no credentials, unless `follow` declines its target.
        """
        request = self._request("GET", path, query, {})
        # Downloads have slots of their own, so that no request waits for one, not even a request made in this block.
        async with self._slot("a download from"):
            async with self._answer(request, path, Retries("GET", self.settings.timeout)) as answer:
                location = answer.headers.get("location", "")
                # A redirect within the API tells of a new name, unless it is Gitea's to a signed address.
                is_renamed = "/api/v1/" in location and "sig=" not in location.partition("?")[2]
                if not answer.is_redirect or is_renamed or not follow(location):
                    yield resumed(self.pool, answer)
                    return
                rule = await redirects.rule_after(answer)
                await self.read(answer)  # which refuses a redirect to a login page
            async with self._from_storage(rule, request.url, location) as stored:
                yield stored

    async def read(self, answer: httpx2.Response) -> Response:
        most = self.settings.max_response_mb * 1_000_000
        announced = int(answer.headers.get("content-length", 0))
        body = bytearray()
        async for chunk in answer.aiter_bytes():
            body += chunk
            if max(announced, len(body)) > most:
                raise Unsupported(
                    f"{self.noun.capitalize()}'s answer is over the limit of {self.settings.max_response_mb} MB",
                    "Ask for less, or raise --max-response-mb",
                )
        if not answer.is_success:  # a refusal may quote them, and is itself quoted
            for secret in (self.token, *self.instance.network.secrets):
                if secret:
                    body = body.replace(secret.encode(), b"[secret]")
        response = Response(self.noun, answer.request.method, answer.status_code, answer.headers, bytes(body))
        if failure := response.sign_on_failure():
            raise failure
        return response

    def _slot(self, use: str) -> AbstractAsyncContextManager[None]:
        make = partial(FairSemaphore, self.settings.max_connections, f"{use} {self.noun}", "--max-connections")
        return self.shared.get_or_create((self.instance, use), make).slot()

    def _request(
        self, method: str, path: str, query: Mapping[str, Any] | None, body: Mapping[str, Any]
    ) -> httpx2.Request:
        body = {**body, "headers": dict(body.get("headers", {}))}
        fields = body.pop("json", None)
        if fields is not None:
            # As ASCII: Gitea ruins a character whose bytes straddle its read buffer.
            body["content"] = json.dumps(fields, separators=(",", ":"))
            body["headers"]["Content-Type"] = "application/json"
        if self.token:
            body["headers"].setdefault(*self.instance.backend.header_for(self.token))
        params = {name: value for name, value in (query or {}).items() if value is not None}
        try:
            url = self.instance.url + path
            return self.pool.build_request(method, url, params=params, timeout=self.settings.timeout, **body)
        except httpx2.InvalidURL:
            raise InvalidInput("A name or filter is too long for a URL", "Shorten it") from None

    @asynccontextmanager
    async def _answer(self, request: httpx2.Request, path: str, retries: Retries) -> AsyncIterator[httpx2.Response]:
        logged = partial(log_request, request.method, path, list(request.url.params), start=time.perf_counter())
        try:
            while True:
                async with aclosing(await self.pool.send(request, stream=True)) as answer:
                    logged(answer.status_code)
                    if answer.status_code == 401 and self.on_refused_token:
                        self.on_refused_token(self.instance)
                    pause = None
                    if answer.status_code in PASSING_STATUSES:
                        pause = retries.pause(answer.headers)
                    if pause is None:
                        yield answer
                        return
                await asyncio.sleep(pause)
        except httpx2.HTTPError as error:
            logged(type(error).__name__)
            raise self._broken(request.method, error) from None

    @asynccontextmanager
    async def _from_storage(
        self, rule: redirects.StorageRule, url: httpx2.URL, location: str
    ) -> AsyncIterator[httpx2.Response]:
        pool = self.shared.storage_pool(self.instance, self.settings, rule)
        for _ in range(redirects.MOST_HOPS):
            url = await redirects.checked_target(rule, url, location)
            storage = f"{self.noun}'s storage at {url.host}"
            try:
                async with pool.stream("GET", url, timeout=self.settings.timeout) as answer:
                    if not answer.is_redirect:
                        self._check_stored_file(answer, storage)
                        yield resumed(pool, answer)
                        return
                    location = answer.headers.get("location", "")
            except httpx2.HTTPError as error:
                raise explained(error, "GET", self.instance, self.settings.timeout, storage) from None
        raise redirects.refusal(url.host, f"redirects again after {redirects.MOST_HOPS} hops")

    def _check_stored_file(self, answer: httpx2.Response, storage: str) -> None:
        if not answer.is_success:
            next_step = "Try again. If it stays so, ask an administrator to check the storage"
            raise Unavailable(f"{as_sentence(storage)} answered {answer.status_code}", next_step)
        if "html" in answer.headers.get("content-type", "") and "content-disposition" not in answer.headers:
            raise sign_on_failure(self.noun, f"a redirect to a web page at {answer.url.host}")

    def _broken(self, method: str, error: Exception) -> Failure:
        return explained(error, method, self.instance, self.settings.timeout)
