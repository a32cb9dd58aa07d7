import pytest

from tests.support.runner import eventually

pytestmark = pytest.mark.anyio


async def finds_all_words(agent, repo):
    titles = ["Login fails with SSO", "Login is slow", "SSO manual", "SSO breaks login", "Login hangs", "Last"]
    for title in titles:
        repo.api("POST", "/issues", {"title": title})
    repo.api("POST", "/issues/5/comments", {"body": "Only with SSO"})
    for word in ("Last", "Only"):
        eventually(lambda word=word: repo.api("GET", "/issues", params={"q": word}))
    for tool, where in [("list_repo_issues", repo.address), ("search_issues", {"owner": repo.owner})]:
        for query, expected in [("Login SSO", [5, 4, 1]), ('"fails with" - login', [1]), ("login absent", [])]:
            assert [issue["index"] for issue in await agent.walk(tool, **where, query=query, limit=2)] == expected


async def test_a_query_means_all_its_words(agent, repo):
    await finds_all_words(agent, repo)
    assert await agent.walk("list_repo_issues", **repo.address, query="Logic") == []
    assert await agent.walk("list_repo_issues", **repo.address, query="is:open") == []


@pytest.mark.forge_settings({"indexer": {"ISSUE_INDEXER_TYPE": "db"}})
async def test_a_query_means_all_its_words_where_the_database_is_searched(agent, repo):
    await finds_all_words(agent, repo)


async def test_a_label_is_removed_though_another_is_named_as_its_id(agent, repo):
    bug = repo.api("POST", "/labels", {"name": "bug", "color": "#ff0000"})["id"]
    names = [str(bug), f"0{bug}"]
    others = [repo.api("POST", "/labels", {"name": name, "color": "#00ff00"})["id"] for name in names]
    repo.api("POST", "/issues", {"title": "Bug", "labels": [bug, *others]})
    await agent.json("update_issue", **repo.address, index=1, remove_labels=["bug"])
    assert {label["name"] for label in repo.api("GET", "/issues/1")["labels"]} == set(names)


async def test_a_title_is_stored_whole_or_refused_first(agent, site, repo):
    repo.commit({"a.txt": "a"}, new_branch="work")
    longest = ["a" * 255, "ж" * 127 + "a", "字" * 85 if site.product.name == "Forgejo" else "字" * 127 + "é"]
    for index, title in enumerate(longest, 1):
        await agent.json("create_issue", **repo.address, title=title)
        for tool, more in [
            ("create_issue", {}),
            ("update_issue", {"index": 1}),
            ("create_pull_request", {"head": "work"}),
        ]:
            assert "keeps 255" in await agent.error(tool, **repo.address, **more, title=title + "a")
        assert repo.api("GET", f"/issues/{index}")["title"] == title
    assert len(repo.api("GET", "/issues")) == len(longest)


async def test_notifications_are_of_the_kind_asked_for(agent, repo, developer, reviewer):
    repo.share(reviewer)
    repo.api("POST", "/issues", {"title": "Look", "body": f"@{developer.login}"}, account=reviewer)
    eventually(lambda: developer.api("GET", "/notifications"))
    for kind, count in [("issue", 1), ("pr", 0), ("commit", 0), ("repository", 0)]:
        assert len(await agent.walk("list_notifications", kind=kind)) == count


async def test_a_due_date_of_a_milestone_is_kept_and_cleared(agent, repo):
    at = {**repo.address, "milestone": "One"}
    await agent.json("create_milestone", **repo.address, title="One", due_date="2031-05-06")
    await agent.json("update_milestone", **at, description="First")
    assert repo.api("GET", "/milestones")[0]["due_on"].startswith("2031-05-06")
    await agent.json("update_milestone", **at, clear=["due_date"])
    assert repo.api("GET", "/milestones")[0]["due_on"] is None


async def test_the_forge_cannot_backdate_tracked_time(repo):
    """Which is why add_tracked_time takes no date: the answer repeats it, but the entry is stored as of now."""
    repo.api("POST", "/issues", {"title": "Work"})
    answer = repo.api("POST", "/issues/1/times", {"time": 60, "created": "2020-01-02T03:04:05Z"})
    (stored,) = repo.api("GET", "/issues/1/times")
    assert answer["created"].startswith("2020") and not stored["created"].startswith("2020")
