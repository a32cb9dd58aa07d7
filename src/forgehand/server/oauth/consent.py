"""The page on which a person lets a client in.

An attempt belongs to the first browser that opens it. So nobody can have another's browser finish theirs.
"""

from dataclasses import dataclass
from html import escape
from urllib.parse import urlencode, urlsplit

from mcp.server.auth.provider import construct_redirect_uri
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from forgehand.core.config.instances import Instance
from forgehand.core.config.keys import is_loopback
from forgehand.server.oauth import pages
from forgehand.server.oauth.browsers import Browser, Notice
from forgehand.server.oauth.connecting import Connector
from forgehand.server.oauth.provider import Provider
from forgehand.server.oauth.sign_ins import Accounts
from forgehand.server.oauth.store import Record
from forgehand.server.oauth.vault import Account, place_of

PATH = "/signin"
_MAY = {"read": "read", "write": "read and write", "full": "read, write and delete"}


@dataclass(frozen=True)
class Consent:
    provider: Provider
    connector: Connector

    async def show(self, request: Request) -> Response:
        browser = Browser.of(request, self.provider)
        page = _page_of(request)
        asked = await self.provider.store.get(f"attempt {request.query_params.get('attempt')}")
        if not asked:
            return pages.ended()
        await self.provider.put_pending(f"owner {page}", {"proof": browser.proof(page)}, if_absent=True)
        if not await self._is_owner(browser, page):
            return pages.ended()
        if answer := await self.provider.store.get(f"answer {page}"):
            return await self._answered(asked, answer)
        return browser.set_cookie(await self._page(browser, page, asked))

    async def submit(self, request: Request) -> Response:
        browser = Browser.of(request, self.provider)
        page = _page_of(request)
        form = {name: str(value) for name, value in (await request.form()).items()}
        asked = await self.provider.store.get(f"attempt {request.query_params.get('attempt')}")
        if not asked or not browser.has_sent(page, form.get("proof", "")) or not await self._is_owner(browser, page):
            return pages.ended()
        # A double click sends the form twice, and the browser follows only the second answer.
        async with self.provider.store.locked(page, 60):
            answer = await self.provider.store.get(f"answer {page}")
            if not answer:
                outcome = await self._take_step(browser, page, asked, form)
                if isinstance(outcome, Response):
                    return outcome
                answer = outcome
                await self.provider.put_pending(f"answer {page}", answer)
        return await self._answered(asked, answer)

    async def connected(self, browser: Browser, instance: Instance, account: Account) -> None:
        await browser.remember({place_of(instance): account})

    async def _take_step(self, browser: Browser, page: str, asked: Record, form: dict[str, str]) -> Record | Response:
        """The answer for the client, or what the browser is to do first."""
        if form.get("step") == "deny":
            await self._forget_unused(browser)
            return {"error": "access_denied"}
        if response := await self.connector.submitted(browser, page, form):
            return response
        for site in await self.connector.sites():
            if form.get("disconnect") == str(site.number):
                await browser.remember({site.place: None})
        if form.get("step") == "allow":
            if accounts := await browser.accounts():
                await browser.remember({})  # for another 30 days
                return {"code": await self.provider.code_for(asked, accounts, browser.id)}
            await browser.set_notices(page, Notice("No site is connected yet. Connect at least one first."))
        return RedirectResponse(page, 303)

    async def _answered(self, asked: Record, answer: Record) -> Response:
        if "code" in answer and await self.provider.was_used(answer["code"]):  # a second use would end the sign-in
            return pages.message("You are signed in", "Your client has its access. You can close this tab.", status=200)
        params = asked["params"]
        address = construct_redirect_uri(params["redirect_uri"], **answer, state=params["state"], iss=self.provider.url)
        return RedirectResponse(address, 303)

    async def _is_owner(self, browser: Browser, page: str) -> bool:
        owner = await self.provider.store.get(f"owner {page}")
        return owner is not None and browser.has_sent(page, owner["proof"])

    async def _forget_unused(self, browser: Browser) -> None:
        """Whoever cancels does not expect the server to keep what they have just connected."""
        in_use = set()
        for sign_in in await self.provider.sign_ins.all():
            in_use |= {account.grant for account in sign_in.accounts.values()}
        accounts = await browser.accounts()
        await browser.remember({place: None for place, account in accounts.items() if account.grant not in in_use})

    async def _page(self, browser: Browser, page: str, asked: Record) -> Response:
        accounts = await browser.accounts()
        revocations = await browser.revocations(accounts)
        notices = await browser.notices(page) + revocations
        may = _MAY[self.provider.vault.settings.access]
        body = [
            f"<h1>Let “{pages.client_name(asked['name'])}” work as you?</h1>",
            f"<p>It will be able to {may} what you can, on the sites that you connect here. {_origin(asked)} "
            f"Access goes to <strong>{escape(_destination(asked))}</strong>. "
            "Go on only if you have just asked it to connect.</p>",
            pages.notices_about(None, notices),
        ]
        elsewhere = await self._places_of_other_clients(accounts) - {notice.place for notice in revocations}
        for site in await self.connector.sites():
            if site.place in elsewhere - accounts.keys():
                reminder = "Your other clients use this site. Connect it too, or this one will not have it."
                notices.append(Notice(reminder, site.place, is_problem=False))
            body.append(site.card(accounts.get(site.place), notices))
        body.append(
            '<div class="actions"><button class="primary" name="step" value="allow">Allow</button>'
            '<button name="step" value="deny">Cancel</button></div>'
            '<p class="muted small">This browser remembers the sites that you connect, until you sign it out.</p>'
        )
        return pages.page("Sign in", pages.form(page, browser.proof(page), "".join(body)))

    async def _places_of_other_clients(self, accounts: Accounts) -> set[str]:
        places: set[str] = set()
        for sign_in in await self.provider.sign_ins.all() if accounts else []:
            if sign_in.belongs_to(accounts):
                places.update(sign_in.accounts)
        return places


def _page_of(request: Request) -> str:
    return f"{PATH}?{urlencode({'attempt': request.query_params.get('attempt', '')})}"


def _origin(asked: Record) -> str:
    if asked["client"].startswith("https://"):
        return f"That name comes from <strong>{escape(urlsplit(asked['client']).netloc)}</strong>."
    return "It chose that name itself."


def _destination(asked: Record) -> str:
    parts = urlsplit(asked["params"]["redirect_uri"])
    if is_loopback(parts.hostname or ""):
        return "a program on this computer"
    if parts.scheme == "https":
        return str(parts.netloc)
    return f"the application that opens {parts.scheme}: links"
