"""Under --allow, the writes that Redmine would carry on to an issue outside."""

import pytest


@pytest.fixture
def crossing(redmine):
    redmine.ruby("Setting.cross_project_issue_relations = '1'")
    yield
    redmine.ruby("Setting.cross_project_issue_relations = '0'")


async def test_a_write_that_would_spread_outside_is_refused(connect, redmine, crossing, sent):
    api, outside = redmine.manager.api, redmine.add_project()
    inside, sibling = (redmine.add_project(parent_id=outside["id"]) for _ in range(2))

    def issue(project, **fields):
        return api("POST", "/issues", {"issue": {"project_id": project["id"], "subject": "A", **fields}})["issue"]["id"]

    def relate(issue_id, kind, other_id):
        api("POST", f"/issues/{issue_id}/relations", {"relation": {"issue_to_id": other_id, "relation_type": kind}})

    shared = {"version": {"name": "Shared", "sharing": "tree"}}
    version = api("POST", f"/projects/{inside['id']}/versions", shared)["version"]["id"]
    theirs = issue(outside, fixed_version_id=version)
    child, original, top, free = issue(inside, parent_issue_id=theirs), issue(inside), issue(inside), issue(inside)
    relate(issue(outside), "duplicates", original)
    relate(issue(inside, parent_issue_id=top), "relates", theirs)
    relate(issue(inside), "duplicates", free)
    allow = f"redmine:{inside['identifier']},redmine:{sibling['identifier']}"
    agent = await connect(redmine=(redmine.url, redmine.manager.key), allow=allow)
    sent.clear()
    for tool, arguments in [
        ("updateIssue", {"issueId": child, "clear": ["parentId"]}),
        ("updateIssue", {"issueId": child, "parentId": free}),
        ("updateIssue", {"issueId": original, "status": "Closed"}),
        ("updateIssue", {"issueId": top, "projectId": sibling["id"]}),
        ("copyIssue", {"issueId": child}),
        *(("deleteIssue", {"issueId": issue_id}) for issue_id in (child, original, top)),
        ("updateVersion", {"projectId": inside["id"], "version": "Shared", "sharing": "none"}),
    ]:
        assert "--allow" in await agent.error(tool, **arguments), (tool, arguments)
    assert {request.method for request in sent} == {"GET"}

    relate(theirs, "blocks", original)
    chain = await agent.json("getBlockerChain", issueId=original)
    assert chain["links"] == [{"depth": 1, "via": original, "id": theirs, "hidden": True}]
    await agent.json("updateIssue", issueId=child, subject="Other")
    await agent.json("updateIssue", issueId=original, status="Resolved")
    await agent.json("updateIssue", issueId=free, status="Closed")
    await agent.json("deleteIssue", issueId=free)
    api("PUT", f"/issues/{theirs}", {"issue": {"fixed_version_id": ""}})
    await agent.json("updateVersion", projectId=inside["id"], version="Shared", sharing="none")
