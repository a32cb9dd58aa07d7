"""The seven templates, through a client."""

import json

import pytest
from mcp.shared.exceptions import MCPError
from mcp_types import ResourceTemplateReference

from tests.support.agent import next_call
from tests.support.forge import SeededRepo
from tests.support.proxy import Answer
from tests.support.runner import eventually

pytestmark = pytest.mark.anyio

REPO = "forgejo://repo/{owner}/{repo}"
COMMENT = REPO + "/{kind}/{index}/comment/{id}"


@pytest.fixture(scope="module")
def seeded(developer):
    """Issue 1 has 32 comments. Pull request 2 has one, and 32 reviews with an inline comment each."""
    repo = SeededRepo.create(developer, {"a.txt": "one\n"}, description="Grüße")
    repo.commit({"a.txt": "two\n"}, new_branch="topic", message="Change a\n\nWith a reason.")
    label = repo.api("POST", "/labels", {"name": "bug", "color": "#ff0000"})["id"]
    milestone = repo.api("POST", "/milestones", {"title": "v1"})["id"]
    issue = {"title": "Crash", "body": "# It *broke*", "labels": [label], "milestone": milestone}
    repo.api("POST", "/issues", {**issue, "assignees": ["developer"]})
    repo.api("POST", "/pulls", {"title": "Mend", "body": "Mends it", "head": "topic", "base": "main"})
    repo.api("POST", "/issues/2/comments", {"body": "On the pull"})
    for number in range(32):
        repo.api("POST", "/issues/1/comments", {"body": f"Comment {number}"})
        inline = [{"path": "a.txt", "new_position": 1, "body": f"Inline {number}"}]
        repo.api("POST", "/pulls/2/reviews", {"event": "COMMENT", "body": f"Review {number}", "comments": inline})
    eventually(lambda: repo.api("GET", "/pulls/2")["mergeable"])  # the forge looks for conflicts in a queue
    return repo


async def refusal(agent, uri):
    with pytest.raises(MCPError) as raised:
        await agent.client.read_resource(uri)
    assert raised.value.data["uri"] == uri
    return raised.value


async def test_the_seven_templates_are_listed(connect, proxy):
    agent = await connect(forge=(proxy().url, "token"))
    listed = {template.uri_template for template in (await agent.client.list_resource_templates()).resource_templates}
    below_repo = ("", "/commit/{sha}", "/commit/{sha}/status", "/issue/{index}", "/pr/{index}")
    assert listed >= {"forgejo://owner/{owner}", COMMENT, *(REPO + end for end in below_repo)}


async def test_owner_and_repo(agent, seeded, developer):
    developer.api("POST", "/orgs", {"username": "Resource-Org"})
    organisation = await agent.resource("forgejo://owner/resource-org")
    assert (organisation["login"], organisation["kind"]) == ("Resource-Org", "organization")
    repo = await agent.resource(seeded.uri + "?instance=default")
    assert (repo["description"], repo["default_branch"], repo["visibility"]) == ("Grüße", "main", "private")
    assert (repo["open_issues_count"], repo["open_pulls_count"], repo["uri"]) == (1, 1, seeded.uri)
    owner = await agent.resource(repo["owner_uri"])
    assert (owner["login"], owner["kind"]) == ("developer", "user")
    assert await agent.json("get_owner", owner="me") == {k: v for k, v in owner.items() if v}
    assert f"full_name: developer/{seeded.name}" in await agent.text("get_repo", **seeded.address)


async def test_a_commit_is_immutable_only_by_its_full_sha(agent, seeded, sent):
    sha = seeded.head("topic")
    read = await agent.client.read_resource(f"{seeded.uri}/commit/{sha}")
    commit = json.loads(read.contents[0].text)
    assert (commit["parents"], commit["author"]["login"]) == ([seeded.head()], "developer")
    assert commit["files"] == [{"path": "a.txt", "status": "modified"}]
    assert commit["tree_sha"] != sha
    assert [entry["path"] for entry in seeded.api("GET", f"/git/trees/{commit['tree_sha']}")["tree"]] == ["a.txt"]
    assert read.contents[1].text == commit["message"] == "Change a\n\nWith a reason.\n"
    assert (read.ttl_ms, read.cache_scope) == (86_400_000, "private")
    sent.clear()
    assert await agent.resource(f"{seeded.uri}/commit/{sha.upper()}") == commit
    assert len(sent) == 1  # which confirms the caller's access
    short = await agent.client.read_resource(f"{seeded.uri}/commit/{sha[:7]}")
    assert (json.loads(short.contents[0].text), short.ttl_ms) == (commit, 0)
    assert (await agent.resource(commit["parent_uris"][0]))["parents"] == []
    assert (await agent.json("get_commit", **seeded.address, ref="topic"))["sha"] == sha


async def test_a_status_has_a_lifetime_only_once_settled(agent, repo):
    sha = repo.head()

    async def status():
        read = await agent.client.read_resource(f"{repo.uri}/commit/{sha}/status")
        return json.loads(read.contents[0].text)["state"], read.ttl_ms

    assert await status() == ("unknown", 0)
    for context, state, expected in [
        ("build", "pending", ("pending", 0)),
        ("lint", "error", ("failure", 0)),
        ("build", "success", ("failure", 10_000)),
        ("lint", "success", ("success", 10_000)),
    ]:
        repo.api("POST", f"/statuses/{sha}", {"context": context, "state": state})
        assert await status() == expected


async def test_an_issue_holds_its_newest_comments_and_names_the_rest(agent, seeded):
    read = await agent.client.read_resource(f"{seeded.uri}/issue/1")
    issue = json.loads(read.contents[0].text)
    assert [block.mime_type for block in read.contents] == ["application/json", "text/markdown"]
    assert (read.contents[1].text, issue["body"], read.ttl_ms) == ("# It *broke*", "# It *broke*", 0)
    assert (issue["labels"], issue["assignees"], issue["milestone"]) == (["bug"], ["developer"], "v1")
    assert [comment["body"] for comment in issue["recent_comments"]] == [f"Comment {n}" for n in range(2, 32)]
    assert "30 of 32" in issue["recent_comments_truncated"]
    tool, arguments = next_call(issue["recent_comments_truncated"])
    assert (tool, len(await agent.walk(tool, **arguments))) == ("list_issue_comments", 32)
    comment = await agent.resource(issue["recent_comments"][-1]["uri"])
    assert (comment["kind"], comment["parent_index"], comment["body"]) == ("issue", 1, "Comment 31")
    assert comment["parent_uri"] == issue["uri"]


async def test_a_pull_request_links_to_its_head_status_and_comments(agent, seeded):
    pull = await agent.resource(f"{seeded.uri}/pr/2")
    assert pull["head"] == {"ref": "topic", "sha": seeded.head("topic")}
    assert pull["base"] == {"ref": "main", "sha": seeded.head()}
    assert (pull["labels"], pull["milestone"], pull["mergeable"]) == ([], None, True)
    for field, word in [("recent_reviews", "Review"), ("inline_comments", "Inline")]:
        assert [item["body"] for item in pull[field]] == [f"{word} {n}" for n in range(2, 32)]
        tool, arguments = next_call(pull[f"{field}_truncated"])
        assert [item["body"] for item in await agent.walk(tool, **arguments)] == [f"{word} {n}" for n in range(32)]
    assert (await agent.resource(pull["head_commit_uri"]))["status_uri"] == pull["status_uri"]
    assert (await agent.resource(pull["status_uri"]))["statuses"] == []
    comment = await agent.resource(pull["recent_comments"][0]["uri"])
    assert (comment["kind"], comment["author"], comment["parent_uri"]) == ("pr", "developer", pull["uri"])


@pytest.mark.parametrize(("mode", "code"), [("legacy", -32002), ("auto", -32602)])
async def test_what_is_missing_is_not_found(connect, gitea, developer, seeded, mode, code):
    agent = await connect(forge=(gitea.url, developer.token), mode=mode)
    comment = seeded.api("GET", "/issues/1/comments")[0]["id"]
    review = seeded.api("GET", "/pulls/2/reviews")[0]["id"]
    inline = seeded.api("GET", f"/pulls/2/reviews/{review}/comments")[0]["id"]
    for uri, said in {
        "forgejo://owner/nobody": "no user or organization",
        "forgejo://repo/developer/absent": "no repository",
        "forgejo://repo/developer/absent/issue/1": "no repository",
        f"{seeded.uri}/commit/{'a' * 40}": "no branch, tag or commit",
        f"{seeded.uri}/commit/{'a' * 64}/status": "no branch, tag or commit",
        f"{seeded.uri}/issue/99": "no issue #99",
        f"{seeded.uri}/pr/99": "no pull request #99",
        f"{seeded.uri}/pr/1": "is an issue",
        f"{seeded.uri}/issue/2/comment/{comment}": "belongs to issue #1",
        f"{seeded.uri}/pr/1/comment/{comment}": "belongs to issue #1",
        f"{seeded.uri}/pr/2/comment/{inline}": "no comment",
    }.items():
        error = await refusal(agent, uri)
        assert (error.code, error.data["kind"]) == (code, "not found"), uri
        assert said in error.message


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_a_malformed_uri_sends_nothing(connect, proxy, mode):
    stub = proxy()
    agent = await connect(forge=(stub.url, "token"), mode=mode)
    ends = ["commit/abc123", "commit/main", "issue/0", "issue/x", f"pr/{'9' * 30}", "wiki/1/comment/1", "pr/1?x=1"]
    others = ["forgejo://repo/o", "forgejo://repo/%2E%2E/r", "forgejo://repo/o/r%3Fx", "forgejo://owner/%2E%2E"]
    for uri in [*(f"forgejo://repo/o/r/{end}" for end in ends), *others]:
        error = await refusal(agent, uri)
        assert (error.code, error.data["kind"]) == (-32602, "invalid input"), uri
    assert not stub.requests


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_refusals_keep_their_status(connect, gitea, developer, seeded, mode):
    for token, code in [("wrong", 401), (gitea.limited(developer, ["read:repository"]).token, 403)]:
        agent = await connect(forge=(gitea.url, token), mode=mode)
        error = await refusal(agent, f"{seeded.uri}/issue/1")
        assert error.code == code
        assert error.message == await agent.error("get_issue_by_index", **seeded.address, index=1)


async def test_forgejo_answers_for_any_commit_as_if_it_had_no_checks(connect, proxy, gitea, developer, seeded):
    forgejo = proxy(gitea.url)
    forgejo.on("GET", "/status$", Answer(200, {"state": "", "sha": "", "total_count": 0, "statuses": None}))
    agent = await connect(forge=(forgejo.url, developer.token))
    status = await agent.resource(f"{seeded.uri}/commit/{seeded.head()[:7]}/status")
    assert (status["sha"], status["state"], status["total_count"]) == (seeded.head(), "unknown", 0)
    assert (await refusal(agent, f"{seeded.uri}/commit/{'a' * 40}/status")).data["kind"] == "not found"
    assert "not found" in await agent.error("get_commit_statuses", **seeded.address, ref="top")


async def test_every_variable_completes(agent, seeded):
    async def values(template, name, typed="", **known):
        reference = ResourceTemplateReference(uri=template)
        return (await agent.client.complete(reference, {"name": name, "value": typed}, known)).completion.values

    assert await values(REPO, "owner", "DEV") == ["developer"]
    assert await values(REPO, "repo", seeded.name[:-1], owner="developer") == [seeded.name]
    assert await values(REPO + "/commit/{sha}", "sha", **seeded.address) == [seeded.head()]
    assert await values(REPO + "/issue/{index}", "index", **seeded.address) == ["1"]
    assert await values(REPO + "/pr/{index}", "index", **seeded.address) == ["2"]
    assert await values(COMMENT, "kind") == ["issue", "pr"]
    assert await values(COMMENT, "index", **seeded.address, kind="pr") == ["2"]
    comment = seeded.api("GET", "/issues/2/comments")[0]["id"]
    assert await values(COMMENT, "id", **seeded.address, index="2") == [str(comment)]
    assert await values(COMMENT, "id") == []


async def test_the_list_offers_the_callers_repositories(connect, gitea):
    newcomer = gitea.add_user("newcomer")
    repo = SeededRepo.create(newcomer)

    async def offered(*token):
        agent = await connect(forge=(gitea.url, *token))
        return [resource.uri for resource in (await agent.client.list_resources()).resources]

    assert await offered(newcomer.token) == [repo.uri]
    assert repo.uri in await offered(gitea.limited(newcomer, ["read:repository"]).token)
    assert await offered() == []
