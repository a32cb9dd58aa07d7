"""OAuth from a terminal: the browser comes back to a port on this machine."""

import asyncio
import re
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from html import escape
from urllib.parse import parse_qsl

from forgehand.core.config.instances import Instance
from forgehand.core.errors import Failure, Unauthenticated
from forgehand.signin.grants import Grant, OAuth
from forgehand.signin.users import naming_the_address

WAITING_SECONDS = 600
REDIRECT_URI = "http://127.0.0.1/callback"  # as it is registered: any port matches
_AGAIN = "Run `forgehand login` again, or add `--paste` to use a token"
_HEAD = (
    "HTTP/1.1 {status}\r\nContent-Type: text/html; charset=utf-8\r\nContent-Length: {length}\r\n"
    "Content-Security-Policy: default-src 'none'; style-src 'unsafe-inline'\r\n"
    "Cache-Control: no-store\r\nConnection: close\r\n\r\n"
)
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>{title} - forgehand</title>
<body style="font: 1rem/1.5 system-ui, sans-serif; max-width: 32rem; margin: 15vh auto; padding: 0 1.25rem;
overflow-wrap: anywhere">
<small>forgehand</small>
<h1 style="margin-top: 0">{title}</h1>
<p>{happened}.</p>
<p>{next_step}.</p>
"""


async def sign_in(
    instance: Instance, open_page: Callable[[str], None], accept: Callable[[Grant], Awaitable[str]]
) -> str:
    """`accept` checks and keeps the grant, and says so in a sentence. The browser gets its page only after that."""
    state = secrets.token_urlsafe(32)
    verifier = secrets.token_urlsafe(48)
    returned: asyncio.Future[dict[str, str]] = asyncio.Future()
    waiting: list[asyncio.StreamWriter] = []  # more than one after a reload

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        request = ""
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
            request = (await reader.readuntil(b"\r\n\r\n")).decode(errors="replace")
        target = request.partition(" ")[2].partition(" ")[0]
        query = dict(parse_qsl(target.partition("?")[2]))
        if secrets.compare_digest(query.get("state", "").encode(), state.encode()):
            waiting.append(writer)
            if not returned.done():
                returned.set_result(query)
        else:
            happened = "This page is no part of the sign-in that is under way"
            await _send([writer], "404 Not Found", "Not this page", happened, "Open the address in the terminal")

    listener = await asyncio.start_server(answer, "127.0.0.1", 0)
    redirect_uri = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}/callback"
    try:
        open_page(await OAuth(instance).address(redirect_uri, state, verifier))
        code = await _code(instance, returned)
        try:
            with naming_the_address(instance):
                grant = await OAuth(instance).exchange(redirect_uri, code, verifier)
        except Failure as failure:
            failure.next_step = _AGAIN
            raise
        done = await accept(grant)
    except Failure as failure:
        await _send(waiting, "400 Bad Request", "Not signed in", failure.cause, failure.next_step)
        raise
    else:
        await _send(waiting, "200 OK", "Signed in", done, "Go back to the terminal. You can close this page")
        return done
    finally:
        listener.close()


async def _code(instance: Instance, returned: Awaitable[dict[str, str]]) -> str:
    try:
        query = await asyncio.wait_for(returned, WAITING_SECONDS)
    except TimeoutError:
        cause = f"The browser did not come back within {WAITING_SECONDS // 60} minutes"
        raise Unauthenticated(cause, f"Check that the application redirects to {REDIRECT_URI}. {_AGAIN}") from None
    if "code" in query:
        return query["code"]
    if query.get("error") == "access_denied":
        raise Unauthenticated(f"The sign-in was declined on {instance.url}, so nothing was kept", _AGAIN)
    said = query.get("error_description") or query.get("error") or "it gave no reason"
    printable = "".join(filter(str.isprintable, said))[:200]
    raise Unauthenticated(f"{instance.url} refused the sign-in ({printable})", _AGAIN)


async def _send(writers: list[asyncio.StreamWriter], status: str, title: str, happened: str, next_step: str) -> None:
    page = _PAGE.format(title=title, happened=_as_html(happened), next_step=_as_html(next_step)).encode()
    for writer in writers:
        with suppress(OSError):  # the page may have been closed
            writer.write(_HEAD.format(status=status, length=len(page)).encode() + page)
            writer.close()
            await writer.wait_closed()


def _as_html(sentence: str) -> str:
    return re.sub("`([^`]*)`", r'<code style="display: inline-block">\1</code>', escape(sentence.rstrip(".")))
