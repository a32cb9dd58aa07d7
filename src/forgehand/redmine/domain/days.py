"""Days: which one it is for the caller, and how a filter names one."""

from datetime import UTC, date, datetime, timedelta, timezone

from forgehand.core.operations import Call
from forgehand.core.untyped import Json
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.zones import FIRST_DAY, LAST_DAY, MACHINE, Zone, machine_has_zone, zone_of


def start_of(day: date) -> str:
    """A filter's bound for a field that holds a day and no time.

    Redmine moves a bare day from the account's zone to the server's, and so finds the next day for everyone west of
    the server. A time without a zone stays as it is.
    """
    return f"{day}T00:00:00"


def end_of(day: date) -> str:
    return f"{day}T23:59:59"


def local_day(call: Call) -> date | None:
    return MACHINE.day_of(datetime.now(UTC)) if machine_has_zone(call) else None


async def today(redmine: Redmine) -> date:
    """By the caller's own machine's clock, or else by their Redmine account's time zone."""
    return local_day(redmine.call) or await redmine.cached("today", lambda: _day_of_account(redmine))


def instant(moment: datetime) -> str:
    """A filter's bound for a field that holds a time."""
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


async def earliest_start(redmine: Redmine, day: date) -> datetime:
    """Where the zone is unknown: just after the last moment that Redmine's filters put on an earlier day."""
    day = max(day, FIRST_DAY)
    moments = [Zone(timezone(timedelta(hours=14))).start_of(day)]
    for field in ("created_on", "updated_on"):
        for issue in await _issues(redmine, {field: f"<={day - timedelta(1)}", "sort": f"{field}:desc"}):
            moments.append(datetime.fromisoformat(issue[field]) + timedelta(seconds=1))
    return max(moments)


async def latest_end(redmine: Redmine, day: date) -> datetime:
    """Likewise, just before the first moment that they put on a later day."""
    day = min(day, LAST_DAY)
    moments = [Zone(timezone(timedelta(hours=-12))).end_of(day)]
    for field in ("created_on", "updated_on"):
        for issue in await _issues(redmine, {field: f">={day + timedelta(1)}", "sort": field}):
            moments.append(datetime.fromisoformat(issue[field]) - timedelta(seconds=1))
    return min(moments)


async def _day_of_account(redmine: Redmine) -> date:
    """A filter for "so many days ago" counts from the account's day. It needs no page, but an issue with a date."""
    now = datetime.now(UTC)
    for field in ("start_date", "due_date"):
        for issue in await _issues(redmine, {field: "*"}):
            # See `start_of`: west of the server, the day before is the one that finds this issue.
            is_moved = not await _issues(redmine, {"issue_id": issue["id"], field: issue[field]})
            finding = date.fromisoformat(issue[field]) - timedelta(is_moved)
            for day in sorted({(now + timedelta(hours=hours)).date() for hours in (-12, 14)} - {now.date()}):
                ago = (day - finding).days
                if await _issues(redmine, {"issue_id": issue["id"], field: f"t-{ago}" if ago > 0 else f"t+{-ago}"}):
                    return day
            return now.date()
    zone = await zone_of(redmine)
    return zone.day_of(now) if zone else now.date()


async def _issues(redmine: Redmine, filters: Json) -> list[Json]:
    return list((await redmine.get("issues", status_id="*", limit=1, **filters))["issues"])
