"""A query finds what the forge's index misses: parts of words, and what was written a moment ago."""

import secrets

import pytest

from forgehand.forgejo.tools.issues import recent_texts, word_search
from tests.support.forge import SeededRepo
from tests.support.proxy import Answer
from tests.support.runner import eventually

pytestmark = pytest.mark.anyio

ISSUES = [
    ("Old batch job", "It is special", None),
    ("Out of memory", "Lower `micro_batch_size`", None),
    ("Slow start", "", "Try MicroBatchSize in run_ci"),
    ("Typo", "Nothing here", "Nor here"),
    ("Batch of memory leaks", "", None),
    ("Docs", "", "Fine"),
]


@pytest.fixture(scope="module")
def tracker(gitea):
    repo = SeededRepo.create(gitea.add_user(f"seeker-{secrets.token_hex(3)}"))
    for index, (title, body, comment) in enumerate(ISSUES, 1):
        repo.api("POST", "/issues", {"title": title, "body": body})
        if comment:
            repo.api("POST", f"/issues/{index}/comments", {"body": comment})
    eventually(lambda: repo.api("GET", "/issues", params={"q": "Fine"}))
    return repo


@pytest.fixture(params=["list_repo_issues", "search_issues"])
async def search(request, connect, proxy, gitea, tracker):
    front = proxy(gitea.url)
    agent = await connect(forge=(front.url, tracker.account.token))
    where = tracker.address if request.param == "list_repo_issues" else {"owner": tracker.owner}

    async def find(query):
        front.requests.clear()
        reply = await agent.json(request.param, **where, query=query)
        find.requests = len(front.requests)
        indexes = [row["index"] for row in reply["items"]]
        assert [row["index"] for row in await agent.walk(request.param, **where, query=query, limit=2)] == indexes
        return indexes, reply.get("note")

    find.front = front
    return find


@pytest.mark.parametrize("is_indexed", [True, False])
async def test_parts_of_words_and_unindexed_issues_are_found(search, is_indexed):
    if not is_indexed:
        nothing = Answer(200, [], {"x-total-count": 0})
        search.front.on("GET", "/issues(/search)?$", lambda asked: nothing if "q" in asked.query else asked.forward())
    expected = {
        "batch": [5, 3, 2, 1],
        "BATCH memory": [5, 2],
        "slow batch": [3],
        "ci": [3],
        "emor": [5, 2],
        "batch absent": [],
    }
    for query, indexes in expected.items():
        assert await search(query) == (indexes, None), query


async def test_what_is_beyond_the_bound_is_left_to_the_index_and_named(search, product, monkeypatch):
    search.front.on("GET", "/settings/api$", Answer.of_json({"max_response_items": 1}))
    for module in (recent_texts, word_search):
        monkeypatch.setattr(module, "PAGES_READ", 3)
    monkeypatch.setattr(recent_texts, "THREADS_READ", 0)
    indexes, note = await search("atch")
    assert indexes == [5]
    assert (await search("special"))[0] == [1]
    assert "misses parts of words: issues beyond the newest 3" in note
    assert (await search("special batch"))[0] == [1]
    assert (await search("absent"))[0] == []
    assert search.requests <= 10 + product.may_search_for_quotes  # which takes a probe


async def test_a_repository_s_comments_are_read_together(connect, gitea, tracker, monkeypatch, sent):
    monkeypatch.setattr(recent_texts, "THREADS_READ", 1)
    agent = await connect(forge=(gitea.url, tracker.account.token))
    reply = await agent.json("list_repo_issues", **tracker.address, query="batchsize")
    assert ([row["index"] for row in reply["items"]], reply.get("note")) == ([3], None)
    assert sum(request.url.path.endswith("/comments") for request in sent) == 1
    assert "comments on 2 of the issues" in await agent.text("search_issues", owner=tracker.owner, query="batchsize")
