"""Every operation on one repository, with no scope but the two that a token for chosen repositories may have."""

import pytest

from forgehand.core.operations.declaration import Effect
from forgehand.core.operations.index import all_tools
from tests.contract.world import skip_if_unsupported

# The forge shows a running stopwatch, notifications and an organisation's teams only outside a repository.
BEYOND = {"start_stopwatch", "stop_stopwatch", "cancel_stopwatch", "list_notifications", "mark_all_notifications_read"}
BEYOND |= {"create_repo", "add_team_repo", "remove_team_repo"}
ON_A_REPOSITORY = [tool for tool in all_tools() if "repo" in tool.input_schema["properties"] and tool.backend]


@pytest.mark.parametrize("tool", [t for t in ON_A_REPOSITORY if t.name not in BEYOND], ids=lambda tool: tool.name)
async def test_no_other_scope_is_needed(connect, front, world, tool):
    agent = await connect(forge=(front.url, world.narrow_tokens[world.tokens.get(tool.name, world.token)]))
    result = await agent.client.call_tool(tool.name, world.call_of(tool))
    text = result.content[0].text
    skip_if_unsupported(result)
    if tool.effect is Effect.READ:
        assert not result.is_error, text
    else:
        assert "held" in text or "answered 422" in text, text
