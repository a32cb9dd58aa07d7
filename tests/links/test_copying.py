"""Bytes that arrive whole: by a link, by an upload address, or with a digest."""

import base64
import hashlib
import json
import random

import httpx2
import pytest

from tests.support.forge import SeededRepo
from tests.support.redmine import Board
from tests.support.serving import http_client, running_replica

DATA = random.Random(1).randbytes(50_000)
DIGEST = hashlib.sha256(DATA).hexdigest()


@pytest.fixture
def sites(gitea, developer, redmine):
    return {"forge": (gitea.url, developer.token), "redmine": (redmine.url, redmine.developer.key)}


def attached(redmine, issue):
    files = redmine.admin.api("GET", f"/issues/{issue}", params={"include": "attachments"})["issue"]["attachments"]
    key = {"X-Redmine-API-Key": redmine.admin.key}
    return [httpx2.get(f"{redmine.url}/attachments/download/{one['id']}.json", headers=key).content for one in files]


async def test_a_file_goes_round_both_back_ends_by_its_links(connect, sites, repo, redmine, project):
    agent, board = await connect(**sites), Board(redmine, project)
    upload = redmine.admin.upload("a.bin", DATA)
    first, second = board.add(uploads=[upload]), board.add()
    repo.api("POST", "/issues", {"title": "Data"})
    link = f"redmine://issue/{first}/attachment/{upload['token'].partition('.')[0]}"
    written = await agent.json("create_file", **repo.address, filepath="a.bin", copy_from=link, sha256=DIGEST.upper())
    assert (written["sha256"], repo.read("a.bin")) == (DIGEST, DATA)
    place = repo.address | {"index": 1, "filename": "a.bin"}
    asset = await agent.json("upload_attachment", **place, copy_from=f"{repo.uri}/file/a.bin")
    links = (
        asset["url"],
        f"{repo.uri}/issue/1/attachment/{asset['id']}",
        f"{repo.api('GET')['html_url']}/src/branch/main/a.bin",
    )
    for link in links:
        reply = await agent.json("attachFileToIssue", issueId=second, filename="a.bin", copyFrom=link)
        assert DIGEST in json.dumps(reply)
    assert (asset["sha256"], attached(redmine, second)) == (DIGEST, [DATA] * 3)


async def test_retyped_bytes_are_not_stored(connect, sites, repo, redmine, project):
    agent, issue = await connect(**sites), Board(redmine, project).add()
    repo.api("POST", "/issues", {"title": "Data"})
    wrong = {"content_base64": base64.b64encode(DATA[1:]).decode(), "sha256": DIGEST}
    for tool, arguments in {
        "create_file": repo.address | {"filepath": "a.bin", **wrong},
        "modify_files": repo.address | {"files": [{"operation": "create", "path": "a.bin", **wrong}]},
        "upload_attachment": repo.address | {"index": 1, "filename": "a.bin", **wrong},
        "attachFileToIssue": {"issueId": issue, "filename": "a.bin", **wrong},
        "updateIssue": {"issueId": issue, "notes": "See", "files": [{"filename": "a.bin", **wrong}]},
    }.items():
        assert "Nothing was stored" in await agent.error(tool, **arguments)
    assert (list(repo.tree()), repo.api("GET", "/issues/1/assets"), attached(redmine, issue)) == (["README.md"], [], [])


async def test_a_link_reaches_only_what_the_caller_may_read(connect, sites, repo, developer, reviewer, proxy):
    outside, foreign = (SeededRepo.create(user, {"a.txt": "Secret"}, private=True) for user in (developer, reviewer))
    agent, site = await connect(**sites, allow=(f"{repo.owner}/{repo.name}", "reviewer/*")), proxy()
    for link, word in {
        f"{outside.uri}/file/a.txt": "--allow",
        f"{foreign.uri}/file/a.txt": "not found",
        site.url: "instance",
    }.items():
        assert word in await agent.error("create_file", **repo.address, filepath="a.txt", copy_from=link)
    assert list(repo.tree()) == ["README.md"] and not site.requests


async def test_a_shell_sends_a_file_to_an_address_that_works_once(gitea, developer, repo, tmp_path, record_property):
    record_property("succeeded", "create_upload_address")  # --every-write cannot see into the server's process
    with running_replica(tmp_path, {"FORGEJO_URL": gitea.url}, "--auth", "per-user", "--max-upload-mb", "1") as replica:
        async with http_client(replica.url) as stranger:
            assert (await stranger.call_tool("create_upload_address")).is_error
        async with http_client(replica.url, {"X-Forgejo-Token": developer.token}) as client:

            async def call(tool, **arguments):
                return (await client.call_tool(tool, arguments)).content[0].text

            assert "create_upload_address" in await call("find_tools", query="single-use address")
            address, other = [json.loads(await call("create_upload_address")) for _ in "ab"]
            assert httpx2.put(address["url"], content=DATA).json() == {"size": len(DATA), "sha256": DIGEST}
            assert httpx2.put(address["url"], content=b"Other").status_code == 404
            assert httpx2.put(other["url"], content=bytes(1_000_001)).status_code == 413
            place = repo.address | {"filepath": "a.bin"}
            assert "No whole file" in await call("create_file", **place, copy_from=other["copy_from"])
            assert DIGEST in await call("create_file", **place, copy_from=address["copy_from"])
    assert repo.read("a.bin") == DATA
