"""Writes that would erase, publish or change more than the caller named."""

import secrets

import pytest

from tests.support.redmine import Board, custom_values


@pytest.fixture
async def writer(connect, redmine):
    """A Manager with the default --access."""
    return await connect(redmine=(redmine.url, redmine.manager.key), access="write")


@pytest.fixture
async def clerk(connect, redmine, board):
    user = redmine.add_user(f"clerk-{secrets.token_hex(3)}")
    redmine.add_member(board.project, user, "Clerk")
    return await connect(redmine=(redmine.url, user.key))


async def test_a_move_lists_what_it_would_erase_and_erases_it_only_when_accepted(manager, writer, redmine, board):
    bare, version = redmine.add_project(), board.post("versions", "version", name="Spring")
    parent, other = board.add({"Issue string": "Own"}), board.add()
    gold = board.choice("Issue enumeration", "Gold")
    child = board.add({"Issue enumeration": gold}, parent_issue_id=parent, fixed_version_id=version)
    board.relate(child, "blocks", other)
    before = [board.read(issue) for issue in (parent, child)]
    move = {"issueId": parent, "projectId": bare["identifier"]}
    said = await manager.error("updateIssue", **move)
    for loss in (
        f"#{parent} customFields.Issue string (Own)",
        f"#{child} customFields.Issue enumeration (Gold)",
        f"#{child} version (Spring)",
        f"#{child} its relation to #{other}",
    ):
        assert loss in said
    assert "--access full" in await writer.error("updateIssue", **move, acceptLoss=True)
    assert [board.read(issue) for issue in (parent, child)] == before
    (also,) = (await manager.json("updateIssue", **move, acceptLoss=True))["alsoChanged"]
    assert also.startswith(f"#{child} project") and "version Spring → none" in also and "Gold → none" in also
    assert board.read(child)["project"]["id"] == bare["id"]


async def test_a_move_that_erases_nothing_goes_through(writer, redmine, board):
    alike, parent = redmine.add_project(with_fields=True), board.add({"Issue string": "Own"})
    child = board.add({"Issue int": "4"}, parent_issue_id=parent)
    await writer.json("updateIssue", issueId=parent, projectId=alike["id"])
    assert board.read(child)["project"]["id"] == alike["id"] and custom_values(board.read(child)) == {"Issue int": "4"}


async def test_another_tracker_or_parent_erases_nothing_unasked(writer, redmine, board):
    name = f"Bare {secrets.token_hex(3)}"
    redmine.ruby(
        f"Tracker.create!(name: '{name}', default_status_id: 1, project_ids: [{board.id}], "
        "core_fields: Tracker::CORE_FIELDS - ['due_date']).id"
    )
    try:
        issue, related = board.add({"Issue string": "Own"}, due_date="2099-01-01"), board.add()
        said = await writer.error("updateIssue", issueId=issue, tracker=name)
        assert "dueDate (2099-01-01)" in said and "Issue string (Own)" in said
        board.relate(issue, "relates", related)
        assert f"relation to #{related}" in await writer.error("updateIssue", issueId=issue, parentId=related)
        assert board.read(issue)["tracker"]["id"] == 1 and board.read(issue)["relations"]
        board.add(tracker_id=2)  # which shows that a Feature has the field
        await writer.json("updateIssue", issueId=issue, tracker="Feature")
        done = await writer.json("updateIssue", issueId=issue, tracker=name, acceptLoss=True)
        assert set(done["cleared"]) == {"dueDate", "customFields.Issue string"}
    finally:
        redmine.ruby(f"t = Tracker.find_by(name: '{name}'); t.issues.each(&:destroy); t.destroy.id")


async def test_a_shared_version_is_not_taken_off_issues_unasked(manager, connect, redmine, board):
    below = Board(redmine, redmine.add_project(parent_id=board.id))
    issue = below.add(fixed_version_id=board.post("versions", "version", name="Spring", sharing="tree"))
    version, loss = {"projectId": board.id, "version": "Spring"}, f"#{issue} version (Spring)"
    await manager.json("updateVersion", **version, sharing="descendants")
    assert loss in await manager.error("updateVersion", **version, sharing="none")
    assert loss in await manager.error("updateProject", projectId=below.id, clear=["parent"])
    assert below.read(issue)["fixed_version"]["name"] == "Spring"
    below.change(issue, parent_issue_id=(top := board.add()))
    board.change(board.add(), parent_issue_id=issue)
    admin = await connect(redmine=(redmine.url, redmine.admin.key))
    assert "Subtasks in other projects" in await admin.error("deleteProject", projectId=below.project["identifier"])
    await manager.json("updateVersion", **version, sharing="none", acceptLoss=True)
    assert "fixed_version" not in below.read(issue) and board.read(top)


async def test_side_effects_are_named(manager, board):
    original, duplicate, its_duplicate = (board.add() for _ in range(3))
    board.relate(duplicate, "duplicates", original)
    board.relate(its_duplicate, "duplicates", duplicate)
    closed = await manager.json("updateIssue", issueId=original, status="Closed")
    assert closed["alsoChanged"] == [f"#{number} status New → Closed" for number in (duplicate, its_duplicate)]
    first, second = (board.add(start_date="2031-03-03", due_date="2031-03-04") for _ in range(2))
    added = await manager.json("addIssueRelation", issueId=first, relatedIssueId=second, relationType="precedes")
    assert added["alsoChanged"] == [f"#{second} startDate 2031-03-03 → 2031-03-05, dueDate 2031-03-04 → 2031-03-06"]
    assert (await manager.json("updateIssue", issueId=first, dueDate="2031-03-10"))["alsoChanged"][0].endswith("03-12")
    top = board.add()
    middle = board.add(parent_issue_id=top)
    new = await manager.json("createIssue", projectId=board.id, subject="Leaf", parentId=middle, priority="Urgent")
    assert new["parentChanged"]["priority"] == "Normal → Urgent" and f"#{top} priority" in new["alsoChanged"][0]


async def test_what_was_to_be_private_is_never_stored_in_public(clerk, board):
    secret = {"private": True, "description": "Secret", "dueDate": "2099-01-01"}
    new = {"projectId": board.id, "subject": "Secret", "customFields": {"Issue string": "Secret"}}
    files = [{"filename": "Secret.txt", "content": "Secret"}]
    said = await clerk.error("createIssue", **new, **secret, files=files)
    (bare,) = board.issues()  # no earlier issue could show the rule
    assert "read-only" in said and f"#{bare['id']}" in said
    held = board.site.admin.api("GET", f"/issues/{bare['id']}", params={"include": "journals,attachments"})
    assert "Secret" not in str(held)
    assert "Nothing was stored" in await clerk.error("createIssue", **new, **secret)
    assert len(board.issues()) == 1
    issue = board.add(due_date="2099-01-01")
    for more in ({}, {"status": "In Progress"}):
        assert "Nothing was stored" in await clerk.error("updateIssue", issueId=issue, notes="Secret", **secret, **more)
    assert "Secret" not in str(board.read(issue))


async def test_a_note_on_a_private_issue_is_not_copied_to_its_duplicates(manager, board):
    original, duplicate = board.add(is_private=True), board.add()
    board.relate(duplicate, "duplicates", original)
    await manager.json("updateIssue", issueId=original, status="Closed", notes="Secret")
    assert "Secret" in str(board.read(original)) and "Secret" not in str(board.read(duplicate))


async def test_default_access_neither_publishes_nor_erases_what_has_no_history(writer, manager, redmine, board):
    issue, public = board.add(is_private=True), redmine.add_project(is_public=True, with_fields=True)
    board.post("versions", "version", name="Spring", description="Plan")
    version = {"projectId": board.id, "version": "Spring"}
    for tool, arguments in [
        ("updateIssue", {"issueId": issue, "private": False}),
        ("updateIssue", {"issueId": board.add(), "projectId": public["id"]}),
        ("copyIssue", {"issueId": issue, "private": False}),
        ("updateVersion", version | {"description": "Other"}),
    ]:
        assert "--access full" in await writer.error(tool, **arguments), arguments
    assert [raw["is_private"] for raw in board.issues()] == [False, True]
    await writer.json("updateVersion", **version, description="Plan, and more")
    await manager.json("updateIssue", issueId=issue, private=False)
    assert not board.read(issue)["is_private"]


async def test_the_word_none_is_stored(manager, board):
    issue = board.add(description="Old")
    await manager.json("updateIssue", issueId=issue, subject="none", description="none", notes="none")
    held = board.read(issue)
    assert {text.strip() for text in (held["subject"], held["description"], held["journals"][0]["notes"])} == {"none"}


async def test_a_deletion_takes_no_guess(manager, redmine, board):
    at = {"projectId": board.id}
    for tool, path, key in [
        ("deleteVersion", "versions", "version"),
        ("deleteCategory", "issue_categories", "category"),
    ]:
        number = board.post(path, "issue_category" if key == "category" else key, name="Roadmap")
        assert f"#{number} for Roadmap" in await manager.error(tool, **at, **{key: str(number)})
        assert redmine.admin.api("GET", f"/{path}/{number}")
        await manager.json(tool, **at, **{key: f"#{number}"})
    assert "no person" in await manager.error("removeMember", **at, user="Account Developer")
    namesake = redmine.add_project(name=board.project["identifier"].upper())
    assert "could be" in await manager.error("deleteVersion", projectId=namesake["name"], version="Roadmap")


async def test_a_wide_space_in_a_title_names_its_own_page(manager, redmine, board):
    for title in ("会議\u3000メモ", "会議_メモ"):
        redmine.admin.api("PUT", f"/projects/{board.id}/wiki/{title}", {"wiki_page": {"text": f"Of {title}"}})
    page = {"projectId": board.id, "pageTitle": "会議\u3000メモ"}
    assert (await manager.json("getWikiPage", **page))["text"] == "Of 会議\u3000メモ"
    await manager.json("deleteWikiPage", **page)
    left = redmine.admin.api("GET", f"/projects/{board.id}/wiki/index")["wiki_pages"]
    assert [page["title"] for page in left] == ["会議_メモ"]


async def test_a_new_issue_moves_on_to_a_status_that_it_cannot_start_in(redmine_agent, board):
    made = await redmine_agent.json("createIssue", projectId=board.id, subject="A", status="Closed")
    assert [(raw["id"], raw["status"]["name"]) for raw in board.issues()] == [(made["id"], "Closed")]


async def test_a_copy_leaves_out_what_a_new_issue_cannot_have(manager, redmine, board):
    leaver, version = redmine.add_user(f"leaver-{secrets.token_hex(3)}"), board.post("versions", "version", name="Old")
    redmine.add_member(board.project, leaver, "Developer")
    issue = board.add(
        {"Issue user": str(leaver.id), "Issue int": "3"}, fixed_version_id=version, assigned_to_id=leaver.id
    )
    redmine.admin.api("PUT", f"/versions/{version}", {"version": {"status": "closed"}})
    redmine.admin.api("PUT", f"/users/{leaver.id}", {"user": {"status": 3}})
    copy = await manager.json("copyIssue", issueId=issue)
    assert set(copy["notCopied"]) == {"version", "assignee", "customFields.Issue user"}
    assert custom_values(board.read(copy["id"])) == {"Issue int": "3"}
