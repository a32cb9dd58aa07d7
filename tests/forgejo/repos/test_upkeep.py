import secrets

from tests.support.forge import SeededRepo


async def test_a_renamed_branch_takes_its_pull_along(agent, repo):
    sha = repo.commit({"a.txt": "a"}, new_branch="wrok/one")
    repo.api("POST", "/pulls", {"title": "Work", "head": "wrok/one", "base": "main"})
    assert "already" in await agent.error("rename_branch", **repo.address, branch="wrok/one", new_name="main")
    assert (await agent.json("rename_branch", **repo.address, branch="wrok/one", new_name="work/one"))["sha"] == sha
    assert {branch["name"] for branch in repo.api("GET", "/branches")} == {"main", "work/one"}
    assert repo.api("GET", "/pulls/1")["head"]["ref"] == "work/one"


async def test_a_fork_is_fast_forwarded_and_never_loses_its_own_commits(connect, gitea, repo, reviewer):
    repo.share(reviewer, "read")
    repo.api("POST", "/forks", {}, account=reviewer)
    fork, agent = SeededRepo(reviewer, reviewer.login, repo.name), await connect(forge=(gitea.url, reviewer.token))
    new = repo.commit({"a.txt": "a"})
    confined = await connect(forge=(gitea.url, reviewer.token), allow=f"{reviewer.login}/*")
    assert "--allow" in await confined.error("sync_fork", **fork.address)
    assert (await agent.json("sync_fork", **fork.address))["sha"] == new == fork.head()
    own = fork.commit({"own.txt": "mine"})
    assert "up to date" in await agent.text("sync_fork", **fork.address)
    repo.commit({"b.txt": "b"})
    assert "commits of its own" in await agent.error("sync_fork", **fork.address) and fork.head() == own
    assert "not a fork" in await agent.error("sync_fork", **repo.address)


async def test_merge_settings_and_archiving(agent, repo):
    settings = {"merge_styles": ["squash", "rebase"], "default_merge_style": "squash", "delete_merged_branches": True}
    await agent.json("update_repo", **repo.address, **settings, archived=True)
    held = repo.api("GET")
    assert held["archived"] and held["default_delete_branch_after_merge"] and held["default_merge_style"] == "squash"
    assert (held["allow_merge_commits"], held["allow_squash_merge"], held["allow_rebase"]) == (False, True, True)
    await agent.json("update_repo", **repo.address, archived=False, topics=["live"], merge_styles=["rebase"])
    shown = await agent.json("get_repo", **repo.address)
    assert (shown["merge_styles"], shown["default_merge_style"], shown.get("flags")) == (["rebase"], "rebase", None)
    assert shown["delete_merged_branches"] and shown["topics"] == ["live"]
    assert "not be allowed" in await agent.error("update_repo", **repo.address, default_merge_style="merge")


async def test_protected_tags_are_kept_from_others(agent, connect, gitea, repo, developer, reviewer):
    repo.share(reviewer)
    other = await connect(forge=(gitea.url, reviewer.token))
    await agent.json("set_tag_protection", **repo.address, pattern="v*", users=["me"])
    await other.error("create_tag", **repo.address, new_tag="v1")
    await agent.json("set_tag_protection", **repo.address, pattern="v*", users=[reviewer.login])
    (rule,) = await agent.walk("list_tag_protections", **repo.address)
    assert rule["users"] == repo.api("GET", "/tag_protections")[0]["whitelist_usernames"] == [reviewer.login]
    await other.json("create_tag", **repo.address, new_tag="v1")
    await agent.json("delete_tag_protection", **repo.address, pattern="v*")
    assert repo.api("GET", "/tag_protections") == []


async def test_packages_are_listed_by_kind_and_words(agent, developer):
    name = f"billing-{secrets.token_hex(3)}-tool"
    for package in (name, f"{name[:-5]}-other"):
        url = developer.client.base_url.copy_with(path=f"/api/packages/{developer.login}/generic/{package}/1.2/a.txt")
        developer.client.put(
            url, content=b"x", headers={"Authorization": f"token {developer.token}"}
        ).raise_for_status()
    (row,) = await agent.walk("list_packages", owner="me", type="Generic", query=f"tool {name[:-5]}")
    assert (row["name"], row["version"], row["published_by"]) == (name, "1.2", developer.login)
    assert await agent.walk("list_packages", owner="me", type="npm") == []
