"""Days: which one it is for the caller, and how a filter names one."""

from datetime import UTC, date, datetime, timedelta

from forgehand.core.operations import Call
from forgehand.redmine.client import Json, Redmine


def start_of(day: date) -> str:
    """A filter's bound for a field that holds a day and no time.

    Redmine moves a bare day from the account's zone to the server's, and so finds the next day for everyone west of
    the server. A time without a zone stays as it is.
    """
    return f"{day}T00:00:00"


def end_of(day: date) -> str:
    return f"{day}T23:59:59"


def local_day(call: Call) -> date | None:
    """None where this machine says nothing of the caller: it is a shared server, or it is left at UTC."""
    now = datetime.now().astimezone()
    return now.date() if call.caller.local and now.utcoffset() else None


async def today(redmine: Redmine) -> date:
    """By the caller's own machine's clock, or else by their Redmine account's time zone."""
    return local_day(redmine.call) or await redmine.cached("today", lambda: _day_of_account(redmine))


async def _day_of_account(redmine: Redmine) -> date:
    """The API shows no time zone. But a filter for "so many days ago" counts from the account's day."""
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
    return now.date()


async def _issues(redmine: Redmine, filters: Json) -> list[Json]:
    return list((await redmine.get("issues", status_id="*", limit=1, **filters))["issues"])
