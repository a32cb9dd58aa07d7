"""Tells the dispatcher which day `today` is in an argument."""

from datetime import UTC, date, datetime

from forgehand.core.operations import Effect, operation
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.days import day_of_account, today
from forgehand.redmine.domain.zones import zone_of


@operation(Effect.READ, internal=True)
async def callers_day(redmine: Redmine, for_times: bool) -> date:
    """Times are put into days by the account's zone, even if the caller's machine is on another day."""
    if not for_times:
        return await today(redmine)
    if zone := await zone_of(redmine):
        return zone.day_of(datetime.now(UTC))
    return await day_of_account(redmine)
