"""Who is asking, as far as the transport tells."""

from collections.abc import Mapping
from typing import Any

from mcp.server.context import ServerRequestContext

from forgehand.core.call import Caller
from forgehand.core.instances import Instance
from forgehand.core.settings import Settings


def caller_of(context: ServerRequestContext[Any], settings: Settings) -> Caller:
    if context.request is None:
        return Caller(context.session.report_progress)
    tokens = _tokens(context.request.headers, settings) if settings.auth == "per-user" else None
    return Caller(context.session.report_progress, local=False, tokens=tokens)


def _tokens(headers: Mapping[str, str], settings: Settings) -> dict[Instance, str]:
    """Each header belongs to one instance, so that no token is sent to another."""
    tokens = {}
    for instance in settings.instances:
        is_only = len(settings.instances_of(instance.backend)) == 1
        plain = headers.get(instance.backend.caller_header) if is_only else None
        if token := headers.get(instance.caller_header) or plain:
            tokens[instance] = token
    return tokens
