"""--allow holds for an operation whose author forgot it, and the leak test notices a leak."""

import pytest

from forgehand.core.operations import Effect
from forgehand.core.operations.call import Caller
from forgehand.core.operations.index import all_tools
from forgehand.forgejo.client import Forge
from forgehand.redmine.client import Redmine
from tests.contract.privacy.planting import planting
from tests.support.samples import dispatcher_of, serve_one_issue


async def _send(client, method, path):
    if method == "GET":
        return await client.response(*path.split("/"))
    return await client.write_request(method, *path.split("/")).unverifiable("It must be refused", "")


async def ask_the_forge(forge: Forge, method: str, path: str) -> str:
    return (await _send(forge, method, path)).body.decode()


async def fetch_from_the_forge(forge: Forge, method: str, path: str) -> str:
    return (await forge.download(*path.split("/"))).decode()


async def ask_redmine(redmine: Redmine, method: str, path: str) -> str:
    return (await _send(redmine, method, path)).body.decode()


@pytest.mark.parametrize(
    ("function", "method", "path"),
    [
        (ask_the_forge, "GET", "repos/other/shop/issues"),
        (ask_the_forge, "DELETE", "repos/other/shop"),
        (ask_the_forge, "GET", "repositories/7"),
        (ask_the_forge, "PUT", "teams/1/repos/other/shop"),
        (fetch_from_the_forge, "GET", "repos/other/shop/raw/a.txt"),
        (ask_redmine, "GET", "boards/3"),
        (ask_redmine, "GET", "attachments/3"),
        (ask_redmine, "POST", "issues"),
        (ask_redmine, "DELETE", "relations/3"),
    ],
)
async def test_a_request_that_nothing_confined_is_never_sent(proxy, function, method, path):
    stub = proxy()
    environment = serve_one_issue(stub) | {"FORGEJO_URL": stub.url}
    dispatcher = dispatcher_of(function, effect=Effect.WRITE, environment=environment, allow="acme/*,redmine:web")
    reply = await dispatcher.call(function.__name__, {"method": method, "path": path}, Caller())
    await dispatcher.aclose()
    assert reply.text.startswith("forbidden") and "--allow" in reply.text
    assert {request.path for request in stub.requests} <= {"/users/current.json", "/my/account.json"}


@pytest.mark.parametrize(
    "tool",
    [
        tool
        for tool in all_tools()
        if tool.name in ("list_notifications", "search_repos", "listProjects", "listTimeEntries")
    ],
    ids=lambda tool: tool.name,
)
async def test_a_planted_secret_shows_where_nothing_is_confined(connect, front, world, tool):
    front.on("GET", "", planting("planted", world.hold))
    agent = await connect(**world.credentials(front, tool))
    assert "planted" in await agent.text(tool.name, **world.call_of(tool))
