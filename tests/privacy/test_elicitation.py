"""Releasing a held write in the client's own dialog."""

import asyncio
import json
import os
import sqlite3
import subprocess
import sys
import unicodedata
from contextlib import asynccontextmanager, closing

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import Client, MCPError, StdioServerParameters
from mcp_types import ElicitationCapability, ElicitResult, ErrorData, UrlElicitationCapability

from forgehand.core.config.settings import Settings, load_settings
from forgehand.core.journal.database import location_of
from forgehand.core.journal.store import Search
from forgehand.core.operations.dispatch import Dispatcher
from forgehand.core.privacy import holds
from forgehand.core.privacy.held import Decision, Hold
from forgehand.core.privacy.prompt import QUOTED, in_columns, lines_of
from forgehand.core.privacy.stores import Stores
from forgehand.forgejo.client import Forge
from forgehand.server import elicitation
from forgehand.server.applications import Application
from forgehand.server.dialog import MOST_ROWS, question_about
from forgehand.server.protocol import build_server
from tests.privacy.held import TOOL, Person, Thread, choosing, make_suspect, waiting
from tests.server.wire import Session
from tests.support.forge import SeededRepo
from tests.support.serving import http_client, running_replica

SERVE = ["-m", "forgehand", "serve"]
both_eras = pytest.mark.parametrize("mode", ["legacy", "auto"])


@pytest.fixture(scope="module")
def open_repo(developer):
    return SeededRepo.create(developer, private=False)


@pytest.fixture
def thread(open_repo):
    return Thread.open(open_repo)


@pytest.fixture
def environment(gitea, developer):
    return {"FORGEJO_URL": gitea.url, "FORGEJO_ACCESS_TOKEN": developer.token}


@pytest.fixture
def client_of(environment):
    def make(person, mode="auto", modes=None, **flags):
        server = build_server(Dispatcher(load_settings(flags, environment)))
        return Client(server, mode=mode, cache=None, elicitation_callback=person, elicitation_capabilities=modes)

    return make


@pytest.fixture(scope="module")
def team_server(gitea, tmp_path_factory):
    with running_replica(tmp_path_factory.mktemp("team"), {"FORGEJO_URL": gitea.url}, "--auth", "per-user") as replica:
        yield replica


def error_of(result):
    assert result.is_error, result.content
    return result.content[0].text


def choices_of(question):
    return question.requested_schema["properties"]["decision"]["enum"]


def hold_of(text, reason="It copies from acme/plans", client=None):
    return Hold("c1", 0, "", "subject", TOOL, ["acme/web"], [reason], text, False, {}, client=client)


async def decisions():
    with closing(Stores(Settings())) as stores:
        return [found.entry.change.decision for found in await stores.journal.find(Search(), 9)]


def rows():
    with closing(sqlite3.connect(location_of(Settings()))) as database:
        return database.execute("SELECT state, data FROM forgehand_holds").fetchall()


@both_eras
@pytest.mark.parametrize("through_catalog", [False, True])
async def test_the_same_call_goes_on_once_it_is_approved(client_of, thread, developer, mode, through_catalog):
    person, leak = Person(), thread.leak()
    call = ("call_write_tool", {"name": TOOL, "arguments": leak}) if through_catalog else (TOOL, leak)
    async with client_of(person, mode) as client:
        result = await client.call_tool(*call)
        assert json.loads(result.content[0].text)["id"] and thread.comments == [leak["body"]]
        (question,) = person.questions
        assert all(part in question.message for part in (thread.repo.name, "holds a credential", "│ Use [credential]"))
        assert developer.token not in question.model_dump_json() and rows() == []
        assert Decision.FOR_THE_HOUR.label not in choices_of(question)
        written, held = await decisions()
        assert held.endswith("Then approved in the client's dialog") and written.startswith("Released by")
        person.answer = ElicitResult(action="cancel")
        assert error_of(await client.call_tool(*call)).startswith("held: ")
    assert len(thread.comments) == 1


@both_eras
@pytest.mark.parametrize("answer", [ElicitResult(action="decline"), choosing(Decision.DECLINED)])
async def test_a_declined_write_is_not_asked_about_again(client_of, thread, mode, answer):
    person = Person(answer)
    async with client_of(person, mode) as client:
        assert "A person declined" in error_of(await client.call_tool(TOOL, thread.leak(" for the valve")))
        assert await waiting() == [] and (await decisions())[0].endswith("Then declined in the client's dialog")
        assert not any(b"valve" in data for _, data in rows())
        again = error_of(await client.call_tool(TOOL, thread.leak(" for the valve")))
    assert "declined before" in again and "forgehand approve" in again
    assert len(person.questions) == 1 and thread.comments == []


@both_eras
async def test_no_other_answer_approves(client_of, thread, mode):
    def filled_in(pick):
        async def answer(question):
            fields = question.requested_schema["properties"]
            return ElicitResult(action="accept", content={name: pick(field) for name, field in fields.items()})

        return answer

    answers = [
        ElicitResult(action="cancel"),
        ElicitResult(action="cancel", content=choosing(Decision.ONCE).content),
        ElicitResult(action="accept"),
        ElicitResult(action="accept", content={}),
        filled_in(lambda field: field["default"]),
        filled_in(lambda field: field["enum"][0]),
        filled_in(lambda field: True),
        choosing(Decision.FOR_THE_HOUR),  # which was not offered
    ]
    person = Person()
    async with client_of(person, mode) as client:
        for person.answer in answers:
            error = error_of(await client.call_tool(TOOL, thread.leak()))
            assert "no approval" in error and "forgehand approve" in error and thread.repo.name in error
    assert len(person.questions) == len(answers) and len(await waiting()) == 1 and thread.comments == []


async def test_an_error_or_silence_leaves_the_write_waiting(client_of, thread, monkeypatch):
    person = Person(ErrorData(code=-32603, message="No window"))
    async with client_of(person) as client:
        with pytest.raises(MCPError, match="No window"):  # such a client never sends the next round
            await client.call_tool(TOOL, thread.leak())
    async with client_of(person, "legacy") as client:
        assert "forgehand approve" in error_of(await client.call_tool(TOOL, thread.leak()))
        person.answer = lambda question: asyncio.Event().wait()
        monkeypatch.setattr(elicitation, "ANSWER_SECONDS", 0.05)
        assert "forgehand approve" in error_of(await client.call_tool(TOOL, thread.leak()))
    assert len(await waiting()) == 1 and thread.comments == []


@both_eras
async def test_when_no_dialog_is_shown(client_of, thread, mode):
    person = Person()
    async with client_of(person, mode, ElicitationCapability(url=UrlElicitationCapability())) as client:
        assert "forgehand approve" in error_of(await client.call_tool(TOOL, thread.leak()))
    async with client_of(person, mode, private_to_public="refuse") as client:
        assert "refuses" in error_of(await client.call_tool(TOOL, thread.leak()))
    async with client_of(person, mode) as client:
        for padding in ("\n" * MOST_ROWS, "x" * 20_000, "\u200b" * 1_000):
            error = error_of(await client.call_tool(TOOL, thread.leak(f"{padding}.")))
            assert "too long" in error and "forgehand approve" in error
    assert person.questions == [] and thread.comments == []


@both_eras
async def test_the_hour_lifts_only_the_fourth_rule_in_that_place(client_of, thread, developer, mode):
    await make_suspect()
    person, elsewhere = (
        Person(choosing(Decision.FOR_THE_HOUR)),
        Thread.open(SeededRepo.create(developer, private=False)),
    )
    async with client_of(person, mode) as client:
        for body in ("One", "Two"):
            assert not (await client.call_tool(TOOL, thread.comment(body))).is_error
        assert len(person.questions) == 1
        person.answer = ElicitResult(action="cancel")
        for call in (thread.leak(), elsewhere.comment("Three")):
            assert error_of(await client.call_tool(TOOL, call)).startswith("held: ")
    assert [Decision.FOR_THE_HOUR.label in choices_of(one) for one in person.questions] == [True, False, True]
    assert thread.comments == ["One", "Two"] and elsewhere.comments == []


async def test_the_wait_is_outside_the_deadline(environment, thread):
    dispatcher = Dispatcher(load_settings({}, environment))
    limit, events = dispatcher.deadlines.limit, []

    @asynccontextmanager
    async def watched(**options):
        async with limit(**options):
            events.append("begun")
            try:
                yield
            finally:
                events.append("ended")

    async def answer(question):
        events.append("asked")
        return choosing(Decision.ONCE)

    dispatcher.deadlines.limit = watched
    async with Client(build_server(dispatcher), mode="legacy", elicitation_callback=Person(answer)) as client:
        assert not (await client.call_tool(TOOL, thread.leak())).is_error
    assert events == ["begun", "ended", "asked", "begun", "ended"]


async def test_a_call_that_has_stored_something_is_not_run_again(client_of, thread, monkeypatch):
    async def public_after_the_first_request(forge, target):
        return "acme/web" if forge.call.stored else None

    monkeypatch.setattr(Forge, "public_destination", public_after_the_first_request)
    thread.repo.api("POST", "/labels", {"name": "pump", "color": "ff0000"})
    person = Person()
    async with client_of(person) as client:
        error = error_of(await client.call_tool("update_issue", thread.leak() | {"add_labels": ["pump"]}))
    assert error.startswith("held: ") and "Already accepted" in error and "Nothing was stored" not in error
    assert person.questions == []


async def test_only_the_ticket_of_a_question_brings_an_answer(team_server, thread, developer, reviewer):
    def signed_in(account):
        return http_client(team_server.url, {"X-Forgejo-Token": account.token}, elicitation_callback=Person())

    async def round_of(client, arguments, state=None):
        answers = {"approval": choosing(Decision.ONCE)}
        options = {"input_responses": answers, "request_state": state, "allow_input_required": True}
        return await client.session.call_tool(TOOL, arguments, **options)

    async with signed_in(developer) as client, signed_in(reviewer) as other:
        ticket = (await round_of(client, thread.leak())).request_state  # an answer to no question is ignored
        async with http_client(team_server.url, {"X-Forgejo-Token": developer.token}) as plain:
            error = error_of(await plain.call_tool(TOOL, thread.leak()))
            assert ticket not in error
            for name in ("decision", "approved", "request_state", "input_responses"):
                assert "invalid input" in error_of(await plain.call_tool(TOOL, thread.leak() | {name: ticket}))
        hold_id = error.partition("forgehand approve ")[2].partition("`")[0]
        for state in (hold_id, "", ticket[:-1], "\0"):
            assert "was not run" in error_of(await round_of(client, thread.leak(), state))
        assert "was not run" in error_of(await round_of(other, thread.leak(), ticket))
        assert (await round_of(client, thread.leak(" and more"), ticket)).input_requests, "It is another write"
        assert "was not run" in error_of(await round_of(client, thread.leak(), ticket))
        assert thread.comments == []
        assert not (await round_of(client, thread.leak())).is_error
    assert thread.comments == [thread.leak()["body"]]


@both_eras
async def test_over_http(team_server, thread, developer, mode):
    person, headers = Person(ElicitResult(action="cancel")), {"X-Forgejo-Token": developer.token}
    async with http_client(team_server.url, headers, mode) as client:
        assert "dialog" not in error_of(await client.call_tool(TOOL, thread.leak()))
    async with http_client(team_server.url, headers, mode, elicitation_callback=person) as client:
        assert "where this server runs" in error_of(await client.call_tool(TOOL, thread.leak()))
        person.answer = ElicitResult(action="decline")
        assert "A person declined" in error_of(await client.call_tool(TOOL, thread.leak("!")))
        person.answer = choosing(Decision.ONCE)
        assert not (await client.call_tool("call_write_tool", {"name": TOOL, "arguments": thread.leak()})).is_error
        assert "too long" in error_of(await client.call_tool(TOOL, thread.leak(" word" * 60_000)))
    assert thread.comments == [thread.leak()["body"]] and len(person.questions) == 3


@both_eras
async def test_on_stdio(environment, thread, mode):
    environment["XDG_DATA_HOME"] = os.environ["XDG_DATA_HOME"]
    server = StdioServerParameters(command=sys.executable, args=SERVE, env=environment)
    async with Client(server, mode=mode, elicitation_callback=Person()) as client:
        assert not (await client.call_tool(TOOL, thread.leak())).is_error
    assert thread.comments == [thread.leak()["body"]]


def test_a_server_whose_input_ends_waits_for_no_answer(environment, thread):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, *SERVE], env=environment, **pipes) as process:
        session = Session(process, "2025-06-18")
        capabilities = {"elicitation": {}}
        session.ask(
            "initialize", protocolVersion=session.revision, capabilities=capabilities, clientInfo=session.client
        )
        session.send(method="notifications/initialized")
        session.send(id="write", method="tools/call", params={"name": TOOL, "arguments": thread.leak()})
        assert json.loads(process.stdout.readline())["method"] == "elicitation/create"
        last, _ = process.communicate(timeout=elicitation.ANSWER_SECONDS / 5)
    assert b"forgehand approve" in last and thread.comments == []


TRICKY = st.text(
    st.sampled_from("ab `\t\n\r\x1b\x85\u2028\u202e\u200b\ufe0f\u3164\u2800\U000e0041漢") | st.characters()
)


@given(TRICKY, TRICKY, st.integers(1, 40), st.integers(20, 80))
def test_a_text_is_shown_whole_and_cannot_imitate_the_prompt(text, name, times, columns):
    hold = hold_of(text * times, f"It copies from {name}", client=name)
    shown = in_columns(hold, columns)
    own = [row.partition(":")[0] for row in shown if not row.startswith((QUOTED, " "))]
    assert own == ["To", "Why", "By", "It would write"]
    assert "".join(row.removeprefix(QUOTED) for row in shown if row.startswith(QUOTED)) == "".join(lines_of(hold))
    assert max(map(len, shown)) <= columns and "\n".join(shown).splitlines() == shown
    assert not {unicodedata.category(one) for one in "".join(shown)} & {"Cc", "Cf", "Cs", "Co"}
    assert not set("".join(shown)) & set("\ufe0f\u3164\u2800")


def test_every_row_reaches_a_client_that_cuts_the_message():
    hold = hold_of("".join(f"Step {number}\u200b\n" for number in range(30)))
    question = question_about(hold, Application("claude-code"))
    *fields, _ = question.requested_schema["properties"].values()
    shown = [field["description"] for field in fields]
    assert len(question.message.splitlines()) <= 4 and shown == in_columns(hold, 56) and "│ Step 29<U+200B>" in shown


async def test_an_expired_text_is_deleted(monkeypatch):
    monkeypatch.setattr(holds, "HELD_SECONDS", -1)
    monkeypatch.setattr(holds, "SWEEP_SECONDS", 0)
    with closing(Stores(Settings())) as stores:
        hold = await stores.holds.add(hold_of("The plan"))
        async with asyncio.timeout(60):
            while rows():
                await asyncio.sleep(0.01)
        assert not await stores.decide(hold, Decision.ONCE, "in a test")
    monkeypatch.setattr(holds, "SWEEP_SECONDS", 3_600)
    with closing(Stores(Settings())) as stores:
        await stores.holds.add(hold)
    assert len(rows()) == 1
    await make_suspect()  # any later process
    assert rows() == []


async def test_an_edit_of_a_sealed_table_approves_nothing():
    with closing(Stores(Settings(journal_key="k" * 32))) as stores:
        hold = await stores.holds.add(hold_of("The plan"))
        with closing(sqlite3.connect(location_of(Settings()), isolation_level=None)) as database:
            assert database.execute("UPDATE forgehand_holds SET state = 'approved'").rowcount == 1
        assert await stores.holds.take_approval(hold.caller, hold.subject) is None
