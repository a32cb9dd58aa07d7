import os
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters

from forgehand.sandbox.gitea import BINARY_VARIABLE, forge_binary

pytestmark = pytest.mark.forge


@pytest.fixture
def environment(tmp_path):
    (tmp_path / "own").mkdir()
    own_folders = dict.fromkeys(("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"), str(tmp_path / "own"))
    # A real setting of the user's must not leak into the demo.
    settings = {"FORGEHAND_ACCESS": "read", "FORGEHAND_JOURNAL_DATABASE": str(tmp_path / "own" / "journal.sqlite")}
    return {**os.environ, **own_folders, **settings, "TMPDIR": str(tmp_path), BINARY_VARIABLE: str(forge_binary())}


def test_the_tour_mends_a_bug_undoes_a_mistake_holds_a_leak_and_cleans_up(environment, tmp_path):
    done = subprocess.run([sys.executable, "-m", "forgehand", "demo"], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    rest = done.stdout
    for shown in (
        "Baskets of 50.00 or more ship free.",
        "→ search_code",
        "→ open_link",
        "goods > FREE_SHIPPING_FROM",
        '"branch":"free-shipping"',
        '"state":"closed"',
        "→ undo_change",
        "→ get_issue_by_index",
        "state: open",
        "Shipping is free **from** 50",
        "stranger (outsider)",
        "→ create_issue_comment",
        "We buy tea",
        "held: ",
        "demo/accounts",
        "→ list_issue_comments",
        "(none)",
        "demo --serve",
    ):
        assert shown in rest
        rest = rest.partition(shown)[2]
    assert not list(tmp_path.glob("forgehand-demo-*"))
    assert not list((tmp_path / "own").iterdir())


async def test_the_sandbox_is_served_on_stdio(environment, tmp_path):
    server = StdioServerParameters(command=sys.executable, args=["-m", "forgehand", "demo", "--serve"], env=environment)
    async with Client(server) as client:
        result = await client.call_tool("list_directory", {"owner": "demo", "repo": "shop"})
    assert "README.md" in result.content[0].text
    assert not list(tmp_path.glob("forgehand-demo-*"))
