"""Waiting for people on the real forge."""

import asyncio

import pytest

from forgehand.forgejo.products import REPLIES
from forgehand.forgejo.tools.issues.replies import waiting
from tests.support.forge import SeededRepo
from tests.support.runner import eventually
from tests.support.waiting import going_on, looks, quicken

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def shared(developer, reviewer):
    repo = SeededRepo.create(developer, {"a.txt": "a\n"})
    repo.share(reviewer)
    return repo


@pytest.fixture
def front(proxy, gitea, monkeypatch):
    quicken(monkeypatch)
    return proxy(gitea.url)


@pytest.fixture
async def agent(connect, front, developer):
    return await connect(forge=(front.url, developer.token))


def opened(repo, account=None):
    return repo.api("POST", "/issues", {"title": "Question"}, account=account)["number"]


def say(repo, index, body, account=None):
    return repo.api("POST", f"/issues/{index}/comments", {"body": body}, account=account)["id"]


def told(reply):
    return [(one["event"], one.get("body") or one.get("detail")) for one in reply.get("events", [])]


async def go_on(agent, reply):
    tool, arguments = going_on(reply)
    return await agent.json(tool, **arguments)


async def test_a_change_of_mine_does_not_hide_an_earlier_answer(agent, shared, reviewer):
    index = opened(shared, reviewer)
    say(shared, index, "Which one?")
    say(shared, index, "The second", reviewer)
    shared.api("PATCH", f"/issues/{index}", {"title": "Renamed"})
    reply = await agent.json("wait_for_reply", **shared.address, index=index, seconds=0)
    assert told(reply) == [("commented", "The second")]


async def test_a_first_call_starts_at_my_last_comment_or_else_now(agent, shared, reviewer):
    mine, theirs = opened(shared), opened(shared, reviewer)

    async def first_call(index):
        return told(await agent.json("wait_for_reply", **shared.address, index=index, seconds=0))

    for index in (mine, theirs):
        say(shared, index, "Early", reviewer)
    assert (await first_call(mine), await first_call(theirs)) == ([("commented", "Early")], [])
    say(shared, theirs, "Which one?")
    say(shared, theirs, "The red one", reviewer)
    say(shared, mine, f"See #{theirs}")
    assert (await first_call(mine), await first_call(theirs)) == ([], [("commented", "The red one")])
    assert "as an earlier reply" in await agent.error("wait_for_reply", **shared.address, index=mine, after="noon")


async def test_nothing_is_missed_or_repeated_between_calls_and_replicas(connect, gitea, developer, shared, reviewer):
    index, said, heard = opened(shared), [], []
    replicas = [await connect(forge=(gitea.url, developer.token), max_reply_bytes=2000) for _ in range(2)]
    reply = await replicas[0].json("wait_for_reply", **shared.address, index=index, seconds=0)
    for turn, count in enumerate([1, 1, 0, 5, 1, 0, 0, 0]):
        for _ in range(count):
            said.append(f"{len(said)} {'word ' * 120}.")
            say(shared, index, said[-1], reviewer)
        say(shared, index, "My own")
        reply = await go_on(replicas[turn % 2], reply)
        heard += [body for _, body in told(reply)]
    assert heard == said


async def test_a_quiet_wait_costs_one_request_a_look_and_wakes_on_a_change(agent, front, shared, reviewer, monkeypatch):
    monkeypatch.setattr(waiting, "SETTLING_SECONDS", 1)
    index = opened(shared)
    reply = await agent.json("wait_for_reply", **shared.address, index=index, seconds=2)
    assert (reply["state"], reply["note"]) == ("open", "Nothing new yet")
    front.requests.clear()
    waiter = asyncio.create_task(agent.json("wait_for_reply", **shared.address, index=index, after=reply["after"]))
    await looks(front, f"/issues/{index}", waiter)
    assert {request.path.rpartition(shared.name)[2] for request in front.requests} == {f"/issues/{index}"}
    shared.api("PATCH", f"/issues/{index}", {"state": "closed"}, account=reviewer)
    reply = await waiter
    assert (reply["state"], told(reply), reply["events"][0]["by"]) == ("closed", [("closed", None)], reviewer.login)


async def test_reviews_come_with_their_comments_and_then_the_merge(agent, shared, reviewer, product):
    shared.commit({"a.txt": "a\nb\n"}, new_branch="fix")
    index = shared.api("POST", "/pulls", {"title": "Fix", "head": "fix", "base": "main"})["number"]
    reviews, inline = f"/pulls/{index}/reviews", {"path": "a.txt", "new_position": 2, "body": "Why b?"}
    review = shared.api("POST", reviews, {"event": "PENDING", "body": "Hm", "comments": [inline]}, account=reviewer)
    comment = say(shared, index, "Looking", reviewer)
    shared.api("POST", f"/issues/comments/{comment}/assets", files={"attachment": ("a.log", "x")}, account=reviewer)
    reply = await agent.json("wait_for_reply", **shared.address, index=index)
    assert told(reply) == [("commented", "Looking")] and reply["events"][0]["attachments"][0]["filename"] == "a.log"
    shared.api("POST", f"{reviews}/{review['id']}", {"event": "REQUEST_CHANGES", "body": "Not yet"}, account=reviewer)
    reply = await go_on(agent, reply)
    assert told(reply) == [("requested changes", "Not yet")]
    assert [(one["path"], one["line"], one["body"]) for one in reply["events"][0]["comments"]] == [
        ("a.txt", 2, "Why b?")
    ]
    if product.has(REPLIES):
        shared.api("POST", f"{reviews}/{review['id']}/comments", inline | {"body": "Or c?"}, account=reviewer)
        reply = await go_on(agent, reply)
        assert told(reply) == [("replied", None)] and reply["events"][0]["comments"][0]["body"] == "Or c?"
    eventually(lambda: shared.api("GET", f"/pulls/{index}")["mergeable"])
    shared.api("POST", f"/pulls/{index}/merge", {"Do": "merge"}, account=reviewer)
    reply = await go_on(agent, reply)
    assert (reply["state"], told(reply)) == ("merged", [("merged", None)])
