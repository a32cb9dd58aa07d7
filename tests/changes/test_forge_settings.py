"""Undoing changes to what surrounds a repository's issues and code."""

import os
import secrets
from pathlib import Path

import anyio
import pytest

from tests.support.forge import SeededRepo
from tests.support.proxy import Answer
from tests.support.runner import eventually

pytestmark = pytest.mark.anyio


@pytest.fixture
def org(developer):
    return developer.api("POST", "/orgs", {"username": f"org-{secrets.token_hex(4)}"})["name"]


@pytest.fixture
async def writer(connect, gitea, developer):
    return await connect(forge=(gitea.url, developer.token), access="write")


@pytest.mark.parametrize(("name", "of_org"), [("bug", False), ("a, b", False), ("bug", True), ("a, b", True)])
async def test_a_new_label_stays_only_while_it_is_used(writer, developer, org, name, of_org):
    repo = SeededRepo.create(developer, {"a": "a"}, org=org, private=True)
    repo.api("POST", "/issues", {"title": "Without it"})
    repo.commit({"b": "b"}, new_branch="topic")
    label = await writer.json("create_label", **({"org": org} if of_org else repo.address), name=name)
    repo.api("POST", "/pulls", {"title": "With it", "head": "topic", "base": "main", "labels": [label["id"]]})
    assert "#2 has it" in await writer.error("undo_change")
    repo.api("DELETE", "/issues/2/labels")
    await writer.json("undo_change")
    assert repo.api("GET", "/labels") == developer.api("GET", f"/orgs/{org}/labels") == []


async def test_a_milestone_keeps_its_issues_and_takes_no_other_title(writer, repo):
    made = await writer.json("create_milestone", **repo.address, title="Spring", due_date="2031-01-02")
    repo.api("POST", "/issues", {"title": "Pump", "milestone": made["id"]})
    await writer.json("update_milestone", **repo.address, milestone="Spring", title="Summer")
    other = repo.api("POST", "/milestones", {"title": "Spring"})
    assert "another milestone" in await writer.error("undo_change")
    repo.api("DELETE", f"/milestones/{other['id']}")
    await writer.json("undo_change")
    assert "has issues" in await writer.error("undo_change")
    repo.api("PATCH", "/issues/1", {"milestone": 0})
    eventually(lambda: not repo.api("GET", f"/milestones/{made['id']}")["open_issues"])  # Forgejo 16 counts later
    await writer.json("undo_change")
    assert repo.api("GET", "/milestones") == []


@pytest.mark.parametrize("has_namesake", [False, True])
async def test_a_milestone_in_use_stays_though_its_count_lags(connect, gitea, developer, repo, proxy, has_namesake):
    front = proxy(gitea.url)
    agent = await connect(forge=(front.url, developer.token))
    made = await agent.json("create_milestone", **repo.address, title="Spring")
    front.on("GET", r"/milestones/\d+$", Answer(200, repo.api("GET", f"/milestones/{made['id']}")))
    repo.api("POST", "/issues", {"title": "Pump", "milestone": made["id"]})
    if has_namesake:
        repo.api("POST", "/milestones", {"title": str(made["id"])})
    assert "has issues" in await agent.error("undo_change")
    assert repo.api("GET", "/issues/1")["milestone"]["id"] == made["id"]


async def test_a_release_goes_with_the_tag_that_it_made(writer, repo):
    repo.api("POST", "/tags", {"tag_name": "v0"})
    repo.api("POST", "/issues", {"title": "With a file that is no asset"})
    repo.api("POST", "/issues/1/assets", files={"attachment": ("log.txt", "a")})
    for tag in ({"tag": "v0"}, {"new_tag": "v1", "draft": True}, {"new_tag": "v1"}):
        release = await writer.json("create_release", **repo.address, **tag)
        made = (await writer.json("list_my_changes"))["items"][0]["id"]
        place = repo.address | {"release_id": release["id"]}
        await writer.json("update_release", **place, body="Notes", prerelease=True)
        file = await writer.json("upload_attachment", **place, filename="a.txt", content="a")
        await writer.text("read_attachment", **place, attachment_id=file["id"])
        await writer.json("rename_attachment", **place, attachment_id=file["id"], filename="b.txt")
        assert "assets" in await writer.error("undo_change", change_id=made)
        for _ in range(4):
            await writer.json("undo_change")
        assert repo.api("GET", "/releases") == []
        assert [tag["name"] for tag in repo.api("GET", "/tags")] == ["v0"]


async def test_an_upload_that_a_comment_links_to_stays(writer, repo):
    repo.api("POST", "/issues", {"title": "Pump"})
    file = await writer.json("upload_attachment", **repo.address, index=1, filename="a.txt", content="a")
    repo.api("POST", "/issues/1/comments", {"body": f"See {file['url']}"})
    assert "links to it" in await writer.error("undo_change")
    assert len(repo.api("GET", "/issues/1/assets")) == 1


async def test_no_secret_reaches_the_journal(agent, repo):
    hidden = [secrets.token_hex(8) for _ in range(6)]
    first = {"url": f"http://127.0.0.1:1/{hidden[0]}", "authorization_header": hidden[1], "secret": hidden[2]}
    hook = repo.address | {"hook_id": (await agent.json("create_webhook", **repo.address, **first, active=False))["id"]}
    second = {"url": f"http://127.0.0.1:1/?k={hidden[3]}", "authorization_header": hidden[4]}
    assert "cannot_undo" in await agent.json("update_webhook", **hook, **second, branch_filter="main")
    await agent.json("delete_webhook", **hook)
    await agent.json("create_webhook", **repo.address, **first, active=False)
    await agent.json("undo_change")
    assert repo.api("GET", "/hooks") == []
    await agent.json("set_ci_secret", **repo.address, name="DEPLOY_KEY", secret=hidden[5])
    stored = b"".join(file.read_bytes() for file in Path(os.environ["XDG_DATA_HOME"]).rglob("*") if file.is_file())
    assert b"DEPLOY_KEY" in stored
    assert [secret for secret in hidden if secret.encode() in stored] == []


async def test_access_stays_while_an_assignment_needs_it(agent, developer, reviewer, org):
    repo = SeededRepo.create(developer, {"a": "a"}, org=org, private=True)
    repo.api("POST", "/issues", {"title": "Pump"})
    await agent.json("create_team", org=org, name="crew", permission="write")
    await agent.json("add_team_repo", **repo.address, team="crew")
    for tool, arguments in (
        ("add_collaborator", repo.address | {"permission": "write"}),
        ("add_team_member", {"org": org, "team": "crew"}),
    ):
        await agent.json(tool, **arguments, user="reviewer")
        repo.api("PATCH", "/issues/1", {"assignees": ["reviewer"]})
        assert "reviewer is assigned" in await agent.error("undo_change")
        repo.api("PATCH", "/issues/1", {"assignees": []})
        await agent.json("undo_change")
    await agent.json("undo_change")
    await agent.json("undo_change")
    assert repo.api("GET", "/collaborators") == []
    assert [team["name"] for team in developer.api("GET", f"/orgs/{org}/teams")] == ["Owners"]


async def test_settings_go_back_step_by_step(agent, developer, org):
    repo = SeededRepo.create(developer, {"a": "a"}, org=org)
    repo.api("POST", "/issues", {"title": "Pump"})
    here = repo.address
    steps = [
        ("update_org", {"org": org, "location": "Oslo"}),
        ("set_ci_variable", here | {"name": "MODE", "value": "a"}),
        ("set_ci_variable", here | {"name": "MODE", "value": "b"}),
        ("delete_ci_variable", here | {"name": "MODE"}),
        ("create_branch_protection", here | {"name": "main"}),
        ("update_branch_protection", here | {"rule": "main", "push_users": ["me"], "required_approvals": 2}),
        ("update_branch_protection", here | {"rule": "main", "push": "writers"}),
        ("set_tag_protection", here | {"pattern": "v*", "users": ["me"]}),
        ("set_tag_protection", here | {"pattern": "v*", "users": [], "teams": ["Owners"]}),
        ("add_tracked_time", here | {"index": 1, "duration": "1h"}),
        ("start_stopwatch", here | {"index": 1}),
        ("update_repo", here | {"description": "New", "topics": ["a"], "merge_styles": ["squash"], "archived": True}),
    ]

    async def held():
        about = repo.api("GET")
        lists = ("list_ci_variables", "list_branch_protections", "list_tag_protections", "list_tracked_times")
        return [
            [about[name] for name in ("description", "archived", "allow_rebase", "default_merge_style")],
            about["topics"] or [],
            [await agent.json(tool, **here) for tool in lists],
            developer.api("GET", f"/orgs/{org}"),
            len(developer.api("GET", "/user/stopwatches")),
        ]

    states = []
    for tool, arguments in steps:
        states.append(await held())
        await agent.json(tool, **arguments)
    for tool, _ in reversed(steps):
        await agent.json("undo_change")
        assert await held() == states.pop(), tool


async def test_notifications_become_unread_again_under_allow(connect, gitea, developer, reviewer, repo):
    repo.share(reviewer)
    for title in ("Pump", "Valve"):
        repo.api("POST", "/issues", {"title": title, "assignees": ["developer"]}, account=reviewer)
    with anyio.fail_after(20):
        while len(threads := repo.api("GET", "/notifications")) < 2:
            await anyio.sleep(0.1)
    agent = await connect(forge=(gitea.url, developer.token), access="write", allow=f"{repo.owner}/{repo.name}")
    await agent.json("mark_notification_read", notification_id=threads[0]["id"])
    await agent.json("mark_all_notifications_read")
    for unread in (1, 2):
        await agent.json("undo_change")
        assert len(repo.api("GET", "/notifications")) == unread
