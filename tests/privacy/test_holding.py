"""A held write, and its release."""

from contextlib import closing

from forgehand.core.config.settings import Settings
from forgehand.core.privacy.held import Decision
from forgehand.core.privacy.stores import Stores


async def test_an_approval_is_for_that_exact_write_once(agent, developer, public):
    public.api("POST", "/issues", {"title": "Pump"})
    call = {**public.address, "index": 1, "body": f"Use {developer.token}"}
    assert (await agent.error("create_issue_comment", **call)).startswith("held: ")
    with closing(Stores(Settings())) as stores:
        (hold,) = await stores.holds.waiting()
        assert "Use [credential]" in hold.text
        assert await stores.decide(hold, Decision.ONCE, "in a test")
    assert "held" in await agent.error("create_issue_comment", **call | {"body": f"{call['body']}!"})
    assert public.api("GET", "/issues/1/comments") == []
    await agent.json("create_issue_comment", **call)
    assert "held" in await agent.error("create_issue_comment", **call)
    assert len(public.api("GET", "/issues/1/comments")) == 1
