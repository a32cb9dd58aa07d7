"""Whole sign-ins in a real browser, against the real servers."""

import asyncio
import json
import subprocess
import sys
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientMetadata

from forgehand.sandbox.gitea import free_port
from forgehand.signin.grants import SCOPES
from tests.signin.browsers import agree_on_forge, agree_on_redmine, chromium
from tests.signin.clients import HandClient, forge_application, query_of
from tests.support.forge import SeededRepo, product_of
from tests.support.proxy import Answer
from tests.support.redmine import Board
from tests.support.serving import running_replica

PASSWORD = "only-for-this-test"


class Memory:
    tokens = client = None

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client

    async def set_client_info(self, client):
        self.client = client


@asynccontextmanager
async def sdk_client(url, stub, connect):
    """The SDK's OAuth client, whose user does `connect(page)` and then allows it."""
    stub.on("GET", "", Answer(body=b"Back"))

    async def in_browser(address):
        async with chromium() as page:
            await page.goto(address)
            assert await page.get_by_role("heading", level=1).inner_text() == "Let “The SDK” work as you?"
            await connect(page)
            await page.get_by_role("button", name="Allow").click()
            await page.wait_for_url(f"{stub.url}/**")

    async def returned():
        return AuthorizationCodeResult(**query_of(stub.requests[0].target))

    facts = OAuthClientMetadata(client_name="The SDK", redirect_uris=[f"{stub.url}/back"])
    auth = OAuthClientProvider(url, facts, Memory(), in_browser, returned)
    async with (
        httpx2.AsyncClient(auth=auth, timeout=120, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http), mode="legacy") as client,
    ):
        yield client


async def said(client, tool, **arguments):
    return (await client.call_tool(tool, arguments)).content[0].text


async def test_one_page_connects_a_forge_by_oauth_and_a_redmine_by_its_key(gitea, redmine, project, proxy, tmp_path):
    user, port, issue = gitea.add_user("in-browser"), free_port(), Board(redmine, project).add()
    repo = SeededRepo.create(user)
    repo.api("POST", "/issues", {"title": "Leak"})
    asset = repo.api("POST", "/issues/1/assets", files={"attachment": ("a.txt", "The pump leaks")})
    environment = {"FORGEJO_URL": gitea.url, "REDMINE_URL": redmine.url}
    environment |= forge_application(gitea, f"http://127.0.0.1:{port}/callback/forgejo.default")

    async def connect(page):
        await page.get_by_role("region", name=product_of(user).name).get_by_role("button", name="Connect").click()
        await agree_on_forge(page, user)
        await page.get_by_label("Token or key").fill(redmine.developer.key)
        await page.get_by_label("Token or key").press("Enter")
        await page.get_by_text("Connected as developer").wait_for()

    with running_replica(tmp_path, environment, "--auth", "oauth", "--port", str(port)) as replica:
        async with sdk_client(replica.url, proxy(), connect) as client:
            await said(client, "create_file", **repo.address, filepath="a.txt", content="New")
            await said(client, "updateIssue", issueId=issue, notes="Seen")
            assert "leaks" in await said(client, "read_attachment", **repo.address, index=1, attachment_id=asset["id"])
            assert "a.txt" in await said(client, "search_code", **repo.address, pattern="New")
            await said(client, "create_repo", name="own")
    assert repo.read("a.txt") == b"New" and user.api("GET", f"/repos/{user.login}/own")
    assert Board(redmine, project).read(issue)["journals"][0]["user"]["id"] == redmine.developer.id


def redmine_application(redmine, redirect_uri, *, confidential):
    if redmine.version < (6, 1):
        pytest.skip("Redmine has OAuth from 6.1 on")
    scopes = " ".join(next(scopes for backend, scopes in SCOPES.items() if backend.name == "redmine").split())
    fields = f"name: 'forgehand', redirect_uri: '{redirect_uri}', scopes: '{scopes}'"
    redmine.ruby(f"User.find({redmine.manager.id}).update!(password: '{PASSWORD}')")
    made = f"Doorkeeper::Application.create!({fields}, confidential: {json.dumps(confidential)})"
    return redmine.ruby(f"{made}.then {{ |one| [one.uid, one.plaintext_secret] }}")


@pytest.mark.parametrize("may_be_private", [True, False])
async def test_a_redmine_is_connected_by_oauth_and_its_scopes_count(redmine, project, proxy, tmp_path, may_be_private):
    port, board = free_port(), Board(redmine, project)
    id_, secret = redmine_application(redmine, f"http://127.0.0.1:{port}/callback/redmine.default", confidential=True)
    table = f'[redmine.default]\nurl = "{redmine.url}"\nclient_id = "{id_}"\nclient_secret = "{secret}"\n'
    (tmp_path / "a.toml").write_text(
        table + 'scopes = "view_project view_issues add_issue_notes"' * (not may_be_private)
    )
    upload = redmine.admin.upload("a.txt", b"The pump leaks")
    issue, file = board.add(uploads=[upload]), int(upload["token"].partition(".")[0])

    async def connect(page):
        await page.get_by_role("button", name="Connect").click()
        await agree_on_redmine(page, redmine.manager.login, PASSWORD)

    flags = ("--auth", "oauth", "--port", str(port), "--config", str(tmp_path / "a.toml"))
    with running_replica(tmp_path, {}, *flags) as replica:
        async with sdk_client(replica.url, proxy(), connect) as client:
            assert "leaks" in await said(client, "getAttachment", issueId=issue, attachmentId=file)
            answer = await said(client, "updateIssue", issueId=issue, notes="Secret", privateNotes=True)
    assert [journal["private_notes"] for journal in board.read(issue)["journals"]] == [True] * may_be_private, answer
    assert may_be_private or "set_notes_private" in answer


async def test_the_account_page_works_through_a_redmines_oauth(redmine, proxy, tmp_path):
    port, stub = free_port(), proxy()
    server = f"http://127.0.0.1:{port}"
    stub.on("GET", "", Answer(body=b"Back"))
    id_, secret = redmine_application(redmine, f"{server}/callback/redmine.default", confidential=True)
    environment = {"REDMINE_URL": redmine.url, "REDMINE_CLIENT_ID": id_, "REDMINE_CLIENT_SECRET": secret}
    with running_replica(tmp_path, environment, "--auth", "oauth", "--port", str(port)):
        one, other = (HandClient(server, name, f"{stub.url}/back") for name in ("One", "Other"))
        async with chromium() as page:
            for client in (one, other):
                await page.goto(client.address(redirect_uri=f"{stub.url}/back"))
                if client is one:
                    await page.get_by_role("button", name="Connect").click()
                    await agree_on_redmine(page, redmine.manager.login, PASSWORD)
                await page.get_by_role("button", name="Allow").click()
                await page.wait_for_url(f"{stub.url}/**")
                client.exchange(query_of(page.url)["code"], redirect_uri=f"{stub.url}/back")
            await page.goto(f"{server}/account")
            await page.get_by_role("region", name="One").get_by_role("button").click()
            await page.get_by_text("That client is signed out").wait_for()
            await page.screenshot(path=tmp_path / "account.png", full_page=True)
            assert one.call("getCurrentUser").status_code == 401 and "manager" in other.call("getCurrentUser").text

            application = f"Doorkeeper::Application.find_by(uid: '{id_}')"
            redmine.ruby(f"{application}.access_tokens.each(&:revoke).size")
            await page.reload()
            await page.get_by_role("button", name="Connect").click()
            await page.get_by_role("button", name="Authorize").click()
            await page.get_by_text("No client is signed in").wait_for()
            assert other.call("getCurrentUser").status_code == 401


async def logged_in(home, url, client_id, agree, tool):
    """What `tool` says through a server that is given nothing but that home folder."""
    environment = {"HOME": str(home), "BROWSER": "/bin/true"}
    command = [sys.executable, "-m", "forgehand", "login", url, "--client-id", client_id]
    process = await asyncio.create_subprocess_exec(*command, env=environment, stderr=subprocess.PIPE)
    async with chromium() as page:
        await page.goto((await process.stderr.readline()).decode().removeprefix("Open ").strip())
        await agree(page)
        await page.get_by_text("Go back to the terminal").wait_for()
    assert await process.wait() == 0, await process.stderr.read()
    (file,) = home.rglob("logins.json")
    stored = json.loads(file.read_text())
    grant = stored["logins"][0]["grant"]
    grant |= {"access": "expired", "renew_at": 1}
    file.write_text(json.dumps(stored))
    server = StdioServerParameters(command=sys.executable, args=["-m", "forgehand", "serve"], env=environment)
    async with Client(server) as one, Client(server) as other:  # which share the grant, and both want to renew it
        return await asyncio.gather(said(one, tool), said(other, tool))


async def test_login_goes_through_a_forges_application(start_forge, tmp_path):
    with start_forge({"oauth2": {"INVALIDATE_REFRESH_TOKENS": "true"}}) as forge:
        user = forge.add_user("at-terminal")
        client_id = forge_application(forge, "http://127.0.0.1/callback", confidential=False)["FORGEJO_CLIENT_ID"]
        both = await logged_in(
            tmp_path, forge.url, client_id, lambda page: agree_on_forge(page, user), "get_current_user"
        )
    assert all("login: at-terminal" in answer for answer in both), both


async def test_login_goes_through_a_redmines_application(redmine, tmp_path):
    client_id, _ = redmine_application(redmine, "http://127.0.0.1/callback", confidential=False)
    both = await logged_in(
        tmp_path, redmine.url, client_id, lambda page: agree_on_redmine(page, "manager", PASSWORD), "getCurrentUser"
    )
    assert all("manager" in answer for answer in both), both
