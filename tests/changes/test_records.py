"""The undo that is derived from the shape of a request."""


async def test_an_edit_is_put_back_but_for_what_was_changed_since(agent, repo):
    label = repo.api("POST", "/labels", {"name": "bug", "color": "#ff0000"})
    await agent.json("update_label", **repo.address, label="bug", name="fault", color="#00ff00", description="New")
    repo.api("PATCH", f"/labels/{label['id']}", {"color": "#0000ff"})
    report = await agent.json("undo_change")
    assert report["left"] == ["label bug: color: changed since, to 0000ff"]
    assert repo.api("GET", "/labels") == [label | {"color": "0000ff"}]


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
