"""Lets a stateless HTTP server put a question to a client of the revisions before 2026, which the SDK cannot do.

Only the handshake says that a client has dialogs, so the session's id, which the client repeats, carries that fact. The
question joins the call's stream of events. The answer is a request of its own, and may reach any replica. So is a
cancellation, which ends a wait if it reaches the same one.
"""

import asyncio
import json
import secrets
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import mcp_types as types
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError
from sse_starlette import ServerSentEvent
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from forgehand.server.callers import caller_over_http, request_key
from forgehand.server.elicitation import BACK_CHANNEL, Approvals

_SESSION = "mcp-session-id"
_HAS_FORMS = "forms-"  # starts the id of such a client's session
_MOST_BYTES = 65_536  # of a handshake or an answer


@dataclass(frozen=True)
class BackChannel:
    app: ASGIApp
    approvals: Approvals

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope) if scope["type"] == "http" else None
        if request is None or request.headers.get("mcp-protocol-version") in MODERN_PROTOCOL_VERSIONS:
            await self.app(scope, receive, send)
            return
        message, receive = await _peeked(receive)
        match message:
            case {"method": "notifications/cancelled", "params": {"requestId": request_id}}:
                dispatcher = self.approvals.dispatcher
                caller = caller_over_http(request, dispatcher.settings)
                dispatcher.shared.cancellation(request_key(request, caller, request_id)).set()
        app = self.app
        if message.get("method") == "initialize" and _has_forms(message):
            send = _naming_session(send)
        elif request.headers.get(_SESSION, "").startswith(_HAS_FORMS):
            if "method" not in message and isinstance(message.get("id"), str):
                caller = caller_over_http(request, self.approvals.dispatcher.settings)
                await self.approvals.record(caller, message["id"], _answer_in(message))
                app = Response(status_code=202)
            else:
                send = _offering_channel(scope, send)
        await app(scope, receive, send)


async def _peeked(receive: Receive) -> tuple[dict[str, Any], Receive]:
    """The body if it is a small JSON object, and a `receive` that starts from the beginning."""
    parts = [await receive()]
    body = bytearray(parts[0].get("body", b""))
    while parts[-1].get("more_body") and len(body) <= _MOST_BYTES:
        parts.append(await receive())
        body += parts[-1].get("body", b"")
    parts.reverse()

    async def again() -> Message:
        return parts.pop() if parts else await receive()

    with suppress(ValueError, RecursionError):  # which the SDK reports
        if len(body) <= _MOST_BYTES and isinstance(message := json.loads(body), dict):
            return message, again
    return {}, again


def _has_forms(handshake: dict[str, Any]) -> bool:
    try:
        modes = types.InitializeRequestParams.model_validate(handshake.get("params")).capabilities.elicitation
    except ValidationError:
        return False
    return modes is not None and (modes.form is not None or modes.url is None)  # naming no mode means forms


def _answer_in(message: dict[str, Any]) -> types.ElicitResult | None:
    try:
        return types.ElicitResult.model_validate(message.get("result"))
    except ValidationError:
        return None


def _naming_session(send: Send) -> Send:
    async def naming(message: Message) -> None:
        if message["type"] == "http.response.start":
            MutableHeaders(scope=message)[_SESSION] = _HAS_FORMS + secrets.token_hex(16)
        await send(message)

    return naming


def _offering_channel(scope: Scope, send: Send) -> Send:
    has_started = asyncio.Event()

    async def watched(message: Message) -> None:
        await send(message)
        has_started.set()

    async def ask(ticket: str, question: types.ElicitRequestFormParams) -> None:
        request = types.ElicitRequest(params=question).model_dump(mode="json", by_alias=True, exclude_none=True)
        event = ServerSentEvent(json.dumps({"jsonrpc": "2.0", "id": ticket, **request}), event="message")
        await has_started.wait()
        await send({"type": "http.response.body", "body": event.encode(), "more_body": True})

    scope[BACK_CHANNEL] = ask
    return watched
