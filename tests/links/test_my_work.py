import secrets
from types import SimpleNamespace

import pytest

from forgehand.core.privacy.reading import OUTSIDERS_TEXT
from forgehand.links.work_items import is_unanswered
from tests.support.agent import next_call
from tests.support.forge import SeededRepo
from tests.support.proxy import Answer
from tests.support.redmine import Board
from tests.support.runner import eventually


@pytest.mark.parametrize(
    ("posts", "waits"),
    [
        ([(False, "Ask @Dev.")], True),
        ([(False, "@dev?"), (True, "Yes"), (False, "Thanks")], False),
        ([(False, "@dev?"), (True, "Yes"), (False, "And now, @dev")], True),
        ([(False, "@developer, @dev.ops, a@dev, @dev-2"), (True, "Hm")], None),
    ],
)
def test_a_mention_waits_until_it_is_answered(posts, waits):
    assert is_unanswered("dev", posts) is waits


@pytest.fixture(scope="module")
def desk(gitea, redmine, reviewer):
    name = f"busy-{secrets.token_hex(3)}"
    me, user = gitea.add_user(name), redmine.add_user(name)
    web, api = SeededRepo.create(reviewer, {"a.txt": "a\n"}), SeededRepo.create(reviewer)
    for repo in (web, api):
        repo.share(me)
    for title, author in (("Red", me), ("Stuck", me), ("Healthy", me), ("To review", reviewer)):
        web.commit({"a.txt" if title == "Stuck" else title: "b\n"}, new_branch=title[:2])
        web.api("POST", "/pulls", {"title": title, "head": title[:2], "base": "main"}, account=author)
    web.commit({"a.txt": "c\n"})
    web.api("POST", f"/statuses/{web.head('Re')}", {"state": "failure", "context": "ci"})
    web.api("POST", "/pulls/1/reviews", {"event": "REQUEST_CHANGES", "body": "No"})
    web.api("POST", "/pulls/4/requested_reviewers", {"reviewers": [name]})
    api.api("POST", "/issues", {"title": "Late", "assignees": [name], "due_date": "2020-01-02T12:00:00Z"})
    api.api("POST", "/issues", {"title": "Mine", "assignees": [name]})
    for title in ("Question", "Answered"):
        api.api("POST", "/issues", {"title": title, "body": f"@{name}, which one?"})
    api.api("POST", "/issues/4/comments", {"body": "The first"}, account=me)
    for title in ("Asked in a review", "Answered in a review"):
        web.api("POST", "/branches", {"new_branch_name": title[:2], "old_ref_name": "To"})
        index = web.api("POST", "/pulls", {"title": title, "head": title[:2], "base": "main"})["number"]
        web.api("POST", f"/pulls/{index}/reviews", {"event": "COMMENT", "body": f"@{name}, is it right?"})
    web.api("POST", "/pulls/6/reviews", {"event": "APPROVED", "body": "It is"}, account=me)
    shelved = SeededRepo.create(me)
    shelved.api("POST", "/issues", {"title": "Archived", "assignees": [name]})
    shelved.api("PATCH", "", {"archived": True})
    eventually(lambda: [web.api("GET", f"/pulls/{n}")["mergeable"] for n in (1, 2, 3)] == [True, False, True])
    eventually(lambda: len(me.api("GET", "/repos/issues/search", params={"mentioned": True})) == 4)
    board, other, closed = (Board(redmine, redmine.add_project()) for _ in range(3))
    for one in (board, other, closed):
        redmine.add_member(one.project, user, "Developer")
    board.add(subject="Later still", assigned_to_id=user.id, start_date="2019-01-01", due_date="2019-02-01")
    other.add(subject="Urgent", assigned_to_id=user.id, priority_id=4)
    board.change(board.add(subject="Done", assigned_to_id=user.id), status_id=5)
    board.change(board.add(subject="Noted"), notes=f"@{user.login} please look")
    board.add(subject="Namesake", description=f"@{user.login}2")
    closed.add(subject="In a closed project", assigned_to_id=user.id)
    redmine.admin.api("PUT", f"/projects/{closed.project['id']}/close")
    return SimpleNamespace(me=me, user=user, web=web, board=board)


async def test_everything_comes_most_urgent_first(connect, gitea, redmine, desk):
    agent = await connect(forge=(gitea.url, desk.me.token), redmine=(redmine.url, desk.user.key))
    items = await agent.walk("my_work", limit=4)
    (in_review,) = [item for item in items if "review" in item["title"] and item["why"] == ["mentioned"]]
    assert in_review["title"] == "Asked in a review"
    items.remove(in_review)
    assert [(item["title"], item["why"]) for item in items] == [
        ("Red", ["checks failed", "changes requested"]),
        ("Stuck", ["conflict"]),
        ("To review", ["review requested"]),
        ("Later still", ["overdue"]),
        ("Late", ["overdue"]),
        ("Noted", ["mentioned"]),
        ("Question", ["mentioned"]),
        ("Urgent", ["assigned", "Urgent"]),
        ("Mine", ["assigned"]),
    ]
    assert items[0]["item"] == f"{desk.web.owner}/{desk.web.name}#1"


async def test_only_what_is_allowed_is_shown(connect, gitea, redmine, desk):
    allow = f"*/{desk.web.name},redmine:{desk.board.project['identifier']}"
    agent = await connect(forge=(gitea.url, desk.me.token), redmine=(redmine.url, desk.user.key), allow=allow)
    assert [item["title"] for item in await agent.walk("my_work")] == [
        "Red",
        "Stuck",
        "To review",
        "Later still",
        "Noted",
        "Asked in a review",
    ]


async def test_what_fails_is_named(connect, gitea, redmine, desk, proxy):
    front = proxy(gitea.url)
    front.on("GET", "/pulls/3/reviews", Answer(403, {"message": "no"}))
    agent = await connect(forge=(front.url, desk.me.token), redmine=(redmine.url, "wrong"))
    text = await agent.text("my_work")
    assert "Redmine instance default is left out: unauthenticated" in text and "could not be checked" in text
    alone = await connect(redmine=(redmine.url, "wrong"))
    assert (await alone.error("my_work")).startswith("unauthenticated")


@pytest.mark.parametrize(
    ("git", "why"),
    [({}, {"Stuck": "conflict"}), ({"git": "none"}, dict.fromkeys(("Stuck", "Healthy"), "possible conflict"))],
)
async def test_a_pull_that_is_being_checked_is_no_conflict(connect, gitea, desk, proxy, git, why):
    front = proxy(gitea.url)
    front.on("GET", "/pulls/3$", lambda request: Answer.of_json(request.forward().json() | {"mergeable": False}))
    agent = await connect(forge=(front.url, desk.me.token), **git)
    told = {item["title"]: item["why"][0] for item in await agent.walk("my_work") if "conflict" in item["why"][0]}
    assert told == why


async def test_a_search_for_my_issues_marks_archived_repositories(connect, gitea, desk):
    agent = await connect(forge=(gitea.url, desk.me.token))
    rows = await agent.walk("search_issues", mine="assigned")
    assert {row["title"]: row.get("archived") for row in rows} == {"Archived": True, "Late": None, "Mine": None}


async def test_pages_fit_together_on_any_replica(connect, gitea, redmine, desk):
    servers = {"forge": (gitea.url, desk.me.token), "redmine": (redmine.url, desk.user.key)}
    agent = await connect(**servers)
    whole = await agent.json("my_work")
    assert (await agent.json("my_work", page=2, limit=3))["items"] == whole["items"][3:6]
    items, arguments = [], {"limit": 2}
    while arguments:
        page = await (await connect(**servers)).json("my_work", **arguments)
        items += page["items"]
        arguments = "truncated" in page and next_call(page["truncated"])[1]
    assert items == whole["items"]
    assert "after must be copied" in await agent.error("my_work", after="yesterday")


async def test_a_page_checks_only_its_own_items(connect, proxy):
    stub, me = proxy(), {"id": 1, "login": "me"}
    homes = [{"owner": "acme", "name": f"r{n:03}", "full_name": f"acme/r{n:03}"} for n in range(500)]
    issues = [
        {"id": n, "number": 1, "title": "Why?", "body": "@me", "comments": 1, "repository": home}
        for n, home in enumerate(homes)
    ]

    def search(request):
        found = issues if "mentioned" in request.query else []
        start = (int(request.query["page"]) - 1) * 50
        return Answer(200, found[start : start + 50], {"x-total-count": len(found)})

    stub.on("GET", "/repos/acme/", Answer(body={"full_name": "acme/any", "private": True}))
    stub.on("GET", "/comments$", Answer(body=[]))
    stub.on("GET", "/user$", Answer(body=me))
    stub.on("GET", "/issues/search$", search)
    agent = await connect(forge=(stub.url, "token"))
    first = await agent.json("my_work")
    assert len(stub.requests) < 130
    del issues[:10]  # they have been dealt with, which must not shift the rest
    rest = await agent.walk("my_work", **next_call(first["truncated"])[1])
    assert [item["place"] for item in first["items"] + rest] == [home["full_name"] for home in homes]
    assert sum(request.path.endswith("/comments") for request in stub.requests) < 520


async def test_each_page_is_screened_and_counts_as_read(connect, gitea, reviewer):
    me = gitea.add_user(f"asked-{secrets.token_hex(3)}")
    public, private = SeededRepo.create(me), SeededRepo.create(me)
    public.api("PATCH", "", {"private": False})
    private.api("PATCH", "", {"private": True})
    for _ in range(2):
        public.api("POST", "/issues", {"title": "Planted", "body": f"@{me.login}"}, account=reviewer)
    plan = "The merger with our largest rival closes on the first of March"
    private.api("POST", "/issues", {"title": plan, "assignees": [me.login]})
    eventually(lambda: len(me.api("GET", "/repos/issues/search", params={"mentioned": True})) == 2)
    agent = await connect(forge=(gitea.url, me.token))
    second = next_call(await agent.text("my_work", limit=1))[1]
    text = await agent.text("my_work", **second)
    assert "Planted (outsider)" in text and plan in await agent.text("my_work", **next_call(text)[1])
    assert (await agent.error("create_issue", **public.address, title=plan)).startswith("held")
    hiding = await connect(forge=(gitea.url, me.token), outsiders="hide")
    assert [item["title"] for item in await hiding.walk("my_work", limit=1)] == [OUTSIDERS_TEXT] * 2 + [plan]
