import secrets
import time

import pytest

from tests.support.forge import SeededRepo
from tests.support.proxy import Answer

pytestmark = pytest.mark.anyio


@pytest.fixture
def org(developer):
    return developer.api("POST", "/orgs", {"username": f"org-{secrets.token_hex(4)}"})["name"]


def held_team(developer, org, name):
    return next(team for team in developer.api("GET", f"/orgs/{org}/teams") if team["name"] == name)


def logins(account, path):
    return {user["login"] for user in account.api("GET", path)}


def losing_the_reply(request):
    request.forward()


async def test_users(agent, reviewer):
    assert (await agent.json("get_current_user"))["login"] == "developer"
    assert {"login": "reviewer"} in await agent.walk("search_users", query="@REVIEW")
    assert await agent.walk("search_users", query="nobody-at-all") == []


async def test_an_organization_keeps_what_an_update_does_not_name(agent, developer):
    name = f"org-{secrets.token_hex(4)}"
    await agent.json("create_org", name=name, description="Tools", website="https://example.org", full_name="Acme")
    assert "already" in await agent.error("create_org", name=name.upper())
    for whose in ({}, {"user": "me"}):
        assert name in [found["name"] for found in await agent.walk("list_orgs", **whose)]

    await agent.json("update_org", org=name.upper(), location="Oslo", clear=["full_name"])
    held = developer.api("GET", f"/orgs/{name}")
    fields = ("description", "website", "location", "full_name", "visibility")
    assert [held[field] for field in fields] == ["Tools", "https://example.org", "Oslo", "", "private"]
    await agent.json("update_org", org=name, visibility="limited")
    assert developer.api("GET", f"/orgs/{name}") == held | {"visibility": "limited"}

    repo = SeededRepo.create(developer, org=name)
    assert "still has repositories" in await agent.error("delete_org", org=name)
    repo.api("DELETE")
    await agent.json("delete_org", org=name)
    assert "no organization" in await agent.error("list_teams", org=name)


async def test_a_teams_rights(agent, developer, org):
    team = {"org": org, "team": "CORE"}

    def levels():
        held = held_team(developer, org, "core")["units_map"]
        return [held.get(f"repo.{unit}", "none") for unit in ("code", "issues", "wiki")]

    assert (await agent.json("create_team", org=org, name="crew", permission="write"))["permission"] == "write"
    assert "already" in await agent.error("create_team", org=org, name="Crew")
    updated = await agent.json("update_team", org=org, team="crew", name="core", units={"Wiki": "none"})
    assert (updated["permission"], levels()) == ("mixed", ["write", "write", "none"])
    await agent.json("update_team", **team, description="Builders")
    assert levels() == ["write", "write", "none"]
    for permission in ("admin", "read"):
        await agent.json("update_team", **team, permission=permission)
        assert levels() == [permission] * 3
    assert held_team(developer, org, "core")["description"] == "Builders"
    assert "Choose from: code" in await agent.error("update_team", **team, units={"cod": "read"})
    assert "every unit" in await agent.error("update_team", **team, permission="admin", units={"code": "read"})

    assert "owners" in await agent.error("update_team", org=org, team="owners", permission="read")
    assert "owners" in await agent.error("delete_team", org=org, team="owners")
    assert (await agent.json("update_team", org=org, team="owners", description="Us"))["permission"] == "owner"
    await agent.json("delete_team", **team)
    assert [found["name"] for found in await agent.walk("list_teams", org=org)] == ["Owners"]


async def test_members_and_repositories_of_a_team(agent, developer, reviewer, org):
    repo, team = SeededRepo.create(developer, org=org), {"org": org, "team": "crew"}
    await agent.json("create_team", org=org, name="crew", permission="write")
    assert "not a user" in await agent.error("add_team_member", **team, user=org)
    assert "no user" in await agent.error("add_team_member", **team, user="nobody-at-all")
    await agent.json("add_team_member", **team, user="@Reviewer")
    await agent.json("add_team_repo", **repo.address, team="crew")
    assert repo.api("GET", account=reviewer)["permissions"]["push"]
    whole = await agent.json("get_team", **team)
    assert (whole["members"], whole["repos"]) == (["reviewer"], [repo.name])
    assert {user["login"] for user in await agent.walk("list_org_members", org=org)} == {"developer", "reviewer"}

    await agent.json("remove_team_repo", **repo.address, team="crew")
    assert "is no repository of" in await agent.error("remove_team_repo", **repo.address, team="crew")
    await agent.json("update_team", **team, all_repos=True)
    assert (await agent.json("get_team", **team))["repos"] == [repo.name]
    assert "covers all" in await agent.error("remove_team_repo", **repo.address, team="crew")

    assert "last owner" in await agent.error("remove_org_member", org=org, user="me")
    assert "last owner" in await agent.error("remove_team_member", org=org, team="Owners", user="me")
    for tool, where in (("remove_team_member", team), ("remove_org_member", {"org": org})):
        await agent.json("add_team_member", **team, user="reviewer")
        await agent.json(tool, **where, user="reviewer")
        assert logins(developer, f"/orgs/{org}/members") == {"developer"}
        assert "no member" in await agent.error(tool, **where, user="reviewer")


async def test_collaborators(agent, connect, gitea, developer, reviewer, org):
    repo = SeededRepo.create(developer)
    for permission in ("write", "read"):
        await agent.json("add_collaborator", **repo.address, user="REVIEWER", permission=permission)
        assert repo.api("GET", account=reviewer)["permissions"]["push"] == (permission == "write")
    assert await agent.walk("list_collaborators", **repo.address) == [{"login": "reviewer", "permission": "read"}]
    reader = await connect(forge=(gitea.url, reviewer.token))
    assert "Only the repository's admins" in await reader.text("list_collaborators", **repo.address)
    assert "not a user" in await agent.error("add_collaborator", **repo.address, user=org, permission="read")
    assert "owns" in await agent.error("add_collaborator", **repo.address, user="me", permission="read")
    await agent.json("remove_collaborator", **repo.address, user="reviewer")
    assert repo.api("GET", "/collaborators") == []
    assert "no collaborator" in await agent.error("remove_collaborator", **repo.address, user="reviewer")


async def test_a_lost_reply_is_looked_up_and_an_empty_success_is_caught(
    connect, proxy, gitea, developer, reviewer, org
):
    front = proxy(gitea.url)
    agent, team = await connect(forge=(front.url, developer.token)), {"org": org, "team": "crew"}
    for method in ("POST", "PUT", "PATCH"):
        front.on(method, "", losing_the_reply)
    await agent.json("create_team", org=org, name="crew")
    await agent.json("update_team", **team, permission="write")
    await agent.json("add_team_member", **team, user="reviewer")
    assert [request.method for request in front.requests if request.method != "GET"] == ["POST", "PATCH", "PUT"]
    assert "reviewer" in logins(developer, f"/orgs/{org}/members")
    front.on("DELETE", "", Answer(204))
    assert "still there" in await agent.error("remove_team_member", **team, user="reviewer")


async def test_a_permission_that_was_never_lowered_is_no_success(connect, proxy, gitea, developer, reviewer):
    front, repo = proxy(gitea.url), SeededRepo.create(developer)
    agent = await connect(forge=(front.url, developer.token))
    repo.share(reviewer, "admin")
    lowering = {**repo.address, "user": "reviewer", "permission": "read"}
    front.on("PUT", "", Answer(502))
    assert (await agent.error("add_collaborator", **lowering)).startswith("outcome unknown")
    front.on("PUT", "", losing_the_reply)
    lowered = await agent.json("add_collaborator", **lowering)
    assert "own permission" in lowered.pop("cannot_undo")
    assert lowered == {"login": "reviewer", "permission": "read"}
    assert not repo.api("GET", account=reviewer)["permissions"]["push"]


async def test_notifications(connect, gitea, developer):
    reader = gitea.add_user(f"reader-{secrets.token_hex(4)}")
    first, second = (SeededRepo.create(developer, private=False) for _ in range(2))
    for repo in (first, first, first, second):
        repo.api("POST", "/issues", {"title": "Look", "body": f"@{reader.login}"})
    deadline = time.monotonic() + 60
    while len(reader.api("GET", "/notifications")) < 4 and time.monotonic() < deadline:
        time.sleep(0.1)  # the forge notifies from a queue
    agent = await connect(forge=(gitea.url, reader.token))

    assert len(await agent.walk("list_notifications", limit=3, since="2020-01-01")) == 4
    assert await agent.walk("list_notifications", kind="pr") == []
    assert await agent.walk("list_notifications", before="2020-01-01") == []
    assert "together" in await agent.error("mark_all_notifications_read", repo=first.name)
    ids = {row["index"]: row["id"] for row in await agent.walk("list_notifications", **first.address)}
    assert (await agent.json("get_notification", notification_id=ids[1]))["title"] == "Look"
    assert "no notification" in await agent.error("get_notification", notification_id=10**9)

    reader.api("PATCH", f"/notifications/threads/{ids[2]}", params={"to-status": "pinned"})
    marked = [await agent.json("mark_notification_read", notification_id=ids[index]) for index in (1, 2)]
    assert [row["state"] for row in marked] == ["read", "pinned"]
    assert await agent.json("mark_all_notifications_read", **first.address) == {"marked_read": 1}
    assert [row["repository"] for row in await agent.walk("list_notifications")] == [f"developer/{second.name}"]
    assert await agent.json("mark_all_notifications_read") == {"marked_read": 1}
    assert [thread["id"] for thread in reader.api("GET", "/notifications")] == [ids[2]]
    assert len(await agent.walk("list_notifications", state="all")) == 4


async def test_a_pull_request_is_a_pr_among_notifications_too(connect, gitea, repo):
    reader = gitea.add_user(f"reader-{secrets.token_hex(4)}")
    repo.share(reader, "read")
    repo.commit({"a.txt": "a"}, new_branch="work")
    repo.api("POST", "/pulls", {"title": "Look", "body": f"@{reader.login}", "head": "work", "base": "main"})
    deadline = time.monotonic() + 60
    while not reader.api("GET", "/notifications") and time.monotonic() < deadline:
        time.sleep(0.1)
    rows = await (await connect(forge=(gitea.url, reader.token))).walk("list_notifications", kind="pr")
    assert [(row["kind"], row["index"]) for row in rows] == [("pr", 1)]
