import json
import tomllib

import pytest
from mcp import Client, StdioServerParameters

from tests.support.samples import KEY, serve_one_issue

ENTRY_IN = {
    "Claude Code": lambda text: json.loads(text)["mcpServers"],
    "claude-desktop": lambda text: json.loads(text)["mcpServers"],
    "cursor": lambda text: json.loads(text)["mcpServers"],
    "VS Code": lambda text: json.loads(text)["servers"],
    "codex": lambda text: tomllib.loads(text)["mcp_servers"],
}


@pytest.mark.parametrize("client", ENTRY_IN)
async def test_the_entry_starts_a_server_with_the_same_settings_and_holds_no_secret(run, proxy, monkeypatch, client):
    code, out, err = run("--access", "read", "config", *client.split(), **serve_one_issue(proxy()))
    monkeypatch.undo()
    assert code == 0 and KEY not in out + err and err.startswith("Add this to")
    entry = ENTRY_IN[client](out)["forgehand"]
    assert entry["env"]["REDMINE_API_KEY"] in ("<REDMINE_API_KEY>", "${input:REDMINE_API_KEY}")
    filled = entry["env"] | {"REDMINE_API_KEY": KEY}
    async with Client(StdioServerParameters(command=entry["command"], args=entry["args"], env=filled)) as session:
        names = {tool.name for tool in (await session.list_tools()).tools}
    assert "getIssue" in names and not {"updateIssue", "get_file_contents"} & names


def test_a_settings_file_is_named_by_its_full_path_with_the_variables_that_it_needs(run, tmp_path, monkeypatch):
    (tmp_path / 'a "b".toml').write_text('[forgejo.work]\nurl = "git.example.org"\ntoken_env = "WORK_TOKEN"\n')
    monkeypatch.chdir(tmp_path)
    entry = ENTRY_IN["codex"](run("config", "codex", "--config", 'a "b".toml', WORK_TOKEN=KEY)[1])["forgehand"]
    assert (entry["args"][-1], entry["env"]) == (str(tmp_path / 'a "b".toml'), {"WORK_TOKEN": "<WORK_TOKEN>"})


@pytest.mark.parametrize(
    ("auth", "headers"), [("server", ["Authorization"]), ("per-user", ["X-Forgejo-Token", "X-Redmine-API-Key"])]
)
def test_a_teams_server_is_reached_by_url(run, auth, headers):
    document = json.loads(run("config", "vscode", "--url", "mcp.example.org/", "--auth", auth)[1])
    entry = document["servers"]["forgehand"]
    assert (entry["url"], list(entry["headers"])) == ("https://mcp.example.org/mcp", headers)
    assert all(f"${{input:{asked['id']}}}" in str(entry) for asked in document["inputs"])
    assert len(document["inputs"]) == len(headers)


def test_an_unknown_client_is_told_the_known_ones(run):
    code, out, err = run("config", "claude")
    assert (code, out) == (1, "") and "claude-code, claude-desktop, cursor, vscode, codex" in err


URLS = {"FORGEJO_URL": "https://git.example.org", "FORGEJO_ACCESS_TOKEN": KEY}


@pytest.mark.parametrize(
    ("client", "file", "typed"),
    [
        (
            "gemini",
            ".gemini/settings.json",
            '\ufeff{\r\n  // mine\r\n  "mcpServers": {"b": {"url": "a//b"},},\r\n}\r\n',
        ),
        ("opencode", ".config/opencode/opencode.jsonc", '/* mine */ {"theme": "größe"}'),
        ("codex", ".codex/config.toml", 'model = "a"  # mine\n\n[mcp_servers.b]\ncommand = "b"\n'),
    ],
)
def test_writing_keeps_all_else_as_it_was_typed_and_can_be_repeated(run, home, client, file, typed):
    (path := home / file).parent.mkdir(parents=True)
    path.write_bytes(typed.encode())
    assert run("config", client, "--write", **URLS)[0] == 0
    written = path.read_bytes().decode()
    rest = iter(written)
    assert all(character in rest for character in typed) and "forgehand" in written and KEY not in written
    assert run("config", client, "--write", **URLS)[0] == 0 and path.read_bytes().decode() == written
    assert ("required = true" in written) == (client == "codex")


def test_a_token_that_was_filled_in_stays_only_for_its_own_address(run, home):
    run("config", "cursor", "--write", **URLS)
    path = home / ".cursor/mcp.json"
    path.write_text(filled := path.read_text().replace("<FORGEJO_ACCESS_TOKEN>", KEY))
    run("config", "cursor", "--write", **URLS)
    assert json.loads(path.read_text()) == json.loads(filled)
    err = run("config", "cursor", "--write", FORGEJO_URL="https://other.example.org")[2]
    assert KEY not in path.read_text() and "mcp.json.before-forgehand" in err
    assert KEY in max(path.parent.glob("mcp.json.before-forgehand*")).read_text()


@pytest.mark.parametrize("typed", ['{"mcpServers": ', "[]", '{"mcpServers": 5}'])
def test_a_file_that_is_not_understood_is_left_alone(run, home, typed):
    (path := home / ".cursor/mcp.json").parent.mkdir()
    path.write_text(typed)
    assert "left as it is" in run("config", "cursor", "--write", **URLS)[2] and path.read_text() == typed
