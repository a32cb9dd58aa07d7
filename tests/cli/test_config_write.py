"""`config --write` changes nothing but our entry, and does not widen that."""

import json
import random
import re
import tomllib

import pytest

from forgehand.cli.clients.files import merge
from forgehand.cli.clients.forms import client_named
from forgehand.core.errors import Conflict

FORGE = {"FORGEJO_URL": "https://git.example.org"}
FILLED = FORGE | {"FORGEJO_ACCESS_TOKEN": "filled-in"}
OURS = {"command": "forgehand", "args": ["serve", "--access", "read"], "env": FILLED, "timeout": 1.5}
TEXTS = ["größe", "a # b", "[mcp_servers.forgehand]", 'a "b" // c', "/* ,}", "c:\\"]


def settings_of(dice, key):
    servers = {name: {"command": dice.choice(TEXTS), "env": {"A": "1"}} for name in "abc" if dice.random() < 0.5}
    if dice.random() < 0.6:
        servers["forgehand"] = {name: value for name, value in OURS.items() if name != "env" or dice.random() < 0.7}
    return {"model": dice.choice(TEXTS), "quiet": True, "profiles": {"a": {"n": 1}}} | (
        {key: servers} if servers else {}
    )


def shuffled(dice, items):
    return dice.sample(list(items), len(items))


def inline(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name} = {inline(member)}" for name, member in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


def as_toml(dice, document):
    """Each table is inline, dotted or under a header, and the headers come in any order."""
    sections = []

    def lines_of(table, path, dots):
        lines = []
        for name, value in table.items():
            form = dice.choice(["inline", "dotted", "header", "header"]) if isinstance(value, dict) else "inline"
            if form == "inline":
                lines.append(f"{'.'.join([*dots, name])} = {inline(value)}")
            elif form == "dotted":
                lines += lines_of(value, [*path, name], [*dots, name])
            elif own := lines_of(value, [*path, name], []):
                sections.append([f"[{'.'.join([*path, name])}]", *own])
        return shuffled(dice, lines)

    lines = lines_of(document, [], [])
    for section in shuffled(dice, sections):
        lines += section
    return "\n".join(
        line + dice.choice(["", "", "\n", f" # note {n}.", f"\n# note {n}."]) for n, line in enumerate(lines)
    )


def as_json(dice, value, *, is_ours=False):
    if not isinstance(value, dict) or is_ours:
        return json.dumps(value, ensure_ascii=False)
    members = []
    for name in shuffled(dice, value):
        note = dice.choice(["", "\n  ", f"/* note {dice.randrange(10**6)}. */", f"// note {dice.randrange(10**6)}.\n"])
        members.append(f'{note}"{name}": {as_json(dice, value[name], is_ours=name == "forgehand")}')
    return "{" + ",".join(members) + dice.choice(["", ",", "\n"]) + "}"


def from_json(text):
    """Reads what `as_json` writes, in a way of its own."""
    text = re.sub(r"/\* note \d+\. \*/|// note \d+\.", "", text)
    return json.loads(re.sub(r',}(?!")', "}", text))


@pytest.mark.parametrize(
    ("client", "write", "read"), [("codex", as_toml, tomllib.loads), ("gemini", as_json, from_json)]
)
def test_all_but_our_entry_reads_the_same_or_the_file_is_untouched(run, home, client, write, read):
    key = client_named(client).key
    path = home / {"codex": ".codex/config.toml", "gemini": ".gemini/settings.json"}[client]
    path.parent.mkdir()
    rounds = 100
    refused = 0
    for seed in range(rounds):
        dice = random.Random(seed)
        before = settings_of(dice, key)
        end = dice.choice(["\n", "\r\n"])
        typed = dice.choice(["", "\ufeff"]) + (write(dice, before) + dice.choice(["", "\n"])).replace("\n", end)
        assert read(typed.lstrip("\ufeff")) == before
        path.write_bytes(typed.encode())
        code, _, err = run("config", client, "--write", "--timeout", "5", **FORGE)
        written = path.read_bytes().decode()
        if code:
            assert written == typed and "without changing something else" in err, seed
            refused += 1
            continue
        after = read(written.lstrip("\ufeff"))
        entry = after[key].pop("forgehand")
        old = before.setdefault(key, {}).pop("forgehand", {})
        assert after == before and "--timeout" in entry["args"] and ("read" in entry["args"]) == bool(old), seed
        assert old.get("env", {}).items() <= entry["env"].items(), seed
        assert written.count("note ") == typed.count("note ") and written.count("\ufeff") == typed.count("\ufeff"), seed
        assert "\n" not in typed or written.count("\n") == written.count(end), seed
        (backup,) = path.parent.glob("*.before-forgehand")
        assert backup.read_bytes() == typed.encode()
        backup.unlink()
    assert refused <= rounds / 10


@pytest.fixture
def rewrite(run, home):
    path = home / ".cursor/mcp.json"
    path.parent.mkdir()

    def rewrite(entry, *flags, **environment):
        path.write_text(json.dumps({"mcpServers": {"forgehand": entry}}))
        err = run("config", "cursor", "--write", *flags, **environment)[2]
        return json.loads(path.read_text())["mcpServers"]["forgehand"], err

    return rewrite


@pytest.mark.parametrize("address", [FORGE, {"FORGEJO_URL": "https://other.example.org"}, {}])
@pytest.mark.parametrize(
    ("command", "variables"),
    [
        ("forgehand serve --access read --allow a/x,a/y", {}),
        ("/bin/python3.12 -m forgehand --allow=a/x --access=read serve --allow a/y", {}),
        ("uvx --from forgehand forgehand serve --access full --access read", {"FORGEHAND_ALLOW": "a/x,a/y"}),
        ("C:\\bin\\forgehand.exe serve", {"FORGEHAND_ACCESS": "read", "FORGEHAND_ALLOW": "a/x,a/y"}),
    ],
)
def test_limits_are_kept_in_any_spelling(rewrite, command, variables, address):
    program, *arguments = command.split()
    entry, err = rewrite({"command": program, "args": arguments, "env": FILLED | variables}, **address)
    flags = dict(zip(entry["args"][3::2], entry["args"][4::2], strict=True))
    assert flags.get("--access", entry["env"].get("FORGEHAND_ACCESS")) == "read"
    assert flags.get("--allow", entry["env"].get("FORGEHAND_ALLOW")) == "a/x,a/y"
    assert "Kept from" in err and "--access read" in err
    assert ("filled-in" in str(entry)) == (address in (FORGE, {}))


def test_a_typed_flag_changes_a_limit_and_frees_no_other_back_end(rewrite):
    old = {"command": "forgehand", "args": ["serve", "--allow", "a/x,redmine:a"], "env": {"FORGEHAND_ACCESS": "read"}}
    entry, err = rewrite(old, "--access", "full", "--allow", "redmine:b", **FORGE)
    assert entry["args"][3:] == ["--allow", "redmine:b,a/x", "--access", "full"]
    assert "Changed --access from read to full" in err and "FORGEHAND_ACCESS" not in entry["env"]


@pytest.mark.parametrize(
    ("old", "flags", "environment"),
    [
        (OURS, [], {"FORGEHAND_ACCESS": "write"}),
        (OURS, [], {"FORGEHAND_UPLOAD_ROOT": "/"}),
        (OURS, ["--url", "mcp.example.org"], {}),
        ({"command": "sh", "args": ["-c", "forgehand serve --access read"]}, [], {}),
        ({"command": "docker", "args": ["run", "-e", "FORGEHAND_ACCESS=read", "forgehand"]}, [], {}),
    ],
)
def test_what_might_widen_the_rights_is_refused(rewrite, old, flags, environment):
    entry, err = rewrite(old, *flags, **FORGE, **environment)
    assert entry == old and "left as it is" in err


def test_opencodes_entry_is_found_in_any_of_its_files(run, home):
    (folder := home / ".config/opencode").mkdir(parents=True)
    (folder / "opencode.jsonc").write_text("{}")
    (path := folder / "opencode.json").write_text('{"mcp": {"forgehand": {"command": ["forgehand", "--access=read"]}}}')
    run("config", "opencode", "--write", **FORGE)
    assert json.loads(path.read_text())["mcp"]["forgehand"]["command"][-3:] == ["serve", "--access", "read"]


def test_vs_codes_other_inputs_stay_with_their_comments(run, home, monkeypatch):
    monkeypatch.chdir(home)
    (path := home / ".vscode/mcp.json").parent.mkdir()
    path.write_text('{"inputs": [/* note 1. */ {"id": "mine"}]}')
    run("config", "vscode", "--write", **FORGE)
    assert [one["id"] for one in from_json(path.read_text())["inputs"]] == ["FORGEJO_ACCESS_TOKEN", "mine"]
    assert "note 1." in path.read_text()


@pytest.mark.parametrize(
    ("client", "variable", "file"),
    [
        ("gemini", "GEMINI_CLI_HOME", ".gemini/settings.json"),
        ("codex", "CODEX_HOME", "config.toml"),
        ("opencode", "XDG_CONFIG_HOME", "opencode/opencode.json"),
    ],
)
def test_a_clients_own_home_is_used(run, home, tmp_path, client, variable, file):
    run("config", client, "--write", **FORGE, **{variable: str(tmp_path / "moved")})
    assert "forgehand" in (tmp_path / "moved" / file).read_text() and not list(home.iterdir())


def test_a_link_its_files_mode_and_every_backup_stay(run, home):
    (real := home / "real.json").write_text("{}")
    real.chmod(0o640)
    (link := home / ".cursor/mcp.json").parent.mkdir()
    link.symlink_to(real)
    run("config", "cursor", "--write", **FORGE)
    run("config", "cursor", "--write", "--access", "read", **FORGE)
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o640 and "--access" in real.read_text()
    first, second = sorted(link.parent.glob("*before*"))
    assert first.read_text() == "{}" and second.stat().st_mode & 0o777 == 0o600


def test_a_file_that_changes_meanwhile_is_not_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / ".mcp.json").write_text("{}")

    def join(old, new):
        path.write_text('{"theirs": 1}')
        return new

    with pytest.raises(Conflict, match="meanwhile"):
        merge(client_named("claude-code"), {"mcpServers": {"forgehand": OURS}}, join)
    assert path.read_text() == '{"theirs": 1}' and list(tmp_path.iterdir()) == [path]


def test_an_instance_is_kept_or_its_loss_is_told(rewrite):
    both = FILLED | {"REDMINE_URL": "https://tickets.example.org", "REDMINE_API_KEY": "its-key"}
    entry, err = rewrite(
        {"command": "forgehand", "args": ["serve"], "env": both}, FORGEJO_URL="https://new.example.org"
    )
    assert entry["env"]["REDMINE_API_KEY"] == "its-key" and "Changed FORGEJO_URL" in err
    assert "was for https://team.example.org/mcp" in rewrite({"url": "https://team.example.org/mcp"}, **FORGE)[1]


def test_a_token_that_codex_passes_on_gets_no_placeholder(run, home):
    (path := home / ".codex/config.toml").parent.mkdir()
    path.write_text('[mcp_servers.forgehand]\ncommand = "forgehand"\nenv_vars = ["FORGEJO_ACCESS_TOKEN"]\n')
    assert run("config", "codex", "--write", **FORGE)[0] == 0
    assert "FORGEJO_URL" in path.read_text() and "<FORGEJO_ACCESS_TOKEN>" not in path.read_text()
