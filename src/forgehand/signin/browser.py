"""OAuth from a terminal: the browser comes back to a port on this machine."""

import asyncio
import secrets
from collections.abc import Callable
from urllib.parse import parse_qsl, urlsplit

from forgehand.core.config.instances import Instance
from forgehand.core.errors import Unauthenticated
from forgehand.signin.grants import Grant, OAuth

WAITING_SECONDS = 600
_ANSWER = b"HTTP/1.1 %b\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n%b"


async def sign_in(instance: Instance, open_page: Callable[[str], None]) -> Grant:
    state = secrets.token_urlsafe(32)
    verifier = secrets.token_urlsafe(48)
    returned: asyncio.Future[dict[str, str]] = asyncio.Future()

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        request = (await reader.read(65536)).decode(errors="replace")
        target = request.partition(" ")[2].partition(" ")[0]
        query = dict(parse_qsl(urlsplit(target).query))
        is_ours = secrets.compare_digest(query.get("state", "").encode(), state.encode())
        if is_ours and not returned.done():
            returned.set_result(query)
            writer.write(_ANSWER % (b"200 OK", b"Go back to the terminal."))
        else:
            writer.write(_ANSWER % (b"404 Not Found", b""))
        writer.close()

    listener = await asyncio.start_server(answer, "127.0.0.1", 0)
    redirect_uri = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}/callback"
    try:
        open_page(await OAuth(instance).address(redirect_uri, state, verifier))
        query = await asyncio.wait_for(returned, WAITING_SECONDS)
    except TimeoutError:
        raise Unauthenticated("The browser did not come back", "Try again, or pass --paste") from None
    finally:
        listener.close()
    if "code" not in query:
        raise Unauthenticated(f"The sign-in was refused ({query.get('error', '')[:50]})", "Try again, or pass --paste")
    return await OAuth(instance).exchange(redirect_uri, query["code"], verifier)
