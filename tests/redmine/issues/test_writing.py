"""Creating, changing and copying issues, judged by what Redmine then holds."""

import json
import re
import secrets

import pytest

from tests.support.proxy import Answer

pytestmark = pytest.mark.anyio


class Site:
    """One project, with a tracker, a workflow and custom fields of its own."""

    def __init__(self, redmine):
        self.redmine, self.project = redmine, redmine.add_project()
        self.id, self.tracker = self.project["id"], f"Strict {secrets.token_hex(3)}"
        self.other = redmine.add_project(tracker_ids=[2])
        redmine.admin.api("POST", f"/projects/{self.id}/versions", {"version": {"name": "Spring"}})
        redmine.admin.api("POST", f"/projects/{self.id}/issue_categories", {"issue_category": {"name": "Engine"}})

    def add(self, **fields):
        issue = {"project_id": self.id, "tracker_id": 1, "subject": "Seeded", **fields}
        return self.redmine.admin.api("POST", "/issues", {"issue": issue})["issue"]["id"]

    def read(self, issue_id):
        include = {"include": "journals,attachments,children,relations"}
        return self.redmine.admin.api("GET", f"/issues/{issue_id}", params=include)["issue"]

    def notes(self, issue_id):
        return [(j["notes"], j["private_notes"]) for j in self.read(issue_id)["journals"] if j["notes"]]

    def custom(self, issue_id):
        return {field["name"]: field.get("value") for field in self.read(issue_id)["custom_fields"]}

    def count(self):
        query = {"project_id": self.id, "status_id": "*"}
        return self.redmine.admin.api("GET", "/issues", params=query)["total_count"]

    def relate(self, issue_id, kind, other_id):
        relation = {"issue_to_id": other_id, "relation_type": kind}
        self.redmine.admin.api("POST", f"/issues/{issue_id}/relations", {"relation": relation})


@pytest.fixture(scope="module")
def site(redmine):
    return Site(redmine)


@pytest.fixture(scope="module")
def strict(redmine, site):
    """The id of a tracker that has custom fields, no due date, and a priority that is read-only in progress."""
    yield redmine.ruby(f"""
        project, developer = Project.find({site.id}), Role.find_by(name: 'Developer')
        tracker = Tracker.create!(name: '{site.tracker}', default_status_id: 1,
                                  core_fields: Tracker::CORE_FIELDS - ['due_date'])
        tracker.copy_workflow_rules(Tracker.find(1))
        project.trackers << tracker
        WorkflowPermission.create!(tracker: tracker, role: developer, old_status_id: 2,
                                   field_name: 'priority_id', rule: 'readonly')
        field = ->(name, format, more = {{}}) do
          IssueCustomField.create!(name: name, field_format: format, trackers: [tracker], projects: [project], **more)
        end
        field.('Write systems', 'list', multiple: true, possible_values: %w[Linux BSD Mac])
        field.('Write approved', 'bool', is_for_all: true, projects: [])
        field.('Write cost', 'int', is_required: true)
        field.('Write margin', 'string', visible: false, roles: [Role.find_by(name: 'Manager')])
        tracker.id
    """)
    redmine.ruby(f"""
        tracker = Tracker.find_by(name: '{site.tracker}')
        Issue.where(tracker: tracker).destroy_all
        tracker.custom_fields.to_a.each(&:destroy)
        tracker.destroy && true
    """)


@pytest.fixture
def strict_issue(redmine, site, strict):
    cost = redmine.ruby("IssueCustomField.find_by(name: 'Write cost').id")
    return site.add(tracker_id=strict, custom_fields=[{"id": cost, "value": "1"}])


@pytest.fixture
async def manager(connect, redmine):
    return await connect(redmine=(redmine.url, redmine.manager.key))


@pytest.fixture
async def faulty(connect, proxy, redmine):
    between = proxy(redmine.url)
    return between, await connect(redmine=(between.url, redmine.developer.key))


def stored_then(answer):
    return lambda request: (request.forward(), answer)[1]


async def test_every_field_is_set_by_name_changed_and_cleared(redmine_agent, redmine, site):
    parent = site.add()
    fields = {"tracker": "feature", "status": "new", "priority": "HIGH", "assignee": "me"}
    fields |= {"version": "spring", "category": "engine", "parentId": parent, "description": "a\nb"}
    fields |= {"startDate": "3 March 2031", "dueDate": "2031-04-01", "estimatedHours": "1:20", "doneRatio": 30}
    made = await redmine_agent.json("createIssue", projectId=site.project["name"], subject=" Néw & ", **fields)
    held = site.read(made["id"])
    named = ("tracker", "status", "priority", "assigned_to", "fixed_version", "category")
    expected = ["Feature", "New", "High", redmine.developer.name, "Spring", "Engine"]
    assert [held[key]["name"] for key in named] == expected
    plain = ("subject", "description", "start_date", "due_date", "estimated_hours", "done_ratio")
    assert [held[key] for key in plain] == ["Néw &", "a\r\nb", "2031-03-03", "2031-04-01", 1.33, 30]
    assert (held["parent"]["id"], made["stored"]["tracker"]) == (parent, "Feature")

    changed = await redmine_agent.json("updateIssue", issueId=made["id"], subject="Other", estimatedHours="1,5")
    assert changed["changed"] == {"subject": "Other", "estimatedHours": 1.5}

    clear = ["assignee", "version", "category", "parentId", "startDate", "dueDate", "estimatedHours", "description"]
    assert set((await redmine_agent.json("updateIssue", issueId=made["id"], clear=clear))["cleared"]) == set(clear)
    held = site.read(made["id"])
    assert not any(held.get(key) for key in (*named[3:], *plain[1:5], "parent"))


async def test_a_status_with_a_note_gets_a_tiny_reply(redmine_agent, site):
    issue = site.add()
    reply = await redmine_agent.text("updateIssue", issueId=issue, status="resolved", notes="Fixed.\nSee the log.")
    held = site.read(issue)
    assert (held["status"]["name"], site.notes(issue)) == ("Resolved", [("Fixed.\nSee the log.", False)])
    assert "Resolved" in reply
    assert held["updated_on"] in reply
    fields = json.loads(reply)
    assert fields.pop("was") == {"status": "New"} and "Resolved to New" in fields.pop("cannotUndo")
    assert len(json.dumps(fields, separators=(",", ":"))) < 100


async def test_a_forbidden_status_is_refused_before_the_note(redmine_agent, site):
    free, blocked, parent = site.add(), site.add(), site.add()
    site.relate(free, "blocks", blocked)
    site.add(parent_issue_id=parent)
    for issue, status, said in [
        (free, "Rejected", "Allowed: In Progress, Resolved, Feedback, Closed."),
        (free, "Done", "There is no status 'Done'"),
        (blocked, "Closed", "Allowed: In Progress, Resolved, Feedback."),
        (parent, "Closed", "Allowed: In Progress, Resolved, Feedback."),
    ]:
        assert said in await redmine_agent.error("updateIssue", issueId=issue, status=status, notes="Done")
        assert (site.read(issue)["status"]["name"], site.notes(issue)) == ("New", [])
    both = {"issueId": free, "tracker": "Feature", "status": "Rejected"}
    assert "tracker or project first" in await redmine_agent.error("updateIssue", **both, notes="Done")
    assert "status is New, not Rejected. Stored as asked: tracker" in await redmine_agent.error("updateIssue", **both)
    assert site.notes(free) == []


async def test_a_status_dropped_on_creation_is_reported_with_the_id(redmine_agent, site):
    error = await redmine_agent.error("createIssue", projectId=site.id, subject="Early", status="Rejected")
    issue = int(error.split("#")[1].split()[0])
    assert "was created, but not as asked: status is New, not Rejected" in error
    assert site.read(issue)["subject"] == "Early"


async def test_bad_input_stores_nothing(redmine_agent, site, sent):
    issue = site.add()
    for arguments, said in [
        ({"tracker": "Epic"}, "There is no tracker 'Epic'"),
        ({"tracker": "Bug", "projectId": site.other["id"]}, "Choose from: Feature."),
        ({"dueDate": "03/04/2031"}, "YYYY-MM-DD"),
        ({"assignee": "Nobody"}, "There is no person"),
        ({"authorId": 1}, "Unknown argument"),
    ]:
        assert said in await redmine_agent.error("createIssue", **{"projectId": site.id, "subject": "x", **arguments})
        assert said in await redmine_agent.error("updateIssue", issueId=issue, notes="x", **arguments)
    assert "Unknown argument" in await redmine_agent.error("updateIssue", issueId=issue, notes="x", watchers=["me"])
    assert "Nothing to change" in await redmine_agent.error("updateIssue", issueId=issue, notes=" ")
    assert "needs notes" in await redmine_agent.error("updateIssue", issueId=issue, privateNotes=True)
    assert "both given" in await redmine_agent.error("updateIssue", issueId=issue, assignee="me", clear=["assignee"])
    assert {request.method for request in sent} == {"GET"}


async def test_what_is_private_is_never_published(connect, redmine_agent, manager, redmine, site):
    reporter = await connect(redmine=(redmine.url, redmine.reporter.key))
    issue, count = site.add(), site.count()
    secret = {"issueId": issue, "notes": "Secret", "privateNotes": True}
    new = {"projectId": site.id, "subject": "Secret", "private": True}
    assert "set_notes_private" in await reporter.error("updateIssue", **secret)
    assert "set_issues_private" in await redmine_agent.error("updateIssue", issueId=issue, private=True, notes="x")
    assert "set_issues_private" in await redmine_agent.error("createIssue", **new)
    assert (site.notes(issue), site.count()) == ([], count)

    await manager.json("updateIssue", **secret, private=True)
    assert (site.notes(issue), site.read(issue)["is_private"]) == ([("Secret", True)], True)
    assert site.read((await manager.json("createIssue", **new))["id"])["is_private"]


async def test_a_right_that_was_just_withdrawn_publishes_nothing(manager, redmine, site, project):
    issue = site.add(project_id=project["id"])
    await manager.json("updateIssue", issueId=issue, notes="First", privateNotes=True)
    members = redmine.admin.api("GET", f"/projects/{project['id']}/memberships")["memberships"]
    held = next(member["id"] for member in members if member["user"]["id"] == redmine.manager.id)
    redmine.admin.api("PUT", f"/memberships/{held}", {"membership": {"role_ids": [redmine.roles["Reporter"]]}})
    assert "set_notes_private" in await manager.error("updateIssue", issueId=issue, notes="Next", privateNotes=True)
    assert site.notes(issue) == [("First", True)]


async def test_a_user_who_may_only_comment(connect, redmine, site):
    reporter, issue = await connect(redmine=(redmine.url, redmine.reporter.key)), site.add()
    assert "edit_issues" in await reporter.error("updateIssue", issueId=issue, priority="High", notes="Raised")
    assert "manage_subtasks" in await reporter.error("createIssue", projectId=site.id, subject="x", parentId=issue)
    await reporter.json("updateIssue", issueId=issue, notes="Seen")
    assert site.notes(issue) == [("Seen", False)]


async def test_a_non_member_is_told_what_was_dropped(connect, redmine, site):
    public = redmine.add_project(is_public=True)
    outsider, issue = await connect(redmine=(redmine.url, redmine.outsider.key)), site.add(project_id=public["id"])
    assert "set_notes_private" in await outsider.error("updateIssue", issueId=issue, notes="x", privateNotes=True)
    error = await outsider.error("updateIssue", issueId=issue, priority="High", notes="Raised")
    assert "priority is Normal, not High. Stored as asked: notes" in error
    assert site.notes(issue) == [("Raised", False)]
    redmine.admin.api("DELETE", f"/projects/{public['id']}")


async def test_a_note_without_the_right_to_comment_is_refused(connect, redmine, site):
    user, issue = redmine.add_user(f"editor{secrets.token_hex(2)}"), site.add()
    redmine.ruby(f"""
        role = Role.create!(name: '{user.login}', permissions: %i[view_issues edit_issues])
        Member.create!(project_id: {site.id}, user_id: {user.id}, roles: [role]).id
    """)
    editor = await connect(redmine=(redmine.url, user.key))
    assert "add_issue_notes" in await editor.error("updateIssue", issueId=issue, subject="Other", notes="Why")
    assert site.read(issue)["subject"] == "Seeded"
    redmine.ruby(f"User.find({user.id}).destroy && Role.find_by(name: '{user.login}').destroy && true")


async def test_fields_that_a_parent_derives_are_named(redmine_agent, site):
    parent = site.add()
    site.add(parent_issue_id=parent)
    fields = {"priority": "High", "dueDate": "2099-01-01", "doneRatio": 50, "subject": "Other"}
    error = await redmine_agent.error("updateIssue", issueId=parent, **fields)
    for said in ("priority is Normal", "dueDate is empty", "doneRatio is 0", "Stored as asked: subject"):
        assert said in error
    assert "change its subtasks" in error and "lack the right" not in error


async def test_what_a_subtask_does_to_its_parent_is_told(connect, redmine, site):
    manager, parent = await connect(redmine=(redmine.url, redmine.manager.key)), site.add(priority_id=3)
    child = await manager.json("createIssue", projectId=site.id, subject="Test it", parentId=parent)
    assert child["parentChanged"]["priority"] == "High → Normal"
    assert redmine.manager.api("GET", f"/issues/{parent}")["issue"]["priority"]["name"] == "Normal"
    raised = await manager.json("updateIssue", issueId=child["id"], priority="Urgent", notes="Now", privateNotes=True)
    assert (raised["parentChanged"], raised["privateNotes"]) == ({"priority": "Normal → Urgent"}, True)


async def test_an_offset_past_the_end_is_refused(redmine_agent, site):
    issue = site.add(description="Short")
    assert "past the text's 5" in await redmine_agent.error("getIssueField", issueId=issue, offset=6)


async def test_read_only_and_disabled_fields(redmine_agent, site, strict_issue):
    error = await redmine_agent.error("updateIssue", issueId=strict_issue, dueDate="2099-01-01", notes="Later")
    assert f"{site.tracker} has no dueDate" in error
    error = await redmine_agent.error("updateIssue", issueId=strict_issue, status="In Progress", priority="High")
    assert "priority is Normal, not High. Stored as asked: status" in error
    assert site.notes(strict_issue) == []


async def test_custom_fields_by_name(redmine_agent, site, strict_issue):
    values = {"write systems": ["Mac", "Linux"], "WRITE APPROVED": True, "Write cost": 12}
    made = await redmine_agent.json(
        "createIssue", projectId=site.id, subject="x", tracker=site.tracker, customFields=values
    )
    held = site.custom(made["id"])
    assert (set(held["Write systems"]), held["Write approved"], held["Write cost"]) == ({"Linux", "Mac"}, "1", "12")
    for name, value, stored in [
        ("Write systems", "BSD", ["BSD"]),
        ("Write systems", [], []),
        ("Write approved", False, "0"),
        ("Write approved", "Yes", "1"),
        ("Write approved", None, ""),
        ("Write approved", "true", "1"),
    ]:
        await redmine_agent.json("updateIssue", issueId=made["id"], customFields={name: value})
        assert site.custom(made["id"])[name] == stored


async def test_unknown_hidden_and_required_custom_fields(redmine_agent, site, strict_issue):
    new, count = {"projectId": site.id, "subject": "x", "tracker": site.tracker}, site.count()
    for name in ("Colour", "Write margin"):
        refusal = f"There is no custom field '{name}'"
        assert refusal in await redmine_agent.error("createIssue", **new, customFields={name: "1"})
        assert refusal in await redmine_agent.error("updateIssue", issueId=strict_issue, customFields={name: "1"})
    error = await redmine_agent.error("createIssue", **new)
    assert "Write cost cannot be blank" in error
    assert "customFields" in error
    assert site.count() == count


async def test_the_first_issue_of_a_project_finds_shared_fields(redmine_agent, redmine, site, strict, strict_issue):
    new = {"projectId": redmine.add_project(tracker_ids=[strict])["id"], "subject": "First"}
    error = await redmine_agent.error("createIssue", **new, customFields={"Write approved": True, "Write cost": 3})
    assert "no custom field 'Write cost'. Choose from: Write approved" in error
    made = await redmine_agent.json("createIssue", **new, customFields={"Write approved": True})
    assert site.custom(made["id"]) == {"Write approved": "1"}


async def test_a_failing_look_up_names_the_field_and_writes_nothing(faulty, site):
    between, agent = faulty
    between.on("GET", r"/issues\.json", Answer(500))
    error = await agent.error("createIssue", projectId=site.id, subject="x", customFields={"Write cost": 1})
    assert "Could not look up the custom field Write cost" in error
    assert {request.method for request in between.requests} == {"GET"}


async def test_a_move_tells_what_it_cost(redmine_agent, redmine, site):
    hidden = redmine.admin.api("POST", "/projects", {"project": {"name": "h", "identifier": f"h{site.id}"}})["project"]
    redmine.admin.api("PUT", f"/projects/{hidden['id']}", {"project": {"is_public": False}})
    issue, related = site.add(), site.add()
    site.relate(issue, "relates", related)
    await redmine_agent.json("updateIssue", issueId=issue, version="Spring")
    assert "forbidden" in await redmine_agent.error("updateIssue", issueId=issue, projectId=hidden["id"], notes="x")
    moved = await redmine_agent.json("updateIssue", issueId=issue, projectId=site.other["identifier"], acceptLoss=True)
    assert moved["changed"] == {"project": site.other["name"], "tracker": "Feature"}
    assert (moved["cleared"], moved["noLongerRelated"]) == (["version"], [related])
    assert (site.read(issue)["project"]["id"], site.notes(issue)) == (site.other["id"], [])


async def test_updated_on_guards_a_write(redmine_agent, site):
    issue = site.add()
    error = await redmine_agent.error("updateIssue", issueId=issue, notes="Old", updatedOn="2020-01-01T00:00:00Z")
    assert error.startswith("conflict")
    read = await redmine_agent.json("getIssue", issueId=issue)
    first = await redmine_agent.json("updateIssue", issueId=issue, notes="A", updatedOn=read["updatedOn"])
    await redmine_agent.json("updateIssue", issueId=issue, notes="B", updatedOn=first["updatedOn"])
    assert site.notes(issue) == [("A", False), ("B", False)]


@pytest.mark.parametrize("answer", [Answer(404), Answer(502), None])
async def test_a_lost_answer_is_looked_up_and_never_resent(faulty, site, answer):
    (between, agent), count = faulty, site.count()
    new = {"projectId": site.id, "subject": "Twice"}
    between.on("POST", "issues", stored_then(answer))
    between.on("PUT", "issues", stored_then(answer))
    issue = int(re.search(r"possible duplicate: issue #(\d+)", await agent.error("createIssue", **new))[1])
    assert "possible duplicate: journal" in await agent.error("updateIssue", issueId=issue, notes="Once")
    assert (await agent.json("updateIssue", issueId=issue, priority="High"))["changed"] == {"priority": "High"}

    between.on("POST", "issues", lambda _: answer)
    between.on("PUT", "issues", lambda _: answer)
    assert "has not shown up" in await agent.error("createIssue", **new)
    assert "has not shown up" in await agent.error("updateIssue", issueId=issue, notes="Once")
    assert (site.count(), site.notes(issue)) == (count + 1, [("Once", False)])
    assert sum(request.method != "GET" for request in between.requests) == 5


@pytest.mark.parametrize("status", [401, 429, 500])
async def test_an_outage_after_an_accepted_write_leaves_its_outcome_unknown(connect, proxy, redmine, site, status):
    between, issue = proxy(redmine.url), site.add()
    agent = await connect(redmine=(between.url, redmine.admin.key), access="full")

    def store_and_go_down(request):
        between.on("GET", "issues", Answer(status, headers={"retry-after": "3600"}), times=1)
        return request.forward()

    between.on("DELETE", "", store_and_go_down)
    between.on("PUT", "issues", store_and_go_down)
    errors = [await agent.error("updateIssue", issueId=issue, notes="Once")]
    assert site.notes(issue) == [("Once", False)]
    errors.append(await agent.error("deleteIssue", issueId=issue))
    assert all(error.startswith("outcome unknown") and "accepted" in error for error in errors), errors
    recorded = (await agent.json("list_my_changes", limit=2))["items"]
    assert all(row["outcome"] == "outcome unknown" for row in recorded)


async def test_an_update_that_cannot_be_read_back_is_not_called_a_failure(faulty, site):
    (between, agent), issue = faulty, site.add()
    between.on("PUT", "issues", lambda request: (between.on("GET", "issues", Answer(403)), request.forward())[1])
    assert "accepted the update" in await agent.error("updateIssue", issueId=issue, notes="Bye")
    assert site.notes(issue) == [("Bye", False)]


async def test_copy(redmine_agent, manager, redmine, site):
    original = site.add(description="Steps", uploads=[redmine.admin.upload("log.txt", b"log")])
    site.add(parent_issue_id=original, subject="Child")
    assert "copy_issues" in await redmine_agent.error("copyIssue", issueId=original)

    copy = await manager.json("copyIssue", issueId=original, subject="Again", assignee="me")
    held = site.read(copy["id"])
    assert copy["unlikeOriginal"] == {"subject": "Again", "assignee": redmine.manager.name}
    assert (held["description"], held["attachments"][0]["filename"]) == ("Steps", "log.txt")
    assert (held["children"][0]["subject"], held["relations"][0]["issue_id"]) == ("Child", original)

    bare = {"attachments": False, "subtasks": False, "link": False}
    copy = await manager.json("copyIssue", issueId=original, projectId=site.other["id"], **bare)
    held = site.read(copy["id"])
    assert copy["unlikeOriginal"] == {"project": site.other["name"], "tracker": "Feature"}
    assert not any(held.get(key) for key in ("attachments", "children", "relations"))


async def test_subtasks_that_a_copy_left_behind_are_reported(connect, proxy, redmine, site):
    between, original = proxy(redmine.url), site.add()
    site.add(parent_issue_id=original)

    def without_subtasks(request):
        request.body = json.dumps({**request.json(), "copy_subtasks": None}).encode()
        return request.forward()

    between.on("POST", "issues", without_subtasks)
    agent = await connect(redmine=(between.url, redmine.manager.key))
    assert "subtasks is 0, not 1" in await agent.error("copyIssue", issueId=original)


async def test_a_subject_that_is_open_already_is_pointed_out(connect, proxy, redmine, board):
    front, subject = proxy(redmine.url), 'Crash: "a|b" in 100% of runs'
    same = board.add(subject=subject)
    board.add(subject=f"{subject} too")
    board.change(board.add(subject=subject), status_id=5)
    agent = await connect(redmine=(front.url, redmine.manager.key))
    new = await agent.json("createIssue", projectId=board.id, subject=subject.upper().replace(" ", "  "))
    assert new["openWithSameSubject"] == [same] and board.read(new["id"])
    front.on("GET", "/issues.json", lambda request: Answer(500) if "subject" in request.query else request.forward())
    new = await agent.json("createIssue", projectId=board.id, subject=subject)
    assert "openWithSameSubject" not in new and board.read(new["id"])["subject"] == subject
