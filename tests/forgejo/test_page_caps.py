"""A forge may serve fewer or more items a page than the usual 50, and commits have a cap of their own."""

import pytest

from tests.support.forge import SeededRepo

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("cap", [10, 100])
async def test_long_lists_come_whole(connect, start_forge, tmp_path, cap):
    def prepare(folder, git):
        for number in range(119):
            (folder / f"{number}.txt").write_text("a")
            git("add", ".")
            git("commit", "--message", f"Step {number}")
        (folder / "0.txt").write_text("b")
        git("add", ".")

    with start_forge({"api": {"MAX_RESPONSE_ITEMS": cap}}) as forge:
        user = forge.add_user("developer")
        agent, repo = await connect(forge=(forge.url, user.token)), SeededRepo.create(user, {"README.md": "Hi\n"})
        root = repo.head()
        repo.api("POST", "/branches", {"new_branch_name": "old"})
        repo.push(tmp_path / "clone", prepare)
        compared = await agent.json("compare_refs", **repo.address, base="old", head="main")
        assert (compared["ahead"], compared["behind"], compared["merge_base"]) == (120, 0, root)
        subjects = ["Push", *(f"Step {number}" for number in reversed(range(119))), "Seed"]
        for limit in (7, 70, 200):
            commits = await agent.walk("list_commits", **repo.address, limit=limit)
            assert [commit["subject"] for commit in commits] == subjects
        assert len(await agent.walk("list_commits", **repo.address, path="0.txt", limit=1)) == 2
        repo.api("POST", "/pulls", {"title": "Work", "head": "main", "base": "old"})
        assert len(await agent.walk("list_pull_request_commits", **repo.address, index=1, limit=70)) == 120
        files = await agent.walk("list_pull_request_files", **repo.address, index=1, limit=70)
        assert len({file["path"] for file in files}) == len(files) == 119
