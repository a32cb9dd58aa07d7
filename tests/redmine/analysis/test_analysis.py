"""The analyses, judged by what Redmine's database holds."""

import json
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from types import SimpleNamespace

import pytest

from tests.support.agent import next_call
from tests.support.proxy import Answer

TODAY = datetime.now(UTC).date()
CLOSED, REJECTED = 5, 6


def day(offset):
    return str(TODAY + timedelta(offset))


def insert(redmine, project, count, fields=""):
    """Adds issues in bulk and gives their ids. `fields` is Ruby, in which `n` counts from 0."""
    return redmine.ruby(f"""
        last = Issue.maximum(:id) || 0
        Issue.insert_all((0...{count}).map {{ |n| {{
          project_id: {project["id"]}, subject: "Issue #{{n}}", tracker_id: 1, status_id: 1, priority_id: 2,
          author_id: 1, lft: 1, rgt: 2, created_on: Time.now, updated_on: Time.now
        }}.merge({{{fields}}}) }})
        Issue.where('id > ?', last).update_all('root_id = id')
        Issue.where('id > ?', last).order(:id).ids""")


def change(redmine, issue_id, fields):
    redmine.ruby(f"Issue.where(id: {issue_id}).update_all({fields})")


def block(redmine, pairs):
    rows = f"{json.dumps(list(pairs))}.map {{ |a, b| {{issue_from_id: a, issue_to_id: b, relation_type: 'blocks'}} }}"
    redmine.ruby(f"IssueRelation.insert_all({rows}); nil")


def add_version(redmine, project, name, **fields):
    body = {"version": {"name": name, **fields}}
    return redmine.admin.api("POST", f"/projects/{project['id']}/versions", body)["version"]["id"]


def varied(redmine):
    return f"""status_id: 1 + n % 6, tracker_id: 1 + n % 7 % 3, priority_id: 1 + n % 11 % 5, is_private: n % 50 == 49,
        assigned_to_id: [nil, {redmine.manager.id}][n % 13 % 2], due_date: Date.parse('{TODAY}') + n % 5 - 2"""


def database_summary(redmine, project):
    return redmine.ruby(f"""
        all = Issue.visible(User.find({redmine.developer.id})).where(project_id: {project["id"]})
        {{total: all.count, open: all.open.count, closed: all.open(false).count,
          overdue: all.open.where('due_date < ?', Date.parse('{TODAY}')).count,
          openUnassigned: all.open.where(assigned_to_id: nil).count,
          byStatus: all.group(:status).count.transform_keys(&:name),
          openByTracker: all.open.group(:tracker).count.transform_keys(&:name),
          openByPriority: all.open.group(:priority).count.transform_keys(&:name)}}""")


@pytest.fixture(scope="module", autouse=True)
def tidy(redmine):
    """Tens of thousands of issues would slow every later test on the shared server."""
    last = redmine.ruby("Issue.maximum(:id) || 0")
    yield
    redmine.ruby(f"IssueRelation.where('issue_to_id > {last}').delete_all; Issue.where('id > {last}').delete_all")


@pytest.fixture(scope="module")
def release(redmine):
    """Version 1.0 has one open issue for each risk, one that is fine, and two closed ones."""
    project = redmine.add_project()
    version = add_version(redmine, project, "1.0", due_date=day(10))
    later = add_version(redmine, project, "2.0", sharing="descendants")
    differences = {
        "stale": "updated_on: 40.days.ago - 60",
        "unassigned": "assigned_to_id: nil, estimated_hours: nil, updated_on: 10.days.ago - 60",
        "high priority": "priority_id: 3",
        "due after release": f"due_date: '{day(11)}'",
        "overdue": f"due_date: '{day(-1)}', done_ratio: 50",
        "blocked": "done_ratio: 0",
        "fine": f"due_date: '{day(0)}'",
        "feature": f"status_id: {CLOSED}, tracker_id: 2, due_date: '{day(-5)}', updated_on: 90.days.ago",
        "rejected": f"status_id: {REJECTED}",
        "hidden": "is_private: true, assigned_to_id: nil",
        "later": f"fixed_version_id: {later}, assigned_to_id: {redmine.manager.id}",
    }
    usual = f"fixed_version_id: {version}, assigned_to_id: {redmine.developer.id}, estimated_hours: 2"
    ids = dict(zip(differences, insert(redmine, project, len(differences), usual), strict=True))
    for name, fields in differences.items():
        change(redmine, ids[name], fields)
    block(redmine, [(ids["hidden"], ids["blocked"]), (ids["feature"], ids["fine"])])
    return SimpleNamespace(id=project["identifier"], ids=ids)


def _besides_the_day(sent):
    """Up to four requests find out which day it is for the user. One beside the first finds out what is public."""
    for_the_day = [
        one for one in sent if {"start_date", "due_date"} & set(one.url.params) and "project_id" not in one.url.params
    ]
    for_the_day += [one for one in sent if not one.url.path.endswith(".json")]  # the pages that show the zone
    assert len(for_the_day) <= 4
    return [one for one in sent if one not in for_the_day and "is_public" not in one.url.params]


@pytest.mark.parametrize(("size", "most_requests"), [(0, 8), (150, 8), (5_000, 25), (21_000, 25)])
async def test_summary_equals_the_database(redmine, redmine_agent, project, sent, size, most_requests):
    if size:
        insert(redmine, project, size, varied(redmine))
    expected = {name: value for name, value in database_summary(redmine, project).items() if value != {}}
    sent.clear()
    summary = await redmine_agent.json("getProjectSummary", projectId=project["identifier"])
    assert "visible to you" in summary.pop("scope")
    assert summary == expected
    assert summary["total"] == size - size // 50
    assert len(_besides_the_day(sent)) <= most_requests


async def test_counts_that_do_not_add_up_give_way_to_pages(redmine, connect, proxy, project):
    insert(redmine, project, 1_450, varied(redmine))
    front = proxy(redmine.url)
    lost = Answer(body={"issues": [], "total_count": 0})
    front.on("GET", "/issues.json", lambda r: lost if r.query.get("tracker_id") == "1" else r.forward())
    agent = await connect(redmine=(front.url, redmine.developer.key))
    summary = await agent.json("getProjectSummary", projectId=project["id"])
    assert any("tracker_id" in request.query for request in front.requests)
    assert summary["openByTracker"] == database_summary(redmine, project)["openByTracker"]


async def test_too_many_issues_are_refused_at_the_first_page(redmine, redmine_agent, project, sent):
    insert(redmine, project, 20_001)
    assert "20,001 issues" in await redmine_agent.error("getWorkload", projectId=project["id"])
    assert sum(request.url.path == "/issues.json" for request in _besides_the_day(sent)) == 1


async def test_subprojects_count_unless_left_out_whatever_the_site_says(redmine, redmine_agent, project):
    insert(redmine, project, 1)
    insert(redmine, redmine.add_project(parent_id=project["id"]), 2)
    redmine.ruby("Setting.display_subprojects_issues = '0'")
    try:
        whole = await redmine_agent.json("getProjectSummary", projectId=project["id"])
    finally:
        redmine.ruby("Setting.display_subprojects_issues = '1'")
    alone = await redmine_agent.json("getProjectSummary", projectId=project["id"], subprojects=False)
    assert (whole["total"], alone["total"]) == (3, 1)
    assert "and its subprojects" in whole["scope"]
    assert "without subprojects" in alone["scope"]


async def test_closed_is_what_the_status_says_not_its_name(redmine, redmine_agent, project):
    done = redmine.ruby("IssueStatus.create!(name: 'Erledigt', is_closed: true).id")
    try:
        insert(redmine, project, 3, f"status_id: [{done}, {done}, 3][n]")
        summary = await redmine_agent.json("getProjectSummary", projectId=project["id"])
    finally:
        redmine.ruby(f"Issue.where(status_id: {done}).delete_all; IssueStatus.delete({done})")
    assert (summary["closed"], summary["byStatus"]) == (2, {"Erledigt": 2, "Resolved": 1})


@pytest.mark.parametrize(("leaving", "joining"), [(slice(0, 3), slice(247, 250)), (slice(0, 0), slice(0, 60))])
async def test_changes_between_pages_lose_and_double_nothing(redmine, connect, proxy, project, leaving, joining):
    ids = insert(redmine, project, 250, f"status_id: {CLOSED}, fixed_version_id: {add_version(redmine, project, '1')}")
    change(redmine, ids[joining], "status_id: 1")

    def first_page(request):
        answer = request.forward()
        change(redmine, ids[leaving], "status_id: 1")
        change(redmine, ids[joining], f"status_id: {CLOSED}")
        return answer

    front = proxy(redmine.url)
    front.on("GET", "/issues.json", first_page, times=1)
    agent = await connect(redmine=(front.url, redmine.developer.key))
    log = await agent.json("getVersionChangelog", projectId=project["id"], version="1")
    listed = [row["id"] for row in log["changes"]]
    assert len(listed) == len(set(listed)) == log["closed"]
    assert set(listed) >= set(ids) - set(ids[leaving]) - set(ids[joining])
    assert any("issue_id" in request.query for request in front.requests)


async def test_a_failed_page_is_an_error(redmine, connect, proxy, project):
    insert(redmine, project, 101)
    front = proxy(redmine.url)
    front.on("GET", "/issues.json", lambda request: Answer(503) if "offset" in request.query else request.forward())
    agent = await connect(redmine=(front.url, redmine.developer.key))
    assert (await agent.error("getWorkload", projectId=project["id"])).startswith("unavailable")


async def test_workload(redmine_agent, release):
    loads = await redmine_agent.walk("getWorkload", projectId=release.id, limit=2)
    figures = ("assignee", "open", "overdue", "unestimated", "estimatedHours", "remainingHours")
    assert [tuple(load[name] for name in figures) for load in loads] == [
        ("Developer Account", 6, 1, 0, 12, 11),
        ("(unassigned)", 1, 0, 1, 0, 0),
        ("Manager Account", 1, 0, 0, 2, 2),
    ]
    later = await redmine_agent.json("getWorkload", projectId=release.id, version="2.0")
    assert [load["assignee"] for load in later["items"]] == ["Manager Account"]
    assert "share the version" in later["note"]


async def test_stale_issues(redmine_agent, release):
    assert [row["id"] for row in await redmine_agent.walk("listStaleIssues", projectId=release.id)] == [
        release.ids["stale"]
    ]
    rows = await redmine_agent.walk("listStaleIssues", projectId=release.id, days=10, limit=1)
    assert [row["idleDays"] for row in rows] == [40, 10]


async def test_changelog(redmine_agent, release):
    log = await redmine_agent.json("getVersionChangelog", projectId=release.id, version="1.0")
    assert (log["closed"], log["open"], log["closedByTracker"]) == (2, 7, {"Bug": 1, "Feature": 1})
    assert [(row["id"], row["status"]) for row in log["changes"]] == [
        (release.ids["rejected"], "Rejected"),
        (release.ids["feature"], "Closed"),
    ]
    assert "1.0, 2.0" in await redmine_agent.error("getVersionChangelog", projectId=release.id, version="3.0")


async def test_a_cut_changelog_continues_where_it_stopped(redmine, connect, project):
    fields = f"status_id: {CLOSED}, fixed_version_id: {add_version(redmine, project, '1')}, subject: 'x' * 200"
    ids = insert(redmine, project, 30, fields)
    agent = await connect(redmine=(redmine.url, redmine.reporter.key), max_reply_bytes=5_000)
    first = await agent.json("getVersionChangelog", projectId=project["id"], version="1")
    tool, arguments = next_call(first["changesTruncated"])
    assert [row["id"] for row in first["changes"] + (await agent.json(tool, **arguments))["changes"]] == ids


async def test_release_risks(redmine_agent, release):
    report = await redmine_agent.json("getReleaseRisks", projectId=release.id, version="1.0")
    reasons = ["blocked", "overdue", "due after release", "high priority", "unassigned", "stale"]
    assert [(risk["id"], risk["reasons"]) for risk in report["risks"]] == [(release.ids[r], [r]) for r in reasons]
    assert report["byReason"] == dict.fromkeys(reasons, 1)
    assert (report["open"], report["atRisk"], report["daysLeft"], report["remainingHours"]) == (7, 6, 10, 11)


async def test_compare_versions(redmine_agent, release):
    arguments = {"projectId": release.id, "version": "1.0", "otherVersion": "2.0"}
    versions = (await redmine_agent.json("compareVersions", **arguments))["versions"]
    figures = ("name", "total", "open", "closed", "overdue", "estimatedHours", "remainingHours", "byTracker")
    assert [tuple(version[name] for name in figures) for version in versions] == [
        ("1.0", 9, 7, 2, 1, 16, 11, {"Bug": 8, "Feature": 1}),
        ("2.0", 1, 1, 0, 0, 2, 2, {"Bug": 1}),
    ]
    assert "Bug=8; Feature=1" in await redmine_agent.text("compareVersions", **arguments)


async def test_blocker_chain_tells_cycles_and_hidden_issues(redmine, connect, project):
    root, near, far, done, behind_done, end, hidden = insert(redmine, project, 7)
    change(redmine, done, f"status_id: {CLOSED}")
    change(redmine, hidden, "is_private: true, subject: 'Secret'")
    block(redmine, [(near, root), (done, root), (behind_done, done), (far, near), (root, far), (end, far)])
    block(redmine, [(hidden, end)])
    agent = await connect(redmine=(redmine.url, redmine.reporter.key))
    chain = await agent.json("getBlockerChain", issueId=root)
    steps = [(1, root, near), (1, root, done), (2, near, far), (3, far, root), (3, far, end), (4, end, None)]
    assert [(link["depth"], link["via"], link.get("id")) for link in chain["links"]] == steps
    assert (chain["openInChain"], chain["hiddenLinks"], chain["links"][-1]["hidden"]) == (3, 1, True)
    assert "Secret" not in json.dumps(chain)
    held_up = await agent.json("getBlockerChain", issueId=end, direction="blocks")
    assert [link["id"] for link in held_up["links"]] == [far, near, root, far]
    for cycle in (chain["cycle"], held_up["cycle"]):
        assert all(f"#{a} blocks #{b}" in cycle for a, b in pairwise([root, far, near, root]))
    assert (await agent.error("getBlockerChain", issueId=hidden)).startswith("forbidden")


async def test_a_long_chain_costs_no_request_per_issue(redmine, redmine_agent, project, sent):
    ids = insert(redmine, project, 150)
    block(redmine, pairwise(ids))
    sent.clear()
    chain = await redmine_agent.json("getBlockerChain", issueId=ids[-1])
    assert [link["id"] for link in chain["links"]] == ids[-2::-1]
    assert "cycle" not in chain
    assert len(sent) <= 12
