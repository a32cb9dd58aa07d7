"""getIssue, and the reads that its markers name."""

import json
import secrets
import threading
from types import SimpleNamespace

import pytest

from tests.support.agent import next_call
from tests.support.proxy import Answer
from tests.support.redmine import WITH_PLUGINS, Board

PARAGRAPH = "The export stops after the first page. " * 20


@pytest.fixture(scope="module")
def site(redmine):
    project = redmine.add_project()

    def create(subject, **fields):
        body = {"issue": {"project_id": project["id"], "subject": subject, **fields}}
        return redmine.manager.api("POST", "/issues", body)["issue"]["id"]

    def update(issue_id, **fields):
        redmine.manager.api("PUT", f"/issues/{issue_id}", {"issue": fields})

    def add(kind, path, **fields):
        return redmine.admin.api("POST", f"/projects/{project['id']}/{path}", {kind: fields})[kind]["id"]

    return SimpleNamespace(project=project, create=create, update=update, add=add)


@pytest.fixture(scope="module")
def story(redmine, site):
    """An issue whose history holds only values that it no longer has."""
    locked = redmine.add_user("tester")
    site.add("membership", "memberships", user_id=locked.id, role_ids=[redmine.roles["Developer"]])
    issue = site.create(
        "Export stops",
        description=f"Steps\n{PARAGRAPH}Seen on Monday. {PARAGRAPH}",
        assigned_to_id=locked.id,
        priority_id=1,
        fixed_version_id=site.add("version", "versions", name="1.0"),
        category_id=site.add("issue_category", "issue_categories", name="Reports"),
    )
    site.update(issue, status_id=2, tracker_id=2, priority_id=3, assigned_to_id=redmine.developer.id, notes="Taken.")
    site.update(issue, fixed_version_id="", category_id="", uploads=[redmine.manager.upload("log.txt", b"line")])
    site.update(issue, description=f"Steps\n{PARAGRAPH}Seen on Friday. {PARAGRAPH}")
    site.update(issue, notes="For managers only", private_notes=True)
    redmine.admin.api("PUT", f"/users/{locked.id}", {"user": {"status": 3}})
    redmine.ruby(f"User.find({redmine.reporter.id}).pref.update(comments_sorting: 'desc')")
    return issue


@pytest.fixture
async def reporter(connect, redmine):
    return await connect(redmine=(redmine.url, redmine.reporter.key))


async def test_history_is_in_names_and_in_order(reporter, redmine, story):
    issue = await reporter.json("getIssue", issueId=f"#{story}")

    taken, attached, edited = issue["journals"]
    assert (taken["author"], taken["notes"]) == ("Manager Account", "Taken.")
    assert set(taken["changes"]) == {
        "status: New → In Progress",
        "tracker: Bug → Feature",
        "priority: Low → High",
        "assignee: Tester Account → Developer Account",
    }
    (file,) = issue["attachments"]
    assert set(attached["changes"]) == {"version: -1.0", "category: -Reports", f"attachment {file['id']}: +log.txt"}
    assert edited["changes"] == ["description edited"]
    title, removed, added = edited["diff"].splitlines()
    assert title == "@ description" and removed.startswith("-…") and "Monday" in removed and "Friday" in added
    assert len(edited["diff"]) < 200


async def test_fields_match_what_the_server_holds(redmine_agent, redmine, story):
    held = redmine.developer.api("GET", f"/issues/{story}", params={"include": "allowed_statuses"})["issue"]

    issue = await redmine_agent.json("getIssue", issueId=story)
    text = await redmine_agent.text("getIssue", issueId=story)

    assert (issue["description"], issue["assignee"]) == (held["description"], "Developer Account")
    assert {*issue["allowedStatuses"], issue["status"]} == {status["name"] for status in held["allowed_statuses"]}
    assert f"updatedOn: {held['updated_on']}\n" in text
    assert "description edited\n=== diff:\n@ description\n" in text


async def test_a_private_note_is_marked_for_those_who_may_see_it(connect, redmine, story):
    manager = await connect(redmine=(redmine.url, redmine.manager.key))
    newest = (await manager.json("getIssue", issueId=story))["journals"][-1]
    assert (newest["notes"], newest["privateNotes"]) == ("For managers only", True)


async def test_every_look_up_is_sent_in_the_third_round(connect, proxy, redmine, story):
    front = proxy(redmine.url)
    agent = await connect(redmine=(front.url, redmine.reporter.key))
    await agent.text("getIssue", issueId=story)
    together = threading.Barrier(len(front.requests) - 5, timeout=30)  # the first round also asks two plugins
    assert together.parties > 3

    def once_all_have_come(request):
        together.wait()
        return request.forward()

    front.on("GET", rf"^(?!/my/account|/projects\.json|/issues/{story})", once_all_have_come)
    assert (await agent.json("getIssue", issueId=story))["id"] == story


async def test_linked_issues_show_their_states_and_hidden_ones_nothing(reporter, redmine, site):
    parent = site.create("Secret parent", is_private=True)
    issue, blocker = site.create("Release", parent_issue_id=parent), site.create("Certificate")
    child = site.create("Build", parent_issue_id=issue)
    grandchild = site.create("Sign", parent_issue_id=child)
    site.create("Secret child", parent_issue_id=issue, is_private=True)
    site.update(grandchild, status_id=5)
    relation = {"relation": {"issue_to_id": issue, "relation_type": "blocks"}}
    relation_id = redmine.manager.api("POST", f"/issues/{blocker}/relations", relation)["relation"]["id"]

    told = await reporter.json("getIssue", issueId=issue)

    assert "Secret" not in json.dumps(told)
    assert told["parent"] == {"id": parent}
    assert told["subtasks"] == await reporter.walk("listSubtasks", issueId=issue, limit=1)
    assert told["subtasks"] == [
        {"id": child, "subject": "Build", "status": "New"},
        {"id": grandchild, "subject": "Sign", "status": "Closed", "closed": True, "parentId": child},
    ]
    assert told["relations"] == await reporter.walk("listIssueRelations", issueId=issue)
    assert told["relations"] == [
        {
            "relationType": "blocked_by",
            "relatedIssueId": blocker,
            "subject": "Certificate",
            "status": "New",
            "relationId": relation_id,
        }
    ]
    assert told["journals"][-1]["changes"] == [f"blocked_by: +#{blocker}"]
    assert (await reporter.json("getIssue", issueId=blocker))["relations"][0]["relationType"] == "blocks"
    assert (await reporter.error("getIssue", issueId=parent)).startswith("forbidden")


async def whole(agent, record, field, continued_in=None):
    text, continued_in = record[field], continued_in or field
    while marker := record.get(f"{field}Truncated"):
        tool, arguments = next_call(marker)
        record, field = await agent.json(tool, **arguments), continued_in
        text += record[field]
    return text


async def test_all_that_is_cut_can_be_had_through_the_markers(connect, redmine, site):
    long = "".join(f"Zeile {number}: größer\r\n" for number in range(400)).strip()
    suffix = secrets.token_hex(3)
    log, browsers = redmine.ruby(f"""
        common = {{trackers: Tracker.all, project_ids: [{site.project["id"]}]}}
        [IssueCustomField.create!(name: 'Log {suffix}', field_format: 'text', **common).id,
         IssueCustomField.create!(name: 'Browsers {suffix}', field_format: 'list', multiple: true,
                                  possible_values: %w[Firefox Safari], **common).id]""")
    issue = site.create("Long", description="Short")
    values = [{"id": log, "value": long}, {"id": browsers, "value": ["Firefox", "Safari"]}]
    uploads = [redmine.manager.upload("a.txt", b"a")]
    site.update(issue, description=long, notes=long, custom_fields=values, uploads=uploads)
    redmine.ruby(f"""
        issue = Issue.find({issue})
        60.times {{ |n| Journal.create!(journalized: issue, user: issue.author, notes: "Note #{{n}} " * 9) }}
        repository = Repository::Git.new(project: issue.project, url: '/none', is_default: true)
        repository.save!(validate: false)
        Changeset.create!(repository: repository, revision: 'abc123', committed_on: Time.now,
                          comments: "line\\n" * 2000)
                 .issues << issue
        nil""")
    agent = await connect(redmine=(redmine.url, redmine.developer.key), max_reply_bytes=5000)

    told = await agent.json("getIssue", issueId=issue)

    assert len((await agent.text("getIssue", issueId=issue)).encode()) <= 5000
    assert told["customFields"] == {f"Browsers {suffix}": ["Firefox", "Safari"]}
    assert await whole(agent, told, "description", "value") == long
    assert await whole(agent, told["longFields"][0], "value") == long
    assert await whole(agent, told["changesets"][0], "message") == ("line\n" * 2000).strip()
    assert [c["revision"] for c in await agent.walk("listIssueChangesets", issueId=issue)] == ["abc123"]
    assert await agent.walk("listIssueAttachments", issueId=issue) == told["attachments"]
    assert told["journals"][-1]["notes"].startswith("Note 59 ")
    tool, arguments = next_call(told["journalsTruncated"])
    assert arguments["limit"] == 61 - len(told["journals"])
    first, *notes = await agent.walk(tool, **arguments)
    assert [journal["notes"].split()[1] for journal in notes] == [str(number) for number in range(60)]
    assert {f"Log {suffix} edited", f"Browsers {suffix}: +Safari"} <= set(first["changes"])
    assert await whole(agent, first, "notes") == long
    assert (await whole(agent, first, "diff")).count("+Zeile 399: größer") == 2


async def test_a_wrong_key_is_an_error_even_for_a_public_issue(connect, redmine):
    body = {"issue": {"project_id": redmine.add_project(is_public=True)["id"], "subject": "Public"}}
    issue = redmine.manager.api("POST", "/issues", body)["issue"]["id"]
    anonymous, mistaken = await connect(redmine=(redmine.url,)), await connect(redmine=(redmine.url, "0" * 40))

    assert (await anonymous.json("getIssue", issueId=issue))["subject"] == "Public"
    assert (await mistaken.error("getIssue", issueId=issue)).startswith("unauthenticated")


async def test_what_is_missing_is_not_found(redmine_agent, story):
    assert (await redmine_agent.error("getIssue", issueId=10**9)).startswith("not found")
    assert "no journal" in await redmine_agent.error("getIssueJournal", issueId=story, journalId=10**9)
    assert "no revision" in await redmine_agent.error("getIssueChangeset", issueId=story, revision="abc")


async def test_a_hidden_name_stays_an_id_but_an_outage_is_an_error(connect, proxy, redmine, story):
    front = proxy(redmine.url)
    agent = await connect(redmine=(front.url, redmine.developer.key))

    front.on("GET", "/versions", Answer(403))
    assert "version: -id " in await agent.text("getIssue", issueId=story)
    front.on("GET", "/versions", Answer(503))
    assert (await agent.error("getIssue", issueId=story)).startswith("unavailable")


@pytest.mark.skipif(bool(WITH_PLUGINS), reason="needs a Redmine without plugins")
async def test_absent_plugins_are_asked_for_once_and_never_mentioned(connect, proxy, redmine, project):
    board, front = Board(redmine, project), proxy(redmine.url)
    issue = board.add()
    agent = await connect(redmine=(front.url, redmine.manager.key))
    await agent.json("getWorkload", projectId=board.id)
    for _ in range(2):
        assert not {"note", "checklist", "storyPoints"} & (await agent.json("getIssue", issueId=issue)).keys()
    below = [request.path.split("/")[-1] for request in front.requests if request.path.startswith(f"/issues/{issue}/")]
    assert sorted(below) == ["agile_data.json", "checklists.json"]
    assert "does not have the Checklists" in await agent.error("updateChecklistAndPoints", issueId=issue, add=["A"])
    assert "does not have the Issue Templates" in await agent.error("listIssueTemplates", projectId=board.id)
