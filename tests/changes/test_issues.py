"""Undoing what was done to issues, pull requests and reviews."""

import json
import os
import subprocess
import sys

import pytest

from forgehand.forgejo.products import REPLIES, RESOLVING
from tests.support.forge import SeededRepo, skip_without
from tests.support.proxy import Answer
from tests.support.serving import http_client, running_replica


@pytest.fixture
async def writer(connect, gitea, developer):
    return await connect(forge=(gitea.url, developer.token), access="write")


@pytest.fixture
def tracker(developer, reviewer):
    repo = SeededRepo.create(developer)
    repo.share(reviewer)
    return repo


@pytest.fixture
def pull(repo, reviewer):
    repo.share(reviewer)
    repo.commit({"pump.txt": "one\ntwo\n"}, new_branch="pump")
    repo.api("POST", "/pulls", {"title": "Pump", "head": "pump", "base": "main"}, account=reviewer)
    return {**repo.address, "index": 1}


def add_labels(repo, *names, **fields):
    return [repo.api("POST", "/labels", {"name": name, "color": "#ff0000", **fields})["id"] for name in names]


def labels_by_issue(repo, count):
    issues = [repo.api("GET", f"/issues/{number}") for number in range(1, count + 1)]
    return [sorted(label["name"] for label in issue["labels"]) for issue in issues]


async def test_wrong_labels_on_30_issues_are_put_back_by_another_process(tracker, gitea, developer, proxy, tmp_path):
    *ids, _ = add_labels(tracker, "bug", "docs", "ui", "wontfix")
    for number in range(30):
        tracker.api("POST", "/issues", {"title": f"Issue {number}", "labels": ids[: number % 4]})
    before = labels_by_issue(tracker, 30)
    front = proxy(gitea.url)
    environment = {"FORGEJO_URL": front.url, "FORGEJO_ACCESS_TOKEN": developer.token, "XDG_DATA_HOME": str(tmp_path)}
    wrong = {**tracker.address, "indexes": [*range(1, 31)], "labels": ["wontfix"]}

    def call(tool):
        command = [sys.executable, "-m", "forgehand", "call", tool]
        variables = environment | {"HOME": str(server.home), "PATH": os.environ["PATH"], "FORGEHAND_FORMAT": "json"}
        return json.loads(subprocess.check_output(command, env=variables))

    with running_replica(tmp_path / "server", environment) as server:
        async with http_client(server.url, server.key) as client:
            await client.call_tool("update_issues", wrong)
            assert labels_by_issue(tracker, 30) == [["wontfix"]] * 30
            front.requests.clear()
            assert len(call("undo_change")["undone"]) == 30
            assert len(front.requests) <= 3 * 30 + 10
            assert labels_by_issue(tracker, 30) == before

        def kill(request):
            request.forward()
            server.process.kill()

        front.requests.clear()
        front.on("PUT", "/issues/18/labels", kill, times=1)
        with pytest.raises(ExceptionGroup):
            async with http_client(server.url, server.key) as client:
                await client.call_tool("update_issues", wrong)
    sent = {int(request.path.split("/")[-2]) for request in front.requests if request.method == "PUT"}
    assert 18 in sent and 30 not in sent
    assert labels_by_issue(tracker, 30) == [["wontfix"] if n in sent else old for n, old in enumerate(before, 1)]
    assert call("list_my_changes")["items"][0]["outcome"] == "outcome unknown"
    assert len(call("undo_change")["undone"]) == len(sent)
    assert labels_by_issue(tracker, 30) == before


async def test_an_undo_that_cannot_be_confirmed_has_an_unknown_outcome(connect, gitea, developer, tracker, proxy):
    front = proxy(gitea.url)
    agent = await connect(forge=(front.url, developer.token))
    tracker.api("POST", "/issues", {"title": "Pump"})
    await agent.json("create_issue_comment", **tracker.address, index=1, body="Oops")

    def delete_and_fail(request):
        front.on("GET", r"/comments/\d+$", Answer(500), times=1)
        return request.forward()

    front.on("DELETE", "", delete_and_fail)
    error = await agent.error("undo_change")
    assert error.startswith("outcome unknown: Not known to be undone") and "Look in a moment" not in error
    assert tracker.api("GET", "/issues/1/comments") == []
    undo, change = (await agent.json("list_my_changes"))["items"]
    assert undo["outcome"] == "outcome unknown" and change["id"] in error
    assert (await agent.json("undo_change", change_id=change["id"]))["already_as_before"]


async def test_an_entry_lists_its_changes_in_the_order_of_its_issues(writer, tracker):
    for title in "ABC":
        tracker.api("POST", "/issues", {"title": title})
    await writer.json("update_issues", **tracker.address, indexes=[3, 1, 2], title="Same")
    (entry,) = (await writer.json("list_my_changes", limit=1))["items"]
    assert entry["target"].endswith("issue #1, issue #2, issue #3")
    assert entry["changed"] == "; ".join(f"title: {title} → Same" for title in "ABC")


async def test_a_dry_run_shows_what_the_call_then_replaces(writer, tracker):
    low, _ = add_labels(tracker, "prio/low", "prio/high", exclusive=True)
    tracker.api("POST", "/issues", {"title": "Pump", "labels": [low]})
    tracker.api("POST", "/issues", {"title": "Valve"})
    call = {**tracker.address, "indexes": [1, 2], "add_labels": ["prio/high"], "comment": "Urgent"}
    preview = await writer.json("update_issues", **call, dry_run=True)
    first, _ = preview["planned"]
    assert preview["dry_run"] and first["before"]["labels"] == ["prio/low"]
    assert first["after"] == {"labels": ["prio/high"], "comment": "Urgent"}
    assert "#9: not found" in await writer.error("update_issues", **call | {"indexes": [1, 9]}, dry_run=True)
    assert labels_by_issue(tracker, 2) == [["prio/low"], []] and not tracker.api("GET", "/issues/comments")
    rows = (await writer.json("update_issues", **call))["updated"]
    assert [row.get("was") for row in rows] == [{"labels": ["prio/low"]}, None]
    await writer.json("undo_change")
    assert labels_by_issue(tracker, 2) == [["prio/low"], []] and not tracker.api("GET", "/issues/comments")


async def test_what_was_renamed_comes_back_and_what_is_gone_is_named(writer, tracker, developer, reviewer):
    bug, docs, wontfix = add_labels(tracker, "bug", "docs", "wontfix")
    spring = tracker.api("POST", "/milestones", {"title": "Spring"})["id"]
    fields = {"labels": [bug, docs], "milestone": spring, "assignees": [developer.login, reviewer.login]}
    old = tracker.api("POST", "/issues", {"title": "Pump", "due_date": "2031-01-02T12:00:00Z", **fields})
    change = {"labels": ["wontfix"], "assignees": [], "clear": ["milestone", "due_date"], "state": "closed"}
    reply = await writer.json("update_issue", **tracker.address, index=1, **change)
    assert (reply["was"]["labels"], reply["was"]["milestone"]) == (["bug", "docs"], "Spring")
    tracker.api("PATCH", f"/labels/{bug}", {"name": "fault"})
    for path in (f"labels/{docs}", f"labels/{wontfix}", f"milestones/{spring}", f"collaborators/{reviewer.login}"):
        tracker.api("DELETE", f"/{path}")
    assert sorted((await writer.json("undo_change"))["left"]) == [
        f"issue #1: assignees: {reviewer.login} can no longer be assigned",
        "issue #1: labels: docs was deleted",
        "issue #1: milestone: Spring was deleted",
    ]
    issue = tracker.api("GET", "/issues/1")
    assert (issue["state"], issue["due_date"][:10]) == ("open", old["due_date"][:10])
    assert labels_by_issue(tracker, 1) == [["fault"]] and issue["assignee"]["login"] == developer.login


async def test_a_label_does_not_push_out_its_rival_and_a_blocked_issue_stays_open(writer, tracker, reviewer):
    low, high = add_labels(tracker, "prio/low", "prio/high", exclusive=True)
    tracker.api("POST", "/issues", {"title": "Pump", "body": "Old", "labels": [low], "closed": True})
    tracker.api("POST", "/issues", {"title": "Valve"})
    at = {**tracker.address, "index": 1}
    await writer.json("update_issue", **at, remove_labels=["prio/low"], state="open", body="New")
    tracker.api("POST", "/issues/1/labels", {"labels": [high]}, account=reviewer)
    tracker.api("POST", "/issues/1/dependencies", {**tracker.address, "index": 2}, account=reviewer)
    report = await writer.json("undo_change")
    assert "exclude each other" in report["left"][0] and "cannot be closed before" in report["left"][1]
    assert report["undone"][0]["restored"] == {"body": "Old"} and labels_by_issue(tracker, 1) == [["prio/high"]]
    await writer.json("update_issue", **at, body="The undo does not count as a stranger's edit")


async def test_what_a_call_made_stays_once_another_person_has_used_it(writer, tracker, reviewer):
    for index, account in enumerate((None, reviewer), 1):
        await writer.text("create_issue", **tracker.address, title="Pump")
        tracker.api("POST", f"/issues/{index}/comments", {"body": "More"}, account=account)
        if account:
            assert f"{reviewer.login} worked on it" in await writer.error("undo_change")
        else:
            assert (await writer.json("undo_change"))["undone"][0]["did"] == "closed"
    assert [tracker.api("GET", f"/issues/{index}")["state"] for index in (1, 2)] == ["closed", "open"]
    comment = await writer.json("create_issue_comment", **tracker.address, index=2, body="Mine")
    await writer.text("update_issue_comment", **tracker.address, comment_id=comment["id"], body="Edited")
    await writer.text("undo_change")
    tracker.api("POST", f"/issues/comments/{comment['id']}/reactions", {"content": "+1"}, account=reviewer)
    assert "reactions" in await writer.error("undo_change")
    assert tracker.api("GET", f"/issues/comments/{comment['id']}")["body"] == "Mine"


async def test_marks_are_taken_off_again(writer, tracker):
    for title in ("Pump", "Valve"):
        tracker.api("POST", "/issues", {"title": title})

    def marks():
        paths = ("pinned", "1/reactions", "1/dependencies")
        subscription = tracker.api("GET", "/issues/1/subscriptions/check")
        return [bool(tracker.api("GET", f"/issues/{path}")) for path in paths] + [not subscription["subscribed"]]

    at = {**tracker.address, "index": 1}
    await writer.text("pin_issue", **at)
    await writer.text("set_reaction", **at, reaction="+1")
    await writer.text("add_issue_dependency", **at, blocked_by="2")
    await writer.text("subscribe_to_issue", **at, subscribed=False)
    assert all(marks())
    for _ in range(4):
        await writer.text("undo_change")
    assert not any(marks())


async def test_a_pull_request_goes_back_step_by_step_until_it_is_closed(writer, repo, reviewer):
    repo.share(reviewer)
    repo.api("POST", "/branches", {"new_branch_name": "next"})
    repo.commit({"pump.txt": "one\n"}, new_branch="pump")
    at = {**repo.address, "index": 1}
    await writer.text("create_pull_request", **repo.address, title="Pump", head="pump", reviewers=[reviewer.login])
    await writer.text("remove_pull_reviewers", **at, reviewers=[reviewer.login])
    await writer.text("update_pull_request", **at, base="next", draft=True, body="Text")
    await writer.text("update_pull_request", **at, state="closed")
    for _ in range(3):
        await writer.text("undo_change")
    held = repo.api("GET", "/pulls/1")
    assert (held["title"], held["body"], held["base"]["ref"], held["state"]) == ("Pump", "", "main", "open")
    assert [user["login"] for user in held["requested_reviewers"]] == [reviewer.login]
    await writer.text("undo_change")
    assert repo.api("GET", "/pulls/1")["state"] == "closed" and not repo.api("GET", "/pulls/1/reviews")


async def test_a_review_is_removed_unless_it_was_answered(writer, repo, pull, reviewer):
    review = {**pull, "event": "APPROVE", "comments": [{"path": "pump.txt", "line": 1, "body": "Why?"}]}
    given = await writer.json("create_pull_review", **review)
    await writer.text("dismiss_pull_review", **pull, review_id=given["id"], message="Too early")
    await writer.text("undo_change")
    assert not repo.api("GET", f"/pulls/1/reviews/{given['id']}")["dismissed"]
    await writer.text("undo_change")
    assert repo.api("GET", "/pulls/1/reviews") == []
    await writer.text("create_pull_review", **review)
    answer = {"event": "COMMENT", "body": "See", "comments": [{"path": "pump.txt", "new_position": 1, "body": "So"}]}
    repo.api("POST", "/pulls/1/reviews", answer, account=reviewer)
    assert f"{reviewer.login} has answered" in await writer.error("undo_change")


@pytest.mark.parametrize("feature", [REPLIES, RESOLVING], ids=["reply", "resolution"])
async def test_a_thread_is_as_before(writer, repo, pull, reviewer, product, feature):
    skip_without(product, feature)
    review = {"event": "COMMENT", "body": "See", "comments": [{"path": "pump.txt", "new_position": 1, "body": "Why?"}]}
    path = f"/pulls/1/reviews/{repo.api('POST', '/pulls/1/reviews', review, account=reviewer)['id']}/comments"
    (first,) = repo.api("GET", path)
    if feature is REPLIES:
        comments = [{"reply_to": first["id"], "body": "Because"}]
        await writer.text("create_pull_review", **pull, event="COMMENT", comments=comments)
    else:
        await writer.text("resolve_review_thread", **pull, comment_id=first["id"])
    assert (await writer.json("undo_change"))["undone"]
    assert [(comment["id"], comment["resolver"]) for comment in repo.api("GET", path)] == [(first["id"], None)]
