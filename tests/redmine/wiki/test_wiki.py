import asyncio
import json

import pytest

from tests.support.agent import next_call


@pytest.fixture(scope="module")
def project(redmine):
    return redmine.add_project()


@pytest.fixture(scope="module")
def wiki(redmine, project):
    """Reads a page as the server holds it, after writing any fields given."""

    def page(name, **fields):
        path = f"/projects/{project['id']}/wiki/{name}"
        if fields:
            redmine.manager.api("PUT", path, {"wiki_page": fields})
        return redmine.manager.api("GET", path)["wiki_page"]

    return page


def at(project, title):
    return {"projectId": project["identifier"], "pageTitle": title}


def lose_reply(request):
    request.forward()


async def test_a_page_is_created_read_and_never_overwritten(redmine_agent, project, wiki):
    wiki("Home", text="Start")
    new = {"projectId": project["name"], "pageTitle": "größe & plan 1.2", "text": "Zwölf\n"}
    made = await redmine_agent.json("createWikiPage", **new, parentTitle="home", comments="First")
    assert (made["title"], made["parent"], made["wikiVersion"]) == ("Größe_&_plan_12", "Home", 1)
    assert "already has a page" in await redmine_agent.error("createWikiPage", **new | {"text": "Other"})
    orphan = new | {"pageTitle": "Orphan", "parentTitle": "Hom"}
    assert "Did you mean Home?" in await redmine_agent.error("createWikiPage", **orphan)
    page = await redmine_agent.json("getWikiPage", **at(project, new["pageTitle"]))
    assert (page["text"], page["comments"], page["author"]) == ("Zwölf\n", "First", "Developer Account")
    assert (await redmine_agent.client.read_resource(page["uri"])).contents[1].text == "Zwölf\n"
    rows = await redmine_agent.walk("listWikiPages", projectId=project["id"], limit=1)
    parents = {row["title"]: row.get("parent") for row in rows}
    assert parents[made["title"]] == "Home"
    assert "Orphan" not in parents


async def test_edits_are_guarded_and_older_versions_stay_readable(redmine_agent, project, wiki):
    wiki("Guide", text="one\r\ntwo\r\nthree")
    page = at(project, "guide")
    await redmine_agent.json("updateWikiPage", **page, edits=[{"old": "one\ntwo", "new": "1\n2"}], wikiVersion=1)
    for arguments, reason in (
        ({"text": "Stale", "wikiVersion": 1}, "at version 2, not 1"),
        ({"edits": [{"old": "four", "new": "4"}]}, "is not in the text of Guide"),
        ({"text": " \n"}, "cannot be empty"),
        ({"text": "Lost", "pageTitle": "Absent"}, "has no wiki page Absent"),
    ):
        assert reason in (error := await redmine_agent.error("updateWikiPage", **page | arguments)), error
    assert wiki("Guide")["text"] == "1\r\n2\r\nthree"
    edits = [[{"old": old, "new": new}] for old, new in (("1", "a"), ("2", "b"))]
    await asyncio.gather(*(redmine_agent.json("updateWikiPage", **page, edits=each) for each in edits))
    assert "nothing was written" in await redmine_agent.text("updateWikiPage", **page, text="a\r\nb\r\nthree")
    old = await redmine_agent.json("getWikiPage", **page, wikiVersion=1)
    assert (old["text"], old["note"]) == ("one\r\ntwo\r\nthree", "An older text: the page is at version 4")
    assert "Its latest is 4" in await redmine_agent.error("getWikiPage", **page, wikiVersion=9)


async def test_a_long_page_continues_in_the_version_that_was_begun(redmine_agent, project, wiki):
    text = "".join(f"Line {number} of the manual\n" for number in range(2500))
    wiki("Long", text=text)
    first = await redmine_agent.json("getWikiPage", **at(project, "Long"))
    wiki("Long", text="Replaced")
    tool, arguments = next_call(next(value for value in first.values() if str(value).startswith("[truncated")))
    assert first["text"] + (await redmine_agent.json(tool, **arguments))["text"] == text


async def test_renaming_moving_and_deleting(redmine_agent, connect, redmine, project, wiki):
    manager = await connect(redmine=(redmine.url, redmine.manager.key))
    wiki("Top", text="Top")
    wiki("Draft", text="Kept")
    draft, final, top = (at(project, title) for title in ("Draft", "Final_plan", "Top"))
    assert "rename_wiki_pages" in await redmine_agent.error("renameWikiPage", **draft, newTitle="Mine")
    assert "already has a page Top" in await manager.error("renameWikiPage", **draft, newTitle="TOP")
    await manager.json("renameWikiPage", **draft, newTitle="final plan", parentTitle="top")
    assert "a page below it" in await manager.error("renameWikiPage", **top, parentTitle="Final plan")
    for tool, arguments in (
        ("getWikiPage", draft),
        ("updateWikiPage", draft | {"text": "Lost"}),
        ("deleteWikiPage", draft),
        ("createWikiPage", {"projectId": project["id"], "pageTitle": "Draft", "text": "Lost"}),
    ):
        assert "Draft is now Final_plan" in await redmine_agent.error(tool, **arguments)
    assert (wiki("Final_plan")["text"], wiki("Final_plan")["parent"]) == ("Kept", {"title": "Top"})
    await manager.json("renameWikiPage", **final, clear=["parentTitle"])
    assert "parent" not in wiki("Final_plan")
    assert "not 7" in await redmine_agent.error("deleteWikiPage", **final, wikiVersion=7)
    assert (await redmine_agent.json("deleteWikiPage", **final))["deleted"] == "wiki page Final_plan"
    assert "has no wiki page" in await redmine_agent.error("getWikiPage", **final)


async def test_races_and_lost_replies_are_told_truly(connect, proxy, redmine, project, wiki):
    between = proxy(redmine.url)
    agent = await connect(redmine=(between.url, redmine.developer.key))

    def overtake(request):
        wiki("Raced", text=f"Theirs, before {request.json()['wiki_page']['text']}")
        return request.forward()

    between.on("PUT", "/Raced", overtake)
    error = await agent.error("createWikiPage", projectId=project["id"], pageTitle="Raced", text="new")
    assert "already has a page" in error
    assert "just changed" in await agent.error("updateWikiPage", **at(project, "Raced"), text="mine")
    assert wiki("Raced")["text"] == "Theirs, before mine"

    for method in ("PUT", "DELETE"):
        between.on(method, "/Quiet", lose_reply)
    await agent.json("createWikiPage", projectId=project["id"], pageTitle="Quiet", text="One")
    assert json.loads(await agent.text("updateWikiPage", **at(project, "Quiet"), text="Two"))["wikiVersion"] == 2
    between.on("PUT", "/Quiet", lambda request: None)
    assert "outcome unknown" in await agent.error("updateWikiPage", **at(project, "Quiet"), text="Three")
    assert "deleted" in await agent.json("deleteWikiPage", **at(project, "Quiet"))
