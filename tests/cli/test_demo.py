import os
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters

pytestmark = pytest.mark.forge


@pytest.fixture
def environment(tmp_path):
    # A real setting of the user's must not leak into the demo.
    return {**os.environ, "TMPDIR": str(tmp_path), "FORGEHAND_ACCESS": "read"}


def test_the_tour_reads_a_pdf_mends_a_file_and_cleans_up(environment, tmp_path):
    done = subprocess.run([sys.executable, "-m", "forgehand", "demo"], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for shown in (
        "Baskets of 50.00 or more ship free.",
        "→ search_code",
        "→ open_link",
        "goods > FREE_SHIPPING_FROM",
        '"branch":"free-shipping"',
        "Ship free from exactly 50",
        "demo --serve",
    ):
        assert shown in done.stdout
    assert not list(tmp_path.glob("forgehand-demo-*"))


async def test_the_sandbox_is_served_on_stdio(environment, tmp_path):
    server = StdioServerParameters(command=sys.executable, args=["-m", "forgehand", "demo", "--serve"], env=environment)
    async with Client(server) as client:
        result = await client.call_tool("list_directory", {"owner": "demo", "repo": "shop"})
    assert "README.md" in result.content[0].text
    assert not list(tmp_path.glob("forgehand-demo-*"))
