"""Rules that hold for what every operation does, on the real servers."""

import json
import logging
import re
from urllib.parse import unquote

import pytest

from forgehand.core.operations.declaration import Effect
from forgehand.core.operations.index import all_tools
from tests.contract.world import is_write, skip_if_unsupported
from tests.support.proxy import Answer

OF_A_BACKEND = [tool for tool in all_tools() if tool.backend]
READS = [tool for tool in OF_A_BACKEND if tool.effect is Effect.READ]
PATH_ARGUMENTS = ("filepath", "filepaths", "path", "from_path")  # whose slashes do part segments
# In their worlds, these replies hold neither a list of several entries nor a long text.
NEVER_CUT = """read_repo_document get_notification get_current_user get_owner get_team get_branch_protection get_repo
list_stopwatches get_webhook compareVersions getProjectSummary"""
LONG_ONLY_WITH = {"wait_for_checks": "get_job_log", "get_ci_failures": "list_workflow_runs"}


def each(tools):
    return pytest.mark.parametrize("tool", tools, ids=lambda tool: tool.name)


@pytest.fixture
def observe(connect, front, world):
    """Runs a call, and gives its writes, its reads and its result."""

    async def run(agent, tool, arguments):
        front.requests.clear()
        result = await agent.json_client.call_tool(tool.name, arguments)
        writes = [(r.method, r.target, re.sub(rb"--[0-9a-f]{32}", b"", r.body)) for r in front.requests if is_write(r)]
        return writes, {r.target for r in front.requests if r.method == "GET"}, result

    return run


@pytest.fixture
async def agent(connect, front, world, tool):
    return await connect(**world.credentials(front, tool))


@each(OF_A_BACKEND)
async def test_only_a_write_writes_and_each_argument_counts(agent, observe, world, tool):
    call = world.call_of(tool)
    await observe(agent, tool, call)  # what is remembered is not asked for again
    writes, reads, result = await observe(agent, tool, call)
    text = result.content[0].text
    skip_if_unsupported(result)
    if tool.effect is Effect.READ:
        assert not writes and not result.is_error, text
    else:
        assert result.is_error and writes, text
    has_no_jobs = tool.name == "get_ci_failures" and "list_workflow_runs" in world.lacking
    for parameter in tool.parameters:
        if has_no_jobs and parameter.wire_name in ("page", "limit"):
            continue
        usual, context = (writes, reads, text), world.contexts.get((tool.name, parameter.wire_name), {})
        if context:
            await observe(agent, tool, call | context)
            *requests, result = await observe(agent, tool, call | context)
            usual = (*requests, result.content[0].text)
        for variant in world.variants(tool, parameter, call | context):
            other_writes, other_reads, other = await observe(agent, tool, variant)
            assert not (other_writes and tool.effect is Effect.READ)
            assert "does not handle" not in other.content[0].text, variant
            if (other_writes, other_reads, other.content[0].text) != usual:
                break
        else:
            pytest.fail(f"{parameter.wire_name} changes neither a request nor the reply")


@each(OF_A_BACKEND)
async def test_no_argument_changes_the_endpoint(agent, observe, world, tool):
    call = world.call_of(tool)
    for parameter in tool.parameters:
        schema = parameter.shape.schema
        if schema.get("items", schema)["type"] != "string" or "enum" in schema:
            continue
        for value in ("..", "zq/../..", "zq/keys?zq=1&zq=2#zq"):
            writes, reads, result = await observe(agent, tool, call | {parameter.wire_name: value})
            assert "does not handle" not in result.content[0].text, (parameter.wire_name, value)
            for target in [*reads, *(target for _, target, _ in writes)]:
                path, _, query = target.partition("?")
                assert not re.search(r"(^|&)zq=", query) and ".." not in unquote(path).split("/"), target
                assert "zq/keys" not in path or parameter.name in PATH_ARGUMENTS, target


@each(READS)
async def test_each_marker_is_a_valid_call(connect, front, world, tool):
    agent = await connect(**world.credentials(front, tool), max_reply_bytes=3500)
    one = {"limit": 1} if "limit" in tool.input_schema["properties"] else {}
    reply = await agent.json(tool.name, **world.call_of(tool) | one)
    assert "start" not in reply, "the reply could not be cut into something that continues"
    pattern = r"\[truncated: .*?next: (\w+)\((\{.*\})\)\]"
    markers = [marker for text in _strings(reply) for marker in re.findall(pattern, text)]
    is_short = tool.name in NEVER_CUT.split() or LONG_ONLY_WITH.get(tool.name) in world.lacking
    assert bool(markers) != is_short, "Seed two entries in the world, or see NEVER_CUT"
    for name, arguments in markers:
        assert await agent.json(name, **json.loads(arguments)) != reply


@each([tool for tool in OF_A_BACKEND if tool.backend.name == "redmine"])
async def test_no_reply_or_log_line_holds_an_api_key(connect, front, world, redmine, tool, caplog):
    """As an administrator, whom Redmine tells everyone's key; and then with an instance that quotes the key."""
    caplog.set_level(logging.DEBUG)
    keys = [user.key for user in (redmine.admin, redmine.manager, redmine.developer, redmine.reporter)]
    agent = await connect(redmine=(front.url, redmine.admin.key))
    for fault in (None, Answer(422, {"errors": [f"{redmine.admin.key} is wrong"]})):
        if fault:
            front.on("*", "", fault)
        for client in (agent.client, agent.json_client):
            said = (await client.call_tool(tool.name, world.call_of(tool))).model_dump_json() + caplog.text
            assert not [key for key in keys if key in said]


def _strings(value):
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _strings(member)
    elif isinstance(value, str):
        yield value
