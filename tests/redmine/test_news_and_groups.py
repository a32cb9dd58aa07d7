import secrets

import pytest

from tests.support.redmine import Board


@pytest.fixture
async def admin(connect, redmine):
    return await connect(redmine=(redmine.url, redmine.admin.key))


async def test_news_is_posted_read_edited_and_deleted(manager, connect, redmine, board):
    other = Board(redmine, redmine.add_project())
    hidden = await manager.json("createNews", projectId=other.id, title="Elsewhere", description="x")
    made = await manager.json("createNews", projectId=board.id, title="Version 2", description="It is otu.")
    redmine.ruby(f"News.find({made['id']}).comments.create!(author_id: 1, comments: 'Good').id")
    await manager.json("updateNews", newsId=made["id"], summary="At last", edits=[{"old": "otu", "new": "out"}])
    held = redmine.admin.api("GET", f"/news/{made['id']}")["news"]
    assert (held["title"], held["summary"], held["description"]) == ("Version 2", "At last", "It is out.")
    shown = await manager.json("getNews", newsId=made["id"])
    assert (shown["description"], shown["comments"][0]["text"]) == ("It is out.", "Good")
    allow = f"redmine:{board.project['identifier']}"
    confined = await connect(redmine=(redmine.url, redmine.manager.key), allow=allow, access="write")
    assert [row["title"] for row in await confined.walk("listNews")] == ["Version 2"]
    assert "--allow" in await confined.error("getNews", newsId=hidden["id"])
    assert "--access full" in await confined.error("updateNews", newsId=made["id"], description="Gone")
    await manager.json("deleteNews", newsId=made["id"])
    assert redmine.admin.api("GET", f"/projects/{board.id}/news")["news"] == []


async def test_a_group_is_made_changed_and_deleted(admin, manager, redmine, board):
    name, first, second = f"Team {secrets.token_hex(3)}", *(redmine.add_user(secrets.token_hex(4)) for _ in "ab")
    assert "administrator" in await manager.error("createGroup", name=name)
    made = await admin.json("createGroup", name=name, users=[first.login])
    await admin.json("addMember", projectId=board.id, user=made["id"], roles=["Reporter"])
    await admin.json(
        "updateGroup", group=name.upper(), name=f"{name}!", addUsers=[second.login], removeUsers=[first.login]
    )
    held = redmine.admin.api("GET", f"/groups/{made['id']}", params={"include": "users"})["group"]
    assert (held["name"], [user["id"] for user in held["users"]]) == (f"{name}!", [second.id])
    assert f"{name}!" in await manager.text("listGroups")
    shown = await manager.json("getGroup", group=f"{name}!")
    assert (shown["projects"], shown["users"][0]["id"]) == ([board.project["name"]], second.id)
    await admin.json("deleteGroup", group=f"{name}!")
    assert made["id"] not in [group["id"] for group in redmine.admin.api("GET", "/groups")["groups"]]


async def test_a_project_is_closed_archived_and_brought_back(admin, manager, connect, redmine):
    top = redmine.add_project()
    child, at = redmine.add_project(parent_id=top["id"]), {"projectId": top["identifier"]}

    def statuses():
        return redmine.ruby(f"Project.where(id: [{top['id']}, {child['id']}]).order(:id).pluck(:status)")

    confined = await connect(redmine=(redmine.url, redmine.manager.key), allow=f"redmine:{top['identifier']}")
    assert "subprojects" in await confined.error("setProjectStatus", **at, status="closed")
    closed = await manager.json("setProjectStatus", **at, status="closed")
    assert closed["alsoChanged"] == [f"{child['identifier']} closed"] and statuses() == [5, 5]
    await manager.json("setProjectStatus", **at, status="active")
    assert (await manager.error("setProjectStatus", **at, status="archived")).startswith("forbidden")
    await admin.json("setProjectStatus", **at, status="archived")
    assert statuses() == [9, 9]
    back = await admin.json("setProjectStatus", projectId=child["identifier"], status="active")
    assert back["alsoChanged"] == [f"{top['identifier']} active"] and statuses() == [1, 1]
