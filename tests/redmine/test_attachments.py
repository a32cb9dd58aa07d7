import asyncio
import json
import shutil
from pathlib import Path

import pytest

from tests.support.agent import next_call
from tests.support.documents import PNG, docx_of, pdf_of, pptx_of, xlsx_of, zip_of
from tests.support.proxy import Answer

LOG = "".join(f"línea {number}\r\n" for number in range(5000))
FILES = {
    "notes.txt": b"The pump leaks.\n",
    "report.pdf": pdf_of("The pump leaks."),
    "report.docx": docx_of("The pump leaks."),
    "report.xlsx": xlsx_of(Faults=[["The pump leaks.", 3]]),
    "report.pptx": pptx_of(("Faults", "The pump leaks.")),
    "screen.png": PNG,
    "core.bin": bytes(range(256)),
    "empty.txt": b"",
    "server.log": LOG.encode("utf-16"),
    "wide.txt": ("漢" * 250_000).encode(),
    "logs.zip": zip_of({"big.log": LOG, "small.txt": "small", "inner.zip": zip_of({"deep.log": LOG, "a.png": PNG})}),
    "many.zip": zip_of({f"{number}.txt": f"entry {number}" for number in range(900)}),
}


@pytest.fixture(scope="module")
def ids(redmine):
    """The arguments that name each file."""
    user = redmine.developer
    uploads = [user.upload(name, data) for name, data in FILES.items()]
    fields = {"project_id": redmine.add_project()["id"], "subject": "Files", "uploads": uploads}
    issue_id = user.api("POST", "/issues", {"issue": fields})["issue"]["id"]
    attached = user.api("GET", f"/issues/{issue_id}", params={"include": "attachments"})["issue"]["attachments"]
    return {file["filename"]: {"issueId": issue_id, "attachmentId": file["id"]} for file in attached}


@pytest.fixture
def read(redmine_agent, ids):
    async def call(name, **options):
        result = await redmine_agent.client.call_tool("getAttachment", ids[name] | options)
        assert not result.is_error, result.content[0].text
        assert json.loads(result.content[0].text) == result.structured_content
        assert "maxChars" in options or len(result.content[0].text.encode()) <= 45_000
        return result.structured_content

    return call


def stored_files(tmp_path):
    return [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


async def test_each_format_gives_its_text(read):
    for name in ("notes.txt", "report.pdf", "report.docx", "report.xlsx", "report.pptx"):
        reply = await read(name)
        (part,) = reply["parts"]
        assert reply["extractionType"] == name.partition(".")[2].replace("txt", "text")
        assert "The pump leaks." in part["content"] and part["name"] == name
        assert (reply["textExtracted"], reply["truncated"], reply["localSize"]) == (True, False, len(FILES[name]))
        assert Path(reply["localPath"]).read_bytes() == FILES[name]
        assert reply["fileUri"] == Path(reply["localPath"]).as_uri()
        assert reply["attachment"]["author"] == "Developer Account"


@pytest.mark.parametrize(("name", "kind"), [("screen.png", "image"), ("core.bin", "binary"), ("empty.txt", "text")])
async def test_a_file_without_text_gives_a_path_and_a_note(read, name, kind):
    reply = await read(name)
    assert (reply["extractionType"], reply["textExtracted"], reply["truncated"]) == (kind, False, False)
    assert reply["note"] and Path(reply["parts"][0]["localPath"]).read_bytes() == FILES[name]


async def test_cut_text_is_whole_on_disk_and_through_its_marker(read, redmine_agent):
    reply = await read("server.log")
    (part,) = reply["parts"]
    assert reply["truncated"] and reply["limits"] == {"maxChars": 30_000, "partLimit": 30_000}
    assert (part["content"], part["totalChars"]) == (LOG[:30_000], len(LOG))
    assert Path(part["localPath"]).read_bytes() == LOG.encode()
    tool, arguments = next_call(part["note"])
    assert (await redmine_agent.json(tool, **arguments))["parts"][0]["content"] == LOG


async def test_the_reply_bound_wins_unless_max_chars_is_given(read):
    bounded = await read("wide.txt")
    assert 14_000 < len(bounded["parts"][0]["content"]) < 15_000 and "45000" in bounded["compressionNotes"][0]
    asked = await read("wide.txt", maxChars=10**6)
    assert len(asked["parts"][0]["content"]) == 200_000 and "ceiling" in asked["limits"]["note"]
    assert "compressionNotes" not in asked


async def test_entries_share_the_budget(read):
    parts = (await read("logs.zip", maxChars=1005))["parts"]
    assert [(part["name"], part["parent"], len(part.get("content", ""))) for part in parts] == [
        ("big.log", "logs.zip", 500),
        ("small.txt", "logs.zip", 5),
        ("inner.zip", "logs.zip", 0),
        ("inner.zip/deep.log", "inner.zip", 500),
        ("inner.zip/a.png", "inner.zip", 0),
    ]
    assert Path(parts[-1]["localPath"]).read_bytes() == PNG
    assert max(len(part.get("content", "")) for part in (await read("logs.zip", partLimit=7))["parts"]) == 7


async def test_a_long_list_of_entries_says_that_it_is_cut(read):
    reply = await read("many.zip")
    assert reply["truncated"] and f"{len(reply['parts'])} of 900" in reply["compressionNotes"][0]
    assert [part["content"] for part in reply["parts"]] == [f"entry {n}" for n in range(len(reply["parts"]))]


async def test_later_reads_check_access_but_neither_download_nor_parse(read, sent, monkeypatch, tmp_path):
    workers, start = [], asyncio.create_subprocess_exec
    monkeypatch.setattr(asyncio, "create_subprocess_exec", lambda *a, **k: workers.append(a) or start(*a, **k))
    first, second = await asyncio.gather(read("report.pdf"), read("report.pdf"))
    assert first == second == await read("report.pdf")
    paths = [request.url.path for request in sent]
    assert (sum("/issues/" in p for p in paths), sum("/download/" in p for p in paths), len(workers)) == (3, 1, 1)
    assert not any(path.stat().st_mode & 0o077 for path in (tmp_path / "cache").rglob("*"))


async def test_a_damaged_snapshot_is_rebuilt(read, tmp_path):
    first = await read("report.pdf")
    Path(first["parts"][0]["localPath"]).unlink()
    Path(first["localPath"]).write_bytes(b"cut")
    assert await read("report.pdf") == first
    shutil.rmtree(tmp_path / "cache")
    assert await read("report.pdf") == first


async def test_the_snapshot_serves_no_one_without_access(read, connect, redmine, ids):
    await read("notes.txt")
    for key, kind in ((redmine.outsider.key, "forbidden"), ("0" * 40, "unauthenticated")):
        other = await connect(redmine=(redmine.url, key))
        assert (await other.error("getAttachment", **ids["notes.txt"])).startswith(kind)


async def test_an_attachment_of_another_issue_is_not_found(redmine_agent, redmine, project, ids, tmp_path):
    other = redmine.developer.api("POST", "/issues", {"issue": {"project_id": project["id"], "subject": "Other"}})
    error = await redmine_agent.error("getAttachment", **ids["notes.txt"] | {"issueId": other["issue"]["id"]})
    assert error.startswith("not found") and "has no attachment" in error and not stored_files(tmp_path)


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (Answer(body=FILES["notes.txt"], cut_after=5), "broke"),
        (Answer(body=b"The p"), "should have 16 bytes, but 5 arrived"),
        (Answer(body=b"<html>Please sign in</html>"), "but more arrived"),
        (Answer(302, headers={"Location": "/login?back_url=x"}), "login page"),
        (Answer(404), "missing on the server"),
        (Answer(403), "forbidden"),
    ],
)
async def test_a_faulty_download_is_an_error_and_is_not_kept(connect, proxy, redmine, ids, tmp_path, fault, said):
    front = proxy(redmine.url, "/tracker")
    front.on("GET", "/download/", fault, times=1)
    agent = await connect(redmine=(front.url, redmine.developer.key))
    assert said in await agent.error("getAttachment", **ids["notes.txt"])
    assert not stored_files(tmp_path)
    assert (await agent.json("getAttachment", **ids["notes.txt"]))["parts"][0]["content"] == "The pump leaks.\n"


async def test_an_oversized_file_is_refused_before_its_download(connect, proxy):
    stub = proxy()
    listed = {"id": 1, "filename": "disk.img", "filesize": 10**10}
    stub.on("GET", "/issues/1", Answer(body={"issue": {"attachments": [listed]}}))
    agent = await connect(redmine=(stub.url,))
    assert "limit of 500 MB" in await agent.error("getAttachment", issueId=1, attachmentId=1)
    assert len(stub.requests) == 1


async def test_an_unusable_cache_folder_is_named(connect, redmine, ids, tmp_path):
    (tmp_path / "file").touch()
    agent = await connect(redmine=(redmine.url, redmine.developer.key), cache_dir=str(tmp_path / "file"))
    assert "--cache-dir" in await agent.error("getAttachment", **ids["notes.txt"])
