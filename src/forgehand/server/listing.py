"""The tool list as it goes on the wire."""

from typing import Any

from forgehand.core.operations import Effect
from forgehand.core.operations.index import Operation
from forgehand.core.operations.registry import Registry


def tool_of(registry: Registry, entry: Operation, *, structured: bool) -> dict[str, Any]:
    reads = entry.effect == Effect.READ
    description = entry.description.replace("{areas}", registry.areas)
    hints = {
        "readOnlyHint": reads,
        "destructiveHint": entry.overwrites or entry.effect == Effect.DESTRUCTIVE,
        "idempotentHint": reads,
    }
    tool = {"name": entry.name, "description": description, "inputSchema": registry.schema(entry), "annotations": hints}
    return tool | {"outputSchema": entry.output_schema} if structured and entry.output_schema else tool


def tool_list(registry: Registry, *, structured: bool) -> list[dict[str, Any]]:
    return [tool_of(registry, entry, structured=structured) for entry in registry.listed()]
