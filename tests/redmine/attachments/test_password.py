import asyncio
import json
import logging

from tests.documents.samples.locked import aes_zip_of, locked_pdf_of
from tests.support.agent import next_call
from tests.support.documents import PNG

PASSWORD = " zwölf Apfelkuchen 0042"


async def test_what_a_password_opens_is_served_only_with_it(redmine, redmine_agent, tmp_path, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG, "forgehand")
    started, start = [], asyncio.create_subprocess_exec
    monkeypatch.setattr(asyncio, "create_subprocess_exec", lambda *a, **k: started.append((a, k)) or start(*a, **k))
    entries = {"a.log": "The pump leaks.\n" * 99, "b.png": PNG, "c.pdf": locked_pdf_of("Leak", PASSWORD)}
    user = redmine.developer
    uploads = [user.upload("locked.zip", aes_zip_of(entries, PASSWORD.encode()))]
    fields = {"project_id": redmine.add_project()["id"], "subject": "Locked", "uploads": uploads}
    issue_id = user.api("POST", "/issues", {"issue": fields})["issue"]["id"]
    (file,) = user.api("GET", f"/issues/{issue_id}", params={"include": "attachments"})["issue"]["attachments"]
    ids = {"issueId": issue_id, "attachmentId": file["id"]}
    said = []

    async def read(tool="getAttachment", **options):
        result = await redmine_agent.client.call_tool(tool, options if "name" in options else ids | options)
        said.append(result.model_dump_json())
        return result.content[0].text, [block for block in result.content if block.type == "image"]

    text, _ = await read(password=PASSWORD, part="a.log", maxChars=20)
    assert "The pump leaks." in text and "pass the password again" in text
    _, rest = next_call(text)
    assert "pump" in (await read(**rest, password=PASSWORD))[0]
    pictures = [{"part": "b.png"}, {"part": "c.pdf", "page": 1}]
    for options in pictures:
        assert (await read(**options, password=PASSWORD))[1]
    text, _ = await read("call_read_tool", name="getAttachment", arguments=json.dumps(rest | {"password": PASSWORD}))
    assert "pass the password again" in text

    for wrong in ({}, {"password": PASSWORD.strip()}):
        for options in ({}, rest, {"query": "pump"}, *pictures):
            text, images = await read(**options | wrong)
            assert "leaks" not in text and not images
    assert "A password protects" in (await read("getAttachmentText"))[0]
    resource = await redmine_agent.client.read_resource(f"redmine://issue/{issue_id}/attachment/{file['id']}")
    assert "A password protects" in resource.model_dump_json() and "leaks" not in resource.model_dump_json()

    assert "must be a string" in (await read(password=[PASSWORD]))[0]
    unclosed = json.dumps({"password": PASSWORD})[:-1]
    assert "must be a JSON object" in (await read("call_read_tool", name="getAttachment", arguments=unclosed))[0]
    on_disk = [f"{path} {path.read_bytes()}" for path in tmp_path.rglob("*") if path.is_file()]
    assert started and on_disk and caplog.text
    assert "Apfelkuchen" not in str([said, started, on_disk, caplog.text])
