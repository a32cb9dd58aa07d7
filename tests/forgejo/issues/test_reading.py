import pytest

from tests.support.agent import next_call
from tests.support.forge import SeededRepo
from tests.support.proxy import Answer

pytestmark = pytest.mark.anyio

LONG = "".join(f"Line {number} of a long text, größer\n" for number in range(400))


@pytest.fixture(scope="module")
def tracker(developer, reviewer):
    developer.api("POST", "/orgs", {"username": "tracker-org"})
    shared = developer.api("POST", "/orgs/tracker-org/labels", {"name": "Shared", "color": "#00ff00"})["id"]
    repo = SeededRepo.create(developer, org="tracker-org")
    repo.share(reviewer)
    bug, comma = (repo.api("POST", "/labels", {"name": name, "color": "#ff0000"})["id"] for name in ("Bug", "a, b"))
    first = repo.api("POST", "/milestones", {"title": "One, two"})["id"]
    repo.api("POST", "/milestones", {"title": str(first)})
    last = repo.api("POST", "/milestones", {"title": "Last", "state": "closed"})["id"]
    repo.api("POST", "/issues", {"title": "First", "body": LONG, "labels": [bug, shared], "milestone": first})
    repo.api("POST", "/issues", {"title": "Second", "labels": [bug], "assignees": ["reviewer"], "milestone": last})
    repo.api("POST", "/issues", {"title": "Third", "labels": [comma, shared]}, account=reviewer)
    repo.api("POST", "/issues", {"title": "Fourth", "closed": True})
    repo.api("POST", "/issues/2/assets", files={"attachment": ("log.txt", b"12345")})
    for body in ("Short", LONG, "Last"):
        repo.api("POST", "/issues/2/comments", {"body": body})
    return repo


async def indexes(agent, tracker, **filters):
    return [row["index"] for row in await agent.walk("list_repo_issues", **tracker.address, **filters)]


async def test_filters_take_names_as_people_type_them(agent, tracker):
    for filters, expected in [
        ({}, [3, 2, 1]),
        ({"state": "ALL", "limit": 3}, [4, 3, 2, 1]),
        ({"state": "closed"}, [4]),
        ({"labels": "bug"}, [2, 1]),
        ({"labels": ["shared"], "limit": 1}, [3, 1]),
        ({"labels": "BUG, shared"}, [1]),
        ({"labels": ["A, B"]}, [3]),
        ({"milestone": "one, two"}, [1]),
        ({"milestone": "last"}, [2]),
        ({"assignee": "@Reviewer"}, [2]),
        ({"author": "me"}, [2, 1]),
        ({"author": "sandbox"}, []),
    ]:
        assert await indexes(agent, tracker, **filters) == expected, filters


async def test_an_unknown_filter_is_refused_with_candidates(agent, tracker):
    for name, candidate in {
        "labels": "Shared",
        "milestone": "Last",
        "assignee": "reviewer",
        "author": "developer",
    }.items():
        error = await agent.error("list_repo_issues", **tracker.address, **{name: "absent"})
        assert error.startswith("invalid input")
        assert candidate in error


async def test_labels_work_without_the_scope_for_organisations(connect, gitea, developer, tracker):
    agent = await connect(forge=(gitea.url, gitea.limited(developer, ["read:issue", "read:repository"]).token))
    assert await indexes(agent, tracker, labels="bug") == [2, 1]
    assert await indexes(agent, tracker, labels="shared") == [3, 1]
    assert "read:organization" in await agent.error("list_repo_issues", **tracker.address, labels="unused")


async def test_a_filter_that_the_forge_drops_still_holds(connect, proxy, gitea, developer, tracker):
    careless = proxy(gitea.url)
    careless.on("GET", "/issues$", Answer(200, tracker.api("GET", "/issues"), {"x-total-count": 3}))
    agent = await connect(forge=(careless.url, developer.token))
    assert await indexes(agent, tracker, labels="bug") == [2, 1]


async def test_rows_are_lean_and_show_which_are_closed(agent, tracker):
    header, *rows = (await agent.text("list_repo_issues", **tracker.address, state="all")).splitlines()
    assert header == "(4) index\ttitle\tlabels\tassignees\tauthor\tcomment_count\tupdated\tmilestone\tclosed"
    assert [len(row.split("\t")) == 9 for row in rows] == [True, False, False, False]


async def test_an_issue_comes_with_attachments_and_its_whole_thread(agent, tracker):
    issue = await agent.json("get_issue_by_index", **tracker.address, index="#2")
    assert [(file["filename"], file["filesize"]) for file in issue["attachments"]] == [("log.txt", 5)]
    assert [comment["body"] for comment in issue["recent_comments"]] == ["Short", LONG, "Last"]
    assert "no issue #99" in await agent.error("list_issue_comments", **tracker.address, index=99)


async def test_markers_lead_through_long_bodies_and_threads(connect, gitea, developer, tracker):
    agent = await connect(forge=(gitea.url, developer.token), max_reply_bytes=4000)

    async def whole(post):
        if "body_truncated" not in post:
            return post["body"]
        tool, arguments = next_call(post["body_truncated"])
        return post["body"] + await whole(await agent.json(tool, **arguments))

    for issue in (
        await agent.json("get_issue_by_index", **tracker.address, index=1),
        await agent.resource(f"{tracker.uri}/issue/1"),
    ):
        assert issue["body"] != LONG
        assert await whole(issue) == LONG
    comments = await agent.walk("list_issue_comments", **tracker.address, index=2)
    assert [await whole(comment) for comment in comments] == ["Short", LONG, "Last"]
