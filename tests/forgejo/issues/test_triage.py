from datetime import UTC, datetime, timedelta

import pytest

from tests.support.forge import SeededRepo

TODAY = datetime.now(UTC).date()
FORM = """name: Crash
description: It stopped
title: "[Crash] "
labels: [bug]
body:
  - type: markdown
    attributes: {value: Thanks}
  - type: dropdown
    id: os
    attributes: {label: System, options: [Linux, macOS]}
    validations: {required: true}
  - type: checkboxes
    id: terms
    attributes: {label: Checks, options: [{label: I searched}]}
"""


@pytest.fixture(scope="module")
def backlog(developer):
    repo = SeededRepo.create(developer)
    repo.api(
        "POST",
        "/issues",
        {"title": "A", "body": "The export\n drops every invoice", "due_date": "2031-03-05T12:00:00Z"},
    )
    repo.api("POST", "/issues", {"title": "B", "assignees": [developer.login], "due_date": "2031-03-01T12:00:00Z"})
    repo.api("POST", "/issues", {"title": "C"})
    repo.api("POST", "/issues", {"title": "D", "closed": True})
    for index in (2, 2, 1):
        repo.api("POST", f"/issues/{index}/comments", {"body": "Again"})
    return repo


@pytest.mark.parametrize(
    ("filters", "titles"),
    [
        ({"assignee": "none"}, "CA"),
        ({"sort": "oldest"}, "ABC"),
        ({"sort": "comments"}, "BAC"),
        ({"sort": "due"}, "BAC"),
        ({"due": "1 March 2031 to 2031-03-04"}, "B"),
        ({"due": "none"}, "C"),
        ({"closed": f">{TODAY - timedelta(2)}"}, "D"),
        ({"created": f"<{TODAY - timedelta(1)}"}, ""),
        ({"updated": f"{TODAY - timedelta(1)}..", "sort": "oldest", "state": "all"}, "ABCD"),
    ],
)
async def test_lists_are_filtered_and_sorted(agent, backlog, filters, titles):
    assert (
        "".join(row["title"] for row in await agent.walk("list_repo_issues", **backlog.address, **filters, limit=2))
        == titles
    )


async def test_a_row_can_carry_the_start_of_its_body(agent, backlog):
    rows = await agent.walk("list_repo_issues", **backlog.address, body_chars=16)
    assert [row.get("body_start") for row in rows] == [None, None, "The export drops…"]


async def test_the_timeline_is_whole_and_says_who_did_what(agent, connect, gitea, developer):
    repo, other = SeededRepo.create(developer), SeededRepo.create(developer)
    label = repo.api("POST", "/labels", {"name": "bug", "color": "#ff0000"})
    repo.api("POST", "/issues", {"title": "Old"})
    for number in range(55):
        repo.api("POST", "/issues/1/comments", {"body": f"Comment {number}"})
    repo.api("POST", "/issues/1/labels", {"labels": [label["id"]]})
    for change in ({"title": "New"}, {"assignees": [developer.login]}, {"state": "closed"}):
        repo.api("PATCH", "/issues/1", change)
    other.api("POST", "/issues", {"title": "Private plan", "body": f"See {repo.owner}/{repo.name}#1"})
    events = await agent.walk("get_issue_timeline", **repo.address, index=1)
    assert {event["by"] for event in events} == {developer.login} and len(events) == 60
    assert [(event["event"], event.get("detail")) for event in events[55:]] == [
        ("labelled", "bug"),
        ("renamed", "Old → New"),
        ("assigned", developer.login),
        ("closed", None),
        ("referenced", f"{other.owner}/{other.name}#1 Private plan"),
    ]
    confined = await connect(forge=(gitea.url, developer.token), allow=f"{repo.owner}/{repo.name}")
    text = await confined.text("get_issue_timeline", **repo.address, index=1)
    assert "not allowed" in text and "Private plan" not in text and other.name not in text


async def test_reactions_are_added_once_and_removed(agent, backlog, developer):
    comment = backlog.api("GET", "/issues/1/comments")[0]["id"]
    for post, path in (({"index": 3}, "/issues/3"), ({"comment_id": comment}, f"/issues/comments/{comment}")):
        for typed in ("👍", ":thumbsup:", "Heart"):
            await agent.json("set_reaction", **backlog.address, **post, reaction=typed)
        await agent.json("set_reaction", **backlog.address, **post, reaction="❤️", remove=True)
        assert [raw["content"] for raw in backlog.api("GET", f"{path}/reactions")] == ["+1"]
        listed = await agent.walk("list_reactions", **backlog.address, **post)
        assert listed == [{"reaction": "+1", "count": 1, "by": [developer.login]}]
    assert "rocket" in await agent.error("set_reaction", **backlog.address, index=3, reaction="pizza")


async def test_pins_and_subscriptions(agent, developer):
    repo = SeededRepo.create(developer)
    for index in range(1, 5):
        repo.api("POST", "/issues", {"title": "Plan"})
        if index < 4:
            await agent.json("pin_issue", **repo.address, index=index)
    assert "as many pins" in await agent.error("pin_issue", **repo.address, index=4)
    await agent.json("pin_issue", **repo.address, index=2, pinned=False)
    assert [issue["number"] for issue in repo.api("GET", "/issues/pinned")] == [1, 3]
    assert (await agent.json("get_issue_by_index", **repo.address, index=1))["pinned"]
    for wanted in (False, True):
        await agent.json("subscribe_to_issue", **repo.address, index=1, subscribed=wanted)
        assert repo.api("GET", "/issues/1/subscriptions/check")["subscribed"] == wanted


async def test_a_form_becomes_a_body_to_fill_in(agent, repo):
    plain = "---\nname: Idea\nabout: A wish\n---\nWhat for?"
    repo.commit({".gitea/ISSUE_TEMPLATE/crash.yml": FORM, ".gitea/ISSUE_TEMPLATE/idea.md": plain})
    form, idea = await agent.walk("list_issue_templates", **repo.address)
    assert (form["title"], form["labels"], idea["body"].strip()) == ("[Crash] ", ["bug"], "What for?")
    assert "### System\n<!-- Required. Choose from: Linux, macOS -->\n\n### Checks\n- [ ] I searched" in form["body"]


async def test_a_query_for_repositories_or_users_means_all_its_words(agent, developer, gitea):
    repo = SeededRepo.create(developer, description="Invoices leave by zanzibar export")
    SeededRepo.create(developer, description="Only zanzibar")
    found = await agent.walk("search_repos", query="zanzibar invoices")
    assert [row["full_name"] for row in found] == [f"{repo.owner}/{repo.name}"]
    assert await agent.walk("search_repos", query='"zanzibar invoices"') == []
    both, _ = gitea.add_user("zanzibar-clerk"), gitea.add_user("zanzibar-porter")
    assert [user["login"] for user in await agent.walk("search_users", query="clerk zanzi")] == [both.login]
