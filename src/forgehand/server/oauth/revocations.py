"""Answers 401 to a call that finds its token revoked on an instance, so that the client signs in again."""

from dataclasses import dataclass

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from forgehand.server.callers import SignedIn
from forgehand.server.oauth.provider import Provider


@dataclass
class RevocationWatch:
    """Wraps one request. It holds the answer's status back until the first part of its body."""

    app: ASGIApp
    provider: Provider
    caller: SignedIn
    refusal: ASGIApp
    _start: Message | None = None
    _has_asked: bool = False
    _is_replaced: bool = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def watched(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._start = message
                return
            # A client repeats a request after a 401, so one that may have written keeps its answer.
            if await self._has_just_ended() and self._start and not self.caller.contact.writes:
                self._is_replaced = True
                await self.refusal(scope, receive, send)
            if self._is_replaced:
                return
            if self._start:
                start, self._start = self._start, None
                await send(start)
            await send(message)

        await self.app(scope, receive, watched)

    async def _has_just_ended(self) -> bool:
        if self._has_asked or not self.caller.contact.refused:
            return False
        self._has_asked = True
        return await self.provider.has_ended(self.caller)
