"""The parts that the pages share. A page has no script, loads nothing, and cannot be framed."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

from starlette.responses import HTMLResponse

from forgehand.core.config.instances import Instance
from forgehand.server.oauth.browsers import Notice
from forgehand.server.oauth.vault import Account, place_of
from forgehand.signin.users import TOKEN_ADVICE, token_page

MOST_NAME_CHARS = 80
_STYLE = Path(__file__).with_suffix(".css").read_text("utf-8")
_STYLE_DIGEST = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
_HEADERS = {
    "Content-Security-Policy": f"default-src 'none'; style-src 'sha256-{_STYLE_DIGEST}'; frame-ancestors 'none'",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class Site:
    """An instance as people see it."""

    number: int
    instance: Instance
    product: str

    @property
    def place(self) -> str:
        return place_of(self.instance)

    @property
    def label(self) -> str:
        return f"{self.product} at {self.instance.url.partition('://')[2]}"

    def card(self, account: Account | None, notices: Sequence[Notice], question: str = "") -> str:
        inside = self._how_to_connect()
        if account:
            login = escape(account.login or "you")
            has_problem = any(notice.is_problem and notice.place == self.place for notice in notices)
            inside = (
                f'<p class="connected">Connected as <strong><bdi>{login}</bdi></strong>.</p>'
                f"<details{' open' * has_problem}><summary>Change or disconnect</summary>{inside} "
                f"{self._button('disconnect', 'Disconnect', 'danger')}</details>"
            )
        return (
            f'<section aria-labelledby="site{self.number}"><h3 id="site{self.number}">{escape(self.label)}</h3>'
            f"{notices_about(self.place, notices)}{question}{inside}</section>"
        )

    def _how_to_connect(self) -> str:
        button = self._button("connect", "Connect")
        if self.instance.application:
            return f"<p>{self.product} will ask you to sign in and to agree.</p>{button}"
        field = f"token{self.number}"
        link = f'<a href="{escape(token_page(self.instance))}" target="_blank">Open your account there</a>'
        return (
            f"<p>{link} (in a new tab). {TOKEN_ADVICE[self.instance.backend]}</p>"
            f'<label for="{field}">Token or key</label>'
            f'<input id="{field}" name="{field}" type="password" autocomplete="off">{button}'
        )

    def _button(self, name: str, text: str, style: str = "") -> str:
        about = f'aria-describedby="site{self.number}"'
        return f'<button class="{style}" name="{name}" value="{self.number}" {about}>{text}</button>'


def client_name(name: str | None) -> str:
    return f"<bdi>{escape((name or 'A client with no name')[:MOST_NAME_CHARS])}</bdi>"


def notices_about(place: str | None, notices: Sequence[Notice]) -> str:
    paragraphs = []
    for notice in notices:
        if notice.place == place:
            role = "alert" if notice.is_problem else "status"
            paragraphs.append(f'<p role="{role}">{escape(notice.text)}</p>')
    return "".join(paragraphs)


def form(address: str, proof: str, body: str) -> str:
    """One form for the whole page, so that no button drops what was pasted elsewhere on it."""
    # Enter presses a form's first button, which must not be another site's or Allow.
    on_enter = '<button class="unseen" tabindex="-1" aria-hidden="true"></button>'
    hidden = f'<input type="hidden" name="proof" value="{proof}">'
    return f'<form method="post" action="{escape(address)}">{on_enter}{hidden}{body}</form>'


def message(title: str, *paragraphs: str, status: int = 400) -> HTMLResponse:
    body = "".join(f"<p>{escape(paragraph)}</p>" for paragraph in paragraphs)
    return page(title, f"<h1>{escape(title)}</h1>{body}", status)


def ended() -> HTMLResponse:
    why = "It has expired, or was begun in another browser. This site also needs to set a cookie."
    return message("This sign-in cannot go on", why, "Start again in your client, or from your account.")


def welcome(resource: str) -> HTMLResponse:
    body = (
        "<h1>Connect your AI client</h1><p>This server lets it work as you in your team’s repositories and tickets. "
        f"Add this address to the client as an MCP server:</p><section><code>{escape(resource)}</code></section>"
        "<p>The client then opens a page here on which you sign in.</p>"
    )
    return page("Welcome", body)


def page(title: str, body: str, status: int = 200) -> HTMLResponse:
    viewport = '<meta name="viewport" content="width=device-width, initial-scale=1">'
    head = f"{viewport}<title>{escape(title)} · forgehand</title><style>{_STYLE}</style>"
    header = '<header><strong>forgehand</strong><a href="/account">Your account</a></header>'
    html = f'<!doctype html><html lang="en"><head>{head}</head><body>{header}<main>{body}</main></body></html>'
    return HTMLResponse(html, status, _HEADERS)
