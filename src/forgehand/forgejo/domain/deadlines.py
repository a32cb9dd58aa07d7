"""Due dates. People mean a day; the forge stores an instant, and shows its day in the forge's own time zone."""

from datetime import date, datetime, time, timedelta, timezone

from forgehand.core.errors import Forbidden, InvalidInput
from forgehand.forgejo.client import Repo
from forgehand.forgejo.records import RawRepository, moment


def due_day(stored: datetime | None) -> date | None:
    due = moment(stored)
    if due is None or due.year == 9999:  # how a milestone stores "no due date"
        return None
    return due.date()


async def deadline(repo: Repo, day: date) -> str:
    """The instant to send for that day."""
    if not 1970 < day.year < 9999:
        raise InvalidInput(f"The forge would take the due date {day} for none", "Pass a year from 1971 to 9998")
    offset = await _utc_offset(repo)
    # An edit moves any time to 23:59:59 in the zone that was sent. Sending a zone one further east keeps daylight
    # saving time from pushing that past midnight.
    return datetime.combine(day, time(23, 59, 59), timezone(offset + timedelta(hours=1))).isoformat()


async def _utc_offset(repo: Repo) -> timedelta:
    """The forge's time zone, as one of its timestamps shows it."""
    try:
        about = await repo.get(RawRepository)
    except Forbidden:  # the token is limited to issues
        return timedelta()
    sample = moment(about.updated_at)
    if sample is None:
        return timedelta()
    return sample.utcoffset() or timedelta()
