"""The HTML of the sign-in. It has no script, loads nothing, and cannot be framed."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from urllib.parse import urlsplit

from starlette.responses import HTMLResponse

from forgehand.core.config.instances import Instance
from forgehand.server.keys import is_loopback
from forgehand.signin.users import TOKEN_ADVICE, token_page

MOST_NAME_CHARS = 80
_STYLE = """
:root { color-scheme: light dark; font: 1rem/1.5 system-ui, sans-serif }
main { max-width: 36rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.5rem } h2 { font-size: 1.1rem; margin: 0 }
section { border: 1px solid gray; border-radius: .5rem; padding: 1rem; margin: 1rem 0 }
section p { margin: .5rem 0 } label { display: block; font-weight: 600 }
button, input { font: inherit; padding: .5rem 1rem; margin: .25rem .5rem .25rem 0 }
[role=alert] { border-left: .3rem solid crimson; padding-left: .75rem }
"""
_STYLE_DIGEST = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
_HEADERS = {
    "Content-Security-Policy": f"default-src 'none'; style-src 'sha256-{_STYLE_DIGEST}'; frame-ancestors 'none'",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_MAY = {"read": "read", "write": "read and write", "full": "read, write and delete"}


@dataclass(frozen=True)
class Consent:
    """The one page on which a user connects the instances and lets a client in."""

    client_name: str | None
    redirect_uri: str
    access: str
    hidden: Mapping[str, str]  # the fields of each form

    def page(self, instances: Sequence[tuple[Instance, str | None]], problem: str = "") -> HTMLResponse:
        """Each instance comes with the user's login there, once it is connected."""
        name = f"<bdi>{escape((self.client_name or 'A client with no name')[:MOST_NAME_CHARS])}</bdi>"
        body = [
            f"<h1>Let “{name}” work as you?</h1>",
            f"<p>It will be able to {_MAY[self.access]} what you can, on the sites that you connect here. It chose "
            f"that name itself. Access goes to <strong>{escape(self._destination)}</strong>. "
            "Go on only if you have just asked it to connect.</p>",
        ]
        if problem:
            body.append(f'<p role="alert">{escape(problem)}</p>')
        for number, (instance, login) in enumerate(instances):
            body.append(self._section(number, instance, login))
        buttons = '<button name="step" value="deny">Cancel</button>'
        if any(login for _, login in instances):
            buttons = f'<button name="step" value="allow">Allow</button>{buttons}'
        else:
            body.append("<p>Connect at least one site to go on.</p>")
        body.append(self._form(buttons))
        return _page("Sign in", "".join(body), 400 if problem else 200)

    @property
    def _destination(self) -> str:
        parts = urlsplit(self.redirect_uri)
        if is_loopback(parts.hostname or ""):
            return "a program on this computer"
        return parts.netloc if parts.scheme == "https" else f"the application that opens {parts.scheme}: links"

    def _section(self, number: int, instance: Instance, login: str | None) -> str:
        title = escape(f"{instance.backend.title} at {instance.url.partition('://')[2]}")
        button = f'<button name="connect" value="{number}" aria-describedby="site{number}">Connect</button>'
        if login:
            inside = f"<p>Connected as <strong><bdi>{escape(login)}</bdi></strong>.</p>"
        elif instance.application:
            inside = self._form(f"<p>It will ask you to sign in and to agree.</p>{button}")
        else:
            link = f'<a href="{escape(token_page(instance))}" target="_blank">Open your account there</a>'
            inside = self._form(
                f'<p>{link} (in a new tab). {TOKEN_ADVICE[instance.backend]}</p><label for="token{number}">Token or key'
                f'</label><input id="token{number}" name="token" type="password" autocomplete="off" required>{button}'
            )
        return f'<section aria-labelledby="site{number}"><h2 id="site{number}">{title}</h2>{inside}</section>'

    def _form(self, controls: str) -> str:
        fields = (f'<input type="hidden" name="{name}" value="{escape(value)}">' for name, value in self.hidden.items())
        return f'<form method="post" action="/signin">{"".join(fields)}{controls}</form>'


def ended() -> HTMLResponse:
    why = "It has expired, is finished, or was begun in another browser. This site also needs to set a cookie."
    return _page(
        "Start again", f"<h1>This sign-in cannot go on</h1><p>{why}</p><p>Start again in your client.</p>", 400
    )


def _page(title: str, body: str, status: int) -> HTMLResponse:
    head = (
        f'<meta name="viewport" content="width=device-width"><title>{title} · forgehand</title><style>{_STYLE}</style>'
    )
    return HTMLResponse(
        f'<!doctype html><html lang="en"><head>{head}</head><body><main>{body}</main>', status, _HEADERS
    )
