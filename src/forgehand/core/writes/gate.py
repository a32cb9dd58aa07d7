"""The one point that every write passes, whether it is a request to an API or a push."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from forgehand.core.config.instances import Instance
from forgehand.core.http.changing import Changer
from forgehand.core.http.connection import Connection
from forgehand.core.http.responses import Response
from forgehand.core.operations import Call, Effect

Result = TypeVar("Result")
Accepted = Callable[[], None]


@dataclass(frozen=True)
class Target:
    """What a write changes."""

    instance: Instance
    place: str | None  # the repository or project, where the path names it
    action: str  # an HTTP method, or "push to"
    path: str  # the URL's path, or the branch
    is_visible: bool = True  # False for an upload that nothing refers to yet

    def __str__(self) -> str:
        return f"{self.action} {self.path}"


async def through_gate(call: Call, target: Target, send: Callable[[Accepted], Awaitable[Result]]) -> Result:
    """Runs `send`, which calls its argument once the server has accepted the write.

    Any later error then reports the write.
    """
    if call.operation.effect is Effect.READ:
        raise TypeError(f"{call.operation.name} is declared as a read, but would send {target}")

    def accepted() -> None:
        if target.is_visible:
            call.stored.append(str(target))

    contact = call.caller.contact
    contact.writes += 1
    try:
        return await send(accepted)
    finally:
        if target.instance in contact.refused and not call.stored:
            contact.writes -= 1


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
