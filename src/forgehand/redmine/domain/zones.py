"""The time zone in which the caller's days begin and end. The API shows none."""

import asyncio
import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from forgehand.core.operations import Call
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import web

FIRST_DAY, LAST_DAY = date(1970, 1, 3), date(2999, 1, 1)  # beyond these, some systems cannot convert a time

# Redmine names most zones after the city in their standard name. These are the others that have summer time.
_STANDARD_NAMES = {
    "Pacific Time (US & Canada)": "America/Los_Angeles",
    "Mountain Time (US & Canada)": "America/Denver",
    "Central Time (US & Canada)": "America/Chicago",
    "Eastern Time (US & Canada)": "America/New_York",
    "Indiana (East)": "America/Indiana/Indianapolis",
    "Atlantic Time (Canada)": "America/Halifax",
    "Alaska": "America/Juneau",
    "Newfoundland": "America/St_Johns",
    "Greenland": "America/Nuuk",
    "Edinburgh": "Europe/London",
    "Bern": "Europe/Zurich",
    "Canberra": "Australia/Sydney",
    "Wellington": "Pacific/Auckland",
    "Chatham Is.": "Pacific/Chatham",
    "Samoa": "Pacific/Apia",  # the standard zone name Samoa belongs to another island
}


@dataclass(frozen=True)
class Zone:
    rules: tzinfo | None  # None means this machine's zone

    def start_of(self, day: date) -> datetime:
        return self._moment(day, time())

    def end_of(self, day: date) -> datetime:
        return self._moment(day, time(23, 59, 59, fold=1))

    def day_of(self, moment: datetime) -> date:
        return moment.astimezone(self.rules).date()

    def _moment(self, day: date, clock: time) -> datetime:
        day = min(max(day, FIRST_DAY), LAST_DAY)
        return datetime.combine(day, clock, self.rules).astimezone(UTC)


MACHINE = Zone(None)


def machine_has_zone(call: Call) -> bool:
    """False if this machine's zone says nothing about the caller: it is a shared server, or it is set to UTC."""
    return call.caller.local and bool(datetime.now().astimezone().utcoffset())


async def zone_of(redmine: Redmine) -> Zone | web.Unknown:
    """The account's time zone, or else that of the caller's machine, or else that of Redmine's server."""
    return await redmine.cached_unconfirmed("zone", lambda: _read_zone(redmine))


async def _read_zone(redmine: Redmine) -> Zone | web.Unknown:
    chosen = await web.account_zone(redmine)
    if chosen is web.UNKNOWN:
        return web.UNKNOWN
    if chosen:
        return await asyncio.to_thread(zone_named, chosen.name, chosen.label)
    if machine_has_zone(redmine.call):
        return MACHINE
    offset = await web.server_offset(redmine)
    if offset is web.UNKNOWN:
        return web.UNKNOWN
    return _fixed(offset)


def zone_named(name: str, label: str) -> Zone:
    """`label` is like "(GMT+09:00) Osaka", with the offset of winter time."""
    city = name.replace(" ", "_")
    standard = _STANDARD_NAMES.get(name) or _by_city().get(city)
    if standard in _by_city().values():
        return Zone(ZoneInfo(str(standard)))
    return _fixed(label)


def _fixed(text: str) -> Zone:
    found = re.search(r"([+-])(\d\d):(\d\d)", text)
    if not found:
        return Zone(UTC)
    offset = timedelta(hours=int(found[2]), minutes=int(found[3]))
    if found[1] == "-":
        offset = -offset
    return Zone(timezone(offset))


@cache
def _by_city() -> dict[str, str]:
    return {name.rpartition("/")[2]: name for name in sorted(available_timezones(), reverse=True)}
