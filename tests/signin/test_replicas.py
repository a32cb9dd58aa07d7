"""Two replicas on one PostgreSQL, before a forge whose tokens expire in seconds."""

import itertools
import os
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest

from forgehand.sandbox.gitea import free_port
from tests.signin.browsers import missing
from tests.signin.clients import HandClient, forge_application
from tests.support.runner import eventually
from tests.support.serving import running_replica

TOKEN_SECONDS = 8


@pytest.fixture
def postgres():
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    programs, port = Path(found or missing("PostgreSQL")).resolve().parent, free_port()
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if os.geteuid() == 0:  # as whom it does not run
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        subprocess.run([programs / "initdb", "--no-sync", "-U", "tests", "-A", "trust", "data"], check=True, **options)
        address = ["-h", "127.0.0.1", "-p", str(port)]
        with subprocess.Popen([programs / "postgres", "-D", "data", "-k", "", "-F", *address], **options) as process:
            try:
                eventually(lambda: subprocess.run([programs / "pg_isready", *address], **options).returncode == 0)
                yield f"postgresql://tests@127.0.0.1:{port}/postgres"
            finally:
                process.terminate()


def test_twenty_users_stay_signed_in_through_expiry_and_a_restart(start_forge, postgres, proxy, tmp_path):
    oauth = {"ACCESS_TOKEN_EXPIRATION_TIME": TOKEN_SECONDS, "INVALIDATE_REFRESH_TOKENS": "true"}
    front = proxy()
    with start_forge({"oauth2": oauth}) as forge, ThreadPoolExecutor(8) as threads:
        environment = {"FORGEJO_URL": forge.url, **forge_application(forge, f"{front.url}/callback/forgejo.default")}
        environment |= {"FORGEHAND_OAUTH_DATABASE": postgres, "FORGEHAND_OAUTH_KEY": "k" * 32}
        flags = ("--auth", "oauth", "--public-url", front.url)

        def two_replicas(stack):
            replicas = [stack.enter_context(running_replica(tmp_path / name, environment, *flags)) for name in "ab"]
            turns = itertools.cycle([proxy(replica.url.removesuffix("/mcp")) for replica in replicas])
            front.on("*", "", lambda request: replace(request, proxy=next(turns)).forward())

        def after_expiry():
            """Each client calls twice at once, so that both replicas want to renew the one grant."""
            time.sleep(TOKEN_SECONDS)
            return list(threads.map(HandClient.login, [client for client in clients for _ in "ab"]))[::2]

        users = [forge.add_user(f"user{number}") for number in range(20)]
        users.insert(0, users[0])  # with a second client
        with ExitStack() as stack:
            two_replicas(stack)
            clients = [HandClient(front.url).signed_in(user) for user in users]
            assert after_expiry() == [user.login for user in users]
        with ExitStack() as stack:
            two_replicas(stack)
            assert all("access_token" in client.refresh() for client in clients)
            assert after_expiry() == [user.login for user in users]
            forge.admin.api("DELETE", f"/admin/users/{users[-1].login}")
            assert after_expiry() == [*(user.login for user in users[:-1]), 401]
