"""--allow on the forge, by the routes that lead out of a repository. Its name and texts say what is outside."""

import secrets
from dataclasses import dataclass

import pytest
from mcp.shared.exceptions import MCPError
from mcp_types import ResourceTemplateReference

from tests.support.forge import SeededRepo


@dataclass(frozen=True)
class Pair:
    inside: SeededRepo
    outside: SeededRepo
    word: str  # in an issue of each
    ids: dict  # of what is outside


@pytest.fixture(scope="module")
def pair(gitea):
    user, word = gitea.add_user(f"both-{secrets.token_hex(3)}"), f"word{secrets.token_hex(4)}"
    inside, outside = (SeededRepo.create(user, {"a.txt": name}, name=name) for name in ("inside", "payroll"))
    inside.api("POST", "/issues", {"title": f"Open plan {word}"})
    outside.api("POST", "/issues", {"title": f"Salaries {word}"})
    inside.api("POST", "/issues/1/dependencies", {**outside.address, "index": 1})
    outside.api("POST", "/issues/1/times", {"time": 60})
    ids = {
        "comment": outside.api("POST", "/issues/1/comments", {"body": "Salaries"})["id"],
        "asset": outside.api("POST", "/issues/1/assets", files={"attachment": ("a.txt", "Salaries")}),
        "release": outside.api("POST", "/releases", {"tag_name": "v1", "body": "Salaries"})["id"],
    }
    return Pair(inside, outside, word, ids)


@pytest.fixture
async def agent(connect, gitea, pair):
    return await connect(forge=(gitea.url, pair.inside.account.token), allow=f"{pair.inside.owner.upper()}/ins*")


def shows_outside(text):
    return "payroll" in text or "Salaries" in text


async def test_lists_and_searches_hold_only_what_is_inside(agent, pair):
    for tool, arguments, expected in [
        ("search_repos", {}, "inside"),
        ("list_my_repos", {}, "inside"),
        ("search_issues", {"owner": pair.inside.owner}, "Open plan"),
        ("list_my_tracked_times", {}, "(none)"),
        ("get_issue_by_index", {**pair.inside.address, "index": 1}, "Open plan"),
        ("list_issue_dependencies", {**pair.inside.address, "index": 1}, "open"),
    ]:
        text = await agent.text(tool, **arguments)
        assert expected in text and not shows_outside(text), (tool, text)
    assert (await agent.json("search_repos"))["total"] == 1


async def test_an_id_from_outside_is_not_reached_through_a_repository_inside(agent, pair):
    ids, asset = pair.ids, pair.ids["asset"]
    for tool, arguments in [
        ("get_issue_comment", {"comment_id": ids["comment"]}),
        ("update_issue_comment", {"comment_id": ids["comment"], "body": "Changed"}),
        ("list_attachments", {"comment_id": ids["comment"]}),
        ("read_attachment", {"index": 1, "attachment_id": asset["id"]}),
        ("delete_attachment", {"index": 1, "attachment_id": asset["id"]}),
        ("get_release", {"release_id": ids["release"]}),
        ("read_attachment_by_uuid", {"uuid": asset["uuid"]}),
        ("remove_issue_dependency", {"index": 1, "blocked_by": f"{pair.outside.owner}/payroll#1"}),
    ]:
        said = await agent.error(tool, **({} if "uuid" in arguments else pair.inside.address), **arguments)
        assert said.startswith(("not found", "forbidden")) and "Salaries" not in said, (tool, said)
    assert pair.outside.api("GET", "/issues/1/comments")[0]["body"] == "Salaries"
    assert (
        len(pair.outside.api("GET", "/issues/1/assets")) == len(pair.inside.api("GET", "/issues/1/dependencies")) == 1
    )


async def test_resources_completions_and_links_are_confined_alike(agent, gitea, pair, sent):
    for uri in (pair.outside.uri, f"{pair.outside.uri}/issue/1"):
        with pytest.raises(MCPError, match="--allow") as refusal:
            await agent.client.read_resource(uri)
        assert refusal.value.code == 403
    home = f"{gitea.url}/{pair.outside.owner}/payroll"
    links = [home, f"{home}/issues/1", f"{home}/src/branch/main/a.txt", f"{pair.outside.owner}/payroll#1"]
    for link in [*links, pair.ids["asset"]["browser_download_url"]]:
        assert (await agent.error("open_link", link=link)).startswith("forbidden"), link
    assert [offer.name for offer in (await agent.client.list_resources()).resources] == [f"{pair.inside.owner}/inside"]
    template = ResourceTemplateReference(uri="forgejo://repo/{owner}/{repo}/issue/{index}")
    for variable, values in (("repo", ["inside"]), ("index", [])):
        known = {"owner": pair.inside.owner, "repo": "payroll"}
        assert (
            await agent.client.complete(template, {"name": variable, "value": ""}, known)
        ).completion.values == values
    assert not [request.url for request in sent if "payroll" in request.url.path]


async def test_a_rename_does_not_lead_out(agent, pair):
    leaving = SeededRepo.create(pair.inside.account, name="insecure")
    leaving.api("PATCH", body={"name": "payroll-2"})
    said = await agent.error("get_repo", **leaving.address)
    assert said.startswith("forbidden") and not shows_outside(said)


async def test_a_fork_outside_is_neither_made_nor_written_to(connect, gitea, developer, reviewer, repo):
    repo.share(reviewer)
    agent = await connect(forge=(gitea.url, reviewer.token), allow=f"{repo.owner}/{repo.name}")
    assert "--allow" in await agent.error("fork_repo", **repo.address)
    fork = SeededRepo(reviewer, reviewer.login, repo.api("POST", "/forks", {}, account=reviewer)["name"])
    tip, head = fork.commit({"b.txt": "b"}, new_branch="work"), f"{reviewer.login}:work"
    assert "--allow" in await agent.error("create_pull_request", **repo.address, title="Work", head=head)
    repo.api("POST", "/pulls", {"title": "Work", "head": head, "base": "main"}, account=reviewer)
    repo.commit({"c.txt": "c"})
    assert "--allow" in await agent.error("update_pull_request_branch", **repo.address, index=1)
    assert "--allow" in await agent.error("merge_pull_request", **repo.address, index=1, delete_branch=True)
    assert fork.head("work") == tip and not repo.api("GET", "/pulls/1")["merged"]
