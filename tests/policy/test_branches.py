"""--branches, by each route to a branch."""

import pytest

from forgehand.core.config.branches import BranchPatterns
from forgehand.core.errors import Denied, InvalidInput
from tests.support.forge import SeededRepo


@pytest.fixture(scope="module")
def shop(developer):
    """Pull request 1 is from agent/a into main, 2 from human into agent/base, and 3 from main into agent/a."""
    repo = SeededRepo.create(developer, {"a.txt": "a\n"})
    repo.commit({"b.txt": "b\n"}, new_branch="agent/a")
    repo.api("POST", "/branches", {"new_branch_name": "agent/base", "old_ref_name": "main"})
    repo.commit({"c.txt": "c\n"}, new_branch="human")
    for head, base in (("agent/a", "main"), ("human", "agent/base"), ("main", "agent/a")):
        repo.api("POST", "/pulls", {"title": head, "head": head, "base": base})
    repo.api("POST", "/releases", {"tag_name": "human", "draft": True})
    return repo


@pytest.fixture
async def limited(connect, gitea, developer):
    return await connect(forge=(gitea.url, developer.token), branches=("agent/*", "scratch"))


def held(repo):
    refs = [ref for ref in repo.api("GET", "/git/refs") if not ref["ref"].startswith("refs/pull/")]
    bases = [pull["base"]["ref"] for pull in repo.api("GET", "/pulls", params={"limit": 50})]
    return refs, bases, repo.api("GET")["default_branch"], repo.api("GET", "/branch_protections")


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("create_file", {"filepath": "n", "content": "n"}),
        ("create_file", {"filepath": "n", "content": "n", "branch": "refs/heads/main"}),
        ("create_file", {"filepath": "n", "content": "n", "branch": "agent/a", "new_branch": "Agent/b"}),
        ("modify_files", {"files": [{"operation": "create", "path": "n", "content": "n"}], "dry_run": True}),
        ("cherry_pick", {"sha": "agent/a"}),
        ("rename_branch", {"branch": "agent/a", "new_name": "other"}),
        ("rename_branch", {"branch": "MAIN", "new_name": "agent/main"}),
        ("delete_branch", {"branch": "agent/base"}),
        ("merge_pull_request", {"index": 1, "when_checks_pass": True}),
        ("merge_pull_request", {"index": 2, "delete_branch": True}),
        ("update_pull_request", {"index": 2, "base": "main", "title": "New"}),
        ("update_pull_request_branch", {"index": 3}),
        ("update_repo", {"default_branch": "agent/a"}),
        ("create_branch_protection", {"name": "a*"}),
        ("create_tag", {"new_tag": "main", "ref": "agent/a"}),
        ("create_tag", {"new_tag": "heads/main", "ref": "agent/a"}),
        ("create_release", {"new_tag": "origin/main", "ref": "agent/a"}),
        ("update_release", {"tag": "human", "draft": False}),
    ],
)
async def test_a_branch_that_does_not_match_stays(limited, shop, sent, tool, arguments):
    before = held(shop)
    error = await limited.error(tool, **shop.address, **arguments)
    assert error.startswith("forbidden") and "--branches allows only agent/*, scratch" in error, error
    assert held(shop) == before and {request.method for request in sent} == {"GET"}


async def test_branches_that_match_and_what_is_no_branch_can_be_written(limited, repo):
    async def call(tool, **arguments):
        await limited.json(tool, **repo.address, **arguments)

    main = repo.head()
    await call("create_branch", new_branch="scratch")
    await call("apply_patch", patch="--- /dev/null\n+++ b/n\n@@ -0,0 +1 @@\n+n\n", new_branch="agent/a/b")
    await call("rename_branch", branch="agent/a/b", new_name="agent/c")
    await call("create_pull_request", title="Fix", head="agent/c", base="scratch")
    await call("merge_pull_request", index=1, delete_branch=True)
    await call("create_branch_protection", name="agent/**")
    await call("create_release", new_tag="v1")
    for title in ("By the API", "By a push"):
        await call("create_wiki_page", title=title, content="Text")
    assert "n" in repo.tree("scratch") and repo.head() == main
    assert len(repo.api("GET", "/wiki/pages")) == 2


async def test_a_new_repository_starts_only_on_a_branch_that_matches(limited, developer):
    for branch in (None, "main"):
        assert "--branches" in await limited.error("create_repo", name="started", auto_init=True, default_branch=branch)
    await limited.json("create_repo", name="started", auto_init=True, default_branch="scratch")
    assert "README.md" in SeededRepo(developer, developer.login, "started").tree("scratch")


async def test_an_undo_is_refused_whole(agent, limited, repo):
    async def stays_after(tool, **arguments):
        await agent.json(tool, **repo.address, **arguments)
        before = held(repo)
        assert "--branches" in await limited.error("undo_change")
        assert held(repo) == before

    await stays_after("create_branch", new_branch="other")
    await stays_after("rename_branch", branch="other", new_name="scratch")
    await stays_after("create_file", filepath="m", content="m")
    await stays_after("create_file", filepath="n", content="n", new_branch="human")
    repo.api("POST", "/pulls", {"title": "Fix", "head": "human", "base": "main"})
    await stays_after("update_pull_request", index=1, base="scratch")
    await stays_after("merge_pull_request", index=1, delete_branch=True)  # whose revert alone would be allowed


async def test_without_a_policy_nothing_is_looked_up(agent, limited, shop, sent):
    def pull_reads():
        return sum(request.url.path.endswith("/pulls") for request in sent)

    for client, reads in ((agent, 0), (limited, 1)):
        shop.api("POST", "/branches", {"new_branch_name": "scratch", "old_ref_name": "main"})
        await client.json("delete_branch", **shop.address, branch="scratch")
        assert pull_reads() == reads


def test_patterns():
    patterns = BranchPatterns.of(["refs/heads/agent/*", "fix-?", "*/docs"])
    patterns.require("agent/a", "agent/a/b", "fix-1", "team/docs")
    for branch in ("agent", "Agent/a", "my/agent/a", "fix-12", "heads/docs", "refs/heads/docs"):
        with pytest.raises(Denied):
            patterns.require(branch)
    for rule in ("agent/**", "agent/{a,b}", "fix-?", "fix-1"):
        patterns.require_rule(rule)
    for rule in ("fix-*", "*", "{agent/a,main}", "agent*", "main"):
        with pytest.raises(Denied):
            patterns.require_rule(rule)
    for typed in ("!main", "agent/", "{a", "^main", "'agent/*'"):
        with pytest.raises(InvalidInput, match="--branches cannot use"):
            BranchPatterns.of([typed])
