"""Undos in a row, and the undo that is derived from the shape of a request."""

import time
from types import SimpleNamespace

from forgehand.core.writes import owners
from tests.support.proxy import Answer


async def test_an_edit_is_put_back_but_for_what_was_changed_since(agent, repo):
    label = repo.api("POST", "/labels", {"name": "bug", "color": "#ff0000"})
    await agent.json("update_label", **repo.address, label="bug", name="fault", color="#00ff00", description="New")
    repo.api("PATCH", f"/labels/{label['id']}", {"color": "#0000ff"})
    report = await agent.json("undo_change")
    assert report["left"] == ["label bug: color: changed since, to 0000ff; before the call it was ff0000"]
    assert repo.api("GET", "/labels") == [label | {"color": "0000ff"}]


async def test_a_row_tells_a_release_by_its_title(agent, repo):
    await agent.json("create_release", **repo.address, new_tag="v1", title="One", body="notes")
    assert (await agent.json("list_my_changes", limit=1))["items"][0]["changed"] == "made: One"


async def test_undos_go_back_one_call_at_a_time_and_can_be_undone(agent, repo):
    repo.api("POST", "/issues", {"title": "Pump"})
    await agent.json("create_milestone", **repo.address, title="Spring")
    await agent.json("update_milestone", **repo.address, milestone="Spring", due_date="2031-01-02")
    await agent.json("create_issue_comment", **repo.address, index=1, body="Oops")
    await agent.json("undo_change")
    assert repo.api("GET", "/issues/1/comments") == []
    await agent.json("undo_change")
    assert repo.api("GET", "/milestones")[0]["due_on"] is None
    undo, _, comment, edit, made = (await agent.json("list_my_changes", limit=5))["items"]
    assert (edit["undo"], made["undo"]) == (f"undone by {undo['id']}", "yes")
    assert "undone already" in await agent.error("undo_change", change_id=comment["id"])
    await agent.json("undo_change", change_id=undo["id"])
    assert repo.api("GET", "/milestones")[0]["due_on"].startswith("2031-01-02")
    await agent.json("undo_change")
    await agent.json("undo_change")
    assert repo.api("GET", "/milestones") == []


async def test_the_undo_of_an_undo_needs_the_access_of_the_first_call(agent, connect, gitea, developer, repo):
    repo.api("POST", "/branch_protections", {"rule_name": "main", "required_approvals": 2})
    limited = await connect(forge=(gitea.url, developer.token), access="write")
    await agent.json("update_branch_protection", **repo.address, rule="main", required_approvals=0)
    await agent.json("undo_change")
    (undo,) = (await agent.json("list_my_changes", limit=1))["items"]
    assert "--access full" in await limited.error("undo_change", change_id=undo["id"])
    assert repo.api("GET", "/branch_protections/main")["required_approvals"] == 2


async def test_labels_that_were_half_changed_are_put_back(connect, proxy, gitea, developer, repo):
    old, _ = (repo.api("POST", "/labels", {"name": name, "color": "#ff0000"}) for name in ("old", "new"))
    repo.api("POST", "/issues", {"title": "Pump", "labels": [old["id"]]})
    front = proxy(gitea.url)
    front.on("DELETE", f"/labels/0{old['id']}$", Answer(403, {"message": "no"}))
    agent = await connect(forge=(front.url, developer.token))
    await agent.error("update_issue", **repo.address, index=1, add_labels=["new"], remove_labels=["old"])
    await agent.json("undo_change")
    assert [label["name"] for label in repo.api("GET", "/issues/1")["labels"]] == ["old"]


async def test_what_only_seems_gone_is_not_called_undone(agent, repo):
    await agent.json("create_file", **repo.address, filepath="a.txt", content="a", new_branch="work")
    repo.api("PATCH", "/branches/work", {"name": "kept"})
    assert "deleted or renamed" in await agent.error("undo_change")
    await agent.json("create_release", **repo.address, new_tag="v1")
    repo.api("DELETE", "/releases/tags/v1")
    assert "kept its tag" in await agent.error("undo_change")
    assert [tag["name"] for tag in repo.api("GET", "/tags")] == ["v1"]


async def test_the_last_change_is_found_after_the_clock_is_set_back(agent, repo, monkeypatch):
    await agent.json("create_label", **repo.address, name="first")
    monkeypatch.setattr(owners, "time", SimpleNamespace(time=lambda: time.time() - 60))
    await agent.json("create_label", **repo.address, name="second")
    await agent.json("undo_change")
    assert [label["name"] for label in repo.api("GET", "/labels")] == ["first"]
