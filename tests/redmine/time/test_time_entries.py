from fractions import Fraction

import pytest

from forgehand.core.records import converted
from forgehand.redmine.records import RawTimeEntry
from forgehand.redmine.tools.time.reading import hours_of


@pytest.fixture
def issue(redmine, project):
    return redmine.manager.api("POST", "/issues", {"issue": {"project_id": project["id"], "subject": "Pump"}})["issue"]


def held(redmine, project):
    return redmine.admin.api("GET", f"/projects/{project['id']}/time_entries")["time_entries"]


def _hours(sent):
    return hours_of(converted(RawTimeEntry, {"hours": sent}))


def test_whole_minutes_survive_rounding():
    assert all(_hours(round(minutes / 60, 2)) == Fraction(minutes, 60) for minutes in range(1500))
    assert [_hours(sent) for sent in ("3/2", 0.01)] == [Fraction(3, 2), Fraction(1, 100)]


async def test_time_is_logged_as_typed_and_added_up(redmine_agent, redmine, project, issue):
    on_issue, in_project = {"issueId": issue["id"], "activity": "design"}, {"projectId": project["identifier"]}
    for hours, day in (("1h30", "2024-03-01"), ("1:30", "2 March 2024"), ("1,5", "2024/3/3")):
        await redmine_agent.json("logTime", **on_issue, hours=hours, spentOn=day)
    for _ in range(3):
        await redmine_agent.json("logTime", **in_project, hours="20 min", activity="Development", comments="Größe")
    for arguments, reason in (
        (on_issue | {"spentOn": "03/04/2024"}, "YYYY-MM-DD"),
        (on_issue | {"activity": "Napping"}, "Choose from: Design, Development"),
        (on_issue | {"user": "Reporter"}, "log_time_for_other_users"),
        (in_project, "The activities here: Design, Development"),
        ({}, "Pass issueId or projectId"),
    ):
        assert reason in await redmine_agent.error("logTime", **arguments, hours=1)
    assert sorted(entry["hours"] for entry in held(redmine, project)) == [0.33] * 3 + [1.5] * 3
    for filters, count, total in (
        ({"limit": 2}, 6, 5.5),
        ({"issueId": issue["id"], "user": "me"}, 3, 4.5),
        ({"activity": "development"}, 3, 1.0),
        ({"since": "2 Mar 2024", "until": "2024-03-03"}, 2, 3.0),
        ({"until": "2024-03-01"}, 1, 1.5),
        ({"user": "Manager"}, 0, 0.0),
    ):
        page = await redmine_agent.json("listTimeEntries", **in_project, **filters)
        assert (page["total"], page["note"]) == (count, f"Total hours: {total}")
    assert len({row["id"] for row in await redmine_agent.walk("listTimeEntries", **in_project, limit=4)}) == 6
    for scope in ({}, in_project):
        assert [a["name"] for a in await redmine_agent.walk("listActivities", **scope)] == ["Design", "Development"]


async def test_an_entry_is_corrected_and_deleted(redmine_agent, connect, redmine, project, issue):
    manager = await connect(redmine=(redmine.url, redmine.manager.key))
    logged = await redmine_agent.json("logTime", projectId=project["id"], hours=0.123, activity="Design", comments="x")
    entry = {"timeEntryId": logged["id"]}
    assert "forbidden" in await redmine_agent.error("updateTimeEntry", **entry, hours=2)
    await manager.json("updateTimeEntry", **entry, hours="2h", issueId=issue["id"], user="me", clear=["comments"])
    (now,) = held(redmine, project)
    assert (now["hours"], now["issue"]["id"], now["user"]["id"]) == (2, issue["id"], redmine.manager.id)
    assert not now["comments"]
    assert "issueId" not in await manager.json("updateTimeEntry", **entry, clear=["issueId"])
    assert "2.0 h by Manager Account" in await manager.text("deleteTimeEntry", **entry)
    assert held(redmine, project) == []


async def test_a_lost_reply_logs_once_and_an_earlier_twin_is_no_proof(connect, proxy, redmine, project):
    between = proxy(redmine.url)
    agent = await connect(redmine=(between.url, redmine.developer.key))
    entry = {"projectId": project["id"], "hours": "45m", "activity": "Design"}
    between.on("POST", "/time_entries", lambda request: request.forward() and None)
    said = await agent.error("logTime", **entry)
    between.on("POST", "/time_entries", lambda request: None)
    assert "has not shown up" in await agent.error("logTime", **entry)
    (logged,) = held(redmine, project)
    assert f"Found a possible duplicate: time entry {logged['id']}" in said


async def test_the_total_covers_every_page_of_entries(redmine_agent, redmine, project):
    row = f"project_id: {project['id']}, user_id: 1, author_id: 1, activity_id: TimeEntryActivity.first.id"
    day = "spent_on: '2024-01-01', tyear: 2024, tmonth: 1, tweek: 1, created_on: Time.now, updated_on: Time.now"
    redmine.ruby(f"TimeEntry.insert_all((1..250).map {{ |n| {{{row}, {day}, hours: n / 60.0}} }}); nil")
    page = await redmine_agent.json("listTimeEntries", projectId=project["id"])
    assert (page["total"], page["note"]) == (250, f"Total hours: {round(sum(range(251)) / 60, 2)}")
    assert page["note"] in await redmine_agent.text("listTimeEntries", projectId=project["id"])
