"""Releasing a held write on a team's server: on the account page, and across replicas."""

import asyncio
import itertools
import re
import secrets
from contextlib import ExitStack, closing

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from forgehand.core.config.settings import Settings
from forgehand.core.journal.store import Search
from forgehand.core.privacy.stores import Stores
from tests.privacy.held import TOOL, Person, Thread, make_suspect
from tests.signin.browsers import Forms
from tests.signin.clients import RETURN, HandClient, query_of
from tests.support.forge import SeededRepo
from tests.support.serving import running_replica

KEY = "k" * 32
APPROVE, HOUR, DECLINE = (f"[name=held][value$={name}]" for name in ("ONCE", "FOR_THE_HOUR", "DECLINED"))


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    return {"journal_database": str(tmp_path_factory.mktemp("held") / "journal.sqlite"), "journal_key": KEY}


@pytest.fixture(scope="module")
def url(gitea, redmine, database, tmp_path_factory):
    environment = {"FORGEJO_URL": gitea.url, "REDMINE_URL": redmine.url}
    environment |= {f"FORGEHAND_{name.upper()}": value for name, value in database.items()}
    with running_replica(tmp_path_factory.mktemp("team"), environment, "--auth", "oauth") as replica:
        yield replica.url.removesuffix("/mcp")


@pytest.fixture
def user(gitea):
    return gitea.add_user(f"person-{secrets.token_hex(3)}")


@pytest.fixture
def thread(user):
    return Thread.open(SeededRepo.create(user, private=False))


def account_page(url, user):
    return Forms(RETURN).open(f"{url}/account").press("[name=connect]", token0=user.token)


async def test_a_person_decides_on_their_account_page(url, user, thread, database):
    client = HandClient(url, "<i>Editor</i>").signed_in(user)
    leak = thread.leak("</pre><button name=held>\u202e")
    error = client.call(TOOL, f"{url.replace('127.0.0.1', 'localhost')}/mcp", **leak).text
    assert re.search(r"release it, at (\S+)\. ", error)[1] == f"{url}/account"
    page = account_page(url, user)
    assert "Use [credential]</pre><button name=held><U+202E>" in page.find("pre").text
    assert all(part in page.find("section dl").text for part in (thread.repo.name, "a credential", "<i>Editor</i>"))
    assert user.token not in page.answer.text and not page.find(HOUR)
    address, fields = page.form_of(APPROVE)
    assert "repeat its call" in page.press(APPROVE).find("[role=status]").text and not page.find("pre")
    assert "held: " not in client.call(TOOL, **leak).text and "held: " in client.call(TOOL, **leak).text
    assert "Nothing was decided" in page.open(address, "POST", data=fields).find("[role=alert]").text
    with closing(Stores(Settings(**database))) as stores:
        (hold,) = [hold for hold in await stores.holds.waiting() if hold.user == user.login]
        assert "declined" in page.press(DECLINE).find("[role=status]").text
        await make_suspect(hold.caller, **database)
        assert "held: " in client.call(TOOL, **thread.comment("One")).text
        page.open(address).press(HOUR)
        for body in ("One", "Two"):
            client.call(TOOL, **thread.comment(body))
        decisions = [found.entry.change.decision for found in await stores.journal.find(Search(login=user.login), 9)]
    assert sum("Then" in one and one.endswith("on the account page") for one in decisions) == 3
    assert thread.comments == [leak["body"], "One", "Two"]


def test_nobody_else_sees_or_decides_it(url, user, thread, reviewer):
    client = HandClient(url).signed_in(user)
    HandClient(url).signed_in(reviewer)
    client.call(TOOL, **thread.leak())
    own = account_page(url, user)
    address, fields = own.form_of(APPROVE)
    for other in (account_page(url, reviewer), Forms(RETURN).open(address)):
        assert thread.repo.name not in other.answer.text
        other.press("[name=proof]", held=fields["held"])
        assert "Nothing was decided" in other.answer.text
    assert own.open(address, "POST", data=fields | {"proof": ""}).answer.status_code == 400
    own.open(address).press("[name=proof]", held=fields["held"].replace("ONCE", "FOR_THE_HOUR"))
    assert "Nothing was decided" in own.answer.text
    bearer = {"Authorization": f"Bearer {client.tokens['access_token']}"}
    assert client.http.post("/account", data=fields, headers=bearer).status_code == 400
    assert "held: " in client.call(TOOL, **thread.leak()).text and thread.comments == []


def test_one_of_a_clients_accounts_is_not_enough(url, user, thread, redmine):
    """Two people may share the forge's account, and the text may come from Redmine."""
    client = HandClient(url)
    browser = client.begin().press("[name=connect]", token0=user.token)
    client.exchange(query_of(browser.press("[value=allow]", token1=redmine.developer.key).location)["code"])
    client.call(TOOL, **thread.leak())
    _, fields = browser.open(f"{url}/account").form_of(APPROVE)
    other = account_page(url, user)
    assert "To see a held write, connect Redmine" in other.answer.text and not other.find("pre")
    assert "Nothing was decided" in other.press("[name=proof]", held=fields["held"]).answer.text
    other.press("[name=connect][value='1']", token1=redmine.admin.key)
    assert "held write" not in other.find("main").text.lower()
    assert "Nothing was decided" in other.press("[name=proof]", held=fields["held"]).answer.text
    browser.press(APPROVE)
    client.call(TOOL, **thread.leak())
    assert len(thread.comments) == 1


def test_the_page_works_without_the_journal(gitea, user, tmp_path):
    environment = {"FORGEJO_URL": gitea.url, "FORGEHAND_JOURNAL_DATABASE": str(tmp_path)}  # a folder
    with running_replica(tmp_path, environment, "--auth", "oauth") as replica:
        client = HandClient(replica.url.removesuffix("/mcp")).signed_in(user)
        page = account_page(client.server, user)
        assert "cannot be shown" in page.find("[role=alert]").text
        page.press("[name=end]")
        assert client.login() == 401


async def test_across_replicas_a_write_is_made_exactly_once(gitea, user, thread, postgres, proxy, tmp_path):
    front = proxy()
    environment = {"FORGEJO_URL": gitea.url, "FORGEHAND_OAUTH_DATABASE": postgres, "FORGEHAND_OAUTH_KEY": KEY}
    flags = ("--auth", "oauth", "--public-url", front.url)
    with ExitStack() as stack:
        one, two = (stack.enter_context(running_replica(tmp_path / name, environment, *flags)) for name in "ab")
        front.upstream = one.url.removesuffix("/mcp")
        client = HandClient(front.url).signed_in(user)
        assert f"{front.url}/account" in client.call(TOOL, two.url, **thread.leak()).text
        account_page(front.url, user).press(APPROVE)
        repeats = [asyncio.to_thread(client.call, TOOL, to.url, **thread.leak()) for to in (one, two) * 3]
        assert sum("held: " not in answer.text for answer in await asyncio.gather(*repeats)) == 1
        ports = itertools.cycle(httpx2.URL(replica.url).port for replica in (one, two))

        async def to_the_next_replica(request):
            if request.method == "POST":
                request.url = request.url.copy_with(port=next(ports))

        headers = {"Authorization": f"Bearer {client.tokens['access_token']}"}
        hooks = {"request": [to_the_next_replica]}
        async with httpx2.AsyncClient(headers=headers, timeout=120, trust_env=False, event_hooks=hooks) as http:
            for mode in ("legacy", "auto"):
                transport = streamable_http_client(one.url, http_client=http)
                async with Client(transport, mode=mode, elicitation_callback=Person()) as in_dialog:
                    assert not (await in_dialog.call_tool(TOOL, thread.leak(f" {mode}"))).is_error
    assert thread.comments == [thread.leak(more)["body"] for more in ("", " legacy", " auto")]
