"""The git store: what it lets out, what it runs, and what it survives."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path
from urllib.parse import urlencode

import httpx2
import pytest

from tests.signin.browsers import Forms
from tests.signin.clients import query_of
from tests.support.forge import SeededRepo
from tests.support.proxy import Answer
from tests.support.runner import eventually


def blame_of(repo):
    return {**repo.address, "filepath": "README.md"}


def store_in(tmp_path):
    (folder,) = (tmp_path / "cache").glob("*/*/*/git")
    return folder


async def test_the_token_reaches_no_command_line_or_file(connect, gitea, developer, repo, tmp_path):
    wrapper = tmp_path / "git"
    wrapper.write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/commands\nexec git "$@"\n')
    wrapper.chmod(0o700)
    agent = await connect(forge=(gitea.url, developer.token), git=str(wrapper))
    await agent.json("replace_in_files", **repo.address, pattern="Sample", replacement="Real")
    assert "push" in (tmp_path / "commands").read_text()
    assert not [
        path for path in tmp_path.rglob("*") if path.is_file() and developer.token.encode() in path.read_bytes()
    ]


async def test_no_configuration_hook_or_filter_of_the_user_runs(agent, repo, tmp_path, monkeypatch):
    ran = tmp_path / "ran"
    for hook in ("pre-push", "reference-transaction"):
        (tmp_path / hook).write_text(f"#!/bin/sh\ntouch {ran}\n")
        (tmp_path / hook).chmod(0o700)
    config = (
        f'[core]\nhooksPath={tmp_path}\n[filter "x"]\nclean=touch {ran}\nsmudge=touch {ran}\n[http]\nproxy=127.0.0.1:1'
    )
    (tmp_path / ".gitconfig").write_text(config)
    repo.commit({".gitattributes": "* filter=x\n"})
    for name, value in {"HOME": tmp_path, "GIT_CONFIG_SYSTEM": tmp_path / ".gitconfig", "GIT_DIR": "/nowhere"}.items():
        monkeypatch.setenv(name, str(value))
    await agent.json("replace_in_files", **repo.address, pattern="Sample", replacement="Real")
    assert "Real" in await agent.text("search_code", **repo.address, pattern="Real") and not ran.exists()


async def test_access_is_confirmed_in_each_call_and_a_commit_is_fetched_once(connect, proxy, gitea, reviewer, repo):
    front = proxy(gitea.url)
    agent = await connect(forge=(front.url, reviewer.token))
    repo.share(reviewer, "read")
    await agent.text("blame", **blame_of(repo))
    front.requests.clear()
    await agent.text("blame", **blame_of(repo))
    assert len(front.requests) == 2  # the ref, and the repository's id
    repo.api("DELETE", f"/collaborators/{reviewer.login}")
    assert "not found" in await agent.error("blame", **blame_of(repo), ref=repo.head())


async def test_a_redirect_is_not_followed_and_a_hiccup_is_retried(connect, proxy, gitea, developer, repo):
    front, elsewhere = proxy(gitea.url), proxy()
    agent = await connect(forge=(front.url, developer.token))
    front.on("GET", "/info/refs", Answer(302, headers={"location": f"{elsewhere.url}/x.git/info/refs"}), times=2)
    assert "allows git over HTTP" in await agent.error("blame", **blame_of(repo))
    assert "1:# Sample" in await agent.text("search_code", **repo.address, pattern="Sample")  # from the archive
    front.on("POST", "upload-pack", Answer(503), times=1)
    assert "Sample" in await agent.text("blame", **blame_of(repo)) and not elsewhere.requests


async def test_a_large_repository_is_refused_and_the_cache_counts_the_rest(connect, gitea, developer, repo, tmp_path):
    repo.commit({"noise.bin": os.urandom(1_500_000)})
    eventually(lambda: repo.api("GET")["size"] > 1_000)
    agent = await connect(forge=(gitea.url, developer.token), max_repository_mb=1)
    assert "--max-repository-mb" in await agent.error("blame", **blame_of(repo))
    assert not list((tmp_path / "cache").glob("*/*/*/git"))
    agent = await connect(forge=(gitea.url, developer.token), cache_mb=1)
    await agent.text("blame", **blame_of(repo))
    folder = store_in(tmp_path)
    await agent.text("read_repo_document", **blame_of(repo))
    assert not folder.exists()


async def test_a_damaged_store_is_discarded(agent, repo, tmp_path):
    await agent.text("blame", **blame_of(repo))
    for file in [path for path in (store_in(tmp_path) / "objects").rglob("*") if path.is_file()]:
        file.unlink()
    assert "discarded" in await agent.error("blame", **blame_of(repo))
    assert "Sample" in await agent.text("blame", **blame_of(repo))


@pytest.mark.parametrize(
    "tool", [["blame", "filepath=README.md"], ["search_code", "pattern=Sample"]], ids=lambda t: t[0]
)
async def test_it_survives_a_kill_in_mid_fetch_and_two_processes_at_once(proxy, gitea, developer, repo, tmp_path, tool):
    front, is_fetching = proxy(gitea.url), threading.Event()

    def stall(request):
        if b"want" not in request.body:
            return request.forward()
        is_fetching.set()
        return front.silence(request)

    def start():
        command = [sys.executable, "-m", "forgehand", "call", *tool, f"owner={repo.owner}", f"repo={repo.name}"]
        variables = {"FORGEJO_URL": front.url, "FORGEJO_ACCESS_TOKEN": developer.token, "PATH": os.environ["PATH"]}
        return subprocess.Popen([*command, f"--cache-dir={tmp_path / 'cache'}"], env=variables, stdout=subprocess.PIPE)

    front.on("POST", "upload-pack", stall)
    with start() as doomed:
        assert await asyncio.to_thread(is_fetching.wait, 60)
        (git,) = map(int, " ".join(p.read_text() for p in Path(f"/proc/{doomed.pid}/task").glob("*/children")).split())
        doomed.kill()
        os.killpg(git, signal.SIGKILL)
    (store_in(tmp_path) / "shallow.lock").touch()  # as a kill a moment later leaves it
    front.on("POST", "upload-pack", lambda request: request.forward())
    front.requests.clear()
    for process in [start(), start()]:
        assert b"# Sample" in process.communicate()[0]
    assert sum(b"want" in request.body for request in front.requests) == 1


def oauth_token(gitea, account, scope):
    """As a person grants one in the browser."""
    back = "http://127.0.0.1:1/back"
    settings = {"name": scope, "redirect_uris": [back], "confidential_client": True}
    application = account.api("POST", "/user/applications/oauth2", settings)
    client = {"client_id": application["client_id"], "redirect_uri": back}
    query = urlencode({**client, "response_type": "code", "state": "s", "scope": scope})
    code = query_of(Forms(back).open(f"{gitea.url}/login/oauth/authorize?{query}").agree_on_forge(account).location)
    grant = {"grant_type": "authorization_code", "code": code["code"], "client_secret": application["client_secret"]}
    return httpx2.post(f"{gitea.url}/login/oauth/access_token", data=client | grant).json()["access_token"]


@pytest.mark.parametrize("kind", ["access token", "oauth"])
async def test_a_push_needs_the_write_scope(connect, gitea, developer, repo, kind):
    async def agent_with(*scopes):
        if kind == "oauth":
            return await connect(forge=(gitea.url, oauth_token(gitea, developer, " ".join(scopes))))
        return await connect(forge=(gitea.url, gitea.limited(developer, list(scopes)).token))

    head, change = repo.head(), {**repo.address, "pattern": "Sample", "replacement": "Real"}
    reader = await agent_with("read:repository", "read:user")
    assert "lacks the scope write:repository" in await reader.error("replace_in_files", **change)
    assert repo.head() == head
    await (await agent_with("write:repository", "read:user")).json("replace_in_files", **change)
    assert repo.read("README.md") == b"# Real\n"


async def test_a_reused_name_gets_nothing_of_the_old_repository(agent, developer, repo, tmp_path):
    repo.commit({"secret.bin": b"\0secret"})
    secret = repo.tree()["secret.bin"]["sha"]
    await agent.text("blame", **blame_of(repo))
    old_store = store_in(tmp_path)
    repo.api("DELETE")
    again = SeededRepo.create(developer, {"README.md": "# Another\n"}, name=repo.name)
    patch = (
        f"diff --git a/x b/x\nnew file mode 100644\nindex {'0' * 40}..{secret}\nBinary files /dev/null and b/x differ"
    )
    await agent.error("apply_patch", **again.address, patch=patch)
    assert "Another" in await agent.text("blame", **blame_of(again))
    (new_store,) = set((tmp_path / "cache").glob("*/*/*/git")) - {old_store}
    assert subprocess.run(["git", "--git-dir", new_store, "cat-file", "-e", secret]).returncode


async def test_a_fetch_that_fills_the_disk_leaves_no_pack(connect, gitea, developer, repo, tmp_path):
    repo.commit({f"noise-{number}.bin": os.urandom(3_000) for number in range(120)})
    wrapper = tmp_path / "git"
    wrapper.write_text('#!/bin/sh\ntrap "" XFSZ\nulimit -f 100\nexec git "$@"\n')  # a write past 50 KB fails
    wrapper.chmod(0o700)
    agent = await connect(forge=(gitea.url, developer.token), git=str(wrapper), deadline=3)
    assert "could not fetch" in await agent.error("blame", **blame_of(repo))
    assert [path for path in (store_in(tmp_path) / "objects").rglob("*") if path.is_file()] == []


async def test_a_token_that_cannot_tell_its_user_is_told_which_scope_to_add(connect, gitea, developer, repo):
    agent = await connect(forge=(gitea.url, gitea.limited(developer, ["write:repository"]).token))
    error = await agent.error("replace_in_files", **repo.address, pattern="Sample", replacement="Real")
    assert "committer's name" in error and "read:user" in error
