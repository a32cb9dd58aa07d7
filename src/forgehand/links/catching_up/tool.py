"""The tool itself: it joins what the instances tell, and keeps that for the later pages."""

import asyncio
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Annotated

from forgehand.core.config.instances import FORGEJO, REDMINE, Instance
from forgehand.core.errors import Conflict, Failure, InvalidInput, Unsupported
from forgehand.core.operations import Call, Effect, Page, Paging, ParsedBy, operation
from forgehand.core.operations.progress import reporting
from forgehand.core.privacy.reading import Reading
from forgehand.core.replies import first_few
from forgehand.links.catching_up.cursors import Period, parse_period
from forgehand.links.catching_up.gathering import gather
from forgehand.links.catching_up.parts import Row, Scope

KEPT_SECONDS = 600
MOST_KEPT = 5  # for each caller, since a report may be large
_DAY = 86_400
_MOST_NAMED = 30


@dataclass(frozen=True)
class CatchUp:
    cursor: str
    left_out: str | None
    events: Page[Row]


@dataclass(frozen=True)
class _Report:
    period: Period
    rows: list[Row]
    left_out: str | None
    reading: Reading  # where the rows are from, which each page must tell again


@operation(Effect.READ, words="news missed digest recent activity today away")
async def catch_up(
    call: Call,
    since: Annotated[Period, ParsedBy(parse_period), "yesterday, a date, a time, or an earlier reply's cursor"],
    paging: Paging,
    owner: str | None = None,
    repo: str | None = None,
    projectId: str | None = None,  # noqa: N803 (as Redmine's tools spell it)
) -> CatchUp:
    """What happened since yesterday or any time, in all my repositories and Redmine projects: who did what to issues,
    pulls, branches, releases, wikis and news. It does not see edited comments, deleted issues or pages, or Redmine's
    forums, files and spent time."""
    if repo and not owner:
        raise InvalidInput("repo needs an owner", "Pass both")
    scope = Scope(owner, repo, projectId)

    if since.end and (kept := _kept(call, scope, since)):
        report = kept[0]
        call.reading.include(report.reading)
    else:
        report = await _report(call, scope, since)
        _kept(call, scope, report.period)[:] = [report]
    page = paging.with_arguments(since=str(report.period)).slice_whole(report.rows)
    if not call.answers_in_json:
        page = replace(page, items=_with_each_item_once(list(page.items)))
    return CatchUp(str(report.period.end), report.left_out, replace(page, note=None if report.rows else "None found"))


def _kept(call: Call, scope: Scope, period: Period) -> list[_Report]:
    """The place for that one report. It takes the room of the caller's least recently used."""
    tokens = frozenset((call.caller.tokens or {}).items())
    key = ("catch up", call.caller.identity, tokens, scope, str(period))
    latest: list[Hashable] = call.shared.kept(("latest catch-ups", call.caller.identity), _DAY, list)
    if key in latest:
        latest.remove(key)
    latest.append(key)
    if len(latest) > MOST_KEPT:
        call.shared.drop(latest.pop(0))
    return call.shared.kept(key, KEPT_SECONDS, list)


async def _report(call: Call, scope: Scope, period: Period) -> _Report:
    async with reporting(call, "Reading what has changed"):
        found = await asyncio.gather(*(gather(call, one, scope, period) for one in _instances(call, scope)))
    rows = [row for gathered in found for row in gathered.rows]
    failures = {name: failure for gathered in found for name, failure in gathered.failures.items()}
    marks = {key: time for gathered in found for key, time in gathered.marks.items()}
    left_out = _left_out(failures)
    if not marks:  # no instance has answered
        raise type(next(iter(failures.values())))(left_out)
    if period.end and len(rows) != period.rows:  # so this page would skip or repeat some
        cause = f"That period now has {len(rows)} events, and had {period.rows}. {left_out}"
        raise Conflict(cause.strip(), "Start again from the first page")
    await call.reading.settle()
    reading = Reading()
    reading.include(call.reading)
    fixed = Period(period.start, period.end or period.start.moved(marks), len(rows))
    return _Report(fixed, rows, left_out or None, reading)


def _instances(call: Call, scope: Scope) -> list[Instance]:
    named = [backend for backend, name in ((FORGEJO, scope.owner), (REDMINE, scope.project)) if name]
    for backend in named:
        call.denials.require_backend(backend)
        if not call.settings.instances_of(backend):
            raise Unsupported(f"No {backend.title} instance is configured", "Leave out the argument that names one")
    allowed = [one for one in call.settings.instances if one.backend.name not in call.denials.backends]
    if not allowed:
        raise Unsupported("No instance is configured, or --deny forbids them all")
    return [one for one in allowed if one.backend in named or not named]


def _left_out(failures: dict[str, Failure]) -> str:
    by_reason = defaultdict(list)
    for name, failure in failures.items():
        by_reason[str(failure)].append(name)
    return " ".join(f"{first_few(names, _MOST_NAMED)}: {reason}" for reason, names in by_reason.items())


def _with_each_item_once(rows: list[Row]) -> list[Row]:
    shown = rows[:1]
    for above, row in pairwise(rows):
        is_same = (row.item, row.instance) == (above.item, above.instance)
        shown.append(replace(row, item=None, title=None, instance=None) if is_same else row)
    return shown
