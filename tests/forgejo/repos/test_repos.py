"""Finding, creating, forking and describing repositories."""

import pytest

from tests.support.forge import SeededRepo
from tests.support.proxy import Answer

pytestmark = pytest.mark.anyio


def names(rows):
    return [row["full_name"] for row in rows]


async def test_search_and_my_repositories(connect, gitea, reviewer):
    finder = gitea.add_user("finder")
    agent = await connect(forge=(gitea.url, finder.token))
    for name, description in (("quince-a", ""), ("quince-b", ""), ("other", "All about Quince & co")):
        SeededRepo.create(finder, name=name, description=description)
    SeededRepo.create(reviewer, name="quince-hidden")
    SeededRepo.create(reviewer, name="quince-shared").share(finder)
    own = ["finder/other", "finder/quince-a", "finder/quince-b"]
    assert names(await agent.walk("search_repos", query=" QUINCE ", limit=3)) == [*own, "reviewer/quince-shared"]
    assert names(await agent.walk("search_repos", owner="me")) == own
    assert names(await agent.walk("search_repos", query="quince & co")) == ["finder/other"]
    assert names(await agent.walk("search_repos", query="finder/quince-b")) == ["finder/quince-b"]
    assert sorted(names(await agent.walk("list_my_repos", limit=2))) == [*own, "reviewer/quince-shared"]
    assert "no user or organization 'nobody'" in await agent.error("search_repos", owner="nobody")


async def test_create_for_the_user_and_for_an_organisation(agent, developer):
    made = await agent.json("create_repo", name="Made-Here", description="Grüße", default_branch="trunk")
    assert (made["full_name"], made["visibility"], made["flags"]) == ("developer/Made-Here", "private", ["empty"])
    held = developer.api("GET", "/repos/developer/Made-Here")
    assert (held["private"], held["description"], held["default_branch"]) == (True, "Grüße", "trunk")
    assert "already exists" in await agent.error("create_repo", name="made-here")
    assert "no owner or repository name" in await agent.error("create_repo", name="two words")
    assert "no organization 'nowhere'" in await agent.error("create_repo", name="x", org="nowhere")
    developer.api("POST", "/orgs", {"username": "Makers"})
    made = await agent.json("create_repo", name="open", org="makers", private=False, auto_init=True)
    assert (made["full_name"], made["visibility"]) == ("Makers/open", "public")
    assert list(SeededRepo(developer, "Makers", "open").tree(made["default_branch"])) == ["README.md"]


async def test_fork(agent, developer, reviewer):
    source = SeededRepo.create(reviewer, {"a.txt": "a"})
    source.share(developer, "read")
    fork = await agent.json("fork_repo", **source.address)
    assert (fork["full_name"], fork["fork_of"]) == (f"developer/{source.name}", f"reviewer/{source.name}")
    assert SeededRepo(developer, "developer", source.name).head() == source.head()
    assert "already exists" in await agent.error("fork_repo", **source.address)
    assert "already forked" in await agent.error("fork_repo", **source.address, name="second-fork")
    developer.api("POST", "/orgs", {"username": "Forkers"})
    await agent.json("fork_repo", **source.address, org="forkers", name="ours")
    assert developer.api("GET", "/repos/Forkers/ours")["parent"]["name"] == source.name
    assert (await agent.error("update_repo", **source.address, description="Mine")).startswith("forbidden")


async def test_update(agent, repo):
    repo.api("POST", "/branches", {"new_branch_name": "Next"})
    wanted = {"description": "Tools", "website": "https://example.org", "default_branch": "next"}
    await agent.json("update_repo", **repo.address, **wanted, topics=["MCP, git", "git"])
    for wrong, cause in (
        ({"default_branch": "nope"}, "Next, main"),
        ({"topics": ["c++"]}, "not a valid topic"),
    ):
        assert cause in await agent.error("update_repo", **repo.address, description="Lost", **wrong)
    held = repo.api("GET")
    assert [held[name] for name in wanted] == ["Tools", "https://example.org", "Next"]
    assert (held["topics"], held["private"]) == (["git", "mcp"], True)
    await agent.json("update_repo", **repo.address, topics=[], clear=["website"])
    held = repo.api("GET")
    assert (held["description"], held["website"], held["topics"] or []) == ("Tools", "", [])


async def test_a_lost_reply_is_looked_up_and_a_dropped_field_is_told(connect, proxy, gitea, developer):
    front = proxy(gitea.url)
    agent = await connect(forge=(front.url, developer.token))
    front.on("POST", "/user/repos$", lambda request: request.forward() and None)
    assert (await agent.json("create_repo", name="reply-lost"))["full_name"] == "developer/reply-lost"
    assert [request.method for request in front.requests].count("POST") == 1
    front.on("PATCH", "/reply-lost$", Answer(200, {}))
    error = await agent.error("update_repo", owner="developer", repo="reply-lost", description="New")
    assert "description is empty, not 'New'" in error
