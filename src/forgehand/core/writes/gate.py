"""The one point that every write passes, whether it is a request to an API or a push."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import nullcontext
from typing import Any, TypeVar

from forgehand.core.errors import Failure
from forgehand.core.http.changing import Changer
from forgehand.core.http.connection import Connection
from forgehand.core.http.responses import Response
from forgehand.core.journal.entries import Action, Item
from forgehand.core.journal.recording import open_item
from forgehand.core.operations import Call, Effect
from forgehand.core.operations.call import Target, current_part
from forgehand.core.writes.hidden_text import require_fields_kept
from forgehand.core.writes.holding import carries_anything, require_release
from forgehand.core.writes.judging import require_permitted
from forgehand.core.writes.owners import new_change

Result = TypeVar("Result")
Accepted = Callable[[], None]


async def through_gate(call: Call, target: Target, send: Callable[[Accepted], Awaitable[Result]]) -> Result:
    """Runs `send`, which calls its argument once the server has accepted the write.

    Any later error then reports the write. Nothing is sent unless the intent is in the journal.
    """
    await require_permitted(call, target)
    if call.operation.effect is Effect.READ or call.recorder.is_dry_run:
        raise TypeError(f"This call of {call.operation.name} must only read, but would send {target}")
    item = open_item()
    if item and not item.requests:
        await require_fields_kept(call, item)
    if carries_anything(call) and (place := await call.sites[target.instance].public_destination(target)):
        await require_release(call, target.instance, [place])
    part = current_part.get()
    async with part.turn_for(target) if part else nullcontext():
        if item:
            return await _sent(call, target, item, send)
        with call.recorder.writing(Item(Action.SENT if target.is_visible else Action.PREPARED, target.path)) as item:
            return await _sent(call, target, item, send)


async def _sent(call: Call, target: Target, item: Item, send: Callable[[Accepted], Awaitable[Result]]) -> Result:
    await _record_intent(call, target, item)

    def accepted() -> None:
        call.recorder.accepted(item)
        if target.is_visible:
            call.stored.append(str(target))

    contact = call.caller.contact
    contact.writes += 1
    try:
        return await send(accepted)
    finally:
        if target.instance in contact.refused and not call.stored:
            contact.writes -= 1


async def _record_intent(call: Call, target: Target, item: Item) -> None:
    item.place = item.place or target.place
    call.recorder.outsiders_texts = call.reading.outsiders_texts
    call.recorder.is_private = call.reading.is_private_part
    try:
        if call.settings.journal_days and call.recorder.change is None:
            call.recorder.begin(call.shared.stores(call.settings).journal, await new_change(call, target.instance))
        await call.recorder.will_send(item, str(target), call.secrets)
    except Failure as failure:
        failure.cause = f"{failure.cause.rstrip('.')}. So {target} was not sent"
        raise


async def request_through_gate(
    call: Call, http: Connection, target: Target, query: Mapping[str, Any] | None = None, **body: Any
) -> Response:
    """The answer, whatever its status. Operations use a client's `write`, which verifies the result."""
    changer = Changer(**vars(http))
    return await through_gate(call, target, lambda done: changer.send(target.action, target.path, query, body, done))


async def probe(http: Connection, method: str, path: str, **body: Any) -> Response:
    """Sends a non-GET request that cannot store anything, because of its route or because it names something that
    cannot exist.
    """
    return await Changer(**vars(http)).send(method, path, None, body, lambda: None)
