"""What each known application is given. `make clients` shows why, with the real ones."""

import pytest
from mcp import Client
from mcp_types import Implementation

from forgehand.core.config.settings import load_settings
from forgehand.core.operations.dispatch import Dispatcher
from forgehand.server.protocol import build_server
from tests.support.samples import serve_one_attachment


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("name", ["a-program", "codex-mcp-client", "opencode"])
async def test_a_program_gets_the_json_fields_and_a_model_one_copy(proxy, tmp_path, name, mode):
    settings = load_settings({"cache_dir": str(tmp_path)}, serve_one_attachment(proxy(), "a.txt", b"Leak\n"))
    info = Implementation(name=name, version="1")
    async with Client(build_server(Dispatcher(settings)), client_info=info, mode=mode) as client:
        (tool,) = (tool for tool in (await client.list_tools()).tools if tool.name == "getAttachment")
        result = await client.call_tool("getAttachment", {"issueId": 7, "attachmentId": 1, "wait_for_previous": True})
        instructions = client.instructions
    assert "\nLeak\n" in result.content[0].text
    assert bool(tool.output_schema) == bool(result.structured_content) == (name == "a-program")
    assert name != "a-program" or result.structured_content["parts"][0]["content"] == "Leak\n"
    assert "\n" not in instructions and ("camelCase" in instructions) == (name != "codex-mcp-client")
