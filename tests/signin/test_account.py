"""What follows the first sign-in: revoking, the account page, the operator's command and outages."""

import asyncio
import json
import secrets
import subprocess
import sys
import threading
from dataclasses import dataclass

import pytest

from forgehand.core.config.settings import load_settings
from forgehand.sandbox.gitea import free_port
from forgehand.server.oauth.store import Store
from tests.signin.browsers import Forms, agree_on_forge, chromium
from tests.signin.clients import RETURN, HandClient, forge_application, query_of
from tests.support.forge import SeededRepo, product_of
from tests.support.proxy import Answer
from tests.support.serving import running_replica


@dataclass
class Team:
    url: str
    environment: dict
    forge_url: str
    key: str  # of Redmine

    def sign_in(self, user, name="By hand", browser=None, key=None):
        """The key is pasted but not confirmed."""
        client = HandClient(self.url, name)
        browser = client.begin(browser).press("[name=connect]").agree_on_forge(user)
        client.exchange(query_of(browser.press("[value=allow]", token1=key or self.key).location)["code"])
        return client

    def account(self, user):
        return Forms(RETURN).open(f"{self.url}/account").press("[name=connect]").agree_on_forge(user)

    def command(self, *arguments):
        command = [sys.executable, "-m", "forgehand", "sign-ins", *arguments]
        return subprocess.run(command, env=self.environment, capture_output=True, text=True)


def environment_of(forge, folder, port):
    environment = {"FORGEJO_URL": forge.url, "HOME": str(folder)}
    environment |= {"FORGEHAND_OAUTH_DATABASE": str(folder / "oauth.sqlite"), "FORGEHAND_OAUTH_KEY": "k" * 32}
    return environment | forge_application(forge, f"http://127.0.0.1:{port}/callback/forgejo.default")


@pytest.fixture(scope="module")
def team(gitea, redmine, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("team"), free_port()
    environment = environment_of(gitea, folder, port) | {"REDMINE_URL": redmine.url}
    with running_replica(folder, environment, "--auth", "oauth", "--port", str(port)):
        yield Team(f"http://127.0.0.1:{port}", environment, gitea.url, redmine.developer.key)


@pytest.fixture
def user(gitea):
    return gitea.add_user(f"person-{secrets.token_hex(3)}")


def clients_on(page):
    return [line.partition("</bdi>")[0] for line in page.answer.text.split("<bdi>")[1:] if "</bdi></h3>" in line[:120]]


@pytest.mark.parametrize("again", ["cancel", "allow", "account"])
def test_what_was_revoked_stays_dead(team, user, again):
    browser = Forms(RETURN)
    one, other = team.sign_in(user, "A", browser), team.sign_in(user, "B", browser)
    browser.revoke_on_forge(team.forge_url)  # and no call tells the server of it
    if again == "account":
        browser.open(f"{team.url}/account").press("[name=connect]").agree_on_forge(user)
    else:
        assert "has ended" in other.begin(browser).find("section [role=status]").text
        browser.press("[name=connect]").agree_on_forge(user)
        browser.press("[value=allow]" if again == "allow" else "[value=deny]")
    assert (one.login(), one.refresh()["error"], other.login()) == (401, "invalid_grant", 401)
    if again == "allow":
        other.exchange(query_of(browser.location)["code"])
        assert other.login() == user.login
        assert "developer" in other.call("getCurrentUser").text, "Redmine was connected, and must stay so"


def test_a_revoked_key_answers_401(team, user, redmine):
    login = f"keyed-{secrets.token_hex(3)}"
    made = f"User.create!(login: '{login}', firstname: 'A', lastname: 'B', mail: '{login}@example.org').api_key"
    client = team.sign_in(user, key=redmine.ruby(made))
    assert login in client.call("getCurrentUser").text
    redmine.ruby(f"User.find_by(login: '{login}').api_token.destroy.id")
    refusal = client.call("getCurrentUser")
    assert refusal.status_code == 401 and "invalid_token" in refusal.headers["www-authenticate"]
    assert client.refresh()["error"] == "invalid_grant"


def test_a_write_with_a_revoked_token_answers_401_unless_something_was_stored(gitea, user, proxy, tmp_path):
    front, repo = proxy(gitea.url), SeededRepo.create(user)
    repo.api("POST", "/issues", {"title": "First"})
    with running_replica(tmp_path, {"FORGEJO_URL": front.url}, "--auth", "oauth") as replica:
        one, other = (HandClient(replica.url.removesuffix("/mcp")).signed_in(user) for _ in "ab")

        def revoked_afterwards(request):
            front.on("*", "", Answer(401, {"message": "revoked"}))
            return request.forward()

        front.on("PATCH", "/issues/1", revoked_afterwards)
        stored = one.call("update_issue", **repo.address, index=1, title="Second")
        assert stored.status_code == 200 and "Already accepted" in stored.text and one.login() == 401
        assert other.call("update_issue", **repo.address, index=1, title="Third").status_code == 401
    assert repo.api("GET", "/issues/1")["title"] == "Second"


def test_one_account_does_not_hand_over_the_others(team, user):
    team.sign_in(user)
    client = HandClient(team.url)
    client.exchange(query_of(client.begin().press("[value=allow]", token1=team.key).location)["code"])
    assert user.login not in client.call("get_current_user").text and "developer" in client.call("getCurrentUser").text


def test_a_person_changes_and_ends_only_their_own_clients(team, user, gitea, redmine):
    page, elsewhere = Forms(RETURN), team.account(user)
    one, other = team.sign_in(user, "A", page), team.sign_in(user, "B", page)
    stranger = team.sign_in(gitea.add_user(f"{user.login}-2"), "C")  # with the same Redmine key
    assert clients_on(elsewhere.open(f"{team.url}/account")) == ["A", "B"]
    page.open(f"{team.url}/account")
    page.press("[name=connect][value='1']", token1=redmine.manager.key)
    assert ["manager" in client.call("getCurrentUser").text for client in (one, other, stranger)] == [True, True, False]
    page.press("[name=disconnect][value='1']")
    assert "/account" in one.call("getCurrentUser").text and one.login() == user.login
    page.press("[name=connect][value='1']", token1=team.key)
    assert "developer" in one.call("getCurrentUser").text

    strangers = team.account(gitea.add_user(f"{user.login}-3"))
    _, fields = page.form_of("section:has(bdi:-soup-contains('A')) [name=end]")
    url, own = strangers.form_of("[value=leave]")
    strangers.open(url, "POST", data=fields).open(url, "POST", data={"proof": own["proof"], "end": fields["end"]})
    assert one.login() == user.login and "No client was signed out" in strangers.answer.text
    assert "A" not in clients_on(page.open(url, "POST", data=fields))
    assert (one.login(), one.refresh()["error"], other.login()) == (401, "invalid_grant", user.login)


def test_a_client_with_only_the_same_token_gets_an_account_once_that_is_confirmed(team, user, redmine):
    client = HandClient(team.url, "Elsewhere")
    client.exchange(query_of(client.begin().press("[value=allow]", token1=redmine.manager.key).location)["code"])
    page = Forms(RETURN).open(f"{team.url}/account").press("[name=connect][value='1']", token1=redmine.manager.key)
    page.press("[name=connect][value='0']").agree_on_forge(user)
    assert "Elsewhere" in page.find("ul").text and user.login not in client.call("get_current_user").text
    page.press("[value=confirm]")
    assert client.login() == user.login


def test_a_disconnected_site_does_not_come_back_in_another_browser(team, user):
    elsewhere, page = team.account(user), team.account(user)
    page.press("[name=disconnect][value='0']").press("[name=connect][value='0']").agree_on_forge(user)
    assert page.find(".connected") and not elsewhere.open(f"{team.url}/account").find(".connected")


def test_the_operator_lists_and_ends_sign_ins(team, user):
    one, other = team.sign_in(user, "A\nforged"), team.sign_in(user, "B")
    assert one.login() == user.login
    used, unused = json.loads(team.command("--user", user.login.upper(), "--json").stdout)
    assert used["last_use"] >= used["first_use"] and unused["last_use"] is None
    assert list(used["accounts"].values()) == [user.login, "developer"]
    assert len(team.command("--user", user.login).stdout.splitlines()) == 3
    assert team.command("end").returncode == team.command("end", used["id"], "none").returncode == 1
    assert one.login() == user.login
    team.command("end", used["id"])
    assert (one.login(), other.login()) == (401, user.login)
    team.command("end", "--user", user.login)
    assert other.login() == 401


async def test_a_hanging_forge_does_not_hold_up_redmine(gitea, redmine, user, proxy, tmp_path):
    front, port, released = proxy(gitea.url), free_port(), threading.Event()
    environment = environment_of(gitea, tmp_path, port) | {"FORGEJO_URL": front.url, "REDMINE_URL": redmine.url}
    with running_replica(tmp_path, environment, "--auth", "oauth", "--port", str(port)):
        client = HandClient(f"http://127.0.0.1:{port}")
        browser = client.begin()
        browser.client_address = front.url  # to go on to the forge itself
        to_forge = browser.press("[name=connect]", token1=redmine.developer.key).location
        browser.client_address = RETURN
        browser.open(to_forge.replace(front.url, gitea.url)).agree_on_forge(user)
        client.exchange(query_of(browser.press("[value=allow]").location)["code"])
        store = Store(load_settings({}, environment))
        (sign_in,) = (await store.members("sign-ins")).values()
        name = sign_in["accounts"][f"forgejo {front.url}"]["grant"]
        await store.replace(name, await store.get(name) | {"renew_at": 1, "access": "expired"})

        front.on("POST", "access_token", lambda request: released.wait(60) and request.forward())
        forge_call = asyncio.ensure_future(asyncio.to_thread(client.login))
        through_catalog = {"name": "getCurrentUser", "arguments": {}}
        assert "developer" in (await asyncio.to_thread(client.call, "getCurrentUser")).text
        assert "developer" in (await asyncio.to_thread(client.call, "call_read_tool", **through_catalog)).text
        assert not forge_call.done()
        released.set()
        assert await forge_call == user.login


def test_a_page_explains_an_outage_of_an_instance_or_of_the_database(proxy, tmp_path):
    stub = proxy()
    stub.on("*", "", Answer(500))
    with running_replica(tmp_path, {"FORGEJO_URL": stub.url}, "--auth", "oauth") as replica:
        browser = HandClient(replica.url.removesuffix("/mcp")).begin().press("[value=allow]", token0="any")
        problem = browser.find("section [role=alert]").text
        assert "Try again" in problem and "--" not in problem
        next(replica.home.rglob("oauth.sqlite")).write_bytes(b"damaged" * 1000)
        assert "could not finish" in browser.open(browser.answer.url).find("h1").text


async def test_every_page_in_a_browser_on_a_phones_width(team, user, proxy, tmp_path):
    stub = proxy()
    stub.on("GET", "", Answer(body=b"Back"))
    client = HandClient(team.url, "Editor", f"{stub.url}/back")

    async with chromium() as page:

        async def shows(text):
            await page.get_by_text(text).first.wait_for()
            assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth"), text
            assert await page.evaluate("getComputedStyle(document.body).margin") == "0px", "The style was refused"
            await page.screenshot(path=tmp_path / f"{text}.png", full_page=True)

        await page.set_viewport_size({"width": 360, "height": 640})
        for address, text in [
            (f"{team.url}/mcp", "Connect your AI client"),
            (f"{team.url}/nothing", "no such page"),
            (f"{team.url}/signin?attempt=old", "cannot go on"),
            (client.address(client_id="unknown"), "not registered"),
            (f"{team.url}/account", "Show who you are"),
            (client.address(redirect_uri=f"{stub.url}/back"), "work as you"),
        ]:
            await page.goto(address)
            await shows(text)

        forge = page.get_by_role("region", name=product_of(user).name)
        tickets = page.get_by_role("region", name="Redmine")
        await forge.get_by_role("button", name="Connect").click()
        await agree_on_forge(page, user, button="[name=granted][value=false]")
        await page.wait_for_url(f"{team.url}/signin?*")
        await page.reload()
        assert "You declined" in await forge.get_by_role("alert").inner_text()
        await page.get_by_label("Token or key").fill("wrong")
        await page.get_by_role("button", name="Allow").click()
        assert "does not accept" in await tickets.get_by_role("alert").inner_text()
        await shows("does not accept")

        await forge.get_by_role("button", name="Connect").click()
        await page.locator("#authorize-app").click()
        await shows("Connected as")
        await page.get_by_label("Token or key").fill(team.key)
        await page.get_by_role("button", name="Allow").dblclick()
        await page.wait_for_url(f"{stub.url}/**")
        client.exchange(query_of(page.url)["code"], redirect_uri=f"{stub.url}/back")
        assert "developer" in client.call("getCurrentUser").text

        await page.goto(f"{team.url}/account")
        await tickets.get_by_text("Change or disconnect").click()
        await shows("Last use")
        await page.get_by_role("region", name="Editor").get_by_role("button", name="Sign out").click()
        await shows("That client is signed out")
        assert client.login() == 401
        await page.get_by_role("button", name="Sign this browser out").click()
        await shows("This browser is signed out")
