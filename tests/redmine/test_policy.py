"""Under --allow, the writes that Redmine would carry on to an issue outside."""

import secrets

from tests.support.redmine import Board


async def test_a_write_that_would_spread_outside_is_refused(connect, redmine, setting, sent):
    setting("cross_project_issue_relations", 1)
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
    admin = await connect(redmine=(redmine.url, redmine.admin.key), allow=allow)  # who alone sees every issue
    await admin.json("updateVersion", projectId=inside["id"], version="Shared", sharing="none")


async def test_derived_values_and_hidden_or_distant_issues_are_no_way_out(connect, redmine, setting):
    setting("cross_project_issue_relations", 1)
    outside = Board(redmine, redmine.add_project())
    inside = Board(redmine, redmine.add_project(parent_id=outside.id))
    closed_off = {"name": "Hidden", "identifier": f"hidden-{secrets.token_hex(3)}", "is_public": False}
    hidden = Board(redmine, redmine.admin.api("POST", "/projects", {"project": closed_off})["project"])
    dates = {"start_date": "2031-03-03", "due_date": "2031-03-04"}
    parent = outside.add()
    child = inside.add(parent_issue_id=parent, **dates)
    grandchild = inside.add(parent_issue_id=child, **dates)
    first, second, original, duplicate, known, free = (inside.add(**dates) for _ in range(6))
    follower, distant, unseen = outside.add(**dates), outside.add(), hidden.add()
    for link in [
        (first, "precedes", second),
        (second, "precedes", follower),
        (duplicate, "duplicates", original),
        (distant, "duplicates", duplicate),
        (unseen, "duplicates", known),
    ]:
        inside.relate(*link)
    before = [inside.read(issue) for issue in (parent, follower, distant, unseen)]
    agent = await connect(redmine=(redmine.url, redmine.manager.key), allow=f"redmine:{inside.project['identifier']}")
    for tool, arguments in [
        ("updateIssue", {"issueId": grandchild, "dueDate": "2031-04-01"}),
        ("updateIssue", {"issueId": grandchild, "priority": "Urgent"}),
        ("updateIssue", {"issueId": grandchild, "status": "Closed"}),
        ("createIssue", {"projectId": inside.id, "subject": "A", "parentId": child}),
        ("updateIssue", {"issueId": first, "dueDate": "2031-04-01"}),
        ("addIssueRelation", {"issueId": free, "relatedIssueId": first, "relationType": "precedes"}),
        ("updateIssue", {"issueId": original, "status": "Closed"}),
        ("updateIssue", {"issueId": known, "status": "Closed"}),
        ("deleteIssue", {"issueId": known}),
    ]:
        assert "--allow" in await agent.error(tool, **arguments), (tool, arguments)
    await agent.json("updateIssue", issueId=grandchild, status="In Progress", notes="Started")
    await agent.json("updateIssue", issueId=free, dueDate="2031-04-01", status="Closed")
    assert [inside.read(issue) for issue in (parent, follower, distant, unseen)] == before
