"""Undoing writes to Redmine's issues. FORGEHAND_TEST_ROUNDS makes the random run longer."""

import asyncio
import json
import os
import random
import subprocess
import sys
import threading

import pytest

from tests.support.redmine import Board, custom_values

CALL = [sys.executable, "-m", "forgehand", "call"]


@pytest.fixture
def board(redmine):
    return Board(redmine, redmine.add_project(with_fields=True))


@pytest.fixture
async def manager(connect, redmine):
    return await connect(redmine=(redmine.url, redmine.manager.key), access="write")


def fields(board, issue_id):
    issue = board.read(issue_id)
    kept = {name: value for name, value in issue.items() if name not in ("journals", "updated_on", "closed_on")}
    return kept | {"custom_fields": custom_values(issue), "description": issue["description"] or ""}


def environment(url, key):
    return {**os.environ, "REDMINE_URL": url, "REDMINE_API_KEY": key, "FORGEHAND_ACCESS": "write"}


def call(env, *arguments):
    done = subprocess.run([*CALL, *arguments], env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def priorities(board):
    issues = board.site.admin.api("GET", f"/projects/{board.id}/issues", params={"limit": 100})["issues"]
    return {issue["id"]: issue["priority"]["name"] for issue in issues}


async def test_a_wrong_value_on_30_issues_is_previewed_shown_and_put_back_by_another_process(manager, redmine, board):
    ids = [board.add(priority_id=1 + number % 3) for number in range(30)]
    before = priorities(board)
    preview = await manager.json("updateIssues", issueIds=ids, priority="Immediate", dryRun=True)
    assert preview["dryRun"] and [row["before"]["priority"] for row in preview["planned"]] == [before[n] for n in ids]
    assert priorities(board) == before
    reply = await manager.json("updateIssues", issueIds=ids, priority="Immediate")
    assert {row["id"]: row["was"]["priority"] for row in reply["updated"]} == before
    report = json.loads(call(environment(redmine.url, redmine.manager.key), "undo_change"))
    assert len(report["undone"]) == 30 and priorities(board) == before


async def test_a_kill_in_mid_write_leaves_an_entry_that_can_be_undone(redmine, board, proxy):
    ids = [board.add(priority_id=1 + number % 3) for number in range(30)]
    before = priorities(board)
    front, stored = proxy(redmine.url), threading.Event()

    def store_and_hang(request):
        request.forward()
        stored.set()
        front.silence(request)

    front.on("PUT", f"/issues/{ids[4]}.json", store_and_hang, times=1)
    env = environment(front.url, redmine.manager.key)
    command = [*CALL, "updateIssues", f"issueIds={ids}", "priority=Immediate", "notes=Oops"]
    with subprocess.Popen(command, env=env) as process:
        arrived = await asyncio.to_thread(stored.wait, 120)
        process.kill()
    sent = [request for request in front.requests if request.method == "PUT"]
    assert arrived and 1 < list(priorities(board).values()).count("Immediate") == len(sent) < 30
    assert "outcome unknown" in call(env, "list_my_changes")
    call(env, "undo_change")
    assert priorities(board) == before
    assert not any(journal["notes"] for number in ids[:5] for journal in board.read(number)["journals"])


async def test_every_field_comes_back_and_the_undo_can_be_undone(manager, redmine, board):
    version = board.post("versions", "version", name="Spring")
    board.post("issue_categories", "issue_category", name="Pumps")
    custom = {"Issue list": "Red", "Issue enumeration": board.choice("Issue enumeration", "Gold"), "Issue bool": "0"}
    issue, parent = board.add(custom, fixed_version_id=version, description="A\nB", estimated_hours=1.5), board.add()
    before = fields(board, issue)
    new = {"subject": "New", "description": "C", "status": "Resolved", "priority": "High", "assignee": "me"}
    new |= {"category": "Pumps", "parentId": parent, "dueDate": "2099-01-01", "doneRatio": 50, "estimatedHours": 3}
    custom = {"Issue list": None, "Issue enumeration": "Silver", "Issue bool": True, "Issue user": "me"}
    reply = await manager.json("updateIssue", issueId=issue, clear=["version"], customFields=custom, notes="Hi", **new)
    assert (reply["was"]["version"], reply["was"]["customFields.Issue enumeration"]) == ("Spring", "Gold")
    after = fields(board, issue)
    report = await manager.json("undo_change")
    assert report["caveats"] == [f"issue #{issue}: What Redmine changed on #{parent} may stay after an undo"]
    assert fields(board, issue) == before
    assert not any(journal["notes"] for journal in board.read(issue)["journals"])
    await manager.json("undo_change", change_id=(await manager.json("list_my_changes"))["items"][0]["id"])
    assert fields(board, issue) == after


async def test_a_move_comes_back_with_what_it_erased_unless_that_erases_later_work(manager, redmine, board):
    category = board.post("issue_categories", "issue_category", name="Pumps")
    issue, related = board.add({"Issue string": "Kept"}, category_id=category), board.add()
    before = fields(board, issue)
    board.relate(issue, "relates", related)
    other = Board(redmine, redmine.add_project(tracker_ids=[2]))
    reply = await manager.json("updateIssue", issueId=issue, projectId=other.id, acceptLoss=True)
    assert f"to #{related} is not brought back" in reply["cannotUndo"]
    assert (await manager.json("undo_change"))["left"] == [f"issue #{issue}: {reply['cannotUndo']}"]
    assert fields(board, issue) == before

    await manager.json("updateIssue", issueId=issue, projectId=other.id, acceptLoss=True, subject="Moved")
    board.change(issue, fixed_version_id=other.post("versions", "version", name="Theirs"))
    assert "would erase" in (await manager.json("undo_change"))["left"][0]
    now = board.read(issue)
    assert (now["subject"], now["fixed_version"]["name"]) == ("Seeded", "Theirs")


async def test_impossible_fields_do_not_hold_back_the_rest(redmine_agent, redmine, board):
    version, leaver = board.post("versions", "version", name="Spring"), redmine.add_user(f"leaver{board.id}")
    redmine.add_member(board.project, leaver, "Developer")
    issue = board.add(fixed_version_id=version, assigned_to_id=leaver.id, start_date="2030-01-01")
    new = {"status": "Closed", "subject": "Wrong", "startDate": "2020-01-01", "notes": "Done"}
    reply = await redmine_agent.json("updateIssue", issueId=issue, clear=["version", "assignee"], **new)
    assert reply["cannotUndo"] == "This user may not go back from Closed to New; This user may not remove a note"
    redmine.admin.api("PUT", f"/versions/{version}", {"version": {"status": "closed"}})
    redmine.admin.api("PUT", f"/users/{leaver.id}", {"user": {"status": 3}})
    board.change(issue, due_date="2021-01-01")
    report = await redmine_agent.json("undo_change")
    assert report["undone"][0]["restored"] == {"subject": "Seeded"} and board.read(issue)["subject"] == "Seeded"
    assert {line.split(": ")[1] for line in report["left"][1:]} == {"status", "version", "assignee", "startDate"}


async def test_only_full_access_makes_a_private_issue_visible_again(manager, connect, redmine, board):
    issue = board.add()
    await manager.json("updateIssue", issueId=issue, private=True)
    assert "--access full" in await manager.error("undo_change") and board.read(issue)["is_private"]
    await (await connect(redmine=(redmine.url, redmine.manager.key))).json("undo_change")
    assert not board.read(issue)["is_private"]


async def test_a_new_issue_is_closed_unless_someone_has_worked_on_it(manager, redmine, board):
    used = (await manager.json("createIssue", projectId=board.id, subject="Used"))["id"]
    board.change(used, notes="Mine now")
    assert "has worked on it" in await manager.error("undo_change")
    board.add(parent_issue_id=used)
    await manager.json("copyIssue", issueId=used)
    assert (await manager.json("undo_change"))["undone"][0]["did"] == "closed"
    assert [issue["status"]["name"] for issue in board.issues()] == ["Rejected", "Rejected", "New", "New"]


async def test_an_edited_note_gets_its_text_back_and_is_not_removed(manager, connect, redmine, board):
    issue = board.add()
    journal = (await manager.json("updateIssue", issueId=issue, notes="First"))["journalId"]
    admin = await connect(redmine=(redmine.url, redmine.admin.key))
    await admin.json("updateIssueNote", issueId=issue, journalId=journal, notes="Second", privateNotes=True)
    assert "was not undone" in await manager.error("undo_change")
    await admin.json("undo_change")
    assert [(raw["notes"], raw["private_notes"]) for raw in board.read(issue)["journals"]] == [("First", False)]


@pytest.mark.parametrize("text", ["Two\nlines", 'A "quote"] and a \\'])
async def test_any_text_may_stand_beside_a_field_whose_label_is_on_the_page(manager, board, text):
    issue = board.add({"Issue text": text, "Issue enumeration": board.choice("Issue enumeration", "Gold")})
    assert "Gold" in json.dumps(await manager.json("getIssue", issueId=issue))


async def test_rows_and_undos_show_labels_to_a_new_process(redmine, board):
    custom = {"Issue enumeration": board.choice("Issue enumeration", "Gold"), "Issue bool": "0", "Issue text": "a\nb"}
    issue, env = board.add(custom), environment(redmine.url, redmine.manager.key) | {"FORGEHAND_FORMAT": "json"}
    new = json.dumps({"Issue enumeration": None, "Issue bool": True, "Issue text": "c"})
    call(env, "updateIssue", f"issueId={issue}", "tracker=Feature", f"customFields={new}")
    changed = json.loads(call(env, "list_my_changes"))["items"][0]["changed"]
    assert "enumeration: Gold → none" in changed and "bool: No → Yes" in changed
    restored = json.loads(call(env, "undo_change"))["undone"][0]["restored"]
    assert (restored["customFields.Issue enumeration"], restored["customFields.Issue bool"]) == ("Gold", "No")


async def test_rows_say_what_was_done(manager, board):
    ids = [(await manager.json("createIssue", projectId=board.id, subject="Pump"))["id"], board.add(), board.add()]
    await manager.json("logTime", issueId=ids[0], hours="1h30", activity="Design")
    await manager.json("updateIssues", issueIds=ids, priority="High", notes="Soon")
    bulk, time, made = (await manager.json("list_my_changes", limit=3))["items"]
    assert bulk["target"].endswith("issues #{}, #{}, #{} and 3 notes".format(*ids))
    assert (time["changed"], made["changed"]) == (f"made: 1.5 h on #{ids[0]}", "made: Pump")
    board.change(ids[0], subject="Theirs")
    await manager.json("updateIssue", issueId=ids[1], subject="Ours")
    board.change(ids[1], subject="Theirs")
    refusal = await manager.error("undo_change")
    assert "to Theirs; before the call it was Seeded" in refusal and "earlier change, pass its change_id" in refusal


async def test_an_undo_says_only_what_is_true_of_a_followers_dates(manager, board):
    first, second = (board.add(start_date="2031-03-03", due_date="2031-03-04") for _ in "ab")
    await manager.json("addIssueRelation", issueId=first, relatedIssueId=second, relationType="precedes")
    moved = board.read(second)["start_date"]
    await manager.json("updateIssue", issueId=first, dueDate="2031-03-11")
    report = await manager.json("undo_change")
    assert "left" not in report and "may stay" in report["caveats"][0]
    assert "the dates that it moved stay" in (await manager.json("undo_change"))["caveats"][0]
    assert board.read(second)["start_date"] == moved != "2031-03-03"


@pytest.mark.parametrize("when", ["before the undo's write", "before our read-back"])
async def test_a_write_at_the_same_moment_is_kept(connect, redmine, board, proxy, when):
    issue, front = board.add(), proxy(redmine.url)
    agent = await connect(redmine=(front.url, redmine.manager.key))

    def with_theirs(request):
        answer = request.forward() if when == "before our read-back" else None
        board.change(issue, subject="Theirs")
        return answer or request.forward()

    if when == "before the undo's write":
        await agent.json("updateIssue", issueId=issue, subject="Ours")
    front.on("PUT", "/issues/", with_theirs, times=1)
    if when == "before our read-back":
        await agent.error("updateIssue", issueId=issue, subject="Ours")
    assert "same moment" in await agent.error("undo_change")
    assert board.read(issue)["subject"] == "Theirs"


@pytest.mark.parametrize("seed", range(int(os.environ.get("FORGEHAND_TEST_ROUNDS", "1"))))
async def test_no_undo_loses_another_users_write(manager, board, seed):
    """Every value is written once, so a field that still holds ours has not been written since."""
    chance = random.Random(seed)
    names = ["subject", "description", "estimatedHours", "Issue string"]
    ids = [board.add(), board.add()]
    string_id = board.field("Issue string")

    def held():
        state = {}
        for number in ids:
            issue = board.read(number)
            values = [issue["subject"], issue["description"], issue["estimated_hours"]]
            values.append(custom_values(issue).get("Issue string"))
            state |= {(number, name): value or None for name, value in zip(names, values, strict=True)}
        return state

    model, changes = held(), {}
    for step in range(1, 19):
        targets = chance.sample(ids, chance.randint(1, 2))
        new = {name: step if name == "estimatedHours" else f"Text {step}" for name in chance.sample(names, 2)}
        written = {(number, name): value for number in targets for name, value in new.items()}
        actor = chance.choice(["we", "they", "undo"]) if changes else "we"
        custom = new.pop("Issue string", None)
        if actor == "we":
            for number in targets:  # a description that they have changed must be read before it is replaced
                await manager.json("getIssue", issueId=number)
            await manager.json(
                "updateIssues", issueIds=targets, customFields=custom and {"Issue string": custom}, **new
            )
            change_id = (await manager.json("list_my_changes", limit=1))["items"][0]["id"]
            changes[change_id] = {key: (model[key], value) for key, value in written.items()}
            model |= written
        elif actor == "they":
            body = {name.replace("Hours", "_hours"): value for name, value in new.items()}
            for number in targets:
                board.change(number, custom_field_values={string_id: custom} if custom else {}, **body)
            model |= written
        else:
            change_id = chance.choice(list(changes))
            back = {key: old for key, (old, ours) in changes.pop(change_id).items() if model[key] == ours}
            result = await manager.client.call_tool("undo_change", {"change_id": change_id})
            assert result.is_error == (not back), result.content[0].text
            model |= back
        assert held() == model, f"step {step}: {actor}"
