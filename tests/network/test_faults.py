"""A bad network before the real servers: no hang, no duplicate, no false success, no token sent elsewhere."""

import asyncio
import re
import secrets
import threading
from dataclasses import replace

import pytest

from tests.network.conftest import NOTES
from tests.support.proxy import Answer

PAGE = b"<html><body><h1>Bad Gateway</h1></body></html>"
PASSING = {
    "reset mid-body": lambda request: replace(request.forward(), cut_after=20),
    "dropped": lambda request: None,
    "429": Answer(429, headers={"retry-after": 0}),
    "502 page": Answer(502, PAGE),
}
reads = pytest.mark.parametrize("kind", ["read", "download"])


@pytest.fixture
def front(proxy, site):
    return proxy(site.url)


@pytest.fixture
async def agent(connect, front, site):
    return await connect(**{site.backend: (front.url, site.token)})


@pytest.fixture
async def impatient(connect, front, site):
    return await connect(**{site.backend: (front.url, site.token)}, timeout=3)


@reads
@pytest.mark.parametrize("fault", PASSING)
async def test_a_read_gives_up_after_three_tries_and_outlasts_two(agent, front, site, kind, fault):
    tool, arguments, path = site.calls[kind]
    front.on("GET", path, PASSING[fault], times=5)
    said = await agent.error(tool, **arguments)
    assert said.startswith(("unavailable", "rate limited")) and "<" not in said
    assert sum(bool(re.search(path, request.path)) for request in front.requests) == 3
    assert "The pump leaks" in await agent.text(tool, **arguments)


@reads
async def test_silence_ends_and_holds_up_no_other_call(impatient, front, site, kind):
    tool, arguments, path = site.calls[kind]
    arrived = threading.Event()
    front.on("GET", path, lambda request: arrived.set() or front.silence(request), times=1)
    stuck = asyncio.create_task(impatient.error(tool, **arguments))
    await asyncio.to_thread(arrived.wait, 60)
    other, other_arguments, _ = site.calls["read"]
    assert "The pump leaks" in await impatient.text(other, **other_arguments)
    assert "did not answer within 3 s" in await stuck


async def test_the_deadline_ends_a_call_that_no_timeout_would(connect, front, site):
    agent = await connect(**{site.backend: (front.url, site.token)}, deadline=0.5)
    front.on("GET", "", front.silence)
    tool, arguments, _ = site.calls["read"]
    assert "did not finish within 0.5 s" in await agent.error(tool, **arguments)


@pytest.mark.parametrize("status", [301, 302, 307])
async def test_a_redirected_read_takes_nothing_to_a_second_server(agent, front, proxy, site, status):
    tool, arguments, path = site.calls["read"]
    second = proxy(site.url)
    front.on("GET", path, lambda request: Answer(status, headers={"location": second.url + request.target}))
    assert "redirect" in await agent.error(tool, **arguments)
    assert second.requests == []


async def test_a_download_follows_a_few_redirects_with_no_credentials(connect, front, proxy, site, tmp_path):
    settings = tmp_path / "settings.toml"
    table = f'url = "{front.url}"\ntoken = "{site.token}"\nheaders = {{X-Gate = "for-the-instance"}}'
    settings.write_text(f"[{site.table}.main]\n{table}\n")
    agent, storage = await connect(config=str(settings)), proxy()
    tool, arguments, path = site.calls["download"]
    front.on("GET", path, Answer(302, headers={"location": f"{storage.url}/file?permit", "set-cookie": "session=1"}))
    for answer, cause in [
        (Answer(307, headers={"location": "/file?permit"}), "redirects again after 3 hops"),
        (Answer(302, headers={"location": "file:///file?permit"}), "is not reached by https"),
        (Answer(200, PAGE, {"content-type": "text/html"}), "a web page"),
        (Answer(403), "answered 403"),
    ]:
        storage.on("GET", "", answer)
        error = await agent.error(tool, **arguments)
        assert cause in error and "permit" not in error
    storage.on("GET", "", Answer(200, NOTES.encode()))
    assert "The pump leaks" in await agent.text(tool, **arguments)
    sent = {name for request in storage.requests for name in request.headers}
    assert sent == {"host", "accept", "accept-encoding", "connection", "user-agent"}


@reads
@pytest.mark.parametrize("answer", [Answer(302, headers={"location": "/oauth2/start"}), Answer(403, PAGE)], ids=str)
async def test_a_sign_on_proxy_is_named(agent, front, site, kind, answer):
    tool, arguments, path = site.calls[kind]
    front.on("GET", path, answer)
    said = await agent.error(tool, **arguments)
    assert said.startswith("unauthenticated") and "login page" in said and "single sign-on" in said


@pytest.mark.parametrize("is_stored", [True, False])
@pytest.mark.parametrize("fault", ["silence", "reset mid-body", "dropped", "429", "502 page", "redirect"])
async def test_a_write_is_sent_once_and_told_as_it_is(impatient, front, proxy, site, fault, is_stored):
    second, text = proxy(site.url), f"Note {secrets.token_hex(4)}"
    is_stored &= fault not in ("429", "redirect")  # both say that the request went no further
    answers = PASSING | {
        "reset mid-body": Answer(201, {"id": 1}, cut_after=3),
        "redirect": Answer(307, headers={"location": f"{second.url}/"}),
        "silence": front.silence,
    }

    def answer(request):
        if is_stored:
            request.forward()
        return answers[fault](request) if callable(answers[fault]) else answers[fault]

    for method in ("POST", "PUT"):
        front.on(method, "", answer)
    result = await impatient.client.call_tool(*site.comment(text))
    said = result.content[0].text
    assert (result.is_error, site.comments().count(text)) == (True, is_stored), said
    assert ("Found a possible duplicate" in said) == is_stored, said
    assert sum(request.method != "GET" for request in front.requests) == 1 and second.requests == []
