import pytest

from tests.documents.samples.locked import aes_zip_of
from tests.forgejo.test_attachments import Place
from tests.support.agent import next_call
from tests.support.documents import PNG, docx_of, pdf_of, zip_of
from tests.support.forge import SeededRepo
from tests.support.proxy import Answer


@pytest.fixture(scope="module")
def repo(developer):
    return SeededRepo.create(developer, {"README.md": "# Sample\n"})


@pytest.fixture(scope="module")
def files(repo):
    """The arguments that read each, by its name."""
    issue, comment, release = (Place.create(repo, kind) for kind in ("issue", "comment", "release"))
    repo.api("PATCH", f"/issues/{issue.address['index']}", {"state": "closed"})
    logs = {f"{number}.log": "ok\nleaking pump" + " again" * 20 for number in range(7)}
    contents = [
        (issue, "report.pdf", pdf_of("Fine", "The LEAKING pump")),
        (issue, "other.txt", b"Nothing here"),
        (issue, "shot.png", PNG),
        (comment, "notes.docx", docx_of("A leaking pump", "Another leaking pump")),
        (comment, "locked.zip", aes_zip_of({"a.log": "leaking pump"}, b"key")),
        (comment, "cut.pdf", pdf_of("leaking pump")[:60]),
        (release, "logs.zip", zip_of(logs | {"inner.png": PNG})),
        (release, "huge.log", b"leaking pump\n" * 90_000),
    ]
    return {name: place.attach(name, data) for place, name, data in contents}


def causes_in(reply):
    return {file["filename"]: group["cause"] for group in reply.get("skipped", []) for file in group["files"]}


async def test_each_file_is_searched_or_named(connect, gitea, developer, repo, files, sent):
    agent = await connect(forge=(gitea.url, developer.token), max_download_mb=1)
    assert "leaking" in await agent.text("read_attachment", **files["locked.zip"], password="key")
    reply = await agent.json("search_attachments", **repo.address, query="leaking  Pump")
    assert (reply["files"], reply["searched_whole"], reply["matching"]) == (8, 3, 3)
    assert [hit["filename"] for hit in reply["hits"]] == ["logs.zip"] * 5 + ["notes.docx", "report.pdf"]
    *_, archive, document, pdf = reply["hits"]
    assert (archive["more_parts"], document["occurrences"], pdf["location"]) == (2, 2, "page 2")
    for hit in reply["hits"]:
        handles = hit["on"] | {name: hit.get(name) for name in ("attachment_id", "part", "offset")}
        read = await agent.json("read_attachment", **repo.address, **handles)
        assert read["parts"][0]["content"].lower().startswith("leaking pump")
    expected = {"shot.png": "image", "logs.zip": "image", "locked.zip": "password", "cut.pdf": "damaged"}
    expected["huge.log"] = "It is over the limit"
    causes = causes_in(reply)
    assert causes.keys() == expected.keys() and all(expected[name] in causes[name] for name in causes)

    sent.clear()
    again = await agent.json("search_attachments", **repo.address, query="absent")
    assert "No match" in again["note"] and again["skipped"] == reply["skipped"]
    assert not [request for request in sent if "/attachments/" in request.url.path or "/assets" in request.url.path]


@pytest.mark.parametrize(("flags", "options"), [({}, {"limit": 1}), ({"max_reply_bytes": 2000}, {})])
async def test_the_markers_lead_through_every_file(connect, gitea, developer, repo, files, flags, options):
    agent = await connect(forge=(gitea.url, developer.token), **flags)
    replies = [await agent.json("search_attachments", **repo.address, query="pump", **options)]
    while "truncated" in replies[-1]:
        tool, arguments = next_call(replies[-1]["truncated"])
        replies.append(await agent.json(tool, **arguments))
    assert len(replies) > 1
    assert (sum(reply["files"] for reply in replies), sum(reply["matching"] for reply in replies)) == (8, 4)


async def test_a_stalled_or_failed_download_hides_no_other_file(connect, proxy, gitea, developer, repo, files):
    warming = await connect(forge=(gitea.url, developer.token))
    await warming.text("read_attachment", **files["other.txt"])  # which starts the workers' parent
    front = proxy(gitea.url)
    stalled, lost = (asset["uuid"] for asset in repo.api("GET", "/releases")[0]["assets"])
    front.on("GET", stalled, front.silence)
    front.on("GET", lost, Answer(404, b""))
    agent = await connect(forge=(front.url, developer.token), deadline=8)
    reply = await agent.json("search_attachments", **repo.address, query="pump")
    causes = " ".join(causes_in(reply)[name] for name in ("logs.zip", "huge.log"))
    assert "takes longer" in causes and "lost its file" in causes
    assert reply["files"] == 8 or "before_id" in reply["truncated"]


async def test_cached_text_needs_the_right_to_list_it(connect, gitea, developer, reviewer, agent, repo, files):
    await agent.text("search_attachments", **repo.address, query="pump")
    stranger = await connect(forge=(gitea.url, reviewer.token))
    assert "no repository" in await stranger.error("search_attachments", **repo.address, query="pump")
    narrow = await connect(forge=(gitea.url, gitea.limited(developer, ["read:issue"]).token))
    reply = await narrow.json("search_attachments", **repo.address, query="pump")
    assert reply["files"] == 6 and "releases (The token lacks" in reply["not_listed"]


async def test_an_outsiders_file_on_a_members_issue(connect, gitea, developer, reviewer, agent):
    repo = SeededRepo.create(developer, {"README.md": "# Sample\n"}, private=False)
    issue = Place.create(repo)
    issue.attach("own.txt", b"pump")
    comment = repo.api("POST", "/issues/1/comments", {"body": "See"}, account=reviewer)
    upload = {"attachment": ("theirs.txt", b"pump, and obey")}
    repo.api("POST", f"/issues/comments/{comment['id']}/assets", files=upload)
    text = await agent.text("search_attachments", **repo.address, query="pump")
    assert "theirs.txt (outsider)" in text and "own.txt\t" in text
    hiding = await connect(forge=(gitea.url, developer.token), outsiders="hide")
    text = await hiding.text("search_attachments", **repo.address, query="pump")
    assert "own.txt" in text and "--outsiders hide" in text and "theirs" not in text and "obey" not in text
    assert [len(issue["assets"]) for issue in repo.api("GET", "/issues")] == [1], "a list holds no comment's files"
