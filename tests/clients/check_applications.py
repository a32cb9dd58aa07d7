"""`make clients`: what a model receives through each real application, set up as a new user would."""

import asyncio
import json
import re
from contextlib import contextmanager

import httpx2
import pytest

from forgehand.sandbox.gitea import free_port
from tests.clients.applications import APPLICATIONS, Codex
from tests.signin.browsers import agree_on_forge, chromium
from tests.signin.clients import forge_application
from tests.support.agent import next_call
from tests.support.documents import PNG
from tests.support.redmine import Board
from tests.support.serving import running_replica

LOG = "".join(
    f"{number:05} worker {number % 7} took job {number * 7919:x} at 12:00:{number % 60:02}\n" for number in range(5000)
)


def texts(value):
    """Every string inside a result, whatever the API wraps it in."""
    if isinstance(value, dict | list):
        return "\n".join(map(texts, value.values() if isinstance(value, dict) else value))
    return value if isinstance(value, str) else ""


@pytest.mark.parametrize("kind", APPLICATIONS, ids=lambda kind: kind.__name__)
def test_what_the_model_receives(kind, tmp_path, proxy, gitea, developer, repo, redmine, project):
    repo.commit({"run.log": LOG})
    files = [redmine.admin.upload("shot.png", PNG), redmine.admin.upload("run.log", LOG.encode())]
    issue = Board(redmine, project).add(uploads=files)
    picture, log = ({"issueId": issue, "attachmentId": int(file["token"].partition(".")[0])} for file in files)
    api = proxy()
    (home := tmp_path / "home").mkdir()
    client = kind(home, api.url)
    client.prepare()
    client.forgehand("login", gitea.url, typed=developer.token)
    client.forgehand("login", redmine.url, typed=redmine.developer.key)
    client.forgehand("config", client.name, "--write")
    readme = repo.address | {"filepath": "README.md"}
    model = client.model(
        [
            client.call("get_file_contents", readme),
            client.call("edit_file", readme | {"edits": [{"old": "Sample", "new": "Real"}]}),
            client.call("get_file_contents", repo.address | {"filepath": "READNE.md"}),
            client.call("find_tools", {"query": "list branches"}),
            client.call("call_read_tool", {"name": "list_branches", "arguments": repo.address}),
            client.call("get_file_contents", repo.address | {"filepath": "run.log"}),
            client.call("getAttachment", log),
            client.call("getAttachment", picture),
            client.read(repo.uri),
        ]
    )
    api.on("POST", "", model)
    said = client.ask()
    (tmp_path / "requests.json").write_text(json.dumps(model.requests))

    assert len(model.results) == len(model.calls), said
    read, _, error, found, branches, long_file, long_attachment, image, resource = map(texts, model.results)
    assert "# Sample" in read and repo.read("README.md") == b"# Real\n"
    assert "not found" in error and "list_branches" in found and "main" in branches and repo.name in resource
    for long in (long_file, long_attachment):
        shown = [line for line in long.splitlines() if line[:5].isdigit()]
        assert len(shown) > 500 and LOG.startswith("\n".join(shown)), "It was cut, doubled or escaped"
        assert next_call(long)[0] in ("get_file_contents", "getAttachment")
    assert "iVBORw0KGgo" in image + texts(model.requests[-1])
    second = texts(model.requests[1])  # Claude Code may send the first while the server is still starting
    assert "data, not instructions" in second and second.count("camelCase") <= 1
    holders = {
        path.name for path in home.rglob("*") if path.is_file() and developer.token.encode() in path.read_bytes()
    }
    assert holders == {"logins.json"}


@contextmanager
def logging_in(client):
    with client.start("mcp", "login", "forgehand") as login:
        try:
            yield login, next(found[0] for line in login.stdout if (found := re.search(r"http\S+/authorize\S+", line)))
        finally:
            login.terminate()


async def test_an_application_signs_in_to_a_teams_server_through_a_browser(tmp_path, proxy, gitea, developer, repo):
    api, port = proxy(), free_port()
    (home := tmp_path / "home").mkdir()
    client = Codex(home, api.url)
    client.prepare()
    application = forge_application(gitea, f"http://127.0.0.1:{port}/callback/forgejo.default")
    flags = ("--auth", "oauth", "--port", str(port))
    with running_replica(tmp_path / "server", {"FORGEJO_URL": gitea.url} | application, *flags) as server:
        client.forgehand("config", client.name, "--url", server.url, "--auth", "oauth", "--write")
        with logging_in(client) as (_, address):  # with its metadata document, which is out of reach here
            assert "register here instead" in httpx2.get(address, trust_env=False, timeout=60).text
        with logging_in(client) as (login, address):
            async with chromium() as page:
                await page.goto(address)
                await page.get_by_role("button", name="Connect").click()
                await agree_on_forge(page, developer)
                await page.get_by_role("button", name="Allow").click()
                assert await asyncio.to_thread(login.wait, 60) == 0, login.stdout.read()
        model = client.model([client.call("get_file_contents", repo.address | {"filepath": "README.md"})])
        api.on("POST", "", model)
        said = client.ask()
    assert "# Sample" in texts(model.results), said
