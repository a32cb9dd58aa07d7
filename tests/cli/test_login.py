"""`login` with a pasted token, and `logout`. tests/signin has the way through a browser."""

import io
import json
import sys

import keyring
import keyring.backends.fail
import pytest
from keyring.backend import KeyringBackend

from tests.support.proxy import Answer


class Remembering(KeyringBackend):
    priority = 0

    def __init__(self):
        self.kept = {}

    def get_password(self, service, name):
        return self.kept.get((service, name))

    def set_password(self, service, name, password):
        self.kept[service, name] = password

    def delete_password(self, service, name):
        del self.kept[service, name]


@pytest.fixture
def login(run, monkeypatch):
    def login(url, token, *flags):
        monkeypatch.setattr(sys, "stdin", io.StringIO(f" {token}\r\n"))
        return run("login", url, *flags)

    keyring.set_keyring(keyring.backends.fail.Keyring())
    return login


def holders(home, token):
    return [path for path in home.rglob("*") if path.is_file() and token.encode() in path.read_bytes()]


def test_each_product_is_recognised_and_then_serves(run, login, home, gitea, developer, redmine):
    assert f"Signed in to {gitea.url} as developer" in login(f"{gitea.url}/api/v1/", developer.token)[1]
    assert f"as {redmine.developer.login}" in login(redmine.url, redmine.developer.key)[1]
    assert "login: developer" in run("call", "get_current_user")[1] and run("call", "getCurrentUser")[0] == 0
    (file,) = holders(home, developer.token)
    assert (file.name, file.stat().st_mode & 0o777) == ("logins.json", 0o600)
    assert "<" not in run("config", "cursor")[1] and "several logins" in run("logout")[2]
    assert run("logout", gitea.url)[0] == 0 and not holders(home, developer.token)
    assert "No Forgejo is configured" in run("call", "get_current_user")[2] and run("call", "getCurrentUser")[0] == 0


def test_the_keyring_holds_the_token_where_there_is_one(run, login, home, gitea, developer):
    keyring.set_keyring(ring := Remembering())
    assert "in the keyring" in login(gitea.url, developer.token)[1] and not holders(home, developer.token)
    assert "login: developer" in run("call", "get_current_user")[1]
    assert run("logout")[0] == 0 and not ring.kept


def test_variables_win_and_a_login_goes_to_no_other_address(run, login, gitea, developer, reviewer, proxy):
    login(gitea.url, developer.token)
    assert "reviewer" in run("call", "get_current_user", FORGEJO_URL=gitea.url, FORGEJO_ACCESS_TOKEN=reviewer.token)[1]
    assert "developer" in run("call", "get_current_user", FORGEJO_URL=gitea.url)[1]
    run("call", "get_current_user", FORGEJO_URL=(other := proxy(gitea.url)).url)
    assert other.requests and not any("authorization" in request.headers for request in other.requests)


def test_a_second_forge_gets_a_name_of_its_own(run, login, gitea, developer, reviewer, proxy):
    login(gitea.url, developer.token)
    other = proxy(gitea.url).url
    assert "is called default" in login(other, reviewer.token, "--name", "default")[2]
    login(other, reviewer.token, "--name", "work")
    assert "reviewer" in run("call", "get_current_user", "instance=work")[1]
    assert "developer" in run("call", "get_current_user")[1]


def test_nothing_is_kept_of_a_wrong_token_or_another_product(login, home, gitea, proxy):
    assert "does not accept that token" in login(gitea.url, "0" * 40)[2]
    (site := proxy()).on("GET", "", Answer(body=b"<html>Welcome</html>", headers={"content-type": "text/html"}))
    assert "No Forgejo, Gitea or Redmine answers" in login(site.url, "0" * 40)[2]
    assert not list(home.rglob("logins.json"))


def test_logins_of_version_1_open(run, home, gitea, developer):
    stored = {"backend": "forgejo", "name": "default", "url": gitea.url, "client_id": None}
    stored["grant"] = {"access": developer.token, "refresh": None, "renew_at": None, "scopes": None}
    (file := home / ".config/forgehand/logins.json").parent.mkdir(parents=True)
    file.write_text(json.dumps({"version": 1, "logins": [stored]}))
    file.chmod(0o644)
    assert "open to other users" in run("call", "get_current_user")[2]
    file.chmod(0o600)
    assert "login: developer" in run("call", "get_current_user")[1]
