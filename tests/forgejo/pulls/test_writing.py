import asyncio
from functools import partial

import pytest

from tests.support.agent import next_call
from tests.support.forge import SeededRepo
from tests.support.proxy import Answer

pytestmark = pytest.mark.anyio


def lines(changed=()):
    return "".join(f"line {n} of a file{' is changed' * (n in changed)}\n" for n in range(1, 201))


def lose_the_reply(request):
    request.forward()


@pytest.fixture(scope="module")
def shared(developer, reviewer):
    """An organisation's repository, whose branch `work` changes every tenth line of 12 files."""
    developer.api("POST", "/orgs", {"username": "pull-makers"})
    repo = SeededRepo.create(developer, {f"f{n:02}.txt": lines() for n in range(12)}, org="pull-makers")
    repo.share(reviewer)
    team = {"name": "Core", "permission": "write", "units": ["repo.code", "repo.pulls"]}
    developer.api("POST", "/orgs/pull-makers/teams", team | {"includes_all_repositories": True})
    repo.commit({f"f{n:02}.txt": lines(range(10, 80, 10)) for n in range(12)}, new_branch="work")
    repo.api("POST", "/labels", {"name": "Bug", "color": "#ff0000"})
    return repo


@pytest.fixture
def branch(shared, request):
    shared.api("POST", "/branches", {"new_branch_name": request.node.name[:60], "old_ref_name": "work"})
    return request.node.name[:60]


@pytest.fixture
def pull(shared, branch):
    """The arguments that name a new pull request."""
    opened = shared.api("POST", "/pulls", {"title": "Change", "head": branch, "base": "main"})
    return {**shared.address, "index": opened["number"]}


@pytest.fixture
async def critic(connect, gitea, reviewer):
    return await connect(forge=(gitea.url, reviewer.token))


async def test_a_draft_is_opened_edited_and_closed(agent, shared, branch):
    new = {**shared.address, "title": "Größe", "head": branch}
    for wrong, told in [
        ({"labels": ["bgu"]}, "Choose from: Bug"),
        ({"reviewers": ["nobody"]}, "Choose from: reviewer"),
        ({"reviewers": ["me"]}, "author"),
        ({"head": "absent"}, "no branch 'absent'"),
        ({"head": "reviewer:absent"}, "no fork"),
        ({"head": "main"}, "both main"),
        ({"title": "x" * 252, "draft": True}, "255"),
    ]:
        assert told in await agent.error("create_pull_request", **new | wrong)
    opened = await agent.json("create_pull_request", **new, body="B", draft=True, labels="bug", reviewers="@Reviewer")
    assert set(opened) == {"index", "url", "draft"}
    pull = {**shared.address, "index": opened["index"]}
    stored = partial(shared.api, "GET", f"/pulls/{opened['index']}")
    assert (stored()["draft"], stored()["labels"][0]["name"]) == (True, "Bug")
    assert stored()["requested_reviewers"][0]["login"] == "reviewer"
    assert f"#{opened['index']} from {branch}" in await agent.error("create_pull_request", **new)
    assert "it is a draft" in await agent.error("merge_pull_request", **pull)

    await agent.json("update_pull_request", **pull, title="Renamed")
    assert (stored()["title"], stored()["draft"], stored()["body"]) == ("WIP: Renamed", True, "B")
    shared.api("POST", "/branches", {"new_branch_name": "next", "old_ref_name": "main"})
    await agent.json("update_pull_request", **pull, draft=False, base="next", clear=["body"])
    assert (stored()["title"], stored()["base"]["ref"], stored()["body"]) == ("Renamed", "next", "")
    shared.api("POST", "/pulls", {"title": "Twin", "head": branch, "base": "main"})
    assert "Stored: title." in await agent.error("update_pull_request", **pull, title="Half", base="main")
    await agent.json("update_pull_request", **pull, state="closed")
    (row,) = await agent.walk("list_repo_pull_requests", **shared.address, state="closed")
    assert (row["title"], row["head"], row["base"], row["ended"]) == ("Half", branch, "next", "closed")
    assert "already closed" in await agent.error("merge_pull_request", **pull)


async def test_a_pull_from_a_fork_survives_a_lost_reply(connect, proxy, gitea, reviewer, shared):
    shared.api("POST", "/forks", {}, account=reviewer)
    faulty = proxy(gitea.url)
    faulty.on("POST", "/pulls$", lose_the_reply)
    agent = await connect(forge=(faulty.url, reviewer.token))
    opened = await agent.json("create_pull_request", **shared.address, title="Forked", head="Reviewer:work")
    rows = await agent.walk("list_repo_pull_requests", **shared.address)
    assert [(row["index"], row["head"]) for row in rows if row["title"] == "Forked"] == [
        (opened["index"], "reviewer:work")
    ]


async def test_a_cut_diff_names_its_files_and_continues(agent, connect, gitea, developer, shared, pull):
    whole = shared.api("GET", f"/pulls/{pull['index']}.diff").decode()
    small = await connect(forge=(gitea.url, developer.token), max_reply_bytes=6_000)
    window = await small.json("get_pull_request_diff", **pull)
    assert window["files"] == [f"f{n:02}.txt" for n in range(12)]
    read = window["diff"]
    while "diff_truncated" in window:
        tool, arguments = next_call(window["diff_truncated"])
        window = await small.json(tool, **arguments)
        assert window["diff"].startswith("diff --git")
        read += window["diff"]
    assert read == whole
    assert "has changed" in await small.error(tool, **arguments | {"digest": "00000000"})
    one = await agent.json("get_pull_request_diff", **pull, filepath="f03.txt")
    assert one["diff"].count("diff --git") == one["diff"].count("+++ b/f03.txt") == 1
    (commit,) = await agent.walk("list_pull_request_commits", **pull)
    assert (commit["sha"], commit["subject"]) == (shared.head("work"), "Seed")


async def test_a_review_is_placed_answered_dismissed_and_deleted(agent, critic, shared, pull):
    reviews = partial(shared.api, "GET", f"/pulls/{pull['index']}/reviews")
    good = {"path": "f00.txt", "line": 10, "body": "Why?"}
    for wrong, told in [
        ({"line": 2}, "New lines shown: 7-13, 17-23"),
        ({"path": "f0.txt"}, "Choose from: f00.txt"),
        ({"line": None}, "path and line"),
        ({"reply_to": 999_999}, "no inline comment"),
    ]:
        assert told in await agent.error("create_pull_review", **pull, event="COMMENT", comments=[good, good | wrong])
    assert "own pull" in await agent.error("create_pull_review", **pull, event="APPROVE", comments=[good])
    assert "needs a body" in await agent.error("create_pull_review", **pull, event="COMMENT")
    assert "not 0000000" in await critic.error("create_pull_review", **pull, event="APPROVE", head_sha="0" * 7)
    assert reviews() == []

    comments = [good, good | {"side": "old", "line": 20}]
    verdict = await critic.json("create_pull_review", **pull, event="approve", comments=comments)
    assert [(review["state"], review["comments_count"]) for review in reviews()] == [("APPROVED", 2)]
    asked = (await agent.walk("list_pull_review_comments", **pull))[1]
    answer = [{"reply_to": asked["id"], "body": "Because"}]
    reply = await agent.json("create_pull_review", **pull, event="COMMENT", comments=answer)
    thread = shared.api("GET", f"/pulls/{pull['index']}/reviews/{reply['id']}/comments")
    (stored,) = [comment for comment in thread if comment["body"] == "Because"]
    assert (stored["path"], stored["original_position"], stored["position"]) == ("f00.txt", 20, 0)

    await agent.json("dismiss_pull_review", **pull, review_id=verdict["id"], message="Outdated")
    assert reviews()[0]["dismissed"]
    await agent.json("dismiss_pull_review", **pull, review_id=verdict["id"], undo=True)
    assert not reviews()[0]["dismissed"]
    before = [review["id"] for review in reviews()]
    remark = await agent.json("create_pull_review", **pull, event="COMMENT", comments=[good])
    await agent.json("delete_pull_review", **pull, review_id=remark["id"])
    assert [review["id"] for review in reviews()] == before


async def test_reviews_given_at_once_stay_apart_and_two_calls_read_everything(agent, critic, shared, pull):
    def review(path):
        comments = [{"path": path, "line": line, "body": "Could this be said more simply?"} for line in (10, 20, 30)]
        return critic.json("create_pull_review", **pull, event="COMMENT", body="Some questions.", comments=comments)

    await asyncio.gather(review("f00.txt"), review("f01.txt"))
    assert [stored["comments_count"] for stored in shared.api("GET", f"/pulls/{pull['index']}/reviews")] == [3, 3]
    for number in range(5):
        shared.api("POST", f"/statuses/{shared.head('work')}", {"context": f"ci/{number}", "state": "success"})
    read = "".join([await agent.text(tool, **pull) for tool in ("get_pull_request_by_index", "get_pull_request_diff")])
    diff = shared.api("GET", f"/pulls/{pull['index']}.diff").decode()
    assert diff.removesuffix("\n") in read
    assert (read.count("more simply"), read.count("ci/")) == (6, 5)
    assert len(read) <= 1.3 * len(diff)


async def test_pending_comments_are_published_only_on_purpose(critic, reviewer, shared, pull):
    path = f"/pulls/{pull['index']}/reviews"
    private = {"event": "PENDING", "body": "Notes", "comments": [{"path": "f00.txt", "new_position": 10, "body": "Hm"}]}
    pending = shared.api("POST", path, private, account=reviewer)["id"]
    assert f"pending review {pending}" in await critic.error("create_pull_review", **pull, event="APPROVE")
    await critic.json("submit_pull_review", **pull, review_id=pending, event="REQUEST_CHANGES")
    assert [(r["state"], r["body"], r["comments_count"]) for r in shared.api("GET", path)] == [
        ("REQUEST_CHANGES", "Notes", 1)
    ]
    assert "not a pending" in await critic.error("submit_pull_review", **pull, review_id=pending, event="APPROVE")


async def test_a_review_is_left_pending_and_then_undone_or_submitted(critic, reviewer, shared, pull):
    def held():
        reviews = shared.api("GET", f"/pulls/{pull['index']}/reviews", account=reviewer)
        return [(review["state"], review["comments_count"]) for review in reviews]

    review = {**pull, "event": "PENDING", "comments": [{"path": "f00.txt", "line": 10, "body": "Hm"}]}
    assert "only with a body" in await critic.error("create_pull_review", **review)
    left = await critic.json("create_pull_review", **review, body="So far")
    assert held() == [("PENDING", 1)] and "already shows everyone" in left["note"]
    assert "So far" in [event["body"] for event in shared.api("GET", f"/issues/{pull['index']}/timeline")]
    await critic.json("undo_change")
    assert held() == []
    left = await critic.json("create_pull_review", **review, body="So far")
    await critic.json("submit_pull_review", **pull, review_id=left["id"], event="APPROVE")
    await critic.error("undo_change", change_id=(await critic.walk("list_my_changes"))[1]["id"])
    assert held() == [("APPROVED", 1)]


async def test_a_review_that_breaks_is_neither_left_pending_nor_doubled(connect, proxy, gitea, reviewer, shared, pull):
    path = f"/pulls/{pull['index']}/reviews"

    def fail_after_the_comments(request):
        shared.api("POST", path, request.json() | {"event": "PENDING", "body": "x"}, account=reviewer)
        return Answer(500)

    faulty = proxy(gitea.url)
    faulty.on("POST", "/reviews$", lose_the_reply)
    faulty.on("POST", "/reviews$", fail_after_the_comments, times=1)
    agent = await connect(forge=(faulty.url, reviewer.token))
    review = {**pull, "event": "COMMENT", "comments": [{"path": "f00.txt", "line": 10, "body": "Hm"}]}
    assert "was deleted" in await agent.error("create_pull_review", **review)
    assert shared.api("GET", path, account=reviewer) == []
    said = await agent.error("create_pull_review", **review)
    (stored,) = shared.api("GET", path)
    assert f"Found a possible duplicate: review {stored['id']}" in said and stored["comments_count"] == 1


async def test_people_and_teams_are_asked_and_withdrawn(agent, shared, pull):
    asked = await agent.json("add_pull_reviewers", **pull, reviewers=["REVIEWER, @pull-makers/core"])
    assert asked["requested_reviewers"] == ["reviewer", "team Core"]
    assert "Choose from: reviewer, team Core" in await agent.error("remove_pull_reviewers", **pull, reviewers=["x"])
    await agent.json("remove_pull_reviewers", **pull, reviewers=["team core"])
    stored = shared.api("GET", f"/pulls/{pull['index']}")
    assert (len(stored["requested_reviewers"]), stored["requested_reviewers_teams"] or []) == (1, [])
    await agent.json("remove_pull_reviewers", **pull, reviewers=["reviewer"])
    assert shared.api("GET", f"/pulls/{pull['index']}/reviews") == []
