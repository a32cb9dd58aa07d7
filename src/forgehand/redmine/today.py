"""Which day it is for the caller: by their own machine's clock, or else by their Redmine account's time zone."""

from datetime import UTC, date, datetime, timedelta

from forgehand.core.operations import Call
from forgehand.redmine.client import Json, Redmine


def local_day(call: Call) -> date | None:
    """None where this machine says nothing of the caller: it is a shared server, or it is left at UTC."""
    now = datetime.now().astimezone()
    return now.date() if call.caller.local and now.utcoffset() else None


async def today(redmine: Redmine) -> date:
    return local_day(redmine.call) or await redmine.cached("today", lambda: _day_of_account(redmine))


async def _day_of_account(redmine: Redmine) -> date:
    """The API shows no time zone. But a filter for "so many days ago" counts from the account's day."""
    now = datetime.now(UTC)
    for field in ("start_date", "due_date"):
        for issue in await _issues(redmine, {field: "*"}):
            for day in sorted({(now + timedelta(hours=hours)).date() for hours in (-12, 14)} - {now.date()}):
                ago = (day - date.fromisoformat(issue[field])).days
                if await _issues(redmine, {"issue_id": issue["id"], field: f"t-{ago}" if ago > 0 else f"t+{-ago}"}):
                    return day
            return now.date()
    return now.date()


async def _issues(redmine: Redmine, filters: Json) -> list[Json]:
    return list((await redmine.get("issues", status_id="*", limit=1, **filters))["issues"])
