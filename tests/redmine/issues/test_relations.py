"""Relations, watchers, notes, status history, deletion and the issue resource."""

import pytest

from tests.support.proxy import Answer


@pytest.fixture(scope="module")
def create(redmine):
    project = redmine.add_project()

    def create(**fields):
        body = {"issue": {"project_id": project["id"], "subject": "Export stops", **fields}}
        return redmine.manager.api("POST", "/issues", body)["issue"]["id"]

    return create


@pytest.fixture
def front(proxy, redmine):
    return proxy(redmine.url)


@pytest.fixture
async def manager(connect, front, redmine):
    return await connect(redmine=(front.url, redmine.manager.key))


def held(redmine, issue, part):
    return redmine.admin.api("GET", f"/issues/{issue}", params={"include": part})["issue"].get(part, [])


def lose_the_reply(request):
    request.forward()


async def test_relations_are_added_and_removed(redmine_agent, redmine, create):
    first, second, third = create(), create(), create()
    link = {"issueId": first, "relatedIssueId": second, "relationType": "blocked by"}
    added = await redmine_agent.json("addIssueRelation", **link)
    assert (added["relationType"], added["relatedIssueId"]) == ("blocked_by", second)
    assert [(r["issue_id"], r["relation_type"]) for r in held(redmine, first, "relations")] == [(second, "blocks")]
    assert "already" in await redmine_agent.error("addIssueRelation", **link)
    assert "drops the delay" in await redmine_agent.error("addIssueRelation", **link, delay=2)
    assert "no issues/999999" in await redmine_agent.error("addIssueRelation", issueId=first, relatedIssueId=999999)
    await redmine_agent.json("addIssueRelation", issueId=third, relatedIssueId=second, relationType="follows", delay=2)
    assert held(redmine, third, "relations")[0]["delay"] == 2

    relation = added["relationId"]
    assert "shows no relation" in await redmine_agent.error("removeIssueRelation", issueId=third, relationId=relation)
    await redmine_agent.json("removeIssueRelation", issueId=first, relationId=relation)
    assert held(redmine, first, "relations") == []


async def test_watchers_are_confirmed(manager, front, redmine, create):
    issue = create()
    assert (await manager.json("addIssueWatcher", issueId=issue, user="reporter"))["watching"]
    assert [watcher["id"] for watcher in held(redmine, issue, "watchers")] == [redmine.reporter.id]
    assert (await manager.json("removeIssueWatcher", issueId=issue, user="reporter account"))["watching"] is False
    assert held(redmine, issue, "watchers") == []
    assert "does not watch" in await manager.error("removeIssueWatcher", issueId=issue, user="me")
    assert "no person" in await manager.error("addIssueWatcher", issueId=issue, user="999999")
    front.on("POST", "watchers", Answer(204))
    assert "does not watch" in await manager.error("addIssueWatcher", issueId=issue, user="me")


async def test_a_watcher_that_cannot_be_seen_is_not_claimed(connect, redmine, project):
    user = redmine.add_user("notifier")
    role = redmine.ruby("Role.create!(name: 'Notifier', permissions: [:view_issues, :add_issue_watchers]).id")
    membership = {"membership": {"user_id": user.id, "role_ids": [role]}}
    redmine.admin.api("POST", f"/projects/{project['id']}/memberships", membership)
    issue = redmine.manager.api("POST", "/issues", {"issue": {"project_id": project["id"], "subject": "A"}})["issue"]
    agent = await connect(redmine=(redmine.url, user.key))
    reply = await agent.json("addIssueWatcher", issueId=issue["id"], user="reporter")
    assert "watching" not in reply
    assert "could not be checked" in reply["unconfirmed"]


async def test_a_note_is_edited(manager, connect, front, redmine, create):
    reporter = await connect(redmine=(redmine.url, redmine.reporter.key))
    issue = create()
    redmine.developer.api("PUT", f"/issues/{issue}", {"issue": {"notes": "Frist"}})
    note = {"issueId": issue, "journalId": held(redmine, issue, "journals")[0]["id"]}
    assert "set_notes_private" in await reporter.error("updateIssueNote", **note, notes="X", privateNotes=True)
    assert "forbidden" in await reporter.error("updateIssueNote", **note, notes="X")
    assert "blank" in await manager.error("updateIssueNote", **note, notes=" ")
    assert "shows no journal" in await manager.error("updateIssueNote", **note | {"issueId": create()}, notes="X")
    assert (await manager.json("updateIssueNote", **note, notes="First", privateNotes=True))["privateNotes"]
    assert [(j["notes"], j["private_notes"]) for j in held(redmine, issue, "journals")] == [("First", True)]
    front.on("PUT", "journals", Answer(204))
    assert "not as asked" in await manager.error("updateIssueNote", **note, notes="Second")


async def test_a_right_that_was_just_withdrawn_publishes_no_edit(connect, redmine, project):
    user = redmine.add_user("annotator")
    rights = "%i[view_issues add_issue_notes edit_own_issue_notes]"
    role = redmine.ruby(f"Role.create!(name: 'Annotator', permissions: {rights} + [:set_notes_private]).id")
    membership = {"membership": {"user_id": user.id, "role_ids": [role]}}
    redmine.admin.api("POST", f"/projects/{project['id']}/memberships", membership)
    issue = redmine.manager.api("POST", "/issues", {"issue": {"project_id": project["id"], "subject": "A"}})["issue"]
    agent, at = await connect(redmine=(redmine.url, user.key)), {"issueId": issue["id"]}
    at["journalId"] = (await agent.json("updateIssue", **at, notes="Public"))["journalId"]
    redmine.ruby(f"Role.find({role}).update!(permissions: {rights})")
    assert "set_notes_private" in await agent.error("updateIssueNote", **at, notes="Secret", privateNotes=True)
    assert [journal["notes"] for journal in held(redmine, issue["id"], "journals")] == ["Public"]


async def test_deleting_says_what_went_too(manager, redmine_agent, redmine, create):
    parent = create()
    leaf = create(parent_issue_id=create(parent_issue_id=parent))
    redmine.manager.api("POST", "/time_entries", {"time_entry": {"issue_id": leaf, "hours": 1.5, "activity_id": 9}})
    assert "forbidden" in await redmine_agent.error("deleteIssue", issueId=parent)
    reply = await manager.json("deleteIssue", issueId=parent)
    assert reply["deleted"] == f"issue #{parent} with 2 subtasks and 1.5 h of logged time"
    assert reply.keys() == {"deleted", "cannotUndo"}
    assert redmine.admin.api("GET", "/issues", params={"issue_id": f"{parent},{leaf}"})["issues"] == []


async def test_lost_replies_are_looked_up_and_never_resent(manager, front, create):
    issue, other = create(), create()
    for method in ("POST", "DELETE"):
        front.on(method, "", lose_the_reply)
    added = await manager.json("addIssueRelation", issueId=issue, relatedIssueId=other)
    await manager.json("removeIssueRelation", issueId=issue, relationId=added["relationId"])
    await manager.json("addIssueWatcher", issueId=issue, user="me")
    await manager.json("deleteIssue", issueId=issue)
    assert [sent.method for sent in front.requests if sent.method != "GET"] == ["POST", "DELETE"] * 2


async def test_time_per_status(redmine_agent, redmine, create):
    issue = create()
    for status in (2, 4, 2, 5):
        redmine.manager.api("PUT", f"/issues/{issue}", {"issue": {"status_id": status}})
    redmine.ruby(f"""
        issue, start = Issue.find({issue}), Time.utc(2020, 1, 1)
        issue.update_columns(created_on: start)
        issue.journals.order(:id).zip([1, 3, 7, 15]) {{ |j, hours| j.update_columns(created_on: start + hours.hours) }}
    """)
    reply = await redmine_agent.json("getIssueStatusHistory", issueId=issue)
    *earlier, last = reply["totals"]
    expected = [("New", 1, 1), ("In Progress", 10, 2), ("Feedback", 4, 1)]
    assert [(total["status"], total["hours"], total["stays"]) for total in earlier] == expected
    assert (last["status"], last["closed"]) == ("Closed", True)


async def test_an_issue_is_a_resource(redmine_agent, create):
    issue = create(description="It stops.")
    contents = (await redmine_agent.client.read_resource(f"redmine://issue/{issue}")).contents
    assert contents[1].text == "It stops."
    assert (await redmine_agent.resource(f"redmine://issue/{issue}"))["subject"] == "Export stops"
