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

if TYPE_CHECKING:
    from forgehand.core.privacy.stores import Stores

Context = ServerRequestContext[Any]

BACK_CHANNEL = "forgehand.back_channel"  # its key in a request's scope
ANSWER_SECONDS = 300  # for which a call of the older revisions stays open
MOST_ROWS = 100
_COLUMNS = 72
_POLL_SECONDS = 0.5
_FIELD = "decision"
_NOT_NOW = "Not now"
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
                answer = (params.input_responses or {}).get(_FIELD)
                await self._require_approved(await self.record(caller, params.request_state, answer), caller)
            while True:
                reply = await self.dispatcher.call(params.name, arguments, caller)
                if not reply.held or not _can_ask(context):
                    return reply
                hold = await self._stores.holds.find(reply.held)
                if not hold:
                    return reply
                question = _question(hold)
                if not question:
                    raise _still_held(hold, caller, "It is too long to show whole in a dialog")
                ticket = await self._stores.holds.open_question(hold)
                if is_in_rounds:
                    asked = types.ElicitRequest(params=question)
                    return types.InputRequiredResult(input_requests={_FIELD: asked}, request_state=ticket)
                await self._ask(context, caller, question, ticket)
                await self._require_approved(hold, caller)
        except Failure as failure:
            return self.dispatcher.failed(failure)

    async def record(self, caller: Caller, ticket: str, answer: object) -> Hold | None:
        """Closes the question, and returns what it was about. None if this caller has no such question open."""
        hold = await self._stores.holds.asked_about(caller.identity, ticket)
        if hold:
            if decision := _decision(answer, hold):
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
            raise Held("A person declined this write. Nothing was stored", "Do not try it again, in any form")
        if not hold.decision:
            raise _still_held(hold, caller, "The client's dialog brought no approval")


def _still_held(hold: Hold, caller: Caller, why: str) -> Held:
    return Held(f"{hold.cause}. Nothing was stored. {why}", how_to_release(hold, caller))


def _can_ask(context: Context) -> bool:
    return bool(_back_channel(context)) or context.session.check_client_capability(_HAS_FORMS)


def _back_channel(context: Context) -> Any:
    return None if context.request is None else context.request.scope.get(BACK_CHANNEL)


def _question(hold: Hold) -> types.ElicitRequestFormParams | None:
    """None if it is too long. A part would not do, since the secret could be in the rest."""
    from forgehand.core.privacy.prompt import TITLE, in_columns  # imported late, for a quicker start

    if len(hold.text) > MOST_ROWS * _COLUMNS or len(rows := in_columns(hold, _COLUMNS)) > MOST_ROWS:
        return None
    # Without the fence, a client that renders Markdown would hide comments and load images.
    message = "\n".join([TITLE, "```", *rows, "```"])
    # Neither the default nor the first choice approves, since some clients accept a form as it comes.
    choices = [_NOT_NOW, *(choice.label for choice in hold.choices)]
    field = {"type": "string", "title": "Decision", "enum": choices, "default": _NOT_NOW}
    schema = {"type": "object", "properties": {_FIELD: field}, "required": [_FIELD]}
    return types.ElicitRequestFormParams(message=message, requested_schema=schema)


def _decision(answer: object, hold: Hold) -> Decision | None:
    if not isinstance(answer, types.ElicitResult) or answer.action == "cancel":
        return None
    if answer.action == "decline":
        return Decision.DECLINED
    chosen = (answer.content or {}).get(_FIELD)
    return next((choice for choice in hold.choices if choice.label == chosen), None)
