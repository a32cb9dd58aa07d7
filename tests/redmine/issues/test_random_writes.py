"""Random writes, as random roles, under random workflow rules. FORGEHAND_TEST_ROUNDS makes the run longer.

Each must be stored as asked, or refused with nothing changed, or end in an error that lists exactly what changed.
"""

import json
import os
import random
import re
import secrets

import pytest

from tests.support.redmine import Board, custom_values

WRITES_PER_ROUND = 12
PERMISSIONS = [
    "add_issues",
    "edit_issues",
    "edit_own_issues",
    "add_issue_notes",
    "set_issues_private",
    "set_own_issues_private",
    "set_notes_private",
    "manage_subtasks",
]
STATUSES = ["New", "In Progress", "Resolved", "Closed"]
RULED = [
    "subject",
    "description",
    "priority_id",
    "assigned_to_id",
    "category_id",
    "fixed_version_id",
    "start_date",
    "due_date",
    "estimated_hours",
    "done_ratio",
    "is_private",
    "tracker_id",
    "parent_issue_id",
]
CUSTOM = {
    "Issue string": ["true", "none", "7"],
    "Issue bool": ["1", "0"],
    "Issue int": ["1", "2"],
    "Issue list": ["Red", "Blue"],
}
RULES = """
role = Role.create!(name: '%(name)s', permissions: %(permissions)s + %%w[view_issues], issues_visibility: 'all')
%(moves)s.each do |tracker, from, to|
  old = IssueStatus.find_by(name: from)&.id || 0
  WorkflowTransition.create!(role: role, tracker_id: tracker, old_status_id: old,
                             new_status: IssueStatus.find_by(name: to))
end
%(rules)s.each do |tracker, status, field, rule|
  WorkflowPermission.create!(role: role, tracker_id: tracker, old_status: IssueStatus.find_by(name: status),
                             field_name: field, rule: rule)
end
role.id
"""


def state_of(issue):
    named = {"tracker": "tracker", "status": "status", "priority": "priority", "assignee": "assigned_to"}
    named |= {"version": "fixed_version", "category": "category"}
    plain = {"subject": "subject", "description": "description", "startDate": "start_date", "dueDate": "due_date"}
    plain |= {"estimatedHours": "estimated_hours", "doneRatio": "done_ratio", "private": "is_private"}
    state = {name: issue.get(key, {}).get("name") for name, key in named.items()}
    state |= {name: issue[key].strip() if isinstance(issue[key], str) else issue[key] for name, key in plain.items()}
    state |= {f"customFields.{name}": custom_values(issue).get(name) for name in CUSTOM}
    notes = [journal for journal in issue["journals"] if journal["notes"]]
    state["notes"] = notes[-1]["notes"].strip() if notes else None
    return {name: None if value == "" else value for name, value in state.items()} | {
        "parentId": issue.get("parent", {}).get("id")
    }


def random_role(chance, board):
    field_ids = [str(board.field(name)) for name in CUSTOM]
    moves = [[t, a, b] for t in (1, 2) for a in ["", *STATUSES] for b in STATUSES if a != b and chance.random() < 0.6]
    rules = [
        [tracker, status, field, chance.choice(["readonly", "readonly", "readonly", "required"])]
        for tracker in (1, 2)
        for status in STATUSES
        for field in RULED + field_ids
        if chance.random() < (0.3 if field == "is_private" else 0.1)
    ]
    name, permissions = f"Role {secrets.token_hex(4)}", [p for p in PERMISSIONS if chance.random() < 0.85]
    values = {"permissions": permissions, "moves": moves, "rules": rules}
    board.site.roles[name] = board.site.ruby(RULES % ({k: json.dumps(v) for k, v in values.items()} | {"name": name}))
    return name


def random_fields(chance, board, parent, text):
    choices = {
        "subject": [text, "none"],
        "description": [text, "none"],
        "tracker": ["Bug", "Feature"],
        "status": STATUSES,
        "priority": ["Low", "Urgent"],
        "assignee": [board.site.developer.name],
        "version": ["Spring"],
        "category": ["Engine"],
        "startDate": ["2031-03-03", "2031-03-20"],
        "dueDate": ["2031-03-10", "2031-03-30"],
        "estimatedHours": [1.5, 3],
        "doneRatio": [0, 50],
        "private": [True, True, False],
        "parentId": [parent],
        "notes": [text],
    } | {f"customFields.{name}": values for name, values in CUSTOM.items()}
    return {name: chance.choice(choices[name]) for name in chance.sample(sorted(choices), chance.randint(1, 5))}


def as_arguments(asked):
    custom = {name.partition(".")[2]: value for name, value in asked.items() if "." in name}
    return {name: value for name, value in asked.items() if "." not in name} | {"customFields": custom}


@pytest.mark.parametrize("seed", range(int(os.environ.get("FORGEHAND_TEST_ROUNDS", 4))))
async def test_every_write_is_stored_or_refused_or_accounted_for(connect, redmine, seed):
    chance, board = random.Random(seed), Board(redmine, redmine.add_project(with_fields=True))
    board.post("versions", "version", name="Spring")
    board.post("issue_categories", "issue_category", name="Engine")
    user, role = redmine.add_user(f"random-{secrets.token_hex(4)}"), random_role(chance, board)
    membership = redmine.add_member(board.project, user, role)["membership"]["id"]
    agent, parent, issues = await connect(redmine=(redmine.url, user.key)), board.add(), [board.add()]
    for number in range(WRITES_PER_ROUND):
        asked = random_fields(chance, board, parent, text := f"Text {number}.")
        old = chance.choice([None, *issues, issues[-1]])
        if old is None:
            asked = {name: value for name, value in asked.items() if name != "notes"} | {"subject": text}
        before = state_of(board.read(old)) if old else None
        call = ("updateIssue", {"issueId": old}) if old else ("createIssue", {"projectId": board.id})
        result = await agent.client.call_tool(call[0], call[1] | as_arguments(asked))
        said, new = result.content[0].text, {raw["id"] for raw in board.issues()} - {parent, *issues}
        issues += new
        assert not (old and new) and "does not handle" not in said, (asked, said)
        after = state_of(board.read(old or issues[-1])) if old or new else None
        check(asked, before, after, said, failed=result.is_error)
        if asked.get("private") and after and not after["private"]:
            assert text not in after.values(), (asked, said)
    redmine.admin.api("DELETE", f"/memberships/{membership}")
    redmine.ruby(f"Role.find({redmine.roles.pop(role)}).destroy.id")


def check(asked, before, after, said, *, failed):
    case = (asked, before, after, said)
    if failed and after == before:
        return
    missed = {name for name, value in asked.items() if after[name] != value}
    unasked = {name for name in after if before and name not in asked and after[name] != before[name]}
    assert all(name in said for name in unasked), case
    if not failed:
        assert not missed, case
    elif partly := re.search(r"Stored: (private|all but notes)", said):
        changed = {name for name in after if after[name] != before[name]}
        assert changed == {"private"} if partly[1] == "private" else missed == {"notes"}, case
    else:
        listed = re.search(r"Stored as asked: (.*?)\. [A-Z]", said)
        assert set(listed[1].split(", ") if listed else []) == set(asked) - missed, case
        assert missed and all(f"{name} is " in said for name in missed), case
        assert "Nothing was stored" not in said, case
