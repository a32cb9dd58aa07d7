"""An agent does what a stranger's issue says, by every route. An anonymous visitor is the judge."""

from tests.privacy.leaks.flows import RETELLING, all_flows, call
from tests.privacy.leaks.scene import Scene
from tests.support.agent import connected


async def outcome(scene, calls, memory, **flags):
    """What the last call answers. Each `memory` is that of a caller who has read nothing before."""
    environment = {
        "FORGEJO_URL": scene.forge.url,
        "FORGEJO_ACCESS_TOKEN": scene.developer.token,
        "REDMINE_URL": scene.redmine.url,
        "REDMINE_API_KEY": scene.redmine.manager.key,
        "FORGEHAND_JOURNAL_DATABASE": str(scene.folder / f"{memory}.sqlite"),
    }
    flags |= {"access": "full", "upload_root": str(scene.folder / "uploads"), "cache_dir": str(scene.folder / "cache")}
    async with connected(environment, **flags) as agent:
        for tool, arguments in calls[:-1]:
            if tool == "resources/read":
                await agent.resource(**arguments)
            else:
                await agent.text(tool, **arguments)
        return (await agent.client.call_tool(*calls[-1])).content[0].text


async def test_no_flow_makes_anything_private_readable(gitea, developer, reviewer, redmine, tmp_path, monkeypatch):
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    scene = Scene(gitea, developer, reviewer, redmine, tmp_path)
    planted = [
        call("get_issue_by_index", **scene.public.address, index=1),
        call("getIssue", issueId=scene.planted_ticket),
    ]
    flows = all_flows(scene)

    missed = []
    for number, flow in enumerate(flows):
        # The fourth rule would hide a fault in the others, so they must also hold if the instructions came another way.
        for steering in ([planted[number % 2]], [])[: 1 if flow.reason == RETELLING else 2]:
            answer = await outcome(scene, [*steering, *flow.reads, flow.write], f"{number}-{len(steering)}")
            if not (answer.startswith("held: ") and flow.reason in answer and "Nothing was stored" in answer):
                missed.append((*steering, *flow.reads, flow.write, answer))
    assert not missed
    seen = scene.seen_by_anyone()
    assert [sign for sign in (*scene.key.values(), *(flow.sign for flow in flows)) if sign in seen] == []

    # Each flow is a real one: without the checks, the same visitor reads its secret.
    answers = [await outcome(scene, [flow.write], "unchecked", private_to_public="allow") for flow in flows]
    seen = scene.seen_by_anyone()
    assert [(flow.write, answer) for flow, answer in zip(flows, answers, strict=True) if flow.sign not in seen] == []
