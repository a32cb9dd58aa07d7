"""Reads whose result must not depend on the site's settings, the words in an address, or where the server stands."""

import re
import threading
import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from forgehand.redmine.domain.zones import zone_named
from tests.support.proxy import Answer
from tests.support.redmine import Board


def zone_on_another_day():
    """Redmine's name for it, and the system's."""
    return (
        ("American Samoa", "Pacific/Pago_Pago") if datetime.now(UTC).hour < 10 else ("Tokelau Is.", "Pacific/Fakaofo")
    )


@pytest.fixture
def machine_zone(monkeypatch):
    def change(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()

    yield change
    monkeypatch.undo()
    time.tzset()


async def test_today_is_the_callers(connect, redmine, board, machine_zone):
    user = redmine.abroad
    redmine.add_member(board.project, user, "Manager")
    known_as, zone = zone_on_another_day()
    if datetime.now(UTC).hour == 10:  # no zone of Redmine's is surely on another day
        known_as, zone = "UTC", "UTC"
    today = datetime.now(ZoneInfo(zone)).date()
    for day in (today - timedelta(1), today):
        board.add(start_date=str(day), due_date=str(day))
    for machine, account in ((zone, "UTC"), ("UTC", known_as)):
        machine_zone(machine)
        redmine.ruby(f"User.find({user.id}).pref.update!(time_zone: '{account}')")
        agent = await connect(redmine=(redmine.url, user.key))
        assert (await agent.json("logTime", projectId=board.id, hours=1, activity="Design"))["spentOn"] == str(today)
        logged = await agent.json("logTime", projectId=board.id, hours=2, activity="Design", spentOn="Today")
        assert user.api("GET", f"/time_entries/{logged['id']}")["time_entry"]["spent_on"] == str(today)
        issue = await agent.json(
            "createIssue",
            projectId=board.id,
            subject="today",
            dueDate="TOMORROW",
            customFields={"Issue date": "yesterday", "Issue string": "today"},
        )
        stored = board.read(issue["id"])
        custom = {field["name"]: field["value"] for field in stored["custom_fields"]}
        assert (stored["subject"], stored["due_date"]) == ("today", str(today + timedelta(1)))
        assert (custom["Issue date"], custom["Issue string"]) == (str(today - timedelta(1)), "today")
        days = {"createdOn": "today", "dueDate": f"{today + timedelta(1)}..tomorrow"}
        rows = await agent.walk(
            "listIssues", projectId=board.id, **days, customFields={"Issue date": "yesterday..yesterday"}
        )
        assert issue["id"] in [row["id"] for row in rows]
        summary = await agent.json("getProjectSummary", projectId=board.id)
        assert summary["overdue"] == 1 and str(today) in summary["scope"]


@pytest.mark.parametrize("zone", ["American Samoa", "Eastern Time (US & Canada)", "UTC", "Tokelau Is."])
async def test_a_day_is_that_day_in_every_zone(connect, redmine, board, zone):
    user = redmine.abroad
    redmine.add_member(board.project, user, "Manager")
    redmine.ruby(f"User.find({user.id}).pref.update!(time_zone: '{zone}')")
    agent = await connect(redmine=(redmine.url, user.key))
    days = ["2020-05-04", "2020-05-05", "2020-05-06"]
    for day in days:
        issue = board.add(start_date=day, due_date=day, custom={"Issue date": day})
        await agent.json("logTime", issueId=issue, hours=1, activity="Design", spentOn=day)
    for asked, found in [(days[1], days[1:2]), (f"<{days[1]}", days[:1]), (f">{days[1]}", days[2:])]:
        assert [row["dueDate"] for row in await agent.walk("listIssues", projectId=board.id, dueDate=asked)] == found
    custom = await agent.walk("listIssues", projectId=board.id, customFields={"Issue date": days[1]}, dueDate="any")
    entries = await agent.walk("listTimeEntries", projectId=board.id, since=days[1], until=days[1])
    assert [row["dueDate"] for row in custom] == [row["spentOn"] for row in entries] == days[1:2]


@pytest.mark.parametrize(
    ("account", "machine", "zone", "pages"),
    [
        ("Tokelau Is.", "UTC", "Pacific/Fakaofo", True),
        ("Eastern Time (US & Canada)", "Asia/Tokyo", "America/New_York", True),
        ("Berlin", "UTC", "Europe/Berlin", True),
        ("", "Asia/Tokyo", "Asia/Tokyo", True),
        ("American Samoa", "UTC", "Pacific/Pago_Pago", False),
    ],
)
async def test_a_day_begins_and_ends_in_the_callers_zone(
    connect, proxy, redmine, board, machine_zone, account, machine, zone, pages
):
    user, front, day = redmine.abroad, proxy(redmine.url), "2021-07-07"
    redmine.add_member(board.project, user, "Manager")
    redmine.ruby(f"User.find({user.id}).pref.update!(time_zone: '{account}')")
    machine_zone(machine)
    if not pages:
        front.on("GET", r"(?<!\.json)$", Answer(403))
    midnight, ids = datetime(2021, 7, 7, tzinfo=ZoneInfo(zone)).timestamp(), []
    for seconds in (-1, 0, 86_399, 86_400):
        ids.append(board.add())
        at = f"Time.at({midnight + seconds})"
        redmine.ruby(f"Issue.find({ids[-1]}).update_columns(created_on: {at}, updated_on: {at})")
    agent = await connect(redmine=(front.url, user.key))
    activity = await agent.json("getActivity", projectId=board.id, since=day, until=day)
    assert [event["issueId"] for event in activity["events"]] == ids[1:3]
    rows = await agent.walk("listIssues", projectId=board.id, createdOn=day, sort="id")
    assert [row["id"] for row in rows] == ids[1:3]
    if pages:
        assert {row["createdOn"] for row in rows} == {day}


async def test_each_of_redmines_zones_keeps_its_own_time(redmine):
    zones = redmine.ruby("ActiveSupport::TimeZone.all.map { |zone| [zone.name, zone.to_s, zone.tzinfo.name] }")
    assert len(zones) > 100
    for name, label, standard in zones:
        for month in (1, 7):
            start = datetime(datetime.now(UTC).year, month, 15, tzinfo=ZoneInfo(standard))
            assert zone_named(name, label).start_of(start.date()) == start, name


async def test_without_a_zone_the_day_is_that_of_redmines_server(connect, redmine, board, machine_zone):
    machine_zone("UTC")
    issue = board.add()
    redmine.ruby("$zone_before = ENV['TZ']; ENV['TZ'] = 'Asia/Tokyo'")
    try:
        redmine.ruby(f"Issue.find({issue}).update_columns(created_on: Time.local(2021, 7, 7, 1))")
        agent = await connect(redmine=(redmine.url, redmine.manager.key))
        activity = await agent.json("getActivity", projectId=board.id, since="2021-07-07", until="2021-07-07")
    finally:
        redmine.ruby("ENV['TZ'] = $zone_before")
    assert activity["counts"] == {"created": 1}


async def test_a_reused_identifier_shows_only_the_new_project(connect, redmine):
    identifier = f"reused-{time.time_ns()}"
    agent = await connect(redmine=(redmine.url, redmine.manager.key), allow=f"redmine:{identifier}")
    for word in ("Former", "Latter"):
        board = Board(redmine, redmine.add_project(identifier=identifier, description=word))
        board.add(subject=word)
        board.post("versions", "version", name=word)
        redmine.admin.api("PUT", f"/projects/{board.id}/wiki/Page", {"wiki_page": {"text": word}})
        at = {"projectId": identifier}
        replies = [await agent.text(tool, **at) for tool in ("getProject", "listIssues", "listVersions")]
        replies.append(await agent.text("getWikiPage", **at, pageTitle="Page"))
        assert [{"Former", "Latter"} & set(re.findall(r"\w+", reply)) for reply in replies] == [{word}] * 4
        redmine.ruby(f"Project.find({board.id}).destroy.id")


async def test_updated_since_keeps_its_time_of_day(manager, redmine, board):
    morning, evening = board.add(), board.add()
    for issue, hour in ((morning, 8), (evening, 20)):
        redmine.ruby(f"Issue.find({issue}).update_columns(updated_on: Time.utc(2020, 5, 5, {hour}))")
    for since, found in [("2020-05-05 12:00", [evening]), ("2020-05-05T12:00+05:00", [evening, morning])]:
        assert [row["id"] for row in await manager.walk("listIssues", projectId=board.id, updatedSince=since)] == found


async def test_subprojects_count_whatever_the_site_shows(manager, redmine, board, setting):
    setting("display_subprojects_issues", 0)
    issue = Board(redmine, redmine.add_project(parent_id=board.id)).add()
    await manager.json("logTime", issueId=issue, hours=1, activity="Design")
    assert [row["id"] for row in await manager.walk("listIssues", projectId=board.id)] == [issue]
    assert [row["issueId"] for row in await manager.walk("listTimeEntries", projectId=board.id)] == [issue]


async def test_a_renamed_page_is_no_login_page(manager, redmine):
    project = redmine.add_project(identifier=f"auth-login-{time.time_ns()}")
    path = f"/projects/{project['id']}/wiki/Old"
    redmine.admin.api("PUT", path, {"wiki_page": {"text": "Text"}})
    for old, new in (("Old", "Lessons"), ("Lessons", "Login")):
        await manager.json("renameWikiPage", projectId=project["id"], pageTitle=old, newTitle=new)
        assert f"is now {new}" in await manager.error("getWikiPage", projectId=project["id"], pageTitle=old)


async def test_hours_that_are_spent_are_not_left(manager, board):
    for spent in (4.5, 1):
        await manager.json("logTime", issueId=board.add(estimated_hours=3, status_id=3), hours=spent, activity="Design")
    assert (await manager.walk("getWorkload", projectId=board.id))[0]["remainingHours"] == 2


async def test_a_long_list_asks_for_a_few_pages_at_a_time(connect, proxy):
    stub, lock, waiting, most = proxy(), threading.Lock(), [], []

    def page(request):
        waiting.append(request)
        with lock:  # as a server with one worker
            most.append(len(waiting))
            time.sleep(0.002)
            waiting.pop()
        entry = {"id": 1, "hours": 1, "spent_on": "2031-01-01"}
        return Answer(body={"time_entries": [entry] * int(request.query["limit"]), "total_count": 12_000})

    stub.on("GET", "/time_entries", page)
    agent = await connect(redmine=(stub.url,))
    assert (await agent.json("listTimeEntries"))["note"] == "Total hours: 12000.0" and max(most) <= 4


async def test_a_look_up_that_fails_names_its_field(connect, proxy, redmine, board):
    front = proxy(redmine.url)
    front.on("GET", "/(issue_priorities|memberships|versions)", Answer(500))
    agent = await connect(redmine=(front.url, redmine.manager.key))
    for field in ("priority", "assignee", "version"):
        for tool, more in (("listIssues", {}), ("createIssue", {"subject": "A"})):
            assert f"Could not look up {field}" in await agent.error(tool, projectId=board.id, **more, **{field: "One"})


async def test_a_list_does_not_wait_for_a_look_up_of_its_project(connect, proxy, redmine, board):
    front, issue = proxy(redmine.url), board.add()
    agent = await connect(redmine=(front.url, redmine.manager.key))
    for project in (board.id, board.project["identifier"]):
        assert [row["id"] for row in await agent.walk("listIssues", projectId=project, assignee="none")] == [issue]
    assert not [request for request in front.requests if request.path.startswith("/projects/")]


async def test_a_list_takes_a_projects_name_that_could_be_an_identifier(manager, redmine):
    project = redmine.add_project(name=f"name{time.time_ns()}")
    issue = Board(redmine, project).add()
    assert [row["id"] for row in await manager.walk("listIssues", projectId=project["name"])] == [issue]


async def test_a_revoked_right_ends_with_the_next_call(connect, redmine, board):
    user = redmine.add_user(f"guest-{time.time_ns()}")
    membership = redmine.add_member(board.project, user, "Manager")["membership"]["id"]
    agent = await connect(redmine=(redmine.url, user.key))
    assert await agent.text("listActivities", projectId=board.id)
    redmine.admin.api("DELETE", f"/memberships/{membership}")
    assert "forbidden" in await agent.error("listActivities", projectId=board.id)
