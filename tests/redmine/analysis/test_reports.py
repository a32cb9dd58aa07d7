from datetime import UTC, datetime, timedelta

from tests.support.redmine import Board

YESTERDAY = str(datetime.now(UTC).date() - timedelta(1))


async def test_activity_is_what_moved_in_the_period(manager, redmine, board):
    old, quiet = board.add(subject="Old"), board.add(subject="Quiet")
    board.change(old, notes="Long ago")
    redmine.ruby(f"Issue.where(id: [{old}, {quiet}]).update_all(created_on: 9.days.ago, updated_on: 9.days.ago)")
    redmine.ruby(f"Journal.where(journalized_id: {old}).update_all(created_on: 9.days.ago)")
    below = Board(redmine, redmine.add_project(parent_id=board.id)).add(subject="Below")
    for change in ({"assigned_to_id": redmine.developer.id}, {"status_id": 5, "notes": "Fixed"}, {"status_id": 2}):
        redmine.manager.api("PUT", f"/issues/{old}", {"issue": change})
    reply = await manager.json("getActivity", projectId=board.id, since=YESTERDAY)
    assert reply["counts"] == {"created": 1, "reassigned": 1, "closed": 1, "noted": 1, "reopened": 1}
    events = sorted(reply["events"], key=lambda event: event["issueId"])
    assert [(event["issueId"], event["by"], event["what"], event.get("note")) for event in events] == [
        (old, redmine.manager.name, [f"assignee: +{redmine.developer.name}"], None),
        (old, redmine.manager.name, ["closed", "status: New → Closed"], "Fixed"),
        (old, redmine.manager.name, ["reopened", "status: Closed → In Progress"], None),
        (below, "Redmine Admin", ["created"], None),
    ]
    earlier = await manager.json("getActivity", projectId=board.id, since="2001-01-01", until=YESTERDAY)
    assert earlier["counts"] == {"created": 2, "noted": 1}


async def test_hours_are_grouped_over_all_pages(manager, redmine, board):
    issue = board.add(subject="Pump")
    redmine.ruby(f"""
        TimeEntry.insert_all((0...150).map do |n|
          day = Date.new(2026, 1, 1) + n % 6
          {{project_id: {board.id}, issue_id: n < 30 ? {issue} : nil, hours: 1 / 3.0, activity_id: 8 + n % 2,
           spent_on: day, user_id: n < 90 ? {redmine.developer.id} : {redmine.manager.id}, author_id: 1,
           tyear: 2026, tmonth: 1, tweek: day.cweek, created_on: Time.now, updated_on: Time.now}}
        end) && nil""")

    async def totals(by):
        return {
            row["group"]: row["hours"] for row in await manager.walk("listTimeEntries", projectId=board.id, groupBy=by)
        }

    assert await totals("person") == {redmine.developer.name: 30, redmine.manager.name: 20}
    assert await totals("issue") == {"no issue": 40, f"#{issue} Pump": 10}
    assert await totals("activity") == {"Design": 25, "Development": 25}
    assert await totals("week") == {"2026-W01 from 2025-12-29": 33.33, "2026-W02 from 2026-01-05": 16.67}
    assert list(await totals("day")) == [f"2026-01-0{day}" for day in range(1, 7)]
