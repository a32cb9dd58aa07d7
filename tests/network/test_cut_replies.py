"""A proxy that sends no length, so that a reply which breaks off ends like a whole one."""

import re
from dataclasses import replace

import pytest

from tests.support.forge import SeededRepo
from tests.support.proxy import Answer

pytestmark = pytest.mark.anyio


def cut(where):
    def answer(request):
        whole = request.forward()
        return replace(whole, body=whole.body[: where(whole.body)], has_length=False)

    return answer


async def test_a_diff_that_is_cut_anywhere_is_an_error(connect, proxy, gitea, developer, tmp_path):
    lines = "".join(f"line {number}\n" for number in range(40))
    repo = SeededRepo.create(developer, {"moved.txt": lines.upper(), "z.txt": lines})
    repo.api("POST", "/branches", {"new_branch_name": "old"})

    def prepare(folder, git):
        git("mv", "moved.txt", "b.txt")
        (folder / "a.bin").write_bytes(b"\0")
        (folder / "z.txt").write_text(lines.replace("line 1\n", "one\n").replace("line 39\n", "last"))
        git("add", ".")

    repo.push(tmp_path / "clone", prepare)
    repo.api("POST", "/pulls", {"title": "Work", "head": "main", "base": "old"})
    front = proxy(gitea.url)
    agent = await connect(forge=(front.url, developer.token))
    for tool, which in [("get_pull_request_diff", {"index": 1}), ("get_commit_diff", {"ref": "main"})]:
        for before in (b"diff --git a/a.bin", b"diff --git a/z", b"@@ -37", b" line 38", b"e 38"):
            front.on("GET", r"\.diff$", cut(lambda body, before=before: body.index(before)))
            assert "was cut on its way" in await agent.error(tool, **repo.address, **which)
        front.on("GET", r"\.diff$", cut(len))
        assert "+last" in await agent.text(tool, **repo.address, **which)


@pytest.mark.parametrize("kind", ["read", "download"])
@pytest.mark.parametrize("kept", [0, 20])
async def test_a_read_that_is_cut_is_an_error(connect, proxy, site, kind, kept):
    front, (tool, arguments, path) = proxy(site.url), site.calls[kind]
    front.on("GET", path, cut(lambda _: kept))
    agent = await connect(**{site.backend: (front.url, site.token)})
    error = await agent.error(tool, **arguments)
    assert error.startswith("unavailable") and "does not handle" not in error


async def test_an_empty_body_is_no_empty_list_and_no_stored_write(connect, proxy, gitea, developer, repo):
    front = proxy(gitea.url)
    agent = await connect(forge=(front.url, developer.token))
    front.on("POST", "/issues$", Answer(200))
    error = await agent.error("create_issue", **repo.address, title="Bug")
    assert re.match("outcome unknown: .* no body", error)
    front.on("GET", "/issues$", Answer(200, has_length=False))
    assert "no body" in await agent.error("list_repo_issues", **repo.address)


async def test_a_download_of_unknown_size_that_is_cut_is_completed(connect, proxy, gitea, developer, repo):
    repo.api("POST", "/issues", {"title": "Bug"})
    asset = repo.api("POST", "/issues/1/assets", files={"attachment": ("notes.txt", "The start. " * 20 + "The end.")})
    front = proxy(gitea.url)
    agent = await connect(forge=(front.url, developer.token))
    front.on("GET", asset["uuid"], cut(lambda _: 20))
    assert "broke" in await agent.error("read_attachment_by_uuid", uuid=asset["uuid"])
    front.on("GET", asset["uuid"], cut(lambda _: 150))
    assert "The start. " * 20 + "The end." in await agent.text("read_attachment_by_uuid", uuid=asset["uuid"])
