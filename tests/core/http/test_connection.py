"""The HTTP layer, against a stub."""

import asyncio
import threading
import time
from email.utils import formatdate

import pytest

from forgehand.core.config.instances import REDMINE
from forgehand.core.errors import InvalidInput
from forgehand.core.http.connection import build_path
from forgehand.core.http.retries import Retries
from forgehand.core.operations.call import Call, Caller, Target
from forgehand.core.operations.declaration import Effect
from forgehand.core.writes.gate import request_through_gate
from tests.support.proxy import Answer
from tests.support.samples import KEY, dispatcher_of

PAGE = b"<!DOCTYPE html><html><body>Sign in</body></html>"
WITHOUT_A_CLIENT = {"journal_days": 0, "private_to_public": "allow"}  # either would ask a back end's client


async def send(call: Call, method: str = "GET", name: str = "thing", times: int = 1) -> dict:
    for _ in range(times):
        http, path, query = call.connect(REDMINE, None), build_path(name), {"q": name, "unset": None}
        if method == "GET":
            response = await http.get(path, query)
        else:
            response = await request_through_gate(call, http, Target(http.instance, None, method, path), query)
        if not response.ok:
            raise response.failure(response.reason("message"))
    return response.json()


@pytest.fixture
def stub(proxy):
    return proxy(prefix="/sub/path")


@pytest.fixture
def ask(stub):
    async def ask(answer, flags=None, function=send, **arguments):
        stub.on("*", "", answer, times=arguments.pop("answered", None))
        environment = {"REDMINE_URL": f"{stub.url}/", "REDMINE_API_KEY": KEY}
        dispatcher = dispatcher_of(
            function, effect=Effect.WRITE, environment=environment, **WITHOUT_A_CLIENT, **(flags or {})
        )
        reply = await dispatcher.call(function.__name__, arguments, Caller())
        await dispatcher.aclose()
        return reply.text

    return ask


async def test_a_name_stays_one_segment_and_one_query_value_below_the_sub_path(ask, stub):
    assert await ask(Answer(body={"a": 1}), name="a/b?c#d&e=%2F é") == '{"a":1}'
    (request,) = stub.requests
    assert request.path == "/sub/path/a%2Fb%3Fc%23d%26e%3D%252F%20%C3%A9"
    assert request.query == {"q": "a/b?c#d&e=%2F é"}
    assert request.headers["x-redmine-api-key"] == KEY


@pytest.mark.parametrize("name", [".", "..", "a/../b", "a/.", "a" * 70_000], ids=lambda name: name[:9])
async def test_an_unusable_name_sends_nothing(ask, stub, name):
    assert (await ask(Answer(), name=name)).startswith("invalid input")
    assert stub.requests == []


@pytest.mark.parametrize(("method", "status"), [("GET", 302), ("POST", 301), ("POST", 307)])
async def test_a_redirect_is_reported_and_not_followed(ask, proxy, method, status):
    elsewhere = proxy()
    said = await ask(Answer(status, headers={"location": f"{elsewhere.url}/moved?session=1"}), method=method)
    assert f"redirects to {elsewhere.url}/moved. " in said
    assert elsewhere.requests == []


@pytest.mark.parametrize(("method", "kind", "tries"), [("GET", "unavailable", 3), ("POST", "outcome unknown", 1)])
@pytest.mark.parametrize(
    "answer",
    [*(Answer(status, PAGE) for status in (502, 503, 504)), Answer(200, {"a": "long"}, cut_after=3), lambda _: None],
    ids=["502", "503", "504", "cut short", "dropped"],
)
async def test_a_read_is_tried_three_times_and_a_write_once(ask, stub, answer, method, kind, tries):
    said = await ask(answer, method=method)
    assert said.startswith(kind) and "<" not in said
    assert len(stub.requests) == tries


async def test_tries_after_different_faults_add_up_to_three(ask, stub):
    faults = iter([Answer(502), None, Answer(503), Answer(body={})])
    assert (await ask(lambda _: next(faults))).startswith("unavailable")
    assert len(stub.requests) == 3


@pytest.mark.parametrize(
    "answer",
    [Answer(200, PAGE), Answer(401, PAGE), Answer(403, PAGE), Answer(302, headers={"location": "/oauth2/start?s=1"})],
    ids=lambda answer: str(answer.status),
)
async def test_a_login_page_is_named(ask, answer):
    said = await ask(answer)
    assert said.startswith("unauthenticated") and "login page" in said and "single sign-on" in said and "<" not in said


async def test_a_page_in_answer_to_a_write_is_no_success(ask):
    assert (await ask(Answer(200, PAGE), method="POST")).startswith("outcome unknown")


@pytest.mark.parametrize(("method", "kind"), [("GET", "unavailable"), ("POST", "outcome unknown")])
async def test_silence_ends_at_the_timeout(ask, stub, method, kind):
    said = await ask(stub.silence, {"timeout": 1}, method=method)
    assert said.startswith(kind) and "within 1 s" in said


async def test_a_write_that_never_connected_is_known_not_to_have_happened(ask, stub):
    stub.shutdown()
    stub.server_close()
    assert (await ask(Answer(), method="POST")).startswith("unavailable: Cannot connect")
    assert "the connection was refused" in await ask(Answer())


async def test_a_later_failure_owns_up_to_earlier_writes(ask):
    assert "Already accepted: POST /thing" in await ask(Answer(201), method="POST", times=2, answered=1)


async def test_cookies_are_not_kept(ask, stub):
    await ask(Answer(body={}, headers={"set-cookie": "session=1; Path=/"}), times=2)
    assert ["cookie" in request.headers for request in stub.requests] == [False, False]


async def test_an_oversized_answer_is_refused(ask):
    assert "over the limit of 1 MB" in await ask(Answer(body=b" " * 1_000_001), {"max_response_mb": 1})


async def test_a_rate_limit_that_outlasts_the_timeout_says_how_long_to_wait(ask, stub):
    assert "Wait 90 s" in await ask(Answer(429, headers={"retry-after": 90}))
    assert len(stub.requests) == 1


def test_a_pause_is_at_least_what_retry_after_asks_in_either_spelling():
    assert Retries("GET", 60).pause({"retry-after": "7"}) == 7
    assert 25 < Retries("GET", 60).pause({"retry-after": formatdate(time.time() + 30, usegmt=True)}) <= 30


async def test_no_more_requests_are_under_way_than_the_cap(ask, stub):
    under_way, most, together = set(), [], threading.Barrier(3, timeout=30)

    def answer(request):
        under_way.add(id(request))
        most.append(len(under_way))
        together.wait()
        under_way.remove(id(request))
        return Answer(body={})

    async def many(call: Call) -> list:
        return await asyncio.gather(*(send(call) for _ in range(12)))

    await ask(answer, {"max_connections": 3}, function=many)
    assert (len(most), max(most)) == (12, 3)


@pytest.mark.parametrize("lead", [0, 590])
async def test_no_part_of_an_echoed_token_is_repeated(ask, lead):
    said = await ask(Answer(401, {"message": "x" * lead + f" {KEY} is wrong"}))
    assert said.startswith("unauthenticated") and KEY[:6] not in said


@pytest.mark.parametrize("error", [KeyError(KEY), InvalidInput("No such thing", f"Choose from: {KEY}")])
async def test_no_fault_shows_the_token_in_a_reply_or_the_log(ask, caplog, error):
    async def faulty() -> dict:
        raise error

    said = await ask(Answer(), function=faulty)
    assert said.startswith(("outcome unknown", "invalid input")) and KEY not in said + caplog.text
