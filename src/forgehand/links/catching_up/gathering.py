"""Reads one instance up to a second that is over, so that the next call can start exactly there."""

import asyncio
from dataclasses import dataclass, field, replace
from email.utils import parsedate_to_datetime
from functools import partial

from forgehand.core.config.instances import FORGEJO, Instance
from forgehand.core.errors import Failure, Forbidden, NotFound, Unsupported
from forgehand.core.operations import Call
from forgehand.core.parallel import gather_limited
from forgehand.links.catching_up.cursors import Period, key_of
from forgehand.links.catching_up.parts import Part, Row, Scope, Site, Window

# One for the current second to end, and one for the instance to store what it has stamped with that second.
WAIT_SECONDS = 2.0
_NO_END = 2**63
_REFUSALS = (Forbidden, NotFound, Unsupported)  # which asking again would not mend


@dataclass
class Gathered:
    rows: list[Row] = field(default_factory=list)
    failures: dict[str, Failure] = field(default_factory=dict)  # by what each leaves out
    marks: dict[bytes, int | None] = field(default_factory=dict)  # how the cursor moves


async def gather(call: Call, instance: Instance, scope: Scope, period: Period) -> Gathered:
    """A failure of the whole instance moves no mark."""
    try:
        return await _gather(call, instance, scope, period)
    except Failure as failure:
        return Gathered(failures={f"{instance.backend.title} instance {instance.name}": failure})


async def _gather(call: Call, instance: Instance, scope: Scope, period: Period) -> Gathered:
    site = await _site(call, instance, scope)

    async def read(end: int, part: Part) -> list[Row] | Failure:
        if period.end:
            end = period.end.at(instance, part.name)
        return await _rows(call, part, Window(period.start.at(instance, part.name), end))

    if period.end:
        end = period.end.at(instance)
    else:
        now = _time_of(site)
        if now is None:  # the instance's clock has at least reached its latest event
            found = await gather_limited(partial(read, _NO_END), site.parts)
            times = [row.time for rows in found if isinstance(rows, list) for row in rows]
            now = max((int(time.timestamp()) for time in times), default=0)
        end = max(now + 1, period.start.at(instance))
        await asyncio.sleep(WAIT_SECONDS)
    gathered = Gathered(marks={key_of(instance): end})
    for part, rows in zip(site.parts, await gather_limited(partial(read, end), site.parts), strict=True):
        key = key_of(instance, part.name)
        gathered.marks[key] = None
        if isinstance(rows, list):
            gathered.rows += [replace(row, instance=site.name) for row in rows]
            continue
        gathered.failures[f"{part.name} on {site.name}" if site.name else part.name] = rows
        if not isinstance(rows, _REFUSALS):
            gathered.marks[key] = period.start.at(instance, part.name)
    return replace(gathered, rows=_by_item(gathered.rows))


async def _site(call: Call, instance: Instance, scope: Scope) -> Site:
    # Imported on use, so that a back end that is not configured is never loaded.
    if instance.backend is FORGEJO:
        from forgehand.links.catching_up.forge_parts import forge_site

        return await forge_site(call, instance.name, scope)
    from forgehand.links.catching_up.redmine_parts import redmine_site

    return await redmine_site(call, instance.name, scope)


def _time_of(site: Site) -> int | None:
    try:
        return int(parsedate_to_datetime(site.answer.headers.get("date", "")).timestamp())
    except ValueError:
        return None


async def _rows(call: Call, part: Part, window: Window) -> list[Row] | Failure:
    if window.start >= window.end:
        return []
    try:
        call.denials.require(*part.tools, subject="Reading that")
        rows = await part.read(window)
    except Failure as failure:
        return failure
    return [row for row in rows if window.holds(row.time)]


def _by_item(rows: list[Row]) -> list[Row]:
    """Each item's rows together, oldest first. Rows of one second keep their order."""
    items: dict[str | None, list[Row]] = {}
    for row in rows:
        items.setdefault(row.item, []).append(row)
    return [row for group in items.values() for row in sorted(group, key=lambda row: row.time)]
