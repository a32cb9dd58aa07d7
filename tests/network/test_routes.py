"""Private authorities, client certificates, proxies and extra headers, for calls and for downloads."""

import ssl
import subprocess

import pytest
import trustme

from forgehand.sandbox.gitea import free_port
from tests.support.proxy import Answer


@pytest.fixture
def authority(tmp_path):
    """Its files stand beside the settings file."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    client = authority.issue_cert("client.example.org")
    client.cert_chain_pems[0].write_to_path(tmp_path / "client.pem")
    client.private_key_pem.write_to_path(tmp_path / "client.key")
    return authority


@pytest.fixture
def tls(authority):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    return context


@pytest.fixture
def outcome(connect, site, tmp_path):
    """Downloads the attachment, which takes API calls too. Gives "works", or the error."""

    async def outcome(url, *lines):
        table = [f"[{site.table}.work]", f'url = "{url}"', f'token = "{site.token}"', *lines]
        (tmp_path / "settings.toml").write_text("\n".join(table))
        agent = await connect(config=str(tmp_path / "settings.toml"))
        result = await agent.client.call_tool(*site.calls["download"][:2])
        return "works" if "The pump leaks" in result.content[0].text else result.content[0].text

    return outcome


async def test_an_unknown_authority_is_named_and_a_bundle_wins_over_the_environment(
    outcome, proxy, site, tls, tmp_path, monkeypatch
):
    url = proxy(site.url, tls=tls).url
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "other.pem"))
    said = await outcome(url)
    assert "certificate is not trusted" in said and f"ca_bundle in [{site.table}.work]" in said
    assert await outcome(url, 'ca_bundle = "ca.pem"') == "works"
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    assert await outcome(url) == "works"
    assert "certificate is not trusted" in await outcome(url, 'ca_bundle = "other.pem"')


async def test_a_client_certificate_is_shown(outcome, proxy, site, tls, authority):
    authority.configure_trust(tls)
    tls.verify_mode = ssl.CERT_REQUIRED
    url, trust = proxy(site.url, tls=tls).url, 'ca_bundle = "ca.pem"'
    assert "client_cert" in await outcome(url, trust)
    assert "Cannot use client_cert" in await outcome(url, trust, 'client_cert = "client.pem"')
    assert await outcome(url, trust, 'client_cert = "client.pem"', 'client_key = "client.key"') == "works"


async def test_https_to_a_plain_server_says_so(outcome, site):
    assert "http://" in await outcome(site.url.replace("http:", "https:"))


@pytest.mark.parametrize("named_in", ["file", "environment"])
async def test_a_proxy_carries_everything(outcome, proxy, site, monkeypatch, named_in):
    way, nowhere = proxy(site.url), f"http://127.0.0.1:{free_port()}"
    for variable in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("http_proxy", nowhere if named_in == "file" else way.url)
    assert await outcome(nowhere, f'proxy = "{way.url}"' if named_in == "file" else "") == "works"
    assert "connection was refused" in await outcome(nowhere, 'proxy = "none"')


async def test_extra_headers_go_with_every_request(outcome, proxy, site):
    gate = proxy(site.url)
    refusal = Answer(302, headers={"location": "/cdn/login"})
    gate.on("*", "", lambda request: request.forward() if request.headers.get("x-pass") == "sesame" else refusal)
    assert "login page" in await outcome(gate.url)
    assert await outcome(gate.url, 'headers = { X-Pass = "sesame" }') == "works"


async def test_git_takes_the_same_route(connect, proxy, gitea, developer, repo, tls, authority, tmp_path, monkeypatch):
    async def blame(url, *lines):
        table = ["[forgejo.work]", f'url = "{url}"', f'token = "{developer.token}"', *lines]
        (tmp_path / "settings.toml").write_text("\n".join(table))
        agent = await connect(config=str(tmp_path / "settings.toml"))
        return await agent.text("blame", **repo.address, filepath="README.md")

    authority.configure_trust(tls)
    tls.verify_mode = ssl.CERT_REQUIRED
    gate = proxy(gitea.url, tls=tls)
    gate.on("*", "", lambda request: request.forward() if request.headers.get("x-pass") == "sesame" else Answer(403))
    files = ['ca_bundle = "ca.pem"', 'client_cert = "client.pem"', 'client_key = "client.key"']
    assert "# Sample" in await blame(gate.url, *files, 'headers = { X-Pass = "sesame" }')
    way = proxy(gitea.url)
    for variable in ("NO_PROXY", "no_proxy", "http_proxy"):
        monkeypatch.delenv(variable, raising=False)
    assert "# Sample" in await blame(f"http://127.0.0.1:{free_port()}", f'proxy = "{way.url}"')
    monkeypatch.setenv("HTTP_PROXY", way.url)
    assert "# Sample" in await blame(f"http://127.0.0.1:{free_port()}")
    way.requests.clear()
    assert "# Sample" in await blame(gitea.url, 'proxy = "none"') and not way.requests


async def test_nginxs_page_for_a_missing_certificate_is_understood(outcome, proxy):
    gate = proxy()
    gate.on("*", "", Answer(400, b"<html><title>400 No required SSL certificate was sent</title></html>"))
    assert "wants a client certificate" in await outcome(gate.url)


async def test_an_authority_from_a_plain_openssl_command_is_trusted(outcome, proxy, site, tmp_path):
    """It has no key usage, which Python refuses by default from 3.13 on."""
    new = "openssl req -x509 -newkey rsa:2048 -nodes"
    signed = "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false"
    script = f"{new} -subj /CN=ca -keyout ca.key -out ca.pem; {new} -subj /CN=site -keyout a.key -out a.pem {signed}"
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(tmp_path / "a.pem", tmp_path / "a.key")
    assert await outcome(proxy(site.url, tls=context).url, 'ca_bundle = "ca.pem"') == "works"
