"""The page on which a person decides about held writes, ends their clients, and connects or disconnects instances."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from html import escape

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from forgehand.core.config.instances import Instance
from forgehand.core.errors import Failure
from forgehand.server.oauth import pages
from forgehand.server.oauth.account.held_writes import HeldWrites
from forgehand.server.oauth.browsers import Browser, Notice
from forgehand.server.oauth.connecting import Connector
from forgehand.server.oauth.provider import Provider
from forgehand.server.oauth.sign_ins import Accounts, SignIn
from forgehand.server.oauth.vault import Account, place_of

PATH = "/account"
_CHECK_SECONDS = 5
_GIVEN = "Your clients now use this account."


@dataclass(frozen=True)
class AccountPage:
    provider: Provider
    connector: Connector
    held: HeldWrites

    async def show(self, request: Request) -> Response:
        browser = Browser.of(request, self.provider)
        proved = await browser.accounts()
        notices = await browser.notices(PATH) + await browser.revocations(proved)
        body = await self._overview(proved, notices) if proved else await self._entrance(notices)
        return browser.set_cookie(pages.page("Your account", pages.form(PATH, browser.proof(PATH), body)))

    async def submit(self, request: Request) -> Response:
        browser = Browser.of(request, self.provider)
        form = {name: str(value) for name, value in (await request.form()).items()}
        if not browser.has_sent(PATH, form.get("proof", "")):
            why = "The page was out of date, or this browser does not keep the cookie that this site needs."
            return pages.message("Nothing was changed", f"{why} Open your account and try again.")
        if form.get("step") == "leave":
            await browser.forget_all()
            notice = Notice("This browser is signed out. Your clients stay signed in.", is_problem=False)
            await browser.set_notices(PATH, notice)
        elif form.get("step") == "confirm":
            await self._confirm(browser)
        elif response := await self.connector.submitted(browser, PATH, form):
            return response
        elif "held" in form:
            proved = await browser.accounts()
            await browser.set_notices(PATH, await self.held.decide(proved, await self._own(proved), form["held"]))
        elif "end" in form:
            await self._end(browser, form["end"])
        elif "disconnect" in form:
            await self._disconnect(browser, form["disconnect"])
        return RedirectResponse(PATH, 303)

    async def connected(self, browser: Browser, instance: Instance, account: Account) -> Notice | None:
        """The first account only proves who the person is. Each later one also goes to their clients."""
        place = place_of(instance)
        own = await self._own(await browser.accounts())
        # Two people may share an account, so the person is asked about a client that another browser let in.
        certain = [sign_in for sign_in in own if sign_in.browser == browser.id]
        offered = [sign_in.id for sign_in in own if sign_in not in certain]
        await browser.remember({place: account})
        await self._give(certain, instance, account)
        if offered:
            text = "These clients were signed in from another browser. If they are yours, give them this account too."
            return Notice(text, place, is_problem=False, offered=offered)
        if certain:
            return Notice(_GIVEN, place, is_problem=False)
        return None

    async def _give(self, chosen: list[SignIn], instance: Instance, account: Account) -> None:
        sign_ins = self.provider.sign_ins
        place = place_of(instance)
        replaced = []
        for sign_in in chosen:
            old = sign_in.accounts.get(place)
            if old and not await self.provider.vault.confirmed(instance, old):  # what was revoked stays so
                await sign_ins.end(sign_in)
                continue
            await sign_ins.set_account(sign_in, place, account)
            if old:
                replaced.append(old)
        await sign_ins.release(replaced)

    async def _confirm(self, browser: Browser) -> None:
        proved = await browser.accounts()
        for notice in await browser.notices(PATH):
            if notice.offered and notice.place in proved:
                instance = self.provider.sign_ins.instances[notice.place]
                await self._give(await self._offered(notice), instance, proved[notice.place])
                await browser.set_notices(PATH, Notice(_GIVEN, notice.place, is_problem=False))

    async def _offered(self, notice: Notice) -> list[SignIn]:
        return [sign_in for sign_in in await self.provider.sign_ins.all() if sign_in.id in notice.offered]

    async def _end(self, browser: Browser, id_: str) -> None:
        notice = Notice("No client was signed out: that one is not among yours, or this browser's sign-in has ended.")
        for sign_in in await self._own(await browser.accounts()):
            if sign_in.id == id_:
                await self.provider.sign_ins.end(sign_in)
                notice = Notice("That client is signed out.", is_problem=False)
        await browser.set_notices(PATH, notice)

    async def _disconnect(self, browser: Browser, number: str) -> None:
        proved = await browser.accounts()
        site = next((site for site in await self.connector.sites() if str(site.number) == number), None)
        if not site or not proved:
            return
        sign_ins = self.provider.sign_ins
        own = [sign_in for sign_in in await self._own(proved) if site.place in sign_in.accounts]
        accounts = [sign_in.accounts[site.place] for sign_in in own]
        if site.place in proved:
            accounts.append(proved[site.place])
        for sign_in in own:
            await sign_ins.set_account(sign_in, site.place, None)
        await sign_ins.forget_in_browsers(accounts)
        await browser.remember({site.place: None})
        await sign_ins.release(accounts)
        done = "It is disconnected from all your clients. To end the token itself, revoke it on the site."
        await browser.set_notices(PATH, Notice(done, site.place, is_problem=False))

    async def _own(self, proved: Accounts) -> list[SignIn]:
        """The person's sign-ins. Those that an instance has revoked are ended here."""
        sign_ins = self.provider.sign_ins
        related = [sign_in for sign_in in await sign_ins.all() if sign_in.accounts.keys() & proved.keys()]
        with suppress(TimeoutError):
            async with asyncio.timeout(_CHECK_SECONDS):
                related = await asyncio.gather(*map(sign_ins.identified, related))
        own = [sign_in for sign_in in related if sign_in.belongs_to(proved)]
        accounts = {account.grant: (place, account) for one in own for place, account in one.accounts.items()}
        answers = await asyncio.gather(*(self._is_revoked(place, account) for place, account in accounts.values()))
        is_revoked = dict(zip(accounts, answers, strict=True))
        alive = []
        for sign_in in own:
            if any(is_revoked[account.grant] for account in sign_in.accounts.values()):
                await sign_ins.end(sign_in)
            else:
                alive.append(sign_in)
        return alive

    async def _is_revoked(self, place: str, account: Account) -> bool:
        if instance := self.provider.sign_ins.instances.get(place):
            with suppress(Failure, TimeoutError):
                async with asyncio.timeout(_CHECK_SECONDS):
                    return not await self.provider.vault.confirmed(instance, account)
        return False

    async def _entrance(self, notices: list[Notice]) -> str:
        intro = "Show who you are through any one of these sites. You can then see your clients and held writes."
        cards = [site.card(None, notices) for site in await self.connector.sites()]
        return f"<h1>Your account</h1><p>{intro}</p>{pages.notices_about(None, notices)}{''.join(cards)}"

    async def _overview(self, proved: Accounts, notices: list[Notice]) -> str:
        own = await self._own(proved)
        sites = await self.connector.sites()
        last_uses = await self.provider.sign_ins.last_uses()
        body = ["<h1>Your account</h1>", pages.notices_about(None, notices)]
        body += [await self.held.cards(proved, own, sites), "<h2>Clients</h2>"]
        body += [_client_card(sign_in, last_uses.get(sign_in.id), sites) for sign_in in own]
        if not own:
            address = escape(self.provider.resource)
            body.append(f"<p>No client is signed in. To add one, give it the address <code>{address}</code>.</p>")
        body.append('<h2>Sites</h2><p class="muted">A change here applies to the clients above.</p>')
        for site in sites:
            body.append(await self._site_card(site, proved, own, notices))
        body.append('<div class="actions"><button name="step" value="leave">Sign this browser out</button></div>')
        return "".join(body)

    async def _site_card(self, site: pages.Site, proved: Accounts, own: list[SignIn], notices: list[Notice]) -> str:
        for notice in notices:
            if notice.offered and notice.place == site.place:
                return site.card(proved.get(site.place), notices, _offer(await self._offered(notice)))
        in_use = [sign_in.accounts[site.place] for sign_in in own if site.place in sign_in.accounts]
        account = in_use[-1] if in_use else proved.get(site.place)
        if account and len(in_use) < len(own):
            text = "Some of your clients lack this site. Connect it again to give it to them."
            notices = [*notices, Notice(text, site.place, is_problem=False)]
        return site.card(account, notices)


def _offer(sign_ins: list[SignIn]) -> str:
    items = []
    for sign_in in sign_ins:
        items.append(f"<li>{pages.client_name(sign_in.client_name)}, first use {_time(sign_in.began, 'unknown')}</li>")
    return f'<ul>{"".join(items)}</ul><button class="primary" name="step" value="confirm">Give it to them</button>'


def _client_card(sign_in: SignIn, last_use: float | None, sites: list[pages.Site]) -> str:
    used = [site.label for site in sites if site.place in sign_in.accounts]
    facts = {
        "First use": _time(sign_in.began, "Not recorded"),
        "Last use": _time(last_use, "None recorded"),
        "Sites": ", ".join(used),
    }
    rows = "".join(f"<dt>{name}</dt><dd>{escape(value)}</dd>" for name, value in facts.items())
    heading = f"client{sign_in.id[:12]}"
    return (
        f'<section aria-labelledby="{heading}"><h3 id="{heading}">{pages.client_name(sign_in.client_name)}</h3>'
        f'<dl>{rows}</dl><button class="danger" name="end" value="{sign_in.id}" aria-describedby="{heading}">'
        "Sign out</button></section>"
    )


def _time(seconds: float | None, otherwise: str) -> str:
    if seconds is None:
        return otherwise
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M UTC")
