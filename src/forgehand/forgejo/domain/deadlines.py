"""Due dates. People mean a day; the forge stores an instant, and shows its day in the forge's own time zone."""

from datetime import date, datetime, time, timedelta, timezone

from forgehand.core.errors import Forbidden, InvalidInput
from forgehand.forgejo.client import Repo
from forgehand.forgejo.records import moment


def due_day(text: str | None) -> date | None:
    due = moment(text)
    return due.date() if due and due.year < 9999 else None  # year 9999 is a milestone's "never"


async def deadline(repo: Repo, day: date) -> str:
    """The instant to send for that day."""
    if not 1970 < day.year < 9999:
        raise InvalidInput(f"The forge would take the due date {day} for none", "Pass a year from 1971 to 9998")
    try:
        sample = moment((await repo.get()).get("updated_at"))
    except Forbidden:  # a token for issues alone
        sample = None
    offset = (sample.utcoffset() if sample else None) or timedelta()
    # An edit moves any time to 23:59:59 of the zone sent. One zone east, summer time cannot push that past midnight.
    return datetime.combine(day, time(23, 59, 59), timezone(offset + timedelta(hours=1))).isoformat()
