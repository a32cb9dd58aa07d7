"""People's text arrives unaltered, and cannot pass for a row, a header or a marker."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st

from forgehand.core.replies import Continuation, Text, json_only
from forgehand.core.replies.text_form import delimiter_for, to_text

FORGERIES = ["===", "=1=", " end", "[truncated: x]", "note:", "rows (1) title", "(none)", *'\t\n\r\x0b\x85\u2028" ,a']
PEOPLES_TEXT = st.lists(st.sampled_from(FORGERIES), min_size=1, max_size=6).map("".join)


@dataclass
class Row:
    title: str
    number: int = 0
    body: Text | None = None
    diff: Text | None = None
    uri: str = json_only("forgejo://owner/acme")


def text(content):
    return Text.window(content, Continuation("more", {}))


@given(st.lists(PEOPLES_TEXT, min_size=1, max_size=4))
def test_a_cell_is_one_cell_and_reads_back(titles):
    header, *lines = to_text([Row(title) for title in titles], str).splitlines()

    assert header == f"({len(titles)}) title\tnumber"
    cells = [line.removesuffix("\t0") for line in lines]
    assert [json.loads(cell) if cell.startswith('"') else cell for cell in cells] == titles
    assert not any("\t" in cell or cell.startswith(("[truncated", "note:")) for cell in cells)


def test_a_row_cannot_pass_for_a_header():
    assert to_text([Row("reviews (1) state"), Row("report (1).pdf")], str).splitlines()[1:] == [
        '"reviews (1) state"\t0',
        "report (1).pdf\t0",
    ]


@given(st.lists(PEOPLES_TEXT, min_size=1, max_size=4))
def test_bodies_stand_verbatim_between_lines_that_they_cannot_forge(bodies):
    reply = to_text([Row("a", body=text(body)) for body in bodies], str)

    delimiter = reply.rpartition("\n")[2].removesuffix(" end")
    _, *rows, _ = reply.split(f"\n{delimiter} ")
    assert rows == ["a\t0\n" + body.removesuffix("\n") for body in bodies]


def test_a_second_text_cannot_pass_for_an_empty_body():
    assert to_text([Row("a", body=text(""), diff=text("+b"))], str).splitlines()[2:4] == ["=== diff:", "+b"]


def test_a_record_leaves_out_what_is_empty_or_for_programs():
    assert to_text(Row("", body=text("größer\n")), str) == "number: 0\n=== body\ngrößer\n=== end"


def test_a_time_in_a_table_drops_only_the_year_or_the_day_of_the_row_above():
    @dataclass(frozen=True)
    class Event:
        at: datetime | None

    days = [(2025, 12, 29), (2025, 12, 30), (2025, 12, 30), (2026, 12, 30), None, (2026, 12, 30)]
    times = [day and datetime(*day, 8, 5, tzinfo=UTC) for day in days]
    rows = to_text([Event(time) for time in times], str).split("\n")[1:]
    assert rows == ["2025-12-29 08:05", "12-30 08:05", "08:05", "2026-12-30 08:05", "", "2026-12-30 08:05"]


def test_the_delimiter_is_the_first_that_no_text_holds():
    assert delimiter_for(["=== ", "=".join(map(str, range(70_000))) + "=", "=70001="]) == "=70000="
