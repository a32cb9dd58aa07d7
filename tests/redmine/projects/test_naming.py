"""A list takes its project by identifier with no look-up, and by name with one."""

LISTS = ("listIssues", "listMembers", "listNews", "listProjectFiles", "listTimeEntries", "listWikiPages")


async def test_a_list_looks_up_its_project_only_for_a_name(connect, proxy, redmine, board):
    name = f"The project {board.id}"
    redmine.admin.api("PUT", f"/projects/{board.id}", {"project": {"name": name}})
    board.add()
    project = board.project
    front = proxy(redmine.url)
    agent = await connect(redmine=(front.url, redmine.manager.key))
    look_ups = {f"/projects/{project['id']}.json", f"/projects/{project['identifier']}.json"}
    for tool in LISTS:
        front.requests.clear()
        listed = await agent.walk(tool, projectId=project["identifier"])
        assert look_ups.isdisjoint(request.path for request in front.requests), tool
        assert await agent.walk(tool, projectId=name) == listed, tool
        assert "There is no project" in await agent.error(tool, projectId="no-such-project"), tool
