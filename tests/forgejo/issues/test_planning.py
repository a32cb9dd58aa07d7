"""Labels, milestones, tracked time and stopwatches."""

import time

import pytest

from tests.support.forge import SeededRepo

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def plan(developer, reviewer):
    developer.api("POST", "/orgs", {"username": "plan-org"})
    repo = SeededRepo.create(developer, org="plan-org")
    repo.share(reviewer)
    for title in ("First", "Second", "Third"):
        repo.api("POST", "/issues", {"title": title})
    return repo


@pytest.mark.parametrize("of_org", [False, True])
async def test_labels_from_creation_to_deletion(agent, plan, developer, of_org):
    where = {"org": plan.owner} if of_org else plan.address
    path = f"/orgs/{plan.owner}/labels" if of_org else f"/repos/{plan.owner}/{plan.name}/labels"

    def held(*fields):
        return [[label[field] for field in fields] for label in developer.api("GET", path)]

    await agent.json("create_label", **where, name="kind/Bug", color="F0a", description="D", exclusive=True)
    assert held("name", "color", "description", "exclusive") == [["kind/Bug", "ff00aa", "D", True]]
    assert "already" in await agent.error("create_label", **where, name="KIND/bug")
    assert "hexadecimal" in await agent.error("create_label", **where, name="Other", color="reddish")
    await agent.json("update_label", **where, label="kind/bug", archived=True, exclusive=False)
    await agent.json("update_label", **where, label="kind/bug", name="Fault", color="#123456", clear="description")
    assert held("name", "color", "description", "exclusive", "is_archived") == [["Fault", "123456", "", False, True]]
    (row,) = await agent.walk("list_labels", **plan.address)
    assert (row["name"], row.get("org")) == ("Fault", plan.owner if of_org else None)
    if of_org:
        assert len(await agent.walk("list_labels", **where)) == 1
        assert "pass org" in await agent.error("delete_label", **plan.address, label="Fault")
        assert "unclear" in await agent.error("delete_label", owner=plan.owner, label="Fault")
    assert (await agent.json("delete_label", **where, label="fault"))["deleted"] == "label Fault"
    assert held("name") == []


async def test_milestones_from_creation_to_deletion(agent, plan):
    await agent.json("create_milestone", **plan.address, title="V 1/2", description="D", due_date="2031-12-31")
    assert "already" in await agent.error("create_milestone", **plan.address, title="v 1/2")
    await agent.json("update_milestone", **plan.address, milestone="v 1/2", title="V2", state="closed")
    assert await agent.walk("list_milestones", **plan.address) == []
    (row,) = await agent.walk("list_milestones", **plan.address, state="closed")
    assert (row["title"], row["description"], row["due_date"]) == ("V2", "D", "2031-12-31")
    await agent.json("update_milestone", **plan.address, milestone="v2", due_date="2032-07-01", clear="description")
    (held,) = plan.api("GET", "/milestones?state=all")
    assert (held["state"], held["description"], held["due_on"][:10]) == ("closed", "", "2032-07-01")
    await agent.json("update_milestone", **plan.address, milestone="v2", clear="due_date")
    assert plan.api("GET", f"/milestones/{held['id']}")["due_on"] is None
    await agent.json("delete_milestone", **plan.address, milestone="v2")
    assert plan.api("GET", "/milestones?state=all") == []


async def test_time_is_booked_to_the_right_person_and_issue(agent, connect, gitea, plan, reviewer):
    colleague = await connect(forge=(gitea.url, reviewer.token))
    first, second = ({**plan.address, "index": index} for index in (1, 2))

    def held():
        return sorted((entry["user_name"], entry["time"]) for entry in plan.api("GET", "/times"))

    mine = await agent.json("add_tracked_time", **first, duration="1h30")
    await agent.json("add_tracked_time", **first, duration="1,5")
    await agent.json("add_tracked_time", **first, duration="10m", user="Reviewer")
    await colleague.json("add_tracked_time", **second, duration="0:20", user="me")
    assert "would book it to you" in await colleague.error("add_tracked_time", **first, duration=1, user="developer")
    assert "zero" in await agent.error("add_tracked_time", **first, duration="0m")
    assert held() == [("developer", 5400), ("developer", 5400), ("reviewer", 600), ("reviewer", 1200)]
    for filters, total in [({"limit": 1}, "3h30m"), ({"index": 1}, "3h10m"), ({"user": "reviewer"}, "30m")]:
        assert (await agent.json("list_tracked_times", **plan.address, **filters))["note"] == f"Total: {total}"
    assert await agent.walk("list_tracked_times", **first, since="2100-01-01") == []
    rows = await colleague.walk("list_my_tracked_times", limit=1)
    assert sorted(row["index"] for row in rows if row["repository"].endswith(plan.name)) == [1, 2]

    assert "no tracked time" in await agent.error("delete_tracked_time", **second, time_id=mine["id"])
    await agent.json("delete_tracked_time", **first, time_id=mine["id"])
    assert (await agent.json("reset_tracked_time", **first))["deleted"] == "1h30m of developer on #1"
    assert held() == [("reviewer", 600), ("reviewer", 1200)]
    assert "no time tracked" in await agent.error("reset_tracked_time", **first)

    reader = gitea.add_user("time-reader")
    plan.share(reader, "read")
    seen = await (await connect(forge=(gitea.url, reader.token))).json("list_tracked_times", **first)
    assert not seen["items"] and "only your own" in seen["note"]


async def test_one_stopwatch_runs_at_a_time(agent, developer):
    repo = SeededRepo.create(developer)
    first, second = ({**repo.address, "index": repo.api("POST", "/issues", {"title": t})["number"]} for t in "AB")
    await agent.json("start_stopwatch", **first)
    assert f"running on developer/{repo.name}#1" in await agent.error("start_stopwatch", **second)
    assert "no stopwatch" in await agent.error("stop_stopwatch", **second)
    assert [row["title"] for row in await agent.walk("list_stopwatches")] == ["A"]
    time.sleep(1)  # the forge counts whole seconds
    logged = await agent.json("stop_stopwatch", **first)
    await agent.json("start_stopwatch", **second)
    await agent.json("cancel_stopwatch", **second)
    assert [entry["id"] for entry in repo.api("GET", "/times")] == [logged["id"]]
    assert developer.api("GET", "/user/stopwatches") == []

    repo.api("PATCH", "", {"has_issues": True, "internal_tracker": {"enable_time_tracker": False}})
    for tool, arguments in [("start_stopwatch", first), ("list_tracked_times", repo.address)]:
        assert "time tracking switched off" in await agent.error(tool, **arguments)
