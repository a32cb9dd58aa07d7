"""Branches, tags, history and the file resource."""

import io
import json
from urllib.parse import quote

import pytest
from mcp.shared.exceptions import MCPError
from PIL import Image

from tests.support.agent import next_call
from tests.support.forge import SeededRepo
from tests.support.proxy import Answer

pytestmark = pytest.mark.anyio

ODD_PATHS = ["docs/a b#?%20+ü.md", "issue/1/comment/2"]


@pytest.fixture(scope="module")
def history(developer, tmp_path_factory):
    """topic/x parts from main, undoes one of its changes and merges main in. Then main moves on."""
    repo = SeededRepo.create(developer, {"a.txt": "one\n", "gone.txt": "x\n", "same.txt": "same\n"})

    def prepare(folder, git):
        def commit(message, files):
            for path, data in files.items():
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(data if isinstance(data, bytes) else data.encode())
            git("add", ".")
            git("commit", "--message", message)

        git("checkout", "-b", "topic/x")
        git("rm", "gone.txt")
        commit("Change three\n\nWith a reason.", {"a.txt": "two\n", "same.txt": "other\n", "new.txt": "new\n"})
        git("tag", "--annotate", "--message", "First", "v1")
        commit("Undo one", {"same.txt": "same\n"})
        git("checkout", "main")
        for number in range(55):
            commit(f"Count {number}", {"count.txt": f"{number}\n"})
        git("tag", "merged")
        git("checkout", "topic/x")
        git("merge", "main", "--message", "Merge main")
        git("checkout", "--orphan", "unrelated")
        git("rm", "-rf", ".")
        commit("Start anew", {"a.txt": "one\n"})
        git("push", "origin", "topic/x", "unrelated", "--tags")
        git("checkout", "main")
        picture = io.BytesIO()
        Image.new("RGB", (8, 8)).save(picture, "PNG")
        files = {"p.png": picture.getvalue(), "b.bin": b"\0\xff\xfe" * 9, "long.txt": "A line\n" * 20_000, "empty": ""}
        commit("Add files", files | {path: f"In {path}\n" for path in ODD_PATHS})
        (folder / "last.txt").write_text("last\n")
        git("add", ".")

    repo.push(tmp_path_factory.mktemp("history") / "clone", prepare)
    return repo


async def test_a_branch_is_made_deleted_and_restored(agent, repo):
    first = repo.head()
    second = repo.commit({"b.txt": "b"}, new_branch="feat/Ü#1")
    made = await agent.json("create_branch", **repo.address, new_branch="refs/heads/copy", ref=second[:8])
    assert (made["name"], made["sha"], repo.head("copy")) == ("copy", second, second)
    assert (await agent.json("create_branch", **repo.address, new_branch="kept"))["sha"] == first
    for name, cause in (("copy", "already exists"), ("feat", "beside the branch"), ("a b", "not a valid")):
        assert cause in await agent.error("create_branch", **repo.address, new_branch=name)
    assert "no branch, tag or commit" in await agent.error("create_branch", **repo.address, new_branch="x", ref="no")
    repo.api("POST", "/branch_protections", {"rule_name": "kept"})
    for name, cause in (("main", "default branch"), ("kept", "protected"), ("cop", "Choose from: copy, feat/Ü#1")):
        assert cause in await agent.error("delete_branch", **repo.address, branch=name)
    await agent.json("delete_branch", **repo.address, branch="copy")
    deleted = await agent.json("delete_branch", **repo.address, branch="FEAT/ü#1")
    assert deleted == {"deleted": "branch feat/Ü#1", "sha": second}
    listed = await agent.walk("list_branches", **repo.address, limit=1)
    assert sorted((row["name"], "protected" in row) for row in listed) == [("kept", True), ("main", False)]
    await agent.json("create_branch", **repo.address, new_branch="feat/Ü#1", ref=deleted["sha"])
    assert repo.head("feat/Ü#1") == second


async def test_tags(agent, repo):
    sha, message = repo.head(), "Version one\n\nChanges\nAll new"
    await agent.json("create_tag", **repo.address, new_tag="app/v1", message=message.replace("\n", " \r\n"))
    assert "start with #" in await agent.error("create_tag", **repo.address, new_tag="v2", message="Two\n# Changes")
    await agent.json("create_tag", **repo.address, new_tag="light", ref="app/v1")
    assert repo.api("GET", "/tags/light")["id"] == sha
    listed = await agent.walk("list_tags", **repo.address, limit=1)
    assert {row["name"]: (row["sha"], row.get("message")) for row in listed} == {
        "app/v1": (sha, message),
        "light": (sha, None),
    }
    for name, cause in (("LIGHT", "already exists"), ("app", "beside the tag"), ("v..1", "not a valid")):
        assert cause in await agent.error("create_tag", **repo.address, new_tag=name)
    deleted = await agent.json("delete_tag", **repo.address, tag="refs/tags/App/V1")
    assert "new tagger" in deleted.pop("cannot_undo")
    assert deleted == {"deleted": "tag app/v1", "sha": sha, "message": message}
    assert [tag["name"] for tag in repo.api("GET", "/tags")] == ["light"]


async def test_an_empty_and_a_missing_repository(agent, developer):
    empty = SeededRepo.create(developer).address
    for tool in ("list_branches", "list_tags", "list_releases"):
        assert await agent.walk(tool, **empty) == []
    for tool, arguments in (("list_commits", {}), ("create_branch", {"new_branch": "x"})):
        assert "is empty" in await agent.error(tool, **empty, **arguments)
    assert "no repository" in await agent.error("delete_tag", owner="developer", repo="missing", tag="v1")


async def test_lost_replies_and_false_success(connect, proxy, gitea, developer, repo):
    front = proxy(gitea.url)
    agent = await connect(forge=(front.url, developer.token))
    for method in ("POST", "DELETE"):
        front.on(method, "/branches", lambda request: request.forward() and None)
    assert (await agent.json("create_branch", **repo.address, new_branch="x"))["sha"] == repo.head("x")
    front.on("DELETE", "/branches", Answer(204), times=1)
    assert "still there" in await agent.error("delete_branch", **repo.address, branch="x")
    await agent.json("delete_branch", **repo.address, branch="x")
    assert [branch["name"] for branch in repo.api("GET", "/branches")] == ["main"]
    front.on("POST", "/tags", Answer(502))
    assert (await agent.error("create_tag", **repo.address, new_tag="v1")).startswith("outcome unknown")


async def test_commits_by_ref_and_path(agent, history):
    async def subjects(**arguments):
        return [row["subject"] for row in await agent.walk("list_commits", **history.address, **arguments)]

    counts = [f"Count {number}" for number in reversed(range(55))]
    assert await subjects() == ["Push", "Add files", *counts, "Seed"]
    assert await subjects(ref="v1") == ["Change three", "Seed"]
    assert await subjects(path="count.txt", limit=20) == counts
    assert await subjects(path="count.txt", page=9) == []
    assert await subjects(ref="topic/x", path="gone.txt") == ["Change three", "Seed"]
    assert "touches nope" in await agent.error("list_commits", **history.address, path="nope")
    assert "no branch, tag or commit" in await agent.error("list_commits", **history.address, ref="nope")


async def test_a_commits_diff(agent, history):
    whole = await agent.json("get_commit_diff", **history.address, ref="v1")
    assert whole["diff"].count("diff --git") == 4
    one = (await agent.json("get_commit_diff", **history.address, ref="v1", filepath="a.txt"))["diff"]
    assert one.endswith("-one\n+two\n")
    assert one.count("diff --git") == 1
    assert "+++ b/count.txt" in await agent.text("get_commit_diff", **history.address, ref="topic/x")
    sha = history.api("GET", "/git/commits/main")["parents"][0]["sha"]
    windows = [await agent.json("get_commit_diff", **history.address, ref=sha)]
    while "diff_truncated" in windows[-1]:
        tool, arguments = next_call(windows[-1]["diff_truncated"])
        windows.append(await agent.json(tool, **arguments))
    assert len(windows) > 1
    assert "".join(window["diff"] for window in windows) == history.api("GET", f"/git/commits/{sha}.diff").decode()


async def test_compare_lists_a_change_of_mode(agent, repo):
    change = {"operation": "update", "path": "README.md", "executable": True}
    await agent.json("modify_files", **repo.address, files=[change], new_branch="mode")
    found = await agent.json("compare_refs", **repo.address, base="main", head="mode")
    assert found["files"] == [{"path": "README.md", "status": "modified"}]


async def test_compare_gives_the_net_change_since_the_merge_base(agent, history):
    found = await agent.json("compare_refs", **history.address, base="main", head="topic/x")
    assert (found["ahead"], found["behind"], found["merge_base"]) == (3, 2, history.head("merged"))
    assert [row["subject"] for row in found["commits"]] == ["Merge main", "Undo one", "Change three"]
    files = {row["path"]: row["status"] for row in found["files"]}
    assert files == {"a.txt": "modified", "gone.txt": "removed", "new.txt": "added"}
    cut = await agent.json("compare_refs", **history.address, base="main", head="topic/x", limit=2)
    for part in ("commits", "files"):
        tool, arguments = next_call(cut[f"{part}_truncated"])
        assert cut[part] + (await agent.json(tool, **arguments))[part] == found[part]
    contained = await agent.json("compare_refs", **history.address, base="topic/x", head="v1")
    assert (contained["ahead"], contained["behind"], "files" in contained) == (0, 57, False)
    unrelated = await agent.text("compare_refs", **history.address, base="v1", head="unrelated")
    assert "share no history" in unrelated
    assert "Start anew" in unrelated


async def test_a_file_as_a_resource(agent, history):
    async def blocks(end):
        about, *content = (await agent.client.read_resource(f"{history.uri}/file/{end}")).contents
        return json.loads(about.text), [block.text for block in content]

    for path in ODD_PATHS:
        about, content = await blocks(quote(path))
        assert (about["path"], about["sha"], content) == (path, history.tree()[path]["sha"], [f"In {path}\n"])
    assert (await blocks("a.txt?ref=topic%2Fx&instance=default"))[1] == ["two\n"]
    for path, note in (("p.png", "An image. get_file_contents"), ("b.bin", "Not text. Call get_file_contents")):
        about, content = await blocks(path)
        assert (about["note"].startswith(note), about["size"], content) == (True, len(history.read(path)), [])
    about, content = await blocks("empty")
    assert (about["content"], about["note"], content) == ("", None, [])
    about, _ = await blocks("long.txt")
    tool, arguments = next_call(about["content_truncated"])
    assert (tool, arguments["start_line"]) == ("get_file_contents", about["content"].count("\n") + 1)
    for end, cause in (("nope", "has no nope"), ("docs", "is a directory"), ("%2E%2E/x", "without ..")):
        with pytest.raises(MCPError, match=cause):
            await blocks(end)


async def test_the_file_template_takes_no_uri_from_another(agent, developer):
    repo = SeededRepo.create(developer, name="file")
    repo.api("POST", "/issues", {"title": "An issue"})
    assert (await agent.resource(f"{repo.uri}/issue/1"))["title"] == "An issue"
    templates = (await agent.client.list_resource_templates()).resource_templates
    assert "forgejo://repo/{owner}/{repo}/file/{+filepath}{?ref}" in [each.uri_template for each in templates]


async def test_the_files_of_a_commit_are_paged_in_one_order(connect, proxy, gitea, developer, repo):
    repo.commit({"a.txt": "a", "b.txt": "b", "README.md": "Changed"})
    front = proxy(gitea.url)

    def backwards(request):
        commit = request.forward().json()
        return Answer(200, commit | {"files": sorted(commit["files"], key=lambda file: file["filename"], reverse=True)})

    agent = await connect(forge=(front.url, developer.token))
    first = await agent.json("get_commit", **repo.address, ref="main", limit=2)
    front.on("GET", "/git/commits/", backwards)
    second = await agent.json("get_commit", **repo.address, ref="main", limit=2, page=2)
    assert [file["path"] for file in first["files"] + second["files"]] == ["README.md", "a.txt", "b.txt"]
