"""Each link comes from Redmine's own answers or web pages, at the root of a host and under a sub-path."""

import html
import re
from types import SimpleNamespace
from urllib.parse import urljoin

import httpx2
import pytest

from tests.support.redmine import running_redmine

pytestmark = pytest.mark.redmine


@pytest.fixture(scope="module")
def redmine_below(tmp_path_factory):
    with running_redmine(tmp_path_factory.mktemp("redmine"), "/tools/redmine") as server:
        yield server


@pytest.fixture(scope="module", params=["redmine", "redmine_below"])
def site(request):
    server = request.getfixturevalue(request.param)
    project, manager = server.add_project()["identifier"], server.manager
    fields = {"project_id": project, "subject": "Linked", "uploads": [manager.upload("é notes.txt", b"Attached")]}
    issue_id = manager.api("POST", "/issues", {"issue": fields})["issue"]["id"]
    for notes in ("First", "Private", "Third", "Fourth"):
        manager.api("PUT", f"/issues/{issue_id}", {"issue": {"notes": notes, "private_notes": notes == "Private"}})
    wiki = f"/projects/{project}/wiki"
    manager.api("PUT", f"{wiki}/Wiki", {"wiki_page": {"text": "Start"}})
    for text in ("Linked, old", "Linked, new"):
        manager.api(
            "PUT", f"{wiki}/Über_(us)", {"wiki_page": {"text": text, "uploads": [manager.upload("w.txt", b"W")]}}
        )
    found = manager.api("GET", f"/projects/{project}/search", params={"q": "Linked"})["results"]
    urls = {hit["type"]: hit["url"] for hit in found}
    return SimpleNamespace(
        server=server, project=project, issue_id=issue_id, issue=urls["issue"], page=urls["wiki-page"]
    )


@pytest.fixture
async def agent(connect, site):
    return await connect(redmine=(site.server.url, site.server.reporter.key))


@pytest.fixture
def opens(agent):
    async def check(link, tool, **arguments):
        assert await agent.text("open_link", link=link) == await agent.text(tool, **arguments)

    return check


@pytest.fixture
def link_on(site):
    def first(page, pattern):
        text = httpx2.get(page, headers={"X-Redmine-API-Key": site.server.manager.key}).text
        links = [html.unescape(href) for href in re.findall(r'href="([^"]+)"', text) if re.search(pattern, href)]
        assert links, f"{page} has no link like {pattern}"
        return urljoin(page, links[0])

    return first


async def test_issues_projects_and_people(agent, site, opens, link_on):
    assert site.issue.startswith(site.server.url)
    for link in (
        site.issue,
        f"{site.issue}?tab=notes",
        link_on(site.issue, r"\.pdf$"),
        f"redmine://issue/{site.issue_id}",
    ):
        await opens(link, "getIssue", issueId=site.issue_id)
    for tab, tool in [("", "getProject"), ("/issues", "listIssues"), ("/files", "listProjectFiles")]:
        await opens(link_on(site.issue, f"/projects/{site.project}{tab}$"), tool, projectId=site.project)
    await opens(link_on(site.issue, f"/users/{site.server.manager.id}$"), "getUser", user="Manager Account")
    filtered = f"{site.server.url}/issues?set_filter=1&tracker_id=2"
    assert "tracker_id cannot be carried over" in await agent.error("open_link", link=filtered)


async def test_a_note_keeps_its_number_past_one_that_is_hidden(agent, site, link_on):
    third = await agent.json("open_link", link=link_on(site.issue, "#note-3$"))
    assert third["notes"] == "Third"
    assert await agent.json("open_link", link=f"{site.issue}#change-{third['id']}") == third
    assert "no note 2" in await agent.error("open_link", link=link_on(site.issue, "#note-2$"))


async def test_wiki_pages(agent, site, opens, link_on):
    await opens(site.page, "getWikiPage", projectId=site.project, pageTitle="Über (us)")
    first = f"{site.page}?version=1"
    assert (await agent.json("open_link", link=link_on(first, r"/wiki/[^/]+/2$")))["wikiVersion"] == 2
    for link in (first, f"{site.page}/1", link_on(first, r"/1\.txt$")):
        assert (await agent.json("open_link", link=link))["text"] == "Linked, old"
    assert (await agent.json("open_link", link=link_on(site.page, "/wiki$")))["text"] == "Start"
    await opens(link_on(site.page, "/wiki/index$"), "listWikiPages", projectId=site.project)


async def test_attachments(agent, connect, site, link_on):
    issue = site.server.manager.api("GET", f"/issues/{site.issue_id}", params={"include": "attachments"})["issue"]
    (file,) = issue["attachments"]
    expected = await agent.json("getAttachment", issueId=site.issue_id, attachmentId=file["id"])
    for link in (file["content_url"], link_on(site.issue, r"/attachments/\d+$")):
        assert await agent.json("open_link", link=link) == expected
    of_wiki = await agent.json("open_link", link=link_on(site.page, "/attachments/download/"))
    assert of_wiki["parts"][0]["content"] == "W"
    outsider = await connect(redmine=(site.server.url, site.server.outsider.key))
    assert "forbidden" in await outsider.error("open_link", link=file["content_url"])


async def test_another_page_says_what_can_be_opened(agent, site, link_on):
    for pattern in ("/activity$", "/issues/gantt$", "/my/page$"):
        assert "It opens issues, notes" in await agent.error("open_link", link=link_on(site.issue, pattern))
    assert "It opens issues, notes" in await agent.error("open_link", link=link_on(site.page, "/history$"))
