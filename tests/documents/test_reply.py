import re
from dataclasses import replace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from forgehand.core.config.settings import Settings
from forgehand.core.http.state import SharedState
from forgehand.core.operations.call import Call, Caller
from forgehand.core.operations.index import all_tools
from forgehand.documents import search, windows
from forgehand.documents.extraction import Extraction
from forgehand.documents.manifest import Record
from forgehand.documents.options import ReadOptions
from forgehand.documents.reply import compose, fair_shares
from tests.support.agent import next_call

CALL = Call(next(tool for tool in all_tools() if tool.name == "getAttachment"), {}, Caller(), Settings(), SharedState())


@pytest.fixture(scope="module")
def holding(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")

    def make(text):
        (folder / "0.txt").write_bytes(text.encode())
        return Extraction(folder / "0.txt", folder, [Record(0, "log", None, 1, "text", chars=len(text))])

    return make


@given(st.lists(st.integers(0, 500), max_size=20), st.integers(0, 3000))
def test_the_budget_is_spent_and_no_part_is_starved(wants, budget):
    shares = fair_shares(wants, budget)
    assert sum(shares) == min(budget, sum(wants))
    assert all(share == want or max(shares) - 1 <= share < want for share, want in zip(shares, wants, strict=True))


@given(st.text(min_size=1, max_size=30), st.integers(1, 60), st.none() | st.integers(40, 900), st.integers(40, 900))
@example('\ufeff\r\n"\x00😀', 400, None, 900)
def test_windows_join_up_to_the_text_within_every_budget(holding, piece, repeats, max_chars, part_limit):
    text, joined, offset = piece * repeats, "", 0
    call, extraction = replace(CALL, settings=Settings(max_reply_bytes=2000)), holding(text)
    while offset is not None:
        document = compose(call, extraction, ReadOptions(max_chars, part_limit, offset=offset))
        (part,) = document.parts
        assert 0 < len(part.content.content) <= min(max_chars or part_limit, part_limit)
        assert max_chars or call.size_of(document) <= 2000
        joined += part.content.content
        offset = next_call(part.note)[1]["offset"] if part.truncated else None
    assert joined == text


@given(
    st.text("aİΣé \n", max_size=400), st.text("aiσÉ", min_size=1, max_size=3), st.integers(1, 40), st.integers(0, 50)
)
def test_a_search_finds_the_same_wherever_chunks_end(holding, text, query, chunk, offset):
    path = holding(text).file
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(windows, "CHUNK_CHARS", chunk)
        patch.setattr(search, "CONTEXT_CHARS", 2)
        patch.setattr(search, "_REACH", 5)
        found = search.search(path, path.with_name("none"), search.Phrase.of(query), offset)
    starts = [hit.start() for hit in re.compile(query, re.IGNORECASE).finditer(text, offset)]
    assert found.occurrences == len(starts) and [match.offset for match in found.matches[:1]] == starts[:1]
    for match in found.matches:
        assert match.offset in starts and re.search(query, match.text, re.IGNORECASE)
        assert match.location == f"line {len(text[: match.offset].split(chr(10)))}"


def test_a_caller_elsewhere_is_told_no_path(holding):
    extraction, call = holding("x" * 50_000), replace(CALL, caller=Caller(local=False))
    assert extraction.folder.name not in call.render(compose(call, extraction, ReadOptions()))


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("on db-\nprimary now", "db-primary"),
        ("a regu-\nlation", "Regulation"),
        ("db\u2011primary", "db-primary"),
        ("of H₂O", "h2o"),
        ("| net<br>total |", "net total"),
    ],
)
def test_a_search_finds_what_a_person_reads(holding, text, query):
    assert compose(CALL, holding(text), ReadOptions(query=query)).parts[0].matches


def test_a_match_comes_with_its_context_and_a_log_is_read_from_its_end(holding):
    log = holding("".join(f"line {number}\n" for number in range(9000)) + "Traceback\n  here\nValueError\nexit")
    (match,) = compose(CALL, log, ReadOptions(query="traceback", context=2)).parts[0].matches
    assert match.text == "line 8998\nline 8999\nTraceback\n  here\nValueError"
    assert compose(CALL, log, ReadOptions(offset=-15)).parts[0].content.content == "ValueError\nexit"
    assert compose(CALL, holding("short"), ReadOptions(offset=-15)).parts[0].content.content == "short"
