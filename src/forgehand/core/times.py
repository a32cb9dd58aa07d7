"""Dates and lengths of time, as people type them. Ambiguous input is refused."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated

from forgehand.core.arguments import Dated, ParsedBy

# Not the calendar module's names, which follow the locale.
_MONTHS = "january february march april may june july august september october november december"
_SECONDS = {"h": 3600, "m": 60, "s": 1}
_AMOUNT = r"(\d{1,6}(?:\.\d+)?|\.\d+)"
_SPAN = re.compile(
    rf"(?:{_AMOUNT} ?h(?:ours?|rs?)?,? ?)?"
    rf"(?:{_AMOUNT} ?(?:(m(?:in(?:ute)?s?)?),? ?|$))?"
    r"(?:(\d{1,7}) ?s(?:ec(?:ond)?s?)?)?"
)
_DAYS_AHEAD = {"yesterday": -1, "today": 0, "tomorrow": 1}
_RELATIVE_DAY = re.compile(rf"\b({'|'.join(_DAYS_AHEAD)})\b", re.IGNORECASE | re.ASCII)


def has_relative_day(typed: object) -> bool:
    return isinstance(typed, str) and bool(_RELATIVE_DAY.search(typed))


def with_dates(typed: str, today: date | None = None) -> str:
    """The text with a date in place of each `today`, `yesterday` and `tomorrow`. By default, days are UTC's."""
    day = today or datetime.now(UTC).date()
    return _RELATIVE_DAY.sub(lambda word: str(day + timedelta(_DAYS_AHEAD[word[0].lower()])), typed)


def parse_day(typed: str) -> date:
    if re.search(r"[<>!~*≤≥]|\.\.", typed):  # which would otherwise pass for separators
        raise ValueError("must be one date, written YYYY-MM-DD, and not a range")
    text = re.sub(r"[T ]\d\d?:\d\d.*", "", with_dates(typed).strip(), flags=re.IGNORECASE).lower()
    readings = set()
    for year, month, day in _readings(text):
        with suppress(ValueError):
            readings.add(date(year, month, day))
    if len(readings) > 1:
        raise ValueError(f"must be written YYYY-MM-DD: it could be {' or '.join(map(str, sorted(readings)))}")
    if not readings:
        raise ValueError("must be a date, written YYYY-MM-DD, or today, yesterday or tomorrow")
    return readings.pop()


def _readings(text: str) -> list[tuple[int, int, int]]:
    if compact := re.fullmatch(r"([0-9]{4})([0-9]{2})([0-9]{2})", text):
        text = "-".join(compact.groups())
    text = re.sub(r"(?<=\d)(st|nd|rd|th)\b|\bof\b", "", text)
    words = re.findall(r"[0-9]+|[^\W\d]+", text)
    numbers = [word for word in words if re.fullmatch("[0-9]{1,4}", word)]
    years = [number for number in numbers if len(number) == 4]
    if len(words) != 3 or len(years) != 1:
        return []
    year = int(years[0])
    others = [int(number) for number in numbers if len(number) < 3]
    if len(others) == 1:
        return [(year, month, others[0]) for month in _months_named(words)]
    if len(others) != 2 or words[1] == years[0]:
        return []
    first, second = others
    if words[0] == years[0]:
        return [(year, first, second)]
    return [(year, first, second), (year, second, first)]


def _months_named(words: list[str]) -> list[int]:
    prefixes = tuple(word for word in words if len(word) > 2)
    return [month for month, name in enumerate(_MONTHS.split(), 1) if name.startswith(prefixes)]


def parse_moment(typed: str) -> datetime:
    """A time with no zone is UTC, as in every reply. A date without a time means the start of that day."""
    text = re.sub(r"\s*UTC$", "Z", with_dates(typed).strip().upper())
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        if ":" in text:
            raise ValueError("must be a time, written YYYY-MM-DD HH:MM") from None
        moment = datetime.combine(parse_day(text), time())
    if moment.tzinfo:
        return moment
    return moment.replace(tzinfo=UTC)


def parse_end(typed: str) -> datetime:
    """Parses the end of a period. A date without a time includes that whole day."""
    moment = parse_moment(typed)
    if ":" in typed:
        return moment
    return moment + timedelta(hours=23, minutes=59, seconds=59)


def parse_day_or_moment(typed: str) -> date:
    """For a bound whose days the server counts in the user's own time zone."""
    if ":" in typed:
        return parse_moment(typed)
    return parse_day(typed)


def parse_span(typed: str) -> timedelta:
    """`1h30`, `1:30`, `90 min`, `1.5` and `1,5` are equal: a bare number counts hours."""
    text = " ".join(typed.lower().split())
    text = re.sub(r"(?<=\d),(?=\d{1,2}(?!\d))", ".", text)  # a decimal comma
    if clock := re.fullmatch(r"(\d{1,5}):([0-5]\d)(?::([0-5]\d))? ?h?", text):
        return timedelta(hours=int(clock[1]), minutes=int(clock[2]), seconds=int(clock[3] or 0))
    span = _SPAN.fullmatch(text)
    if not text or not span:
        raise ValueError("must be a length of time, such as 1h30, 1:30, 45m or 1.5")
    hours, amount, minutes_named, seconds = span.groups()
    unit = "m" if hours or minutes_named else "h"
    total = float(hours or 0) * _SECONDS["h"] + float(amount or 0) * _SECONDS[unit] + int(seconds or 0)
    return timedelta(seconds=round(total))


@dataclass(frozen=True)
class DayRange:
    """An inclusive range. With neither end set, it means either "any date" or "no date"."""

    first: date | None = None
    last: date | None = None
    is_none: bool = False

    def holds(self, day: date | None) -> bool:
        if day is None or self.is_none:
            return day is None and self.is_none
        return (self.first or day) <= day <= (self.last or day)


def parse_day_range(typed: str) -> DayRange:
    text = typed.strip().lower()
    if text in ("none", "!any", "any", "!none", "*"):
        return DayRange(is_none=text in ("none", "!any"))
    if text.startswith("!"):
        raise ValueError("must not be negated: ask for the days before, and for those after")
    if compared := re.fullmatch("([<>])(=?)(.+)", text):
        sign, or_equal, day = compared.groups()
        return _compared_to(parse_day(day), sign, inclusive=bool(or_equal))
    ends = re.split(r"\.{2,3}| to | - |–", text, maxsplit=1)
    first = _optional_day(ends[0])
    last = _optional_day(ends[-1])
    if first and last and first > last:
        raise ValueError("must name the earlier day first")
    return DayRange(first, last)


def _compared_to(day: date, sign: str, *, inclusive: bool) -> DayRange:
    step = timedelta(days=0) if inclusive else timedelta(days=1)
    try:
        if sign == ">":
            return DayRange(first=day + step)
        return DayRange(last=day - step)
    except OverflowError:
        raise ValueError("must leave some day") from None


def _optional_day(typed: str) -> date | None:
    if not typed.strip():
        return None
    return parse_day(typed)


Day = Annotated[date, ParsedBy(parse_day), Dated.DATE, "YYYY-MM-DD"]
Days = Annotated[DayRange, ParsedBy(parse_day_range), Dated.TIME]
DayOrMoment = Annotated[date, ParsedBy(parse_day_or_moment), Dated.TIME]
Moment = Annotated[datetime, ParsedBy(parse_moment), Dated.TIME]
End = Annotated[datetime, ParsedBy(parse_end), Dated.TIME]
Span = Annotated[timedelta, ParsedBy(parse_span), "1h30 or 1.5"]
