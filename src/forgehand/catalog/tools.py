"""One tool per effect for running unlisted tools, so that a host can approve only reads."""

from typing import Any

from forgehand.core.errors import InvalidInput
from forgehand.core.operations import Effect, operation
from forgehand.core.operations.index import CATALOG, Operation
from forgehand.core.operations.registry import Registry
from forgehand.core.replies import Delegation

Arguments = dict[str, Any]


@operation(Effect.READ, listed=True)
async def call_read_tool(registry: Registry, name: str, arguments: Arguments | None = None) -> Delegation:
    """Run a read-only tool that find_tools or a reply named."""
    return _passed_on(registry, Effect.READ, name, arguments)


@operation(Effect.WRITE, listed=True, overwrites=True)
async def call_write_tool(registry: Registry, name: str, arguments: Arguments | None = None) -> Delegation:
    """Run a tool from find_tools that creates or changes something."""
    return _passed_on(registry, Effect.WRITE, name, arguments)


@operation(Effect.DESTRUCTIVE, listed=True)
async def call_destructive_tool(registry: Registry, name: str, arguments: Arguments | None = None) -> Delegation:
    """Run a tool from find_tools that deletes for good or changes who has access."""
    return _passed_on(registry, Effect.DESTRUCTIVE, name, arguments)


def executor_of(tool: Operation) -> str:
    return f"call_{tool.effect.name.lower()}_tool"


def _passed_on(registry: Registry, effect: Effect, name: str, arguments: Arguments | None) -> Delegation:
    tool = registry.tool(name.strip())
    registry.authorise(tool)
    if tool.area == CATALOG:
        raise InvalidInput(f"{tool.name} is part of the catalog", "Call it directly")
    if tool.effect is not effect:
        raise InvalidInput(f"{tool.name} is a {tool.effect.name.lower()} tool", f"Run it with {executor_of(tool)}")
    return Delegation(tool.name, arguments or {})
