"""The tool list as it goes on the wire."""

from typing import Any

from forgehand.core.operations import Effect
from forgehand.core.operations.declaration import Operation
from forgehand.core.operations.registry import Registry


def tool_of(registry: Registry, operation: Operation, *, structured: bool = True) -> dict[str, Any]:
    reads = operation.effect is Effect.READ
    description, schema = registry.listing(operation)
    hints = {
        "readOnlyHint": reads,
        "destructiveHint": operation.overwrites or operation.effect is Effect.DESTRUCTIVE,
        "idempotentHint": reads,
    }
    tool = {"name": operation.name, "description": description, "inputSchema": schema, "annotations": hints}
    return tool | {"outputSchema": operation.output_schema} if structured and operation.structured else tool


def tool_list(registry: Registry, *, structured: bool) -> list[dict[str, Any]]:
    return [tool_of(registry, operation, structured=structured) for operation in registry.listed()]
