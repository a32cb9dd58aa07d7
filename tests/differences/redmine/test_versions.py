"""What changes from one version of Redmine to the next: its pages, its rights, its history and its search."""

from functools import partial

import pytest

from tests.support.redmine import Board, custom_values


@pytest.fixture
def board(site):
    return Board(site, site.add_project(with_fields=True))


@pytest.fixture
def connect(connect, site, tmp_path):
    """The recordings hold no look-up of what is public."""
    settings = tmp_path / "settings.toml"
    settings.write_text(f'[redmine.default]\nurl = "{site.url}"\npublic = false\n')
    return partial(connect, config=str(settings))


@pytest.fixture
async def agent(connect, site):
    return await connect(redmine=(site.url, site.manager.key))


async def test_the_forms_tell_formats_choices_and_the_lock(agent, connect, site, board):
    board.post("versions", "version", name="Spring")
    typed = {"string": "true", "bool": "yes", "enumeration": "silver", "user": "me", "version": "spring"}
    issue = await agent.json(
        "createIssue", projectId=board.id, subject="A", customFields={f"Issue {kind}": v for kind, v in typed.items()}
    )
    assert list(custom_values(board.read(issue["id"])).values())[:2] == ["true", "1"]
    await agent.json(
        "updateIssue", issueId=issue["id"], updatedOn=issue["updatedOn"], customFields={"Issue bool": "no"}
    )
    board.change(issue["id"], custom_field_values={board.field("Issue attachment"): site.admin.upload("a.txt", b"A")})
    entry = {"hours": 1, "activity": "Design", "spentOn": "2026-01-02", "customFields": {"Entry enumeration": "gold"}}
    await agent.json("logTime", issueId=issue["id"], **entry)
    reader = await connect(redmine=(site.url, site.reporter.key))
    *shown, file = (await reader.json("getIssue", issueId=issue["id"]))["customFields"].values()
    assert shown == ["true", "0", "Silver", site.manager.name, "Spring"] and file.startswith("a.txt (attachment")
    assert (await reader.walk("listTimeEntries", projectId=board.id))[0]["customFields"] == {
        "Entry enumeration": "Gold"
    }
    found = await reader.walk("listIssues", projectId=board.id, customFields={"Issue enumeration": "Silver"})
    assert [row["id"] for row in found] == [issue["id"]]


async def test_a_project_that_cannot_be_private_is_not_made(agent, site, board):
    name = f"{board.project['identifier']}-new"
    role = "Role.find_by(name: 'Manager')"
    site.ruby(f"{role}.remove_permission!(:select_project_publicity)")
    try:
        result = await agent.client.call_tool("createProject", {"name": name})
    finally:
        site.ruby(f"{role}.add_permission!(:select_project_publicity)")
    assert site.ruby(f"Project.where(identifier: '{name}').pluck(:is_public)") == ([] if result.is_error else [False])
    assert result.is_error == (site.version >= (5, 1))
    assert not (await agent.json("createProject", name=f"{name}-too"))["public"]


async def test_an_edited_note_says_by_whom(agent, site, board):
    issue = board.add()
    board.change(issue, notes="Mine")
    journal = board.read(issue)["journals"][0]["id"]
    await agent.json("updateIssueNote", issueId=issue, journalId=journal, notes="Rewritten")
    (note,) = (await agent.json("getIssue", issueId=issue))["journals"]
    assert note["notes"] == "Rewritten" and note.get("editedBy") == (
        site.manager.name if site.version >= (6, 0) else None
    )


async def test_each_quoted_phrase_is_a_phrase(agent, board):
    meant, _ = (board.add(subject=subject) for subject in ("red pump and blue valve", "red pump and valve blue"))
    query = '"red pump" "blue valve"'
    assert [hit["issueId"] for hit in await agent.walk("searchAll", projectId=board.id, searchQuery=query)] == [meant]
    assert [row["id"] for row in await agent.walk("listIssues", projectId=board.id, subject=query)] == [meant]
