"""--allow on Redmine, by the routes that lead out of a project. All that is outside is called Salaries."""

import secrets
from dataclasses import dataclass, replace

import pytest
from mcp.shared.exceptions import MCPError

from tests.support.forge import SeededRepo


@dataclass(frozen=True)
class Site:
    inside: dict
    outside: dict  # a subproject of it
    word: str
    ids: dict


def add_issue(redmine, project, subject, **fields):
    fields = {"project_id": project["id"], "subject": subject, **fields}
    return redmine.manager.api("POST", "/issues", {"issue": fields})["issue"]["id"]


@pytest.fixture(scope="module")
def site(redmine):
    manager, word, inside = redmine.manager, f"word{secrets.token_hex(4)}", redmine.add_project()
    outside = redmine.add_project(parent_id=inside["id"])
    ours = add_issue(redmine, inside, f"Open plan {word}")
    files = [manager.upload("a.txt", b"Salaries")]
    theirs = add_issue(redmine, outside, f"Salaries {word}", uploads=files)
    child = add_issue(redmine, outside, "Salaries, a subtask", parent_issue_id=ours)
    blocks = {"relation": {"issue_to_id": ours, "relation_type": "blocks"}}
    redmine.ruby("Setting.cross_project_issue_relations = '1'")
    relation = manager.api("POST", f"/issues/{theirs}/relations", blocks)["relation"]["id"]
    redmine.ruby("Setting.cross_project_issue_relations = '0'")
    time = {"time_entry": {"issue_id": theirs, "hours": 1, "activity_id": 9, "comments": "Salaries"}}
    manager.api("PUT", f"/projects/{outside['id']}/wiki/Pay", {"wiki_page": {"text": f"Salaries {word}"}})
    ids = {
        "ours": ours,
        "theirs": theirs,
        "child": child,
        "relation": relation,
        "time": manager.api("POST", "/time_entries", time)["time_entry"]["id"],
        "file": manager.api("GET", f"/issues/{theirs}", params={"include": "attachments"})["issue"]["attachments"][0][
            "id"
        ],
    }
    return Site(inside, outside, word, ids)


@pytest.fixture
async def agent(connect, redmine, site):
    return await connect(redmine=(redmine.url, redmine.manager.key), allow=f"redmine:{site.inside['identifier']}")


async def test_lists_searches_and_reports_leave_out_a_subproject(agent, site):
    project, ours = {"projectId": site.inside["identifier"]}, {"issueId": site.ids["ours"]}
    for tool, arguments, expected in [
        *(("listIssues", scope, "Open plan") for scope in ({}, project)),
        *(("searchAll", {"searchQuery": site.word, **scope}, "Open plan") for scope in ({}, project)),
        *(("listTimeEntries", scope, "(none)") for scope in ({}, project)),
        ("listProjects", {}, site.inside["identifier"]),
        ("getIssue", ours, "Open plan"),
        ("listSubtasks", ours, ""),
        ("listIssueRelations", ours, str(site.ids["theirs"])),
        ("getBlockerChain", ours, str(site.ids["theirs"])),
        ("getProjectSummary", project, ""),
    ]:
        text = await agent.text(tool, **arguments)
        assert expected in text and "Salaries" not in text and site.outside["name"] not in text, (tool, text)
    assert (await agent.json("listIssues", **project))["total"] == 1


async def test_a_subproject_below_a_hidden_project_is_in_its_ancestors_lists(connect, redmine):
    top, word = redmine.add_project(), f"word{secrets.token_hex(4)}"
    name = f"hidden-{secrets.token_hex(4)}"
    fields = {"name": name, "identifier": name, "is_public": False, "parent_id": top["id"]}
    hidden = redmine.admin.api("POST", "/projects", {"project": fields})["project"]
    below, apart = redmine.add_project(parent_id=hidden["id"]), redmine.add_project()
    add_issue(redmine, below, f"Below {word}")
    add_issue(redmine, apart, f"Apart {word}")
    allow = ",".join(f"redmine:{project['identifier']}" for project in (top, below, apart))
    agent = await connect(redmine=(redmine.url, redmine.manager.key), allow=allow)
    for tool, arguments in [("listIssues", {}), ("searchAll", {"searchQuery": word})]:
        text = await agent.text(tool, projectId=top["identifier"], **arguments)
        assert "Below" in text and "Apart" not in text


async def test_nothing_outside_is_reached_by_its_id(agent, redmine, site, sent):
    ids = site.ids
    for tool, arguments in [
        ("getIssue", {"issueId": ids["theirs"]}),
        ("getAttachment", {"issueId": ids["theirs"], "attachmentId": ids["file"]}),
        ("getAttachment", {"issueId": ids["ours"], "attachmentId": ids["file"]}),
        ("getWikiPage", {"projectId": site.outside["id"], "pageTitle": "Pay"}),
        ("updateTimeEntry", {"timeEntryId": ids["time"], "comments": "Changed"}),
        ("removeIssueRelation", {"issueId": ids["ours"], "relationId": ids["relation"]}),
        ("addIssueRelation", {"issueId": ids["ours"], "relatedIssueId": ids["child"]}),
        ("createIssue", {"projectId": site.inside["id"], "subject": "Below", "parentId": ids["theirs"]}),
        ("copyIssue", {"issueId": ids["ours"], "projectId": site.outside["id"]}),
        ("updateIssue", {"issueId": ids["ours"], "projectId": site.outside["id"]}),
        ("deleteIssue", {"issueId": ids["ours"]}),
        ("open_link", {"link": f"{redmine.url}/issues/{ids['theirs']}"}),
        ("open_link", {"link": f"{redmine.url}/attachments/{ids['file']}"}),
    ]:
        said = await agent.error(tool, **arguments)
        assert said.startswith(("forbidden", "not found")) and "Salaries" not in said, (tool, said)
    with pytest.raises(MCPError, match="--allow"):
        await agent.client.read_resource(f"redmine://issue/{ids['theirs']}")
    assert {request.method for request in sent} == {"GET"}


async def test_an_issue_that_moves_out_is_out_at_once_with_its_cached_file(agent, redmine, site):
    issue = add_issue(redmine, site.inside, "Moving", uploads=[redmine.manager.upload("a.txt", b"Moving")])
    file = {
        "issueId": issue,
        "attachmentId": (await agent.json("listIssueAttachments", issueId=issue))["items"][0]["id"],
    }
    assert "Moving" in await agent.text("getAttachment", **file)
    redmine.manager.api("PUT", f"/issues/{issue}", {"issue": {"project_id": site.outside["id"]}})
    assert "--allow" in await agent.error("getAttachment", **file)
    assert "--allow" in await agent.error("updateIssue", issueId=issue, notes="Late")


async def test_a_trace_keeps_to_both_lists(connect, gitea, developer, redmine, site):
    inside, outside = SeededRepo.create(developer), SeededRepo.create(developer)
    for repo in (inside, outside):
        repo.commit({"a.txt": "a"}, message=f"Fix it, refs #{site.ids['ours']}")
    allow = f"{inside.owner}/{inside.name},redmine:{site.inside['identifier']}"
    agent = await connect((gitea.url, developer.token), (redmine.url, redmine.manager.key), allow=allow)
    assert inside.head()[:7] in await agent.text("trace_issue", issue_id=site.ids["ours"], **inside.address)
    assert "--allow" in await agent.error("trace_issue", issue_id=site.ids["theirs"], **inside.address)
    assert "--allow" in await agent.error("trace_issue", issue_id=site.ids["ours"], **outside.address)


async def test_more_projects_than_a_url_can_name(connect, proxy, redmine):
    name, top = f"many-{secrets.token_hex(3)}", redmine.add_project()
    inside = [redmine.add_project(identifier=f"{name}-{letter}", parent_id=top["id"]) for letter in "ab"]
    outside = redmine.add_project(parent_id=top["id"])
    redmine.ruby(
        f"""Project.transaction {{ 80.times {{ |n|
          project = Project.create!(name: "{name}-#{{n}}", identifier: "{name}-#{{n}}", is_public: false,
                                    parent_id: {top["id"]}, enabled_module_names: [], tracker_ids: [])
          Member.create!(project: project, user_id: {redmine.manager.id}, role_ids: [{redmine.roles["Manager"]}])
        }} }}"""
    )
    try:
        ids = [add_issue(redmine, project, "Plan") for project in (*inside, outside)]
        for issue in ids:
            redmine.manager.api(
                "POST", "/time_entries", {"time_entry": {"issue_id": issue, "hours": 1, "activity_id": 9}}
            )
        front = proxy(redmine.url)
        allow = f"redmine:{name}-*,redmine:{top['identifier']}"
        agent = await connect(redmine=(front.url, redmine.manager.key), allow=allow)
        for scope in ({}, {"projectId": top["id"]}):
            rows = await agent.walk("listIssues", **scope, subject="plan", sort="id", limit=1)
            assert [row["id"] for row in rows] == ids[:2]
            assert sorted(row["issueId"] for row in await agent.walk("listTimeEntries", **scope)) == ids[:2]
        front.on("GET", "", lambda request: replace(request, body=b"").forward())
        for tool in ("listIssues", "listTimeEntries"):
            for scope in ({}, {"projectId": top["id"]}):
                assert "pass on the body of a GET" in await agent.error(tool, **scope)
    finally:  # or other tests' lists of projects would be long
        redmine.ruby(f"Project.find({top['id']}).self_and_descendants.update_all(status: Project::STATUS_ARCHIVED)")
