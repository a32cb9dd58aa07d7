import pytest

from forgehand.forgejo.tools.webhooks.events import stored_events

pytestmark = pytest.mark.anyio

HOOK = {"type": "gitea", "active": True, "config": {"url": "http://127.0.0.1:9/", "content_type": "json"}}
COMMON = ["push", "create", "delete", "fork", "wiki", "repository", "release", "issues", "pull_request"]


async def test_a_webhook_keeps_just_its_events(agent, site, repo):
    new = {**repo.address, "url": HOOK["config"]["url"]}
    created = await agent.json("create_webhook", **new, events=["pull_request_comment"])
    hook, path = {**repo.address, "hook_id": created["id"]}, f"/hooks/{created['id']}"
    before = repo.api("GET", path)["events"]
    assert (await agent.json("update_webhook", **hook, active=False))["events"] == ["pull_request_comment"]
    assert sorted(repo.api("GET", path)["events"]) == sorted(before)

    if site.product.name == "Forgejo":
        assert "cannot set or unset package" in await agent.error("update_webhook", **hook, events=["package"])
        assert sorted(repo.api("GET", path)["events"]) == sorted(before)
    if site.product.hook_events_for_the_web_only:
        assert "cannot turn on package" in await agent.error("create_webhook", **new, events=["package"])
        assert len(repo.api("GET", "/hooks")) == 1
        return
    own = list(site.product.own_hook_events)
    hook["hook_id"] = (await agent.json("create_webhook", **new, events=own))["id"]
    await agent.json("update_webhook", **hook, active=False)
    assert stored_events(repo.api("GET", f"/hooks/{hook['hook_id']}")["events"]) == sorted(own)
    # Through the API, this reads just as "all events" does.
    everything = repo.api("POST", "/hooks", HOOK | {"events": COMMON + own})["id"]
    assert "all events" in await agent.error("update_webhook", **repo.address, hook_id=everything, active=False)
    assert repo.api("GET", f"/hooks/{everything}")["active"]


async def test_a_header_of_a_webhook_is_kept_and_cleared(agent, repo):
    created = repo.api("POST", "/hooks", HOOK | {"authorization_header": "Bearer word"})["id"]
    for change, expected in [({"active": False}, "Bearer word"), ({"clear": ["authorization_header"]}, "")]:
        await agent.json("update_webhook", **repo.address, hook_id=created, **change)
        assert repo.api("GET", f"/hooks/{created}")["authorization_header"].strip() == expected


async def test_an_organization_is_made_public_or_left_alone(agent, site, developer):
    org = f"org-{site.suffix}"
    developer.api("POST", "/orgs", {"username": org, "visibility": "private", "description": "Old"})
    change = {"org": org, "visibility": "public", "description": "New"}
    if site.product.name == "Forgejo":
        assert "cannot make an organization public" in await agent.error("update_org", **change)
    else:
        await agent.json("update_org", **change)
    stored = developer.api("GET", f"/orgs/{org}")
    expected = ("private", "Old") if site.product.name == "Forgejo" else ("public", "New")
    assert (stored["visibility"], stored["description"]) == expected


@pytest.mark.forge_settings({"quota": {"ENABLED": "true"}})
async def test_a_used_up_quota_is_named(agent, site, repo):
    if site.product.name == "Gitea":
        pytest.skip("Gitea has no quotas")
    repo.api("POST", "/issues", {"title": "Bug"})
    rule = {"name": "nothing", "limit": 0, "subjects": ["size:all"]}
    site.forge.admin.api("POST", "/admin/quota/groups", {"name": "full", "rules": [rule]})
    site.forge.admin.api("PUT", f"/admin/quota/groups/full/users/{repo.owner}")
    for error in (
        await agent.error("upload_attachment", **repo.address, index=1, filename="a.txt", content="a"),
        await agent.error("create_file", **repo.address, filepath="a.txt", content="a"),
    ):
        assert f"The storage quota of {repo.owner} is used up" in error and "ompress" not in error


async def test_administrators_are_held_to_a_protection(agent, site, repo):
    await agent.json("create_branch_protection", **repo.address, name="main", apply_to_admins=True)
    field = "apply_to_admins" if site.product.name == "Forgejo" else "block_admin_merge_override"
    assert repo.api("GET", "/branch_protections/main")[field] is True
