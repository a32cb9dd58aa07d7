"""Small calls that servers of this kind are known to get wrong, end to end."""

import pytest

from tests.support.agent import next_call
from tests.support.forge import SeededRepo
from tests.support.proxy import Answer

LINES = [f'\tvalue_{number} = "a quoted text that JSON would have to escape"' for number in range(3000)]


@pytest.fixture(scope="module")
def busy(developer):
    """Six issues, and a pull request of 3,000 lines with seven reviews."""
    repo = SeededRepo.create(developer, {"README.md": "# Sample\n"})
    for number in range(6):
        repo.api("POST", "/issues", {"title": f"Issue {number}"})
    repo.commit({"large.py": "\n".join(LINES), "small.py": "pass\n"}, new_branch="work")
    repo.api("POST", "/pulls", {"title": "Work", "head": "work", "base": "main"})
    for number in range(7):
        repo.api("POST", "/pulls/7/reviews", {"event": "COMMENT", "body": f"Review {number}"})
    repo.api("POST", "/issues", {"title": "Issue 6"})
    return repo


async def test_a_number_may_come_as_text_but_nothing_else_passes_for_one(agent, busy):
    assert (await agent.json("get_pull_request_by_index", **busy.address, index="7"))["title"] == "Work"
    for index in (True, "7x"):
        assert (await agent.error("get_pull_request_by_index", **busy.address, index=index)).startswith("invalid input")


async def test_a_text_that_looks_like_json_stays_a_text(agent, repo):
    await agent.json("create_issue", **repo.address, title="[1]", body='{"a":1}')
    assert [repo.api("GET", "/issues/1")[field] for field in ("title", "body")] == ["[1]", '{"a":1}']


async def test_small_pages_yield_everything_once(agent, busy):
    issues = await agent.walk("list_repo_issues", **busy.address, limit=3)
    assert sorted(issue["title"] for issue in issues) == [f"Issue {number}" for number in range(7)]
    assert len((await agent.json("list_pull_reviews", **busy.address, index=7, limit=5))["items"]) == 5
    reviews = await agent.walk("list_pull_reviews", **busy.address, index=7, limit=5)
    assert [review["body"] for review in reviews] == [f"Review {number}" for number in range(7)]
    assert len((await agent.resource(f"{busy.uri}/issues?limit=2"))["items"]) == 2


async def test_a_large_diff_comes_as_raw_text_in_parts_or_by_file(agent, busy):
    parts = [await agent.text("get_pull_request_diff", **busy.address, index=7)]
    assert "small.py" in parts[0]
    while "[truncated" in parts[-1]:
        tool, arguments = next_call(parts[-1])
        parts.append(await agent.text(tool, **arguments))
    assert max(len(part.encode()) for part in parts) <= 36_000
    assert [line[1:] for part in parts for line in part.split("\n") if line.startswith("+\t")] == LINES
    assert "value_" not in await agent.text("get_pull_request_diff", **busy.address, index=7, filepath="small.py")


async def test_a_404_after_storing_invites_no_duplicate(connect, proxy, gitea, developer, repo):
    front = proxy(gitea.url)
    agent = await connect(forge=(front.url, developer.token))
    front.on("POST", "/issues$", lambda request: request.forward() and Answer(404))
    assert "Found a possible duplicate: issue #1" in await agent.error("create_issue", **repo.address, title="Stored")
    front.on("POST", "/issues$", Answer(404))
    said = await agent.error("create_issue", **repo.address, title="Not stored")
    assert said.startswith("outcome unknown") and "list_repo_issues" in said
    assert len(repo.api("GET", "/issues")) == 1 and sum(request.method == "POST" for request in front.requests) == 2


@pytest.mark.parametrize(("owner", "name"), [("acme", "r?x"), ("..", "web")])
async def test_a_name_cannot_choose_another_endpoint(connect, proxy, owner, name):
    stub = proxy()
    agent = await connect(forge=(stub.url,))
    assert (await agent.error("get_repo", owner=owner, repo=name)).startswith("invalid input") and not stub.requests
