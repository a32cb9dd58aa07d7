"""What needs the caller's attention, on every instance.

Only the items that can reach a page are checked. The next page starts behind a position and not at a count, so nothing
is kept between calls, and finishing an item does not shift the others.
"""

import asyncio
from dataclasses import replace
from operator import itemgetter
from typing import Annotated

from forgehand.core.config.instances import FORGEJO, Instance
from forgehand.core.errors import Failure, Unsupported
from forgehand.core.operations import Call, Effect, Page, Paging, ParsedBy, operation
from forgehand.core.parallel import AT_ONCE, gather_limited
from forgehand.core.replies import Continuation
from forgehand.links.work_items import UNCHECKED, Candidate, Position, WorkItem

Placed = tuple[Position, Candidate]


@operation(Effect.READ, listed=True, words="todo dashboard assigned tasks")
async def my_work(
    call: Call, paging: Paging, after: Annotated[Position | None, ParsedBy(Position.parse)] = None
) -> Page[WorkItem]:
    """What needs my attention everywhere: my stuck pulls, reviews asked of me, mentions, issues."""
    instances = [one for one in call.settings.instances if one.backend.name not in call.denials.backends]
    failures: dict[str, Failure] = {}

    async def of(instance: Instance) -> list[Candidate]:
        try:
            return await _work_on(call, instance)
        except Failure as failure:
            failures[f"{instance.backend.noun.capitalize()} instance {instance.name}"] = failure
            return []

    found = [item for items in await asyncio.gather(*map(of, instances)) for item in items]
    missing = " ".join(f"{name} is left out: {failure}" for name, failure in sorted(failures.items()))
    if not instances:
        raise Unsupported("No instance is configured, or --deny forbids them all")
    if len(failures) == len(instances):
        first = next(iter(failures.values()))
        raise type(first)(missing)
    paging = paging.with_default_limit(50)
    end = paging.offset + paging.limit
    checked, total = await _first(found, after, end + 1)
    shown = checked[paging.offset : end]

    def rest(count: int) -> Continuation:
        return call.again(page=None, after=str(shown[count - 1][0]))

    items = await gather_limited(_with_title, [candidate for _, candidate in shown])
    return Page(items, total, rest, paging.offset, more=len(checked) > end, note=missing or None)


async def _first(found: list[Candidate], after: Position | None, count: int) -> tuple[list[Placed], int | None]:
    """The first `count` items behind `after`, and how many there are in all, if that is known."""

    def is_due(position: Position) -> bool:
        return after is None or position > after

    waiting: list[Placed] = []
    for candidate in found:
        if earliest := next(filter(is_due, candidate.positions), None):
            waiting.append((earliest, candidate))
    waiting.sort(key=itemgetter(0))
    checked: list[Placed] = []
    while waiting:
        lacking = count - sum(position < waiting[0][0] for position, _ in checked)
        if lacking <= 0:
            break
        size = max(lacking, AT_ONCE)
        batch = await gather_limited(_checked, [candidate for _, candidate in waiting[:size]])
        checked += [placed for placed in batch if placed and is_due(placed[0])]
        del waiting[:size]
    checked.sort(key=itemgetter(0))
    if any(candidate.check for _, candidate in waiting):
        return checked[:count], None
    return checked[:count], len(checked) + len(waiting)


async def _checked(candidate: Candidate) -> Placed | None:
    item = candidate.item
    try:
        why = await candidate.check() if candidate.check else item.why
        position = item.position_for(why)
    except Failure as failure:
        why = [f"{UNCHECKED}: {failure.cause}", *item.why]
        position = candidate.positions[-1]  # any earlier one may be on a page that has been shown
    if position is None:
        return None
    return position, replace(candidate, item=replace(item, why=why))


async def _with_title(candidate: Candidate) -> WorkItem:
    if candidate.title is None:
        return candidate.item
    return replace(candidate.item, title=await candidate.title())


async def _work_on(call: Call, instance: Instance) -> list[Candidate]:
    # Imported on use, so that a back end that is not configured is never loaded.
    if instance.backend is FORGEJO:
        from forgehand.forgejo.client import Forge
        from forgehand.links import forge_work

        call.denials.require("search_issues", "list_repo_pull_requests")
        return await forge_work.work_on(Forge.provide(call, instance.name))
    from forgehand.links import redmine_work
    from forgehand.redmine.client import Redmine

    call.denials.require("listIssues")
    return await redmine_work.work_on(Redmine.provide(call, instance.name))
