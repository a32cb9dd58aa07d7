"""The journal of a team's server: encrypted, and shared by replicas through PostgreSQL."""

import subprocess
import sys
from contextlib import ExitStack

import httpx2
import psycopg
import pytest

from tests.signin.clients import ACCEPT, HandClient
from tests.support.forge import SeededRepo
from tests.support.serving import SERVE, running_replica

KEY = "k" * 32


def call(replica, headers, tool, **arguments):
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
    answer = httpx2.post(replica.url, json=request, headers=ACCEPT | headers, trust_env=False, timeout=120)
    return answer.raise_for_status().text


def journal(environment):
    command = [sys.executable, "-m", "forgehand", "journal"]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)


def test_over_http_the_file_is_encrypted(gitea, developer, tmp_path):
    repo = SeededRepo.create(developer)
    with running_replica(tmp_path, {"FORGEJO_URL": gitea.url}, "--auth", "per-user") as replica:
        call(replica, {"X-Forgejo-Token": developer.token}, "create_label", **repo.address, name="plans", color="f00")
    stored = b"".join(file.read_bytes() for file in replica.home.rglob("journal.sqlite*"))
    assert stored and not any(word.encode() in stored for word in ("plans", repo.name, developer.login))
    assert "label plans" in journal({"HOME": str(replica.home)}).stdout
    other = journal({"HOME": str(replica.home), "FORGEHAND_JOURNAL_KEY": KEY})
    assert "plans" not in other.stdout and "1 more are encrypted" in other.stderr


@pytest.mark.parametrize("auth", ["server", "per-user", "oauth"])
def test_one_replica_undoes_what_another_wrote(gitea, developer, postgres, proxy, tmp_path, auth):
    repo, front = SeededRepo.create(developer), proxy()
    environment = {"FORGEJO_URL": gitea.url}
    name = "OAUTH" if auth == "oauth" else "JOURNAL"
    environment |= {f"FORGEHAND_{name}_DATABASE": postgres, f"FORGEHAND_{name}_KEY": KEY}
    headers = {"X-Forgejo-Token": developer.token}
    if auth == "server":
        environment |= {"FORGEJO_ACCESS_TOKEN": developer.token, "FORGEHAND_HTTP_KEY": KEY}
        headers = {"Authorization": f"Bearer {KEY}"}
    flags = ("--auth", auth, "--public-url", front.url)
    with ExitStack() as stack:
        one, two = (stack.enter_context(running_replica(tmp_path / name, environment, *flags)) for name in "ab")
        if auth == "oauth":
            front.upstream = one.url.removesuffix("/mcp")
            headers = {"Authorization": f"Bearer {HandClient(front.url).signed_in(developer).tokens['access_token']}"}
        call(one, headers, "create_label", **repo.address, name="plans", color="ff0000")
        assert "label plans" in call(two, headers, "list_my_changes")
        # As in a restart, the database drops every connection and refuses new ones for a while.
        with psycopg.connect(postgres, dbname="template1", autocommit=True) as connection:
            connection.execute("ALTER DATABASE postgres ALLOW_CONNECTIONS false")
            others = "backend_type = 'client backend' AND pid <> pg_backend_pid()"
            connection.execute(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {others}")
            if auth != "oauth":  # whose sign-ins are down too
                assert "was not sent" in call(one, headers, "create_label", **repo.address, name="no", color="ff0000")
            connection.execute("ALTER DATABASE postgres ALLOW_CONNECTIONS true")
        call(two, headers, "undo_change")
        assert repo.api("GET", "/labels") == []
        assert "undone by" in call(one, headers, "list_my_changes")
        if auth == "per-user":
            environment["FORGEHAND_JOURNAL_KEY"] = "x" * 32
            wrong = stack.enter_context(running_replica(tmp_path / "c", environment, *flags))
            assert "2 more are encrypted" in call(wrong, headers, "list_my_changes")
            call(one, headers, "create_label", **repo.address, name="more", color="ff0000")
            assert "FORGEHAND_JOURNAL_KEY" in call(wrong, headers, "undo_change")
            doctor = subprocess.run([sys.executable, "-m", "forgehand", "doctor"], env=environment, capture_output=True)
            assert b"has another key" in doctor.stdout
            del environment["FORGEHAND_JOURNAL_KEY"]
            refused = subprocess.run([*SERVE, "--port", "0", *flags], env=environment, capture_output=True, timeout=60)
            assert b"FORGEHAND_JOURNAL_KEY needs" in refused.stderr
