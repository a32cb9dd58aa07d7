from datetime import UTC, date, datetime, timedelta

import pytest

from forgehand.core.errors import InvalidInput
from forgehand.core.operations.index import all_tools
from forgehand.core.times import DayRange, parse_day, parse_day_range, parse_moment, parse_span


def test_a_day_is_the_same_however_it_is_typed():
    spellings = ["2026-12-31", " 2026/12/31 ", "20261231", "31.12.2026", "12/31/2026", "31 Dec 2026", "31-DEC-2026"]
    spellings += ["December 31st, 2026", "31st of december 2026", "2026-12-31T23:30:00-05:00", "2026-12-31 9:00"]
    assert set(map(parse_day, spellings)) == {date(2026, 12, 31)}
    assert parse_day("5 August 2026") == date(2026, 8, 5) and parse_day("4/4/2026") == date(2026, 4, 4)


@pytest.mark.parametrize(
    "typed", ["03/04/2026", "3.4.2026", "31.12.26", "2026-02-30", "2026-31-12", "soon", "1 2026 3"]
)
def test_an_ambiguous_or_impossible_day_is_refused_with_the_accepted_form(typed):
    with pytest.raises(ValueError, match="YYYY-MM-DD"):
        parse_day(typed)


def test_a_moment_without_a_zone_is_utc():
    spellings = ["2026-12-31 00:00", "2026-12-31T01:00:00+01:00", "2026-12-31t00:00z", "31 Dec 2026"]
    assert set(map(parse_moment, spellings)) == {datetime(2026, 12, 31, tzinfo=UTC)}


def test_a_span_is_the_same_however_it_is_typed():
    spellings = ["1h30", "1:30", "1,5", "1.5", "1,5 h", "90m", "90 min", "1H 30M", "1 hour, 30 minutes", "5400s"]
    assert set(map(parse_span, spellings)) == {timedelta(minutes=90)}


@pytest.mark.parametrize("typed", [" ", "-1", "1:75", "1,500", "1d", "h", "nan", "1 30"])
def test_an_unclear_span_is_refused(typed):
    with pytest.raises(ValueError, match="such as 1h30"):
        parse_span(typed)


@pytest.mark.parametrize(
    ("typed", "first", "last"),
    [
        ("2026-01-05..2026-01-09", 5, 9),
        ("5 Jan 2026 to 9 Jan 2026", 5, 9),
        ("2026-01-05 - 2026-01-09", 5, 9),
        ("2026-01-05", 5, 5),
        (" > 2026-01-05", 6, None),
        ("<=2026-01-09", None, 9),
        ("..2026-01-09", None, 9),
    ],
)
def test_ranges_of_days(typed, first, last):
    assert parse_day_range(typed) == DayRange(*(day and date(2026, 1, day) for day in (first, last)))


@pytest.mark.parametrize("typed", ["2026-01-09..2026-01-05", "!2026-01-05", ">9999-12-31", "soon"])
def test_what_is_no_range_of_days(typed):
    with pytest.raises(ValueError, match="must"):
        parse_day_range(typed)


def test_whatever_takes_only_dates_takes_today():
    def parsed(parameter, text):
        try:
            return parameter.shape.parse(text)
        except (ValueError, InvalidInput):
            return None

    today, dated = datetime.now(UTC).date(), []
    for parameter in (parameter for tool in all_tools() for parameter in tool.parameters):
        if isinstance(parsed(parameter, "2026-01-05"), date | DayRange):
            dated.append(parameter)
            assert parameter.shape.dated, parameter.name
            for form in ("{}", ">={}", "{}..", "{} 10:30"):
                for ahead, word in enumerate(("Yesterday", "today", "TOMORROW"), -1):
                    day = today + timedelta(ahead)
                    assert parsed(parameter, form.format(word)) == parsed(parameter, form.format(day))
    assert len(dated) > 30
    assert [parsed(dated[0], text) for text in ("todays", "today-1", "not today")] == [None] * 3
