async def test_from_an_issue_to_a_release_through_mcp_alone(agent, connect, gitea, reviewer, repo):
    repo.share(reviewer)
    second = await connect(forge=(gitea.url, reviewer.token))

    async def write(tool, **arguments):
        return await agent.json("call_write_tool", name=tool, arguments=repo.address | arguments)

    issue = await agent.json("create_issue", **repo.address, title="Name the project", assignees=["me"])
    await write("create_branch", new_branch="name-it")
    edits = [{"old": "Sample", "new": "Shop"}]
    edited = await agent.json("edit_file", **repo.address, filepath="README.md", edits=edits, branch="name-it")
    opened = await agent.json(
        "create_pull_request", **repo.address, title="Name it", head="name-it", body=f"Closes #{issue['index']}"
    )
    pull, sha = {**repo.address, "index": opened["index"]}, edited["commit"]["sha"]
    assert "+# Shop" in await second.text("get_pull_request_diff", **pull)
    inline = [{"path": "README.md", "line": 1, "body": "A good name."}]
    await second.json("create_pull_review", **pull, event="APPROVE", comments=inline)
    await write("create_commit_status", ref=sha, state="success", context="tests")
    assert "A good name." in await agent.text("get_pull_request_by_index", **pull)
    await agent.json("merge_pull_request", **pull, head_sha=sha, delete_branch=True)
    await write("create_release", new_tag="v1.0", title="First")

    assert repo.read("README.md", "v1.0") == b"# Shop\n"
    assert repo.api("GET", f"/pulls/{opened['index']}")["merged"]
    assert [review["state"] for review in repo.api("GET", f"/pulls/{opened['index']}/reviews")] == ["APPROVED"]
    assert repo.api("GET", f"/commits/{sha}/status")["state"] == "success"
    assert [branch["name"] for branch in repo.api("GET", "/branches")] == ["main"]
    assert repo.api("GET", "/releases/latest")["name"] == "First"
