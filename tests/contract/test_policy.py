"""Every operation, called directly and through its executor, under --access read and under --allow."""

import re
import secrets

import pytest

from forgehand.catalog.tools import executor_of
from forgehand.core.operations.declaration import Effect
from forgehand.core.operations.index import all_tools
from tests.contract.privacy.planting import planting
from tests.contract.world import is_write

pytestmark = [
    pytest.mark.parametrize("tool", [tool for tool in all_tools() if tool.backend], ids=lambda tool: tool.name),
]

# What may be asked when nothing of the world is allowed: who the caller is, what the site offers,
# searches, and the one read that tells which repository or project an id belongs to.
HARMLESS = re.compile(
    r"/api/v1/(version|settings/api|user|user/(repos|orgs|stopwatches|times)|(users|orgs)/[^/]+|repos/(issues/)?search"
    r"|notifications(/threads/\d+)?)"
    r"|/(users/current|my/account|projects|(projects|issues|time_entries|relations|attachments|news)/[^/]+|search"
    r"|queries|roles(/\d+)?|issues|news|time_entries|custom_fields|users/\d+|issue_statuses|trackers|enumerations/\w+)\.json"
)
# The servers are shared, so a search of everything would find other tests' data as it changes.
SCOPED = {
    **dict.fromkeys(["searchAll", "listIssues"], lambda world: {"projectId": world.home, "limit": 50}),
    **dict.fromkeys(["search_issues", "search_repos"], lambda world: {"owner": world.values["owner"][0]}),
}


async def results_of(agent, tool, call):
    through = {"name": tool.name, "arguments": call}
    return [await agent.client.call_tool(tool.name, call), await agent.client.call_tool(executor_of(tool), through)]


async def test_read_access_lets_no_write_out(connect, front, world, tool):
    agent = await connect(**world.credentials(front, tool), access="read")
    for result in await results_of(agent, tool, world.call_of(tool)):
        assert result.is_error == (tool.effect is not Effect.READ)
    assert not (any(map(is_write, front.requests)) if tool.effect is Effect.READ else front.requests)


async def test_nothing_outside_the_allowlist_is_touched_or_shown(connect, front, world, tool):
    agent = await connect(**world.credentials(front, tool), allow="elsewhere/*,redmine:elsewhere")
    call, secret = world.call_of(tool), secrets.token_hex(8)
    front.on("GET", "", planting(secret, world.hold))
    for result in await results_of(agent, tool, call):
        text = result.content[0].text
        assert re.match("forbidden|invalid input: There is no (person|group)", text) or not result.is_error, text
        assert secret not in result.model_dump_json() and (world.home not in text or world.home in call.values()), text
    assert not [r.target for r in front.requests if r.method != "GET" or not HARMLESS.fullmatch(r.path)]


async def test_what_is_inside_the_allowlist_still_works(connect, front, world, tool):
    agent = await connect(**world.credentials(front, tool), allow=f"*/{world.home},redmine:{world.home}")
    result = await agent.client.call_tool(tool.name, world.call_of(tool))
    text = result.content[0].text
    if tool.name in world.unconfinable:
        assert "--allow" in text and result.is_error
    else:
        assert "--allow" not in text or not result.is_error, text
        assert result.is_error == (tool.effect is not Effect.READ), text


async def test_an_allowlist_that_admits_all_changes_no_reply(connect, front, world, tool):
    free, confined = [await connect(**world.credentials(front, tool), **f) for f in ({}, {"allow": "*/*,redmine:*"})]
    call = world.call_of(tool) | SCOPED.get(tool.name, lambda _: {})(world)
    one, other = [(await agent.client.call_tool(tool.name, call)).content[0].text for agent in (free, confined)]
    assert _timeless(one) == _timeless(other) or "cannot confine" in other


def _timeless(text):
    """Without the running clocks, and in any order, which differs between entries of the same second."""
    return sorted(re.sub(r"\d+\.\d+|\b(\d+m)?\d+s\b", "", text).splitlines())
