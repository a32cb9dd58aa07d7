"""Every way to write honours `.gitattributes`. The judge is a fresh clone with git-lfs, which must show no change."""

import shutil
from base64 import b64encode

import pytest

from forgehand.gitstore.lfs import Pointer
from tests.support.clones import Clone
from tests.support.forge import SeededRepo

RULES = "*.bat text eol=crlf\n*.md text=auto\n*.dat filter=lfs diff=lfs merge=lfs -text\n*.key filter=git-crypt\n"
RULES += "out/* text\n*.rc text working-tree-encoding=UTF-16LE-BOM eol=crlf\n"


def new_file(path, *lines):
    return f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,{len(lines)} @@\n" + "".join(f"+{line}" for line in lines)


def create(path, content, **others):
    return {"operation": "create", "path": path, "content": content, **others}


def checked_out(repo, folder):
    """The working files of a fresh clone."""
    if not shutil.which("git-lfs"):
        pytest.skip("git-lfs is not installed")
    clone = Clone.start(repo, folder)
    clone.git("lfs", "install", "--local")
    clone.git("remote", "add", "origin", clone.url)
    clone.git("pull", "origin", "main")
    clone.git("add", "--renormalize", ":!old.md")  # which was committed with CRLF, and so stays
    assert clone.git("status", "--porcelain") == ""
    return {path: (folder / path).read_bytes() for path in clone.git("ls-files").split("\n")}


async def test_each_write_stores_what_git_would(agent, developer, tmp_path):
    repo = SeededRepo.create(developer, {"old.md": "a\r\n", "x.raw": "x\r\n", "in/y": "y\r\n"}, private=False)
    first = [create("api.bat", "a\r\nb\r\n"), create("api.dat", "1\n2\n"), create(".gitattributes", RULES)]
    first.append(create("api.rc", None, content_base64=b64encode("\ufeffé\r\n".encode("utf-16-le")).decode()))
    first.append({"operation": "edit", "path": "old.md", "edits": [{"old": "a", "new": "a\nb"}]})
    assert "api.bat and 1 more" in (await agent.json("modify_files", **repo.address, files=first))["note"]
    pushed = [create("mode.bat", "m\r\n", executable=True), create("mode.dat", "m\n"), create("empty.dat", "")]
    pushed += [{"operation": "move", "from_path": old, "path": new} for old, new in [("x.raw", "x.bat"), ("in", "out")]]
    await agent.json("modify_files", **repo.address, files=pushed)
    patch = new_file("patch.bat", "p\r\n") + new_file("patch.dat", "p\n") + new_file("new.md", "n\r\n")
    patch += "--- a/api.dat\n+++ b/api.dat\n@@ -1,2 +1,2 @@\n 1\n-2\n+two\n"
    await agent.json("apply_patch", **repo.address, patch=patch)

    files = checked_out(repo, tmp_path / "clone")
    del files[".gitattributes"]
    assert files == {
        "api.bat": b"a\r\nb\r\n",
        "mode.bat": b"m\r\n",
        "patch.bat": b"p\r\n",
        "api.dat": b"1\ntwo\n",
        "mode.dat": b"m\n",
        "patch.dat": b"p\n",
        "empty.dat": b"",
        "old.md": b"a\r\nb\r\n",
        "x.bat": b"x\r\n",
        "out/y": b"y\n",
        "new.md": b"n\n",
        "api.rc": "\ufeffé\r\n".encode("utf-16-le"),
    }


async def test_what_cannot_be_stored_as_git_would_is_refused(agent, developer):
    repo = SeededRepo.create(developer, {".gitattributes": RULES})
    head = repo.head()
    assert "encrypted" in await agent.error("create_file", **repo.address, filepath="a.key", content="secret")
    assert "encrypted" in await agent.error("apply_patch", **repo.address, patch=new_file("a.key", "secret\n"))
    pointer_only = new_file("a.dat", *Pointer.to(b"never uploaded").blob.decode().splitlines(keepends=True))
    assert "lacks its data" in await agent.error("apply_patch", **repo.address, patch=pointer_only)
    assert repo.head() == head


async def test_nothing_goes_into_lfs_where_that_is_switched_off(connect, start_forge):
    with start_forge({"server": {"LFS_START_SERVER": "false"}}) as forge:
        repo = SeededRepo.create(forge.admin, {".gitattributes": RULES})
        agent = await connect(forge=(forge.url, forge.admin.token))
        assert "switched off" in await agent.error("create_file", **repo.address, filepath="a.dat", content="a")
        assert "switched off" in await agent.error("apply_patch", **repo.address, patch=new_file("a.dat", "a\n"))
        assert list(repo.tree()) == [".gitattributes"]


async def test_lfs_objects_travel_to_a_fork(connect, gitea, developer, reviewer):
    repo = SeededRepo.create(developer, {".gitattributes": RULES})
    repo.share(reviewer, "read")
    repo.api("POST", "/forks", {}, account=reviewer)
    repo.commit({"later.dat": "made after the fork\n"})
    fork = SeededRepo(reviewer, reviewer.login, repo.name)
    await (await connect(forge=(gitea.url, reviewer.token))).json("sync_fork", **fork.address)
    assert fork.read("later.dat") == b"made after the fork\n"
