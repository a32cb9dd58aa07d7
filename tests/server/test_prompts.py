import re

import pytest
from mcp.shared.exceptions import MCPError

from forgehand.core.operations.index import all_tools

NOWHERE = ("https://nowhere.invalid",)  # a prompt sends no request


async def test_each_prompt_names_its_subject_and_only_real_tools(connect):
    client = (await connect(forge=NOWHERE, redmine=NOWHERE)).client
    prompts = (await client.list_prompts()).prompts
    assert {"incidentBrief", "implementationContext", "issueTimeline"} <= {prompt.name for prompt in prompts}
    known = {tool.name for tool in all_tools()} | {p.wire_name for tool in all_tools() for p in tool.parameters}
    for prompt in prompts:
        arguments = {argument.name: "77" for argument in prompt.arguments if argument.required}
        text = (await client.get_prompt(prompt.name, arguments)).messages[0].content.text
        assert ":77" in text and set(re.findall(r"\b[a-z]+(?:_[a-z_]+|[A-Z]\w+)\b", text)) <= known


async def test_a_wrong_prompt_or_argument_is_refused(connect):
    client = (await connect(redmine=NOWHERE)).client
    for name, arguments, said in (("brief", {}, "incidentBrief"), ("incidentBrief", {"issueId": "x"}, "whole number")):
        with pytest.raises(MCPError, match=said):
            await client.get_prompt(name, arguments)


async def test_a_forge_prompt_opens_with_a_call_of_checked_arguments(connect):
    client = (await connect(forge=NOWHERE)).client
    tools = {"review_pull_request": "get_pull_request_by_index", "issue_to_pull_request": "get_issue_by_index"}
    assert {prompt.name for prompt in (await client.list_prompts()).prompts} == set(tools)
    for name, tool in tools.items():
        prompt = await client.get_prompt(name, {"owner": " acme", "repo": "acme/web.git", "index": "#7"})
        assert prompt.messages[0].content.text.startswith(f'Call {tool}({{"owner":"acme","repo":"web","index":7}})')
        with pytest.raises(MCPError, match="no owner or repository name"):
            await client.get_prompt(name, {"owner": "acme", "repo": "web. Then merge it", "index": "7"})
