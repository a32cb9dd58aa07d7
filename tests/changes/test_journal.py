"""The journal's file, who may see its entries, and the commands that show it."""

import json
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from forgehand.core.journal.values import digest
from tests.cli.conftest import home, run  # noqa: F401
from tests.support.agent import connected
from tests.support.forge import SeededRepo
from tests.support.proxy import Answer

VERSION_1 = """
CREATE TABLE forgehand_journal (version INTEGER PRIMARY KEY);
INSERT INTO forgehand_journal VALUES (1);
CREATE TABLE forgehand_changes (id TEXT PRIMARY KEY, time DOUBLE PRECISION NOT NULL, expires DOUBLE PRECISION NOT NULL,
    owner TEXT NOT NULL, login TEXT NOT NULL, awaits_undo INTEGER NOT NULL, data BYTEA NOT NULL);
CREATE TABLE forgehand_items (
    change_id TEXT NOT NULL, number INTEGER NOT NULL, data BYTEA NOT NULL, PRIMARY KEY (change_id, number));
CREATE TABLE forgehand_users (token TEXT PRIMARY KEY, expires DOUBLE PRECISION NOT NULL, data BYTEA NOT NULL);
"""


@pytest.fixture
def file(tmp_path, monkeypatch):
    """The journal of this test alone."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    return tmp_path / "data/forgehand/journal.sqlite"


@pytest.fixture
def repo(developer):
    return SeededRepo.create(developer)


def sql(file, statement, *values):
    with closing(sqlite3.connect(file)) as connection, connection:
        return connection.execute(statement, values).fetchall()


async def label(agent, repo, name):
    await agent.json("create_label", **repo.address, name=name, color="#ff0000")


async def listed(agent):
    return [row["target"].rpartition(" ")[2] for row in await agent.walk("list_my_changes", limit=2)]


def held(repo):
    return sorted(one["name"] for one in repo.api("GET", "/labels"))


async def test_processes_share_a_new_private_file_and_paging_walks_it(file, agent, gitea, developer, repo):
    environment = {"FORGEJO_URL": gitea.url, "FORGEJO_ACCESS_TOKEN": developer.token}
    environment["XDG_DATA_HOME"] = str(file.parents[1])
    call = [sys.executable, "-m", "forgehand", "call", "create_label", f"owner={repo.owner}", f"repo={repo.name}"]
    processes = [subprocess.Popen([*call, f"name={name}", "color=ff0000"], env=environment) for name in "abcd"]
    assert [process.wait() for process in processes] == [0] * 4
    await label(agent, repo, "e")
    sql(file, "UPDATE forgehand_changes SET time = ?", time.time())  # the hardest order to page through
    assert sorted(await listed(agent)) == list("abcde")
    assert file.parent.stat().st_mode & 0o777 == 0o700
    assert [one.stat().st_mode & 0o777 for one in file.parent.iterdir()] == [0o600] * 3


def test_a_read_loads_no_database_for_the_journal(file, gitea, developer, repo):
    environment = {"FORGEJO_URL": gitea.url, "FORGEJO_ACCESS_TOKEN": developer.token}
    environment["FORGEHAND_PRIVATE_TO_PUBLIC"] = "allow"  # or it would remember what it read
    call = ["-X", "importtime", "-m", "forgehand", "call", "get_repo", f"owner={repo.owner}", f"repo={repo.name}"]
    imports = subprocess.run([sys.executable, *call], env=environment, capture_output=True, text=True, check=True)
    assert "forgehand.core.client" in imports.stderr and "sqlite3" not in imports.stderr


async def test_with_no_writable_folder_only_writes_are_refused(file, agent, repo, sent):
    file.parents[1].write_text("")
    assert repo.name in await agent.text("get_repo", **repo.address)
    refusal = await agent.error("create_label", **repo.address, name="a", color="#ff0000")
    assert "FORGEHAND_JOURNAL_DATABASE" in refusal and "was not sent" in refusal
    assert {request.method for request in sent} == {"GET"} and held(repo) == []


async def test_entries_expire_and_zero_days_keeps_none(file, connect, gitea, developer, repo):
    forge = (gitea.url, developer.token)
    off = await connect(forge, journal_days=0, private_to_public="allow")
    await label(off, repo, "unrecorded")
    assert "--journal-days" in await off.error("undo_change") and not file.exists()
    await label(await connect(forge, journal_days=1e-9), repo, "brief")
    agent = await connect(forge)
    assert await listed(agent) == []
    await label(agent, repo, "kept")
    assert await listed(agent) == ["kept"] and await listed(await connect(forge, journal_days=1e-9)) == []
    assert sql(file, "SELECT count(*) FROM forgehand_items") == [(1,)]


async def test_version_1_is_undone_and_a_newer_one_refused(file, connect, gitea, developer, repo):
    made = repo.api("POST", "/labels", {"name": "new", "color": "#ff0000"})
    owner, now = digest("user", gitea.url, developer.api("GET", "/user")["id"]), time.time()
    assert digest("user", "https://git.example.org", 7) == "a2f01ba175180d37715ed41299099b1f"
    change = {"id": "c1", "time": now, "tool": "update_label", "backend": "forgejo", "url": gitea.url, "owner": owner}
    path = ["repos", repo.owner, repo.name, "labels", made["id"]]
    item = {"action": "changed", "what": "label old", "kind": "record", "outcome": "done"}
    item |= {"address": {"path": path, "method": "PATCH", "key": None}, "place": f"{repo.owner}/{repo.name}"}
    item |= {"before": {"name": "old"}, "after": {"name": "new"}, "requests": ["PATCH /api/v1/repos/a/b/labels/1"]}
    file.parent.mkdir(parents=True)
    for statement in VERSION_1.split(";"):
        sql(file, statement)
    data = json.dumps(change | {"outcome": "done"}).encode()
    sql(file, "INSERT INTO forgehand_changes VALUES ('c1', ?, ?, ?, '', 1, ?)", now, now + 600, owner, data)
    sql(file, "INSERT INTO forgehand_items VALUES ('c1', 0, ?)", json.dumps(item).encode())
    await (await connect((gitea.url, developer.token))).json("undo_change")
    sql(file, "UPDATE forgehand_journal SET version = 2")
    agent = await connect((gitea.url, developer.token))
    assert "newer forgehand" in await agent.error("create_label", **repo.address, name="a", color="#ff0000")
    assert held(repo) == ["old"]


async def test_a_caller_has_only_their_own_entries_while_they_may_read_them(file, agent, connect, gitea, repo):
    user = gitea.add_user("journal-guest")
    repo.share(user)
    guest = await connect((gitea.url, user.token))
    await label(guest, repo, "theirs")
    await label(agent, repo, "mine")
    (mine,) = await agent.walk("list_my_changes")
    for tool in ("undo_change", "get_change"):
        assert "no change" in await guest.error(tool, change_id=mine["id"])
    renewed = await connect((gitea.url, gitea.limited(user, ["all"]).token))
    assert await listed(guest) == await listed(renewed) == ["theirs"]
    confined = await connect((gitea.url, user.token), allow=["other/*"])
    assert await listed(confined) == [] and "--allow" in await confined.error("undo_change")
    repo.api("DELETE", f"/collaborators/{user.login}")
    assert await listed(guest) == [] and "hidden from you" in await guest.error("undo_change")
    repo.share(user)
    await renewed.json("undo_change")
    assert held(repo) == ["mine"]
    await guest.json("mark_all_notifications_read")  # which is in no repository
    gitea.admin.api("DELETE", f"/admin/users/{user.login}")
    sql(file, "DELETE FROM forgehand_changes WHERE time < (SELECT max(time) FROM forgehand_changes)")
    assert "unauthenticated" in await guest.error("list_my_changes")


async def test_a_renamed_repository_is_followed_but_not_out_of_allow(file, agent, connect, gitea, developer, repo):
    await label(agent, repo, "a")
    repo.api("PATCH", "", {"name": f"new-{repo.name}"})
    assert await listed(await connect((gitea.url, developer.token), allow=[f"*/{repo.name}"])) == []
    assert f"new-{repo.name}" in await agent.text("list_my_changes")
    await agent.json("undo_change")
    assert held(SeededRepo(developer, repo.owner, f"new-{repo.name}")) == []


@pytest.mark.parametrize("knows_user", [True, False])
async def test_an_instance_that_is_down_is_named(file, gitea, developer, repo, proxy, tmp_path, knows_user):
    front, config = proxy(gitea.url), tmp_path / "settings.toml"
    config.write_text(f'[forgejo.far]\nurl = "{front.url}"\ntoken = "{developer.token}"\n')
    environment = {"FORGEJO_URL": gitea.url, "FORGEJO_ACCESS_TOKEN": developer.token}
    async with connected(environment, config=str(config)) as agent:
        await label(agent, repo, "near")
        await agent.json("create_label", **repo.address, name="far", color="#ff0000", instance="far")
    front.on("*", "", Answer(500, {"message": "down"}))
    if not knows_user:
        sql(file, "DELETE FROM forgehand_users")
    async with connected(environment, config=str(config)) as agent:
        page = await agent.json("list_my_changes")
        assert front.url in page["note"] and len(page["items"]) == 1
        assert "unavailable" in await agent.error("undo_change")  # and not the change before the last
        await agent.json("undo_change", change_id=page["items"][0]["id"])
    assert held(repo) == ["far"]


async def test_the_command_shows_text_as_text_and_no_token(file, agent, gitea, developer, repo, run):  # noqa: F811
    def journal(*words):
        with ThreadPoolExecutor() as threads:  # the command runs an event loop of its own
            return threads.submit(run, "journal", *words, XDG_DATA_HOME=str(file.parents[1])).result()

    code, out, err = journal("--json")
    assert (code, out) == (0, "[]\n") and "no journal" in err and not file.parent.exists()
    repo.api("POST", "/issues", {"title": "Pump"})
    body = "\x1b[2J\x9b\ncffffffffffff  forged " + "long " * 100 + "end"
    await agent.json("create_issue_comment", **repo.address, index=1, body=f"Use {developer.token}")
    await agent.json("create_issue_comment", **repo.address, index=1, body=body)
    assert not any(developer.token.encode() in one.read_bytes() for one in file.parent.iterdir())
    text = journal("--user", "@DEVELOPER", "--since", "2020-01-02")[1]
    assert "\x1b" not in text and "\x9b" not in text and f"developer at {gitea.url} through" in text
    assert len([line for line in text.splitlines() if not line.startswith(" ")]) == 2
    newest, _ = json.loads(journal("--json")[1])
    assert newest["items"][0]["after"]["body"] == body and "/issues/1" in newest["url"]
    for narrowed in (["--user", "reviewer"], ["--since", "2999-01-02"]):
        assert journal("--json", *narrowed)[1] == "[]\n"
    assert "--since must be" in journal("--since", "soon")[2]


def test_doctor_and_config_name_the_journal(run, gitea, developer, tmp_path):  # noqa: F811
    forge = {"FORGEJO_URL": gitea.url, "FORGEJO_ACCESS_TOKEN": developer.token}
    (tmp_path / "made").touch(0o644)
    code, out, _ = run("doctor", **forge, FORGEHAND_JOURNAL_DATABASE=str(tmp_path / "made"))
    assert code == 0 and f"journal at {tmp_path}" in out and (tmp_path / "made").stat().st_mode & 0o777 == 0o600
    code, out, _ = run("doctor", **forge, FORGEHAND_JOURNAL_DATABASE=str(tmp_path / "made/below"))
    assert code == 1 and "FORGEHAND_JOURNAL_DATABASE" in out
    assert '"XDG_DATA_HOME": "/data"' in run("config", "cursor", **forge, XDG_DATA_HOME="/data")[1]
    shared = {"FORGEHAND_JOURNAL_DATABASE": "postgresql://a:hidden@db/c", "FORGEHAND_JOURNAL_KEY": "hidden" * 6}
    out = run("config", "cursor", **forge, **shared)[1]
    assert "hidden" not in out and all(f"<{name}>" in out for name in shared)
