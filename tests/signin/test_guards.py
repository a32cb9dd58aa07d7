"""What the authorization server refuses. Its users paste a token of a real forge."""

import copy
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx2
import pytest

from tests.signin.browsers import Forms
from tests.signin.clients import ACCEPT, RETURN, HandClient, query_of
from tests.support.serving import running_replica


@pytest.fixture(scope="module")
def replica(gitea, developer, tmp_path_factory):
    environment = {"FORGEJO_URL": gitea.url, "FORGEJO_ACCESS_TOKEN": gitea.admin.token}
    with running_replica(tmp_path_factory.mktemp("oauth"), environment, "--auth", "oauth") as replica:
        yield replica


@pytest.fixture
def server(replica):
    return replica.url.removesuffix("/mcp")


@pytest.mark.parametrize("sent", [{}, {"Authorization": "Bearer made-up"}])
def test_a_missing_or_unknown_token_starts_the_flow(server, sent):
    refusal = httpx2.post(f"{server}/mcp", json={}, headers=ACCEPT | sent)
    assert refusal.status_code == 401
    resource = httpx2.get(refusal.headers["www-authenticate"].partition('resource_metadata="')[2][:-1]).json()
    assert (resource["resource"], resource["authorization_servers"]) == (f"{server}/mcp", [server])
    described = httpx2.get(f"{server}/.well-known/oauth-authorization-server").json()
    assert (described["issuer"], described["code_challenge_methods_supported"]) == (server, ["S256"])


def test_an_instances_own_token_is_no_key(server, developer):
    client = HandClient(server)
    client.tokens = {"access_token": developer.token}
    assert client.login() == 401


def test_a_wrong_audience_is_refused(server, replica, gitea, developer, tmp_path):
    client = HandClient(server)
    assert query_of(client.begin(resource="https://other.example.org/mcp").location)["error"] == "invalid_target"
    assert client.exchange(client.code(developer), resource="https://other.example.org")["error"] == "invalid_target"
    client.signed_in(developer)
    with running_replica(tmp_path, {"FORGEJO_URL": gitea.url, "HOME": str(replica.home)}, "--auth", "oauth") as other:
        assert (client.login(), client.login(other.url)) == ("developer", 401)  # though it has the same database


def test_a_replayed_code_is_refused_and_ends_the_sign_in(server, developer):
    client = HandClient(server)
    client.exchange(code := client.code(developer))
    assert client.login() == "developer"
    assert (client.exchange(code)["error"], client.login()) == ("invalid_grant", 401)


def test_a_refresh_can_be_repeated_until_its_successor_is_used(server, developer):
    one = HandClient(server).signed_in(developer)
    other = copy.copy(one)  # a second window
    for _ in range(3):
        spent = one.tokens["refresh_token"]
        for window in (one, other):
            assert window.refresh()["refresh_token"] != spent
            assert one.login() == other.login() == "developer"
    one.refresh()
    assert (other.refresh(spent)["error"], one.login(), other.login()) == ("invalid_grant", 401, 401)
    assert one.refresh()["error"] == "invalid_grant"


@pytest.mark.parametrize(("button", "field"), [("allow", "code"), ("deny", "error")])
def test_a_double_click_gives_the_same_answer(server, developer, button, field):
    client = HandClient(server)
    browser = client.begin()
    url, fields = browser.form_of(f"[value={button}]", token0=developer.token)
    with ThreadPoolExecutor() as threads:
        first, second = threads.map(lambda _: browser.http.post(url, data=fields).headers["location"], "ab")
    assert first == second and field in query_of(first)
    if field == "code":
        client.exchange(query_of(first)["code"])
        assert "You are signed in" in browser.open(url, "POST", data=fields).answer.text
        assert client.login() == "developer"


def test_a_code_needs_its_own_redirect_address_verifier_and_client(server, developer):
    client = HandClient(server)
    refused = client.begin(redirect_uri=f"{RETURN}/other").answer
    assert refused.status_code == 400 and "location" not in refused.headers
    code = client.code(developer)
    assert "error" in client.exchange(code, redirect_uri=f"{RETURN}/other")
    assert "error" in client.exchange(code, code_verifier="x" * 50)
    assert "error" in client.exchange(code, client_id=HandClient(server).id)
    assert "access_token" in client.exchange(code)


@pytest.mark.parametrize("address", ["http://example.org/back", "javascript:alert(1)", "https://example.org/#x"])
def test_an_unsafe_redirect_address_is_not_registered(server, address):
    assert httpx2.post(f"{server}/register", json={"redirect_uris": [address]}).status_code == 400


def test_nobody_gets_another_users_grant(server, developer, reviewer):
    one, other = HandClient(server).signed_in(developer), HandClient(server).signed_in(reviewer)
    assert other.refresh(one.tokens["refresh_token"])["error"] == "invalid_grant"
    assert (one.login(), other.login()) == ("developer", "reviewer")
    owner = one.begin().press("[name=connect]", token0=developer.token)
    url, fields = owner.form_of("[value=allow]")
    stranger = other.begin()
    assert "cannot go on" in stranger.open(owner.answer.url).answer.text
    assert "cannot go on" in stranger.open(url, "POST", data=fields).answer.text
    assert "cannot go on" in Forms(RETURN).open(url, "POST", data=fields).answer.text
    assert "cannot go on" in owner.open(url, "POST", data=fields | {"proof": ""}).answer.text  # a forged form
    assert "code" in query_of(owner.open(url, "POST", data=fields).location)


def test_the_page_names_the_client_as_text_and_cannot_be_framed(server):
    browser = HandClient(server, "<script>Größe</script>").begin()
    assert "<script>Größe</script>" in browser.find("h1").text and not browser.find("script")
    assert "frame-ancestors 'none'" in browser.answer.headers["content-security-policy"]
    assert "does not accept that token" in browser.press("[name=connect]", token0="wrong").find("[role=alert]").text
    assert "Connect at least one" in browser.press("[value=allow]").find("[role=alert]").text
    assert query_of(browser.press("[value=deny]").location) == {"error": "access_denied", "state": "s", "iss": server}


def test_revoking_ends_one_client_and_leaves_the_other(server, developer):
    one, other = HandClient(server).signed_in(developer), HandClient(server).signed_in(developer)
    one.http.post("/revoke", data={"client_id": one.id, "token": one.tokens["access_token"]}).raise_for_status()
    assert (one.login(), one.refresh()["error"], other.login()) == (401, "invalid_grant", "developer")


def test_no_token_is_stored_or_logged_in_the_clear(server, replica, developer):
    client = HandClient(server).signed_in(developer)
    assert client.login() == "developer" and developer.token not in str(client.tokens)
    kept = b"".join(path.read_bytes() for path in [*replica.home.rglob("oauth.sqlite*"), replica.log])
    secrets = developer.token, client.tokens["access_token"], client.tokens["refresh_token"]
    assert b"forgehand_records" in kept and not any(secret.encode() in kept for secret in secrets)


def test_a_database_of_another_key_or_a_newer_version_is_refused(tmp_path):
    def start(key):
        environment = {"FORGEJO_URL": "http://127.0.0.1:9", "FORGEHAND_OAUTH_KEY": key * 32}
        with running_replica(tmp_path, environment, "--auth", "oauth") as replica:
            return replica

    (database,) = start("a").home.rglob("oauth.sqlite")
    with pytest.raises(AssertionError, match="made with another key"):
        start("b")
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("UPDATE forgehand_schema SET version = 3")
    with pytest.raises(AssertionError, match="from a newer forgehand"):
        start("a")
