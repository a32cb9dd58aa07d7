"""A forge that has a real S3 store serve its files."""

import pytest

from tests.support.forge import SeededRepo
from tests.support.object_storage import running_store

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def direct(start_forge, tmp_path_factory):
    with running_store(tmp_path_factory.mktemp("s3")) as settings, start_forge(settings) as forge:
        user = forge.add_user("developer")
        repo = SeededRepo.create(user, {".gitattributes": "*.log filter=lfs -text\n", "a.py": "needle = 1\n"})
        repo.commit({"large.log": "Kept in LFS\n"})
        repo.api("POST", "/issues", {"title": "Bug"})
        yield forge, repo, repo.api("POST", "/issues/1/assets", files={"attachment": ("ü.txt", b"Attached")})


async def test_attachments_lfs_files_and_code_are_read_without_the_token(connect, direct, sent):
    forge, repo, asset = direct
    agent = await connect(forge=(forge.url, repo.account.token), git="none")
    for tool, arguments, expected in [
        ("read_attachment", {**repo.address, "index": 1, "attachment_id": asset["id"]}, "Attached"),
        ("read_attachment_by_uuid", {"uuid": asset["uuid"]}, "ü.txt"),
        ("get_file_contents", {**repo.address, "filepath": "large.log"}, "Kept in LFS"),
        ("search_code", {**repo.address, "pattern": "needle"}, "needle = 1"),
    ]:
        sent.clear()
        reply = await agent.text(tool, **arguments)
        assert expected in reply and "X-Amz" not in reply
        to_store = [request for request in sent if not str(request.url).startswith(forge.url)]
        assert to_store, tool
        assert not any("authorization" in request.headers for request in to_store)
