import pytest
from mcp.shared.exceptions import MCPError

from tests.support.forge import SeededRepo
from tests.support.proxy import Answer
from tests.support.runner import eventually

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def reader(gitea):
    return gitea.add_user("issue-reader")


@pytest.fixture(scope="module")
def desk(developer, reviewer, reader):
    developer.api("POST", "/orgs", {"username": "desk-org"})
    developer.api("POST", "/orgs/desk-org/labels", {"name": "Shared", "color": "#00ff00"})
    repo = SeededRepo.create(developer, org="desk-org")
    repo.share(reviewer)
    repo.share(reader, "read")
    for name in ("Bug", "UI", "size/S", "size/L"):
        repo.api("POST", "/labels", {"name": name, "color": "#ff0000", "exclusive": "/" in name})
    repo.api("POST", "/milestones", {"title": "Version 1"})
    return repo


def new_issue(repo, title="Seeded", **options):
    return {**repo.address, "index": repo.api("POST", "/issues", {"title": title}, **options)["number"]}


def held(repo, index):
    issue = repo.api("GET", f"/issues/{index}")
    return {
        **issue,
        "labels": sorted(label["name"] for label in issue["labels"]),
        "assignees": sorted(user["login"] for user in issue["assignees"] or []),
    }


def writes(sent):
    return [request for request in sent if request.method != "GET"]


def lose_reply(request):
    request.forward()


async def test_an_issue_is_created_and_changed_by_name(agent, desk):
    fields = {"labels": "bug, shared", "assignees": ["@Reviewer, me"], "milestone": "version 1"}
    made = await agent.json("create_issue", **desk.address, title="Größe", body="B", due_date="1 Mar 2031", **fields)
    index, issue = made["index"], {**desk.address, "index": made["index"]}
    stored = held(desk, index)
    assert (stored["title"], stored["body"], stored["milestone"]["title"]) == ("Größe", "B", "Version 1")
    assert (stored["labels"], stored["assignees"]) == (["Bug", "Shared"], ["developer", "reviewer"])
    assert stored["due_date"][:10] == made["due_date"] == "2031-03-01"

    assert await agent.json("update_issue", **issue, body="B") == made  # the other fields stay

    for change, field, expected in [
        ({"title": "New", "body": "", "milestone": ""}, "body", "B"),
        ({"add_labels": ["ui", "size/s"], "remove_labels": "BUG"}, "labels", ["Shared", "UI", "size/S"]),
        ({"add_labels": ["size/l"], "remove_labels": ["bug"]}, "labels", ["Shared", "UI", "size/L"]),
        ({"labels": ["bug"], "assignees": ["reviewer"]}, "assignees", ["reviewer"]),
        ({"state": "closed", "due_date": "2032-07-01"}, "labels", ["Bug"]),
        ({"labels": []}, "labels", []),
        ({"assignees": []}, "assignees", []),
        ({"state": "open"}, "state", "open"),
    ]:
        await agent.json("update_issue", **issue, **change)
        assert held(desk, index)[field] == expected, change
    await agent.json("update_issue", **issue, clear=["body", "milestone", "due_date"])
    assert [held(desk, index)[name] for name in ("title", "body", "milestone", "due_date")] == ["New", "", None, None]


async def test_what_the_forge_would_drop_is_refused_first(agent, desk, sent):
    issue = new_issue(desk)
    for fields, words in [
        ({"labels": ["bug", "nope"]}, "Choose from: Bug"),
        ({"labels": ["size/S", "size/L"]}, "exclude each other"),
        ({"assignees": ["issue-reader"]}, "no assignable user 'issue-reader'"),
        ({"milestone": "2" * 9}, "Choose from: Version 1"),
        ({"due_date": "03/04/2031"}, "could be"),
        ({"due_date": "1969-01-01"}, "for none"),
        ({"title": "x" * 256}, "the forge keeps 255"),
        ({"title": "字" * 128}, "the forge keeps 255"),
        ({"title": " "}, "blank"),
    ]:
        assert words in await agent.error("create_issue", **desk.address, **{"title": "T", **fields})
        assert words in await agent.error("update_issue", **issue, **{"title": "T", **fields})
    for fields, words in [
        ({}, "Nothing to change"),
        ({"labels": [], "add_labels": ["bug"]}, "either"),
        ({"add_labels": ["bug"], "remove_labels": ["BUG"]}, "both"),
        ({"index": 9999, "title": "T"}, "no issue #9999"),
    ]:
        assert words in await agent.error("update_issue", **issue | fields)
    assert not writes(sent)


async def test_rights_decide_before_the_write(connect, gitea, desk, reader, developer, sent):
    agent = await connect(forge=(gitea.url, reader.token))
    own = new_issue(desk, account=reader)
    assert "needs write access" in await agent.error("create_issue", **desk.address, title="T", labels=["bug"])
    for change in ({"assignees": []}, {"add_labels": ["bug"]}, {"clear": ["milestone"]}, {"due_date": "2031-01-01"}):
        assert "needs write access" in await agent.error("update_issue", **own, title="T", **change)
    assert not writes(sent)
    assert (await agent.json("update_issue", **own, state="closed"))["state"] == "closed"

    narrow = await connect(forge=(gitea.url, gitea.limited(developer, ["write:issue"]).token))
    made = await narrow.json("create_issue", **desk.address, title="T", labels=["bug"], due_date="2031-01-01")
    assert held(desk, made["index"])["labels"] == ["Bug"]
    blind = await connect(forge=(gitea.url, gitea.limited(reader, ["write:issue"]).token))
    assert "was created, but not as asked: labels" in await blind.error(
        "create_issue", **desk.address, title="T", labels=["bug"]
    )


async def test_issues_that_are_switched_off_are_named(agent, developer):
    repo = SeededRepo.create(developer)
    repo.api("PATCH", "", {"has_issues": False})
    assert "issues switched off" in await agent.error("create_issue", **repo.address, title="T")


async def test_a_pull_request_is_updated_by_its_index(agent, repo):
    repo.commit({"a.txt": "a"}, new_branch="topic")
    repo.api("POST", "/labels", {"name": "Bug", "color": "#ff0000"})
    index = repo.api("POST", "/pulls", {"title": "Pull", "head": "topic", "base": "main"})["number"]
    await agent.json("update_issue", **repo.address, index=index, add_labels="bug", assignees="me", state="closed")
    stored = held(repo, index)
    assert (stored["labels"], stored["assignees"], stored["state"]) == (["Bug"], ["developer"], "closed")
    await agent.json("update_issue", **repo.address, index=index, due_date="2031-01-01")
    assert held(repo, index)["due_date"][:10] == "2031-01-01"
    found = await agent.walk("search_issues", owner="me", kind="pr", state="closed", labels="bug")
    assert f"{repo.uri}/pr/{index}" in [row["uri"] for row in found]


async def test_comments_are_written_only_where_they_belong(agent, desk):
    issue, other = new_issue(desk), new_issue(desk)
    comment = {"comment_id": (await agent.json("create_issue_comment", **issue, body="One\r\n"))["id"]}
    assert "belongs to" in await agent.error("update_issue_comment", **other, **comment, body="Wrong")
    assert "belongs to" in await agent.error("delete_issue_comment", **other, **comment)
    assert "blank" in await agent.error("create_issue_comment", **issue, body=" ")
    assert "no issue #9999" in await agent.error("create_issue_comment", **desk.address, index=9999, body="B")
    await agent.json("update_issue_comment", **desk.address, **comment, body="Two")
    assert [post["body"] for post in desk.api("GET", f"/issues/{issue['index']}/comments")] == ["Two"]
    await agent.json("delete_issue_comment", **issue, **comment)
    assert desk.api("GET", f"/issues/{issue['index']}/comments") == []


async def test_a_lost_reply_is_looked_up_and_an_older_twin_proves_nothing(connect, proxy, gitea, developer, desk):
    between = proxy(gitea.url)
    agent = await connect(forge=(between.url, developer.token))
    issue = new_issue(desk)
    for method in ("POST", "PATCH", "PUT", "DELETE"):
        between.on(method, "", lose_reply)
    creations = [
        ("create_issue", {**desk.address, "title": "Twin"}),
        ("create_issue_comment", {**issue, "body": "Twin"}),
        ("add_tracked_time", {**issue, "duration": "5m"}),
    ]
    for tool, arguments in creations:
        assert "Found a possible duplicate" in await agent.error(tool, **arguments)
    await agent.json("update_issue", **issue, title="Lost", labels=["bug"])
    await agent.json("update_issue", **issue, add_labels=["ui"], remove_labels=["bug"])
    stored = held(desk, issue["index"])
    assert (stored["title"], stored["labels"], stored["comments"]) == ("Lost", ["UI"], 1)
    assert [found["title"] for found in desk.api("GET", "/issues")].count("Twin") == 1

    between.on("POST", "", Answer(502))
    for tool, arguments in [*creations, ("update_issue", {**issue, "add_labels": ["bug"]})]:
        error = await agent.error(tool, **arguments)
        assert error.startswith("outcome unknown") and "has not shown up" in error


async def test_dependencies_go_both_ways_and_across_repositories(agent, desk, developer):
    elsewhere = SeededRepo.create(developer)
    first, second, far = new_issue(desk), new_issue(desk, "Groundwork"), new_issue(elsewhere)
    names = [f"{end['owner']}/{end['repo']}#{end['index']}" for end in (first, second, far)]
    await agent.json("add_issue_dependency", **first, blocked_by=second["index"])
    await agent.json("add_issue_dependency", **far, blocks=names[1].upper())
    assert [found["number"] for found in elsewhere.api("GET", "/issues/1/blocks")] == [second["index"]]
    rows = await agent.walk("list_issue_dependencies", **second, limit=1)
    assert [(row["relation"], row["issue"]) for row in rows] == [("blocked_by", names[2]), ("blocks", names[0])]

    for arguments, words in [
        ({**second, "blocks": names[0]}, "already blocked"),
        ({**far, "blocked_by": names[0]}, " is blocked by ".join([names[2], *names])),
        ({**first, "blocks": first["index"]}, "cycle"),
        ({**first, "blocks": "#9999"}, "no issue #9999"),
        (first, "one of blocked_by and blocks"),
    ]:
        assert words in await agent.error("add_issue_dependency", **arguments)
    assert f"{names[1]} 'Groundwork'" in await agent.error("update_issue", **first, title="Done", state="closed")
    assert held(desk, first["index"])["title"] == "Seeded"

    assert "is not blocked by" in await agent.error("remove_issue_dependency", **first, blocks=names[1])
    await agent.json("remove_issue_dependency", **first, blocked_by=names[1])
    assert (await agent.json("update_issue", **first, state="closed"))["state"] == "closed"
    assert "no issue #9999" in await agent.error("list_issue_dependencies", **desk.address, index=9999)
    elsewhere.api("PATCH", "", {"has_issues": True, "internal_tracker": {"enable_issue_dependencies": False}})
    assert "dependencies switched off" in await agent.error("list_issue_dependencies", **far)


async def test_a_blocker_in_a_hidden_repository_still_blocks(connect, gitea, desk, developer, reviewer):
    issue, secret = new_issue(desk), new_issue(SeededRepo.create(developer), "Secret")
    desk.api("POST", f"/issues/{issue['index']}/dependencies", secret)
    agent = await connect(forge=(gitea.url, reviewer.token))
    (row,) = await agent.walk("list_issue_dependencies", **issue)
    assert row == {"relation": "blocked_by", "issue": "an issue in a hidden repository"}
    assert "blocked by an issue in a hidden" in await agent.error("update_issue", **issue, title="T", state="closed")
    assert held(desk, issue["index"])["title"] == "Seeded"


async def test_search_and_collections(agent, connect, gitea, developer):
    developer.api("POST", "/orgs", {"username": "search-org"})
    one, two = (SeededRepo.create(developer, org="search-org") for _ in range(2))
    bug, ui = (one.api("POST", "/labels", {"name": name, "color": "#ff0000"})["id"] for name in ("Bug", "UI"))
    lower = two.api("POST", "/labels", {"name": "bug", "color": "#ff0000"})["id"]
    one.api("POST", "/issues", {"title": "A", "labels": [bug, ui]})
    one.api("POST", "/issues", {"title": "B", "labels": [bug], "closed": True})
    two.api("POST", "/issues", {"title": "C", "labels": [lower], "assignees": ["developer"]})
    for filters, expected in [
        ({"state": "all", "limit": 2}, "ABC"),
        ({"labels": "BUG"}, "AC"),
        ({"labels": "bug, ui"}, "A"),
        ({"mine": "assigned"}, "C"),
        ({"kind": "pr"}, ""),
        ({"since": "2100-01-01"}, ""),
        ({"before": "2001-01-01"}, ""),
        ({"query": "absent"}, ""),
    ]:
        rows = await agent.walk("search_issues", owner="Search-Org", **filters)
        assert "".join(sorted(row["title"] for row in rows)) == expected, filters
    missed = await agent.json("search_issues", owner="search-org", labels="nope")
    assert not missed["items"] and "bug, ui" in missed["note"]
    assert "no user or organization" in await agent.error("search_issues", owner="nobody-at-all")
    assert "needs a token" in await (await connect(forge=(gitea.url,))).error("search_issues", mine="assigned")

    for body in ("First", "Second"):
        one.api("POST", "/issues/1/comments", {"body": body})
    for path, field, expected in [
        ("issues", "title", ["A"]),
        ("issues?state=all&labels=bug%2Cui", "title", ["A"]),
        ("issues?state=all&limit=1&page=1", "title", ["B"]),
        ("issue/1/comments?limit=1&page=2", "body", ["Second"]),
        ("labels", "name", ["Bug", "UI"]),
        ("labels?page=2&limit=1", "name", ["UI"]),
    ]:
        assert [item[field] for item in (await agent.resource(f"{one.uri}/{path}"))["items"]] == expected, path
    assert (await agent.resource(f"{one.uri}/issue/1"))["title"] == "A"
    with pytest.raises(MCPError, match="no label 'nope'"):
        await agent.resource(f"{one.uri}/issues?labels=nope")


async def test_a_title_that_is_open_already_is_pointed_out(connect, proxy, gitea, developer, repo):
    front, title = proxy(gitea.url), 'Crash: "save" -f fails'
    for typed in (title, f"{title} too", title):
        repo.api("POST", "/issues", {"title": typed})
    repo.api("PATCH", "/issues/3", {"state": "closed"})
    agent = await connect(forge=(front.url, developer.token))

    async def namesakes(typed):
        new = await agent.json("create_issue", **repo.address, title=typed)
        assert repo.api("PATCH", f"/issues/{new['index']}", {"state": "closed"})["title"] == typed
        return new.get("open_with_same_title")

    def failing(is_meant):
        front.on("GET", "/issues$", lambda request: Answer(500) if is_meant(request.query) else request.forward())

    assert await namesakes(title.upper()) == [1]
    eventually(lambda: len(repo.api("GET", "/issues", params={"q": "fails"})) == 2)
    failing(lambda query: query["state"] == "open" and "q" not in query)  # so only the search can find it
    assert await namesakes(title) == [1]
    failing(lambda query: query["state"] == "open")
    assert await namesakes(title) is None


async def test_an_unknown_label_names_the_tool_that_makes_one(connect, gitea, developer, repo):
    for flags, is_named in [({}, True), ({"deny": "create_label"}, False), ({"access": "read"}, False)]:
        agent = await connect(forge=(gitea.url, developer.token), **flags)
        error = await agent.error("list_repo_pull_requests", **repo.address, labels=["new"])
        assert "no label 'new'" in error and ("create_label" in error) is is_named


async def test_no_error_calls_the_forge_by_a_products_name(connect, proxy, gitea, developer, repo):
    front = proxy(gitea.url)
    agent = await connect(forge=(front.url, developer.token))
    for answer in (
        Answer(404),
        Answer(500),
        Answer(200),
        Answer(200, b"<html>"),
        Answer(403, b"<html>"),
        lambda _: None,
    ):
        front.on("GET", "/labels$", answer)
        error = await agent.error("list_labels", **repo.address)
        assert "the forge" in error.lower() and "Forgejo" not in error and ": the forge" not in error
