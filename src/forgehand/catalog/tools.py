"""`find_tools`, and an executor for each effect, so that a host can approve reads alone."""

import re
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

from forgehand.core.errors import InvalidInput, NotFound
from forgehand.core.names import spelling
from forgehand.core.operations import Effect, Page, Paging, operation
from forgehand.core.operations.index import CATALOG, Operation
from forgehand.core.operations.registry import Registry
from forgehand.core.replies import Delegation, RawJson

MATCHES_SHOWN = 8
SCHEMAS_SHOWN = 4  # a schema costs four times what a description does
Arguments = dict[str, Any]


@dataclass(frozen=True)
class FoundTool:
    name: str
    call_with: str
    description: str
    input_schema: RawJson | None  # left out where the model has it, cannot use it, or is unlikely to
    unavailable: str | None


@operation(Effect.READ, listed=True)
async def find_tools(registry: Registry, query: str, paging: Paging) -> Page[FoundTool]:
    """Find more tools by plain words (several needs, comma-separated) or by area: {areas}."""
    from forgehand.catalog.ranking import ranked  # on use, since a start would pay for the stemmer

    tools = [tool for tool in registry.tools.values() if tool.area != CATALOG]
    named = [tool for tool in tools if spelling(tool.name) == spelling(query)]
    in_area = [tool for tool in tools if tool.area == spelling(query)]
    wishes = [phrase for phrase in re.split("[,;]", query[:500]) if phrase.strip()]
    rankings = {} if named or in_area else {wish.strip(): ranked(wish, tools) for wish in wishes}
    matches = named or in_area or _in_turns(list(rankings.values()))
    if not matches:
        raise NotFound(
            f"No tool fits {query[:100]!r}", f"There may be none. Try other words, or an area: {registry.areas}"
        )
    listed = {entry.name for entry in registry.listed()}
    likely = matches if in_area else matches[: max(SCHEMAS_SHOWN, len(wishes))]

    def found(tool: Operation) -> FoundTool:
        unavailable = registry.why_unavailable(tool)
        schema = (
            None
            if not named and (tool.name in listed or unavailable or tool not in likely)
            else RawJson(registry.schema(tool))
        )
        return FoundTool(tool.name, executor_of(tool), tool.description, schema, unavailable)

    paging = paging.whole_by_default() if in_area else paging.with_default_limit(max(MATCHES_SHOWN, len(wishes)))
    page = paging.slice(list(map(found, matches)))
    lacks_schema = any(item.input_schema is None and not item.unavailable for item in page.items)
    notes = [f"No tool fits {wish[:100]!r}" for wish, ranking in rankings.items() if not ranking]
    return replace(
        page,
        note=". ".join(
            notes + ["A schema that is left out is in your list, or comes if you pass the name"] * lacks_schema
        )
        or None,
    )


def _in_turns(rankings: list[list[Operation]]) -> list[Operation]:
    """Each ranking's best, then each one's second, and so on."""
    return list({tool.name: tool for turn in zip_longest(*rankings) for tool in turn if tool}.values())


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
