"""Asks the person at a client about a held write. The client draws the dialog, so its model cannot answer."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from forgehand.core.errors import Failure, Held
from forgehand.core.operations.call import Caller
from forgehand.core.operations.dispatch import Dispatcher, how_to_release
from forgehand.core.privacy.held import Decision, Hold
from forgehand.core.replies import Reply
from forgehand.server.applications import Application
from forgehand.server.dialog import decision_in, question_about

if TYPE_CHECKING:
    from forgehand.core.privacy.stores import Stores

Context = ServerRequestContext[Any]

BACK_CHANNEL = "forgehand.back_channel"  # its key in a request's scope
ANSWER_SECONDS = 300  # for which a call of the older revisions stays open
_POLL_SECONDS = 0.5
_QUESTION = "approval"  # its name among the requests of a round
_HAS_FORMS = types.ClientCapabilities(elicitation=types.ElicitationCapability(form=types.FormElicitationCapability()))


@dataclass(frozen=True)
class Approvals:
    dispatcher: Dispatcher

    async def call(
        self, context: Context, params: types.CallToolRequestParams, arguments: Mapping[str, Any], caller: Caller
    ) -> Reply | types.InputRequiredResult:
        """Runs a tool, and runs it again once a person has approved. So the wait is outside any deadline or share."""
        is_in_rounds = context.protocol_version in MODERN_PROTOCOL_VERSIONS
        try:
            if is_in_rounds and params.request_state is not None:
                answer = (params.input_responses or {}).get(_QUESTION)
                await self._require_approved(await self.record(caller, params.request_state, answer), caller)
            while True:
                reply = await self.dispatcher.call(params.name, arguments, caller)
                if not reply.held or not _can_ask(context):
                    return reply
                hold = await self._stores.holds.find(reply.held)
                if not hold:
                    return reply
                if await self._stores.holds.was_declined(hold):  # so that an agent cannot wear a person down
                    raise _still_held(hold, caller, "It was declined before, so no dialog was shown")
                question = question_about(hold, _application(context))
                if not question:
                    raise _still_held(hold, caller, "It is too long to show whole in a dialog")
                ticket = await self._stores.holds.open_question(hold)
                if is_in_rounds:
                    asked = types.ElicitRequest(params=question)
                    return types.InputRequiredResult(input_requests={_QUESTION: asked}, request_state=ticket)
                await self._ask(context, caller, question, ticket)
                await self._require_approved(hold, caller)
        except Failure as failure:
            return self.dispatcher.failed(failure)

    async def record(self, caller: Caller, ticket: str, answer: object) -> Hold | None:
        """Closes the question, and returns what it was about. None if this caller has no such question open."""
        hold = await self._stores.holds.asked_about(caller.identity, ticket)
        if hold:
            if decision := decision_in(answer, hold):
                await self._stores.decide(hold, decision, "in the client's dialog")
            await self._stores.holds.close_question(ticket)
        return hold

    @property
    def _stores(self) -> "Stores":
        return self.dispatcher.shared.stores(self.dispatcher.settings)

    async def _ask(
        self, context: Context, caller: Caller, question: types.ElicitRequestFormParams, ticket: str
    ) -> None:
        """Returns once the answer is recorded, or when none will come."""
        answer = None
        with suppress(TimeoutError, MCPError, ValidationError):
            async with self.dispatcher.deadlines.until_stopped(ANSWER_SECONDS):
                if context.session.can_send_request:
                    schema = question.requested_schema
                    answer = await context.session.elicit_form(question.message, schema, context.request_id)
                else:
                    await _back_channel(context)(ticket, question)
                    while await self._stores.holds.asked_about(caller.identity, ticket):  # any replica may get it
                        await asyncio.sleep(_POLL_SECONDS)
        if answer:
            await self.record(caller, ticket, answer)

    async def _require_approved(self, asked: Hold | None, caller: Caller) -> None:
        hold = asked and await self._stores.holds.find(asked.id)
        if not hold:
            cause = "The question about this write has expired or was answered before, so the call was not run again"
            raise Held(cause, "If the write is missing and still wanted, repeat the call")
        if hold.decision is Decision.DECLINED:
            raise Held("A person declined this write. Nothing was stored", "Do not try again unless the user asks")
        if not hold.decision:
            raise _still_held(hold, caller, "The client's dialog brought no approval")


def _still_held(hold: Hold, caller: Caller, why: str) -> Held:
    return Held(f"{hold.cause}. Nothing was stored. {why}", how_to_release(hold, caller))


def _can_ask(context: Context) -> bool:
    return bool(_back_channel(context)) or context.session.check_client_capability(_HAS_FORMS)


def _back_channel(context: Context) -> Any:
    return None if context.request is None else context.request.scope.get(BACK_CHANNEL)


def _application(context: Context) -> Application:
    if known := context.session.client_params:
        return Application(known.client_info.name)
    return Application(context.request.headers.get("user-agent", "").partition("/")[0] if context.request else "")
