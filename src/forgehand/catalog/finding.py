"""`find_tools`: which tools to offer for a query, and what to say about them."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from forgehand.catalog.ranking import rank
from forgehand.catalog.tools import executor_of
from forgehand.core.errors import NotFound
from forgehand.core.names import spelling
from forgehand.core.operations import Call, Effect, Page, Paging, operation
from forgehand.core.operations.index import CATALOG, Operation
from forgehand.core.operations.registry import Registry
from forgehand.core.replies import RawJson

MATCHES_SHOWN = 8
SCHEMAS_SHOWN = 4  # a schema costs four times what a description does
LONGEST_QUERY = 500


@dataclass(frozen=True)
class FoundTool:
    name: str
    call_with: str
    description: str
    input_schema: RawJson | None  # omitted if the model already has it or is unlikely to use it
    unavailable: str | None  # a tool that is switched off has a row only if it was asked for by name


@dataclass(frozen=True)
class _Matches:
    tools: list[Operation]  # best first
    shown: int  # how many of them fit on a page by default
    likely: Sequence[Operation]  # those likely enough to be shown with their schema
    named: Sequence[Operation] = ()
    weak_needs: Sequence[str] = ()


@operation(Effect.READ, listed=True)
async def find_tools(call: Call, registry: Registry, query: str, paging: Paging) -> Page[FoundTool]:
    """Find more tools by plain words (several needs, comma-separated) or by area: {areas}."""
    tools = [tool for tool in registry.tools.values() if tool.area != CATALOG]
    if not call.caller.server_url:
        tools = [tool for tool in tools if not tool.http_only]
    matches = _match(query, tools)
    if not matches.tools:
        raise NotFound(f"No tool fits {query[:100]!r}", f"There may be none. {_overview(registry, tools)}")

    offers = [tool for tool in matches.tools if tool in matches.named or not registry.why_unavailable(tool)]
    listed = registry.listed()
    likely = [tool for tool in matches.likely if tool not in listed]
    rows = []
    for tool in offers:
        schema = RawJson(registry.schema(tool)) if tool in matches.named or tool in likely else None
        description = registry.description(tool)
        rows.append(FoundTool(tool.name, executor_of(tool), description, schema, registry.why_unavailable(tool)))
    page = paging.with_default_limit(matches.shown).slice(rows)

    notes = []
    if any(row.input_schema is None for row in page.items):
        notes.append("A schema that is left out is in your list, or comes if you pass the name")
    if page.offset == 0:
        switched_off = [tool for tool in matches.tools[: matches.shown] if tool not in offers]
        for why, names in _names_by(registry.why_unavailable, switched_off).items():
            notes.append(f"Switched off: {names} ({why})")
        if matches.weak_needs:
            needs = " or ".join(repr(need[:100]) for need in matches.weak_needs)
            notes.append(f"No close match for {needs}, so there may be no such tool. {_overview(registry, tools)}")
    return replace(page, note=". ".join(notes) or None)


def _match(query: str, tools: list[Operation]) -> _Matches:
    in_area = [tool for tool in tools if tool.area == spelling(query)]
    if in_area:
        return _Matches(in_area, shown=len(in_area), likely=in_area)

    needs = [need.strip() for need in re.split("[,;]", query[:LONGEST_QUERY]) if need.strip()]
    named: list[Operation] = []
    rankings, likely_by_need, weak_needs = [], [], []
    for need, ranking in zip(needs, rank(needs, tools), strict=True):
        exact = _named_in(need, tools)
        named += exact
        if not exact:
            likely_by_need.append(ranking.close or ranking.tools)
            if not ranking.close:
                weak_needs.append(need)
        # "log time" matches the name of a Redmine tool, but could equally mean the forge's.
        is_only_a_name = bool(exact) and " " not in need
        rankings.append(exact if is_only_a_name else exact + ranking.tools)
    likely = _in_turns(likely_by_need)[: max(SCHEMAS_SHOWN, len(needs))]
    return _Matches(_in_turns(rankings), max(MATCHES_SHOWN, len(needs)), likely, named, weak_needs)


def _named_in(need: str, tools: list[Operation]) -> list[Operation]:
    """The tools that `need` names: exact names first, then names in another spelling."""
    words = need.split()
    exact = [tool for tool in tools if tool.name in words]
    respelled = [tool for tool in tools if spelling(tool.name) == spelling(need) and tool not in exact]
    return exact + respelled


def _in_turns(rankings: list[list[Operation]]) -> list[Operation]:
    """Interleaves the rankings: the best of each, then the second of each, and so on."""
    merged: dict[str, Operation] = {}
    for turn in zip_longest(*rankings):
        for tool in filter(None, turn):
            merged.setdefault(tool.name, tool)
    return list(merged.values())


def _overview(registry: Registry, tools: list[Operation]) -> str:
    """Lists every tool's name, since the model chooses better than a word search. A small reply lists only areas."""
    available = [tool for tool in tools if not registry.why_unavailable(tool)]
    by_area = _names_by(lambda tool: tool.area, available)
    overview = "; ".join(f"{area}: {names}" for area, names in sorted(by_area.items()))
    if len(overview) > registry.settings.max_reply_bytes // 2:
        return f"Try other words, or an area: {registry.areas}"
    return f"All tools, by area: {overview}"


def _names_by(key: Callable[[Operation], str | None], tools: list[Operation]) -> dict[str | None, str]:
    """The space-separated names of each group."""
    groups = defaultdict(list)
    for tool in tools:
        groups[key(tool)].append(tool.name)
    return {group: " ".join(names) for group, names in groups.items()}
