import base64
import os
import re
from dataclasses import dataclass

import pytest

from tests.support.documents import PNG, pdf_of
from tests.support.forge import SeededRepo, product_of
from tests.support.proxy import Answer

KINDS = ["issue", "comment", "release"]


@dataclass(frozen=True)
class Place:
    """Something new that files can be attached to."""

    repo: SeededRepo
    path: str
    address: dict

    @classmethod
    def create(cls, repo, kind="issue"):
        if kind == "release":
            tag = f"v{len(repo.api('GET', '/releases'))}"
            number = repo.api("POST", "/releases", {"tag_name": tag})["id"]
            return cls(repo, f"/releases/{number}/assets", {**repo.address, "release_id": number})
        number = repo.api("POST", "/issues", {"title": "Files"})["number"]
        if kind == "issue":
            return cls(repo, f"/issues/{number}/assets", {**repo.address, "index": number})
        number = repo.api("POST", f"/issues/{number}/comments", {"body": "Files"})["id"]
        return cls(repo, f"/issues/comments/{number}/assets", {**repo.address, "comment_id": number})

    def attach(self, name, data):
        """The arguments that name the new attachment."""
        asset = self.repo.api("POST", self.path, files={"attachment": (name, data)})
        return {**self.address, "attachment_id": asset["id"]}

    def held(self):
        """Each attachment's name and bytes."""
        account = self.repo.account

        def download(asset):
            url = account.client.base_url.copy_with(path=f"/attachments/{asset['uuid']}")
            return account.client.get(url, headers={"Authorization": f"token {account.token}"}).raise_for_status()

        return [(asset["name"], download(asset).content) for asset in self.repo.api("GET", self.path) or []]


@pytest.fixture(scope="module")
def repo(developer):
    return SeededRepo.create(developer, {"README.md": "# Sample\n"})


@pytest.fixture
def issue(repo):
    return Place.create(repo)


@pytest.fixture
def front(proxy, gitea):
    return proxy(gitea.url)


@pytest.fixture
async def proxied(connect, front, developer):
    return await connect(forge=(front.url, developer.token))


def downloads(requests):
    return [request for request in requests if request.url.path.startswith("/attachments/")]


@pytest.mark.parametrize("kind", KINDS)
async def test_a_document_is_read_and_downloaded_once(agent, repo, sent, kind):
    file = Place.create(repo, kind).attach("report.pdf", pdf_of("The pump leaks."))
    assert "The pump leaks." in await agent.text("read_attachment", **file)
    await agent.text("rename_attachment", **file, filename="final.pdf")
    again = await agent.text("read_attachment", **file)
    assert "The pump leaks." in again and "final.pdf" in again and "report.pdf" not in again
    assert len(downloads(sent)) == 1


@pytest.mark.parametrize("kind", KINDS)
async def test_a_file_is_uploaded_listed_renamed_and_deleted(agent, repo, kind):
    place, name, text = Place.create(repo, kind), 'Größe "1" & 50%+#?.txt', " é\r\nno end of line"
    note = await agent.json("upload_attachment", **place.address, filename=name, content=text)
    encoded = base64.encodebytes(PNG).decode()
    image = await agent.json("upload_attachment", **place.address, filename="a.png", content="", content_base64=encoded)
    assert dict(place.held()) == {name: text.encode(), "a.png": PNG}

    listed = await agent.walk("list_attachments", **place.address, limit=1)
    assert {(file["id"], file["filename"], file["filesize"]) for file in listed} == {
        (note["id"], name, len(text.encode())),
        (image["id"], "a.png", len(PNG)),
    }
    await agent.text("rename_attachment", **place.address, attachment_id=image["id"], filename="Écran 2.png")
    deleted = await agent.json("delete_attachment", **place.address, attachment_id=note["id"])
    assert "bytes" in deleted.pop("cannot_undo")
    assert deleted == {"deleted": f"attachment {note['id']} ({name})"}
    assert place.held() == [("Écran 2.png", PNG)]


@pytest.mark.parametrize("kind", KINDS)
async def test_an_attachment_of_another_parent_is_out_of_reach(agent, repo, sent, kind):
    here, elsewhere = Place.create(repo, kind), Place.create(repo, kind)
    own = here.attach("own.txt", b"own")["attachment_id"]
    foreign = elsewhere.attach("foreign.txt", b"foreign")["attachment_id"]
    for tool, extra in (("read", {}), ("rename", {"filename": "taken.txt"}), ("delete", {})):
        error = await agent.error(f"{tool}_attachment", **here.address, attachment_id=foreign, **extra)
        assert f"has no attachment {foreign}. It has {own} (own.txt)" in error
    assert elsewhere.held() == [("foreign.txt", b"foreign")] and not downloads(sent)


@pytest.mark.parametrize("kind", KINDS)
async def test_a_parent_in_another_repository_is_not_found(agent, repo, developer, kind):
    file = Place.create(repo, kind).attach("a.txt", b"text") | SeededRepo.create(developer).address
    assert "or hides it from this token" in await agent.error("read_attachment", **file)


async def test_files_on_a_pull_request_and_a_draft_release_are_read(agent, repo):
    repo.commit({"a.txt": "a"}, new_branch="change")
    pull = repo.api("POST", "/pulls", {"title": "Change", "head": "change", "base": "main"})["number"]
    draft = repo.api("POST", "/releases", {"tag_name": "draft", "draft": True})["id"]
    for path, parent in ((f"/issues/{pull}", {"index": pull}), (f"/releases/{draft}", {"release_id": draft})):
        file = Place(repo, f"{path}/assets", repo.address | parent).attach("a.txt", path.encode())
        assert path in await agent.text("read_attachment", **file)


async def test_a_token_needs_only_the_scope_for_issues(connect, gitea, developer, issue):
    agent = await connect(forge=(gitea.url, gitea.limited(developer, ["read:issue"]).token))
    file = issue.attach("a.txt", b"The pump leaks.")
    assert "The pump leaks." in await agent.text("read_attachment", **file)
    assert "lacks the scope write:issue" in await agent.error("delete_attachment", **file)
    assert "no issue or pull request 9999" in await agent.error("read_attachment", **file | {"index": 9999})


async def test_the_parent_is_named_exactly_once(agent, repo):
    for parents in ({}, {"index": 1, "comment_id": 1}):
        assert "exactly one of" in await agent.error("list_attachments", **repo.address, **parents)


async def test_the_snapshot_serves_nobody_who_lacks_access(agent, connect, gitea, issue, reviewer):
    file = issue.attach("plan.txt", b"The private plan")
    assert "The private plan" in await agent.text("read_attachment", **file)
    for token in (reviewer.token, ""):
        stranger = await connect(forge=(gitea.url, token))
        assert "There is no repository" in await stranger.error("read_attachment", **file)
    await agent.text("delete_attachment", **file)
    assert "has no attachment" in await agent.error("read_attachment", **file)


@pytest.mark.parametrize("kind", KINDS)
async def test_a_reader_changes_nothing(connect, gitea, repo, kind):
    place, reader = Place.create(repo, kind), gitea.add_user(f"reader-of-{kind}")
    file = place.attach("a.txt", b"The pump leaks.")
    repo.share(reader, "read")
    agent = await connect(forge=(gitea.url, reader.token))
    assert "The pump leaks." in await agent.text("read_attachment", **file)
    assert "forbidden" in await agent.error("upload_attachment", **place.address, filename="b.txt", content="b")
    assert "forbidden" in await agent.error("rename_attachment", **file, filename="b.txt")
    assert "forbidden" in await agent.error("delete_attachment", **file)
    assert place.held() == [("a.txt", b"The pump leaks.")]


async def test_bad_uploads_store_nothing(agent, issue):
    for arguments, cause in (
        ({"filename": "logs/a.txt", "content": "a"}, "without folders"),
        ({"filename": "a" * 256, "content": "a"}, "at most 255"),
        ({"filename": "a.txt"}, "exactly one of"),
        ({"filename": "a.txt", "content": "a", "content_base64": "YQ=="}, "exactly one of"),
        ({"filename": "a.txt", "content_base64": "not, base64!"}, "is not base64"),
    ):
        assert cause in await agent.error("upload_attachment", **issue.address, **arguments)
    assert issue.held() == []


async def test_an_empty_file_is_stored_and_read(agent, issue):
    stored = await agent.json("upload_attachment", **issue.address, filename="empty.txt", content="")
    assert issue.held() == [("empty.txt", b"")]
    assert "empty.txt" in await agent.text("read_attachment", **issue.address, attachment_id=stored["id"])


async def test_a_refused_file_type_names_the_allowed_ones(connect, start_forge):
    with start_forge({"attachment": {"ALLOWED_TYPES": ".txt,.zip"}}) as strict:
        agent, repo = await connect(forge=(strict.url, strict.admin.token)), SeededRepo.create(strict.admin)
        for place in (Place.create(repo), Place.create(repo, "comment")):
            file = place.attach("a.txt", b"a")
            errors = [await agent.error("upload_attachment", **place.address, filename="a.py", content="a")]
            if product_of(strict.admin).name == "Gitea":  # which takes any new name
                errors.append(await agent.error("rename_attachment", **file, filename="a.py"))
            for error in errors:
                assert "does not allow the file type of a.py" in error and "Allowed: .txt,.zip" in error
            assert place.held() == [("a.txt", b"a")]


async def test_a_file_too_large_for_a_proxy_says_so(proxied, front, issue):
    front.on("POST", "/assets", Answer(413, b"<html>Request Entity Too Large</html>"))
    error = await proxied.error("upload_attachment", **issue.address, filename="a.txt", content="a")
    assert "a.txt is larger than" in error and "html" not in error


@pytest.mark.parametrize("answer", [None, Answer(502), Answer(200, b"<html>Sign in</html>")])
async def test_a_write_whose_reply_is_lost_is_looked_up_and_not_resent(proxied, front, issue, answer):
    for method in ("POST", "PATCH", "DELETE"):
        front.on(method, "/assets", lambda request: request.forward() and answer)
    twin = issue.attach("a.txt", b"old")
    unknown = await proxied.error("upload_attachment", **issue.address, filename="a.txt", content="new")
    match = re.fullmatch(r"outcome unknown.* attachment (\d+).*", unknown)[1]
    await proxied.text("rename_attachment", **issue.address, attachment_id=match, filename="b.txt")
    await proxied.text("delete_attachment", **twin)
    assert issue.held() == [("b.txt", b"new")]
    assert [request.method for request in front.requests if request.method != "GET"] == ["POST", "PATCH", "DELETE"]


async def test_a_write_that_never_arrived_is_no_success(proxied, front, issue):
    for method in ("POST", "PATCH", "DELETE"):
        front.on(method, "/assets", lambda request: None)
    twin = issue.attach("a.txt", b"old")
    for error in (
        await proxied.error("upload_attachment", **issue.address, filename="a.txt", content="new"),
        await proxied.error("rename_attachment", **twin, filename="b.txt"),
        await proxied.error("delete_attachment", **twin),
    ):
        assert "outcome unknown" in error and "list_attachments" in error
    front.on("DELETE", "/assets", Answer(204))
    assert "still there" in await proxied.error("delete_attachment", **twin)
    assert issue.held() == [("a.txt", b"old")]


async def test_a_failed_download_names_its_cause_and_is_not_kept(proxied, front, issue, proxy):
    file, storage = issue.attach("a.txt", b"The pump leaks."), proxy()
    for answer, cause in (
        (Answer(303, headers={"location": "/user/login"}), "login page"),
        (Answer(302, headers={"location": f"{storage.url}/a?signature=permit"}), "storage at 127.0.0.1 answered 404"),
        (Answer(404), "has lost its file"),
        (Answer(200, b"The pump leaks.", cut_after=4), "broke"),
    ):
        front.on("GET", "^/attachments/", answer, times=3 if answer.cut_after else 1)
        error = await proxied.error("read_attachment", **file)
        assert cause in error and "permit" not in error
    assert "The pump leaks." in await proxied.text("read_attachment", **file)


async def test_a_link_that_a_user_typed_is_not_fetched_by_its_uuid(proxied, front, proxy):
    site = proxy()
    front.on("GET", "^/attachments/", Answer(303, headers={"location": f"{site.url}/app.zip?a=b"}))
    assert "only a link" in await proxied.error("read_attachment_by_uuid", uuid="abcd")
    assert not site.requests


async def test_an_external_asset_of_forgejo_is_never_fetched(proxied, front, repo, proxy):
    site = proxy()
    link = {"id": 5, "name": "app.zip", "size": 0, "uuid": "u", "type": "external", "browser_download_url": site.url}
    front.on("GET", "/releases/1/assets", Answer(body=[link]))
    (listed,) = await proxied.walk("list_attachments", **repo.address, release_id=1)
    assert listed["external"] and "size" not in listed
    assert site.url in await proxied.error("read_attachment", **repo.address, release_id=1, attachment_id=5)
    assert not site.requests


@pytest.fixture
def root(tmp_path):
    """An upload root, with links that stay in it and links that lead out."""
    root = tmp_path / "out"
    for path in (root / "logs" / "app.log", tmp_path / "outside" / "private.txt"):
        path.parent.mkdir(parents=True)
        path.write_text(path.name)
    (root / "latest").symlink_to("logs/app.log")
    (root / "leak").symlink_to(tmp_path / "outside" / "private.txt")
    (root / "door").symlink_to(tmp_path / "outside")
    (root / "loop").symlink_to("loop")
    (tmp_path / "alias").symlink_to(root)
    return root


async def test_a_local_file_below_the_root_is_uploaded(connect, gitea, developer, issue, root):
    alias = root.with_name("alias")
    agent = await connect(forge=(gitea.url, developer.token), upload_root=str(alias))
    paths = ["logs/app.log", "latest", "logs/../logs/app.log", f"{root}/logs/app.log", f"{alias}/latest"]
    for path in paths:
        await agent.text("upload_attachment", **issue.address, filename="a.log", local_path=path)
    assert issue.held() == [("a.log", b"app.log")] * len(paths)


async def test_nothing_else_on_the_disk_is_uploaded(agent, connect, gitea, developer, issue, root):
    rooted = await connect(forge=(gitea.url, developer.token), upload_root=str(root), max_upload_mb=1)
    os.mkfifo(root / "pipe")
    (root / "large").write_bytes(bytes(1_000_001))

    async def refusal(path, agent=rooted):
        return await agent.error("upload_attachment", **issue.address, filename="a.txt", local_path=path)

    outside = ["leak", "door/private.txt", "../outside/private.txt", f"{root}side/private.txt", ".."]
    for path in (*outside, "missing", "loop", "logs/app.log/a"):
        assert f"There is no file {path!r} below the upload root" in await refusal(path)
    for path in ("logs", ".", "pipe"):
        assert "not a regular file" in await refusal(path)
    assert "--max-upload-mb" in await refusal("large")
    assert "start the server with --upload-root" in await refusal(f"{root}/logs/app.log", agent)
    assert issue.held() == []
