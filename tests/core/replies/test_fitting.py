"""Following the markers yields everything once, and no reply exceeds the bound."""

import asyncio
import json
import re
from dataclasses import dataclass

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forgehand.core.arguments import Offset
from forgehand.core.operations.call import Call, Caller
from forgehand.core.operations.paging import OffsetPaging, Paging
from forgehand.core.replies import Continuation, Page, Text
from tests.support.agent import next_call
from tests.support.samples import dispatcher_of

BOUNDS = st.integers(2_000, 5_000)
in_both_formats = pytest.mark.parametrize("form", ["text", "json"])


@dataclass(frozen=True)
class Row:
    name: str
    filler: str = ""


@dataclass(frozen=True)
class Document:
    body: Text
    thread: Page[Row] | None = None


def replies(function, form, bound, **arguments):
    async def walk():
        dispatcher = dispatcher_of(function, format=form, max_reply_bytes=bound)
        call, found = (function.__name__, arguments), []
        while call:
            reply = await dispatcher.call(*call, Caller())
            assert not reply.is_error and len(reply.text.encode()) <= bound and len(found) < 500
            found.append(json.loads(reply.text) if form == "json" else reply.text)
            last = str(list(found[-1].values())[-1]) if form == "json" else reply.text.rpartition("\n")[2]
            call = last.startswith("[truncated") and next_call(last)
        return found

    return asyncio.run(walk())


@in_both_formats
@pytest.mark.parametrize("style", [Paging, OffsetPaging])
@settings(max_examples=15)
@given(
    st.integers(0, 130),
    st.lists(st.integers(0, 250), min_size=1),
    st.none() | st.integers(1, 99),
    st.booleans(),
    BOUNDS,
)
def test_walking_a_list_yields_every_row_once(form, style, count, widths, limit, filling, bound):
    rows = [Row(f"row{number}", '"é' * widths[number % len(widths)]) for number in range(count)]

    async def list_rows(paging: style) -> Page[Row]:
        return (paging.whole_by_default() if filling else paging).slice(rows)

    walked = str(replies(list_rows, form, bound, limit=limit))
    assert re.findall(r"row\d+", walked) == [row.name for row in rows]


@in_both_formats
@settings(max_examples=25)
@given(st.text('aé😀"\\\r\n\x01=', min_size=1, max_size=30), st.integers(1, 400), BOUNDS)
def test_walking_a_text_yields_every_character_once(form, piece, times, bound):
    whole = piece * times + "."

    async def read(call: Call, offset: Offset = 0) -> Document:
        return Document(Text.window(whole, call.again(), offset))

    start = 0
    for reply in replies(read, form, bound):
        span = re.search(r"showing characters (\d+)-(\d+)", str(reply))
        window = whole[start : int(span[2]) if span else None]
        if form == "json":
            assert reply["body"] == window
        else:
            assert re.fullmatch(r"(\S+) body\n(.*)\n\1 end.*", reply, re.DOTALL)[2] == window.removesuffix("\n")
        start += len(window)
    assert start == len(whole)


async def test_a_long_body_does_not_starve_the_thread_which_keeps_its_newest():
    async def read(call: Call) -> Document:
        thread = Page.newest([Row(f"row{number}") for number in range(900)], Continuation("list_rows", {}))
        return Document(Text.window("line\n" * 9000, call.again()), thread)

    reply = await dispatcher_of(read, format="json", max_reply_bytes=4000).call("read", {}, Caller())

    document = json.loads(reply.text)
    assert len(document["body"]) > 500 and len(document["thread"]) > 50
    assert document["thread"][-1] == {"name": "row899"}
    assert f"the newest {len(document['thread'])} of 900" in document["thread_truncated"]


@in_both_formats
async def test_what_cannot_shrink_is_cut_and_says_so(form):
    async def read() -> Row:
        return Row('"é' * 9000)

    reply = await dispatcher_of(read, format=form, max_reply_bytes=2000).call("read", {}, Caller())

    assert len(reply.text.encode()) <= 2000
    assert "--max-reply-bytes" in (json.loads(reply.text)["truncated"] if form == "json" else reply.text)
