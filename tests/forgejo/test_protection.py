import secrets
from dataclasses import replace

import pytest

from tests.support.forge import SeededRepo

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def guarded(developer, reviewer):
    """An organisation's repository, which `reviewer` may read. The team `crew` has it, and `guests` does not."""
    org = developer.api("POST", "/orgs", {"username": f"org-{secrets.token_hex(4)}"})["name"]
    repo = SeededRepo.create(developer, {"README.md": "Hi\n"}, org=org)
    for name in ("crew", "guests"):
        developer.api("POST", f"/orgs/{org}/teams", {"name": name, "permission": "write", "units": ["repo.code"]})
    repo.api("PUT", "/teams/crew")
    repo.share(reviewer, "read")
    return repo


def held(repo, name):
    return next((rule for rule in repo.api("GET", "/branch_protections") if rule["rule_name"] == name), None)


async def test_protect_and_unprotect_a_branch(agent, guarded):
    created = await agent.json("create_branch_protection", **guarded.address, name="main", required_approvals=2)
    terms = {"push": "nobody", "merge": "writers", "approve": "writers", "required_approvals": 2}
    assert created == {"rule": "main", "terms": terms}
    assert created in await agent.walk("list_branch_protections", **guarded.address)
    assert "nobody" in await agent.text("list_branch_protections", **guarded.address)
    assert await agent.json("get_branch_protection", **guarded.address, rule="MAIN") == created
    assert guarded.api("GET", "/branches/main")["user_can_push"] is False
    assert "already" in await agent.error("create_branch_protection", **guarded.address, name="main")
    await agent.json("delete_branch_protection", **guarded.address, rule="main")
    assert guarded.api("GET", "/branches/main")["protected"] is False
    assert "No branch" in (await agent.json("create_branch_protection", **guarded.address, name="mian"))["note"]


async def test_lists_turn_their_switches_on_and_updates_keep_the_rest(agent, guarded):
    await agent.json(
        "create_branch_protection",
        **guarded.address,
        name="release/*",
        push_users=["me"],
        push_deploy_keys=True,
        merge_teams=["Crew"],
        approve_users="@Reviewer, developer",
        status_checks=["ci / test (push)"],
        protected_file_patterns=["*.lock", "docs/**"],
    )
    before = held(guarded, "release/*")
    switches = ("push", "push_whitelist", "merge_whitelist", "approvals_whitelist", "status_check")
    assert all(before[f"enable_{switch}"] for switch in switches)
    assert (before["push_whitelist_usernames"], before["merge_whitelist_teams"]) == (["developer"], ["crew"])
    assert before["protected_file_patterns"] == "*.lock;docs/**"

    async def update(**terms):
        await agent.json("update_branch_protection", **guarded.address, rule="release/*", **terms)
        return held(guarded, "release/*") | {"updated_at": before["updated_at"]}

    assert await update(required_approvals=1) == before | {"required_approvals": 1}
    assert (await update(push_deploy_keys=False))["push_whitelist_deploy_keys"] is False
    assert (await update(push="writers"))["enable_push_whitelist"] is False
    after = await update(push_teams=["crew"], protected_file_patterns=[])
    assert (after["push_whitelist_teams"], after["push_whitelist_usernames"]) == (["crew"], [])
    assert after["protected_file_patterns"] == ""
    await agent.json("delete_branch_protection", **guarded.address, rule="release/*")
    assert held(guarded, "release/*") is None


async def test_what_the_forge_would_drop_is_refused(agent, guarded):
    for terms, cause in [
        ({"push_users": ["nobody-at-all"]}, "no user with write access"),
        ({"merge_users": ["reviewer"]}, "no user with write access"),
        ({"approve_teams": ["guests"]}, "no team with access"),
        ({"push": "nobody", "push_users": ["me"]}, "no effect"),
        ({"push": "writers", "push_deploy_keys": True}, "no effect"),
        ({"require_status_checks": False, "status_checks": ["ci"]}, "no effect"),
        ({"name": "x["}, "Close each bracket"),
    ]:
        arguments = {"name": "refused", **terms}
        assert cause in await agent.error("create_branch_protection", **guarded.address, **arguments)
        assert held(guarded, arguments["name"]) is None


async def test_a_field_that_the_forge_drops_is_noticed(connect, proxy, gitea, developer, guarded):
    front = proxy(gitea.url)
    front.on("POST", "/branch_protections$", lambda request: replace(request, body=b'{"rule_name":"two"}').forward())
    other = await connect(forge=(front.url, developer.token))
    error = await other.error("create_branch_protection", **guarded.address, name="two", apply_to_admins=True)
    assert "apply_to_admins is False, not True" in error
