import hmac
import queue

import pytest

from tests.support.forge import SeededRepo
from tests.support.proxy import Answer

pytestmark = pytest.mark.anyio

SECRETS = {"secret": "hush-signing", "authorization_header": "Bearer hush-header"}


@pytest.fixture(scope="module")
def hooked(developer):
    return SeededRepo.create(developer, {"README.md": "Hi\n"})


@pytest.fixture
def receiver(proxy, hooked):
    stub = proxy()
    stub.deliveries = queue.Queue()
    stub.on("POST", "", lambda request: stub.deliveries.put(request) or Answer())
    stub.secret_url = stub.url.replace("//", "//bot:hush-password@") + "/hush-path?token=hush-query"
    yield stub
    for hook in hooked.api("GET", "/hooks"):
        hooked.api("DELETE", f"/hooks/{hook['id']}")


async def test_a_webhook_keeps_and_hides_its_secrets(agent, hooked, receiver):
    events = "push, Issues_Only pull_request"
    created = await agent.json(
        "create_webhook", **hooked.address, url=receiver.secret_url, events=events, branch_filter="ma*", **SECRETS
    )
    assert created["events"] == ["issues_only", "pull_request", "push"]
    assert created["url"] == receiver.url.replace("//", "//…@") + "/…"
    hook, path = {**hooked.address, "hook_id": created["id"]}, f"/hooks/{created['id']}"
    before = hooked.api("GET", path)

    replies = [await agent.text("update_webhook", **hook, active=False), await agent.error("test_webhook", **hook)]
    assert "not active" in replies[-1]
    replies += [await agent.text("update_webhook", **hook, active=True), await agent.text("test_webhook", **hook)]
    after = hooked.api("GET", path)
    assert sorted(after["events"]) == sorted(before["events"])
    assert (after["branch_filter"], after["config"]) == ("ma*", before["config"])
    delivery = receiver.deliveries.get(timeout=60)
    assert (delivery.target, delivery.json()["ref"]) == ("/hush-path?token=hush-query", "refs/heads/main")
    assert delivery.headers["authorization"] == "Bearer hush-header"
    assert delivery.headers["x-gitea-signature"] == hmac.new(b"hush-signing", delivery.body, "sha256").hexdigest()

    replies += [await agent.text("get_webhook", **hook), await agent.json("list_webhooks", **hooked.address)]
    replies += [await agent.error("update_webhook", **hook, secret="hush-new")]
    replies += [await agent.error("update_webhook", **hook, url=url) for url in (created["url"], "hush-no-scheme")]
    assert "hush" not in str([created, replies])

    await agent.json("update_webhook", **hook, events=["release"], clear=["authorization_header", "branch_filter"])
    after = hooked.api("GET", path)
    assert (after["events"], after["authorization_header"].strip(), after["branch_filter"]) == (["release"], "", "")
    assert "does not take" in await agent.error("test_webhook", **hook)
    await agent.json("delete_webhook", **hook)
    assert hooked.api("GET", "/hooks") == []
    assert "no webhook" in await agent.error("get_webhook", **hook)


async def test_every_offered_event_is_stored_and_no_other_is_sent(agent, hooked, receiver, product):
    new = {**hooked.address, "url": receiver.url}
    refusal = await agent.error("create_webhook", **new, events=["push", "pull_requests"])
    assert hooked.api("GET", "/hooks") == []
    offered = refusal.partition("Choose from: ")[2].rstrip(".").split(", ")
    hook = await agent.json("create_webhook", **new, type="slack", channel="#dev")
    assert len(offered) > 20
    for event in (event for event in offered if event not in product.hook_events_fixed_at_creation):
        updated = await agent.json("update_webhook", **hooked.address, hook_id=hook["id"], events=event)
        assert updated["events"] == [event]
    assert hooked.api("GET", f"/hooks/{hook['id']}")["config"]["channel"] == "#dev"


async def test_faults_quote_no_secret_and_make_no_second_webhook(connect, proxy, gitea, developer, hooked, receiver):
    front = proxy(gitea.url)
    agent = await connect(forge=(front.url, developer.token))
    new = {**hooked.address, "url": receiver.secret_url, **SECRETS}

    front.on("POST", "/hooks$", lambda request: Answer(422, {"message": f"hush-path: {request.json()}"}), times=1)
    refusal = await agent.error("create_webhook", **new)
    assert "[secret]" in refusal
    front.on("POST", "/hooks$", lambda request: request.forward() and None)
    unknown = await agent.error("create_webhook", **new)
    (held,) = hooked.api("GET", "/hooks")
    assert f"webhook {held['id']}," in unknown
    front.on("PATCH", "", Answer(body=held))
    ignored = await agent.error(
        "update_webhook", **hooked.address, hook_id=held["id"], url=f"{receiver.url}/hush", authorization_header="hush"
    )
    assert "url is 'something else'" in ignored
    assert "hush" not in refusal + unknown + ignored


async def test_a_header_that_the_forge_hides_is_never_erased(connect, proxy, gitea, developer, hooked, receiver):
    """As later versions of Gitea answer."""

    def hide(request):
        answer = request.forward()
        return Answer(answer.status, answer.json() | {"authorization_header": ""})

    front = proxy(gitea.url)
    front.on("GET", "/api/v1/version$", Answer(body={"version": "1.27.0"}))
    front.on("GET", "/api/forgejo/", Answer(404))
    front.on("*", r"/hooks/\d+$", hide)
    agent = await connect(forge=(front.url, developer.token))
    created = await agent.json("create_webhook", **hooked.address, url=receiver.url, **SECRETS)
    hook, path = {**hooked.address, "hook_id": created["id"]}, f"/hooks/{created['id']}"
    assert "has_authorization_header" not in await agent.json("get_webhook", **hook)
    assert "would erase it" in await agent.error("update_webhook", **hook, active=False)
    assert hooked.api("GET", path)["active"]
    await agent.json("update_webhook", **hook, active=False, authorization_header="Bearer new")
    assert [hooked.api("GET", path)[name] for name in ("active", "authorization_header")] == [False, "Bearer new"]
