import re

import pytest
from mcp.shared.exceptions import MCPError

from tests.contract.snapshot import TOOLS

NOWHERE = ("https://nowhere.invalid",)  # a prompt sends no request


async def test_each_prompt_names_its_subject_and_only_real_tools(connect):
    client = (await connect(forge=NOWHERE, redmine=NOWHERE)).client
    prompts = (await client.list_prompts()).prompts
    assert {"incidentBrief", "implementationContext", "issueTimeline"} <= {prompt.name for prompt in prompts}
    known = {tool.name for tool in TOOLS} | {p.wire_name for tool in TOOLS for p in tool.parameters}
    for prompt in prompts:
        arguments = {argument.name: "77" for argument in prompt.arguments if argument.required}
        text = (await client.get_prompt(prompt.name, arguments)).messages[0].content.text
        assert ":77" in text and set(re.findall(r"\b[a-z]+(?:_[a-z_]+|[A-Z]\w+)\b", text)) <= known


async def test_a_wrong_prompt_or_argument_is_refused(connect):
    client = (await connect(redmine=NOWHERE)).client
    for name, arguments, said in (("brief", {}, "incidentBrief"), ("incidentBrief", {"issueId": "x"}, "whole number")):
        with pytest.raises(MCPError, match=said):
            await client.get_prompt(name, arguments)
