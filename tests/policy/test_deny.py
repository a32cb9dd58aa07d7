"""--deny stops an effect by another tool and by an undo, and before anything is stored."""

import re
import shlex
from pathlib import Path

import pytest
from mcp import MCPError
from mcp_types import ResourceTemplateReference

from forgehand.core.config.settings import load_settings
from forgehand.core.errors import InvalidInput
from forgehand.core.operations.registry import Registry
from tests.support.forge import SeededRepo
from tests.support.redmine import Board

REMOVAL = "--- a/a.txt\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n"
MANUAL = (Path(__file__).parents[2] / "docs/configuration.md").read_text()
RECIPES = re.findall(r"(?m)^\| [^|]+ \| `(--(?:deny|branches) [^`]+)` \|$", MANUAL)


@pytest.fixture(scope="module")
def shop(developer, reviewer):
    """Issue 1, pull request 2 from topic into main, and 3 the other way. No test leaves it changed."""
    repo = SeededRepo.create(developer, {"a.txt": "a\n"})
    repo.share(reviewer)
    repo.commit({"b.txt": "b\n"}, new_branch="topic")
    repo.commit({"c.txt": "c\n"})
    repo.api("POST", "/issues", {"title": "Bug"})
    repo.api("POST", "/issues/1/comments", {"body": "A remark"})
    repo.api("POST", "/pulls", {"title": "Topic", "head": "topic", "base": "main"})
    repo.api("POST", "/pulls", {"title": "Backwards", "head": "main", "base": "topic"})
    repo.api("POST", "/wiki/new", {"title": "Home", "content_base64": "SG9tZQ=="})
    return repo


@pytest.fixture
def denying(connect, gitea, developer):
    return lambda deny: connect(forge=(gitea.url, developer.token), deny=deny)


def held(repo):
    issues = repo.api("GET", "/issues", params={"state": "all", "limit": 50})
    releases = repo.api("GET", "/releases", params={"limit": 50})
    refs = [ref for ref in repo.api("GET", "/git/refs") if not ref["ref"].startswith("refs/pull/")]
    return refs, [(one["title"], one["state"], one["comments"]) for one in issues], [one["id"] for one in releases]


@pytest.mark.parametrize(
    ("deny", "tool", "arguments"),
    [
        ("merge_pull_request", "merge_pull_request", {"index": 2, "when_checks_pass": True}),
        ("merge_pull_request", "update_pull_request_branch", {"index": 3}),
        ("merge_pull_request", "update_pull_request_branch", {"index": 3, "style": "rebase"}),
        (
            "merge_pull_request",
            "resolve_pull_request_conflicts",
            {"index": 3, "files": [{"path": "a", "take": "ours"}]},
        ),
        ("merge_pull_request", "cherry_pick", {"sha": "topic"}),
        ("delete_branch", "merge_pull_request", {"index": 2, "delete_branch": True}),
        ("delete_file", "modify_files", {"files": [{"operation": "delete", "path": "a.txt", "sha": "SHA"}]}),
        ("delete_file", "modify_files", {"files": [{"operation": "move", "path": "z", "from_path": "a.txt"}]}),
        ("delete_file", "apply_patch", {"patch": REMOVAL}),
        ("delete_file", "revert_commit", {"sha": "main"}),
        ("files", "apply_patch", {"patch": REMOVAL}),
        (
            "update_file",
            "modify_files",
            {"files": [{"operation": "edit", "path": "a.txt", "edits": [{"old": "a", "new": "z"}]}]},
        ),
        ("create_file", "cherry_pick", {"sha": "topic"}),
        ("git", "create_file", {"filepath": "n", "content": "n", "new_branch": "new"}),
        ("create_tag", "create_release", {"new_tag": "v1"}),
        ("update_issue", "update_issues", {"indexes": [1], "state": "closed"}),
        ("create_issue_comment", "update_issue", {"index": 1, "state": "closed", "comment": "Done"}),
        ("create_issue_comment", "update_issues", {"indexes": [1], "title": "New", "comment": "Done"}),
        ("create_issue_comment", "create_pull_review", {"index": 2, "event": "COMMENT", "body": "Hello"}),
        ("update_pull_request", "update_issue", {"index": 2, "state": "closed"}),
        ("pulls", "update_issues", {"indexes": [1, 2], "title": "New"}),
        ("add_pull_reviewers", "create_pull_request", {"title": "T", "head": "topic", "reviewers": ["reviewer"]}),
        ("get_file_contents", "search_code", {"pattern": "a"}),
        ("get_file_contents", "create_file", {"filepath": "n", "copy_from": "URI/file/a.txt"}),
        ("get_pull_request_diff", "get_pull_request_by_index", {"index": 2, "diff": True}),
        ("pulls", "get_issue_by_index", {"index": 2}),
    ],
)
async def test_another_tool_with_the_same_effect_is_refused(denying, shop, deny, tool, arguments):
    if "copy_from" in arguments:
        arguments = arguments | {"copy_from": arguments["copy_from"].replace("URI", shop.uri)}
    if arguments.get("files", [{}])[0].get("sha"):
        arguments = {"files": [arguments["files"][0] | {"sha": shop.tree()["a.txt"]["sha"]}]}
    before, agent = held(shop), await denying(deny)
    error = await agent.error(tool, **shop.address, **arguments)
    assert error.startswith("forbidden") and f"--deny {deny}" in error, error
    assert held(shop) == before


async def test_what_is_no_merge_still_works_and_a_backwards_pull_into_any_base_does_not(denying, repo):
    repo.commit({"r": "r"}, new_branch="release")
    repo.commit({"t": "t"}, new_branch="topic")
    newer = repo.commit({"m": "m"})
    for head, base in (("topic", "release"), ("release", "topic"), ("topic", "main")):
        repo.api("POST", "/pulls", {"title": head, "head": head, "base": base})
    release, agent = repo.head("release"), await denying("merge_pull_request")
    assert "--deny" in await agent.error("update_pull_request_branch", **repo.address, index=2)
    assert repo.head("release") == release
    await agent.json("cherry_pick", **repo.address, sha=newer, branch="release")
    await agent.json("update_pull_request_branch", **repo.address, index=3)
    assert "m" in repo.tree("release") and "m" in repo.tree("topic") and "t" not in repo.tree("release")


async def test_a_sync_does_not_fast_forward_a_pull_request(connect, gitea, reviewer, repo):
    repo.share(reviewer)
    repo.api("POST", "/forks", {}, account=reviewer)
    fork, newer = SeededRepo(reviewer, reviewer.login, repo.name), repo.commit({"n": "n"})
    fork.api("POST", "/pulls", {"title": "Sync", "head": f"{repo.owner}:main", "base": "main"})
    agent = await connect(forge=(gitea.url, reviewer.token), deny="merge_pull_request")
    assert "--deny" in await agent.error("sync_fork", **fork.address)
    assert fork.head() != newer
    fork.api("PATCH", "/pulls/1", {"state": "closed"})
    await agent.json("sync_fork", **fork.address)
    assert fork.head() == newer


@pytest.mark.parametrize(
    ("deny", "tool", "arguments"),
    [
        ("delete_file", "create_file", {"filepath": "n", "content": "n"}),
        ("delete_branch", "create_branch", {"new_branch": "new"}),
        ("delete_tag", "create_release", {"new_tag": "v1"}),
        ("update_issue", "create_issue", {"title": "New"}),
        ("delete_issue_comment", "create_issue_comment", {"index": 1, "body": "Hello"}),
        # The first of its two items is the one that is refused, and it is undone last.
        ("update_pull_request", "update_issues", {"indexes": [2, 1], "title": "New"}),
        ("create_issue_comment", "create_issue_comment", {"index": 1, "body": "Hello"}),
    ],
)
async def test_an_undo_with_that_effect_is_refused_whole(agent, denying, shop, deny, tool, arguments):
    await agent.json(tool, **shop.address, **arguments)
    before, limited = held(shop), await denying(deny)
    for dry_run in (True, False):
        assert f"--deny {deny}" in await limited.error("undo_change", dry_run=dry_run)
    assert held(shop) == before
    unrelated = await denying("webhooks")
    await unrelated.json("undo_change", dry_run=True)
    assert held(shop) == before
    assert "left" not in await unrelated.json("undo_change") and held(shop) != before


async def test_a_wiki_push_is_judged_by_what_it_does(denying, shop):
    agent = await denying("delete_wiki_page,files")
    await agent.json("create_wiki_page", **shop.address, title="New", content="Text")
    assert "--deny delete_wiki_page" in await agent.error("undo_change")
    assert shop.api("GET", "/wiki/page/New")["title"] == "New"


async def test_denied_data_is_left_out_of_other_replies(agent, denying, shop):
    limited = await denying("list_issue_comments")
    assert "A remark" in await agent.text("get_issue_by_index", **shop.address, index=1)
    for reply in (
        await limited.text("get_issue_by_index", **shop.address, index=1),
        str(await limited.json("get_issue_by_index", **shop.address, index=1)),
        str(await limited.resource(f"{shop.uri}/issue/1")),
    ):
        assert "A remark" not in reply and "--deny list_issue_comments" in reply, reply


async def test_errors_prompts_and_completions_say_so_or_are_silent(agent, denying, shop):
    limited = await denying("list_repo_issues,get_pull_request_diff,search_code")
    assert "--deny forbids list_repo_issues" in await limited.error("get_issue_by_index", **shop.address, index=99)
    assert [prompt.name for prompt in (await limited.client.list_prompts()).prompts] == ["issue_to_pull_request"]
    arguments = shop.address | {"index": "2"}
    with pytest.raises(MCPError, match="--deny get_pull_request_diff"):
        await limited.client.get_prompt("review_pull_request", arguments)
    prompt = await limited.client.get_prompt("issue_to_pull_request", arguments)
    assert "--deny forbids search_code" in prompt.messages[0].content.text
    template = ResourceTemplateReference(uri="forgejo://repo/{owner}/{repo}/issue/{index}")
    found = [
        await one.client.complete(template, {"name": "index", "value": ""}, shop.address) for one in (agent, limited)
    ]
    assert "1" in found[0].completion.values and not found[1].completion.values


@pytest.mark.parametrize(
    ("deny", "tool", "arguments"),
    [
        ("updateIssue", "updateIssues", {"notes": "New"}),
        ("attachments", "updateIssue", {"notes": "New", "files": [{"filename": "a.txt", "content": "a"}]}),
        ("attachFileToIssue", "createIssue", {"subject": "New", "files": [{"filename": "a.txt", "content": "a"}]}),
        ("addIssueWatcher", "createIssue", {"subject": "New", "watchers": ["me"]}),
        ("createIssue", "copyIssue", {}),
        ("addIssueRelation", "copyIssue", {}),
        ("wiki", "searchAll", {"searchQuery": "seeded"}),
    ],
)
async def test_on_redmine_too(connect, redmine, project, sent, deny, tool, arguments):
    issue = Board(redmine, project).add()
    place = {
        "updateIssues": {"issueIds": [issue]},
        "createIssue": {"projectId": project["identifier"]},
        "searchAll": {},
    }
    agent = await connect(redmine=(redmine.url, redmine.manager.key), deny=deny)
    assert f"--deny {deny}" in await agent.error(tool, **place.get(tool, {"issueId": issue}), **arguments)
    assert {request.method for request in sent} <= {"GET"}


async def test_a_new_ticket_is_finished_without_update_issue_but_not_undone(connect, redmine, project):
    agent = await connect(redmine=(redmine.url, redmine.manager.key), deny="updateIssue,deleteWikiPage,renameWikiPage")
    home = {"projectId": project["identifier"]}
    made = await agent.json("createIssue", **home, subject="New", status="In Progress", private=True)
    assert "--deny updateIssue" in await agent.error("undo_change")
    await agent.json("attachFileToIssue", issueId=made["id"], filename="a.txt", content="a")
    assert Board(redmine, project).read(made["id"])["status"]["name"] == "In Progress"
    await agent.json("createWikiPage", **home, pageTitle="Page", text="One")
    assert "--deny deleteWikiPage" in await agent.error("undo_change")
    await agent.json("updateWikiPage", **home, pageTitle="Page", text="Two")
    assert redmine.admin.api("GET", f"/projects/{project['id']}/wiki/Page")["wiki_page"]["text"] == "Two"


async def test_a_denied_back_end_is_never_asked(connect, gitea, developer, proxy, shop):
    stub = proxy()
    agent = await connect(forge=(gitea.url, developer.token), redmine=(stub.url, "key"), deny="Redmine")
    for tool in ("my_work", "list_my_changes"):
        await agent.text(tool)
    assert "--deny redmine" in await agent.error("open_link", link=f"{stub.url}/issues/1#note-1")
    assert "--deny redmine" in await agent.error("trace_issue", **shop.address, issue_id=1)
    copy = {"filepath": "n", "copy_from": "redmine://issue/1/attachment/1"}
    assert "--deny redmine" in await agent.error("create_file", **shop.address, **copy)
    assert not stub.requests


def test_a_misspelt_name_stops_the_start():
    with pytest.raises(
        InvalidInput, match=r"--deny names nothing called 'merge_pul_request'\. Did you mean merge_pull_request"
    ):
        Registry(load_settings({"deny": "wiki, merge_pul_request"}, {}))


@pytest.mark.parametrize("name", ["deny", "branches"])
def test_an_empty_setting_is_no_permission(name, tmp_path):
    file = tmp_path / "settings.toml"
    file.write_text(f"{name} = []")
    for flags, environment in (
        ({name: ("",)}, {}),
        ({}, {f"FORGEHAND_{name.upper()}": ""}),
        ({"config": str(file)}, {}),
    ):
        with pytest.raises(InvalidInput, match=name):
            load_settings(flags, environment)


async def test_the_recipes_of_the_manual(connect, gitea, developer, repo):
    async def following(recipe):
        words = shlex.split(recipe)
        flags = {flag.removeprefix("--"): value for flag, value in zip(words[::2], words[1::2], strict=True)}
        return await connect(forge=(gitea.url, developer.token), **flags)

    async def refuses(agent, **calls):
        before = held(repo)
        for tool, arguments in calls.items():
            assert re.search("--deny|--branches", await agent.error(tool, **repo.address, **arguments))
        assert held(repo) == before

    proposer, triager, adder, forge_only = [await following(recipe) for recipe in RECIPES]
    file = {"filepath": "n.txt", "content": "n"}
    await proposer.json("create_file", **repo.address, **file, new_branch="agent/fix/one")
    await proposer.json("create_pull_request", **repo.address, title="Fix", head="agent/fix/one")
    await proposer.json("create_issue_comment", **repo.address, index=1, body="Ready")
    await refuses(proposer, merge_pull_request={"index": 1}, create_file=file)

    await triager.json("update_issue", **repo.address, index=1, title="Triaged")
    await triager.json("create_pull_review", **repo.address, index=1, event="COMMENT", body="Fine")
    page = {"title": "Page", "content": "Text"}
    await refuses(triager, merge_pull_request={"index": 1}, create_file=file, create_wiki_page=page)
    assert repo.api("GET", "/pulls/1")["title"] == "Triaged"

    sha = (await adder.json("create_file", **repo.address, **file))["sha"]
    removal = {"files": [{"operation": "delete", "path": "n.txt", "sha": sha}]}
    await refuses(adder, modify_files=removal, merge_pull_request={"index": 1, "delete_branch": True})
    assert repo.read("n.txt") == b"n"

    await forge_only.text("get_pull_request_by_index", **repo.address, index=1)
    await refuses(forge_only, get_commit_statuses={"ref": "main"})


async def test_the_recipe_for_triage_changes_no_code_and_no_release(connect, gitea, developer, repo):
    release = repo.api("POST", "/releases", {"tag_name": "v1"})["id"]
    agent = await connect(forge=(gitea.url, developer.token), branches=("none",), deny=("releases",))
    assert "--branches" in await agent.error("create_branch", **repo.address, new_branch="none")
    asset = {"release_id": release, "filename": "a.txt", "content": "a"}
    assert "--deny" in await agent.error("upload_attachment", **repo.address, **asset)
    assert len(repo.api("GET", "/branches")) == 1 and not repo.api("GET", f"/releases/{release}/assets")


async def test_a_preview_of_a_replacement_shows_no_denied_file(connect, gitea, developer, shop):
    agent = await connect(forge=(gitea.url, developer.token), deny=("get_file_contents",))
    assert "--deny" in await agent.error("replace_in_files", **shop.address, pattern=".+", replacement="", dry_run=True)
