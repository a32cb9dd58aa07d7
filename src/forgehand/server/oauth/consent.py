"""The steps that a user takes in the browser.

An attempt belongs to the first browser that opens it, by a cookie. So nobody can have another's browser finish theirs.
"""

import hashlib
import secrets
from dataclasses import dataclass

from mcp.server.auth.provider import construct_redirect_uri
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from forgehand.core.config.instances import Instance, clean_token
from forgehand.core.config.settings import Settings
from forgehand.core.errors import Failure, InvalidInput
from forgehand.server.oauth import pages
from forgehand.server.oauth.provider import ATTEMPT_SECONDS, Provider
from forgehand.server.oauth.store import Record
from forgehand.server.oauth.vault import place_of
from forgehand.signin.grants import Grant, OAuth
from forgehand.signin.users import user_of


@dataclass(frozen=True)
class Attempt:
    id: str
    browser: str  # its cookie
    asked: Record

    @property
    def proof(self) -> str:
        """In each form. A cookie alone is also sent with a form from a neighbouring site, such as the forge."""
        return hashlib.sha256(f"{self.browser} {self.id}".encode()).hexdigest()

    def connection(self, instance: Instance) -> str:
        return f"connection {self.id} {place_of(instance)}"


class Steps:
    def __init__(self, provider: Provider, settings: Settings) -> None:
        self._provider = provider
        self._store = provider.store
        self._settings = settings
        self._is_secure = provider.url.startswith("https:")
        self._cookie = "__Host-forgehand" if self._is_secure else "forgehand"

    async def show(self, request: Request) -> Response:
        attempt_id = request.query_params.get("attempt", "")
        browser = self._browser(request) or secrets.token_hex(32)
        if await self._store.get(f"attempt {attempt_id}"):
            await self._store.put(f"browser {attempt_id}", {"cookie": browser}, ATTEMPT_SECONDS, if_absent=True)
        if not (attempt := await self._attempt(attempt_id, browser)):
            return pages.ended()
        response = await self._page(attempt)
        response.set_cookie(self._cookie, browser, secure=self._is_secure, httponly=True, samesite="lax")
        return response

    async def submit(self, request: Request) -> Response:
        form = {name: str(value) for name, value in (await request.form()).items()}
        attempt = await self._attempt(form.get("attempt", ""), self._browser(request))
        if not attempt or not secrets.compare_digest(form.get("proof", "").encode(), attempt.proof.encode()):
            return pages.ended()
        instances = {str(number): instance for number, instance in enumerate(self._settings.instances)}
        try:
            if not (instance := instances.get(form.get("connect", ""))):
                return await self._finish(attempt, is_allowed=form.get("step") == "allow")
            if instance.application:
                return await self._to_instance(attempt, instance)
            if not (token := clean_token(form.get("token"), "The token")):
                raise InvalidInput("No token was given", "Paste it first")
            return await self._connect(attempt, instance, Grant(token))
        except Failure as failure:
            return await self._page(attempt, failure)

    async def returned(self, request: Request) -> Response:
        """The browser is back from an instance."""
        query = request.query_params
        name = f"state {query.get('state')}"
        sent = await self._store.get(name)
        if not sent:
            return pages.ended()
        attempt = await self._attempt(sent["attempt"], self._browser(request))
        # Each instance has its own address here, so that one cannot have another's code sent to it.
        here = f"{self._provider.url}/callback/{request.path_params['instance']}"
        instance = next((one for one in self._settings.instances if self._callback(one) == here), None)
        if not attempt or not instance or sent["place"] != place_of(instance):
            return pages.ended()
        if not await self._store.delete(name):  # another request has used it
            return pages.ended()
        try:
            if "code" not in query:
                raise InvalidInput(f"{instance.backend.title} did not agree ({query.get('error', '')[:50]})")
            grant = await OAuth(instance).exchange(here, query["code"], sent["verifier"])
            return await self._connect(attempt, instance, grant)
        except Failure as failure:
            return await self._page(attempt, failure)

    def _browser(self, request: Request) -> str:
        return request.cookies.get(self._cookie, "")

    def _callback(self, instance: Instance) -> str:
        return f"{self._provider.url}/callback/{instance.backend.name}.{instance.name}"

    async def _attempt(self, attempt_id: str, browser: str) -> Attempt | None:
        asked = await self._store.get(f"attempt {attempt_id}")
        owner = await self._store.get(f"browser {attempt_id}")
        is_own = owner and secrets.compare_digest(owner["cookie"].encode(), browser.encode())
        return Attempt(attempt_id, browser, asked) if asked and is_own else None

    async def _connections(self, attempt: Attempt) -> dict[Instance, Record]:
        connections = {}
        for instance in self._settings.instances:
            if connection := await self._store.get(attempt.connection(instance)):
                connections[instance] = connection
        return connections

    async def _page(self, attempt: Attempt, failure: Failure | None = None) -> Response:
        hidden = {"attempt": attempt.id, "proof": attempt.proof}
        asked = attempt.asked
        consent = pages.Consent(asked["name"], asked["params"]["redirect_uri"], self._settings.access, hidden)
        connections = await self._connections(attempt)
        logins = [(instance, connections.get(instance, {}).get("login")) for instance in self._settings.instances]
        problem = str(failure).partition(": ")[2] if failure else ""
        return consent.page(logins, problem)

    async def _to_instance(self, attempt: Attempt, instance: Instance) -> Response:
        state = secrets.token_urlsafe(32)
        verifier = secrets.token_urlsafe(48)
        sent = {"attempt": attempt.id, "place": place_of(instance), "verifier": verifier}
        await self._store.put(f"state {state}", sent, ATTEMPT_SECONDS)
        return RedirectResponse(await OAuth(instance).address(self._callback(instance), state, verifier), 303)

    async def _connect(self, attempt: Attempt, instance: Instance, grant: Grant) -> Response:
        user = await user_of(instance, grant.token, self._settings)
        connection = {"login": user.login, "grant": await self._provider.vault.add(instance, user, grant)}
        await self._store.put(attempt.connection(instance), connection, ATTEMPT_SECONDS)
        return RedirectResponse(f"/signin?attempt={attempt.id}", 303)

    async def _finish(self, attempt: Attempt, *, is_allowed: bool) -> Response:
        connections = await self._connections(attempt)
        grants = {place_of(instance): connection["grant"] for instance, connection in connections.items()}
        if is_allowed and not grants:
            raise InvalidInput("No site is connected", "Connect one first")
        if not await self._store.delete(f"attempt {attempt.id}"):
            return pages.ended()
        if is_allowed:
            answer = {"code": await self._provider.code_for(attempt.asked, grants)}
        else:
            answer = {"error": "access_denied"}
            await self._provider.vault.release(grants)
        params = attempt.asked["params"]
        address = construct_redirect_uri(
            params["redirect_uri"], **answer, state=params["state"], iss=self._provider.url
        )
        return RedirectResponse(address, 303)
