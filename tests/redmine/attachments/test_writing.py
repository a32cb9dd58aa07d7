import base64
import dataclasses
import json

import pytest

from tests.support.agent import next_call
from tests.support.documents import pdf_of
from tests.support.proxy import Answer


@pytest.fixture(scope="module")
def project(redmine):
    return redmine.add_project()


@pytest.fixture
def issue(redmine, project):
    fields = {"project_id": project["id"], "subject": "Pump"}
    return {"issueId": redmine.manager.api("POST", "/issues", {"issue": fields})["issue"]["id"]}


def held(redmine, issue):
    answer = redmine.admin.api("GET", f"/issues/{issue['issueId']}", params={"include": "attachments"})
    return answer["issue"]["attachments"]


async def test_each_source_arrives_byte_for_byte(connect, redmine, issue, tmp_path):
    (root := tmp_path / "root").mkdir()
    (root / "local.bin").write_bytes(data := bytes(range(256)))
    (tmp_path / "outside.txt").write_text("Not for upload")
    agent = await connect(redmine=(redmine.url, redmine.reporter.key), upload_root=str(root))
    for source, expected in (
        ({"content": "Größe\r\n"}, "Größe\r\n".encode()),
        ({"content": ""}, b""),
        ({"contentBase64": base64.b64encode(data).decode()}, data),
        ({"localPath": "local.bin"}, data),
    ):
        file = await agent.json("attachFileToIssue", **issue, **source, filename="ä & 5%.dat", description="Why")
        assert (file["filename"], file["note"]) == ("ä & 5_.dat", "Redmine replaced characters in the name")
        key = {"X-Redmine-API-Key": redmine.admin.key}
        assert redmine.admin.client.get(f"/attachments/download/{file['id']}.json", headers=key).content == expected
    assert "upload root" in await agent.error("attachFileToIssue", **issue, filename="a", localPath="../outside.txt")
    assert [file["description"] for file in held(redmine, issue)] == ["Why"] * 4


async def test_damage_drops_and_lost_replies_are_told_truly(connect, proxy, redmine, issue):
    between = proxy(redmine.url)
    agent = await connect(redmine=(between.url, redmine.developer.key))
    file = issue | {"filename": "log.txt", "content": "Whole"}
    for method, path, answer, reason in (
        ("POST", "/uploads", lambda request: dataclasses.replace(request, body=b"Wh0le").forward(), "damaged"),
        ("POST", "/uploads", lambda request: None, "Nothing was attached"),
        ("PUT", "/issues", Answer(204), "dropped the file"),
    ):
        between.on(method, path, answer, times=1)
        assert reason in await agent.error("attachFileToIssue", **file)
    between.on("PUT", "/issues", lambda request: request.forward() and None)
    attached = await agent.json("attachFileToIssue", **file)
    assert [file["id"] for file in held(redmine, issue)] == [attached["id"]]


async def test_a_file_is_deleted_only_through_its_holder(connect, redmine, project, issue):
    agent = await connect(redmine=(redmine.url, redmine.manager.key))
    tab = {"projectId": project["identifier"]}
    page, file = tab | {"pageTitle": "plan"}, {"filename": "a.txt", "content": "Text"}
    redmine.manager.api("PUT", f"/projects/{project['id']}/wiki/Plan", {"wiki_page": {"text": "Kept\r\n"}})
    redmine.manager.api("POST", f"/projects/{project['id']}/versions", {"version": {"name": "Spring"}})
    assert "Choose from: Spring" in await agent.error("uploadProjectFile", **tab, **file, version="Autumn")
    files = [
        (issue, await agent.json("attachFileToIssue", **issue, **file)),
        (page, await agent.json("attachFileToWikiPage", **page, **file)),
        (tab, await agent.json("uploadProjectFile", **tab, **file, version="spring", description="Build")),
    ]
    read = await agent.json("getWikiPage", **page)
    assert (read["text"], read["wikiVersion"]) == ("Kept\r\n", 1)
    assert [row["id"] for row in read["attachments"]] == [files[1][1]["id"]]
    assert [row["version"] for row in await agent.walk("listProjectFiles", **tab)] == ["Spring"]
    for position, (holder, attached) in enumerate(files):
        named = {"attachmentId": attached["id"]}
        assert "Pass issueId alone" in await agent.error("deleteAttachment", **named)
        assert "has no attachment" in await agent.error("deleteAttachment", **named, **files[position - 1][0])
        assert "a.txt" in await agent.text("deleteAttachment", **named, **holder)
    assert held(redmine, issue) == await agent.walk("listWikiAttachments", **page) == []
    assert await agent.walk("listProjectFiles", **tab) == []


async def test_an_attachments_text_is_a_bounded_resource(redmine_agent, issue):
    async def blocks(**file):
        attached = await redmine_agent.json("attachFileToIssue", **issue, **file)
        uri = f"redmine://issue/{issue['issueId']}/attachment/{attached['id']}"
        return [block.text for block in (await redmine_agent.client.read_resource(uri)).contents]

    facts, text = await blocks(filename="plan.pdf", contentBase64=base64.b64encode(pdf_of("It leaks.")).decode())
    assert json.loads(facts)["extractionType"] == "pdf"
    assert "It leaks." in text
    log = "".join(f"Line {number} of the log\n" for number in range(2500))
    facts, text = await blocks(filename="big.log", content=log)
    assert len(facts + text) <= 36_000
    shown, _, marker = text.rpartition("\n")
    tool, arguments = next_call(marker)
    assert shown + (await redmine_agent.json(tool, **arguments))["text"] == log
