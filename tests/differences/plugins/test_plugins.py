"""Checklists, story points and issue templates, on a Redmine that has the plugins and on recordings of one.

A test here must do the same in every run: no random names, no clock, and no request that goes round `site`.
"""

from datetime import date
from functools import partial
from pathlib import Path

import pytest

from tests.contract.privacy.test_redmine_audience import remembered
from tests.differences.recorded_redmine import recorded_site
from tests.support.proxy import Answer
from tests.support.recordings import sources
from tests.support.redmine import WITH_PLUGINS, Board

RECORDED = Path(__file__).parent / "recorded"
UPDATE = "updateChecklistAndPoints"


@pytest.fixture(params=sources(RECORDED, pytest.mark.redmine))
def site(request):
    if request.param == "live" and not WITH_PLUGINS:
        pytest.skip("needs FORGEHAND_TEST_REDMINE_WITH_PLUGINS")
    yield from recorded_site(request, RECORDED)


@pytest.fixture
def board(site):
    return Board(site, site.add_project())


@pytest.fixture
def as_user(connect, site, tmp_path):
    """The site is declared public or not, since a visitor's look-up would find other tests' projects."""

    async def connected(user, url=site.url, public="false", **flags):
        settings = tmp_path / "settings.toml"
        settings.write_text(f'[redmine.default]\nurl = "{url}"\npublic = {public}\n')
        return await connect(redmine=(url, user.key), config=str(settings), **flags)

    return connected


@pytest.fixture
async def agent(as_user, site):
    return await as_user(site.manager)


def with_points(board, points, **fields):
    return board.add(agile_data_attributes={"story_points": points, "position": 7}, **fields)


async def test_a_change_is_stored_shown_and_undone(agent, board):
    issue = with_points(board, 3)
    ids = [board.add_item(issue, text, is_done=text == "B") for text in "ABCDE"]  # SQLite reuses the id of E
    before, rank = board.checklist(issue), board.agile_data(issue)
    change = {"add": ["none", "F & <G>"], "tick": ["a"], "untick": [ids[1]], "remove": ["E", "C"], "storyPoints": 0}
    reply = await agent.json(UPDATE, issueId=issue, **change)
    held = [("A", True), ("B", False), ("D", False), ("none", False), ("F & <G>", False)]
    assert board.checklist(issue) == held and board.agile_data(issue) == rank | {"story_points": 0}
    shown = await agent.json("getIssue", issueId=issue)
    assert [(row["text"], row["done"]) for row in shown["checklist"]] == held and shown["storyPoints"] == 0
    assert reply["addedIds"] == [row["id"] for row in shown["checklist"][3:]] and reply["ticked"] == "1 of 5"
    undone = await agent.json("undo_change")
    assert "left" not in undone and (board.checklist(issue), board.agile_data(issue)) == (before, rank)
    await agent.client.call_tool("undo_change", {"change_id": undone["change_id"]})
    assert board.checklist(issue) == before
    assert (await agent.json("copyIssue", issueId=issue))["notCopied"] == ["checklist", "storyPoints"]


async def test_points_are_set_and_cleared_and_later_work_stays(agent, board):
    issue = board.add()
    await agent.json(UPDATE, issueId=issue, storyPoints=5)
    await agent.json(UPDATE, issueId=issue, clear=["storyPoints"])
    assert board.agile_data(issue)["story_points"] is None
    board.change(issue, agile_data_attributes={"story_points": 8})
    assert "changed since" in (await agent.client.call_tool("undo_change", {})).content[0].text
    assert board.agile_data(issue)["story_points"] == 8


async def test_what_a_user_may_not_do_is_said(as_user, site, board):
    issue = with_points(board, 3)
    board.add_item(issue, "A")
    reporter, developer = await as_user(site.reporter), await as_user(site.developer)
    shown = await reporter.json("getIssue", issueId=issue)
    assert "view_checklists" in shown["note"] and "view_agile_queries" in shown["note"]
    assert "edit_checklists" in await developer.error(UPDATE, issueId=issue, add=["B"])
    await developer.json(UPDATE, issueId=issue, tick=["A"])
    careful = await as_user(site.manager, access="write")
    assert "--access full" in await careful.error(UPDATE, issueId=issue, remove=["A"])
    assert "more than one" in await careful.error(UPDATE, issueId=issue, tick=["A"], untick=["A"])
    assert "no checklist item" in await careful.error(UPDATE, issueId=issue, add=["B"], tick=["Z"])
    assert board.checklist(issue) == [("A", True)]
    board.change(issue, is_private=True)  # the plugin itself would still answer
    assert "forbidden" in await developer.error("listChecklistItems", issueId=issue)


async def test_a_module_that_is_off_and_a_missing_issue_hide_no_plugin(agent, site, board):
    plain = Board(site, site.add_project(enabled_module_names=["issue_tracking"]))
    without, issue = plain.add(), with_points(board, 3)
    board.add_item(issue, "A")
    assert "not found" in await agent.error("getIssue", issueId=999_999)
    assert not {"note", "checklist", "storyPoints"} & (await agent.json("getIssue", issueId=without)).keys()
    assert "module is off" in await agent.error(UPDATE, issueId=without, storyPoints=1)
    assert "is off in" in await agent.error("listIssueTemplates", projectId=plain.id, tracker="Bug")
    assert {"checklist", "storyPoints"} <= (await agent.json("getIssue", issueId=issue)).keys()


async def test_faults_are_reported(as_user, proxy, site, board):
    issue, front = board.add(), proxy(site.url)
    agent = await as_user(site.manager, front.url)
    front.on("GET", "checklists", Answer(500), times=1)
    assert "checklist, if any, could not be read" in (await agent.json("getIssue", issueId=issue))["note"]
    front.on("PUT", "", Answer(204), times=1)
    assert "did not change" in await agent.error(UPDATE, issueId=issue, add=["A"], storyPoints=2)
    front.on("PUT", "", lambda request: request.forward() and None)
    assert "checklist item" in await agent.error(UPDATE, issueId=issue, add=["A"])
    assert (await agent.json(UPDATE, issueId=issue, tick=["A"]))["ticked"] == "1 of 1"
    assert board.checklist(issue) == [("A", True)]


async def test_progress_that_follows_the_checklist_is_reported_and_confined(as_user, agent, site, board):
    parent = board.add()
    below = Board(site, site.add_project(parent_id=board.id))
    issue = below.add(parent_issue_id=parent)
    below.add_item(issue, "A")
    confined = await as_user(site.manager, allow=f"redmine:{below.project['identifier']}")
    assert "--allow" in await confined.error(UPDATE, issueId=issue, tick=["A"])
    site.ruby("Setting.plugin_redmine_checklists = {'issue_done_ratio' => '1'}")
    try:
        reply = await agent.json(UPDATE, issueId=issue, tick=["A"])
    finally:
        site.ruby("Setting.plugin_redmine_checklists = {}")
    assert reply["doneRatio"] == 100 and "doneRatio" in reply["parentChanged"]


async def test_reports_total_the_points(agent, as_user, site, board, monkeypatch):
    async def today(_):
        return date(2026, 1, 5)

    # The requests that find the account's day depend on the clock, so no recording could hold them.
    monkeypatch.setattr("forgehand.redmine.tools.analysis.survey.today", today)
    first, second = (board.post("versions", "version", name=name) for name in ("One", "Two"))
    with_points(board, 3, fixed_version_id=first, assigned_to_id=site.developer.id)
    board.change(with_points(board, 5, fixed_version_id=first), status_id=5)
    board.add(fixed_version_id=first)
    with_points(board, 13, fixed_version_id=second)
    report = partial(agent.json, projectId=board.id, version="One")
    versions = (await report("compareVersions", otherVersion="Two"))["versions"]
    assert [(row["storyPoints"], row["openStoryPoints"]) for row in versions] == [(8, 3), (13, 13)]
    assert (await report("getVersionChangelog"))["closedStoryPoints"] == 5
    assert (await report("getReleaseRisks"))["openStoryPoints"] == 3
    loads = {row["assignee"]: row["storyPoints"] for row in (await report("getWorkload"))["items"]}
    assert loads == {site.developer.name: 3, "(unassigned)": 0}
    refused = await (await as_user(site.reporter)).json("getVersionChangelog", projectId=board.id, version="One")
    assert "view_agile_queries" in refused["note"] and "closedStoryPoints" not in refused


async def test_a_template_gives_what_a_new_issue_takes(agent, as_user, site, board):
    below = Board(site, site.add_project(parent_id=board.id))
    site.ruby(f"IssueTemplateSetting.find_or_create({below.id}).update!(inherit_templates: true)")
    board.add_template("Inherited", description="From above", enabled_sharing=True)
    below.add_template("Off", description="Unused", enabled=False)
    below.add_template("Wish", tracker_id=2, issue_title="Wish: ", description="Why?", note="For ideas")
    inherited, wish = await agent.walk("listIssueTemplates", projectId=below.id)
    assert (inherited["name"], wish["about"]) == ("Inherited", "For ideas")
    fields = {name: wish[name] for name in ("tracker", "subject", "description")}
    issue = below.read((await agent.json("createIssue", projectId=below.id, **fields))["id"])
    assert (issue["tracker"]["id"], issue["subject"], issue["description"]) == (2, "Wish:", "Why?")
    reporter = await as_user(site.reporter)
    assert "show_issue_templates" in await reporter.error("listIssueTemplates", projectId=below.id, tracker="Bug")


async def test_the_roles_of_outsiders_decide_what_is_public_and_marked(as_user, site):
    board = Board(site, site.add_project(is_public=True))
    issue = board.add()
    board.add_item(issue, "Planted")
    board.add_template("Planted", description="Planted")
    calls = {"listChecklistItems": {"issueId": issue}, "listIssueTemplates": {"projectId": board.id, "tracker": "Bug"}}

    async def replies(**flags):
        agent = await as_user(site.manager, public="true", **flags)
        return [await agent.text(tool, **arguments) for tool, arguments in calls.items()]

    permissions = "(:view_checklists, :done_checklists, :show_issue_templates, :edit_issue_templates)"
    site.ruby(f"Role.non_member.add_permission!{permissions}")
    try:
        assert all("Planted (outsider)" in text for text in await replies())
        assert not any("Planted" in text for text in await replies(outsiders="hide"))
        assert "private" not in await remembered()
    finally:
        site.ruby(f"Role.non_member.remove_permission!{permissions}")
    assert not any("outsider" in text or "public: true" in text for text in await replies())
    assert "private" in await remembered()
    site.ruby(f"Project.find({board.id}).update!(is_public: false)")
