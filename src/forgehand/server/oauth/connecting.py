"""Connects an instance, by a pasted token or by its own OAuth. The sign-in and the account page both do that."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from forgehand.core.config.instances import Instance, clean_token
from forgehand.core.errors import Failure, Forbidden, InvalidInput, Unauthenticated
from forgehand.core.logs import log
from forgehand.server.oauth import pages
from forgehand.server.oauth.browsers import Browser, Notice
from forgehand.server.oauth.provider import Provider
from forgehand.server.oauth.vault import Account, place_of
from forgehand.signin.grants import Grant, OAuth
from forgehand.signin.users import product_at

Connected = Callable[[Browser, Instance, Account], Awaitable[Notice | None]]


@dataclass(frozen=True)
class Connector:
    provider: Provider
    pages: dict[str, Connected] = field(default_factory=dict)  # by path: what each does with a new account
    _products: dict[Instance, str] = field(default_factory=dict)

    async def sites(self) -> list[pages.Site]:
        instances = self.provider.vault.settings.instances
        products = await asyncio.gather(*map(self.product, instances))
        return list(map(pages.Site, range(len(instances)), instances, products))

    async def product(self, instance: Instance) -> str:
        """Forgejo, Gitea or Redmine. A forge that does not answer is just that."""
        if instance not in self._products:
            try:
                async with asyncio.timeout(2):
                    self._products[instance] = await product_at(instance, self.provider.vault.settings)
            except (Failure, TimeoutError):
                return "Forge"
        return self._products[instance]

    async def submitted(self, browser: Browser, page: str, form: Mapping[str, str]) -> Response | None:
        """Connects every token that was pasted, whichever button was pressed. None if there is nothing to show."""
        notices = []
        by_oauth = None
        for number, instance in enumerate(self.provider.vault.settings.instances):
            typed = form.get(f"token{number}", "").strip()
            is_pressed = form.get("connect") == str(number)
            if instance.application and is_pressed:
                by_oauth = instance
            elif not instance.application and (typed or is_pressed):
                notices += await self._connect(browser, page, instance, _pasted(typed))
        await browser.set_notices(page, *notices)
        if any(notice.is_problem for notice in notices):
            return RedirectResponse(page, 303)
        if by_oauth:
            return await self._to_instance(browser, page, by_oauth)
        return None

    async def returned(self, request: Request) -> Response:
        """The browser is back from an instance."""
        query = request.query_params
        browser = Browser.of(request, self.provider)
        name = f"state {query.get('state')}"
        sent = await self.provider.store.get(name)
        if not sent or not browser.has_sent(name, sent.get("proof", "")):
            return pages.ended()
        # Each instance has its own address here, so that one cannot have another's code sent to it.
        instance = self.provider.sign_ins.instances.get(sent["place"])
        if not instance or self._callback(instance) != f"{self.provider.url}/callback/{request.path_params['instance']}":
            return pages.ended()
        page = sent["page"]
        if await self.provider.put_pending(f"used {name}", {}, if_absent=True):  # not so after a reload
            granting = self._granted(instance, query, sent["verifier"])
            await browser.set_notices(page, *await self._connect(browser, page, instance, granting))
        return RedirectResponse(page, 303)

    async def _to_instance(self, browser: Browser, page: str, instance: Instance) -> Response:
        state = secrets.token_urlsafe(32)
        verifier = secrets.token_urlsafe(48)
        name = f"state {state}"
        sent = {"page": page, "proof": browser.proof(name), "place": place_of(instance), "verifier": verifier}
        await self.provider.put_pending(name, sent)
        return RedirectResponse(await OAuth(instance).address(self._callback(instance), state, verifier), 303)

    async def _granted(self, instance: Instance, query: Mapping[str, str], verifier: str) -> Grant:
        if "code" in query:
            try:
                return await OAuth(instance).exchange(self._callback(instance), query["code"], verifier)
            except Unauthenticated as refusal:
                log.warning(refusal.cause)
                next_step = "Try again. If it stays so, ask this server's operator to check its OAuth application there"
                raise InvalidInput("The site did not complete the sign-in", next_step) from None
        if query.get("error") == "access_denied":
            raise InvalidInput("You declined, so it was not connected", "You can try again, or go on without it")
        if "different scope" in query.get("error_description", ""):
            next_step = "Revoke it there under Settings, Applications, and then connect again"
            raise InvalidInput("You once gave this server other rights than it asks for now", next_step)
        cause = f"The site refused the sign-in ({query.get('error', '')[:50]})"
        raise InvalidInput(cause, "Try again. If it stays so, tell this server's operator")

    async def _connect(
        self, browser: Browser, page: str, instance: Instance, granting: Awaitable[Grant]
    ) -> list[Notice]:
        try:
            account = await self.provider.vault.add(instance, await granting)
            notice = await self.pages[page.partition("?")[0]](browser, instance, account)
        except Failure as failure:
            notice = Notice(_for_a_person(failure), place_of(instance))
        return [notice] if notice else []

    def _callback(self, instance: Instance) -> str:
        return f"{self.provider.url}/callback/{instance.backend.name}.{instance.name}"


async def _pasted(typed: str) -> Grant:
    if token := clean_token(typed, "The token"):
        return Grant(token)
    raise InvalidInput("No token was given", "Paste it first")


def _for_a_person(failure: Failure) -> str:
    """Other failures advise an operator, on flags and proxies."""
    is_theirs = isinstance(failure, InvalidInput) and failure.status is None
    if is_theirs or (isinstance(failure, Unauthenticated) and failure.status == 401):
        return f"{failure.cause}. {failure.next_step}."
    log.warning(f"An instance was not connected. {failure}")
    if isinstance(failure, Forbidden):
        return "The site does not let this account use its API. Ask its administrator."
    return "The site did not answer as it should. Try again in a moment. If it stays so, tell this server's operator."
