"""Days: which one it is for the caller, and how a filter names one."""

from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta, timezone
from typing import Any

from forgehand.core.operations import Call
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.zones import FIRST_DAY, LAST_DAY, MACHINE, Zone, machine_has_zone, zone_of
from forgehand.redmine.records import RawIssue

_MOMENTS: dict[str, Callable[[RawIssue], datetime]] = {
    "created_on": lambda issue: issue.created_on,
    "updated_on": lambda issue: issue.updated_on,
}
_DAYS: dict[str, Callable[[RawIssue], str | None]] = {
    "start_date": lambda issue: issue.start_date,
    "due_date": lambda issue: issue.due_date,
}


def start_of(day: date) -> str:
    """A filter's bound for a field that holds a day and no time.

    Redmine converts a date without a time from the account's zone to the server's, and so finds the next day for
    everyone west of the server. A time without a zone stays as it is.
    """
    return f"{day}T00:00:00"


def end_of(day: date) -> str:
    return f"{day}T23:59:59"


def local_day(call: Call) -> date | None:
    return MACHINE.day_of(datetime.now(UTC)) if machine_has_zone(call) else None


async def today(redmine: Redmine) -> date:
    """Today's date by the clock of the caller's machine, or else by their Redmine account's time zone."""
    return local_day(redmine.call) or await redmine.cached("today", lambda: day_of_account(redmine))


def instant(moment: datetime) -> str:
    """A time as Redmine writes it, and as a filter takes it."""
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


async def earliest_start(redmine: Redmine, day: date) -> datetime:
    """For an unknown zone: the time just after the last moment that Redmine's filters assign to an earlier day."""
    day = max(day, FIRST_DAY)
    moments = [Zone(timezone(timedelta(hours=14))).start_of(day)]
    for field, moment_of in _MOMENTS.items():
        if issue := await _first_issue(redmine, {field: f"<={day - timedelta(1)}", "sort": f"{field}:desc"}):
            moments.append(moment_of(issue) + timedelta(seconds=1))
    return max(moments)


async def latest_end(redmine: Redmine, day: date) -> datetime:
    """For an unknown zone: the time just before the first moment that Redmine's filters assign to a later day."""
    day = min(day, LAST_DAY)
    moments = [Zone(timezone(timedelta(hours=-12))).end_of(day)]
    for field, moment_of in _MOMENTS.items():
        if issue := await _first_issue(redmine, {field: f">={day + timedelta(1)}", "sort": field}):
            moments.append(moment_of(issue) - timedelta(seconds=1))
    return min(moments)


async def day_of_account(redmine: Redmine) -> date:
    """A filter for "so many days ago" counts from the account's day. It needs no page, but an issue with a date."""
    now = datetime.now(UTC)
    for field, day_of in _DAYS.items():
        issue = await _first_issue(redmine, {field: "*"})
        if issue and (held := day_of(issue)):
            return await _day_by_filters(redmine, issue.id, field, date.fromisoformat(held), now)
    zone = await zone_of(redmine)
    return zone.day_of(now) if zone else now.date()


async def _day_by_filters(redmine: Redmine, issue_id: int, field: str, held: date, now: datetime) -> date:
    """Tries each date that is current somewhere on earth. `held` is the date in that field of the issue."""

    async def finds(expression: str) -> bool:
        return await _first_issue(redmine, {"issue_id": issue_id, field: expression}) is not None

    # See `start_of`: west of the server, this issue is found by filtering for the day before.
    if not await finds(held.isoformat()):
        held -= timedelta(1)
    for offset in (-12, 14):
        day = (now + timedelta(hours=offset)).date()
        if day == now.date():
            continue
        days_ago = (day - held).days
        expression = f"t-{days_ago}" if days_ago > 0 else f"t+{-days_ago}"
        if await finds(expression):
            return day
    return now.date()


async def _first_issue(redmine: Redmine, filters: dict[str, Any]) -> RawIssue | None:
    issues = await redmine.unshown.get(list[RawIssue], "issues", key="issues", status_id="*", limit=1, **filters)
    return issues[0] if issues else None
