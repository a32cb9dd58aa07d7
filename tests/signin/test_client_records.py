"""Registrations and metadata documents, through the server's own addresses. Every socket goes to loopback."""

import asyncio
import gzip
import json
import ssl
import time

import httpx2
import pytest
import trustme
from mcp.shared.auth import InvalidRedirectUriError, OAuthClientInformationFull
from pydantic import AnyUrl

from forgehand.core.config.settings import Settings
from forgehand.core.operations.dispatch import Dispatcher
from forgehand.server.oauth import client_documents, clients
from forgehand.server.oauth.client_records import Client
from forgehand.server.oauth.routes import authorization_server, provider_for
from tests.signin.clients import RETURN, HandClient
from tests.support.made_up_network import MadeUpNetwork
from tests.support.proxy import Answer
from tests.support.serving import running_replica

PUBLIC = "11.0.0.1"  # never dialled: see MadeUpNetwork
DAY = 86_400


@pytest.fixture
def settings(tmp_path):
    return Settings(oauth_key="k" * 32, oauth_database=str(tmp_path / "oauth.sqlite"))


@pytest.fixture
def provider(settings):
    return provider_for(settings)


@pytest.fixture
def known(provider):
    return provider.clients


@pytest.fixture
async def http(provider, settings):
    transport = httpx2.ASGITransport(authorization_server(provider, Dispatcher(settings)))
    async with httpx2.AsyncClient(transport=transport, base_url=provider.url) as http:
        yield http


@pytest.fixture
def wait(monkeypatch):
    def wait(seconds):
        clock = time.time
        monkeypatch.setattr(time, "time", lambda: clock() + seconds)

    return wait


@pytest.fixture
def network(monkeypatch):
    network = MadeUpNetwork(monkeypatch)
    network.names["app.test"] = [[PUBLIC]]
    return network


@pytest.fixture
def host(network, proxy, tmp_path, monkeypatch):
    """Serves a good document at any path. `host.id` is one such address."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("app.test").configure_cert(tls)
    host = proxy(tls=tls)
    origin = f"https://app.test:{host.server_port}"
    host.id = f"{origin}/client.json"
    host.on("GET", "", lambda request: Answer(200, document(origin + request.target)))
    return host


def document(url, **changes):
    return {"client_id": url, "client_name": "An app", "redirect_uris": [RETURN]} | changes


async def register(http, **changes):
    facts = {"redirect_uris": [RETURN], "token_endpoint_auth_method": "none"} | changes
    return (await http.post("/register", json=facts)).json()


async def refusal_of_token(http, client_id):
    """invalid_grant if the client is known, since the token is made up."""
    fields = {"grant_type": "refresh_token", "refresh_token": "made-up", "client_id": client_id}
    return (await http.post("/token", data=fields)).json()["error"]


@pytest.mark.parametrize(
    ("registered", "asked", "matches"),
    [
        ("http://127.0.0.1:1/back", "http://127.0.0.1:2/back", True),
        ("http://127.0.0.1:1", "http://127.0.0.1:2/", True),
        ("http://[::1]/back", "http://[::1]:2/back", True),
        ("http://localhost:1/back?a", "http://localhost/back?a", True),
        ("http://localhost:1/back", "http://127.0.0.1:1/back", False),
        ("http://localhost:1/back", "http://localhost:2/back/", False),
        ("http://localhost:1/back", "http://localhost:2/back?a", False),
        ("http://localhost:1/back", "http://localhost:2/back#a", False),
        ("http://localhost:1/back", "http://localhost:2@example.org/back", False),
        ("https://example.org/back", "https://example.org:2/back", False),
        ("https://localhost.example.org/", "https://localhost.example.org:2/", False),
    ],
)
def test_only_a_loopback_port_may_differ(registered, asked, matches):
    client = Client(client_id="one", redirect_uris=[registered])
    if matches:
        assert client.validate_redirect_uri(AnyUrl(asked)) == AnyUrl(asked)
    else:
        with pytest.raises(InvalidRedirectUriError):
            client.validate_redirect_uri(AnyUrl(asked))


def test_a_client_signs_in_on_another_port_than_it_registered(gitea, developer, tmp_path):
    with running_replica(tmp_path, {"FORGEJO_URL": gitea.url}, "--auth", "oauth") as replica:
        client = HandClient(replica.url.removesuffix("/mcp"), redirect_uri="http://127.0.0.1:33418/back")
        code = client.code(developer)
        assert "error" in client.exchange(code, redirect_uri="http://127.0.0.1:33418/back")
        assert "access_token" in client.exchange(code) and client.login() == "developer"


async def test_a_registration_keeps_only_what_is_used(http, known):
    made = await register(http, contacts=["é" * 3000], scope="x" * 3000, grant_types=["authorization_code", "y" * 3000])
    assert len(json.dumps(await known.store.get(f"client {made['client_id']}"))) < 250


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"client_name": "n" * 201}, "invalid_client_metadata"),
        ({"redirect_uris": [RETURN] * 21}, "invalid_redirect_uri"),
        ({"redirect_uris": [RETURN + "x" * 2000]}, "invalid_redirect_uri"),
        ({"redirect_uris": ["https://:word@example.org/"]}, "invalid_redirect_uri"),
    ],
)
async def test_a_registration_past_a_limit_is_refused(http, changes, error):
    assert (await register(http, **changes))["error"] == error


async def test_a_flood_or_a_day_ends_only_unused_registrations(http, known, monkeypatch, wait):
    monkeypatch.setattr(clients, "MOST_UNUSED", 2)
    used = (await register(http))["client_id"]
    await known.keep(used)
    flood = [(await register(http))["client_id"] for _ in range(4)]
    assert [await refusal_of_token(http, one) for one in flood] == ["invalid_client"] * 2 + ["invalid_grant"] * 2
    wait(DAY + 1)
    assert [await refusal_of_token(http, one) for one in (used, flood[-1])] == ["invalid_grant", "invalid_client"]
    assert "add it again" in await known.why_unknown(flood[-1])


async def test_a_whole_registration_of_an_earlier_release_still_works_with_its_secret(http, known):
    facts = document("old", client_name="n" * 500, client_secret="word", client_secret_expires_at=0)
    earlier = OAuthClientInformationFull(**facts, token_endpoint_auth_method="client_secret_post")
    await known.store.put("client old", earlier.model_dump(mode="json"), DAY)
    await known.keep("old")
    assert (await known.find("old")).client_secret == "word"
    assert await refusal_of_token(http, "old") == "invalid_client"  # it sent no secret


def test_documents_are_offered_unless_there_is_a_proxy(monkeypatch):
    monkeypatch.setattr(client_documents, "getproxies", dict)
    never = client_documents.server_metadata(Settings(client_documents="never"))
    offered = client_documents.server_metadata(Settings())
    assert offered["client_id_metadata_document_supported"]
    assert "none" in offered["token_endpoint_auth_methods_supported"]
    monkeypatch.setattr(client_documents, "getproxies", lambda: {"https": "http://127.0.0.1:9"})
    assert not never["client_id_metadata_document_supported"]
    assert not client_documents.server_metadata(Settings())["client_id_metadata_document_supported"]


async def test_a_document_starts_a_sign_in_and_is_fetched_once(http, host, network, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:9")  # which is not used
    network.names["app.test"] = [[PUBLIC], ["127.0.0.1"]]
    asked = {"response_type": "code", "client_id": host.id, "redirect_uri": RETURN, "code_challenge": "c" * 43}
    asked["code_challenge_method"] = "S256"
    answers = await asyncio.gather(*(http.get("/authorize", params=asked) for _ in range(3)))
    assert all("/signin?" in answer.headers["location"] for answer in answers)
    assert await refusal_of_token(http, host.id) == "invalid_grant"
    assert network.dialled == [PUBLIC]
    described = (await http.get("/.well-known/oauth-authorization-server")).json()
    assert client_documents.server_metadata(Settings()).keys() <= described.keys()


async def test_documents_are_no_longer_offered_while_none_can_be_fetched(http, known, host):
    assert not await known.find("https://unknown.test/client.json")
    assert "register here instead" in await known.why_unknown("https://unknown.test/client.json")
    described = (await http.get("/.well-known/oauth-authorization-server")).json()
    assert not described["client_id_metadata_document_supported"]
    assert await known.find(host.id) and not await known.find("https://unknown.test/client.json")
    assert not await known.are_documents_out_of_reach()


async def test_a_client_that_can_do_without_its_key_is_public(known, host):
    choices = {"token_endpoint_auth_methods_supported": ["private_key_jwt", "none"]}
    host.on("GET", "", Answer(200, document(host.id, token_endpoint_auth_method="private_key_jwt", **choices)))
    assert (await known.find(host.id)).token_endpoint_auth_method == "none"


async def test_an_unusable_document_is_refused_with_its_cause(known, host):
    def having(**changes):
        return Answer(200, document(host.id, **changes))

    packed = gzip.compress(json.dumps(document(host.id)).encode())
    for answer, cause in [
        (having(client_id=host.id + "x"), "client_id is not the address"),
        (having(client_secret="word"), "client secret"),
        (having(token_endpoint_auth_method="client_secret_basic"), "client secret"),
        (having(token_endpoint_auth_method="private_key_jwt"), "is not none"),
        (having(redirect_uris=["javascript:alert(1)"]), "must be https"),
        (having(redirect_uris=[]), "takes 1 to 20"),
        (having(redirect_uris=7), "redirect_uris is malformed"),
        (having(client_name=" "), "no client_name"),
        (having(grant_types=["implicit"]), "lacks authorization_code"),
        (having(padding="x" * 10_000), "over 10000 bytes"),
        (Answer(200, b"[]"), "client_id is not the address"),
        (Answer(200, b"[" * 9000), "not JSON"),
        (Answer(200, packed, {"content-encoding": "gzip"}), "not JSON"),
        (Answer(302, headers={"location": "/other.json"}), "redirect"),
        (Answer(302, headers={"location": "https://[:]/"}), "redirect"),
        (Answer(404), "does not exist"),
        (lambda request: None, "connection to its host failed"),
    ]:
        host.on("GET", "client.json", answer)
        assert await known.find(host.id) is None
        said = await known.why_unknown(host.id)
        assert cause in said
    assert {request.path for request in host.requests} == {"/client.json"}


async def test_a_certificate_must_be_for_the_name(known, host, network):
    network.names["other.test"] = [[PUBLIC]]
    url = host.id.replace("app.test", "other.test")
    assert await known.find(url) is None and "certificate" in await known.why_unknown(url)


async def test_a_malformed_or_private_address_is_never_dialled(known, network):
    network.names |= {"inner.test": [["10.0.0.1"]], "mixed.test": [[PUBLIC, "127.0.0.1"]]}
    malformed = ["http://app.test/c", "https://app.test", "https://app.test/", "https://u@app.test/c"]
    malformed += ["https://app.test/c#", "https://app.test/%2e%2e/c", "https://app.test:99999/c", "https://[:]/c"]
    malformed += ["https://app.test/c\n", "https://app.test/" + "c" * 500, "https://1.2.3.999/c"]
    for url in malformed:
        assert await known.find(url) is None and "must be https with a path" in await known.why_unknown(url), url
    for name in ("inner.test", "mixed.test", "unknown.test", "127.0.0.1", "[::ffff:10.0.0.1]", "a..test", "xn--a"):
        url = f"https://{name}/c"
        assert await known.find(url) is None and "not public" in await known.why_unknown(url), url
    assert network.dialled == []


async def test_slow_hosts_get_few_connections_and_little_time(known, host, monkeypatch):
    monkeypatch.setattr(client_documents, "MOST_AT_ONCE", 2)
    monkeypatch.setattr(client_documents, "TIMEOUT_SECONDS", 1)
    host.on("GET", "", host.silence)
    urls = [f"{host.id}?{number}" for number in range(3)]
    assert await asyncio.gather(*map(known.find, urls)) == [None] * 3
    said = " ".join([await known.why_unknown(url) for url in urls])
    assert (said.count("did not answer"), said.count("Too many")) == (2, 1)


@pytest.mark.parametrize(("control", "seconds"), [("max-age=600", 600), ("no-store", 60), ("max-age=9999999", 3600)])
async def test_a_document_stays_fresh_as_its_host_says_within_bounds(known, host, wait, control, seconds):
    host.on("GET", "", Answer(200, document(host.id, client_name="Before"), {"cache-control": control}), times=1)
    await known.find(host.id)
    wait(seconds - 30)
    assert (await known.find(host.id)).client_name == "Before"
    wait(31)
    assert (await known.find(host.id)).client_name == "An app"


async def test_a_used_document_outlasts_a_flood_and_an_outage_but_not_its_removal(http, known, host, wait, monkeypatch):
    monkeypatch.setattr(clients, "MOST_DOCUMENTS", 1)
    await known.keep(host.id)
    flood = [f"{host.id}?{number}" for number in range(2)]
    assert all([await known.find(url) for url in flood])
    host.on("GET", "", Answer(503))
    assert await known.find(flood[0]) is None
    for _ in range(2):
        assert await refusal_of_token(http, host.id) == "invalid_grant"
        await known.keep(host.id)
        wait(60 * DAY)
    host.on("GET", "", Answer(410), times=1)
    assert [await refusal_of_token(http, host.id) for _ in range(2)] == ["invalid_client"] * 2
