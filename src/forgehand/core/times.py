"""Dates and lengths of time, as people type them. What could mean two things is refused."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated

from forgehand.core.arguments import ParsedBy

# Not the calendar module's names, which follow the locale.
_MONTHS = "january february march april may june july august september october november december"
_SECONDS = {"h": 3600, "m": 60, "s": 1}
_AMOUNT = r"(\d{1,6}(?:\.\d+)?|\.\d+)"
_SPAN = re.compile(
    rf"(?:{_AMOUNT} ?h(?:ours?|rs?)?,? ?)?"
    rf"(?:{_AMOUNT} ?(?:(m(?:in(?:ute)?s?)?),? ?|$))?"
    r"(?:(\d{1,7}) ?s(?:ec(?:ond)?s?)?)?"
)


def parse_day(typed: str) -> date:
    text = re.sub(r"[T ]\d\d?:\d\d.*", "", typed.strip(), flags=re.IGNORECASE).lower()
    readings = set()
    for year, month, day in _readings(text):
        with suppress(ValueError):
            readings.add(date(year, month, day))
    if len(readings) > 1:
        raise ValueError(f"must be written YYYY-MM-DD: it could be {' or '.join(map(str, sorted(readings)))}")
    if not readings:
        raise ValueError("must be a date, written YYYY-MM-DD")
    return readings.pop()


def _readings(text: str) -> list[tuple[int, int, int]]:
    if compact := re.fullmatch(r"([0-9]{4})([0-9]{2})([0-9]{2})", text):
        text = "-".join(compact.groups())
    words = re.findall(r"[0-9]+|[^\W\d]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b|\bof\b", "", text))
    numbers = [word for word in words if re.fullmatch("[0-9]{1,4}", word)]
    years = [number for number in numbers if len(number) == 4]
    if len(words) != 3 or len(years) != 1:
        return []
    year, others = int(years[0]), [int(number) for number in numbers if len(number) < 3]
    if len(others) == 1:
        named = enumerate(_MONTHS.split(), 1)
        return [(year, n, others[0]) for n, name in named if any(len(w) > 2 and name.startswith(w) for w in words)]
    if len(others) != 2 or words[1] == years[0]:
        return []
    first, second = others
    return [(year, first, second)] if words[0] == years[0] else [(year, first, second), (year, second, first)]


def parse_moment(typed: str) -> datetime:
    """A time with no zone is UTC, as in every reply. A day alone is its start."""
    text = re.sub(r"\s*UTC$", "Z", typed.strip().upper())
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        if ":" in text:
            raise ValueError("must be a time, written YYYY-MM-DD HH:MM") from None
        moment = datetime.combine(parse_day(text), time())
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def parse_end(typed: str) -> datetime:
    """For the end of a period: a day alone counts whole."""
    return parse_moment(typed) + timedelta(seconds=0 if ":" in typed else 86_399)


def parse_day_or_moment(typed: str) -> date:
    """For a bound whose days the server counts in the user's own time zone."""
    return parse_moment(typed) if ":" in typed else parse_day(typed)


def parse_span(typed: str) -> timedelta:
    """`1h30`, `1:30`, `90 min`, `1.5` and `1,5` are equal: a bare number counts hours."""
    text = re.sub(r"(?<=\d),(?=\d{1,2}(?!\d))", ".", " ".join(typed.lower().split()))
    if clock := re.fullmatch(r"(\d{1,5}):([0-5]\d)(?::([0-5]\d))? ?h?", text):
        return timedelta(hours=int(clock[1]), minutes=int(clock[2]), seconds=int(clock[3] or 0))
    span = _SPAN.fullmatch(text)
    if not text or not span:
        raise ValueError("must be a length of time, such as 1h30, 1:30, 45m or 1.5")
    hours, amount, minutes_named, seconds = span.groups()
    unit = _SECONDS["m" if hours or minutes_named else "h"]
    return timedelta(seconds=round(float(hours or 0) * _SECONDS["h"] + float(amount or 0) * unit + int(seconds or 0)))


@dataclass(frozen=True)
class DayRange:
    """Both ends count. With neither, it holds any date, or else stands for having none."""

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
        day, step = parse_day(compared[3]), timedelta(0 if compared[2] else 1)
        try:
            return DayRange(first=day + step) if compared[1] == ">" else DayRange(last=day - step)
        except OverflowError:
            raise ValueError("must leave some day") from None
    ends = [parse_day(end) if end.strip() else None for end in re.split(r"\.{2,3}| to | - |–", text, maxsplit=1)]
    if ends[0] and ends[-1] and ends[0] > ends[-1]:
        raise ValueError("must name the earlier day first")
    return DayRange(ends[0], ends[-1])


Day = Annotated[date, ParsedBy(parse_day), "YYYY-MM-DD"]
Days = Annotated[DayRange, ParsedBy(parse_day_range)]
DayOrMoment = Annotated[date, ParsedBy(parse_day_or_moment)]
Moment = Annotated[datetime, ParsedBy(parse_moment)]
End = Annotated[datetime, ParsedBy(parse_end)]
Span = Annotated[timedelta, ParsedBy(parse_span), "1h30 or 1.5"]
