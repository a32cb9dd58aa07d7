import asyncio
import re

import pytest

from tests.support.forge import SeededRepo
from tests.support.proxy import Answer
from tests.support.rounds import Overlaps, together
from tests.support.runner import eventually


@pytest.fixture
def backlog(developer):
    repo = SeededRepo.create(developer)
    repo.api("POST", "/labels", {"name": "bug", "color": "#ff0000"})
    for number in range(1, 5):
        repo.api("POST", "/issues", {"title": f"Issue {number}", "body": "- [ ] one\r\n- [ ] two"})
    return repo


def held(repo, index):
    issue = repo.api("GET", f"/issues/{index}")
    comments = [comment["body"] for comment in repo.api("GET", f"/issues/{index}/comments")]
    return issue["state"], [label["name"] for label in issue["labels"]], comments


async def test_each_issue_gets_the_change_and_the_reply_says_what_it_holds(agent, backlog):
    change = {"add_labels": ["BUG"], "state": "closed", "comment": "Fixed"}
    rows = (await agent.json("update_issues", **backlog.address, indexes=[1, "#3", 1], **change))["updated"]
    assert [(row["index"], row["state"], row["labels"]) for row in rows] == [(n, "closed", ["bug"]) for n in (1, 3)]
    assert rows[1]["comment_id"] == backlog.api("GET", "/issues/3/comments")[0]["id"]
    assert [held(backlog, n) for n in (1, 2, 3)] == [("closed", ["bug"], ["Fixed"]), ("open", [], []), held(backlog, 1)]


async def test_nothing_is_written_unless_every_issue_passes(agent, backlog, connect, gitea, reviewer):
    backlog.api("POST", "/issues/2/dependencies", {**backlog.address, "index": 4})
    error = await agent.error("update_issues", **backlog.address, indexes=[1, 2, 99], state="closed", comment="x")
    assert "No issue was changed" in error and "#2: conflict" in error and "#99: not found" in error
    assert "1 to 200" in await agent.error("update_issues", **backlog.address, indexes=[*range(1, 202)], comment="x")
    backlog.share(reviewer, "read")
    reader = await connect(forge=(gitea.url, reviewer.token))
    assert "#1, #2: forbidden" in await reader.error("update_issues", **backlog.address, indexes=[1, 2], title="x")
    assert held(backlog, 1) == ("open", [], [])
    await agent.json("update_issues", **backlog.address, indexes=[4, 2], state="closed")
    assert held(backlog, 2)[0] == "closed"


async def test_a_call_that_was_cut_off_is_repeated_without_doubling(connect, gitea, developer, backlog, proxy):
    front = proxy(gitea.url)
    front.on("POST", "/issues/2/comments", lambda request: request.forward() and None, times=1)
    front.on("POST", "/issues/3/comments", Answer(500), times=1)
    agent = await connect(forge=(front.url, developer.token))
    edits = [{"old": "- [ ] two", "new": "- [ ] two\n- [ ] three"}]
    call = {**backlog.address, "indexes": [1, 2, 3, 4], "comment": "Triaged\r\n", "edits": edits}
    error = await agent.error("update_issues", **call)
    assert error.startswith("outcome unknown: Updated: #1") and "#2: outcome unknown" in error
    replies = await asyncio.gather(agent.json("update_issues", **call), agent.json("update_issues", **call))
    assert "earlier_comment_id" in replies[0]["updated"][1]
    assert [len(held(backlog, n)[2]) for n in (1, 2, 3, 4)] == [1, 1, 1, 1]
    assert {backlog.api("GET", f"/issues/{n}")["body"].count("three") for n in (1, 2, 3, 4)} == {1}


async def test_blockers_keep_their_order_and_counts_stay_right(connect, gitea, developer, backlog, proxy):
    backlog.api("POST", "/issues/1/dependencies", {**backlog.address, "index": 4})
    spring = backlog.api("POST", "/milestones", {"title": "Spring"})["id"]
    front, overlaps = proxy(gitea.url), Overlaps()
    front.on("PATCH", "", overlaps)
    front.on("POST", "", overlaps)
    agent = await connect(forge=(front.url, developer.token))
    change = {"state": "closed", "milestone": "Spring", "add_labels": ["bug"]}
    rows = (await agent.json("update_issues", **backlog.address, indexes=[2, 4, 1, 3], **change))["updated"]
    assert [row["index"] for row in rows] == [2, 4, 1, 3] and not overlaps.found
    written = [re.findall(r"/issues/(\d)", request.path)[0] for request in front.requests if request.method != "GET"]
    assert [index for index in written if index in "14"] == [*"444111"]
    eventually(lambda: backlog.api("GET", f"/milestones/{spring}")["closed_issues"] == 4)  # Forgejo 16 counts later


@pytest.mark.parametrize(("tool", "which"), [("update_issue", {"index": 1}), ("update_issues", {"indexes": [1]})])
async def test_an_unchecked_update_says_that_its_comment_is_missing(
    connect, gitea, developer, backlog, proxy, tool, which
):
    def store_and_go_down(request):
        front.on("GET", "/issues/", Answer(500))
        return request.forward()

    front = proxy(gitea.url)
    front.on("PATCH", "", store_and_go_down)
    agent = await connect(forge=(front.url, developer.token))
    error = await agent.error(tool, **backlog.address, **which, title="New", comment="Why")
    assert backlog.api("GET", "/issues/1")["title"] == "New" and not backlog.api("GET", "/issues/comments")
    assert error.startswith("outcome unknown") and "The comment was not posted" in error and "none" not in error


async def test_a_failure_names_only_its_own_accepted_writes(connect, gitea, developer, backlog, proxy):
    def refuse_two(request):
        return Answer(422, {"message": "No"}) if re.search("/[23]/", request.path) else request.forward()

    front = proxy(gitea.url)
    front.on("POST", "/comments", together(4, refuse_two))
    agent = await connect(forge=(front.url, developer.token))
    error = await agent.error("update_issues", **backlog.address, indexes=[1, 2, 3, 4], title="New", comment="x")
    assert error.startswith("conflict: Updated: #1, #4. #2: ")
    assert re.findall(r"#(\d): .*?Already accepted: PATCH \S+/(\d)\.", error) == [("2", "2"), ("3", "3")]
    assert len((await agent.json("undo_change"))["undone"]) == 6
    assert [backlog.api("GET", f"/issues/{n}")["title"] for n in (1, 2, 3, 4)] == [f"Issue {n}" for n in (1, 2, 3, 4)]
    assert not backlog.api("GET", "/issues/comments")


async def test_no_issue_is_begun_after_an_outage(connect, gitea, developer, backlog, proxy):
    backlog.api("POST", "/issues", {"title": "Issue 5"})
    front = proxy(gitea.url)
    front.on("GET", "/comments", Answer(503, headers={"retry-after": 0}))
    agent = await connect(forge=(front.url, developer.token))
    error = await agent.error("update_issues", **backlog.address, indexes=[1, 2, 3, 4, 5], title="New", comment="x")
    assert "Updated: none" in error and "Not tried: #5" in error
    assert re.findall(r"#(\d): unavailable", error) == [*"1234"]
    assert [backlog.api("GET", f"/issues/{n}")["title"] for n in (1, 2, 3, 4, 5)] == ["New"] * 4 + ["Issue 5"]


async def test_the_deadline_names_each_issue_under_way(connect, gitea, developer, backlog, proxy):
    for number in (5, 6):
        backlog.api("POST", "/issues", {"title": f"Issue {number}"})
    front = proxy(gitea.url)
    front.on("POST", "/issues/[2-5]/comments", lambda request: request.forward() and front.silence(request))
    call = {**backlog.address, "indexes": [1, 2, 3, 4, 5, 6], "title": "New", "comment": "x"}
    hasty = await connect(forge=(front.url, developer.token), deadline=8)
    error = await hasty.error("update_issues", **call)
    assert error.startswith("outcome unknown") and "Updated: #1. Not tried: #6. Cut off: #2, #3, #4, #5" in error
    assert re.findall(r"PATCH \S+/(\d)", error) == [*"2345"]
    assert (await hasty.json("list_my_changes"))["items"][0]["outcome"] == "outcome unknown"
    await (await connect(forge=(front.url, developer.token))).json("update_issues", **call)
    assert [held(backlog, n)[2] for n in call["indexes"]] == [["x"]] * 6


async def test_one_issue_is_closed_with_a_comment(agent, backlog):
    reply = await agent.json("update_issue", **backlog.address, index=1, state="closed", comment="Done")
    assert held(backlog, 1) == ("closed", [], ["Done"]) and reply["comment_id"]


async def test_edits_keep_what_others_added_and_do_not_count_as_a_read(agent, backlog):
    at = {**backlog.address, "index": 1}
    await agent.text("get_issue_by_index", **at)
    backlog.api("PATCH", "/issues/1", {"body": "- [ ] one\r\n- [ ] two\r\nAdded"})
    ticks = ([{"old": f"[ ] {word}", "new": f"[x] {word}"}] for word in ("one", "two"))
    await asyncio.gather(*(agent.text("update_issue", **at, edits=edits) for edits in ticks))
    assert backlog.api("GET", "/issues/1")["body"] == "- [x] one\r\n- [x] two\r\nAdded"
    assert "changed since it was read" in await agent.error("update_issue", **at, body="Mine")
    assert "more than once" in await agent.error("update_issue", **at, edits=[{"old": "[x]", "new": "[ ]"}])
    assert "both given" in await agent.error(
        "update_issue", **at | {"index": 2}, body="x", edits=[{"old": "a", "new": "b"}]
    )


async def test_a_comment_a_pull_and_a_release_take_edits(agent, repo):
    repo.commit({"a.txt": "a"}, new_branch="work")
    repo.api("POST", "/pulls", {"title": "Work", "head": "work", "base": "main", "body": "Keep teh rest"})
    comment = repo.api("POST", "/issues/1/comments", {"body": "Keep teh rest"})
    repo.api("POST", "/releases", {"tag_name": "v1", "body": "Keep teh rest"})
    at = {**repo.address, "edits": [{"old": "teh", "new": "the"}]}
    await agent.json("update_pull_request", **at, index=1)
    await agent.json("update_issue_comment", **at, comment_id=comment["id"])
    await agent.json("update_release", **at, tag="v1")
    paths = ("/pulls/1", f"/issues/comments/{comment['id']}", "/releases/tags/v1")
    assert {repo.api("GET", path)["body"] for path in paths} == {"Keep the rest"}
