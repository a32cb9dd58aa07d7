"""Reading Redmine's web pages stores nothing, and a page that fails neither blocks a write nor empties a list."""

import secrets

import pytest

from tests.support.proxy import Answer
from tests.support.redmine import custom_values

PAGES = r"(?<!\.json)$"


@pytest.fixture
def plugin(redmine):
    redmine.ruby("$fill_in_blanks = true")
    yield
    redmine.ruby("$fill_in_blanks = false")


@pytest.fixture
async def behind(connect, proxy, redmine):
    front = proxy(redmine.url)
    return front, await connect(redmine=(front.url, redmine.manager.key))


async def test_a_plugin_that_fills_in_blanks_gets_nothing_to_store(behind, plugin, redmine, board):
    (front, agent), at = behind, {"projectId": board.id}
    count = "[Issue, Version, TimeEntry, Project].map(&:count)"
    before = redmine.ruby(count)
    new = {"subject": "A", "private": True, "status": "New", "customFields": {"Issue enumeration": "silver"}}
    issue = (await agent.json("createIssue", **at, **new))["id"]
    await agent.json("copyIssue", issueId=issue)
    await agent.json(
        "updateIssue", issueId=issue, tracker="Support", customFields={"Issue bool": "yes"}, acceptLoss=True
    )
    await agent.json("createVersion", **at, name="Spring", customFields={"Version enumeration": "gold"})
    await agent.json("logTime", **at, hours=2, activity="Design", customFields={"Entry enumeration": "gold"})
    await agent.json("updateProject", **at, customFields={"Project enumeration": "gold"})
    await agent.json("createProject", name=f"p{secrets.token_hex(4)}", customFields={"Project enumeration": "gold"})
    assert [now - was for was, now in zip(before, redmine.ruby(count), strict=True)] == [2, 1, 1, 1]
    assert redmine.ruby(f"Project.find({board.id}).name") == board.project["name"]
    assert custom_values(board.read(issue))["Issue enumeration"] == board.choice("Issue enumeration", "Silver")
    assert {request.method for request in front.requests if not request.path.endswith(".json")} == {"GET"}


@pytest.mark.parametrize("fault", [Answer(500), Answer(429), lambda request: None], ids=["500", "429", "dropped"])
async def test_a_failing_page_blocks_no_write(behind, redmine, board, fault):
    front, agent = behind
    board.add()
    front.on("*", PAGES, fault)
    text = {"subject": "Secret", "description": "Plan", "files": [{"filename": "a.txt", "content": "A"}]}
    made = await agent.json("createIssue", projectId=board.id, private=True, customFields={"Issue string": "S"}, **text)
    await agent.json("updateIssue", issueId=made["id"], updatedOn=made["updatedOn"], customFields={"Issue int": 7})
    held = board.read(made["id"])
    assert (held["is_private"], held["subject"], held["description"]) == (True, "Secret", "Plan")
    assert custom_values(held) == {"Issue string": "S", "Issue int": "7"} and len(made["files"]) == 1


async def test_a_private_issue_has_its_text_from_the_start_once_the_rule_is_known(manager, board):
    for _ in range(2):
        made = await manager.json("createIssue", projectId=board.id, subject="Secret", private=True)
    assert board.read(made["id"])["is_private"] and board.read(made["id"])["journals"] == []


async def test_a_project_that_comes_out_public_has_none_of_its_text(manager, redmine, setting):
    """From 5.1 on. The role that its creator gets may not choose, though another role may."""
    role = redmine.ruby(f"Role.create!(name: 'Founder {secrets.token_hex(3)}', permissions: [:edit_project]).id")
    kept, public = (f"p{secrets.token_hex(4)}" for _ in range(2))
    await manager.json("createProject", name="Secret", identifier=kept, description="Secret")
    setting("new_project_user_role_id", role)
    result = await manager.client.call_tool("createProject", {"name": "Secret", "identifier": public})
    held = redmine.ruby(f"Project.where(identifier: %w[{kept} {public}]).order(:id).pluck(:is_public, :name)")
    redmine.ruby(f"Project.find('{public}').destroy; Role.find({role}).destroy!.id")
    assert result.is_error == (redmine.version >= (5, 1))
    assert held == [[False, "Secret"], [True, public] if result.is_error else [False, "Secret"]]


async def test_with_pages_closed_a_filter_finds_or_refuses(behind, connect, redmine, board):
    front, agent = behind
    front.on("*", PAGES, Answer(403))
    silver = board.choice("Issue enumeration", "Silver")
    values = {"Issue enumeration": silver, "Issue user": str(redmine.manager.id), "Issue list": "Red", "Issue int": "4"}
    issue = board.add(values)

    async def found(by, name, value):
        return [row["id"] for row in await by.walk("listIssues", projectId=board.id, customFields={name: value})]

    for label in ({"Issue enumeration": "Silver"}, {"Issue enumeration": "9999"}, {"Issue user": redmine.manager.name}):
        assert "could not be read" in await agent.error("listIssues", projectId=board.id, customFields=label)
    for name, value in (values | {"Issue list": "red"}).items():
        assert await found(agent, name, value) == [issue]
    assert await found(agent, "Issue int", 5) == await found(agent, "Issue list", "Blue") == []
    admin = await connect(redmine=(front.url, redmine.admin.key))
    assert await found(admin, "Issue enumeration", "Silver") == [issue]


async def test_with_pages_closed_a_file_field_is_not_erased_by_default_access(connect, proxy, redmine, board):
    front, issue = proxy(redmine.url), board.add({"Issue attachment": redmine.admin.upload("spec.txt", b"Kept")})
    front.on("*", PAGES, Answer(403))
    writer = await connect(redmine=(front.url, redmine.manager.key), access="write")
    move = {"issueId": issue, "projectId": redmine.add_project()["id"], "acceptLoss": True}
    assert "--access full" in await writer.error("updateIssue", **move)
    assert "Issue attachment" in custom_values(board.read(issue))


async def test_a_note_is_not_called_missing_when_its_page_is_closed(behind, board):
    (front, agent), issue = behind, board.add()
    board.change(issue, notes="There")
    front.on("*", PAGES, Answer(403))
    assert "could not be read" in await agent.error("open_link", link=f"{front.url}/issues/{issue}#note-1")
