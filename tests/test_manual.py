"""The manual's examples work, and its links lead somewhere. Installing and the demo have tests of their own."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from benchmarks.chart import chart_of
from benchmarks.pages import record, recorded
from forgehand.core.config.settings import flag_of, options
from forgehand.sandbox.gitea import forge_binary, running_forge
from forgehand.sandbox.sample import seed

ROOT = Path(__file__).parent.parent
README = (ROOT / "README.md").read_text()
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def block(text, language):
    return re.search(rf"```{language}\n(.*?)```", text, re.DOTALL)[1]


def shell(script, folder, **environment):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment |= {"PATH": path, "FORGEHAND_CACHE_DIR": str(folder)}
    return subprocess.run(["sh", "-ec", script], env=environment, capture_output=True, text=True, cwd=folder)


async def test_the_first_screen_connects(gitea, developer, repo, tmp_path):
    script = block(README, "sh").replace("https://git.example.org", gitea.url)
    result = shell(f"echo {developer.token} | {script}", tmp_path, HOME=str(tmp_path))
    assert result.returncode == 0, result
    written = (tmp_path / ".mcp.json").read_text()
    entry = json.loads(written)["mcpServers"]["forgehand"]
    server = StdioServerParameters(command=entry["command"], args=entry["args"], env={"HOME": str(tmp_path)})
    async with Client(server) as client:
        result = await client.call_tool("get_file_contents", {**repo.address, "filepath": "README.md"})
    assert "# Sample" in result.content[0].text and developer.token not in written


async def test_the_readmes_entry_starts_a_server(gitea, developer, repo):
    text = block(README, "json").replace("https://git.example.org", gitea.url).replace("your-token", developer.token)
    entry = json.loads(text)["mcpServers"]["forgehand"]
    entry["command"] = str(Path(sys.executable).with_name(entry["command"]))
    async with Client(StdioServerParameters(**entry)) as client:
        result = await client.call_tool("get_file_contents", {**repo.address, "filepath": "README.md"})
    assert "# Sample" in result.content[0].text


@pytest.mark.forge
def test_the_calls_print_what_the_readme_and_the_skill_show(tmp_path):
    session = block((ROOT / "skills/forgehand/SKILL.md").read_text(), "console") + block(README, "console")
    examples = [example.partition("\n") for example in re.split(r"(?m)^\$ ", session)[1:]]
    assert examples
    with running_forge(forge_binary(), tmp_path) as forge:
        environment = {"FORGEJO_URL": forge.url, "FORGEJO_ACCESS_TOKEN": seed(forge).token}
        for command, _, shown in examples:
            result = shell(command, tmp_path, **environment)
            pattern = ".*".join(map(re.escape, shown.split("…")))
            assert re.fullmatch(pattern, result.stdout + result.stderr, re.DOTALL), result


def test_the_sample_read_and_write_work_from_one_new_file(gitea, developer, repo, tmp_path):
    page = (ROOT / "docs/contributing.md").read_text()
    package = shutil.copytree(ROOT / "src/forgehand", tmp_path / "forgehand")
    (package / "forgejo/tools/repos/subscriptions.py").write_text(
        "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    )
    script = f"""python -m forgehand.core.operations.indexing
call() {{ python -m forgehand call "$@" owner={repo.owner} repo={repo.name}; }}
call update_topics topics=shipping; call list_watchers; call update_topics topics=Shipping"""
    result = shell(script, tmp_path, FORGEJO_URL=gitea.url, FORGEJO_ACCESS_TOKEN=developer.token)
    assert result.stdout == f'{{"topics":["shipping"]}}\n(1) login\n{developer.login}\n', result
    assert result.stderr.startswith(block(page, "text").partition("…")[0])
    assert repo.api("GET", "/topics")["topics"] == ["shipping"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_pages_and_headings(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*\.(?:md|svg)|)(?:#([\w-]+))?\)", page.read_text()):
        headings = re.findall(r"(?m)^#+ (.*)", (page.parent / name if name else page).read_text())
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings], anchor


def test_every_flag_is_described():
    manual = "".join(page.read_text() for page in PAGES)
    assert [flag for flag in map(flag_of, options()) if flag not in manual] == []


def test_the_chart_shows_the_recorded_figures():
    assert (ROOT / "docs/tokens.svg").read_text() == chart_of(recorded()["peers"])


def test_a_benchmark_rewrites_its_places_on_both_pages_and_no_others(tmp_path):
    docs = shutil.copytree(ROOT / "docs", tmp_path / "docs")
    record("speed", "starts\n<!-- one read -->\nreads\n", docs)
    assert recorded(docs) == recorded() | {"speed": "starts\n", "one read": "reads\n"}
    with pytest.raises(LookupError, match="no place for: two reads"):
        record("speed", "<!-- two reads -->\n", docs)
