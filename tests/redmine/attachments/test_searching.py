from tests.support.documents import PNG, pdf_of, xlsx_of
from tests.support.redmine import Board

READERS = {"issueId": "getAttachment", "pageTitle": "getWikiAttachment", "projectId": "getProjectFile"}


async def test_every_place_is_searched(redmine, connect, manager, board, sent):
    user, home = redmine.manager, f"/projects/{board.id}"

    def upload(name, data=b"The pump leaks."):
        return redmine.admin.upload(name, data)

    closed = board.add(uploads=[upload("closed.pdf", pdf_of("Pump", "")), upload("shot.png", PNG)])
    board.change(closed, status_id=5)
    board.add({"Issue attachment": upload("field.txt")})
    child = Board(redmine, redmine.add_project(parent_id=board.id))
    child.add(uploads=[upload("child.xlsx", xlsx_of(Parts=[["pump", 2]]))])
    user.api("PUT", f"/projects/{child.id}/wiki/Guide", {"wiki_page": {"text": "x", "uploads": [upload("wiki.txt")]}})
    user.api("POST", f"{home}/files", {"file": upload("tab.txt")})
    user.api("POST", f"{home}/news", {"news": {"title": "x", "description": "x", "uploads": [upload("news.txt")]}})
    Board(redmine, redmine.add_project()).add(uploads=[upload("elsewhere.txt")])

    async def search(agent):
        reply = await agent.json("searchAttachments", projectId=board.id, query="pump")
        return reply, {hit["filename"] for hit in reply["hits"]}

    reply, names = await search(manager)
    assert names == {"closed.pdf", "field.txt", "child.xlsx", "wiki.txt", "tab.txt", "news.txt"}
    assert [file["filename"] for group in reply["skipped"] for file in group["files"]] == ["shot.png"]
    assert "documents and forums" in reply["notListed"]
    for hit in reply["hits"]:
        tool, on = next(((tool, hit["on"]) for key, tool in READERS.items() if key in hit["on"]), (None, {}))
        read = await manager.json(tool or "getAttachmentById", **on, attachmentId=hit["attachmentId"], query="pump")
        assert read["parts"][0]["matches"][0]["offset"] == hit["offset"]

    sent.clear()
    assert (await search(manager))[0] == reply
    assert not [request for request in sent if "/download/" in request.url.path]
    confined = await connect(redmine=(redmine.url, user.key), allow=f"redmine:{board.project['identifier']}")
    assert (await search(confined))[1] == names - {"child.xlsx", "wiki.txt"}
    denied, found = await search(await connect(redmine=(redmine.url, user.key), deny="wiki"))
    assert found == names - {"wiki.txt"} and "--deny wiki" in denied["notListed"]
    stranger = await connect(redmine=(redmine.url, redmine.outsider.key))
    assert "leaks" not in await stranger.error("searchAttachments", projectId=board.id, query="pump")


async def test_a_large_project_is_listed_by_its_issues_with_files(redmine, redmine_agent, project, monkeypatch):
    monkeypatch.setattr("forgehand.redmine.tools.attachments.search.MOST_ISSUES", 1)
    board = Board(redmine, project)
    board.add()
    board.add(uploads=[redmine.admin.upload("a.txt", b"pump")])
    reply = await redmine_agent.json("searchAttachments", projectId=board.id, query="pump")
    assert reply["matching"] == 1 and "file fields" in reply["notListed"]
