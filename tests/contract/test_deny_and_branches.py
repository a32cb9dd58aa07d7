"""Every operation under --deny, and every write under --branches."""

import re

import pytest
from mcp import MCPError

from forgehand.catalog.tools import executor_of
from forgehand.core.config.denials import Denials
from forgehand.core.operations.declaration import Effect
from forgehand.core.operations.index import CATALOG, all_operations, all_tools
from forgehand.core.operations.registry import denials_of
from forgehand.forgejo.effects import tools as forge_effects
from forgehand.redmine import effects as redmine_effects
from tests.contract.forge_world import seeded_forge
from tests.contract.world import is_write, skip_if_unsupported
from tests.support.forge import SeededRepo

TOOLS = [tool for tool in all_tools() if tool.area != CATALOG]
READS = [tool for tool in TOOLS if tool.backend and tool.effect is Effect.READ]
WRITES = [tool for tool in TOOLS if tool.backend and tool.effect is not Effect.READ]
# The effect of the usual call of a tool that has none of its own.
BUNDLES = {
    "modify_files": "create_file",
    "apply_patch": "create_file",
    "cherry_pick": "create_file",
    "revert_commit": "delete_file",
}
BRINGING_COMMITS = ("sync_fork", "resolve_pull_request_conflicts")  # by a push whose changes are not their own
ON_BRANCHES = """
create_file update_file edit_file delete_file modify_files replace_in_files apply_patch cherry_pick revert_commit
apply_suggestion create_branch rename_branch delete_branch merge_pull_request update_pull_request_branch sync_fork
resolve_pull_request_conflicts create_branch_protection update_branch_protection delete_branch_protection
"""


def each(tools):
    return pytest.mark.parametrize("tool", tools, ids=lambda tool: tool.name)


def test_declarations_and_routes_name_tools_and_arguments_that_exist():
    names = {tool.name for tool in TOOLS}
    for operation in all_operations():
        assert {*operation.includes, *operation.includes_if.values(), *operation.own_steps} <= names, operation.name
        assert set(map(operation.naming, operation.includes_if)) <= set(operation.input_schema.get("properties", ()))
    routes = forge_effects.ROUTES | redmine_effects.ROUTES
    assert set(" ".join(routes.values()).split()) <= {tool.name for tool in WRITES}


@each(TOOLS)
async def test_a_denied_tool_is_refused_by_every_route(connect, proxy, tool):
    stub = proxy()
    agent = await connect(forge=(stub.url, "token"), redmine=(stub.url, "key"), deny=tool.name, toolsets="all")
    setting = f"--deny {tool.name}"
    off = [tool, *(other for other in TOOLS if tool.name in other.includes)]
    listed = {found.name for found in (await agent.client.list_tools()).tools}
    assert {other.name for other in TOOLS} - listed == {one.name for one in off}
    for one in off:
        assert setting in await agent.error(one.name)
        assert setting in await agent.error(executor_of(one), name=one.name)
    if not tool.http_only:
        assert setting in (await agent.json("find_tools", query=tool.name))["items"][0]["unavailable"]
    if tool.uri_template:
        templates = (await agent.client.list_resource_templates()).resource_templates
        assert tool.name not in [template.name for template in templates]
        uri = re.sub(r"\{\?.*?\}", "", tool.uri_template).replace("{kind}", "issue").replace("{sha}", "a" * 40)
        uri = re.sub(r"\{.*?\}", "1", uri)
        assert setting in await agent.error("open_link", link=uri)
        with pytest.raises(MCPError, match=setting):
            await agent.client.read_resource(uri)
    assert not stub.requests


@each(WRITES)
async def test_the_gate_knows_each_write_by_its_own_effect(connect, front, world, monkeypatch, tool):
    judged, require = set(), Denials.require

    def noting(self, *tools, **options):
        judged.update(tools)
        require(self, *tools, **options)

    monkeypatch.setattr(Denials, "require", noting)
    agent = await connect(**world.credentials(front, tool), deny="list_packages", branches="*")
    result = await agent.client.call_tool(tool.name, world.call_of(tool))
    skip_if_unsupported(result)
    assert any(map(is_write, front.requests)) and "--deny" not in result.content[0].text, result.content[0].text
    assert judged & {tool.name, *tool.includes, BUNDLES.get(tool.name)} or tool.name in BRINGING_COMMITS


@each(READS)
async def test_no_reply_leads_to_a_denied_tool(connect, front, world, tool):
    others = tuple(other.name for other in READS if other is not tool and other.name not in tool.includes)
    agent = await connect(**world.credentials(front, tool), deny=others, max_reply_bytes=2000)
    for client in (agent.client, agent.json_client):
        result = await client.call_tool(tool.name, world.call_of(tool))
        text = result.content[0].text
        assert not result.is_error or "forbidden: Unless kind" in text, text
        named = {word for word in re.findall(r"\w+", text) if word in denials_of(others)}
        assert not named & set(re.findall(r"next: (\w+)\(", text))
        assert not named or "--deny" in text, named


async def test_no_write_changes_a_branch_that_does_not_match(connect, gitea):
    world = seeded_forge(gitea)  # not the shared one, since the other writes succeed
    repos = [SeededRepo(gitea.admin, world.values[owner][0], world.home) for owner in ("org", "user")]

    def branches():
        return [
            (
                repo.api("GET", "/git/refs/heads"),
                repo.api("GET")["default_branch"],
                repo.api("GET", "/branch_protections"),
            )
            for repo in repos
        ]

    before, refused = branches(), set()
    tokens = {world.token, *world.tokens.values()}
    agents = {token: await connect(forge=(world.url, token), branches="nothing/*") for token in tokens}
    on_forge = [tool for tool in WRITES if tool.backend.name == "forgejo"]
    for tool in sorted(on_forge, key=lambda tool: (tool.name not in ON_BRANCHES.split(), tool.effect)):
        agent = agents[world.tokens.get(tool.name, world.token)]
        result = await agent.client.call_tool(tool.name, world.call_of(tool))
        if result.is_error and "--branches" in result.content[0].text:
            refused.add(tool.name)
    assert branches() == before
    assert refused == set(ON_BRANCHES.split())
