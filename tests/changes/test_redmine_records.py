"""The undo of what Redmine holds beside its issues' own fields."""

import secrets

import pytest

from tests.support.redmine import Board, custom_values


@pytest.fixture
def board(redmine):
    return Board(redmine, redmine.add_project(with_fields=True))


@pytest.fixture
async def confined(connect, redmine, board):
    """A Manager with the default access, who is held to one project."""
    allow = f"redmine:{board.project['identifier']}"
    return await connect(redmine=(redmine.url, redmine.manager.key), allow=allow, access="write")


@pytest.fixture
async def admin(connect, redmine):
    return await connect(redmine=(redmine.url, redmine.admin.key))


async def test_what_was_made_is_removed_under_allow(confined, redmine, board):
    issue, other = board.add(), board.add()
    here, file = {"projectId": board.id}, {"filename": "a.txt", "content": "A"}
    calls = {
        "addIssueRelation": {"issueId": issue, "relatedIssueId": other, "relationType": "blocked_by"},
        "addIssueWatcher": {"issueId": issue, "user": redmine.reporter.login},
        "attachFileToIssue": {"issueId": issue, **file},
        "createWikiPage": {**here, "pageTitle": "Guide", "text": "One"},
        "attachFileToWikiPage": {**here, "pageTitle": "Guide", **file},
        "uploadProjectFile": here | file,
        "logTime": {"issueId": issue, "hours": "20m", "activity": "Design"},
        "createVersion": {**here, "name": "Spring"},
        "createCategory": {**here, "name": "Pumps"},
        "updateCategory": {**here, "category": "Pumps", "assignee": "me"},
        "createNews": {**here, "title": "Out", "description": "Now"},
    }
    for tool, arguments in calls.items():
        assert "cannotUndo" not in await confined.json(tool, **arguments)
    rows = (await confined.json("list_my_changes"))["items"]
    assert [(row["tool"], row["undo"]) for row in reversed(rows)] == [(tool, "yes") for tool in calls]
    assert all(row["target"].startswith((board.project["identifier"], board.project["name"])) for row in rows)
    for _ in calls:
        assert (await confined.json("undo_change"))["undone"]
    held = redmine.admin.api("GET", f"/issues/{issue}", params={"include": "relations,watchers,attachments"})["issue"]
    assert not held.get("relations") and not held["attachments"]
    # Redmine itself makes whoever works on an issue watch it.
    assert {watcher["id"] for watcher in held["watchers"]} <= {redmine.manager.id, redmine.admin.id}
    for path in ("files", "time_entries", "versions", "issue_categories", "news"):
        assert redmine.admin.api("GET", f"/projects/{board.id}/{path}")[path] == []
    assert redmine.admin.api("GET", f"/projects/{board.id}/wiki/index")["wiki_pages"] == []


async def test_what_others_use_is_kept(confined, redmine, board):
    version = await confined.json("createVersion", projectId=board.id, name="Spring")
    category = await confined.json("createCategory", projectId=board.id, name="Pumps")
    news = await confined.json("createNews", projectId=board.id, title="Out", description="Now")
    issue = board.add(fixed_version_id=version["id"], category_id=category["id"])
    await confined.json("attachFileToIssue", issueId=issue, filename="plan.txt", content="A")
    redmine.admin.api("PUT", f"/issues/{issue}", {"issue": {"notes": "See plan.txt"}})
    redmine.ruby(f"News.find({news['id']}).comments.create!(author_id: 1, comments: 'Good').id")
    rows = (await confined.json("list_my_changes"))["items"]
    for row, why in zip(rows, ("referred to it", "has comments", "issues have it", "issues have it"), strict=True):
        assert why in await confined.error("undo_change", change_id=row["id"])


async def test_a_wiki_page_goes_back_by_its_versions(confined, redmine, board):
    page, path = {"projectId": board.id, "pageTitle": "Guide"}, f"/projects/{board.id}/wiki/Guide"
    redmine.admin.api("PUT", f"/projects/{board.id}/wiki/Top", {"wiki_page": {"text": "Top"}})
    await confined.json("createWikiPage", **page, text="One")
    await confined.json("updateWikiPage", **page, text="Two")
    await confined.json("updateWikiPage", **page, text="Three")
    await confined.json("renameWikiPage", **page, newTitle="Manual", parentTitle="Top")
    _, _, edit, made = (await confined.json("list_my_changes"))["items"]
    assert edit["changed"] == "text: version 1 → version 2"
    for _ in range(3):
        await confined.json("undo_change")
    held = redmine.admin.api("GET", path)["wiki_page"]
    assert (held["title"], held["text"], held.get("parent")) == ("Guide", "One", None)
    await confined.json("updateWikiPage", **page, text="Mine", wikiVersion=5)
    redmine.admin.api("PUT", path, {"wiki_page": {"text": "One"}})
    assert "someone else's edit" in await confined.error("undo_change", change_id=made["id"])
    redmine.admin.api("PUT", path, {"wiki_page": {"text": "Theirs"}})
    assert "changed since, to version 8" in await confined.error("undo_change")


async def test_a_sequence_comes_back_with_its_delay_unless_it_would_move_anothers_dates(confined, redmine, board):
    first, second = (board.add(start_date="2031-03-03", due_date="2031-03-04") for _ in "ab")
    added = await confined.json(
        "addIssueRelation", issueId=second, relatedIssueId=first, relationType="follows", delay=1
    )
    assert "dates" in added["cannotUndo"]
    await confined.json("removeIssueRelation", issueId=first, relationId=added["relationId"])
    await confined.json("undo_change")
    (back,) = redmine.admin.api("GET", f"/issues/{first}/relations")["relations"]
    assert (back["issue_to_id"], back["relation_type"], back["delay"]) == (second, "precedes", 1)
    await confined.json("removeIssueRelation", issueId=first, relationId=back["id"])
    redmine.admin.api("PUT", f"/issues/{second}", {"issue": {"start_date": "2031-01-06"}})
    assert f"dates of #{second}" in await confined.error("undo_change")


async def test_edits_are_put_back_field_by_field(connect, redmine, board):
    admin = await connect(redmine=(redmine.url, redmine.admin.key), private_to_public="allow")
    entry = await admin.json("logTime", projectId=board.id, hours=1, activity="Design")
    edit = {"hours": 2, "issueId": board.add(), "comments": "Mine", "customFields": {"Entry enumeration": "gold"}}
    await admin.json("updateTimeEntry", timeEntryId=entry["id"], **edit)
    redmine.admin.api("PUT", f"/time_entries/{entry['id']}", {"time_entry": {"comments": "Theirs"}})
    assert len((await admin.json("undo_change"))["left"]) == 1
    held = redmine.admin.api("GET", f"/time_entries/{entry['id']}")["time_entry"]
    assert (held["hours"], held["comments"], held.get("issue")) == (1, "Theirs", None)
    assert not any(custom_values(held).values())

    def state():
        project = redmine.admin.api("GET", f"/projects/{board.id}", params={"include": "trackers,enabled_modules"})
        members = redmine.admin.api("GET", f"/projects/{board.id}/memberships")["memberships"]
        return (
            [project["project"].get(name) for name in ("name", "is_public", "trackers", "parent")],
            sorted(module["name"] for module in project["project"]["enabled_modules"]),
            {member["user"]["id"]: member["roles"] for member in members},
        )

    before = state()
    settings = {"name": "Other", "trackers": ["Bug"], "modules": ["issue_tracking"], "public": True}
    await admin.json("updateProject", projectId=board.id, parent=redmine.add_project()["identifier"], **settings)
    await admin.json("updateMember", projectId=board.id, user=redmine.reporter.login, roles=["Manager"])
    await admin.json("removeMember", projectId=board.id, user=redmine.developer.login)
    await admin.json("addMember", projectId=board.id, user="me", roles=["Reporter"])
    for _ in range(4):
        await admin.json("undo_change")
    assert state() == before


async def test_a_group_keeps_the_user_whom_another_added(admin, redmine):
    name = f"Team {secrets.token_hex(3)}"
    first, second, third = (redmine.add_user(secrets.token_hex(4)) for _ in "abc")
    group = await admin.json("createGroup", name=name, users=[first.login])
    await admin.json("updateGroup", group=name, name=f"{name}!", addUsers=[second.login], removeUsers=[first.login])
    redmine.admin.api("POST", f"/groups/{group['id']}/users", {"user_id": third.id})
    await admin.json("undo_change")
    held = redmine.admin.api("GET", f"/groups/{group['id']}", params={"include": "users"})["group"]
    assert (held["name"], {user["id"] for user in held["users"]}) == (name, {first.id, third.id})
    assert "changed since (users)" in await admin.error("undo_change")


@pytest.mark.parametrize("status", ["closed", "archived"])
async def test_each_subproject_gets_its_own_status_back(admin, redmine, status):
    top = redmine.add_project()
    ids = [top["id"], *(redmine.add_project(parent_id=top["id"])["id"] for _ in "ab")]
    redmine.admin.api("PUT", f"/projects/{ids[1]}/close")
    await admin.json("setProjectStatus", projectId=top["identifier"], status=status)
    await admin.json("undo_change")
    assert redmine.ruby(f"Project.where(id: {ids}).order(:id).pluck(:status)") == [1, 5, 1]


async def test_an_entry_is_hidden_with_its_issue_or_project(connect, confined, redmine, board):
    agent = await connect(redmine=(redmine.url, redmine.manager.key))
    elsewhere = Board(redmine, redmine.add_project())
    issue = elsewhere.add()
    file = await agent.json("attachFileToIssue", issueId=issue, filename="a.txt", content="A")
    await agent.json("deleteAttachment", issueId=issue, attachmentId=file["id"])
    await agent.json("updateMember", projectId=elsewhere.id, user=redmine.reporter.login, roles=["Developer"])

    async def listed(caller):
        rows = (await caller.json("list_my_changes"))["items"]
        names = (f"{elsewhere.project['identifier']}:", f"{elsewhere.project['name']}:", "upload")
        return [row["tool"] for row in rows if row["target"].startswith(names)]

    assert await listed(agent) == ["updateMember", "deleteAttachment", "attachFileToIssue"]
    assert await listed(confined) == []
    redmine.admin.api("DELETE", f"/issues/{issue}")
    assert await listed(agent) == ["updateMember"]
    redmine.admin.api("PUT", f"/projects/{elsewhere.id}/archive")
    assert await listed(agent) == []


async def test_a_reply_says_that_the_user_cannot_remove_what_they_made(connect, redmine, board):
    role = "Role.find_by(name: 'Developer')"
    agent = await connect(redmine=(redmine.url, redmine.developer.key))
    redmine.ruby(f"{role}.add_permission!(:log_time_for_other_users)")
    try:
        entry = await agent.json("logTime", projectId=board.id, hours=1, activity="Design", user=redmine.manager.login)
    finally:
        redmine.ruby(f"{role}.remove_permission!(:log_time_for_other_users)")
    assert "edit_time_entries" in entry["cannotUndo"]
