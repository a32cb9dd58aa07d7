"""Someone else writes at the same moment, or between a read and a write."""

import asyncio

import pytest

from tests.support.proxy import Answer


@pytest.fixture
def front(proxy, redmine):
    return proxy(redmine.url)


@pytest.fixture
async def agent(connect, front, redmine):
    return await connect(redmine=(front.url, redmine.manager.key))


async def test_of_two_updates_with_one_updated_on_only_one_is_stored(agent, board):
    for together in (True, False):
        issue = board.add()
        guarded = {"issueId": issue, "updatedOn": board.read(issue)["updated_on"]}
        calls = [
            client.call_tool("updateIssue", guarded | {"subject": str(id(client))}) for client in vars(agent).values()
        ]
        results = await asyncio.gather(*calls) if together else [await call for call in calls]
        assert sorted(result.is_error for result in results) == [False, True]
        assert len(board.read(issue)["journals"]) == 1


@pytest.mark.parametrize("has_pages", [True, False])
async def test_a_write_that_slips_in_at_the_last_moment_is_kept_or_reported(agent, front, board, has_pages):
    issue = board.add()
    if not has_pages:
        front.on("GET", r"/issues/\d+$", Answer(404))
    front.on("PUT", "/issues/", lambda request: board.change(issue, subject="Theirs") or request.forward())
    said = await agent.error("updateIssue", issueId=issue, subject="Ours", updatedOn=board.read(issue)["updated_on"])
    assert "at the same moment" in said and board.read(issue)["subject"] == ("Theirs" if has_pages else "Ours")


async def test_a_text_that_changed_since_it_was_read_is_not_replaced(agent, redmine, board):
    issue, path = board.add(description="One"), f"/projects/{board.id}/wiki/Guide"
    redmine.admin.api("PUT", path, {"wiki_page": {"text": "One"}})
    page = {"projectId": board.id, "pageTitle": "Guide"}
    for read, write, address, text in [
        ("getIssue", "updateIssue", {"issueId": issue}, "description"),
        ("getWikiPage", "updateWikiPage", page, "text"),
    ]:
        await agent.json(read, **address)
        if read == "getIssue":
            board.change(issue, description="Theirs")
        else:
            redmine.admin.api("PUT", path, {"wiki_page": {"text": "Theirs"}})
        refused = await agent.json_client.call_tool(write, address | {text: "Ours"})
        assert "changed since it was read" in refused.content[0].text
        assert (await agent.json(read, **address))[text] == "Theirs"
        for own in ("Ours", "Ours again"):
            await agent.json(write, **address, **{text: own})


async def test_a_page_that_is_made_meanwhile_is_not_replaced(agent, front, redmine, board):
    path = f"/projects/{board.id}/wiki/Plan"
    theirs = {"wiki_page": {"text": "Theirs"}}
    front.on("PUT", "/wiki/", lambda request: redmine.admin.api("PUT", path, theirs) and request.forward())
    assert "already has" in await agent.error("createWikiPage", projectId=board.id, pageTitle="Plan", text="Ours")
    assert redmine.admin.api("GET", path)["wiki_page"]["text"] == "Theirs"
    assert len(redmine.admin.api("GET", f"/projects/{board.id}/wiki/index")["wiki_pages"]) == 1


@pytest.mark.parametrize("lost", [Answer(502), Answer(200), Answer(204)], ids=lambda answer: str(answer.status))
async def test_an_equal_write_of_another_call_is_no_proof(agent, front, board, lost):
    issue = board.add()
    # The proxy's own copy of the request stands for the other call's.
    front.on("POST", r"\.json$", lambda request: request.forward() and lost)
    front.on("PUT", r"\.json$", lambda request: request.forward() and Answer(502))
    for tool, arguments, match in [
        ("createIssue", {"projectId": board.id, "subject": "Twice"}, "issue #"),
        ("logTime", {"issueId": issue, "hours": 1, "activity": "Design"}, "time entry "),
        ("updateIssue", {"issueId": issue, "notes": "Twice"}, "journal "),
    ]:
        said = await agent.error(tool, **arguments)
        assert said.startswith("outcome unknown") and f"Found a possible duplicate: {match}" in said
