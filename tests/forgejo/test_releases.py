"""Releases."""

import pytest

from tests.support.agent import next_call
from tests.support.proxy import Answer

pytestmark = pytest.mark.anyio


def tags(repo):
    return {tag["name"]: tag["commit"]["sha"] for tag in repo.api("GET", "/tags")}


async def test_a_release_from_start_to_end(agent, repo):
    at, sha, notes = repo.address, repo.head(), "- A change\n" * 5000
    assert "no published stable release" in await agent.error("get_release", **at)
    made = await agent.json("create_release", **at, new_tag="app/v1", body=notes)
    assert (made["title"], made["sha"], tags(repo)) == ("app/v1", sha, {"app/v1": sha})
    await agent.json("create_release", **at, new_tag="v2-rc", prerelease=True)
    await agent.json("upload_attachment", **at, release_id=made["id"], filename="sums.txt", content="abc")
    latest = await agent.json("get_release", **at)
    assert (latest["id"], latest["attachments"][0]["filename"]) == (made["id"], "sums.txt")
    tool, arguments = next_call(latest["body_truncated"])
    assert latest["body"] + (await agent.json(tool, **arguments))["body"] == notes
    assert (await agent.json("get_release", **at, tag="APP/v1"))["id"] == made["id"]
    assert {row["tag"] for row in await agent.walk("list_releases", **at, limit=1)} == {"app/v1", "v2-rc"}

    await agent.json("update_release", **at, tag="app/v1", title="One")
    assert repo.api("GET", f"/releases/{made['id']}")["body"] == notes
    await agent.json("update_release", **at, release_id=made["id"], clear=["body"])
    held = repo.api("GET", f"/releases/{made['id']}")
    assert (held["name"], held["body"].strip(), len(held["assets"])) == ("One", "", 1)

    assert "delete_release" in await agent.error("delete_tag", **at, tag="app/v1")
    assert "no release with the tag" in await agent.error("delete_release", **at, tag=str(made["id"]))
    assert "exactly one" in await agent.error("delete_release", **at)
    deleted = await agent.json("delete_release", **at, tag="app/v1")
    assert "does not return" in deleted.pop("cannot_undo")
    assert deleted == {"deleted": f"release {made['id']}", "tag": "app/v1", "tag_kept": True}
    assert [release["tag_name"] for release in repo.api("GET", "/releases")] == ["v2-rc"]
    assert (await agent.json("create_release", **at, tag="app/v1"))["sha"] == sha


async def test_a_draft_makes_its_tag_when_published(agent, repo):
    at, sha = repo.address, repo.head()
    draft = await agent.json("create_release", **at, new_tag="v1", draft=True)
    assert (draft["draft"], draft["will_tag"], tags(repo)) == (True, sha, {})
    assert "belongs to draft release" in await agent.error("create_release", **at, new_tag="v1")
    repo.commit({"later.txt": "x"})
    published = await agent.json("update_release", **at, tag="v1", draft=False)
    assert (published["sha"], "draft" in published, tags(repo)) == (sha, False, {"v1": sha})
    await agent.json("create_release", **at, new_tag="v2", draft=True)
    assert (await agent.json("delete_release", **at, tag="v2"))["tag_kept"] is False
    await agent.json("create_tag", **at, new_tag="v2")
    assert tags(repo)["v2"] == repo.head()


async def test_what_the_forge_would_ignore_or_cut_is_refused(agent, repo):
    repo.api("POST", "/tags", {"tag_name": "v1"})
    repo.commit({"later.txt": "x"})
    for arguments, cause in (
        ({"tag": "v1", "ref": "main"}, "which is not main"),
        ({"tag": "v2"}, "pass it as new_tag. Choose from: v1"),
        ({"new_tag": "V1"}, "v1 already exists"),
        ({"new_tag": "v2", "ref": "nope"}, "no branch, tag or commit"),
        ({"tag": "v1", "title": "漢" * 128}, "255 bytes"),
        ({}, "exactly one"),
    ):
        assert cause in await agent.error("create_release", **repo.address, **arguments)
    assert (repo.api("GET", "/releases"), list(tags(repo))) == ([], ["v1"])


async def test_lost_and_sparse_replies(connect, proxy, gitea, developer, repo):
    front = proxy(gitea.url)
    agent = await connect(forge=(front.url, developer.token))

    def sparse(request):
        tag = request.forward().json()
        return Answer(201, {"name": tag["name"], "commit": {"sha": tag["commit"]["sha"]}})

    front.on("POST", "/tags$", sparse)
    assert await agent.json("create_tag", **repo.address, new_tag="v1") == {"name": "v1", "sha": repo.head()}
    for method in ("POST", "PATCH", "DELETE"):
        front.on(method, "/releases", lambda request: request.forward() and None)
    await agent.json("create_release", **repo.address, tag="v1")
    assert (await agent.json("update_release", **repo.address, tag="v1", title="One"))["title"] == "One"
    await agent.json("delete_release", **repo.address, tag="v1")
    assert [request.method for request in front.requests if request.method != "GET"][1:] == ["POST", "PATCH", "DELETE"]
    assert repo.api("GET", "/releases") == []


async def test_long_notes_outside_ascii_are_stored_exactly(agent, repo):
    notes = "漢😀ü" * 9000
    made = await agent.json("create_release", **repo.address, new_tag="v1", body=notes)
    assert repo.api("GET", f"/releases/{made['id']}")["body"] == notes
