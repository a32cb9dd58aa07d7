"""Waiting for people on the real Redmine."""

import asyncio

import pytest

from tests.support.waiting import going_on, looks, quicken

pytestmark = pytest.mark.anyio


def opened(user, project):
    return user.api("POST", "/issues", {"issue": {"project_id": project["id"], "subject": "Question"}})["issue"]["id"]


def change(user, issue, **fields):
    user.api("PUT", f"/issues/{issue}", {"issue": fields})


def notes(reply):
    return [journal["notes"] for journal in reply.get("journals", [])]


async def test_nothing_is_missed_or_repeated_from_my_last_note_on(connect, redmine, project):
    agent = await connect(redmine=(redmine.url, redmine.developer.key), max_reply_bytes=2000)
    mine, theirs = opened(redmine.developer, project), opened(redmine.manager, project)
    for issue, expected in ((mine, ["Early"]), (theirs, [])):
        change(redmine.manager, issue, notes="Early")
        assert notes(await agent.json("waitForReply", issueId=issue, seconds=0)) == expected
    change(redmine.developer, theirs, notes="Which one?")
    said, heard = [f"{number} {'word ' * 120}." for number in range(4)], []
    for text in said:
        change(redmine.manager, theirs, notes=text)
    change(redmine.developer, theirs, subject="A change that must not hide the answers")
    tool, arguments = "waitForReply", {"issueId": theirs, "seconds": 0}
    for _ in range(3):
        reply = await agent.json(tool, **arguments)
        heard += notes(reply)
        tool, arguments = going_on(reply)
        change(redmine.developer, theirs, notes="My own")
    assert (heard, reply["note"]) == (said, "Nothing new yet")


async def test_a_wait_wakes_on_a_change(connect, proxy, redmine, project, monkeypatch):
    quicken(monkeypatch)
    front, issue = proxy(redmine.url), opened(redmine.developer, project)
    agent = await connect(redmine=(front.url, redmine.developer.key))
    waiter = asyncio.create_task(agent.json("waitForReply", issueId=issue))
    await looks(front, f"/issues/{issue}.json", waiter)
    assert len([request for request in front.requests if "/issues/" not in request.path]) == 1  # the key's check
    change(redmine.manager, issue, status_id=2)
    reply = await waiter
    assert (reply["state"], reply["journals"][0]["changes"]) == ("In Progress", ["status: New → In Progress"])
