"""A login that is refused, revoked or cannot be renewed."""

import io
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing

import keyring
import keyring.backends.fail
import pytest

from forgehand.core.config.settings import load_settings
from forgehand.core.operations.call import Caller
from forgehand.core.operations.dispatch import Dispatcher
from forgehand.signin import renewing
from forgehand.signin.grants import Grant
from forgehand.signin.logins import Login, changing, keep, logins, stored
from tests.signin.browsers import Forms
from tests.signin.clients import forge_application, query_of
from tests.support.proxy import Answer

EXCHANGE = "/login/oauth/access_token"


@pytest.fixture(autouse=True)
def own_home(home, monkeypatch):
    keyring.set_keyring(keyring.backends.fail.Keyring())
    monkeypatch.setattr(os, "environ", {"HOME": str(home), "PATH": os.environ["PATH"]})
    monkeypatch.setattr(renewing, "PATIENCE_SECONDS", 0.05)


def log_in(backend, url, token, due_for=None):
    grant = Grant(token)
    if due_for:
        grant = Grant(token, "refresh", time.time() - due_for)
    with changing():
        keep(Login(backend, "default", url, "id" if due_for else None), grant)


def serving():
    return aclosing(Dispatcher(renewing.with_logins(load_settings({}, os.environ))))


async def said(server, tool, **arguments):
    return (await server.call(tool, arguments, Caller())).text


def exchanges(forge):
    return sum(request.path == EXCHANGE for request in forge.requests)


def test_call_and_doctor_say_to_log_in_again(run, gitea, redmine):
    log_in("forgejo", gitea.url, "0" * 40)
    log_in("redmine", redmine.url, "0" * 40)
    for url, tool in ((gitea.url, "get_current_user"), (redmine.url, "listProjects")):
        advice = f"Run `forgehand login {url}`"
        assert advice in run("call", tool)[2] and advice in run("call", "my_work")[2] and advice in run("doctor")[1]


async def test_a_running_server_takes_a_new_login_at_once(gitea, developer):
    log_in("forgejo", gitea.url, "0" * 40)
    async with serving() as server:
        assert "forgehand login" in await said(server, "get_current_user")
        log_in("forgejo", gitea.url, developer.token)
        assert "login: developer" in await said(server, "get_current_user")


@pytest.mark.parametrize("route", ["git-upload-pack", "git-receive-pack"])
async def test_git_says_to_log_in_again(gitea, developer, repo, proxy, route):
    (forge := proxy(gitea.url)).on("POST", route, Answer(401, b"", {"www-authenticate": 'Basic realm=""'}))
    log_in("forgejo", forge.url, developer.token)
    file = repo.api("POST", "/contents/a.txt", {"content": "YQ=="})
    async with serving() as server:
        answer = await said(server, "revert_commit", **repo.address, sha=file["commit"]["sha"])
    assert f"Run `forgehand login {forge.url}`" in answer


@pytest.mark.parametrize("is_expired", [False, True])
async def test_a_hanging_renewal_holds_up_nothing_that_can_do_without(gitea, developer, redmine, proxy, is_expired):
    released = threading.Event()

    def hang(request):
        released.wait(60)
        return Answer.of_json({"access_token": developer.token, "refresh_token": "next", "expires_in": 3600})

    (forge := proxy(gitea.url)).on("POST", EXCHANGE, hang)
    (tracker := proxy(redmine.url)).on("POST", "/oauth/token", Answer(400, {"error": "invalid_grant"}))
    log_in("forgejo", forge.url, developer.token, due_for=3600 if is_expired else 1)
    log_in("redmine", tracker.url, redmine.developer.key)
    async with serving() as server:
        assert redmine.developer.login in await said(server, "call_read_tool", name="getCurrentUser", arguments={})
        assert ("slow to renew" in await said(server, "my_work")) == is_expired
        if not is_expired:
            assert "login: developer" in await said(server, "get_current_user")
        log_in("redmine", tracker.url, "old", due_for=3600)  # neither this nor its renewal waits for the forge's
        assert "refused the sign-in" in await said(server, "getCurrentUser")
        assert stored(forge.url)[1].refresh == "refresh"
        released.set()
        assert "login: developer" in await said(server, "get_current_user")
    with changing(f"renewal-{renewing._digest(forge.url)}"):
        assert stored(forge.url)[1].refresh == "next" and exchanges(forge) == 1


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (Answer(503), "could not be renewed"),
        (Answer(400, {"error": "unauthorized_client"}), "a second place ends the first. Run `forgehand login"),
    ],
)
def test_all_processes_pause_after_a_failed_renewal(run, gitea, developer, proxy, answer, error):
    (forge := proxy(gitea.url)).on("POST", EXCHANGE, answer)
    log_in("forgejo", forge.url, developer.token, due_for=3600)
    for _ in range(2):
        err = run("call", "get_current_user")[2]
        assert error in err and "--timeout" not in err and "Forgejo" not in err
    log_in("forgejo", forge.url, developer.token, due_for=1)
    assert "login: developer" in run("call", "get_current_user")[1] and exchanges(forge) == 1


def test_a_command_that_went_on_without_the_renewal_still_stores_it(gitea, developer, proxy):
    answered = threading.Event()

    def late(request):
        answered.wait(60)
        return Answer.of_json({"access_token": developer.token, "refresh_token": "next", "expires_in": 3600})

    (forge := proxy(gitea.url)).on("POST", EXCHANGE, late)
    url = forge.url.replace("127.0.0.1", "localhost")  # looking up a name takes a thread
    log_in("forgejo", url, developer.token, due_for=1)
    command = [sys.executable, "-u", "-m", "forgehand", "call", "get_current_user"]
    with subprocess.Popen(command, env=os.environ, stdout=subprocess.PIPE, text=True) as process:
        assert any("login: developer" in line for line in process.stdout)
        answered.set()
        process.communicate()
    assert stored(url)[1].refresh == "next"


def test_a_wrong_or_confidential_application_is_refused_before_the_browser(run, gitea, redmine):
    confidential = forge_application(gitea, "http://127.0.0.1/callback")
    for url, client_id in ((gitea.url, "a"), (redmine.url, "a"), (gitea.url, confidential["FORGEJO_CLIENT_ID"])):
        code, _, err = run("login", url, "--client-id", client_id)
        assert code == 1 and "Open" not in err and ("no public application" in err or "offers no OAuth" in err)


def test_a_team_servers_application_is_not_used(run, gitea, developer, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO(developer.token))
    code, _, err = run("login", gitea.url, FORGEJO_URL=gitea.url, FORGEJO_CLIENT_ID="a", FORGEJO_CLIENT_SECRET="b")
    assert code == 0 and "left to the team's server" in err and logins()[0].client_id is None


@pytest.mark.parametrize(
    ("story", "told"), [("agrees", "Signed in to"), ("declines", "was declined"), ("breaks", "answered 500")]
)
def test_the_page_and_the_terminal_tell_the_same(run, gitea, developer, proxy, monkeypatch, story, told):
    client_id = forge_application(gitea, "http://127.0.0.1/callback", confidential=False)["FORGEJO_CLIENT_ID"]
    forge = proxy(gitea.url)
    if story == "breaks":
        forge.on("GET", "/api/v1/user$", Answer(500))

    def browse(address):
        browser = Forms(query_of(address)["redirect_uri"])
        assert "Not this page" in browser.http.get(f"{browser.client_address}?state=other&code=a").text
        browser.open(address.replace(forge.url, gitea.url))
        browser.press("[name=user_name]", user_name=developer.login, password=developer.password)
        browser.press("[name=granted][value=false]" if story == "declines" else "#authorize-app")
        return browser.http.get(browser.location).text

    pages = []
    monkeypatch.setattr("forgehand.signin.browser.WAITING_SECONDS", 30)
    with ThreadPoolExecutor() as pool:
        monkeypatch.setattr("forgehand.cli.login._open", lambda address: pages.append(pool.submit(browse, address)))
        code, out, err = run("login", forge.url, "--client-id", client_id)
    page = pages[0].result()
    assert told in page and told in out + err and "Forgejo" not in page + out + err
    assert (code == 0) == bool(logins()) == ("Not signed in" not in page) == (story == "agrees")
