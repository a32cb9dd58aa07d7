"""A user is the same user once their token has been renewed."""

import asyncio
import json
import subprocess
from dataclasses import replace
from types import SimpleNamespace

from forgehand.core.config.settings import load_settings
from forgehand.core.operations.call import Caller
from forgehand.core.operations.dispatch import Dispatcher
from forgehand.sandbox.gitea import free_port
from forgehand.server.oauth.store import Store
from tests.signin.clients import HandClient, forge_application
from tests.support.forge import SeededRepo
from tests.support.proxy import Answer, Request
from tests.support.serving import FORGEHAND, running_replica


async def test_the_guard_outlasts_a_renewal_on_a_teams_server(gitea, tmp_path):
    user, port = gitea.add_user("renewing"), free_port()
    repo = SeededRepo.create(user)
    repo.api("POST", "/issues", {"title": "First", "body": "Old"})
    server = f"http://127.0.0.1:{port}"
    environment = {"FORGEJO_URL": gitea.url, **forge_application(gitea, f"{server}/callback/forgejo.default")}
    environment |= {"FORGEHAND_OAUTH_DATABASE": str(tmp_path / "oauth.sqlite"), "FORGEHAND_OAUTH_KEY": "k" * 32}
    with running_replica(tmp_path, environment, "--auth", "oauth", "--port", str(port)):
        client = HandClient(server).signed_in(user)
        assert "Old" in client.call("get_issue_by_index", **repo.address, index=1).text
        repo.api("PATCH", "/issues/1", {"body": "Theirs"})

        store = Store(load_settings({}, environment))
        (sign_in,) = (await store.members("sign-ins")).values()
        name = sign_in["accounts"][f"forgejo {gitea.url}"]["grant"]
        old = await store.get(name)
        await store.put(name, old | {"renew_at": 1}, 600)
        await asyncio.sleep(1)  # within a second, the forge would give the same token again
        assert "has changed since it was read" in client.call("update_issue", **repo.address, index=1, body="Mine").text
        assert (await store.get(name))["access"] != old["access"]


async def test_the_guard_outlasts_a_new_token_of_a_login(gitea, developer, reviewer, repo):
    tokens = iter([developer.token, reviewer.token])

    async def current(is_needed):
        return next(tokens)

    repo.share(reviewer)
    repo.api("POST", "/issues", {"title": "First", "body": "Old"})
    settings = load_settings({}, {"FORGEJO_URL": gitea.url})
    dispatcher = Dispatcher(
        replace(settings, instances=(replace(settings.instances[0], login=SimpleNamespace(token=current)),))
    )
    await dispatcher.call("get_issue_by_index", {**repo.address, "index": 1}, Caller())
    repo.api("PATCH", "/issues/1", {"body": "Theirs"})
    reply = await dispatcher.call("update_issue", {**repo.address, "index": 1, "body": "Mine"}, Caller())
    await dispatcher.aclose()
    assert "has changed since it was read" in reply.text


async def test_faults_around_a_renewal_end_no_sign_in_and_spoil_no_journal(gitea, proxy, tmp_path):
    user, port, front = gitea.add_user("unlucky"), free_port(), proxy(gitea.url)
    repo = SeededRepo.create(user)
    server = f"http://127.0.0.1:{port}"
    environment = {"FORGEJO_URL": front.url, **forge_application(gitea, f"{server}/callback/forgejo.default")}
    environment |= {"FORGEHAND_OAUTH_DATABASE": str(tmp_path / "oauth.sqlite"), "FORGEHAND_OAUTH_KEY": "k" * 32}
    front.on("GET", "/oauth/authorize", lambda request: Answer(303, headers={"location": gitea.url + request.target}))
    environment["FORGEHAND_JOURNAL_DATABASE"] = str(tmp_path / "journal.sqlite")
    with running_replica(tmp_path, environment, "--auth", "oauth", "--port", str(port)):
        client = HandClient(server).signed_in(user)
        store = Store(load_settings({}, environment))
        (sign_in,) = (await store.members("sign-ins")).values()
        name = sign_in["accounts"][f"forgejo {front.url}"]["grant"]

        async def make_due(**fields):
            await store.replace(name, await store.get(name) | {"renew_at": 1, **fields})
            await asyncio.sleep(1)  # within a second, the forge would give the same token again

        front.on("GET", "/api/v1/user$", Answer(500))
        front.on("POST", "access_token", Answer(502), times=1)
        await make_due()
        client.call("create_label", **repo.address, name="first", color="ff0000")

        await make_due(access="expired")
        client.call("create_label", **repo.address, name="second", color="ff0000")
        assert [label["name"] for label in repo.api("GET", "/labels")] == ["first", "second"]

        front.on("POST", "access_token", Answer(502), times=1)
        await make_due(access="expired")
        refusal = client.call("create_label", **repo.address, name="third", color="ff0000")
        assert refusal.is_success and "unavailable: The sign-in" in refusal.text and "Try again" in refusal.text

        front.on("GET", "/api/v1/user$", Request.forward)
        await make_due()
        client.call("undo_change")
        assert [label["name"] for label in repo.api("GET", "/labels")] == ["first"]
    journal = subprocess.run([*FORGEHAND, "journal", "--json"], env=environment, capture_output=True, check=True)
    assert {entry["user"] for entry in json.loads(journal.stdout)} == {user.login}
