"""Lists come whole, whether a forge pages them unasked, removes entries after paging, or ignores paging."""

from dataclasses import replace

import httpx2
import pytest

from tests.support.forge import SeededRepo
from tests.support.proxy import Answer
from tests.support.specification import Specification

pytestmark = pytest.mark.anyio

REACTIONS = ("+1", "-1", "laugh", "hooray", "confused", "heart", "rocket", "eyes")


def paged_unasked(request):
    """As newer Giteas do."""
    if "page" in request.query:
        return request.forward()
    return replace(request, target=f"{request.path}?page=1&limit=30").forward()


@pytest.fixture
async def newer(connect, proxy, gitea, developer):
    front = proxy(gitea.url)
    front.on("GET", r"/issues/\d+/(timeline|reactions)$", paged_unasked)
    return front, await connect(forge=(front.url, developer.token))


@pytest.fixture
def issue(developer):
    repo = SeededRepo.create(developer)
    repo.api("POST", "/issues", {"title": "Long"})
    return repo


async def test_a_long_timeline_and_many_reactions_come_whole(newer, issue, gitea, developer, reviewer):
    _, agent = newer
    for number in range(33):
        issue.api("POST", "/issues/1/comments", {"body": f"Comment {number}"})
    issue.api("PATCH", "/issues/1", {"state": "closed"})
    events = await agent.walk("get_issue_timeline", **issue.address, index=1)
    assert [event["event"] for event in events] == ["commented"] * 33 + ["closed"]

    fan = gitea.add_user(f"fan-{issue.name}")
    for account in (reviewer, fan):
        issue.share(account)
    for account in (reviewer, fan, gitea.admin, developer):
        for reaction in REACTIONS:
            issue.api("POST", "/issues/1/reactions", {"content": reaction}, account=account)
    listed = await agent.walk("list_reactions", **issue.address, index=1)
    assert {row["reaction"]: row["count"] for row in listed} == dict.fromkeys(REACTIONS, 4)
    await agent.json("set_reaction", **issue.address, index=1, reaction="eyes", remove=True)
    assert issue.api("GET", "/issues/1/reactions", params={"page": 2, "limit": 30})[-1]["content"] == "rocket"


async def test_pages_emptied_of_inline_comments_do_not_end_a_timeline(newer, repo, monkeypatch):
    front, agent = newer
    front.on("GET", "/settings/api$", Answer.of_json({"max_response_items": 2}))
    monkeypatch.setattr("forgehand.forgejo.domain.issues.events.MOST_HIDDEN_IN_A_ROW", 2)
    repo.commit({"a.txt": "a\n"}, new_branch="work")
    repo.api("POST", "/pulls", {"title": "Work", "head": "work", "base": "main"})
    comments = [{"path": "a.txt", "new_position": 1, "body": f"Point {number}"} for number in range(6)]
    repo.api("POST", "/pulls/1/reviews", {"event": "COMMENT", "body": "Points", "comments": comments})
    repo.api("PATCH", "/pulls/1", {"state": "closed"})
    assert not repo.api("GET", "/issues/1/timeline", params={"page": 2, "limit": 2})
    events = await agent.walk("get_issue_timeline", **repo.address, index=1)
    assert [event["event"] for event in events][-2:] == ["reviewed", "closed"]


@pytest.mark.parametrize("has_total", [True, False])
async def test_a_list_that_ignores_paging_is_read_once(connect, proxy, has_total):
    stub = proxy()
    agent = await connect(forge=(stub.url, "token"))
    stub.on("GET", "/issues/1$", Answer.of_json({"number": 1}))
    for count in (49, 50, 51, 120):
        everything = [{"content": "+1", "user": {"login": f"user{number}"}} for number in range(count)]
        stub.on("GET", "/reactions$", Answer(200, everything, {"x-total-count": count} if has_total else {}))
        (row,) = await agent.walk("list_reactions", owner="acme", repo="web", index=1)
        assert row["count"] == count


def test_the_suite_rejects_a_read_that_leaves_paging_to_the_forge(gitea):
    specification = Specification(httpx2.get(f"{gitea.url}/swagger.v1.json").json())

    def departures(path):
        return specification.departures(httpx2.Request("GET", f"{gitea.url}/api/v1/repos/a/b/issues/1/{path}"))

    assert len(departures("timeline")) == 2
    assert len(departures("timeline?limit=5")) == 1
    assert departures("timeline?page=1&limit=5") == departures("comments") == []
