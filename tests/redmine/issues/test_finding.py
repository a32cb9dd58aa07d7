"""listIssues and searchAll."""

import re
import secrets
from types import SimpleNamespace

import pytest

from tests.support.proxy import Answer

FILLER = "Nothing of interest is said here. " * 40


@pytest.fixture(scope="module")
def site(redmine):
    project = redmine.add_project()
    path, tag = f"/projects/{project['id']}", secrets.token_hex(3)
    area, plain, urgent, query = redmine.ruby(f"""
        project = Project.find({project["id"]})
        fields = [["Area", "string", true], ["Plain", "string", false], ["Hot", "bool", true]].map do |name, kind, on|
          IssueCustomField.create!(
            name: name + " {tag}", field_format: kind, is_filter: on, trackers: Tracker.all, projects: [project]
          )
        end
        query = IssueQuery.new(name: "Features {tag}", project: project, user: User.find(1), visibility: 2)
        query.add_filter("tracker_id", "=", ["2"])
        query.save!
        [*fields, query].map {{ |made| {{id: made.id, name: made.name}} }}
    """)
    version = redmine.admin.api("POST", f"{path}/versions", {"version": {"name": "1.0"}})["version"]["id"]

    def create(subject, user=redmine.manager, values=(), **fields):
        fields["custom_fields"] = [{"id": field["id"], "value": value} for field, value in values]
        return user.api("POST", f"{path}/issues", {"issue": {"subject": subject, **fields}})["issue"]["id"]

    bug = create(
        "Export stops",
        values=[(area, "!a|b"), (urgent, "1")],
        assigned_to_id=redmine.developer.id,
        fixed_version_id=version,
        description=f"{FILLER}The Zeppelin landed. {FILLER}",
    )
    done = create("Import is slow")
    feature = create("Dark mode", redmine.reporter, [(area, "!a|b"), (plain, "x")], tracker_id=2, priority_id=3)
    redmine.manager.api("PUT", f"/issues/{done}", {"issue": {"status_id": 6, "notes": f"{FILLER}A quokka did it."}})
    redmine.manager.api("PUT", f"{path}/wiki/Größe_plan", {"wiki_page": {"text": f"{FILLER}zeppelin hangar"}})
    names = {"area": area["name"], "plain": plain["name"], "urgent": urgent["name"]}
    return SimpleNamespace(project=project["identifier"], bug=bug, done=done, feature=feature, query=query, **names)


async def test_filters_take_names(redmine_agent, site):
    for filters, expected in [
        ({}, [site.feature, site.bug]),
        ({"status": "closed"}, [site.done]),
        ({"status": "new, REJECTED", "sort": "Subject desc"}, [site.done, site.bug, site.feature]),
        ({"tracker": "feature"}, [site.feature]),
        ({"priority": "high"}, [site.feature]),
        ({"assignee": "me"}, [site.bug]),
        ({"assignee": "none"}, [site.feature]),
        ({"author": "reporter"}, [site.feature]),
        ({"version": "1.0"}, [site.bug]),
        ({"subject": "stops export"}, [site.bug]),
        ({"updatedSince": "1 Jan 2999"}, []),
        ({"customFields": {site.urgent: True}}, [site.bug]),
        ({"customFields": {site.urgent: "true"}}, [site.bug]),
        ({"customFields": {site.area.upper(): "!a|b"}, "limit": 1}, [site.feature, site.bug]),
        ({"customFields": {site.area: None}, "status": "all"}, [site.done]),
    ]:
        rows = await redmine_agent.walk("listIssues", projectId=site.project, **filters)
        assert [row["id"] for row in rows] == expected, filters


async def test_what_redmine_would_ignore_is_refused(redmine_agent, site):
    for arguments, said in [
        ({"customFields": {site.plain: "x"}}, f"ignores the filter on {site.plain}"),
        ({"customFields": {site.plain: "x"}, "limit": 1}, "ignores the filter"),  # the one row does match
        ({"customFields": {"cf_99999": "x"}}, "ignores the filter"),
        ({"customFields": {"Colour": "x"}}, site.area),
        ({"sort": "votes:desc"}, "updated_on"),
        ({"sort": "id,status,tracker,subject"}, "at most 3"),
        ({"tracker": "Epic"}, "Bug, Feature"),
        ({"queryId": site.query["id"], "assignee": "me"}, "ignores assignee beside queryId"),
    ]:
        assert said in await redmine_agent.error("listIssues", projectId=site.project, **arguments)


async def test_a_projects_saved_query_runs_by_name_or_id(redmine_agent, site):
    for typed in (site.query["name"].lower(), site.query["id"]):
        assert [row["id"] for row in await redmine_agent.walk("listIssues", queryId=typed)] == [site.feature]


async def test_what_all_rows_share_is_said_once(redmine_agent, site):
    assert (await redmine_agent.text("listIssues", projectId=site.project)).splitlines() == [
        "(2) id\tsubject\ttracker\tpriority\tassignee\tversion",
        f"{site.feature}\tDark mode\tFeature\tHigh",
        f"{site.bug}\tExport stops\tBug\tNormal\tDeveloper Account\t1.0",
        f'note: Open issues only. Rows shown share {{"project":"{site.project}","status":"New"}}',
    ]


async def test_closed_is_known_where_an_issue_does_not_say(connect, proxy, redmine, site):
    front = proxy(redmine.url)
    front.on("GET", "^/issues", lambda sent: Answer(200, re.sub(rb',"is_closed":\w+', b"", sent.forward().body)))
    agent = await connect(redmine=(front.url, redmine.developer.key))
    rows = await agent.walk("listIssues", projectId=site.project, status="all")
    assert [row["id"] for row in rows if row.get("closed")] == [site.done]
    assert (await agent.json("getIssue", issueId=site.done))["closed"]
    assert (await agent.json("getProjectSummary", projectId=site.project))["closed"] == 1
    assert (await agent.json("getBlockerChain", issueId=site.done))["openInChain"] == 0


async def test_search_gives_snippets_and_handles(redmine_agent, site):
    hits = await redmine_agent.walk("searchAll", searchQuery="zeppelin", projectId=site.project, limit=1)
    issue, page = sorted(hits, key=lambda hit: hit["kind"])
    assert (issue["issueId"], page["projectId"], page["pageTitle"]) == (site.bug, site.project, "Größe_plan")
    assert all("zeppelin" in hit["snippet"].lower() and len(hit["snippet"]) < 170 for hit in hits)
    assert await redmine_agent.walk("searchAll", searchQuery="“zeppelin hangar”", kinds="wiki") != []
    assert await redmine_agent.walk("searchAll", searchQuery="zeppelin", projectId=site.project, kinds="wiki") == [page]

    (hit,) = await redmine_agent.walk("searchAll", searchQuery="quokka", projectId=site.project)
    assert (hit["kind"], hit["closed"], "closed" in issue) == ("issue", True, False)
    assert hit["snippet"].endswith("A quokka did it.")
    assert "quokka" in await redmine_agent.text("getIssueJournal", issueId=hit["issueId"], journalId=hit["journalId"])


async def test_search_says_that_it_does_not_read_files(redmine_agent, redmine, project):
    issue = {"project_id": project["id"], "subject": "A", "uploads": [redmine.admin.upload("okapi.txt", b"tapir")]}
    redmine.admin.api("POST", "/issues", {"issue": issue})
    at = {"projectId": project["id"]}
    assert "okapi.txt" in await redmine_agent.text("searchAll", **at, searchQuery="okapi")
    assert "contents were not searched" in await redmine_agent.text("searchAll", **at, searchQuery="tapir")
    assert "Files were not" in await redmine_agent.text("searchAll", **at, searchQuery="okapi", attachments=False)


async def test_search_tells_what_it_did_not_look_for(redmine_agent, site):
    reply = await redmine_agent.json("searchAll", searchQuery="a nothing of interest is said unicorn")
    assert reply["items"]
    assert "Not searched for: a unicorn." in reply["note"]
    assert f'getIssue({{"issueId":{site.bug}}})' in await redmine_agent.text("searchAll", searchQuery=f"#{site.bug}")
    rows = await redmine_agent.json("listIssues", projectId=site.project, subject="ex xp po or rt unicorn")
    assert [row["id"] for row in rows["items"]] == [site.bug]
    assert "Not searched for: unicorn." in rows["note"]
    assert "2 letters" in await redmine_agent.error("searchAll", searchQuery="a")


async def test_a_kind_that_is_switched_off_finds_nothing(redmine_agent, redmine):
    project = redmine.add_project(enabled_module_names=["issue_tracking"])
    redmine.manager.api("POST", "/issues", {"issue": {"project_id": project["id"], "subject": "Walrus"}})
    assert await redmine_agent.walk("searchAll", searchQuery="walrus", projectId=project["id"], kinds=["wiki"]) == []


async def test_a_sorted_list_shows_its_sort_fields(manager, board):
    category = board.post("issue_categories", "issue_category", name="Backend")
    parent = board.add()
    board.add(
        subject="Child", parent_issue_id=parent, category_id=category, estimated_hours=2.5, start_date="2026-01-05"
    )
    at = {"projectId": board.id, "subject": "Child"}
    (plain,) = await manager.walk("listIssues", **at)
    for sort, shown in [
        ("parent,category:desc,start_date", {"parentId": parent, "category": "Backend", "startDate": "2026-01-05"}),
        ("estimated_hours,done_ratio", {"estimatedHours": 2.5, "doneRatio": 0}),
        ("author", {"author": board.read(plain["id"])["author"]["name"]}),
    ]:
        assert await manager.walk("listIssues", **at, sort=sort) == [plain | shown]
        assert plain.keys().isdisjoint(shown)
