import asyncio
import base64
import io
import json
import shutil
import sys
from pathlib import Path

import pytest
from PIL import Image

from forgehand.documents import runner
from forgehand.snapshot import processes
from tests.documents.samples.formats import edited
from tests.support.agent import next_call
from tests.support.documents import PNG, docx_of, pdf_of, pptx_of, xlsx_of, zip_of
from tests.support.proxy import Answer

LOG = "".join(f"línea {number}\n" for number in range(5000))


def bitmap():
    saved = io.BytesIO()
    Image.new("RGB", (2000, 500), "red").save(saved, "BMP")
    return saved.getvalue()


FILES = {
    "manual.pdf": pdf_of(*(f"Section {number} of the manual" for number in range(1, 501))),
    "large.bmp": bitmap(),
    "cut.png": PNG[:45],
    "notes.txt": b"The pump leaks.\n",
    "report.pdf": pdf_of("The pump leaks."),
    "report.docx": docx_of("The pump leaks."),
    "report.xlsx": xlsx_of(Faults=[["The pump leaks.", 3]]),
    "report.pptx": pptx_of(("Faults", "The pump leaks.")),
    "screen.png": PNG,
    "core.bin": bytes(range(256)),
    "empty.txt": b"",
    "server.log": LOG.replace("\n", "\r\n").encode("utf-16"),
    "wide.txt": ("漢" * 250_000).encode(),
    "logs.zip": zip_of({"big.log": LOG, "small.txt": "small", "inner.zip": zip_of({"deep.log": LOG, "a.png": PNG})}),
    "pictures.zip": zip_of({"a.docx": edited(docx_of("Text"), add={"word/media/large.bmp": bitmap()}), "b.png": PNG}),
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
        assert all(
            part.get("content", "").strip() in result.content[0].text
            for part in result.structured_content.get("parts", [])
        )
        assert "maxChars" in options or len(result.content[0].text.encode()) <= 36_000
        return result.structured_content

    return call


def stored_files(tmp_path):
    files = (path for path in (tmp_path / "cache").glob("snapshot-*/**/*") if path.is_file())
    return [path for path in files if path.suffix != ".lock" or path.stat().st_size]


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
    shown = len(part["content"])
    assert (part["content"], part["totalChars"]) == (LOG[:shown], len(LOG))
    assert 1850 < part["content"].count("\n") < 1900  # as many lines as every client takes
    assert Path(part["localPath"]).read_bytes() == LOG.encode()
    text = part["content"]
    while part["truncated"]:
        tool, arguments = next_call(part["note"])
        (part,) = (await redmine_agent.json(tool, **arguments))["parts"]
        text += part["content"]
    assert text == LOG


async def test_the_reply_bound_wins_unless_max_chars_is_given(read):
    bounded = await read("wide.txt")
    assert 11_000 < len(bounded["parts"][0]["content"]) < 12_000 and "36000" in bounded["compressionNotes"][0]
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


async def test_a_long_list_of_entries_is_walked_by_its_markers(read):
    reply = await read("many.zip")
    assert reply["truncated"] and f"{len(reply['parts'])} of 900" in reply["compressionNotes"][0]
    parts = reply["parts"]
    while reply["truncated"]:
        reply = await read("many.zip", **next_call(reply["compressionNotes"][0])[1])
        parts += reply["parts"]
    assert [part["content"] for part in parts] == [f"entry {n}" for n in range(900)]


async def test_part_and_offset_reach_into_an_archive(read, redmine_agent, ids):
    for name in ("inner.zip/deep.log", "DEEP.log", "inner.zip\\deep.log"):
        (part,) = (await read("logs.zip", part=name, offset=40_000, maxChars=50))["parts"]
        assert (part["name"], part["content"]) == ("inner.zip/deep.log", LOG[40_000:40_050])
    assert len((await read("logs.zip", part="inner.zip"))["parts"]) == 2
    for options, said in (
        ({"part": "absent"}, "big.log, small.txt"),
        ({"offset": 3}, "Pass part"),
        ({"part": "small.txt", "offset": 6}, "past the text's 5"),
        ({"page": 1}, "page is for a PDF"),
        ({"skipParts": 5}, "only 5 parts"),
        ({"query": " "}, "query must have"),
    ):
        assert said in await redmine_agent.error("getAttachment", **ids["logs.zip"], **options)


async def test_a_query_gives_places_in_one_small_reply(read):
    reply = await read("manual.pdf", query="SECTION  377 of")
    (match,) = reply["parts"][0]["matches"]
    assert (match["location"], match["text"]) == ("page 377", "Section 377 of the manual")
    assert "content" not in reply["parts"][0] and len(json.dumps(reply)) < 1500
    passage = await read("manual.pdf", offset=match["offset"], maxChars=11)
    assert passage["parts"][0]["content"] == "Section 377"
    found = await read("logs.zip", query="LÍNEA 4321")
    places = [(part["name"], part["matches"][0]["location"]) for part in found["parts"]]
    assert places == [("big.log", "line 4322"), ("inner.zip/deep.log", "line 4322")]
    assert "not read to their end: 1" in found["note"]
    assert "No match" in (await read("manual.pdf", query="absent"))["note"]


async def test_many_matches_are_walked_by_their_markers(read):
    options, lines = {"query": "línea 12"}, []
    while options:
        (part,) = (await read("server.log", **options))["parts"]
        lines += [match["text"] for match in part["matches"]]
        options = part["truncated"] and next_call(part["note"])[1]
    assert lines == [line for line in LOG.splitlines() if "línea 12" in line]


async def test_a_picture_is_not_taken_for_one_that_had_its_number_without_ocr(read):
    assert "scaled down" not in (await read("pictures.zip", part="b.png"))["note"]
    assert "scaled down from 2000x500" in (await read("pictures.zip", part="large.bmp", ocr=True))["note"]


async def test_images_and_pages_come_as_pictures_that_models_accept(redmine_agent, ids):
    async def picture(name, **options):
        result = await redmine_agent.client.call_tool("getAttachment", ids[name] | options)
        return base64.b64decode(result.content[1].data), result.structured_content.get("note")

    assert (await picture("screen.png"))[0] == (await picture("logs.zip", part="a.png"))[0] == PNG
    data, note = await picture("large.bmp")
    scaled = Image.open(io.BytesIO(data))
    assert (scaled.format, scaled.size, scaled.getpixel((5, 5))) == ("PNG", (1568, 392), (255, 0, 0))
    assert "2000x500" in note
    data, note = await picture("manual.pdf", page=377)
    page = Image.open(io.BytesIO(data)).convert("L")
    assert max(page.size) <= 1568 and page.getextrema()[0] < 100 and "page 377 of 500" in note
    assert "has 500" in await redmine_agent.error("getAttachment", **ids["manual.pdf"], page=501)
    broken = await redmine_agent.client.call_tool("getAttachment", ids["cut.png"])
    assert len(broken.content) == 1 and "damaged" in broken.structured_content["note"]


async def test_long_work_reports_progress_blocks_nothing_and_can_be_cancelled(
    redmine_agent, read, ids, monkeypatch, tmp_path
):
    await read("notes.txt")
    workers, start, reported = [], asyncio.create_subprocess_exec, asyncio.Event()

    async def stuck(*_, **options):
        workers.append(await start(sys.executable, "-c", "import time; time.sleep(600)", **options))
        return workers[-1]

    async def on_progress(done, total, message):
        if message == "Reading report.pdf":
            reported.set()

    monkeypatch.setattr(asyncio, "create_subprocess_exec", stuck)
    monkeypatch.setattr(processes, "_forked", processes._spawned)
    reading = asyncio.create_task(
        redmine_agent.client.call_tool("getAttachment", ids["report.pdf"], progress_callback=on_progress)
    )
    await asyncio.wait_for(reported.wait(), 60)
    assert (await read("notes.txt"))["textExtracted"]
    reading.cancel()
    assert await asyncio.wait_for(workers[0].wait(), 60) < 0
    monkeypatch.undo()
    assert (await read("report.pdf"))["textExtracted"]
    assert not list((tmp_path / "cache").rglob(".draft-*"))


async def test_the_snapshot_is_capped(connect, redmine, ids, tmp_path):
    agent = await connect(redmine=(redmine.url, redmine.developer.key), cache_mb=1)
    large = await agent.json("getAttachment", **ids["wide.txt"])
    assert Path(large["localPath"]).exists()
    small = await agent.json("getAttachment", **ids["notes.txt"])
    assert Path(small["localPath"]).exists() and not Path(large["localPath"]).exists()


async def test_later_reads_check_access_but_neither_download_nor_parse(read, sent, monkeypatch, tmp_path):
    workers, start = [], runner.run_module
    monkeypatch.setattr(runner, "run_module", lambda *a, **k: workers.append(a) or start(*a, **k))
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
    front.on("GET", "/download/", fault, times=3 if fault.cut_after else 1)
    agent = await connect(redmine=(front.url, redmine.developer.key))
    assert said in await agent.error("getAttachment", **ids["notes.txt"])
    assert not stored_files(tmp_path)
    assert (await agent.json("getAttachment", **ids["notes.txt"]))["parts"][0]["content"] == "The pump leaks.\n"


async def test_an_oversized_file_is_refused_before_its_download(connect, proxy):
    stub = proxy()
    listed = {"id": 1, "filename": "disk.img", "filesize": 10**10}
    stub.on("GET", "/issues/1", Answer(body={"issue": {"project": {"id": 1}, "attachments": [listed]}}))
    agent = await connect(redmine=(stub.url,))
    assert "limit of 500 MB" in await agent.error("getAttachment", issueId=1, attachmentId=1)
    assert not [request for request in stub.requests if "attachments/" in request.path]


async def test_an_unusable_cache_folder_is_named(connect, redmine, ids, tmp_path):
    (tmp_path / "file").touch()
    agent = await connect(redmine=(redmine.url, redmine.developer.key), cache_dir=str(tmp_path / "file"))
    assert "--cache-dir" in await agent.error("getAttachment", **ids["notes.txt"])
