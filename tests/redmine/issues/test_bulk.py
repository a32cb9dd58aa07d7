import hashlib
from datetime import date, timedelta

import pytest

from tests.support.proxy import Answer
from tests.support.redmine import Board
from tests.support.rounds import Overlaps, together


def notes_of(board, issue):
    return [journal["notes"] for journal in board.read(issue)["journals"] if journal["notes"]]


async def test_all_are_checked_before_any_is_written(manager, board):
    first, blocked, blocker = board.add(), board.add(), board.add()
    board.relate(blocker, "blocks", blocked)
    error = await manager.error("updateIssues", issueIds=[first, blocked, 999_999], status="closed", notes="Done")
    assert "No issue was changed" in error and f"#{blocked}: forbidden" in error and "#999999: not found" in error
    assert board.read(first)["journals"] == []
    rows = (await manager.json("updateIssues", issueIds=[first, blocker], status="closed", notes="Done"))["updated"]
    assert [(row["id"], row["changed"]) for row in rows] == [(n, {"status": "Closed"}) for n in (first, blocker)]
    assert [notes_of(board, issue) for issue in (first, blocked, blocker)] == [["Done"], [], ["Done"]]


async def test_an_entry_is_checked_against_what_the_earlier_ones_change(manager, board):
    async def statuses_after(status, *ids):
        await manager.json("updateIssues", issueIds=list(ids), status=status)
        return {board.read(number)["status"]["name"] for number in ids}

    parent, blocked, original = board.add(), board.add(), board.add()
    child, sibling = (board.add(parent_issue_id=parent) for _ in range(2))
    board.relate(parent, "blocks", blocked)
    board.relate(sibling, "duplicates", original)
    for ids in ([child, parent], [parent, child, sibling], [child, blocked]):
        assert "No issue was changed" in await manager.error("updateIssues", issueIds=ids, status="Closed")
    assert await statuses_after("Closed", original, child, parent, blocked) == {"Closed"}
    assert "No issue was changed" in await manager.error("updateIssues", issueIds=[child, parent], status="New")
    assert await statuses_after("New", parent, child) == {"New"}


async def test_a_subtask_that_moves_after_its_parent_loses_nothing(manager, redmine, board):
    parent, target = board.add(), redmine.add_project(with_fields=True)["id"]
    child = board.add(parent_issue_id=parent)
    assert "would erase" in await manager.error("updateIssues", issueIds=[child, parent], projectId=target)
    await manager.json("updateIssues", issueIds=[parent, child], projectId=target)
    assert (board.read(child)["project"]["id"], board.read(child)["parent"]["id"]) == (target, parent)


async def test_a_subtasks_update_is_no_conflict_for_its_parents(manager, board):
    parent = board.add(description="Old")
    child = board.add(description="Old", parent_issue_id=parent)
    change = {"edits": [{"old": "Old", "new": "New"}], "customFields": {"Issue int": 1}, "priority": "High"}
    await manager.json("updateIssues", issueIds=[child, parent], **change)
    assert [board.read(number)["description"] for number in (child, parent)] == ["New", "New"]


async def test_a_call_that_was_cut_off_is_repeated_without_doubling(connect, redmine, board, proxy):
    ids, front = [board.add(description="Steps") for _ in range(3)], proxy(redmine.url)
    front.on("PUT", f"/issues/{ids[1]}.json", lambda request: request.forward() and None, times=1)
    front.on("PUT", f"/issues/{ids[2]}.json", Answer(422, {"errors": ["Busy"]}), times=1)
    agent = await connect(redmine=(front.url, redmine.manager.key))
    call = {"issueIds": ids, "priority": "High", "notes": "Triaged", "edits": [{"old": "Steps", "new": "Steps: none"}]}
    error = await agent.error("updateIssues", **call)
    assert f"Updated: #{ids[0]}. Perhaps updated: #{ids[1]}. #{ids[1]}: outcome unknown" in error
    rows = (await agent.json("updateIssues", **call))["updated"]
    assert ["earlierJournalId" in row for row in rows] == [True, True, False]
    assert [(notes_of(board, n), board.read(n)["description"]) for n in ids] == [(["Triaged"], "Steps: none")] * 3


async def test_independent_issues_overlap_but_their_writes_do_not(connect, redmine, board, proxy):
    first, second, earlier, later = (board.add() for _ in range(4))
    board.relate(earlier, "precedes", later)
    front, overlaps = proxy(redmine.url), Overlaps()
    reading_back = together(3)

    def put(request):
        if str(later) != request.path.removeprefix("/issues/").removesuffix(".json"):
            front.on("GET", request.path, reading_back, times=1)
        return overlaps(request)

    front.on("PUT", "", put)
    agent = await connect(redmine=(front.url, redmine.manager.key))
    ids = [earlier, later, first, second]
    assert [row["id"] for row in (await agent.json("updateIssues", issueIds=ids, notes="Seen"))["updated"]] == ids
    assert [request.path for request in front.requests if request.method == "PUT"][3:] == [f"/issues/{later}.json"]
    assert not overlaps.found and [notes_of(board, issue) for issue in ids] == [["Seen"]] * 4


async def test_one_issue_outside_the_allowlist_stops_them_all(connect, redmine, board):
    inside, outside = board.add(), Board(redmine, redmine.add_project()).add()
    agent = await connect(redmine=(redmine.url, redmine.manager.key), allow=f"redmine:{board.project['identifier']}")
    assert "--allow" in await agent.error("updateIssues", issueIds=[inside, outside], notes="x")
    assert notes_of(board, inside) == []


async def test_edits_keep_what_another_added(manager, board):
    issue = board.add(description="One\r\nTwo")
    await manager.text("getIssue", issueId=issue)
    board.change(issue, description="One\r\nTwo\r\nThree")
    await manager.text("updateIssue", issueId=issue, edits=[{"old": "One\nTwo", "new": "1\n2"}])
    assert board.read(issue)["description"] == "1\r\n2\r\nThree"
    assert "changed since it was read" in await manager.error("updateIssue", issueId=issue, description="Mine")


async def test_files_and_watchers_come_with_the_issue_and_files_with_a_note(manager, redmine, board):
    files = [
        {"filename": "a.log", "content": "A"},
        {"filename": "b.bin", "contentBase64": "AAE=", "description": "Raw"},
    ]
    made = await manager.json("createIssue", projectId=board.id, subject="S", files=files, watchers=["developer"])
    assert [file["sha256"] for file in made["files"]] == [hashlib.sha256(data).hexdigest() for data in (b"A", b"\0\1")]
    await manager.json(
        "updateIssue", issueId=made["id"], notes="Second try", files=[{"filename": "c.log", "content": "C"}]
    )
    held = redmine.admin.api("GET", f"/issues/{made['id']}", params={"include": "attachments,watchers,journals"})[
        "issue"
    ]
    assert [file["filename"] for file in held["attachments"]] == ["a.log", "b.bin", "c.log"]
    assert redmine.developer.id in [watcher["id"] for watcher in held["watchers"]]
    (journal,) = held["journals"]
    assert (journal["notes"], journal["details"][0]["new_value"]) == ("Second try", "c.log")
    assert "is no person" in await manager.error("createIssue", projectId=board.id, subject="T", watchers=["nobody"])
    found = await manager.walk("searchAll", searchQuery="b.bin", projectId=board.id)
    assert [hit["snippet"] for hit in found] == [f"attachment {made['files'][1]['id']}: b.bin Raw"]
    assert len(board.issues()) == 1


async def test_logged_time_can_outlive_its_issue(manager, redmine, board):
    kept, moved, heir = board.add(), board.add(), board.add()
    child = board.add(parent_issue_id=moved)
    entries = [board.post("time_entries", "time_entry", issue_id=n, hours=2, activity_id=9) for n in (kept, child)]
    assert "deleted too" in await manager.error("deleteIssue", issueId=moved, moveTimeTo=child)
    assert (await manager.json("deleteIssue", issueId=kept, keepTime=True))["timeKept"] == "2 h, now on the project"
    await manager.json("deleteIssue", issueId=moved, moveTimeTo=heir)
    held = [redmine.admin.api("GET", f"/time_entries/{entry}")["time_entry"] for entry in entries]
    assert [entry.get("issue", {}).get("id") for entry in held] == [None, heir]


@pytest.fixture(scope="module")
def filed(redmine):
    board = Board(redmine, redmine.add_project())
    ui = board.post("issue_categories", "issue_category", name="ui")
    dates = {"start_date": "2030-01-01", "due_date": "2030-01-10"}
    board.add(subject="A", category_id=ui, watcher_user_ids=[redmine.developer.id], **dates)
    parent = board.add(subject="B", assigned_to_id=redmine.manager.id, tracker_id=2)
    board.add(subject="C", parent_issue_id=parent, priority_id=3)
    board.change(board.add(subject="D"), status_id=5)
    return board, parent


@pytest.mark.parametrize(
    ("filters", "subjects"),
    [
        ({"dueDate": "2030-01-10..2030-02-01"}, "A"),
        ({"dueDate": "<2030-01-10"}, ""),
        ({"dueDate": "none"}, "CB"),
        ({"createdOn": f">={date.today() - timedelta(1)}", "status": "all"}, "DCBA"),
        ({"closedOn": f"{date.today() - timedelta(1)}.."}, "D"),
        ({"category": "UI"}, "A"),
        ({"category": "!ui"}, "CB"),
        ({"parentId": "none"}, "BA"),
        ({"parentId": "PARENT"}, "C"),
        ({"watcher": "developer"}, "A"),
        ({"watcher": "!developer"}, "CB"),
        ({"assignee": "!me"}, "CA"),
        ({"assignee": "!none"}, "B"),
        ({"tracker": "!Feature, Support"}, "CA"),
        ({"status": "!New"}, "D"),
    ],
)
async def test_filters_take_ranges_and_negation(connect, redmine, filed, filters, subjects):
    board, parent = filed
    filters = {name: parent if value == "PARENT" else value for name, value in filters.items()}
    for flags in ({}, {"allow": f"redmine:{board.project['identifier']}"}):
        agent = await connect(redmine=(redmine.url, redmine.manager.key), **flags)
        assert (
            "".join(row["subject"] for row in await agent.walk("listIssues", projectId=board.id, **filters)) == subjects
        )


async def test_a_watcher_is_no_filter_for_one_who_may_not_see_watchers(connect, redmine, filed):
    agent = await connect(redmine=(redmine.url, redmine.reporter.key))
    assert "view_issue_watchers" in await agent.error("listIssues", projectId=filed[0].id, watcher="developer")
