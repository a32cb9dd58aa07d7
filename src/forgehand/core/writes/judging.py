"""--deny and --branches at the gate. Each back end's `effects.py` says what a request does."""

import re
from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar

from forgehand.core.errors import Denied, Failure
from forgehand.core.journal.entries import Action
from forgehand.core.journal.recording import open_item
from forgehand.core.operations import Call
from forgehand.core.operations.call import Target

_is_rehearsal: ContextVar[bool] = ContextVar("is rehearsal", default=False)


class _Rehearsed(Exception):
    """Ends a rehearsal at its first write. It is no `Failure`, so that no operation goes on after it."""


def has_policy(call: Call) -> bool:
    return bool(call.settings.deny or call.settings.branches)


async def require_permitted(call: Call, target: Target) -> None:
    item = open_item()
    is_preparation = not target.is_visible or (item is not None and item.action is Action.PREPARED)
    if has_policy(call) and not is_preparation:
        await call.sites[target.instance].judge(target)
    if _is_rehearsal.get():
        raise _Rehearsed


async def rehearse(work: Callable[[], Awaitable[object]]) -> None:
    """Runs `work` up to its first write, which is judged but not sent. Raises only if the policy refuses."""
    outer = _is_rehearsal.set(True)
    try:
        await work()
    except Denied:
        raise
    except (_Rehearsed, Failure):  # the real run reports a failure
        pass
    finally:
        _is_rehearsal.reset(outer)


def require_effects(call: Call, *tools: str) -> None:
    call.denials.require(*(tool for tool in tools if tool not in call.operation.own_steps))


def tools_of(routes: Mapping[str, str], request: str) -> list[str]:
    """The tools that `routes` gives for a method and a path. In its patterns, `*` is a segment and `#` a number."""
    for route, tools in routes.items():
        if re.fullmatch(route.replace("*", "[^/]+").replace("#", r"\d+"), request):
            return tools.split()
    raise Denied(f"--deny and --branches cannot judge the request {request[:200]}", "Ask this server's operator")
