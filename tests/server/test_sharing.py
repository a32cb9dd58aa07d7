"""A heavy caller beside a light one. The heavy one's work is held, so nothing here is timed."""

import asyncio
import os
import threading
from contextlib import AsyncExitStack
from pathlib import Path

import pytest
from mcp.shared.exceptions import MCPError
from mcp_types import ResourceTemplateReference

from forgehand.core.config.settings import load_settings
from forgehand.core.operations.call import Caller
from forgehand.core.operations.dispatch import Dispatcher
from forgehand.documents import reader
from tests.support.forge import SeededRepo
from tests.support.proxy import Answer
from tests.support.samples import serve_one_issue
from tests.support.serving import http_client, running_replica

LAST = 31  # the light caller's attachment


class Hold:
    """Keeps a proxy's requests waiting until it is lifted."""

    def __init__(self, answer):
        self.answer, self.arrived, self.lifted = answer, [], threading.Event()

    def __call__(self, request):
        self.arrived.append(request)
        self.lifted.wait(120)
        return self.answer(request)


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


@pytest.fixture
async def callers(tmp_path):
    """Starts a server with `--auth per-user`, and gives it and a client for each token."""
    async with AsyncExitStack() as stack:

        async def start(environment, header, tokens, *flags):
            replica = stack.enter_context(running_replica(tmp_path, environment, "--auth", "per-user", *flags))
            clients = [await stack.enter_async_context(http_client(replica.url, {header: one})) for one in tokens]
            return replica, *clients

        yield start


def with_attachments(stub):
    files = [{"id": number, "filename": f"{number}.txt", "filesize": 4} for number in range(1, LAST + 1)]
    stub.on("GET", "/attachments/download/", Answer(body=b"Text"))
    return serve_one_issue(stub, attachments=files)


def attachment(number):
    return "getAttachmentText", {"issueId": 7, "attachmentId": number}


async def succeeded(client, tool, arguments):
    result = await asyncio.wait_for(client.call_tool(tool, arguments), 60)
    assert not result.is_error, result.content[0].text
    return result.content[0].text


@pytest.mark.parametrize("is_in_storage", [False, True])
async def test_held_downloads_keep_neither_another_caller_nor_their_own_reads_waiting(callers, proxy, is_in_storage):
    stub, hold = proxy(), Hold(lambda _: Answer(body=b"Text"))
    environment = with_attachments(stub)
    slow = hold
    if is_in_storage:
        storage = proxy()
        storage.on("GET", "", hold)
        slow = Answer(302, headers={"location": f"{storage.url}/file?sig=1"})
    stub.on("GET", r"/attachments/download/\d\b", slow)
    _, heavy, light = await callers(environment, "X-Redmine-API-Key", ("heavy", "light"), "--max-connections", "4")
    downloads = asyncio.gather(*(succeeded(heavy, *attachment(number)) for number in range(1, 7)))
    await until(lambda: len(hold.arrived) >= 2)
    for client in (light, heavy):
        assert "Größe" in await succeeded(client, "getIssue", {"issueId": 7})
    assert "Text" in await succeeded(light, *attachment(LAST))
    assert len(hold.arrived) == 2
    hold.lifted.set()
    assert all("Text" in text for text in await downloads)


async def test_held_requests_leave_a_connection_for_another_caller(callers, proxy):
    stub, hold = proxy(), Hold(lambda _: Answer(404))
    environment = serve_one_issue(stub)
    stub.on("GET", "/issues/8.json", hold)
    _, heavy, light = await callers(environment, "X-Redmine-API-Key", ("heavy", "light"), "--max-connections", "4")
    reads = asyncio.gather(*(heavy.call_tool("getIssue", {"issueId": 8}) for _ in range(8)))
    await until(lambda: len(hold.arrived) >= 2)
    assert "Größe" in await succeeded(light, "getIssue", {"issueId": 7})
    assert len(hold.arrived) == 2
    hold.lifted.set()
    await reads


async def test_a_wait_that_reaches_the_deadline_blames_the_queue(proxy, tmp_path):
    stub = proxy()
    environment = with_attachments(stub)
    stub.on("GET", "/attachments/download/", stub.silence)
    flags = {"max_connections": 1, "deadline": 2, "timeout": 30, "cache_dir": str(tmp_path)}
    dispatcher = Dispatcher(load_settings(flags, environment))
    replies = await asyncio.gather(*(dispatcher.call(*attachment(number), Caller()) for number in (1, 2)))
    await dispatcher.aclose()
    assert all("did not finish within 2 s" in reply.text for reply in replies)
    blame = "own queue for a download from Redmine. Try again with fewer calls at one time, or raise --max-connections"
    assert sum(blame in reply.text for reply in replies) == 1


async def test_a_request_made_during_a_download_needs_no_second_download_slot(connect, proxy):
    stub = proxy()
    environment = with_attachments(stub)
    stub.on("GET", "/attachments/download/", Answer(403))
    agent = await connect(redmine=tuple(environment.values()), max_connections=1)
    tool, arguments = attachment(1)
    assert (await asyncio.wait_for(agent.error(tool, **arguments), 60)).startswith("forbidden")


async def test_held_documents_leave_a_worker_even_for_a_file_that_is_in_their_queue(proxy, tmp_path, monkeypatch):
    dispatcher = Dispatcher(load_settings({"cache_dir": str(tmp_path)}, with_attachments(proxy())))
    run_worker, begun, lifted = reader.run_worker, [], asyncio.Event()

    async def held(file, name, folder, **options):
        begun.append(name)
        if len(begun) <= 2:
            await lifted.wait()
        await run_worker(file, name, folder, **options)

    monkeypatch.setattr(reader, "run_worker", held)
    reads = asyncio.gather(*(dispatcher.call(*attachment(number), Caller(identity="heavy")) for number in range(1, 7)))
    await until(lambda: len(begun) == 2 and len(list(tmp_path.rglob("file.txt"))) == 6)
    queued = next(number for number in range(1, 7) if f"{number}.txt" not in begun)
    reply = await asyncio.wait_for(dispatcher.call(*attachment(queued), Caller(identity="light")), 60)
    assert "Text" in reply.text and len(begun) == 3
    lifted.set()
    assert not any(reply.is_error for reply in await reads) and len(begun) == 6
    await dispatcher.aclose()


def children_of(process):
    return " ".join(path.read_text() for path in Path(f"/proc/{process.pid}/task").glob("*/children")).split()


async def test_held_clones_run_only_their_share_of_git_commands(callers, proxy, gitea, developer, reviewer):
    repos = [SeededRepo.create(developer, auto_init=True, readme="Default") for _ in range(4)]
    other = SeededRepo.create(reviewer, auto_init=True, readme="Default")
    front, hold = proxy(gitea.url), Hold(lambda request: request.forward())
    front.on("GET", f"^/{developer.login}/.*/info/refs", hold)
    environment = {"FORGEJO_URL": front.url, "PATH": os.environ["PATH"]}
    tokens = (developer.token, reviewer.token)
    replica, heavy, light = await callers(environment, "X-Forgejo-Token", tokens, "--git-commands", "4")

    def blame(client, repo):
        return succeeded(client, "blame", repo.address | {"filepath": "README.md"})

    clones = asyncio.gather(*(blame(heavy, repo) for repo in repos))
    await until(lambda: len(hold.arrived) >= 2)
    await blame(light, other)
    assert len(hold.arrived) == len(children_of(replica.process)) == 2
    hold.lifted.set()
    await clones


async def test_every_kind_of_request_counts_against_its_callers_rate(callers, proxy):
    environment = serve_one_issue(proxy())
    _, eager, other = await callers(environment, "X-Redmine-API-Key", ("eager", "other"), "--calls-per-minute", "1")
    await succeeded(eager, "getIssue", {"issueId": 7})
    refused = await eager.call_tool("getIssue", {"issueId": 7})
    assert refused.is_error and refused.content[0].text.startswith("rate limited")
    prompt = (await eager.list_prompts()).prompts[0].name
    template = ResourceTemplateReference(uri="redmine://issue/{id}")
    for request in (
        lambda: eager.read_resource("redmine://issue/7"),
        eager.list_resources,
        lambda: eager.get_prompt(prompt),
        lambda: eager.complete(template, {"name": "id", "value": ""}),
    ):
        with pytest.raises(MCPError, match=r"rate limited: .* Try again in \d+ s"):
            await request()
    await succeeded(other, "getIssue", {"issueId": 7})
